"""The moments with degree weights and of polynomials, against sums over all graphs and against samples."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from polyhop import CSBM, InputError, hops, propagate
from polyhop.theory import assumptions, limit, moments, predicted_error

PARTS = "structure_sq", "degree_sq", "interaction_sq", "feature_noise_sq"


def random_model(sizes, spread, seed):
    """Weights up to a factor `spread` apart, whose likeliest edge is nearly certain."""
    rng, classes = np.random.default_rng(seed), len(sizes)
    B, theta = rng.random((classes, classes)), spread ** rng.random(sum(sizes))
    B, labels = B + B.T, np.repeat(range(classes), sizes)
    B *= 0.95 / np.triu(np.outer(theta, theta) * B[np.ix_(labels, labels)], 1).max()
    roots = rng.normal(size=(classes, 2, 2))
    return CSBM(sizes, B, rng.normal(size=(classes, 2)), covariance=roots @ roots.mT, degree_weights=theta)


def enumerated(csbm, coefficients):
    """Each node's mean and covariance, and the four parts of the noise, summed over all graphs."""
    n, theta, labels = csbm.n_nodes, csbm.degree_weights, np.repeat(range(csbm.n_classes), csbm.sizes)
    i, j = np.triu_indices(n, 1)
    chance = theta[i] * theta[j] * csbm.connectivity[labels[i], labels[j]]
    edges = np.array(list(itertools.product([0, 1], repeat=len(i))))
    weight = np.where(edges, chance, 1 - chance).prod(axis=1)
    A = np.zeros((len(edges), n, n))
    A[:, i, j] = A[:, j, i] = edges
    P = sum(c * np.linalg.matrix_power(A, k) for k, c in enumerate(coefficients))
    mean_P, M = np.tensordot(weight, P, 1), csbm.centers[labels]
    noise = np.broadcast_to(csbm.covariance, (csbm.n_classes, 2, 2))[labels]
    traces, means, moved = np.trace(noise, axis1=1, axis2=2), mean_P @ M, (P - mean_P) @ M
    covariances = np.einsum("g,gia,gib->iab", weight, moved, moved)
    covariances += np.tensordot(np.tensordot(weight, P**2, 1), noise, 1)
    centers = np.array([means[labels == label].mean(axis=0) for label in range(csbm.n_classes)])
    parts = (
        weight @ np.square(moved).sum(axis=2),
        np.square(means - centers[labels]).sum(axis=1),
        weight @ ((P - mean_P) ** 2 @ traces),
        mean_P**2 @ traces,
    )
    return labels, centers, means, covariances, np.mean(parts, axis=1)


def assert_enumerated(csbm, coefficients, **settings):
    result = moments(csbm, coefficients=coefficients, **settings)
    labels, centers, means, covariances, parts = enumerated(csbm, coefficients)
    offsets = means - centers[labels]
    around = covariances + offsets[:, :, None] * offsets[:, None, :]
    by_class = np.array([around[labels == label].mean(axis=0) for label in range(csbm.n_classes)])
    close = {"rtol": 0, "atol": 1e-9 * parts.sum()}
    assert result.exact
    np.testing.assert_allclose(result.centers, centers, rtol=0, atol=1e-9 * np.abs(centers).max())
    np.testing.assert_allclose([getattr(result, part) for part in PARTS], parts, **close)
    np.testing.assert_allclose(result.covariances, by_class, **close)
    np.testing.assert_allclose(result.pooled_covariance, around.mean(axis=0), **close)
    assert (result.noise_sq, result.degree_share) == pytest.approx(
        (parts.sum(), parts[1] / parts.sum()), rel=1e-9
    )


SIZES = st.sampled_from([[5], [1, 4], [2, 3], [2, 1, 2]])
SEEDS = st.integers(0, 999)


@given(SIZES, st.sampled_from([1.5, 10, 1e6]), st.integers(0, 3), SEEDS)
def test_powers_equal_the_sum_over_all_graphs(sizes, spread, depth, seed):
    assert_enumerated(random_model(sizes, spread, seed), np.eye(depth + 1)[-1])


def test_the_greatest_exact_depth_equals_the_sum_over_all_graphs_of_six_nodes():
    assert_enumerated(random_model([2, 4], 30, seed=1), [0, 0, 0, 0, 1])


@given(SIZES, st.sampled_from([(1, "shapes"), (1, "contraction"), (10, "auto")]), st.integers(2, 4), SEEDS)
def test_polynomials_equal_the_sum_over_all_graphs(sizes, case, terms, seed):
    coefficients = np.random.default_rng(seed).normal(size=terms)
    assert_enumerated(random_model(sizes, case[0], seed), coefficients, method=case[1])


def test_the_tree_is_the_limit_of_many_nodes_for_a_polynomial(three_classes):
    settings = {"csbm": three_classes(6, 10**13), "coefficients": [2, -1, 0, 0.5]}
    exact, tree = moments(**settings), moments(**settings, method="tree")
    np.testing.assert_allclose(tree.covariances, exact.covariances, rtol=1e-9)
    for name in "signal", *PARTS:
        assert getattr(tree, name) == pytest.approx(getattr(exact, name), rel=1e-9)


