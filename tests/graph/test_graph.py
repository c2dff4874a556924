from collections import defaultdict

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import polyhop as ph
from polyhop.graph import Merged

EDGES = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.sampled_from([0, 0.1, 0.7, 1, 3e9])))


def dense(graph):
    return graph.to_scipy().toarray()


def obvious_adjacency(edges, weighted, directed, merge):
    totals = defaultdict(float)
    for i, j, weight in edges:
        totals[i, j] = totals[i, j] + weight if weighted else 1
    A = np.zeros((6, 6))
    for (i, j), total in totals.items():
        if directed or i == j:
            A[i, j] = total
        else:
            named = [totals[pair] for pair in ((i, j), (j, i)) if pair in totals]
            A[i, j] = A[j, i] = {"max": max, "sum": sum, "mean": np.mean}[merge](named) if weighted else 1
    return A


@given(EDGES, st.booleans(), st.booleans(), st.sampled_from(["max", "sum", "mean"]), st.randoms())
def test_edge_lists_give_the_obvious_matrix_in_any_order(edges, weighted, directed, merge, random):
    def build(edges):
        sources, targets, weights = ([edge[k] for edge in edges] for k in range(3))
        return ph.Graph.from_edges(sources, targets, weights if weighted else None, range(6), directed, merge)

    graph, expected = build(edges), obvious_adjacency(edges, weighted, directed, merge)
    np.testing.assert_allclose(dense(graph), expected, rtol=1e-14)
    np.testing.assert_array_equal(dense(build(random.sample(edges, len(edges)))), dense(graph))
    np.testing.assert_allclose(graph.degrees, expected.sum(axis=1), rtol=1e-14)
    assert graph.to_scipy().has_canonical_format
    assert graph.n_edges == np.count_nonzero(expected if directed else np.triu(expected))
    assert graph.n_edges + sum(vars(graph.merged).values()) == len(edges)
    others = expected - np.diag(np.diag(expected))
    np.testing.assert_array_equal(graph.isolated, ~(others + others.T).any(axis=1))


@pytest.mark.parametrize("threads", [1, 2, 8])
@pytest.mark.parametrize("directed", [False, True])
def test_a_large_list_matches_scipy_on_any_threads(threads, directed):
    n = 100_000  # The square of this overflows 32 bits.
    rows, columns = np.random.default_rng(0).integers(n, size=(2, 1_200_000), dtype=np.int32)
    expected = sp.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(n, n))
    expected = expected if directed else expected + expected.T
    with ph.use_threads(threads):
        graph = ph.Graph.from_edges(rows, columns, nodes=np.arange(n), directed=directed)
        assert (graph.to_scipy() != expected).nnz == 0
        assert (graph.operator("raw", direction="in").to_scipy() != expected.T).nnz == 0


def test_repeated_rows_are_merged_and_counted():
    graph = ph.Graph.from_edges(list("aab"), list("bbc"))
    assert graph.merged == Merged(repeated=1)
    np.testing.assert_array_equal(ph.propagate(graph.to_scipy(), [1, 2, 4], 1, "rw"), [2, 2.5, 2])
    summed = ph.Graph.from_edges(list("acbb"), list("bcac"), [2, 7, 5, 1], merge="sum")
    np.testing.assert_array_equal(dense(summed), [[0, 7, 0], [7, 0, 1], [0, 1, 7]])


@pytest.mark.parametrize(("merge", "weight"), [("sum", 8), ("mean", 4), ("max", 6)])
def test_two_directions_merge(merge, weight):
    graph = ph.Graph.from_edges(["a", "b"], ["b", "a"], [2, 6], merge=merge)
    np.testing.assert_array_equal(dense(graph), [[0, weight], [weight, 0]])
    both_ways = ph.Graph.from_edges([0, 1, 1, 2], [1, 0, 2, 1], merge=merge)
    np.testing.assert_array_equal(ph.propagate(both_ways, [1, 2, 4], 1, "raw"), [2, 5, 2])
    assert both_ways.merged == Merged(mirrored=2)


@pytest.mark.parametrize("weight", [-3, np.nan, np.inf, 1e300])
def test_a_bad_weight_names_its_edge(weight):
    with pytest.raises(ph.InputError, match="from 'a' to 'b' has weight"):
        ph.Graph.from_edges(["b", "a"], ["c", "b"], [1, weight])
    with pytest.raises(ph.InputError, match="from 1 to 2 has weight"):
        ph.Graph(sp.csr_array(([1, weight], ([0, 1], [1, 2])), shape=(3, 3)))


