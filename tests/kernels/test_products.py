import multiprocessing
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp

import polyhop as ph
from polyhop.graph import schedule
from polyhop.kernels.threads import run_tasks


@pytest.fixture(scope="module")
def uneven():
    """A weighted directed graph with rows of every length, from empty to full."""
    rng = np.random.default_rng(0)
    return ph.Graph(
        sp.csr_array(rng.random((300, 300)) * (rng.random((300, 300)) < np.linspace(0, 1, 300)[:, None]))
    )


@pytest.fixture(scope="module")
def communities():
    rng = np.random.default_rng(0)
    n, sources = 20_000, rng.integers(20_000, size=200_000)
    targets = np.where(
        rng.random(len(sources)) < 0.9, sources + 40 * rng.integers(n, size=len(sources)), sources[::-1]
    )
    return ph.Graph.from_edges(sources, targets % n, nodes=np.arange(n)), rng.standard_normal(
        (n, 50), np.float32
    )


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-14)])
@pytest.mark.parametrize("weighted", [True, False])
def test_every_width_matches_numpy_and_gives_a_column_the_same_bits(uneven, dtype, tolerance, weighted):
    graph = ph.Graph(uneven, weighted=weighted)
    S, X = graph.operator("raw", dtype=dtype), np.random.default_rng(1).random((300, 1000)).astype(dtype)
    whole = S.apply(X, 0.5, X)
    np.testing.assert_allclose(whole, graph.to_scipy().toarray() @ X + 0.5 * X, rtol=tolerance)
    for width in [*range(1, 140), 255, 256, 257, 513]:
        for block in X[:, 3 : 3 + width], X[:, 3 : 3 + width].copy():
            np.testing.assert_array_equal(S.apply(block, 0.5, block), whole[:, 3 : 3 + width])


def test_any_memory_layout_gives_the_same_result(uneven):
    X = np.random.default_rng(2).random((300, 20))
    for view in np.asfortranarray(X), X[::-1], X[:, ::2], X.astype(">f8"), np.broadcast_to(X[0], X.shape):
        np.testing.assert_array_equal(
            uneven.operator() @ view, uneven.operator() @ np.array(view, float, order="C")
        )


@pytest.mark.parametrize("columns", [7, 500, 2**31 - 1])
def test_sparse_features_match_scipy(uneven, columns):
    rng = np.random.default_rng(3)
    used = np.unique(rng.integers(columns, size=200))
    small = sp.random_array((300, len(used)), density=0.05, rng=rng, format="csr")
    X = sp.csr_array((small.data, used[small.indices], small.indptr), shape=(300, columns))
    result = (uneven.operator("raw", dtype=float) @ X).tocoo()
    expected = uneven.to_scipy() @ small.toarray()
    assert result.nnz == np.count_nonzero(expected)
    np.testing.assert_allclose(result.data, expected[result.row, np.searchsorted(used, result.col)])


def test_chosen_rows_match_the_whole_product(uneven):
    X, rows = np.random.default_rng(4).random((300, 9)), np.array([299, 0, 7, 7])
    for S in uneven.operator(), uneven.operator("rw", dtype=float):
        np.testing.assert_array_equal(S.take(rows) @ X, (S @ X)[rows])


@pytest.mark.parametrize("width", [1, 47, 200])
def test_a_hub_is_summed_accurately_with_the_same_bits_on_any_threads(width):
    star = ph.Graph.from_edges(np.zeros(100_000, int), np.arange(1, 100_001))
    results = []
    for threads in 1, 2, 8:
        with ph.use_threads(threads):
            results.append(ph.propagate(star, np.full((100_001, width), 0.1, np.float32), 1, "rw"))
    np.testing.assert_allclose(results[0][0], 0.1, rtol=1e-6)
    assert results[0].tobytes() == results[1].tobytes() == results[2].tobytes()


def test_a_schedule_finds_communities_and_changes_no_bit(communities, monkeypatch):
    graph, X = communities
    plain = graph.operator()
    assert plain.for_hops(8, X) is plain
    monkeypatch.setattr(schedule, "CACHE", 0)
    tuned = plain.for_hops(8, X)
    order = tuned.schedule[1]
    assert sorted(order) == list(range(len(X)))
    assert np.mean(np.diff(order) % 40 == 0) > 0.7
    np.testing.assert_array_equal(tuned.apply(X, 2, X), plain.apply(X, 2, X))


def test_single_hops_earn_a_schedule_once_they_would_have_repaid_it(communities, monkeypatch):
    monkeypatch.setattr(schedule, "CACHE", 0)
    graph, X = ph.Graph(communities[0]), communities[1]
    first = ph.propagate(graph, X, 1)
    assert graph.operator().for_hops(1, X).schedule is None
    for _ in range(6):
        np.testing.assert_array_equal(ph.propagate(graph, X, 1), first)
    assert graph.operator().for_hops(1, X).schedule is not None


def test_no_schedule_is_kept_where_it_would_not_help():
    n = 50_000
    ring = ph.Graph.from_edges(np.arange(n), (np.arange(n) + 1) % n)
    random = ph.Graph.from_edges(*np.random.default_rng(0).integers(n, size=(2, 20 * n)))
    assert schedule.community_order(ring.adjacency) is None
    assert schedule.community_order(random.adjacency) is None


def test_a_hop_allocates_little_beyond_its_result(communities):
    graph, X = communities
    ph.propagate(graph, X, 1)
    tracemalloc.start()
    ph.propagate(graph, X, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * X.nbytes


def test_threads_may_share_a_graph(communities):
    graph, X = communities
    fresh, operators = ph.Graph(graph), ["gcn", "rw", "sym", "raw"] * 3
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda name: ph.propagate(fresh, X, 2, name), operators))
    for name, result in zip(operators, results, strict=True):
        np.testing.assert_array_equal(result, ph.propagate(graph, X, 2, name))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_propagate(communities):
    with ph.use_threads(4):
        expected = ph.propagate(*communities)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: np.testing.assert_array_equal(ph.propagate(*communities), expected), daemon=True
        )
        child.start()
        child.join(60)
    assert child.exitcode == 0


def test_an_error_in_any_thread_reaches_the_caller():
    with ph.use_threads(4), pytest.raises(ZeroDivisionError):
        run_tasks(lambda k: 1 / (k - 13), range(20))


def test_kernels_run_where_no_cache_can_be_written():
    code = (
        "import numba.core.caching as c; c.CacheImpl._locator_classes = []\n"
        "import polyhop as ph; print(ph.Graph.from_edges([0], [1], directed=True).n_edges)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "1\n"
