import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from polyhop.models.linear.ridge import RidgePath


def slow_ridge(X, targets, weights, alpha):
    """The coefficients, the intercept and the mean target, by the normal equations."""
    design = np.c_[X, np.ones(len(X))]
    penalty = np.diag([alpha] * X.shape[1] + [0])
    solution = np.linalg.solve(design.T @ (design * weights[:, None]) + penalty, design.T * weights @ targets)
    return solution[:-1], solution[-1], weights @ targets / weights.sum()


@given(
    n=st.integers(4, 40),
    d=st.integers(1, 60),
    density=st.sampled_from([0.02, 0.3, 1.0]),
    as_sparse=st.booleans(),
    weighted=st.booleans(),
    as_codes=st.booleans(),
    alpha=st.sampled_from([0.01, 1.0, 100.0]),
)
def test_solution_and_leave_one_out_match_refitting(n, d, density, as_sparse, weighted, as_codes, alpha):
    rng = np.random.default_rng(n * d)
    X = (rng.normal(size=(n, d)) + 2) * (rng.random((n, d)) < density)
    codes, weights = rng.integers(3, size=n), rng.uniform(0.5, 3, n) if weighted else np.ones(n)
    targets = np.eye(3)[codes]
    path = RidgePath(
        sparse.csr_array(X) if as_sparse else X,
        codes if as_codes else targets,
        3,
        weights if weighted else None,
    )
    coef, intercept, prior = slow_ridge(X, targets, weights, alpha)
    np.testing.assert_allclose(path.solve(alpha)(X) + path.prior, X @ coef + intercept, atol=1e-7)
    rows = np.array([0, n - 1])
    for row, found in zip(rows, path.leave_one_out(alpha, rows), strict=True):
        rest = np.arange(n) != row
        coef, intercept, prior = slow_ridge(X[rest], targets[rest], weights[rest], alpha)
        np.testing.assert_allclose(found, X[row] @ coef + intercept - prior, atol=1e-6)
    np.testing.assert_allclose(path.leave_one_out(alpha)[rows], path.leave_one_out(alpha, rows), atol=1e-9)


@pytest.mark.parametrize("X", [np.eye(30), sparse.eye_array(60, format="csr")[:30], np.full((30, 2), 7.0)])
def test_useless_features_do_not_echo_the_own_label(X):
    path = RidgePath(X, np.arange(30) % 3)
    for alpha in path.alphas:
        np.testing.assert_allclose(path.leave_one_out(alpha), 0, atol=1e-8)


def test_float32_blocks_keep_precision_far_from_the_origin():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=20_000)
    X = (rng.normal(size=(20_000, 130)) + np.eye(3, 130)[codes] + 1000).astype(np.float32)
    coef, _, _ = slow_ridge(X.astype(float) - 1000, np.eye(3)[codes], np.ones(len(X)), 1.0)
    np.testing.assert_allclose(RidgePath(X, codes).solve(1.0).coef, coef, atol=1e-5)
