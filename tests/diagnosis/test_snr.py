from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import polyhop as ph
from polyhop.diagnosis.separation import scatter, separation


def slow_snr(X, y):
    groups = [X[y == label] for label in np.unique(y)]
    spread = [group.var(axis=0, ddof=1).sum() for group in groups]
    noise = sum(len(group) * v for group, v in zip(groups, spread, strict=True)) / len(y)
    gaps = [
        np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2) - va / len(a) - vb / len(b)
        for (a, va), (b, vb) in combinations(zip(groups, spread, strict=True), 2)
    ]
    return np.sqrt(max(min(gaps), 0) / noise)


@given(st.lists(st.integers(2, 9), min_size=2, max_size=5), st.integers(1, 6), st.integers(0, 99))
def test_snr_is_the_plain_formula_for_any_layout_scale_or_offset(sizes, width, seed):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = random.standard_normal((len(y), width)) + 3 * random.standard_normal((len(sizes), width))[y]
    for features in X, sp.csr_array(X), pd.DataFrame(X), X * 1e200, X * 1e-200, X + 1e6:
        assert ph.snr(features, y) == pytest.approx(slow_snr(X, y), rel=1e-6, abs=1e-6)


def test_unlabeled_rows_are_left_out_and_series_are_matched_by_id():
    X = pd.DataFrame({"x": [0.0, 1, 2, 6, 7, 8, 99]}, index=list("abcdefg"))
    y = pd.Series(list("uuuvvv"), index=list("abcdef"))[::-1]
    expected = slow_snr(X.to_numpy()[:6], np.arange(6) // 3)
    assert ph.snr(X, y) == pytest.approx(expected)
    numbered = pd.Series([0, 0, 0, 1, 1, 1, -1], X.index)
    assert ph.snr(X, numbered[::-1]) == ph.snr(X, y)
    assert ph.snr(X.to_numpy(), [0, 0, 0, 1, 1, 1, -1]) == pytest.approx(expected)


def test_a_class_of_one_and_features_without_noise_are_undefined():
    assert np.isnan(ph.snr([0.0, 1, 2, 9], [0, 0, 0, 1]))
    assert np.isnan(ph.snr([0.1, 0.1, 0.7, 0.7], [0, 0, 1, 1]))
    assert np.isnan(ph.snr(sp.csr_array((4, 3)), [0, 0, 1, 1]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_features_that_smoothing_has_collapsed_are_undefined(dtype, layout):
    path = ph.Graph.from_edges([0, 1, 2], [1, 2, 3])
    X = layout(np.array([[1], [2], [4], [8]], dtype))
    assert np.isnan(ph.snr(ph.propagate(path, X, 200, "rw", self_loops=True), [0, 0, 1, 1]))


def test_a_large_constant_column_does_not_hide_a_small_one():
    X = np.array([[1e9, 0], [1e9, 1], [1e9, 6], [1e9, 7]], np.float32)
    assert ph.snr(X, [0, 0, 1, 1]) == pytest.approx(ph.snr(X[:, 1], [0, 0, 1, 1]))


@pytest.mark.parametrize(
    ("features", "message"), [(None, "no features"), ([0, 1, np.nan, 2], "nan"), ([0, 1, 2], "shape")]
)
def test_bad_features_are_refused(features, message):
    with pytest.raises(ph.InputError, match=message):
        ph.snr(features, [0, 0, 1, 1])


def test_fifty_labels_and_eighty_features_give_the_exact_snr_and_honest_intervals():
    centers = np.zeros((2, 80))
    centers[:, :2] = [[1, 0.5], [-1, 0.5]]
    csbm = ph.CSBM([1200, 1800], np.array([[20, 5], [5, 20]]) / 3000, centers)
    exact, found = ph.theory.moments(csbm, 1).snr, []
    for seed in range(200):
        data = csbm.sample(seed=seed)
        rows = np.random.default_rng(seed).choice(3000, 50, replace=False)
        hop = ph.propagate(data.graph, data.features, 1, "raw")
        found.append(separation(scatter(hop[rows], data.labels[rows])).snr)
    assert np.median([snr.value for snr in found]) == pytest.approx(exact, rel=0.05)
    assert 0.92 <= np.mean([snr.low <= exact <= snr.high for snr in found]) <= 0.99


def test_the_interval_for_the_closest_of_many_classes_reaches_the_truth():
    random, y = np.random.default_rng(0), np.arange(400) % 20
    draws = [3 * np.eye(20)[y] + random.standard_normal((400, 20)) for _ in range(40)]
    signals = [separation(scatter(X, y)).signal for X in draws]
    assert np.mean([signal.low <= 18**0.5 <= signal.high for signal in signals]) >= 0.95
