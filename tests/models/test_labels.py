import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from polyhop import Graph, InputError
from polyhop.models.labels import encode_labels, node_mask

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
    labels = encode_labels(y, GRAPH)
    assert labels.classes.tolist() == classes
    assert labels.codes.tolist() == [0, -1, 1, 0]


def test_unlabeled_decides_what_minus_one_means():
    y = np.array([-1, 1, 1, -1])
    with pytest.raises(InputError, match="unlabeled=None"):
        encode_labels(y, GRAPH)
    assert encode_labels(y, GRAPH, unlabeled=None).classes.tolist() == [-1, 1]
    assert encode_labels(["?", "x", "y", ""], GRAPH, unlabeled="?").rows.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([None] * 4, "No node has a label"),
        (["x", "x", None, "x"], "only one class"),
        (np.eye(4, 2), "one class: fit one model"),
        (sparse.eye_array(4), "one class: fit one model"),
        ([["x"], ["x", "y"], [], ["y"]], "one class: fit one model"),
        ([1, "x", 2, "y"], "mix numbers and text"),
        ([0, 1, 0], "4 nodes"),
        ({"a": 0, "zz": 1}, "'zz'"),
        (pd.Series([0, 1], index=["a", "a"]), "'a'"),
    ],
)
def test_refusals_name_the_cause(y, message):
    with pytest.raises(InputError, match=message):
        encode_labels(y, GRAPH)


def test_ids_and_measurements_are_not_classes():
    graph = Graph(sparse.csr_array((2000, 2000)))
    with pytest.raises(InputError, match="limit is 1,000"):
        encode_labels(np.arange(2000), graph)
    with pytest.raises(InputError, match="continuous"):
        encode_labels(np.arange(2000) % 50 / 3, graph)


def test_labels_are_matched_to_fitted_classes():
    classes = np.array([3, 7])
    assert encode_labels(["7", None, "7", ""], GRAPH, classes=classes).codes.tolist() == [1, -1, 1, -1]
    with pytest.raises(InputError, match="label 5"):
        encode_labels([3, 5, -1, 7], GRAPH, classes=classes)


def test_masks_are_matched_by_id():
    assert node_mask({"c": True, "a": False}, GRAPH, "validation").tolist() == [False, False, True, False]
    with pytest.raises(InputError, match="validation must be a mask"):
        node_mask([0, 1, 2, 3], GRAPH, "validation")
