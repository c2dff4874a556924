"""Each fast part of the learner, against a slow and obvious one."""

import lightgbm
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from polyhop import Graph
from polyhop.graph.identity import fingerprint
from polyhop.models.auto import regression
from polyhop.models.auto.kernels import Source
from polyhop.models.folds import GROUPS, Folds, Split, stratified_sample
from polyhop.models.forest import Forest
from polyhop.models.heads import fit_heads
from polyhop.models.intervals import Intervals
from polyhop.models.spreading import nearest_labels
from polyhop.models.targets import CLASS, NUMBER, TAGS, Target

RNG = np.random.default_rng


def classes(codes, count=3):
    return Target.of(CLASS, np.arange(count), np.asarray(codes))


@given(labels=st.integers(2, 400), parts=st.integers(3, 30), scored=st.integers(1, 30))
def test_every_label_is_hidden_from_the_fold_that_it_is_read_from(labels, parts, scored):
    folds = Split(parts, min(scored, parts), 0).deal(classes(np.arange(labels) % 3))
    assert not folds.shown[np.arange(labels), folds.fold].any()
    assert folds.shown[:, -1].all()
    assert ((~folds.shown).sum(axis=0) <= labels / 2 + parts).all()


def test_a_sample_stands_for_every_class():
    target = classes(RNG(0).choice(3, 100_000, p=[0.9, 0.099, 0.001]))
    picked, share = stratified_sample(target, 2000)
    np.testing.assert_allclose(np.bincount(target.y[picked], share), target.counts)
    assert np.bincount(target.y[picked]).min() > 80


@pytest.mark.parametrize("exact", [True, False])
def test_the_regression_is_a_plain_kernel_solve_in_every_fold(monkeypatch, exact):
    monkeypatch.setattr(regression, "EXACT", 1000 * exact)
    monkeypatch.setattr(regression, "LANDMARKS", 150)
    monkeypatch.setattr(regression, "TOLERANCE", 1e-9)
    dense, wide = (
        RNG(0).standard_normal((200, 5), np.float32),
        sp.random_array((200, 300), density=0.05, rng=0),
    )
    wide = wide.tocsr().astype(np.float32)
    sources = {
        "flat": Source(lambda: (dense,)),
        "curved": Source(lambda: (dense,), True),
        "wide": Source(lambda: (wide,)),
    }
    folds = Split(3, 3, 0).deal(classes(np.where(np.arange(200) < 150, (dense[:, 0] > 0) * 2, -1)))
    variances = regression.Variances(dict.fromkeys(sources, np.full(4, 0.2, "f4")), np.full(4, 0.4, "f4"))
    solution = regression.Regression(sources, folds, 0).solve(
        variances, residuals := folds.deviations(folds.means)
    )
    found = sum(part for _, part in solution.scores(sources)) + solution.intercept

    Z, W = dense - dense[:150].mean(axis=0), wide.toarray()
    Z, W = Z / np.sqrt(np.square(Z[:150]).sum() / 150), W / np.sqrt(np.square(W[:150]).sum() / 150)
    K = 0.2 * (Z @ Z.T + W @ W.T + np.exp(-np.sqrt(cdist(Z, Z, "sqeuclidean") / 2 + 1e-3))) + 0.05
    for fold, shown in enumerate(map(np.flatnonzero, folds.shown.T)):
        duals = np.linalg.solve(K[np.ix_(shown, shown)] + 0.4 * np.eye(len(shown)), residuals[shown, fold])
        np.testing.assert_allclose(
            found.reshape(200, 4, 3)[:, fold], K[:, shown] @ duals, atol=1e-4 if exact else 4e-3
        )


@pytest.mark.parametrize("kind", [CLASS, TAGS, NUMBER])
def test_a_head_finds_the_weights_that_made_the_labels(kind):
    rng, width = RNG(0), 1 if kind == NUMBER else 3
    logits, signal = rng.standard_normal((2, 30_000, width), np.float32)
    table, coef = rng.standard_normal((30_000, 2), np.float32), rng.standard_normal((2, width))
    true = 2 * logits - 0.7 * signal + table @ coef + np.arange(width)
    noise = {CLASS: rng.gumbel, TAGS: rng.logistic, NUMBER: rng.normal}[kind](size=true.shape)
    y = {CLASS: (true + noise).argmax(axis=1), TAGS: 1.0 * (true + noise > 0), NUMBER: true + noise}[kind]
    used, start = np.ones((GROUPS, 30_000)), np.stack([logits] * GROUPS)
    head = next(fit_heads(Target.of(kind, np.arange(width), y), used, start, [signal], table))
    link = {CLASS: lambda z: softmax(z, axis=1), TAGS: expit, NUMBER: lambda z: z}[kind]
    assert abs(link(head(logits, [signal], table)) - link(true)).mean() < 0.015


def test_nearest_labels_are_those_of_the_shortest_paths():
    graph = Graph.from_edges(*RNG(0).integers(300, size=(2, 330)), nodes=range(300))
    target = classes(np.where(np.arange(300) < 12, np.arange(300) % 3, -1))
    found = nearest_labels(graph.adjacency, Folds.whole(target), np.zeros((1, 3), "f4"))[:, 0]
    distances = shortest_path(graph.to_scipy(), indices=range(12)).T
    nearest = (distances == distances.min(axis=1, keepdims=True)) & np.isfinite(distances)
    np.testing.assert_array_equal(found > 0, nearest @ target.matrix > 0)


def test_a_forest_gives_what_lightgbm_does_and_refuses_damage():
    X = RNG(0).standard_normal((500, 4), np.float32)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, X[:, 0] * X[:, 1]), 20)
    forest = Forest.parse(booster.model_to_string())
    np.testing.assert_allclose(forest(X), booster.predict(X), atol=1e-12)
    forest.children[3] = 10**6
    with pytest.raises(ValueError, match="malformed"):
        forest(X)


@pytest.mark.parametrize("labels", [8, 40, 400])
def test_intervals_cover_nine_in_ten_from_any_number_of_errors(labels):
    rng, covered = RNG(0), []
    for _ in range(400):
        low, high = Intervals.fit(rng.random(labels) / 1e6, rng.standard_normal(labels))(np.zeros(1))[0]
        covered.append(np.mean((low <= (fresh := rng.standard_normal(200))) & (fresh <= high)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.015)


@given(seed=st.integers(0, 99))
def test_a_fingerprint_ignores_the_order_of_nodes_and_sees_a_new_edge(seed):
    ends, order = RNG(seed).integers(50, size=(2, 100)), RNG(seed).permutation(50)
    first, same, other = (
        Graph.from_edges(*e, nodes=range(51)) for e in (ends, order[ends], np.c_[ends, [0, 50]])
    )
    assert fingerprint(first) == fingerprint(same) != fingerprint(other)
