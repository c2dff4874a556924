import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats

import polyhop as ph
from polyhop.features import Encoder
from polyhop.features.scaling import Words


def word_counts(n=200, width=120):
    return np.random.default_rng(0).poisson(0.1, (n, width)).astype(np.float32)


def test_gaps_get_the_mean_and_an_indicator():
    encoder, X = Encoder.fit_transform(pd.DataFrame({"x": [1, None, 5], "same": 7}), scale=False)
    assert encoder.names == ["x", "same", "x_missing"]
    hop = ph.propagate(ph.Graph.from_edges([0, 1], [1, 2]), X, depth=1, operator="raw")
    np.testing.assert_allclose(hop[:, [0, 2]].T, [[3, 6, 3], [1, 0, 1]])


def test_standard_scores_with_a_gap_and_a_constant():
    _, X = Encoder.fit_transform(np.array([[1, 0.1], [np.nan, 0.1], [5, 0.1]]))
    np.testing.assert_allclose(X, [[-1, 0, 0], [0, 0, 1], [1, 0, 0]], atol=1e-12)


def test_a_skewed_column_becomes_nearly_symmetric_and_keeps_its_order():
    x = np.random.default_rng(0).lognormal(8, 2, 2000)
    z = Encoder.fit_transform(x)[1][:, 0]
    assert abs(stats.skew(z)) < 0.7
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=1e-9)
    assert (np.argsort(z) == np.argsort(x)).all()


def test_word_counts_get_unit_rows_and_empty_rows_stay_zero():
    counts = word_counts()
    counts[0] = 0
    _, X = Encoder.fit_transform(sparse.csr_matrix(counts))
    assert X.dtype == np.float32
    assert X.nnz == np.count_nonzero(counts)
    np.testing.assert_allclose(sparse.linalg.norm(X, axis=1), counts.any(axis=1), atol=1e-6)


@pytest.mark.parametrize("form", [pd.DataFrame, sparse.csr_array, sparse.coo_matrix, np.asfortranarray])
def test_the_container_does_not_matter(form):
    table = np.c_[word_counts(), 1990 + np.arange(200) % 30]
    table[3, -1] = np.nan
    encoder, expected = Encoder.fit_transform(table)
    assert encoder.words.columns.tolist() == list(range(120))
    assert abs(Encoder.fit_transform(form(table))[1] - expected).max() < 1e-12


def test_wide_sparse_features_stay_sparse():
    for scale in (True, False):
        assert Encoder.fit_transform(sparse.eye_array(100_000), scale)[1].nnz == 100_000


def test_standardised_features_are_not_copied():
    X = np.random.default_rng(0).standard_normal((20_000, 64), np.float32)
    assert Encoder.fit_transform(X)[1] is X


def test_a_flag_that_the_sample_misses_is_kept():
    X = np.random.default_rng(0).normal(size=(100_000, 40))
    X[:, 0] = np.arange(100_000) == 77
    assert Encoder.fit_transform(X)[1][77, 0] == pytest.approx(4, rel=1e-3)


def test_new_tables_may_be_reordered_and_hold_new_categories_and_gaps():
    day = pd.to_datetime(["2020-01-01", "2020-01-03", None])
    table = pd.DataFrame({"n": [1, 2, 3], "team": ["a", "7", None], "ok": [True, None, False], "day": day})
    encoder, X = Encoder.fit_transform(table)
    np.testing.assert_array_equal(encoder.transform(table.iloc[:, ::-1].assign(extra=1)), X)
    new = pd.DataFrame(encoder.transform(table.assign(team=[7.0, 8.0, 7.0], n=None)), columns=encoder.names)
    assert new[["team=7", "team=a", "team=", "n"]].sum().tolist() == [2, 0, 0, 0]
    assert new["day"].tolist() == pytest.approx([-1, 1, 0])


def test_an_id_column_is_left_out_with_a_note():
    encoder, X = Encoder.fit_transform(pd.DataFrame({"name": [f"n{i}" for i in range(500)], "x": range(500)}))
    assert X.shape == (500, 1)
    assert "No two nodes share a value of 'name'" in encoder.notes[0]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"b": [1]}), "lack columns .* 'a'"),
        (pd.DataFrame({"a": ["x"], "b": [1]}), "'a' must hold numbers"),
        (pd.DataFrame({"a": [1], "b": [np.inf]}), "'b' holds an infinite"),
        (pd.DataFrame([[1, 2, 3]], columns=["a", "b", "a"]), "two columns named 'a'"),
        (np.ones((1, 3)), "3 features"),
        (np.array([["x", "y"]]), "must hold numbers"),
    ],
)
def test_refusals_name_the_column(X, message):
    encoder, _ = Encoder.fit_transform(pd.DataFrame({"a": [1, 2], "b": [3, 4]}))
    with pytest.raises(ph.InputError, match=message):
        encoder.transform(X)


@given(
    st.sampled_from([32, 64]).flatmap(
        lambda bits: arrays(
            f"float{bits}",
            st.tuples(st.integers(1, 30), st.integers(1, 4)),
            elements=st.floats(allow_infinity=False, width=bits),
        )
    )
)
def test_any_finite_table_gives_finite_numbers_and_is_left_unchanged(X):
    before = X.copy()
    encoder, encoded = Encoder.fit_transform(X)
    assert np.isfinite(encoded).all()
    assert (encoded.dtype, encoded.shape[1]) == (X.dtype, len(encoder.names))
    np.testing.assert_array_equal(encoder.transform(X), encoded)
    np.testing.assert_array_equal(X, before)


def test_unit_rows_survive_a_row_of_zeros_and_one_that_sums_to_zero():
    rows = Words(np.arange(2), np.ones(2)).transform(np.sinh([[0.0, 0], [3, 4], [3, -3]]))
    np.testing.assert_allclose(rows.toarray(), [[0, 0], [0.6, 0.8], [0.707107, -0.707107]], rtol=1e-6)
