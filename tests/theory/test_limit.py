import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyhop import CSBM, InputError
from polyhop.theory import assumptions, limit, moments


@pytest.mark.parametrize(
    ("setting", "constants"),
    [
        ({}, [1.9003, 1.3721, 1.8040, 2.6580, 18.857]),
        ({"centers": [[1, 0], [-1, 0]]}, [1.8257, 1.0541, 1.0541, 1.0541, 1.0541]),
        ({"shares": [0.3, 0.7]}, [1.9508, 1.4256, 1.5985, 1.6816, 1.7344]),
    ],
)
def test_the_constant_depends_on_depth_centring_and_balance(two_classes, setting, constants):
    csbm = two_classes(100, n=1000, **setting)
    assert [limit(csbm, k, sparse=True).constant for k in (1, 2, 3, 4, 8)] == pytest.approx(
        constants, rel=1e-4
    )


@pytest.mark.parametrize("n", [2 * 10**6, 10**13], ids=["dense", "sparse"])
@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_exact_moments_tend_to_the_limit(three_classes, n, depth):
    csbm = three_classes(1e6, n)
    exact, limiting = moments(csbm, depth), limit(csbm, depth)
    np.testing.assert_allclose(exact.centers / 1e6**depth, limiting.centers, rtol=1e-3)
    np.testing.assert_allclose(exact.covariances / 1e6 ** (2 * depth - 1), limiting.covariances, rtol=2e-3)
    assert exact.snr == pytest.approx(limiting.snr, rel=1e-3)


@pytest.mark.parametrize("depth", [1, 3])
def test_the_mixture_has_the_sparse_covariances_along_its_direction(three_classes, depth):
    limiting, along = limit(three_classes(50, 1000), depth, sparse=True), np.array([0.6, -0.8])
    mixture = limiting.mixture(along)
    np.testing.assert_allclose(mixture.variances, limiting.covariances @ along @ along)
    x = np.linspace(-8, 8, 80_001) * mixture.variances.max() ** 0.5
    np.testing.assert_allclose(np.cumsum(mixture.pdf(x)) * (x[1] - x[0]), mixture.cdf(x), atol=1e-3)
    with pytest.raises(InputError, match="each of the 2 features"):
        limiting.mixture()


def test_the_best_constants_of_two_equal_classes(two_classes):
    result = assumptions(two_classes(40, n=2000), 1)
    found = result.c_B, result.weak_ratio, result.c_nu, result.c_pi, result.C_pi, result.C_mu, result.c_xi
    assert found == pytest.approx((1, 4, 0.98, 1, 1, 1, 0.75 / 2**0.5))
    assert result.signal_bounds == pytest.approx((15, 160))
    assert [condition.state for condition in result.conditions.values()] == [
        "undecided",
        "holds",
        "undecided",
    ]
    assert "above 910" in result.conditions["C1"].reason
    assert "c_B = 0.25" in result.conditions["C2"].reason
    assert assumptions(two_classes(4, n=10), 1).conditions["C2"].state == "fails"


def test_constants_that_do_not_exist_are_not_invented():
    flat = assumptions(CSBM([9, 9], np.ones((2, 2)), [1, -1]), 1)
    assert all(map(math.isnan, [flat.c_nu, flat.c_xi, flat.signal_bounds[0]]))
    assert flat.conditions["C2"].state == "fails"
    assert math.isnan(assumptions(CSBM([9, 9], [[0.5, 0], [0, 0]], [1, -1]), 1).c_B)
    with pytest.raises(InputError, match="no edges"):
        assumptions(CSBM([9, 9], np.zeros((2, 2)), [1, -1]), 1)


@given(st.integers(2, 4), st.integers(1, 3), st.integers(0, 999))
def test_signal_and_constant_keep_to_their_bounds_at_large_degree(classes, depth, seed):
    rng = np.random.default_rng(seed)
    B = rng.random((classes, classes))
    csbm = CSBM(rng.integers(10**8, 10**9, classes), (B + B.T) / 50, rng.normal(size=(classes, 3)))
    result, exact = assumptions(csbm, depth), moments(csbm, depth)
    assert result.signal_bounds[0] <= exact.signal <= exact.signals.max() <= result.signal_bounds[1]
    assert limit(csbm, depth, sparse=True).constant <= math.hypot(result.C_mu, 1) / result.c_xi
