"""The automatic model on each kind of problem that it should handle."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from polyhop import AutoPolyGNN, AutoPolyGNNRegressor, Graph, PolyGNN, PolyGNNRegressor
from polyhop.models import folds
from polyhop.models.auto import learner
from polyhop.models.scores import estimate


@pytest.mark.parametrize("within", [0.85, 0.1])
def test_gains_from_like_and_from_unlike_neighbours(planted, accuracy, within):
    A, X, truth, y = planted(classes=2, within=within, signal=0.25)
    alone = accuracy(AutoPolyGNN().fit(X, y), truth, y)
    assert alone < 0.8
    assert accuracy(AutoPolyGNN().fit(X, y, graph=A), truth, y) > 0.93


@pytest.mark.parametrize("known", [0.03, 0.3])
def test_a_useless_graph_does_no_harm(planted, accuracy, known):
    gaps = []
    for seed in range(12 if known < 0.1 else 4):
        A, X, truth, y = planted(within=1 / 3, signal=0.8, known=known, seed=seed)
        gaps.append(
            accuracy(AutoPolyGNN().fit(X, y, graph=A), truth, y) - accuracy(AutoPolyGNN().fit(X, y), truth, y)
        )
    assert np.mean(gaps) > -0.015


@pytest.mark.parametrize("flip", [False, True])
def test_reads_each_direction_apart(accuracy, flip):
    rng = np.random.default_rng(0)
    n = 1000
    X = rng.standard_normal((n, 1))
    A = sp.csr_array(
        (np.ones(3 * n), (np.repeat(np.arange(n), 3), rng.integers(n, size=3 * n))), shape=(n, n)
    )
    truth = (A @ X[:, 0] > 0).astype(int)
    y = np.where(rng.random(n) < 0.4, truth, -1)
    model = AutoPolyGNN().fit(X, y, graph=A.T if flip else A)
    assert accuracy(model, truth, y) > 0.95
    assert ("upstream" if flip else "downstream") in next(iter(model.contributions_))


def test_uses_edge_weights(planted, accuracy):
    A, _, truth, y = planted(within=1 / 3, degree=20)
    rows, columns = A.nonzero()
    weighted = sp.csr_array((np.where(truth[rows] == truth[columns], 20.0, 1.0), (rows, columns)), A.shape)
    assert accuracy(AutoPolyGNN().fit(None, y, graph=A), truth, y) < 0.42
    assert accuracy(AutoPolyGNN().fit(None, y, graph=weighted), truth, y) > 0.95


@pytest.mark.parametrize("known", [[0, 1, 10, 11], [0, 11]])
def test_two_cliques_without_features(known):
    A = sp.lil_array(np.kron(np.eye(2), 1 - np.eye(6)))
    A[5, 6] = A[6, 5] = 1
    truth, y = np.arange(12) // 6, np.full(12, -1)
    y[known] = truth[known]
    assert (AutoPolyGNN().fit(None, y, graph=A).transduction_ == truth)[y < 0].all()


@pytest.mark.parametrize("each", [1, 2])
@pytest.mark.parametrize("features", [True, False])
def test_very_few_labels(planted, accuracy, each, features):
    scores = []
    for seed in range(5):
        A, X, truth, _ = planted(within=0.95, seed=seed)
        y = np.where(np.arange(len(truth)) < 3 * each, truth, -1)
        scores.append(accuracy(AutoPolyGNN().fit(X if features else None, y, graph=A), truth, y))
    assert np.mean(scores) > 0.8


def test_a_class_of_one(planted, accuracy):
    A, X, truth, y = planted()
    y[0] = 7
    model = AutoPolyGNN().fit(X, y, graph=A)
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert accuracy(model, truth, y) > 0.95


def test_hundreds_of_classes(planted, accuracy):
    A, X, truth, y = planted(n=3000, classes=200, within=0.8, width=16, known=0.4)
    assert accuracy(AutoPolyGNN().fit(X, y, graph=A), truth, y) > 0.9


def test_a_mixed_table_with_a_rule_that_no_line_draws(planted):
    A, _, _, known = planted(n=2000, known=0.5)
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"spend": rng.lognormal(3, 2, 2000), "plan": rng.choice(["free", "paid"], 2000)})
    truth = ((table.spend > 20) ^ (table.plan == "free")).to_numpy(int)
    table.loc[::50, "spend"] = np.nan
    model = AutoPolyGNN().fit(table, np.where(known < 0, -1, truth), graph=A)
    assert (model.transduction_ == truth)[known < 0].mean() > 0.95
    assert (model.predict(table, graph=A) == truth).mean() > 0.95


def test_features_that_count_the_classes_of_the_neighbours():
    side, rng = 40, np.random.default_rng(0)
    line = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    A = sp.kron(line, line) - sp.eye_array(side**2)
    truth = (rng.random(side**2) < 0.3).astype(int)
    y = np.where(rng.random(side**2) < 0.6, truth, -1)
    model = AutoPolyGNN().fit(A @ truth, y, graph=Graph(A.tocsr() > 0))
    assert estimate("roc_auc", truth[y < 0], model.label_distributions_[y < 0]).value > 0.97


def words(truth, vocabulary, rng):
    rows = np.repeat(np.arange(len(truth)), 12)
    topical = rng.integers(10, size=len(rows)) * 3 + truth[rows]
    columns = np.where(rng.random(len(rows)) < 0.4, topical, rng.integers(vocabulary, size=len(rows)))
    return sp.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(truth), vocabulary))


@pytest.mark.parametrize("vocabulary", [100, 3000])
def test_word_counts(planted, accuracy, vocabulary):
    A, _, truth, y = planted(within=1 / 3)
    X = words(truth, vocabulary, np.random.default_rng(0))
    model = AutoPolyGNN().fit(X, y, graph=A)
    assert accuracy(model, truth, y) > 0.88
    np.testing.assert_allclose(model.predict_proba(X, A, y), model.label_distributions_, atol=1e-5)


@pytest.mark.parametrize("limit", [(folds, "MAX_CELLS", 1), (learner, "SAMPLE", 300)])
def test_a_large_problem_is_searched_on_a_sample(planted, accuracy, monkeypatch, limit):
    A, X, truth, y = planted(n=6000, within=0.7, known=0.6)
    whole = accuracy(AutoPolyGNN().fit(X, y, graph=A), truth, y)
    monkeypatch.setattr(learner, "SAMPLE_CELLS", 1)
    monkeypatch.setattr(*limit)
    model = AutoPolyGNN().fit(X, y, graph=A)
    assert model.model_.split.folds <= 5
    assert accuracy(model, truth, y) > whole - 0.02


def test_rare_positives_are_ranked_found_and_calibrated(planted):
    A, _, _, known = planted(n=20_000, classes=2, within=0.5, degree=6, known=0.5)
    rng = np.random.default_rng(0)
    truth = (rng.random(20_000) < 0.01).astype(int)
    x = rng.standard_normal(20_000) + 3 * truth
    model = AutoPolyGNN("balanced_accuracy").fit(x, np.where(known < 0, -1, truth), graph=A)
    x, truth, P, predicted = (
        a[known < 0] for a in (x, truth, model.label_distributions_, model.transduction_)
    )
    assert estimate("roc_auc", truth, P).value >= 0.96
    assert estimate("balanced_accuracy", truth, P, predicted=predicted).value >= 0.90
    assert P[:, 1].mean() == pytest.approx(0.01, abs=0.003)
    assert P[abs(x - 1.5) < 0.1, 1].mean() == pytest.approx(0.01, abs=0.006)
    assert P[abs(x - 3) < 0.1, 1].mean() == pytest.approx(0.476, abs=0.12)


@pytest.mark.parametrize("estimator", [AutoPolyGNNRegressor, PolyGNNRegressor])
def test_numbers_gain_from_the_graph_and_their_intervals_hold(planted, estimator):
    A, X, truth, known = planted(n=3000, known=0.4)
    signal = 1e6 + 40 * (truth - 1)
    y = signal + np.random.default_rng(0).standard_normal(3000) * np.array([3, 6, 12])[truth]
    model = estimator().fit(X, np.where(known < 0, np.nan, y), graph=A)
    r2 = model.score(X, np.where(known < 0, y, np.nan))
    assert r2 > (0.88 if estimator is AutoPolyGNNRegressor else 0.75)
    assert r2 == pytest.approx(model.estimate_.value, abs=0.04)
    inside = (model.interval_[:, 0] <= y) & (y <= model.interval_[:, 1])
    assert inside[known < 0].mean() == pytest.approx(0.9, abs=0.03)
    for code in range(3):  # The noise differs fourfold.
        assert inside[(known < 0) & (truth == code)].mean() == pytest.approx(0.9, abs=0.07)
    np.testing.assert_allclose(model.predict_interval(X, A), model.interval_)


@pytest.mark.parametrize("estimator", [AutoPolyGNN, PolyGNN])
def test_cliques_get_both_of_their_tags(estimator):
    truth = np.repeat([[0.0, 0], [1, 0], [0, 1], [1, 1]], 4, axis=0)
    known = np.where(np.arange(16)[:, None] % 4 < 2, truth, np.nan)
    model = estimator().fit(truth, known, graph=np.kron(np.eye(4), 1 - np.eye(4)))
    np.testing.assert_array_equal(model.transduction_, truth)


def test_an_unknown_tag_is_not_taken_for_a_no(planted):
    A, X, truth, known = planted(classes=4, known=0.6)
    tags = np.column_stack([truth % 2, truth // 2]).astype(float)
    shown = (known[:, None] >= 0) & (np.random.default_rng(0).random(tags.shape) < [0.9, 0.3])
    model = AutoPolyGNN().fit(X, np.where(shown, tags, np.nan), graph=A)
    assert ((model.transduction_ == tags)[known < 0].mean(axis=0) > 0.93).all()
    assert model.label_distributions_.mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.04)


@pytest.mark.parametrize(("first", "joint"), [(0x61, " "), (0x430, " "), (0x4E00, "")])
def test_free_text_in_any_script_is_read_as_words(planted, accuracy, first, joint):
    A, _, truth, y = planted(within=1 / 3)
    rows = words(truth, 300, np.random.default_rng(0)).tolil().rows
    texts = [joint.join(chr(first + k // 20) + chr(first + k % 20) for k in row) for row in rows]
    model = AutoPolyGNN().fit(pd.DataFrame({"about": texts}), y, graph=A)
    assert accuracy(model, truth, y) > 0.9
    assert model.predict(pd.DataFrame({"about": [*texts[:-2], "unheard of", None]}), A).shape == truth.shape


def test_citation_network(public_data):
    data = np.load(public_data / "graphs" / "cora.npz")
    truth, graph, scores = data["node_labels"], Graph.from_edges(*data["edges"].T), []
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(np.flatnonzero(~data["test_masks"][0]))
        known = {node: code for code in range(7) for node in order[truth[order] == code][:20].tolist()}
        found = AutoPolyGNN().fit(data["node_features"], known, graph).transduction_
        scores.append((found == truth)[np.setdiff1d(order, list(known))].mean())
    assert np.mean(scores) > 0.8


@pytest.mark.parametrize(("signal", "cheap"), [(1.0, True), (0.1, False)])
def test_a_large_problem_stops_at_the_cheap_sources_only_if_they_solve_it(
    planted, accuracy, monkeypatch, signal, cheap
):
    A, X, truth, y = planted(signal=signal, within=0.8 if cheap else 0.6)
    whole = AutoPolyGNN().fit(X, y, graph=A)
    monkeypatch.setattr(learner, "LARGE", 0)
    model = AutoPolyGNN().fit(X, y, graph=A)
    assert (model.model_.reach == 1, not model.model_.tied.sources) == (cheap, cheap)
    assert accuracy(model, truth, y) >= accuracy(whole, truth, y) - 0.005 * cheap
    np.testing.assert_allclose(model.predict_proba(X, A, y), model.label_distributions_, atol=1e-5)
