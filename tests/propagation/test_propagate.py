import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.linalg
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import polyhop as ph

PATH = ph.Graph.from_edges([0, 1], [1, 2])
X = np.array([1.0, 2, 4])
GCN = [1.316497, 2.707908, 2.816497]


def obvious_operator(A, name, self_loops, direction):
    A = A.T if direction == "in" else A
    if name == "gcn" if self_loops is None else self_loops:
        A = A + np.diag(np.diag(A) == 0)
    inverse = np.linalg.pinv(np.diag(A.sum(axis=1)))
    return {"raw": A, "rw": inverse @ A}.get(name, np.sqrt(inverse) @ A @ np.sqrt(inverse))


@pytest.mark.parametrize("name", ["raw", "rw", "sym", "gcn"])
@given(
    seed=st.integers(0, 999),
    coefficients=st.lists(st.sampled_from([0, 1, -0.5, 2]), min_size=1, max_size=5),
    self_loops=st.sampled_from([None, True, False]),
    direction=st.sampled_from(["out", "in"]),
    form=st.sampled_from([np.array, sp.csr_array, sp.csc_matrix]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_any_polynomial_matches_dense_algebra(name, seed, coefficients, self_loops, direction, form, dtype):
    rng = np.random.default_rng(seed)
    A = rng.integers(1, 2 + seed % 3, (7, 7)) * (rng.random((7, 7)) < 0.25)
    values = (rng.standard_normal((7, 3)) * (rng.random((7, 3)) < 0.6)).astype(dtype)
    S, features = obvious_operator(A, name, self_loops, direction), form(values)
    powers = [np.linalg.matrix_power(S, k) @ values for k in range(len(coefficients))]
    settings = {"operator": name, "self_loops": self_loops, "direction": direction}

    results = [ph.propagate(sp.csr_array(A), features, coefficients=coefficients, **settings)]
    results += ph.hops(sp.csr_array(A), features, len(coefficients) - 1, **settings)
    tolerance = 100 * np.finfo(dtype).eps * np.abs(powers).max()
    for result, expected in zip(results, [np.tensordot(coefficients, powers, 1), *powers], strict=True):
        assert (result.dtype, sp.issparse(result)) == (dtype, sp.issparse(features))
        assert_allclose(sp.csr_array(result).toarray(), expected, atol=tolerance)
    assert_array_equal(sp.csr_array(features).toarray(), values)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"depth": 1, "operator": "raw"}, [2, 5, 2]),
        ({"depth": 1, "operator": "raw", "self_loops": True}, [3, 7, 6]),
        ({"depth": 2, "operator": "raw"}, [5, 4, 5]),
        ({"depth": 1, "operator": "rw"}, [2, 2.5, 2]),
        ({"depth": 1, "operator": "sym"}, [1.414214, 3.535534, 1.414214]),
        ({"depth": 1}, GCN),
        ({}, [1.763747, 2.589923, 2.513747]),
        ({"depth": 200, "operator": "rw", "self_loops": True}, [16 / 7] * 3),
        ({"depth": 200}, [2.128426, 2.606778, 2.128426]),
        ({"depth": 200, "operator": "rw"}, [2.5, 2, 2.5]),
        ({"depth": 201, "operator": "rw"}, [2, 2.5, 2]),
    ],
)
def test_values_on_a_path(settings, expected):
    assert_allclose(ph.propagate(PATH, X, **settings), expected, rtol=1e-6)


def test_an_isolated_node_gives_zero_or_keeps_its_own():
    graph = ph.Graph.from_edges(["a", "b"], ["b", "c"], nodes=list("abcd"))
    assert_allclose(ph.propagate(graph, [1, 2, 4, 8], 1, "rw"), [2, 2.5, 2, 0])
    assert_allclose(ph.propagate(graph, [1, 2, 4, 8], 1), [*GCN, 8], rtol=1e-6)


def test_an_existing_loop_keeps_its_weight():
    graph = ph.Graph.from_edges([0, 1, 1], [1, 2, 1], [1, 1, 3])
    frame = pd.DataFrame({"source": [0, 1, 1], "target": [1, 2, 1], "weight": [1, 1, 3]})
    for source in graph, graph.to_scipy(), frame:
        assert_allclose(ph.propagate(source, X, 1), [1.132456, 2.781139, 2.632456], rtol=1e-6)


def test_direction():
    graph = ph.Graph.from_edges([0, 1], [1, 2], directed=True)
    for source in graph, graph.to_scipy():
        assert_array_equal(ph.propagate(source, X, 1, "rw"), [2, 4, 0])
        assert_array_equal(ph.propagate(source, X, 1, "rw", direction="in"), [0, 1, 2])
        assert_array_equal(ph.propagate(source, X, 1, "sym", direction="in"), [0, 0, 2])
        assert_allclose(ph.propagate(source, X, 1, direction="in"), [1, 1.707107, 3], rtol=1e-6)


def test_changed_inputs_give_changed_results():
    A, x = PATH.to_scipy(), X.copy()
    ph.propagate(A, x, 1)
    A.indices[:], A.indptr[:] = [2, 2, 0, 1], [0, 1, 2, 4]
    first = ph.propagate(A, x, 1)
    assert_allclose(first, [2.132993, 2.632993, 2.558078], rtol=1e-6)
    x *= 2
    assert_array_equal(ph.propagate(A, x, 1), 2 * first)
    assert not np.shares_memory(ph.propagate(A, x, 0), x)


