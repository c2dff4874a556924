"""Labels as classes, numbers or tags, and the split."""

import numpy as np
import pandas as pd
import pytest

import polyhop as ph

EDGES = pd.DataFrame({"from": [0], "to": [1]})
RNG = np.random.default_rng(0)
NAN = np.nan


@pytest.fixture
def labeled(file):
    """Read a node table of these columns from a CSV file."""

    def run(label="y", separator=",", options=None, **columns):
        text = pd.DataFrame(columns).rename_axis("id").to_csv(sep=separator)
        return ph.read(EDGES, file("n.csv", text), label, **options or {})

    return run


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([0, 1, 1, 0], "class"),
        ([1, 2, 3, 4, 5], "class"),
        ([10, 20, 30] * 9, "class"),
        (RNG.integers(40, size=200), "class"),
        (RNG.integers(349, size=5000), "class"),
        (RNG.choice(RNG.integers(10_000, 99_999, 30), 1000), "class"),
        ([f"{code:03}" for code in range(5, 50)], "class"),
        ([1.0, 2.0, 1.0], "class"),
        ([0.5, 1.0, 1.5] * 9, "number"),
        ([120, 95, 310, 47, 5000], "number"),
        (RNG.integers(18, 90, 2000), "number"),
        (RNG.integers(10**6, size=200), "number"),
        (RNG.integers(3000, size=20_000), "number"),
    ],
)
def test_the_labels_choose_the_task(values, task, labeled):
    found = [labeled(y=values), ph.read(EDGES, pd.DataFrame({"y": values}), "y")]
    assert [data.task for data in found] == [task, task]
    other = "task='class'" if task == "number" else "task='number'"
    assert any(other in note for note in found[0].notes) == (len(set(values)) > 2)


def test_the_task_can_be_named(labeled):
    np.testing.assert_array_equal(
        labeled(y=["1", "", "3"], options={"task": "number"}).labels, [1, NAN, 3], strict=True
    )
    assert labeled(y=["1.1", "", "1.10"], options={"task": "class"}).labels.tolist() == ["1.1", None, "1.10"]
    assert labeled(y=["a", "b"], label=None).task is None
    with pytest.raises(ph.InputError, match="line 3, column 'y': 'high' is not a number"):
        labeled(y=["1", "high"], options={"task": "number"})


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["1200.5", "", "3"], ","),
        (["1.200,5", "n/a", "3"], ";"),
        (["$1,200.50", "unknown", "$3"], ","),
        (["1 200,50 €", "-", "3 €"], "\t"),
    ],
)
def test_numbers_as_people_type_them(cells, separator, labeled):
    data = labeled(y=cells, separator=separator)
    assert data.task == "number"
    np.testing.assert_array_equal(data.labels, [1200.5, NAN, 3], strict=True)


def test_a_stray_word_does_not_turn_amounts_into_classes(labeled):
    with pytest.raises(ph.InputError, match=r"line 3, column 'y': 'about 3' is not a number.*task='class'"):
        labeled(y=["1.5", "about 3", "7", "88.5"])
    assert labeled(y=["1", "2", "3", "4", "other"]).task == "class"


def test_a_marker_among_numbers(labeled):
    with pytest.raises(ph.InputError, match="'-1' could be a label or mean unlabeled"):
        labeled(y=[2.5, -1, 3.5])
    np.testing.assert_array_equal(
        labeled(y=[2.5, -1, 3.5], options={"unlabeled": -1}).labels, [2.5, NAN, 3.5]
    )
    np.testing.assert_array_equal(labeled(y=[2.5, -1, -3.5]).labels, [2.5, -1, -3.5])


@pytest.mark.parametrize(
    "word", ["unknown", "UNK", "Unlabeled", "?", "n/a", "null", "\\N", "NA", "None", "nan", "-999"]
)
def test_a_word_that_may_mean_unlabeled_is_asked_about(word, labeled):
    with pytest.raises(ph.InputError, match="could be a label or mean unlabeled"):
        labeled(y=["a", word, "b"])
    assert labeled(y=["a", word, "b"], options={"unlabeled": word}).labels.tolist() == ["a", None, "b"]
    assert labeled(y=["a", word, "b"], options={"unlabeled": ""}).labels.tolist() == ["a", word, "b"]


TAGS = pd.DataFrame({"a": [1, 0, NAN, 1], "b": [1, 1, NAN, 0]}, pd.Index(range(4), name="id"))


@pytest.mark.parametrize(
    "cells",
    [["['a', 'b']", "['b']", "", "['a']"], ['["b","a"]', '["b"]', "", '["a"]'], ["{a,b}", "{b}", "", "{a}"]],
)
def test_tags_in_brackets(cells, labeled):
    data = labeled(y=cells)
    assert data.task == "tags"
    pd.testing.assert_frame_equal(data.labels, TAGS)


@pytest.mark.parametrize("mark", [";", "|", ", "])
def test_tags_that_could_be_classes_need_a_choice(mark, labeled):
    cells = [f"a{mark}b", "b", "", "a"]
    with pytest.raises(ph.InputError, match=r"one class or several tags.*task='class'.*task='tags'"):
        labeled(y=cells)
    pd.testing.assert_frame_equal(labeled(y=cells, options={"task": "tags"}).labels, TAGS)
    assert labeled(y=cells, options={"task": "class"}).labels.tolist() == [cells[0], "b", None, "a"]


