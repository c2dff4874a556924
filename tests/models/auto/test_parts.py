"""Each fast part of the automatic model against a slow, obvious one."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from polyhop import Graph
from polyhop.models.auto import channels, mixing
from polyhop.models.auto.folds import GROUPS, Folds, sample_size
from polyhop.models.auto.judge import Judge
from polyhop.models.auto.ridge import FoldRidge
from polyhop.models.auto.views import Views
from polyhop.models.labels import Labels
from polyhop.models.ridge import RidgePath
from polyhop.propagation import Engine


@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("width", [3, 20, 60])
def test_leaving_rows_out_equals_refitting(kind, width):
    rng = np.random.default_rng(0)
    X, codes = rng.standard_normal((40, width)) + 2, rng.integers(3, size=40)
    fast = FoldRidge(kind(X), codes, 3).without(np.arange(8), 2.0)
    slow = RidgePath(X[8:], codes[8:], 3).solve(2.0)
    np.testing.assert_allclose(fast(X), slow(X), atol=1e-4)


@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("count", [5, 100])
def test_filtered_rows_equal_matrix_powers(planted, monkeypatch, kind, count):
    monkeypatch.setattr(channels, "BLOCK_CELLS", 1)
    A, X, _, _ = planted(n=150, width=70, directed=True)
    views, rows = Views(Graph(A), Engine()), np.arange(count)[::-1]
    for wanted in channels.filters(views.directions, 4, words=kind is sp.csr_array):
        S = views[wanted.view].to_scipy().toarray()
        slow = sum(c * np.linalg.matrix_power(S, k) for k, c in enumerate(wanted.coefficients)) @ X
        fast = channels.filtered_rows(views, kind(X), wanted, rows)
        np.testing.assert_allclose(fast.toarray() if sp.issparse(fast) else fast, slow[rows], atol=1e-5)


def test_the_mix_reaches_the_penalised_optimum(monkeypatch):
    monkeypatch.setattr(mixing, "TOLERANCE", 1e-7)
    rng = np.random.default_rng(0)
    codes, used = rng.integers(3, size=90), np.arange(90) % GROUPS != np.arange(GROUPS)[:, None]
    logits, scores, table = (
        np.float32(np.eye(3)[codes] + rng.standard_normal((90, 3)) + 1) for _ in range(3)
    )
    fast = list(mixing.fit_mixes(np.stack([logits] * GROUPS), [scores], table, codes, used))[2]
    score_penalty, penalty = mixing.PENALTIES[2]

    def centered(values):
        values = values - values.mean(axis=0)
        return values - values.mean(axis=1, keepdims=True)

    def forward(theta):
        own = logits.mean(axis=0) + (1 + theta[0]) * centered(logits) + theta[2:5]
        standard = (table - table.mean(axis=0)) / table.std(axis=0)
        return own + theta[1] * centered(scores) / centered(scores).std() + standard @ theta[5:].reshape(3, 3)

    precision = [
        mixing.LOGIT_PENALTY,
        score_penalty,
        *[penalty * mixing.BIAS_SHARE] * 3,
        *[penalty] * 9,
    ]
    slow = minimize(
        lambda theta: (
            theta**2 @ precision / 2 - log_softmax(forward(theta), 1)[np.arange(90), codes] @ used[1]
        ),
        np.zeros(14),
    )
    np.testing.assert_allclose(
        softmax(fast(logits, [scores], table, 1), 1), softmax(forward(slow.x), 1), atol=5e-3
    )


@pytest.mark.parametrize(
    ("n", "known", "classes"), [(10, 2, 2), (500, 90, 3), (10**6, 200, 50), (10**6, 10**6, 5)]
)
def test_folds_hide_a_bounded_sample_and_each_label_once(n, known, classes):
    labels = Labels(np.arange(classes), np.where(np.arange(n) < known, np.arange(n) % classes, -1))
    copies = Folds.plan(labels, classes, seed=0).deal(labels)
    assert min(known, sample_size(classes)) / 3 <= len(copies.hidden) <= 2 * sample_size(classes)
    assert (labels.counts - copies.shown).sum() == len(copies.hidden)
    assert (copies.shown[-1] == labels.counts).all()


def test_the_estimate_is_not_flattered_by_many_candidates():
    rng = np.random.default_rng(0)
    plain, corrected = [], []
    for _ in range(20):
        codes = rng.integers(2, size=60)
        judge = Judge(np.arange(60), codes, np.arange(60) % GROUPS, np.ones(60, bool), np.full(2, 0.5), None)
        tried = [judge.candidate(rng.standard_normal((GROUPS, 60, 2))) for _ in range(30)]
        plain.append((min(tried, key=judge.loss).probabilities.argmax(axis=1) == codes).mean())
        corrected.append(judge.estimate(tried).value)
    assert np.mean(plain) > 0.58
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.05)
