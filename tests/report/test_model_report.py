import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, precision_recall_curve, precision_score, recall_score

import polyhop as ph
from polyhop.diagnosis.separation import Interval
from polyhop.models.targets import Target
from polyhop.report import neighbourhood, opening, quality, write_prediction_report, write_report
from polyhop.report.page import short

ERRORS = {
    "rare": "Where to draw the line",
    "classes": "By class",
    "number": "Predicted against true",
    "tags": "By tag",
}
TOP = "The top nodes, and why"


def unlabeled(found):
    table = found.model.to_frame()
    return table[table["known_label"].isna()]


@pytest.mark.parametrize("task", ERRORS)
def test_the_decision_comes_first_and_names_stay_text(report, task):
    found = report(task)
    page, titles = found.page, list(found.page.sections)
    assert page.text[2] == "The graph helps."
    assert page.text[3].startswith(f"Expect {found.model.estimate_} on unseen nodes, against ")
    assert titles[1:6] == ["What to expect", ERRORS[task], "Calibration", TOP, "What the model uses"]
    above = " ".join(page.text[: page.text.index("How deep to go")])
    assert not re.search("homophily|SNR|block model", above)
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(page.text))

    assert not {"script", "img", "link", "i"} & set(page.tags)
    assert page.tags.count("b") == page.tags.count("li")
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert not re.search("[\x00-\x08\u202e]", found.path.read_text(encoding="utf-8"))
    assert any(
        row[0].startswith("own </svg><img src=x>$5^{ {{ 7 }}") for row in page.tables["What the model uses"]
    )
    assert sum(bool(re.match(r"<b>\d+\\x07", text)) for text in page.sections[TOP]) == 6


@pytest.mark.parametrize("task", ["classes", "number", "tags"])
def test_a_diagnosis_of_the_same_model_gives_the_same_score_and_no_second_interval(report, task):
    found = report(task)
    scores, depths = found.page.tables["What to expect"], found.page.tables["How deep to go"]
    assert found.page.text[4].startswith("On the same labels, the graph changes")
    assert (depths[-1][1], depths[1][1]) == (scores[1][1], scores[2][1])


def test_with_a_rare_class_the_page_says_why_it_has_two_metrics(report):
    page = report("rare").page
    for line in page.text[4], page.sections["How deep to go"][0]:
        assert "measures ROC AUC in place of average precision" in line
    assert "links <i>$a$" in page.text


def test_other_models_and_validation_labels_are_told_from_the_diagnosis(report):
    found = report("classes")
    data, mask = found.data, np.arange(600) % 4 == 0
    model = ph.PolyGNN(depth=0).fit(data.features, data.labels, data.graph, validation=mask)
    verdict = opening.summary(found.result, model)[1]
    assert "runs the default model in place of this one and holds out training and validation" in verdict
    assert verdict.endswith("This model's own estimate does not show that gain.")
    assert "is not the estimate at the top" in opening.bridge(found.result, model)

    doubtful = replace(found.result, verdict="no evidence", score=Interval(0.5, 0.4, 0.6))
    assert re.search("anew.*does not confirm this model's lead", opening.summary(doubtful, found.model)[1])


def test_the_threshold_table_counts_what_each_threshold_flags(report):
    found = report("rare")
    (target, held), rows = found.model.held_out(), found.page.tables[ERRORS["rare"]][1:]
    chances = unlabeled(found)[f"p_{found.model.classes_[target.rare]}"]
    assert len(rows) >= 6
    for cut, flagged, precision, recall, _ in rows:
        pair = target.y == target.rare, held[:, target.rare] >= float(cut)
        assert int(flagged) == (chances >= float(cut)).sum()
        assert [precision, recall] == [f"{score(*pair):.0%}" for score in (precision_score, recall_score)]


def test_held_out_labels_count_by_their_weight():
    random = np.random.default_rng(0)
    scores, weights = random.integers(10, size=300) / 10, random.integers(1, 30, 300) * 1.0
    y = 1 * (random.random(300) < scores)
    target = replace(Target.of("class", np.arange(2), y), weights=weights)
    precision, recall, cuts = precision_recall_curve(y, scores, sample_weight=weights)
    np.testing.assert_allclose(
        quality.precision_recall(target, scores, 1), [cuts[::-1], precision[-2::-1], recall[-2::-1]]
    )

    # Twenty labels, of which ten count thrice, are worth sixteen. The last two join the group below.
    chances, outcomes = np.r_[[0.3] * 18, 0.9, 0.9], np.arange(20) < 10
    np.testing.assert_allclose(
        quality.calibration(chances, outcomes, 3.0 - 2 * outcomes), [[0.39, 0.25, 0.102, 0.495]], atol=1e-3
    )


def test_tables_by_class_and_tag_and_the_error_of_numbers_are_right(report):
    found = report("classes")
    (target, held), counts = found.model.held_out(), unlabeled(found)["prediction"].value_counts()
    scores = [score(target.y, held.argmax(axis=1), average=None) for score in (precision_score, recall_score)]
    assert sorted(found.page.tables["By class"][1:]) == sorted(
        [short(name), str(counts[name]), f"{precision:.0%}", f"{recall:.0%}"]
        for name, precision, recall in zip(found.model.classes_, *scores, strict=True)
    )

    found = report("tags")
    target, held = found.model.held_out()
    scores = average_precision_score(target.y, held, average=None)
    assert {row[0]: row[2] for row in found.page.tables["By tag"][1:]} == {
        short(name): f"{score:.3f}" for name, score in zip(found.model.classes_, scores, strict=True)
    }
    assert scores.mean() == pytest.approx(found.model.estimate_.value)

    found = report("number")
    target, held = found.model.held_out()
    error = abs(
        np.asarray(found.data.labels)[target.rows] - held[:, 0] * found.model.spread_ - found.model.center_
    ).mean()
    assert f"miss by {error:.4g} on average" in found.page.sections[ERRORS["number"]][0]