def test_many_mixtures_are_tags_and_names_with_parts_are_classes(labeled):
    flags = RNG.random((200, 6)) < 0.4
    data = labeled(y=["|".join(np.array(list("abcdef"))[row]) for row in flags])
    np.testing.assert_array_equal(data.labels, np.where(flags.any(axis=1, keepdims=True), flags, NAN))
    assert labeled(y=["Paris, France", "Lyon, France", "Rome, Italy"]).task == "class"


def test_tags_in_typed_lists_and_arrays():
    data = ph.read(EDGES, pd.DataFrame({"y": [["a", "b"], ["b"], None, ["a"], []]}), "y")
    np.testing.assert_array_equal(data.labels, [*TAGS.to_numpy(), [0, 0]])
    assert list(ph.read(EDGES, pd.DataFrame({"y": [[0, 1], [1], [7]]}), "y").labels) == ["0", "1", "7"]
    flags = np.array([[1, 0, 0], [1, 1, 0]])
    for found in ph.read(EDGES, pd.DataFrame({"y": flags.tolist()}), "y"), ph.read(EDGES, labels=flags):
        np.testing.assert_array_equal(found.labels, flags)


def test_tags_in_several_columns(labeled, cli, file):
    data = labeled(["a", "b"], a=["yes", "No", "", "TRUE"], b=[1, 1, None, 0], x=[1, 2, 3, 4])
    pd.testing.assert_frame_equal(data.labels, TAGS)
    assert (data.task, list(data.features)) == ("tags", ["x"])
    apart = ph.read(
        pd.DataFrame({"from": [0, 2], "to": [1, 3]}), labels=file("y.csv", TAGS.dropna().to_csv())
    )
    pd.testing.assert_frame_equal(apart.labels, TAGS)
    with pytest.raises(ph.InputError, match="column 'b' is one of several labels"):
        labeled(["a", "b"], a=[0, 1], b=[2, 3])
    with pytest.raises(ph.InputError, match="Only `task='tags'`"):
        labeled(["a", "b"], a=[0, 1], b=[1, 0], options={"task": "number"})
    job = (
        file("e.csv", "0,1\n"),
        "--nodes",
        file("n.csv", TAGS.assign(x=0.5).to_csv()),
        "--label",
        "a",
        "--label",
        "b",
    )
    assert "1 feature column, 3 known labels" in cli("propagate", *job, "-o", "out.csv").out


def test_new_labels_keep_the_tags_of_a_plan(labeled):
    plan = labeled(y=["a;b", "b", "", "a"], options={"task": "tags"}).plan
    again = labeled(None, y=["b", "c;b", "", "c"], options={"plan": plan})
    np.testing.assert_array_equal(again.labels[["a", "b"]], [[0, 1], [0, 1], [NAN, NAN], [0, 0]])
    assert any("left out 'c'" in note for note in again.notes)


PARTS = ["train", "validation", "test", ""]


@pytest.mark.parametrize(
    "columns",
    [
        {"train_mask": [1, 0, 0, 0], "val_mask": [0, 1, 0, 0], "test_mask": [0, 0, 1, 0]},
        {
            "is_test": [False, False, True, False],
            "isValid": [False, True, False, None],
            "Train": ["yes", "no", "no", "no"],
        },
        {"train_mask": list("tfff"), "val_mask": list("ftff"), "test_mask": list("fftf")},
        {"fold": ["Train", "dev", "test", ""]},
    ],
)
def test_a_split_is_found_in_either_table(columns, labeled, file):
    data = labeled(y=list("abab"), **columns)
    assert (data.split.tolist(), data.features) == (PARTS, None)
    labels = file(
        "y.csv", pd.DataFrame({"id": range(4), "kind": list("abab"), **columns}).to_csv(index=False)
    )
    assert ph.read(EDGES, labels=labels).split.tolist() == PARTS
    assert labeled(y=list("abab"), options={"split": list(columns)[-1]}, **columns).split.tolist() == PARTS
    assert labeled(y=list("abab"), options={"split": ""}, **columns).split is None


def test_masks_in_other_forms(labeled):
    assert labeled(y=list("ab"), test_mask=[0, 1]).split.tolist() == ["train", "test"]
    several = {"train_mask_0": [1, 0], "test_mask_0": [0, 1], "train_mask_1": [0, 1], "test_mask_1": [1, 0]}
    assert (labeled(y=list("ab"), **several).split, labeled(y=list("ab"), **several).features) == (None, None)
    assert labeled(y=list("ab"), options={"split": 1}, **several).split.tolist() == ["test", "train"]
    with pytest.raises(ph.InputError, match="line 3, column 'test_mask': the masks overlap"):
        labeled(y=list("ab"), train_mask=[1, 1], test_mask=[0, 1])


def test_what_only_sounds_like_a_split_is_a_feature(labeled):
    data = labeled(y=list("abab"), valid=[1, 0, 1, 1], test=[0, 1, 1, 0], way=["train", "bus", "test", "bus"])
    assert (data.split, list(data.features)) == (None, ["valid", "test", "way"])
    kept = labeled(y=list("ab"), part=["train", "test"], options={"types": {"part": "category"}})
    assert (kept.split, list(kept.features)) == (None, ["part"])