@pytest.mark.parametrize(
    "ids",
    [[2, 10, 33], [-5, 0, 7], [12, 5_000_000_000, 10**23], [2**53, 2**53 + 1, 2**63], ["007", "7", "NA"]],
)
def test_ids_are_exact_and_sorted(ids):
    a, b, c = ids
    graph = ph.Graph.from_edges([c, b], [b, a])
    assert graph.nodes.tolist() == ids
    np.testing.assert_array_equal(dense(graph), [[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    assert ph.Graph.from_edges([c], [a], nodes=[b, c, a]).isolated.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b"], ["b", "zz"], None, ["a", "b"]), "Edge 1 names 'zz'"),
        (([0], [7], None, [0, 1]), "Edge 0 names 7"),
        (([10], [20], None, [20, 10, 20]), "20 is repeated"),
        ((["a"], ["b"], None, ["a", "b", None]), "Row 2 of nodes has no id"),
        ((["a", "b"], ["b", None]), "Edge 1 has no target"),
        ((np.array([0.0, np.nan]), [1, 2]), r"sources\[1\] is nan"),
        ((np.array([2.0**53]), [1]), "no exact id"),
        (([7], ["7"]), "mixed kinds"),
        (([0, 1], [1]), "2 sources but 1 targets"),
        (([0], [1], [1, 2]), "1 edges, but weights"),
        (([0], [1], ["heavy"]), "must be numbers"),
        (([0], [1], None, None, False, "min"), "merge must be one of"),
    ],
)
def test_bad_edge_lists_are_refused(arguments, message):
    with pytest.raises(ph.InputError, match=message):
        ph.Graph.from_edges(*arguments)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_scipy_layout_is_read_and_asymmetry_means_directed(layout):
    A = np.array([[0, 2, 0], [2, 3, 1], [0, 1, 0]])
    for matrix, directed, edges in (A, False, 3), (np.triu(A), True, 3), (A + np.triu(A), True, 5):
        graph = ph.Graph(sp.coo_matrix(matrix).asformat(layout))
        np.testing.assert_array_equal(dense(graph), matrix)
        assert (graph.directed, graph.n_edges) == (directed, edges)


def test_unsorted_and_repeated_entries_add_up_without_wrapping_or_touching_the_input():
    A = sp.csr_array((np.array([100, 1, 100], np.int8), [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    for matrix in A, A.tocoo():
        np.testing.assert_array_equal(dense(ph.Graph(matrix)), [[1, 200], [0, 0]])
    assert A.indices.tolist() == [1, 0, 1]


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("indices", [1, 0, 3, 1]),
        ("indices", [1, -1, 2, 1]),
        ("indices", [1, 0, 2**32 + 1, 1]),
        ("indptr", [0, 3, 1, 4]),
        ("indptr", [0, 9, 9, 0]),
        ("indptr", [0, 1, 3, 9]),
        ("indptr", [0, 1]),
        ("data", [1.0]),
    ],
)
def test_malformed_matrices_never_reach_compiled_code(layout, name, values):
    good = sp.csr_array([[0.0, 1, 0], [1, 0, 1], [0, 1, 0]])
    bad = good.asformat(layout, copy=True)
    setattr(bad, name, np.array(values))
    for graph, X in (bad, np.ones(3)), (good, bad):
        with pytest.raises(ph.InputError, match="malformed"):
            ph.propagate(graph, X)


def test_stored_zeros_are_edges_only_as_structure():
    A = sp.csr_array(([0.0, 0.0, 3.0, 3.0], [1, 0, 2, 1], [0, 1, 3, 4]))
    np.testing.assert_array_equal(ph.propagate(ph.Graph(A, weighted=False), [1, 2, 4], 1, "rw"), [2, 2.5, 2])
    with pytest.warns(UserWarning, match="2 stored zeros"):
        np.testing.assert_allclose(ph.propagate(A, [1, 2, 4], 1, "rw"), [0, 4, 2])
    assert A.data.tolist() == [0, 0, 3, 3]


def test_a_graph_shares_nothing_that_can_be_changed():
    A, nodes = sp.csr_array([[0.0, 2], [2, 0]]), np.array([5, 6])
    graph = ph.Graph(A, nodes)
    A.data[:], A.indices[:], nodes[:] = 9, 0, 0
    graph.to_scipy().indices[:] = 0
    np.testing.assert_array_equal(dense(graph), [[0, 2], [2, 0]])
    assert graph.nodes.tolist() == [5, 6]
    with pytest.raises(ValueError, match="read-only"):
        graph.nodes[0] = 1


def test_a_graph_without_edges_works():
    graph = ph.Graph.from_edges([], [], nodes=["a", "b"])
    np.testing.assert_array_equal(ph.propagate(graph, [1, 2]), [1, 2])
    np.testing.assert_array_equal(ph.propagate(graph, [1, 2], operator="raw"), [0, 0])
