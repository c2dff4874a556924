import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyhop import CSBM, InputError
from polyhop.theory import limit, moments, tree


def cases(name):
    return json.loads((Path(__file__).parent / "data" / f"{name}_moments.json").read_text())["cases"]


def each(*names):
    return pytest.mark.parametrize(
        "case", [c for name in names for c in cases(name)], ids=lambda c: c["name"]
    )


def model(case):
    noise = {"covariance": case["noise_cov"]} if case["sigma"] is None else {"sigma": case["sigma"]}
    return CSBM(case["sizes"], case["B"], case["mu"], **noise)


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_matches(result, expected):
    assert result.exact
    assert_close(result.centers, expected["centres"])
    assert_close(result.covariances, expected["class_cov"])
    assert_close(result.pooled_covariance, np.tensordot(result.csbm.shares, expected["class_cov"], 1))
    for part in "noise_sq", "graph_noise_sq", "feature_noise_sq", "structure_sq", "interaction_sq":
        assert getattr(result, part) == pytest.approx(expected[part], abs=1e-9 * expected["noise_sq"])
    assert result.signal == pytest.approx(expected["min_separation"], rel=1e-9)
    rho = math.nan if expected["rho"] is None else expected["rho"]
    assert result.rho == pytest.approx(rho, rel=1e-9, nan_ok=True)


@each("exact", "large")
def test_moments_match_the_reference(case):
    for expected in case["depths"]:
        assert_matches(moments(model(case), expected["k"]), expected)


@each("exact", "large")
def test_shapes_match_the_reference_at_the_depths_that_contraction_usually_takes(case):
    for expected in case["depths"][:4]:
        assert_matches(moments(model(case), expected["k"], "shapes"), expected)


@pytest.mark.parametrize("case", [cases("exact")[-1], cases("large")[-1]], ids=lambda case: case["name"])
def test_contraction_matches_the_reference_at_its_greatest_depth(case):
    assert_matches(moments(model(case), 4, "contraction"), case["depths"][4])


@each("large")
def test_tree_and_limit_match_the_reference(case):
    csbm = model(case)
    assert [moments(csbm, k, "tree").rho for k in range(9)] == pytest.approx(case["tree_rho"], rel=1e-9)
    constants = [depth["limit_constant"] for depth in case["depths"][1:]]
    assert [limit(csbm, k).constant for k in range(1, 5)] == pytest.approx(constants, rel=1e-9)


@given(st.sampled_from([[4], [1, 3], [2, 2], [1, 1, 2]]), st.integers(0, 5), st.integers(0, 999))
def test_moments_equal_the_sum_over_all_graphs(sizes, depth, seed):
    rng, classes = np.random.default_rng(seed), len(sizes)
    B = rng.random((classes, classes))
    csbm = CSBM(sizes, (B + B.T) / 2, rng.normal(size=(classes, 5)), rng.random(classes))
    labels, (rows, columns) = np.repeat(range(classes), sizes), np.triu_indices(4, 1)
    chance = csbm.connectivity[labels[rows], labels[columns]]
    mean, square = np.zeros((4, 5)), np.zeros(4)
    for edges in itertools.product([0, 1], repeat=6):
        A = np.zeros((4, 4))
        A[rows, columns] = A[columns, rows] = edges
        power, weight = np.linalg.matrix_power(A, depth), np.where(edges, chance, 1 - chance).prod()
        clean = power @ csbm.centers[labels]
        mean += weight * clean
        square += weight * (np.square(clean).sum(axis=1) + power**2 @ (5 * csbm.sigma[labels] ** 2))
    result = moments(csbm, depth, "exact")
    assert_close(result.centers[labels], mean)
    assert result.noise_sq == pytest.approx(np.mean(square - np.square(mean).sum(axis=1)))
    assert_close(result.signals[np.ix_(labels, labels)] + 1, np.linalg.norm(mean[:, None] - mean, axis=2) + 1)