def test_self_loops_shift_the_polynomial(three_classes):
    csbm = three_classes(6, 500)
    looped, expanded = moments(csbm, 3, self_loops=True), moments(csbm, coefficients=[1, 3, 3, 1])
    assert (looped.signal, looped.noise_sq) == pytest.approx((expanded.signal, expanded.noise_sq), rel=1e-12)


def test_the_moments_match_samples_of_a_hundred_thousand_nodes():
    theta = np.random.default_rng(0).pareto(2.5, 100_000).clip(max=40) + 0.5
    csbm = CSBM(
        [30_000, 70_000], [[2e-4, 3e-5], [3e-5, 8e-5]], [[1, 0.5], [-1, 0.5]], [1, 2], degree_weights=theta
    )
    exact = [moments(csbm, depth) for depth in range(4)]
    found, previous = [], None
    for seed in range(25):
        data = csbm.sample(seed)
        rows = np.array(list(hops(data.graph, data.features, 3, "raw")))
        rows -= np.array([result.centers[data.labels] for result in exact])
        if previous is not None:  # What two independent samples share is each node's own mean.
            offsets = [block.mean(axis=1) for block in np.split(rows, [30_000], axis=1)]
            products = [np.sum(rows * other, axis=2).mean(axis=1) for other in (rows, previous)]
            found.append(np.column_stack([*products, *offsets]))
        previous = rows
    expected = np.array([[result.noise_sq, result.degree_sq, 0, 0, 0, 0] for result in exact])
    errors = np.std(found, axis=0) / len(found) ** 0.5
    assert (np.abs(np.mean(found, axis=0) - expected) < 4.5 * errors).all()
    assert (errors[1:, :2] < 0.01 * expected[1:, :2]).all()


@pytest.mark.parametrize("depth", [0, 1, 3, 5, 8])
def test_equal_weights_give_the_plain_values(three_classes, depth):
    plain, scale = three_classes(20, 600), np.array([1, 0.01, 7])
    B = plain.connectivity / np.outer(scale, scale)
    weighted = replace(plain, connectivity=B, degree_weights=np.repeat(scale, plain.sizes))
    found, expected = moments(weighted, depth), moments(plain, depth)
    assert (found.method, found.degree_sq) == (expected.method, 0)
    assert (found.signal, found.noise_sq) == pytest.approx((expected.signal, expected.noise_sq), rel=1e-11)
    assert limit(weighted).constant == pytest.approx(limit(plain).constant, rel=1e-12)
    assert assumptions(weighted).c_nu == pytest.approx(assumptions(plain).c_nu, rel=1e-12)


def test_nearly_equal_weights_give_nearly_the_plain_values(three_classes):
    plain = three_classes(20, 600)
    found = moments(replace(plain, degree_weights=1 + 1e-12 * (np.arange(600) % 2)), 3)
    expected = moments(plain, 3)
    np.testing.assert_allclose(found.covariances, expected.covariances, rtol=1e-9)
    for part in PARTS:
        assert getattr(found, part) == pytest.approx(getattr(expected, part), abs=1e-9 * expected.noise_sq)


def test_with_hubs_the_snr_levels_off_where_their_spread_puts_it():
    theta = np.tile([0.5, 1.5], 10**6)
    csbm = CSBM([10**6] * 2, [[0.2, 0.05], [0.05, 0.2]], [1, -1], degree_weights=theta)
    result = moments(csbm, 2)
    assert result.snr == pytest.approx(2 / theta.std(), rel=1e-3)
    assert result.degree_share == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("classes", "width"), [(2, 2), (3, 8)])
def test_the_error_with_hubs_is_that_of_a_classifier_trained_on_a_sample(classes, width):
    csbm = CSBM.from_degree(20_000, 10, 0.8, n_classes=classes, n_features=width, degree_exponent=2.5)
    errors = []
    for data in map(csbm.sample, range(4)):
        rows = propagate(data.graph, data.features, 2, "raw")
        errors.append(1 - LinearDiscriminantAnalysis().fit(rows, data.labels).score(rows, data.labels))
    # Gaussians with these moments would give over 4 points more.
    assert predicted_error(moments(csbm, 2)) == pytest.approx(np.mean(errors), abs=0.012)


def test_a_power_law_needs_no_memory_for_its_nodes():
    result = moments(CSBM.from_degree(10**13, 10, 0.8, degree_exponent=3.5), 2)
    assert result.exact
    assert 0 < result.degree_share < 1
    with pytest.raises(InputError, match="signal and noise up to depth 4"):
        predicted_error(result)


def test_past_the_exact_depth_weights_are_simulated_and_other_methods_refused():
    csbm = CSBM.from_degree(500, 6, 0.8, degree_exponent=2.5)
    assert moments(csbm, 5).method == "simulation"
    for depth, method, message in (2, "tree", "no degree weights"), (5, "exact", "method='simulation'"):
        with pytest.raises(InputError, match=message):
            moments(csbm, depth, method)
    with pytest.raises(InputError, match="equal weight"):
        limit(csbm)
