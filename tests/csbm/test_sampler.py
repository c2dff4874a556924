import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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


def test_each_pair_has_its_probability_and_pairs_are_uncorrelated():
    B = np.array([[0.9, 0.05, 0.5], [0.05, 0.6, 0.2], [0.5, 0.2, 0.7]])
    csbm, draws = CSBM([25, 1, 9], B, [0, 1, 2]), 1500
    rows, columns = np.triu_indices(35, 1)
    labels = csbm.sample(0).labels
    chance = B[labels[rows], labels[columns]]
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


def test_bands_of_the_greatest_width_reach_their_last_node(monkeypatch):
    monkeypatch.setattr("polyhop.csbm.edges.TILE_WORK", 10**12)
    degrees = simple(CSBM([2 * 65_536], [[2e-4]], [0]).sample(0).graph).sum(axis=1)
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