@pytest.mark.parametrize(
    ("depth", "expected"),
    [
        (0, (2, 1, 0, 1, 2)),
        (1, (0.5, 1.8125, 1.125, 0.6875, 0.371391)),
        (2, (1.25, 3.640625, 1.78125, 1.859375, 0.655122)),
        (3, (0.125, 12.382812, 8.121094, 4.261719, 0.035522)),
    ],
)
def test_four_nodes_have_the_enumerated_snr(depth, expected):
    m = moments(CSBM([2, 2], [[0.75, 0.25], [0.25, 0.75]], [1, -1]), depth)
    assert (m.signal, m.noise_sq, m.graph_noise_sq, m.feature_noise_sq, m.snr) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(
    ("p", "q", "centers", "snr"),
    [
        (0.03, 0.01, [1, -1], 4.495283),
        (0.03, 0.01, [11, 9], 0.633407),
        (0.01, 0.03, [1, -1], 4.503169),
        (0.02, 0.02, [1, -1], 0.004496),
    ],
)
def test_a_common_offset_turns_degree_into_noise(p, q, centers, snr):
    csbm = CSBM([1000, 1000], [[p, q], [q, p]], centers)
    assert moments(csbm, 0).snr == 2
    assert moments(csbm, 1).snr == pytest.approx(snr, abs=1e-6)


def test_the_tree_counts_the_walks_of_a_poisson_tree():
    counts = [tree.end_counts(np.array([1.0]), np.array([[2.0]]), length) for length in range(9)]
    assert [walks.item() for walks, _ in counts] == [1, 2, 6, 18, 58, 186, 618, 2042, 6898]
    assert [closed.item() for _, closed in counts] == [1, 0, 2, 0, 10, 0, 66, 0, 506]


@pytest.mark.parametrize("depth", range(6))
def test_the_tree_is_the_limit_of_many_nodes(three_classes, depth):
    csbm = three_classes(6, 10**13)
    exact, approximate = moments(csbm, depth, "exact"), moments(csbm, depth, "tree")
    assert approximate.exact == (depth == 0)
    assert_close(approximate.centers, exact.centers)
    assert_close(approximate.covariances, exact.covariances)
    for part in "structure_sq", "interaction_sq", "feature_noise_sq":
        assert getattr(approximate, part) == pytest.approx(getattr(exact, part), abs=1e-9 * exact.noise_sq)


def test_deep_class_covariances_average_to_the_pooled_one(three_classes):
    result = moments(three_classes(6, 5000), 9)
    assert (result.method, result.exact) == ("tree", False)
    assert_close(np.tensordot(result.csbm.shares, result.covariances, 1), result.pooled_covariance)


def test_many_classes_and_features_stay_affordable():
    csbm = CSBM.from_degree(10**6, 20, 0.8, n_classes=200, n_features=3000)
    exact = moments(csbm, 2)
    assert exact.exact
    assert exact.snr == pytest.approx(moments(csbm, 2, "tree").snr, rel=0.01)
    assert moments(csbm, 4).method == "tree"


def test_undefined_ratios_are_never_large_numbers():
    B = [[0.3, 0.1], [0.1, 0.3]]
    equal = moments(CSBM([70, 70], B, [0.1, 0.1]), 3)
    assert (equal.signal, equal.snr, math.isnan(equal.rho)) == (0, 0, True)
    assert math.isnan(moments(CSBM([70], [[0.3]], [1]), 2).snr)
    assert math.isnan(moments(CSBM([70, 70], np.zeros((2, 2)), [1, -1]), 2).snr)
    assert moments(CSBM([70, 70], B, [1, -1], sigma=0), 0).snr == math.inf


@pytest.mark.parametrize(
    ("nu", "depth", "method", "message"),
    [
        (10, -1, "auto", "depth"),
        (10, 1.5, "auto", "depth"),
        (10, 101, "auto", "to 100"),
        (10, 2, "guess", "method"),
        (10, 9, "exact", "method='tree'"),
        (10, 5, "contraction", "method='tree'"),
        (1e6, 40, "auto", "overflow"),
        (1e12, 2, "auto", "theory.limit"),
    ],
)
def test_what_cannot_be_computed_is_refused(two_classes, nu, depth, method, message):
    with pytest.raises(InputError, match=message):
        moments(two_classes(nu), depth, method)


def test_covariances_too_large_are_refused_before_any_work():
    with pytest.raises(InputError, match="GiB of memory"):
        moments(CSBM.from_degree(1000, 5, 0.8, n_features=10**6), 1).covariances  # noqa: B018
    with pytest.raises(InputError, match="minutes"):
        moments(CSBM.from_degree(10**6, 5, 0.8, n_classes=50), 20).covariances  # noqa: B018
