"""Graphs of nearest neighbours, against all pairwise distances."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import polyhop as ph
from polyhop.graph import neighbors

N = 80


def points(width, n=N):
    return np.random.default_rng(width).normal(size=(n, width))


def slowly(X, k, metric="euclidean"):
    distances = cdist(X, X, metric) + np.diag(np.full(len(X), np.inf))
    A = distances <= np.sort(distances)[:, [k - 1]]
    return A | A.T


def dense(graph):
    return graph.to_scipy().toarray()


@pytest.mark.parametrize("width", [1, 3, 20])
def test_the_search_is_exact_even_far_from_the_origin(width):
    X = points(width) + 1e8
    graph = ph.Graph.from_features(X, k=4)
    np.testing.assert_array_equal(dense(graph), slowly(X, 4))
    assert (graph.directed, graph.named, graph.relations) == (False, False, ())


@pytest.mark.parametrize("width", [20, 200])
def test_sparse_rows_are_compared_by_angle_and_an_empty_one_is_alone(width):
    X = np.maximum(points(width), 0) * np.arange(N)[:, None]
    A = dense(ph.Graph.from_features(sp.csr_array(X), k=3))
    np.testing.assert_array_equal(A, np.pad(slowly(X[1:], 3, "cosine"), (1, 0)))
    np.testing.assert_array_equal(A, dense(ph.Graph.from_features(X, 3, "cosine")))


def test_a_frame_names_the_nodes_and_is_scaled_only_if_its_units_differ():
    X, ids = points(2) * [1, 5], [f"c{i}" for i in range(N, 0, -1)]
    frame = pd.DataFrame(X, columns=["u", "v"]).assign(cell=ids)
    for given in frame, frame.set_index("cell"), pl.from_pandas(frame):
        graph = ph.Graph.from_features(given, k=3)
        assert graph.nodes.tolist() == ids
        np.testing.assert_array_equal(dense(graph), slowly(X, 3))
    np.testing.assert_array_equal(
        ph.propagate(graph, frame[::-1], 1, "raw").round(9), (dense(graph) @ X).round(9)
    )
    wide = frame.assign(v=frame.v * 100)
    np.testing.assert_array_equal(dense(ph.Graph.from_features(wide, 3)), slowly(X / X.std(axis=0), 3))
    np.testing.assert_array_equal(
        dense(ph.Graph.from_features(wide, 3, scale=False)), slowly(X * [1, 100], 3)
    )


def test_categories_text_and_gaps_count():
    side, rng = np.arange(N) % 2, np.random.default_rng(0)
    words = [" ".join(f"w{own}x{k}" for k in rng.choice(9, 5)) for own in side]
    for column in np.array(["a", "b"])[side], words:
        frame = pd.DataFrame({"kind": column, "gap": np.where(np.arange(N) < 9, np.nan, 1.0)})
        rows, columns = dense(ph.Graph.from_features(frame, k=3)).nonzero()
        assert (side[rows] == side[columns]).all()


@pytest.mark.parametrize(
    ("X", "k", "message"),
    [
        (points(2), N, "less than the 80 nodes; got 80"),
        (points(2), 0, "at least 1"),
        (points(2), 2.5, "whole number"),
        (np.array([[1.0], [np.inf]]), 1, "not finite"),
        (np.array([["a"], ["b"]]), 1, "a row of numbers"),
        (np.empty((0, 2)), 1, "less than the 0 nodes"),
        (pd.DataFrame({"id": range(N), "name": [f"n{i}" for i in range(N)]}), 1, "'name' holds ids"),
    ],
)
def test_what_has_no_neighbours_is_refused(X, k, message):
    with pytest.raises(ph.InputError, match=message):
        ph.Graph.from_features(X, k)


def test_a_large_search_names_its_extra(monkeypatch):
    monkeypatch.setattr(neighbors, "MAX_EXACT_ROWS", 10)
    monkeypatch.setitem(sys.modules, "usearch.index", None)
    with pytest.raises(ph.InputError, match=r"pip install 'polyhop\[neighbors\]'"):
        ph.Graph.from_features(points(20))
    np.testing.assert_array_equal(dense(ph.Graph.from_features(points(3), 2)), slowly(points(3), 2))


@pytest.mark.parametrize("sparse", [False, True])
def test_the_approximate_search_finds_nearly_all_on_any_number_of_threads(monkeypatch, sparse):
    pytest.importorskip("usearch")
    monkeypatch.setattr(neighbors, "MAX_EXACT_ROWS", 10)
    X = points(12, 1500) @ points(150, 12)
    exact, found = slowly(X, 10, "cosine" if sparse else "euclidean"), []
    for threads in 1, 2:
        with ph.use_threads(threads):
            found.append(dense(ph.Graph.from_features(sp.csr_array(X) if sparse else X, 10)))
    np.testing.assert_array_equal(*found)
    assert (found[0] != exact).sum() < 0.01 * exact.sum()


def test_knn_stands_in_for_links_or_beside_them_and_is_replayed(cli):
    X = points(2)
    nodes = pd.DataFrame({"cell": [f"c{i}" for i in range(N)], "u": X[:, 0], "v": X[:, 1]})
    nodes["y"] = np.where(np.arange(N) % 2, np.where(X[:, 0] > 0, "a", "b"), None)
    alone = ph.read(None, nodes, "y", knn=3)
    assert (alone.id_column, list(alone.features), alone.graph.relations) == ("cell", ["u", "v"], ())
    np.testing.assert_array_equal(dense(alone.graph), slowly(X, 3))
    np.testing.assert_array_equal(dense(ph.read(nodes=X, knn=3).graph), slowly(X, 3))
    later = ph.read(None, nodes[:40].assign(v=nodes.v * 100), plan=alone.plan)
    np.testing.assert_array_equal(dense(later.graph), slowly(X[:40] * [1, 100], 3))

    links = pd.DataFrame({"from": ["c0"], "to": ["c1"]})
    both, expected = ph.read({"sees": links}, nodes, "y", knn=3, directed=True), slowly(X, 3)
    expected[0, 1] = True
    assert [(own.name, own.directed) for own in both.graph.relations] == [
        ("sees", True),
        ("neighbors", False),
    ]
    np.testing.assert_array_equal(dense(both.graph), expected)
    assert ph.read(links, nodes, plan=both.plan, knn=0).graph.n_edges == 1
    with pytest.raises(ph.InputError, match="'sees' is not given"):
        ph.read(None, nodes, plan=both.plan)

    nodes.to_csv("n.csv", index=False)
    assert cli("predict", "--nodes=n.csv", "--label=y", "--knn=3", "--model=linear", "--save=m.npz").code == 0
    assert cli("apply", "m.npz", "--nodes=n.csv", "-o", "again.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("predictions.csv"), atol=1e-5)
    assert "--knn 15" in cli("predict", "--nodes=n.csv", "--label=y").err
