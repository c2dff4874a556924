import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from polyhop import Graph, InputError
from polyhop.models.labels import node_mask, read_classes, read_numbers
from polyhop.models.tags import holds_tags, read_tags

GRAPH = Graph.from_edges(["a", "b", "c"], ["b", "c", "d"], nodes=["a", "b", "c", "d"])


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.array([3, -1, 7, 3]), [3, 7]),
        (np.array([3, np.nan, 7, 3]), [3, 7]),
        (np.array([-1, np.nan, 1, -1]), [-1, 1]),
        ([-1, None, 1, -1], [-1, 1]),
        (["EU", np.nan, "NA", "EU"], ["EU", "NA"]),
        (["EU", -1, "NA", "EU"], ["EU", "NA"]),
        (np.array(["007", "", "7", "007"]), ["007", "7"]),
        ([False, None, True, False], [False, True]),
        ({"d": "x", "c": "y", "a": "x"}, ["x", "y"]),
        (pd.Series(["x", "y", "x"], index=["d", "c", "a"]), ["x", "y"]),
        (pd.Series(["x", "y", None, "x"], index=["d", "c", "b", "a"], dtype="category"), ["x", "y"]),
        (pd.Series([2**60, None, 2**60 + 1, 2**60], dtype="Int64"), [2**60, 2**60 + 1]),
        (np.array([[3], [-1], [7], [3]]), [3, 7]),
    ],
)
def test_every_way_to_leave_a_node_unlabeled(y, classes):
    labels = read_classes(y, GRAPH)
    assert labels.classes.tolist() == classes
    assert labels.of_nodes().tolist() == [0, -1, 1, 0]


def test_unlabeled_decides_what_minus_one_means():
    y = np.array([-1, 1, 1, -1])
    with pytest.raises(InputError, match="unlabeled=None"):
        read_classes(y, GRAPH)
    assert read_classes(y, GRAPH, unlabeled=None).classes.tolist() == [-1, 1]
    assert read_classes(["?", "x", "y", ""], GRAPH, unlabeled="?").rows.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([None] * 4, "No node has a label"),
        (["x", "x", None, "x"], "only one class"),
        ([1, "x", 2, "y"], "mix numbers and text"),
        ([0, 1, 0], "4 nodes"),
        ({"a": 0, "zz": 1}, "'zz'"),
        (pd.Series([0, 1], index=["a", "a"]), "'a'"),
    ],
)
def test_refusals_name_the_cause(y, message):
    with pytest.raises(InputError, match=message):
        read_classes(y, GRAPH)


def test_ids_and_measurements_are_not_classes():
    graph = Graph(sparse.csr_array((2000, 2000)))
    with pytest.raises(InputError, match="limit is 1,000"):
        read_classes(np.arange(2000), graph)
    with pytest.raises(InputError, match="continuous"):
        read_classes(np.arange(2000) % 50 / 3, graph)


def test_labels_are_matched_to_fitted_classes():
    classes = np.array([3, 7])
    assert read_classes(["7", None, "7", ""], GRAPH, classes=classes).of_nodes().tolist() == [1, -1, 1, -1]
    with pytest.raises(InputError, match="label 5"):
        read_classes([3, 5, -1, 7], GRAPH, classes=classes)


def test_masks_are_matched_by_id():
    assert node_mask({"c": True, "a": False}, GRAPH, "validation").tolist() == [False, False, True, False]
    with pytest.raises(InputError, match="validation must be a mask"):
        node_mask([0, 1, 2, 3], GRAPH, "validation")


TABLE = [[1, 0], [np.nan, np.nan], [1, 1], [0, 0]]


@pytest.mark.parametrize(
    "y",
    [
        TABLE,
        np.array(TABLE),
        np.nan_to_num(TABLE, nan=-1).astype(int),
        pd.DataFrame(TABLE, list("abcd"))[::-1],
        pd.DataFrame(TABLE, list("abcd")).dropna().astype(bool),
        pd.DataFrame(TABLE).astype("Int8"),
        [["x"], None, ["y", "x"], []],
        [{"x"}, np.nan, ("x", "y"), set()],
        {"d": [], "c": ["x", "y"], "a": "x"},
        pd.Series([["x", "y"], ["x"], []], list("cad")),
    ],
)
def test_every_way_to_give_tags(y):
    assert holds_tags(y)
    np.testing.assert_array_equal(read_tags(y, GRAPH).of_nodes(), TABLE)


def test_tags_are_matched_to_fitted_ones_by_name():
    tags = np.array(["x", "y"], object)
    assert read_tags({"a": ["y"]}, GRAPH, tags).y.tolist() == [[0, 1]]
    assert read_tags(pd.DataFrame(TABLE, columns=["y", "x"]), GRAPH, tags).y[0].tolist() == [0, 1]
    with pytest.raises(InputError, match="tag 'z' is not among"):
        read_tags({"a": ["z"]}, GRAPH, tags)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full((4, 2), 2.5), "2.5 for node 'a'"),
        (np.ones((4, 2)), "No tag tells"),
        ([[1], ["x"], [], []], "all text"),
    ],
)
def test_bad_tags_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        read_tags(y, GRAPH)


def test_numbers_keep_minus_one_and_name_what_is_wrong():
    assert read_numbers({"c": -1, "a": 2.5, "b": None}, GRAPH).y.tolist() == [[2.5], [-1]]
    for y, message in (
        (["1", "x", "2", ""], "must hold numbers"),
        ([1, np.inf, 2, 3], "infinite for node 'b'"),
    ):
        with pytest.raises(InputError, match=message):
            read_numbers(y, GRAPH)
