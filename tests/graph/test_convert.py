import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import polyhop as ph

X = np.array([1.0, 2, 4])
GCN = [1.316497, 2.707908, 2.816497]
PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize(
    "source",
    [
        PATH,
        sp.csr_matrix(PATH),
        np.array([[0, 1, 1, 2], [1, 0, 2, 1]]),
        pd.DataFrame({"a": [0, 1], "b": [1, 2]}),
        pl.DataFrame({"time": [9, 9], "Target": [1, 2], "Source": [0, 1]}),
        nx.path_graph("abc"),
        nx.MultiGraph([(0, 1), (0, 1), (1, 2)]),
        igraph.Graph([(0, 1), (1, 2)]),
        ph.Graph(ph.Graph(PATH)),
    ],
    ids=lambda source: type(source).__module__,
)
def test_every_form_of_a_path_gives_the_same_hop(source):
    np.testing.assert_allclose(ph.propagate(source, X, 1), GCN, rtol=1e-6)
    assert not ph.Graph(source).directed


def test_weights_direction_names_and_isolated_nodes_carry_over():
    other = nx.DiGraph()
    other.add_nodes_from("zyx")
    other.add_edge("x", "z", weight=2.5)
    named = igraph.Graph(3, [(2, 0)], True, vertex_attrs={"name": list("zyx")}, edge_attrs={"weight": [2.5]})
    for source in other, named:
        graph = ph.Graph(source)
        assert graph.nodes.tolist() == list("zyx")
        assert graph.to_scipy()[2, 0] == graph.to_scipy().sum() == 2.5
        assert ph.Graph(source, nodes=list("xyz"), weighted=False).to_scipy()[0, 2] == 1


def test_an_edge_index_is_directed_as_given_and_sized_by_the_features():
    edge_index = np.array([[0, 1], [1, 2]])
    np.testing.assert_array_equal(ph.propagate(edge_index, [1, 2, 4, 8], 1, "rw"), [2, 4, 0, 0])
    np.testing.assert_array_equal(ph.propagate(edge_index, X, 1, "rw", direction="in"), [0, 1, 2])
    assert ph.Graph(edge_index, nodes=list("abcd")).n_nodes == 4


def test_padding_and_own_index_in_neighbour_lists_are_no_edges():
    for lists in [[1, -1], [0, 2], [1, -1]], [[0, 1, -1], [1, 0, 2], [2, 1, -1]]:
        np.testing.assert_array_equal(ph.propagate(ph.Graph.from_neighbors(lists), X, 1, "rw"), [2, 2.5, 2])
    with pytest.raises(ph.InputError, match="positions from 0 to 1"):
        ph.Graph.from_neighbors([[1], [2]])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.array([[1, -1], [0, 2], [1, -1]]), "from_neighbors"),
        (np.array([[0, 1], [1, 0]]), "a matrix or two edges"),
        (np.array([[0, 1, 2], [1, 2, 10**12]]), "row numbers, not ids"),
        (pd.DataFrame({"a": [0], "b": [1], "c": [2]}), "could join 'a' and 'b', or 'a' and 'c'.*from_edges"),
        (sp.csr_array((2, 3)), "must be square"),
        ("edges.csv", "polyhop.read"),
    ],
)
def test_what_is_no_graph_or_is_ambiguous_is_refused(source, message):
    with pytest.raises(ph.InputError, match=message):
        ph.Graph(source)


@pytest.mark.heavy
def test_pyg_data_keeps_its_weights_and_node_count():
    import torch
    from torch_geometric.data import Data

    data = Data(edge_index=torch.tensor([[0], [1]]), edge_weight=torch.tensor([3.0]), num_nodes=3)
    np.testing.assert_array_equal(ph.propagate(data, X, 1, "raw"), [6, 0, 0])
    np.testing.assert_array_equal(ph.propagate(data.edge_index, X, 1, "raw"), [2, 0, 0])
