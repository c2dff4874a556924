"""Estimates that hold, baselines, reasons, and what to look at next."""

import copy
import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polyhop as ph

RNG = np.random.default_rng
SPEC = importlib.util.spec_from_file_location(
    "estimates", Path(__file__).parents[2] / "benchmarks/estimates.py"
)
SPEC.loader.exec_module(estimates := importlib.util.module_from_spec(SPEC))


def communities(count=3, n=1500, known=0.3, seed=0, within=0.85):
    rng = RNG(seed)
    truth, (sources, targets) = np.arange(n) % count, rng.integers(n, size=(2, 4 * n))
    targets = np.where(rng.random(4 * n) < within, targets // count * count + truth[sources], targets)
    X = rng.standard_normal((n, 8)) + np.eye(count, 8)[truth]
    return (
        ph.Graph.from_edges(sources, targets, nodes=range(n)),
        X,
        truth,
        np.where(rng.random(n) < known, truth, -1),
    )


@pytest.mark.parametrize(
    ("way", "task"),
    [
        ("pairs", "class"),
        ("duplicates", "class"),
        ("patches", "class"),
        ("pairs", "number"),
        ("pairs", "rare"),
    ],
)
def test_the_estimate_holds_for_labels_that_come_together(way, task):
    covered, bias, _, silent = estimates.summary(way, task, 8)
    assert (covered >= 0.75, abs(bias) < 0.06, silent) == (True, True, 0)


def test_the_linear_model_holds_out_pairs_too():
    A, _, value, known = estimates.pairs(RNG(0))
    y = dict(zip(known.tolist(), (value[known] > 0).tolist(), strict=True))
    for X in None, RNG(1).standard_normal((2000, 600)):
        assert ph.PolyGNN().fit(X, y, A).estimate_.value < 0.62


def test_random_labels_are_held_out_one_by_one_and_three_patches_give_no_number():
    graph, X, _, y = communities()
    assert ph.AutoPolyGNN().fit(X, y, graph).fitted_.held.patches is None
    cliques = np.kron(np.eye(20), 1 - np.eye(15))
    found = (
        ph.AutoPolyGNN()
        .fit(None, np.where(np.arange(300) < 45, np.arange(300) // 15 % 2, -1), cliques)
        .estimate_
    )
    assert (found.speaks, found.low, found.high) == (False, 0, 1)
    assert "%" not in str(found)
    result = ph.diagnose(cliques, None, np.where(np.arange(300) < 45, np.arange(300) // 15 % 2, -1))
    assert (result.verdict, result.metric) == ("too few labels", None)
    assert "too few patches" in str(result)


@pytest.mark.parametrize("way", ["random", "duplicates", "patches"])
def test_the_diagnosis_states_the_interval_of_the_estimate(way):
    A, X, value, known = estimates.WAYS[way](RNG(0))
    y = dict(zip(known.tolist(), (value[known] > np.median(value[known])).tolist(), strict=True))
    found, score = ph.AutoPolyGNN().fit(X, y, A).estimate_, ph.diagnose(A, X, y, max_depth=1).score
    assert (score.value, score.low, score.high) == pytest.approx((found.value, found.low, found.high))


@pytest.mark.parametrize("estimator", [ph.AutoPolyGNN, ph.PolyGNN])
def test_the_baselines_are_guessing_and_the_features_alone(estimator):
    graph, X, _, y = communities()
    model, alone = estimator().fit(X, y, graph), estimator().fit(X, y)
    assert model.baselines_["features alone"] == pytest.approx(alone.estimate_.value, abs=0.02)
    assert model.baselines_["guessing"] == np.bincount(y[y >= 0]).max() / (y >= 0).sum()
    assert list(alone.baselines_) == ["guessing"]


@pytest.mark.parametrize("name", ["a rare one", "z"])
def test_a_rare_class_is_judged_by_its_ranking(name):
    rng = RNG(0)
    truth = rng.random(20_000) < 0.02
    x, known = rng.standard_normal(20_000) + 2.5 * truth, rng.random(20_000) < 0.5
    model = ph.AutoPolyGNN().fit(x, np.where(known, np.where(truth, name, "fine"), ""))
    top = np.argsort(-x[~known])[: truth[~known].sum()]
    assert (model.estimate_.metric, model.baselines_["guessing"]) == (
        "average_precision",
        pytest.approx(0.02, abs=0.004),
    )
    assert model.top_precision_ == pytest.approx(truth[~known][top].mean(), abs=0.1)
    assert model.explain(0).about == f"log odds of {name!r} against 'fine'"


@pytest.mark.parametrize("estimator", ["AutoPolyGNN", "PolyGNN"])
@pytest.mark.parametrize("task", ["class", "tags", "number"])
@pytest.mark.parametrize("features", [True, False])
def test_reasons_add_up_to_the_score(estimator, task, features):
    graph, X, truth, y = communities(within=0.6)
    labels = {"class": y, "tags": np.eye(3)[truth], "number": 100 + 5 * truth + abs(X[:, 5])}[task]
    labels = y if task == "class" else np.where(y < 0, np.nan, labels.T).T
    model = getattr(ph, estimator + "Regressor" * (task == "number"))().fit(
        X if features else None, labels, graph
    )
    for node in range(6):
        found = model.explain(node)
        assert found.baseline + sum(found.parts.values()) == pytest.approx(found.score, abs=1e-5)
        if task == "number":
            assert found.score == pytest.approx(model.transduction_[node])
        else:
            *_, second, first = np.sort(model.label_distributions_[node])
            assert found.score == pytest.approx(
                np.log(first / (second if task == "class" else 1 - first)), abs=0.01
            )
    assert sum(model.importance_.values()) == pytest.approx(1)


def planted(cause):
    """One of several kinds of data flags a tenth of the nodes."""
    rng, n = RNG(0), 3000
    nodes = pd.DataFrame(rng.standard_normal((n, 6)), columns=list("abcdef")).assign(id=range(n))
    nodes["plan"], flagged = rng.choice(list("uvw"), n), rng.random(n) < 0.08
    links = {
        name: pd.DataFrame(rng.integers(n, size=(3 * n, 2)), columns=["source", "target"])
        for name in ("calls", "pays")
    }
    links["pays"]["amount"] = rng.lognormal(3, 0.5, 3 * n)
    if cause == "c":
        nodes["c"] = np.where(flagged, 4 * np.sign(nodes.c), nodes.c) + 0.2 * rng.standard_normal(n)
    elif cause == "plan":
        nodes.loc[flagged & (rng.random(n) < 0.9), "plan"] = "x"
    elif cause == "e of neighbours":
        mean = (
            nodes.e[links["calls"].target].groupby(links["calls"].source.to_numpy()).mean().reindex(range(n))
        )
        flagged = (mean > mean.quantile(0.91)).to_numpy()
    elif cause == "labels":
        rows = flagged[links["calls"].source]
        links["calls"].loc[rows, "target"] = rng.choice(np.flatnonzero(flagged), rows.sum())
    else:
        links["pays"].loc[flagged[links["pays"].source], "amount"] *= 20
    data = ph.read(links, nodes, directed=True)
    return ph.AutoPolyGNN().fit(
        data.features, np.where(rng.random(n) < 0.5, flagged, -1), data.graph
    ), flagged


@pytest.mark.parametrize(
    ("cause", "pattern"),
    [
        ("c", "^c$"),
        ("plan", "^plan$"),
        ("e of neighbours", "^e of neighbours along calls$"),
        ("labels", "^labels of neighbours"),
        ("amount", "^amount of links along pays$"),
    ],
)
def test_the_top_reason_names_a_planted_cause(cause, pattern):
    model, flagged = planted(cause)
    table = model.to_frame(reasons=2).query("prediction == 1")
    assert len(table) > 100
    assert table.reason_1.str.contains(pattern).mean() >= 0.9
    assert (table.effect_1 >= table.effect_2.fillna(0)).all()
    assert pd.Series(next(iter(model.importance_))).str.contains(pattern).all()
    if cause == "labels":
        named = [node for top in table.index[:20] for node in model.explain(top).labeled]
        assert flagged[named].mean() > 0.95


def test_suggestions_are_unlabeled_varied_and_find_what_no_label_shows():
    graph, X, truth, y = communities(count=6, known=0.05)
    y[truth > 3] = -1
    model = ph.AutoPolyGNN().fit(X, y, graph)
    picked = model.suggest(12)
    assert len(set(picked)) == 12
    assert (y[picked] < 0).all()
    assert {4, 5} <= set(truth[picked])
    assert (model.suggest(5, among=truth == 0) % 6 == 0).all()
    assert np.median(model.novelty_[truth > 3]) > np.quantile(model.novelty_[truth <= 3], 0.95)


def test_wrong_labels_are_listed():
    graph, X, _, y = communities(known=0.6, within=0.95)
    wrong = np.flatnonzero(y >= 0)[::90]
    y[wrong] = (y[wrong] + 1) % 3
    found = set(ph.AutoPolyGNN().fit(X, y, graph).contradicted_)
    assert len(found & set(wrong)) >= 6
    assert len(found - set(wrong)) <= 2


def test_questions_that_cannot_be_answered_say_why(tmp_path):
    graph, X, _, y = communities(n=300)
    model = ph.AutoPolyGNN().fit(X, y, graph)
    model.save(tmp_path / "model")
    assert copy.deepcopy(model).explain(3) == model.explain(3)
    for ask, message in (
        (lambda: model.explain(999), "999 is not a node"),
        (lambda: model.explain(1, "x"), "one of the model's classes"),
        (lambda: model.suggest(-1), "count must be"),
        (lambda: ph.load(tmp_path / "model").explain(1), "holds no graph"),
    ):
        with pytest.raises(ph.InputError, match=message):
            ask()


def test_the_command_writes_the_frame_with_reasons_and_suggestions(cli):
    cli("demo")
    job = "polyhop-demo/calls.csv", "--nodes", "polyhop-demo/accounts.csv"
    summary = cli("predict", *job, "--label", "segment", "--reasons", 2, "--suggest", 7).out
    table, data = pd.read_csv("predictions.csv", index_col=0), ph.read(*job[::2], label="segment")
    model = ph.AutoPolyGNN().fit(data.features, data.labels, data.graph)
    pd.testing.assert_frame_equal(
        table.iloc[:, :-2], model.to_frame(2), check_names=False, check_dtype=False, atol=1e-5
    )
    assert table.suggested.dropna().sort_values().index.tolist() == model.suggest(7).tolist()
    assert "from guessing and" in summary
    assert "from the features alone" in summary