@pytest.mark.parametrize("stored", [np.int8, bool])
def test_deep_raw_powers_are_right_or_refused(stored):
    complete = sp.csr_array(1 - np.eye(11), dtype=stored)
    for depth in 3, 19, 39, 308:
        assert_allclose(ph.propagate(complete, np.ones(11, stored), depth, "raw"), 10.0**depth)
    for depth, dtype in (39, np.float32), (309, np.float64):
        for ones in np.ones(11, dtype), sp.csr_array(np.ones((11, 1), dtype)):
            with pytest.raises(ph.InputError, match="overflow"):
                ph.propagate(complete, ones, depth, "raw")
            with pytest.raises(ph.InputError, match="overflow"):
                list(ph.hops(complete, ones, depth, "raw"))


def test_frames_are_matched_by_id():
    graph = ph.Graph.from_edges([10, 20], [20, 30])
    table = {"id": [30, 10, 20], "x": [4, 1, 2]}
    for frame in pd.DataFrame(table).set_index("id"), pd.DataFrame(table), pl.DataFrame(table):
        assert_allclose(ph.propagate(graph, frame, 1)[:, 0], GCN, rtol=1e-6)
    given_order = ph.Graph.from_edges([10, 20], [20, 30], nodes=table["id"])
    assert_allclose(ph.propagate(given_order, table["x"], 1), np.roll(GCN, 1), rtol=1e-6)
    with pytest.raises(ph.InputError, match="nodes="):
        ph.propagate(graph, X)
    with pytest.raises(ph.InputError, match="30 has no row"):
        ph.propagate(graph, pd.Series(X, index=[10, 20, 31]))


@pytest.mark.parametrize(
    ("features", "settings", "message"),
    [
        ([1, np.nan, 4], {}, "nan for node 1"),
        ([1, 2, np.inf], {"depth": 0}, "inf for node 2"),
        ([1, 2], {}, "3 nodes"),
        (["a", "b", "c"], {}, "real numbers"),
        (None, {}, "no features"),
        (X, {"depth": -1}, "whole number"),
        (X, {"depth": 1.5}, "whole number"),
        (X, {"depth": 10**9}, "whole number"),
        (X, {"depth": 1, "coefficients": [1]}, "not both"),
        (X, {"coefficients": []}, "coefficients must be"),
        (X, {"operator": "laplacian"}, "gcn, sym, rw, raw"),
        (X, {"direction": "both"}, "out, in"),
    ],
)
def test_bad_input_is_refused(features, settings, message):
    with pytest.raises(ph.InputError, match=message):
        ph.propagate(PATH, features, **settings)


@pytest.mark.parametrize("time", [0.1, 3, 900])
def test_the_heat_kernel_is_the_matrix_exponential(time):
    S = PATH.operator(dtype=float).to_scipy().toarray()
    expected = scipy.linalg.expm(time * (S - np.eye(3))) @ X
    assert_allclose(ph.propagate(PATH, X, coefficients=ph.filters.heat(time)), expected, rtol=1e-7)


@pytest.mark.heavy
@pytest.mark.parametrize("directed", [False, True])
def test_agreement_with_pyg(directed):
    import torch
    from torch_geometric import nn
    from torch_geometric.data import Data
    from torch_geometric.transforms import SIGN

    rng = np.random.default_rng(0)
    graph = ph.Graph.from_edges(*rng.integers(55, size=(2, 150)), rng.random(150), range(60), directed)
    A, features = graph.to_scipy().tocoo(), rng.standard_normal((60, 5), np.float32)
    x, edges, weights = (
        torch.tensor(features),
        torch.tensor(np.array(A.coords)).long(),
        torch.tensor(A.data).float(),
    )

    for layer, coefficients in [
        (nn.SGConv(5, 5, K=3), ph.filters.sgc(3)),
        (nn.SSGConv(5, 5, alpha=0.1, K=4), ph.filters.s2gc(4, 0.1)),
        (nn.APPNP(K=6, alpha=0.2), ph.filters.appnp(6, 0.2)),
    ]:
        layer.lin = torch.nn.Identity()
        ours = ph.propagate(graph, features, coefficients=coefficients, direction="in")
        assert_allclose(ours, layer(x, edges, weights), atol=1e-5)
    signed = SIGN(2)(Data(x=x, edge_index=edges, edge_weight=weights))
    ours = list(ph.hops(graph, features, 2, "sym", direction="in"))
    assert_allclose(ours, [signed.x.numpy(), signed.x1.numpy(), signed.x2.numpy()], atol=1e-5)


def test_a_shuffled_default_index_could_mean_two_things():
    frame = pd.DataFrame({"n": [2, 0, 1], "x": [4, 1, 2]}).sort_values("n")[["x"]]
    with pytest.raises(ph.InputError, match="left over from sorting"):
        ph.propagate(PATH, frame)
    assert_array_equal(ph.propagate(PATH, frame.reset_index(drop=True), 0)[:, 0], [1, 2, 4])
    assert_array_equal(ph.propagate(PATH, frame.rename_axis("id"), 0)[:, 0], [4, 1, 2])
