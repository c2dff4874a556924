from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, kstest

from polyhop import CSBM, InputError, use_threads


def two_classes(size, p, q):
    return CSBM([size, size], [[p, q], [q, p]], [1, -1])


def simple(graph):
    """The adjacency matrix, once it is known to be symmetric and sorted, without loops or repeats."""
    A = graph.to_scipy()
    assert A.has_canonical_format
    assert not A.diagonal().any()
    assert (A != A.T).nnz == 0
    return A


def test_a_million_nodes_have_the_expected_edges():
    graph = two_classes(500_000, 8e-6, 2e-6).sample(0).graph
    assert abs(graph.n_edges - 2_499_996) < 4 * 1581
    simple(graph)


def test_the_edge_count_varies_as_independent_edges_do():
    csbm = two_classes(50, 0.3, 0.1)
    counts = [csbm.sample(seed).graph.n_edges for seed in range(2000)]
    assert np.mean(counts) == pytest.approx(985, abs=2.5)
    assert np.std(counts) == pytest.approx(27.2, abs=1.7)


def probabilities(csbm):
    theta, labels = csbm.weights.per_node(), np.repeat(range(csbm.n_classes), csbm.sizes)
    return np.outer(theta, theta) * csbm.connectivity[np.ix_(labels, labels)] * (1 - np.eye(csbm.n_nodes))


@pytest.mark.parametrize("theta", [None, 5 ** -np.random.default_rng(0).random(35)], ids=["plain", "weights"])
def test_each_pair_has_its_probability_and_pairs_are_uncorrelated(theta):
    B = np.array([[0.9, 0.05, 0.5], [0.05, 0.6, 0.2], [0.5, 0.2, 0.7]]) ** (1 if theta is None else 0.2)
    csbm, draws = CSBM([25, 1, 9], B, [0, 1, 2], degree_weights=theta), 1500
    rows, columns = np.triu_indices(35, 1)
    chance = probabilities(csbm)[rows, columns]
    edges = np.array([csbm.sample(seed).graph.to_scipy().toarray()[rows, columns] for seed in range(draws)])
    z = (edges - chance) / np.sqrt(chance * (1 - chance))
    assert np.abs(z.mean(axis=0)).max() * draws**0.5 < 4.5
    correlations = (z.T @ z)[np.triu_indices(len(chance), 1)] / draws**0.5
    assert correlations.std() == pytest.approx(1, abs=0.02)
    assert np.abs(correlations).max() < 8


@given(st.lists(st.integers(1, 120), min_size=1, max_size=6), st.integers(0, 99))
def test_certain_edges_are_all_there_and_impossible_ones_never(sizes, seed):
    upper = np.triu(np.random.default_rng(seed).choice([0, 1e-320, 0.3, 1], (len(sizes),) * 2))
    B = np.maximum(upper, upper.T)
    data = CSBM(sizes, B, np.arange(len(sizes))).sample(seed)
    chance = B[np.ix_(data.labels, data.labels)] * (1 - np.eye(sum(sizes)))
    A = simple(data.graph).toarray()
    assert A[chance == 1].all()
    assert not A[chance < 1e-9].any()


@pytest.mark.parametrize(
    ("rate", "work"), [(1, 64), (1, 0.02), (0.02, 0.02)], ids=["one band", "many", "sparse"]
)
def test_each_pair_of_hubs_and_leaves_has_its_binomial_count(monkeypatch, rate, work):
    monkeypatch.setattr("polyhop.csbm.edges.WEIGHTED_WORK", work)
    theta = 60 ** -(np.random.default_rng(1).random(120) ** 0.5)
    theta[[3, 50, 51, 110]] = 1
    csbm, draws = CSBM([100, 20], rate * np.array([[1, 0.3], [0.3, 0.8]]), [0, 1], degree_weights=theta), 1500
    pairs = np.triu_indices(120, 1)
    chance = probabilities(csbm)[pairs]
    counts = sum(csbm.sample(seed).graph.to_scipy().toarray() for seed in range(draws))[pairs]
    # Each count's place in its own law, with ties broken at random, is uniform.
    law = binom(draws, chance)
    places = law.cdf(counts - 1) + np.random.default_rng(0).random(len(counts)) * law.pmf(counts)
    assert kstest(places, "uniform").pvalue > 1e-3
    assert np.minimum(places, 1 - places).min() > 1e-3 / len(places)
    for group in np.array_split(np.argsort(chance), 10):
        mean = draws * chance[group].sum()
        assert abs(counts[group].sum() - mean) < 4 * mean**0.5


@given(st.lists(st.integers(2, 150), min_size=1, max_size=4), st.integers(0, 99))
def test_weights_of_any_scale_keep_certain_and_impossible_edges(sizes, seed):
    rng = np.random.default_rng(seed)
    upper, scale = np.triu(rng.choice([0, 1e-290, 0.3, 1], (len(sizes),) * 2)), 2.0 ** rng.integers(-40, 40)
    theta = rng.choice([1, 1, 0.7, 0.1, 1e-12], sum(sizes)) * scale
    csbm = CSBM(sizes, np.maximum(upper, upper.T) / scale**2, np.arange(len(sizes)), degree_weights=theta)
    A, chance = simple(csbm.sample(seed).graph).toarray(), probabilities(csbm)
    assert A[chance == 1].all()
    assert not A[chance < 1e-9].any()


