import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyhop import CSBM, InputError
from polyhop.csbm.resizing import resized


@given(st.lists(st.integers(1, 9), min_size=2, max_size=4), st.integers(0, 999))
def test_the_summaries_are_those_of_the_matrix_of_probabilities(sizes, seed):
    rng, labels = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    theta, B = rng.choice([1e-9, 0.5, 0.5, 3, 1e9], len(labels)), rng.random((len(sizes),) * 2)
    P = np.outer(theta, theta) * (B + B.T)[np.ix_(labels, labels)] * (1 - np.eye(len(labels)))
    B, P = (B + B.T) / P.max(), P / P.max()
    csbm = CSBM(sizes, B, np.zeros(len(sizes)), degree_weights=theta)
    np.testing.assert_allclose(csbm.degrees, np.bincount(labels, P.sum(axis=1)) / sizes, rtol=1e-12)
    inside = P[labels[:, None] == labels].sum() / P.sum()
    assert (csbm.max_degree, csbm.homophily) == pytest.approx((P.sum(axis=1).max(), inside), rel=1e-12)
    with pytest.raises(InputError, match=r"probability of 1\.001"):
        replace(csbm, connectivity=1.001 * B)


@given(st.integers(200, 10**12), st.floats(0.1, 15), st.floats(0, 1), st.integers(2, 9), st.floats(1.5, 20))
def test_a_power_law_keeps_the_degree_and_homophily_and_every_probability(
    n, degree, homophily, classes, exponent
):
    csbm = CSBM.from_degree(n, degree, homophily, n_classes=classes, degree_exponent=exponent)
    assert (csbm.mean_degree, csbm.homophily) == pytest.approx((degree, homophily))
    assert (csbm.weights.peaks * csbm.connectivity).max() <= 1 + 1e-12
    np.testing.assert_allclose(csbm.weights.sums(csbm.weights.values), csbm.sizes)


@pytest.mark.parametrize("exponent", [2.2, 3, 4])
def test_a_power_law_has_its_exponent(exponent):
    theta = CSBM.from_degree(10**6, 2, 0.5, degree_exponent=exponent).weights.per_node()
    cuts = theta.min() * np.array([2, 16])
    tails = [np.mean(theta > cut) for cut in cuts]
    assert 1 - math.log(tails[1] / tails[0], 8) == pytest.approx(exponent, abs=0.03)


def test_rewiring_keeps_given_weights_and_an_exponent_replaces_them():
    theta = np.linspace(0.1, 30, 1000)
    csbm = CSBM([400, 600], [[4e-4, 1e-5], [1e-5, 1e-4]], [1, -1], degree_weights=theta)
    other = csbm.rewired(5, 0.6)
    assert (other.mean_degree, other.homophily) == pytest.approx((5, 0.6))
    np.testing.assert_array_equal(other.degree_weights, theta)
    plain = csbm.rewired(degree_exponent=math.inf)
    assert plain.weights.equal
    np.testing.assert_allclose(plain.degrees, csbm.degrees)
    with pytest.raises(InputError, match="between the heaviest nodes"):
        csbm.rewired(400)


@pytest.mark.parametrize(
    "record", [{"values": [1]}, {"values": [1], "counts": [0.5]}, {"values": [1], "counts": [1e15]}]
)
def test_bad_runs_of_weights_are_refused(record):
    with pytest.raises(InputError, match=r"degree.weights"):
        CSBM.from_dict({"sizes": [2], "connectivity": [[0.5]], "centers": [0], "degree_weights": record})


def test_a_resized_model_keeps_its_degrees_and_cuts_only_the_hubs_that_do_not_fit():
    law = CSBM.from_degree(10**5, 10, 0.8, degree_exponent=2.5)
    csbm = replace(law, degree_exponent=None, degree_weights=law.weights.per_node())
    small = resized(csbm, np.array([500, 500]), factor=2)
    assert (small.mean_degree, small.homophily) == pytest.approx((20, 0.8), rel=0.003)
    assert (small.weights.peaks * small.connectivity).max() == pytest.approx(1)
    before, after = (np.quantile(model.degree_weights, [0.1, 0.9]) for model in (csbm, small))
    assert after[1] / after[0] == pytest.approx(before[1] / before[0], rel=0.02)
