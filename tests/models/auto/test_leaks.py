"""No label reaches a place where it does not belong, and the reported score is not flattered."""

import numpy as np
import pytest
import scipy.sparse as sp

from polyhop import AutoPolyGNN, Graph, propagate
from polyhop.models import folds
from polyhop.models.auto import learner
from polyhop.models.spreading import spread_labels
from polyhop.models.targets import CLASS, Target


def spread(graph, codes, hops):
    """The class shares of the labels so many hops away, as each node's own fold shows them."""
    dealt = folds.Split(9, 9, 0).deal(Target.of(CLASS, np.arange(2), np.array(codes)))
    found = spread_labels(lambda seeds: propagate(graph, seeds, hops, "rw"), dealt, 0 * dealt.means)
    return found[np.arange(len(codes)), dealt.of_nodes(dealt.fold, 9)]


def test_own_label_does_not_come_back_after_two_hops():
    assert spread(Graph.from_edges([0, 1], [1, 2]), [0, -1, 1], 2).tolist() == [[0, 1], [0, 0], [1, 0]]


@pytest.mark.parametrize("n", [1200, 6000])
def test_a_known_label_does_not_move_its_own_probabilities(planted, n):
    A, X, _, y = planted(n=n, degree=4, signal=0.2)
    model = AutoPolyGNN().fit(X, y, graph=A)
    for node in np.flatnonzero(y >= 0)[:5]:
        changed = y.copy()
        changed[node] = (y[node] + 1) % 3
        after = model.predict_proba(X, A, changed)
        assert np.array_equal(after[node], model.label_distributions_[node])
        assert not np.array_equal(after, model.label_distributions_)


@pytest.mark.parametrize("cells", [folds.MAX_CELLS, 1])
def test_wrong_labels_stand_out_among_very_many(planted, monkeypatch, cells):
    monkeypatch.setattr(folds, "MAX_CELLS", cells)
    monkeypatch.setattr(learner, "SAMPLE_CELLS", 1)
    A, _, truth, _ = planted(n=15_000, within=0.9)
    wrong = np.arange(15_000) % 20 == 0
    y = np.where(wrong, (truth + 1) % 3, truth)
    model = AutoPolyGNN().fit(sp.eye_array(15_000), y, graph=A)
    assert model.estimate_.count < 8000
    assert (model.transduction_ == truth)[wrong].mean() > 0.97


def test_a_hub_gets_the_guess_of_its_leaves_and_not_its_own_label():
    graph = Graph.from_edges(np.repeat([0, 10], 9), [*range(1, 10), *range(11, 20)])
    y = np.array(["A"] + ["B"] * 9 + ["A"] * 10, object)
    assert AutoPolyGNN().fit(None, y, graph=graph).transduction_[0] == "B"
    assert y[0] == "A"


def test_the_labels_around_a_hub_are_counted():
    star = Graph.from_edges(np.zeros(40, int), np.arange(1, 41))
    np.testing.assert_allclose(spread(star, [-1] + [0] * 30 + [1] * 10, 1)[0], [0.75, 0.25], atol=1e-6)


def test_pairs_that_share_a_class_and_a_split_give_chance(accuracy):
    rng = np.random.default_rng(0)
    truth, known = np.repeat(rng.integers(2, size=500), 2), np.repeat(rng.random(500) < 0.5, 2)
    graph, y = Graph.from_edges(np.arange(0, 1000, 2), np.arange(1, 1000, 2)), np.where(known, truth, -1)
    model = AutoPolyGNN().fit(rng.standard_normal((1000, 4)), y, graph=graph)
    assert accuracy(model, truth, y) == pytest.approx(0.5, abs=0.1)


def test_validation_labels_reach_no_node(planted):
    A, X, truth, y = planted(within=0.9, signal=0, degree=4)
    validation = (y < 0) & (np.arange(len(y)) % 40 == 0)
    right, wrong = np.where(validation, truth, y), np.where(validation, (truth + 1) % 3, y)
    one, other = (AutoPolyGNN().fit(X, labels, graph=A, validation=validation) for labels in (right, wrong))
    assert one.estimate_.value > other.estimate_.value
    assert one.estimate_.count == validation.sum()
    for model in one, other:
        assert np.array_equal(model.predict_proba(X, A, y), model.label_distributions_)
        assert np.array_equal(model.predict_proba(X), model.label_distributions_)
        assert (model.transduction_ == truth)[validation].mean() > 0.7


@pytest.mark.parametrize("features", ["dense", "identity", "none"])
@pytest.mark.parametrize(("known", "degree"), [(0.02, 10), (0.5, 10), (0.5, 200)])
def test_shuffled_labels_give_chance_in_fact_and_in_the_estimate(planted, accuracy, features, known, degree):
    actual, reported, counts = [], [], []
    for seed in range(12):
        A, X, truth, y = planted(n=600, degree=degree, known=known, seed=seed)
        truth = np.random.default_rng(seed).permutation(truth)
        y = np.where(y < 0, -1, truth)
        model = AutoPolyGNN().fit(
            {"dense": X, "identity": sp.eye_array(600), "none": None}[features], y, graph=A
        )
        actual.append(accuracy(model, truth, y))
        reported.append(model.estimate_.value)
        counts.append(model.estimate_.count)
    assert np.mean(actual) == pytest.approx(1 / 3, abs=0.04)
    assert np.mean(reported) == pytest.approx(1 / 3, abs=0.67 / np.sqrt(np.mean(counts)))


def test_identity_features_do_not_hide_the_graph(planted, accuracy):
    A, _, truth, y = planted()
    assert accuracy(AutoPolyGNN().fit(sp.eye_array(len(y)), y, graph=A), truth, y) > 0.9


def test_the_interval_covers_the_score_on_unseen_nodes(planted, accuracy):
    covered = 0
    for seed in range(10):
        A, X, truth, y = planted(degree=4, within=0.65, signal=0.3, known=0.07, seed=seed)
        model = AutoPolyGNN().fit(X, y, graph=A)
        covered += model.estimate_.low <= accuracy(model, truth, y) <= model.estimate_.high
    assert covered >= 8