def test_the_top_nodes_are_the_likeliest_unlabeled_ones_with_their_reasons(report):
    found = report("rare")
    top = unlabeled(found)[f"p_{found.model.classes_[0]}"].nlargest(6).index
    text = found.page.sections[TOP]
    assert [line for line in text if line.startswith("<b>")] == list(map(short, top))
    name, size = next(iter(found.model.explain(top[0]).parts.items()))
    assert text[text.index(short(top[0])) + 2 :][:2] == [f"{size:+.2f}", short(name, 90)]


def test_a_picture_of_a_hub_keeps_the_proportions_and_the_nodes_that_matter():
    graph = ph.Graph.from_edges([*[0] * 100, *[77] * 50], range(1, 151))
    kinds = np.where(np.arange(151) % 5, neighbourhood.UNLABELED, neighbourhood.MARKED)
    branches = neighbourhood.tree(graph, 0, kinds, [149])
    assert (len(branches), len(branches[77])) == (10, 3)
    assert 149 in branches[77]
    assert sum(kinds[node] == neighbourhood.MARKED for node in branches) == 2


def test_labels_in_three_patches_give_no_score_and_no_verdict(tmp_path, read):
    cliques, nodes = np.kron(np.eye(20), 1 - np.eye(15)), np.arange(300)
    X, y = np.random.default_rng(0).normal(nodes // 15 % 2, 0.3), np.where(nodes < 45, nodes // 15 % 2, -1)
    model, result = ph.AutoPolyGNN().fit(X, y, cliques), ph.diagnose(cliques, X, y, max_depth=1)
    write_report(tmp_path / "r.html", result, result.what_if(0.5, (), (), ()), model=model)
    page = read(tmp_path / "r.html")
    assert page.text[2] == "These labels cannot tell how good the predictions are."
    assert not re.search(r"\d", page.text[3])
    assert not re.search("accuracy|precision|gain|held.out|helps", " ".join(page.text[4:] + page.drawn), re.I)


@pytest.mark.filterwarnings("ignore::polyhop.errors.LeakWarning")
@pytest.mark.parametrize("keep", [False, True])
def test_leaks_and_contradicted_labels_are_named(tmp_path, read, keep):
    data = ph.CSBM.from_degree(300, 8, 0.8, n_classes=2).sample(seed=0)
    y = np.where(np.arange(300) % 3 == 2, -1, data.labels)
    y[0] = 1 - y[0]
    own = np.random.default_rng(0).normal(data.labels, 0.25)
    X = pd.DataFrame({"own": own, "<closed>": np.where(y < 0, np.nan, y)})
    model = ph.PolyGNN(depth=0, keep_leaks=keep).fit(X, y, data.graph)
    write_report(tmp_path / "r.html", ph.diagnose(data.graph, X, y, 1, keep_leaks=keep), model=model)
    page = read(tmp_path / "r.html")
    assert model.leaks_.notes[0] in page.sections["" if keep else "Columns that give the label away"]
    if not keep:
        assert page.tables["Labels to check"][1] == ["0", str(y[0]), str(1 - y[0])]


def test_a_model_that_ignores_time_is_not_called_a_backtest(tmp_path, read):
    data, order = (
        ph.CSBM.from_degree(200, 6, 0.8, n_classes=2).sample(seed=0),
        np.random.default_rng(0).permutation(200),
    )
    X = pd.DataFrame({"own": data.features[:, 0], "joined": pd.to_datetime(order, unit="D")})
    y = np.where(order < 160, data.labels, -1)
    model = ph.PolyGNN(depth=1).fit(X, y, data.graph)
    write_report(tmp_path / "r.html", ph.diagnose(data.graph, X, y, 1), model=model)
    page = read(tmp_path / "r.html")
    assert "this model ignores that" in " ".join(page.sections[""])
    assert "estimate is a backtest" not in " ".join(page.text)


@pytest.mark.parametrize("y", [["a", "a", "b", "b"], [0.5, 1.5, 2.5, 3.5], [["a"], ["a", "b"], ["b"], []]])
def test_a_handful_of_labels_and_no_features_still_give_a_page(tmp_path, read, y):
    graph, numbers = ph.Graph.from_edges(range(5), range(1, 6), nodes=range(7)), y[0] == 0.5
    labels = [y[0], None, y[1], y[2], None, y[3], None]
    model = (ph.AutoPolyGNNRegressor() if numbers else ph.AutoPolyGNN()).fit(None, labels, graph)
    result = ph.diagnose(graph, None, labels, 1, task="number" if numbers else None)
    write_report(tmp_path / "r.html", result, model=model)
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(read(tmp_path / "r.html").text))


def test_nodes_outside_the_node_table_are_never_listed(tmp_path, read):
    nodes = pd.DataFrame({"id": list("abcdef"), "y": ["x", "x", None, "z", "z", None]})
    data = ph.read(
        pd.DataFrame({"source": list("abcdefg"), "target": list("bcgefhh")}), nodes, label="y", unknown="add"
    )
    model = ph.AutoPolyGNN().fit(data.features, data.labels, data.graph)
    write_prediction_report(tmp_path / "r.html", data, model, "Letters")
    assert set(read(tmp_path / "r.html").sections[TOP]) & set("abcdefgh") == {"c", "f"}
