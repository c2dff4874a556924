"""Hops pass through the things that link nodes, which get no rows."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import polyhop as ph

N = 30


@pytest.fixture(scope="module")
def case():
    """A graph with things; features; and each raw hop, from a dense matrix of nodes and things."""
    rng = np.random.default_rng(0)
    pays, uses = rng.integers(N, size=(2, 40)), np.array([np.arange(N), np.arange(N) % 7])
    A = np.zeros((N + 7, N + 7))
    A[pays[0], pays[1]] = A[uses[0], N + uses[1]] = A[N + uses[1], uses[0]] = 1
    tables = {
        "pays": pd.DataFrame({"from": pays[0], "to": pays[1]}),
        "uses": pd.DataFrame({"user": uses[0], "device": [f"d{k}" for k in uses[1]]}),
    }
    graph = ph.read(tables, pd.DataFrame({"id": range(N)}), directed=True).graph
    X = rng.integers(-3, 4, (N, 3)).astype(float)
    return graph, X, [np.linalg.matrix_power(A, k)[:N, :N] @ X for k in range(4)], tables


def in_form(X, form, folder):
    if form == "file":
        np.save(folder / "x.npy", X)
        return folder / "x.npy"
    if form == "tensor":
        return pytest.importorskip("torch").tensor(X)
    return {"array": np.asarray, "sparse": sp.csr_array, "frame": pd.DataFrame}[form](X)


def dense(result):
    return result.toarray() if sp.issparse(result) else np.asarray(result)


@pytest.mark.parametrize("form", ["array", "sparse", "frame", "file", "tensor"])
@pytest.mark.parametrize("written", [False, True])
def test_hops_pass_through_things(case, form, written, tmp_path):
    graph, X, expected, _ = case
    X = in_form(X, form, tmp_path)
    one, each = (tmp_path / name if written else None for name in ("out.npy", "hop{}.npy"))
    found = ph.propagate(graph, X, operator="raw", coefficients=[1, 0, 2], out=one)
    np.testing.assert_array_equal(dense(found), expected[0] + 2 * expected[2])
    np.testing.assert_array_equal([dense(hop) for hop in ph.hops(graph, X, 3, "raw", out=each)], expected)


@pytest.mark.parametrize("out", ["out.parquet", "out.csv"])
def test_the_command_writes_the_nodes_alone(case, cli, out):
    _, X, expected, tables = case
    for name, table in (tables | {"nodes": pd.DataFrame(X, columns=list("abc")).assign(id=range(N))}).items():
        table.to_csv(f"{name}.csv", index=False)
    done = cli(
        "propagate", "pays.csv", "uses.csv", "--nodes=nodes.csv", "--directed", "--operator=raw", "-o", out
    )
    assert done.code == 0, done.err
    table = pd.read_csv(out) if out.endswith("csv") else pd.read_parquet(out)
    np.testing.assert_array_equal(table[list("abc")], expected[2])