def test_a_giant_hub_needs_no_room_for_edges_to_itself():
    theta = np.r_[np.full(999, 1e-10), 1e10]
    degrees = CSBM([1000], [[1]], [0], degree_weights=theta).sample(0).graph.degrees
    assert degrees.tolist() == [1] * 999 + [999]


def test_a_large_graph_with_shuffled_weights_has_each_nodes_degree_on_any_number_of_threads():
    csbm = CSBM.from_degree(200_000, 12, 0.8, degree_exponent=2.5)
    theta = np.random.default_rng(0).permuted(csbm.weights.per_node().reshape(2, -1), axis=1).ravel()
    csbm = replace(csbm, degree_exponent=None, degree_weights=theta)
    with use_threads(1):
        A = simple(csbm.sample(0).graph)
    with use_threads(5):
        assert (csbm.sample(0).graph.to_scipy() != A).nnz == 0
    z = (A.sum(axis=1) - 12 * theta) / np.sqrt(12 * theta)
    assert (z.mean(), z.var()) == pytest.approx((0, 1), abs=0.012)
    assert np.abs(z[theta > 20]).max() < 4.5


def test_equal_weights_give_the_plain_sample():
    plain = two_classes(500, 0.04, 0.01)
    weighted = replace(plain, connectivity=plain.connectivity / 4, degree_weights=np.full(1000, 2))
    assert (weighted.sample(0).graph.to_scipy() != plain.sample(0).graph.to_scipy()).nnz == 0


@pytest.mark.parametrize("theta", [None, np.tile([0.999, 1.001], 65_536)], ids=["plain", "weights"])
def test_bands_of_the_greatest_width_reach_their_last_node(monkeypatch, theta):
    monkeypatch.setattr("polyhop.csbm.edges.TILE_WORK", 10**12)
    degrees = simple(CSBM([2 * 65_536], [[2e-4]], [0], degree_weights=theta).sample(0).graph).sum(axis=1)
    assert degrees.min() > 0
    assert (degrees.mean(), degrees.var()) == pytest.approx((26.2, 26.2), rel=0.02)


def test_thousands_of_classes_keep_their_homophily():
    data = CSBM.from_degree(60_000, 10, 0.7, n_classes=2000, n_features=1).sample(0)
    rows, columns = simple(data.graph).nonzero()
    assert len(rows) / 60_000 == pytest.approx(10, abs=0.08)
    assert np.mean(data.labels[rows] == data.labels[columns]) == pytest.approx(0.7, abs=0.005)


def test_a_seed_gives_the_same_draw_on_any_number_of_threads():
    csbm = CSBM.from_degree(150_000, 20, 0.8, n_classes=5)
    with use_threads(1):
        one = csbm.sample(3)
    with use_threads(5):
        many = csbm.sample(3)
    np.testing.assert_array_equal(one.graph.adjacency.indptr, many.graph.adjacency.indptr)
    np.testing.assert_array_equal(one.graph.adjacency.indices, many.graph.adjacency.indices)
    np.testing.assert_array_equal(one.features, many.features)


@pytest.mark.parametrize(("law", "kurtosis"), [("gaussian", 3), ("rademacher", 1), ("uniform", 1.8)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_noise_has_its_law_and_each_class_its_scale(law, kurtosis, dtype):
    csbm = CSBM([150_000, 100_000], np.zeros((2, 2)), [[5, 0], [-1, 2]], [[1, 2], [3, 0.5]], noise=law)
    data = csbm.sample(0, dtype)
    assert data.features.dtype == dtype
    for label in 0, 1:
        z = (data.features[data.labels == label] - csbm.centers[label]) / csbm.sigma[label]
        assert z.mean(axis=0) == pytest.approx(0, abs=0.015)
        assert np.mean(z**2, axis=0) == pytest.approx(1, abs=0.02)
        assert np.mean(z**4, axis=0) == pytest.approx(kurtosis, rel=0.05)


def test_each_class_has_its_covariance_even_a_singular_one():
    covariance = np.array([[[2, 0.8], [0.8, 1]], [[1, -1], [-1, 1]]])
    data = CSBM([50_000] * 2, np.zeros((2, 2)), np.eye(2), covariance=covariance).sample(0)
    for label in 0, 1:
        np.testing.assert_allclose(
            np.cov(data.features[data.labels == label].T), covariance[label], atol=0.04
        )


@pytest.mark.parametrize(("size", "message"), [(10**7, "GiB of memory"), (10**10, "up to 2,147,483,647")])
def test_a_sample_too_large_is_refused_before_any_work(size, message):
    with pytest.raises(InputError, match=message):
        two_classes(size, 0.5, 0.1).sample(0)


@pytest.mark.parametrize("seed", [-1, 0.5, "1"])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InputError, match="seed"):
        two_classes(5, 0.5, 0.1).sample(seed)
