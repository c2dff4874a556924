"""networkx multigraphs and PyG's HeteroData, as relations."""

import networkx as nx
import numpy as np
import pytest

import polyhop as ph

WAYS_IN = pytest.mark.parametrize(
    "convert", [ph.Graph, lambda graph: ph.read(graph).graph], ids=["Graph", "read"]
)


def pairs(graph):
    return {own.name: list(zip(own.sources, own.targets, strict=True)) for own in graph.relations}


@WAYS_IN
@pytest.mark.parametrize("by", ["key", "type"])
def test_a_multigraph_keeps_its_types_events_and_attributes(convert, by):
    other = nx.MultiDiGraph()
    other.add_nodes_from("zyx")
    other.add_edge("z", "y", **{by: "pays"}, value=3, when="1970-01-03", via="card")
    other.add_edge("z", "y", **{by: "calls"}, value=4, when="1970-01-04", via="web")
    other.add_edge("x", "z", **{by: "pays"}, when="1970-01-05", via="card")
    graph = convert(other)
    assert (graph.nodes.tolist(), graph.n_edges, graph.directed, graph.weighted) == (
        list("zyx"),
        2,
        True,
        False,
    )
    assert pairs(graph) == pairs(ph.Graph(graph)) == {"calls": [(0, 1)], "pays": [(0, 1), (2, 0)]}
    pays = graph.relations[1]
    np.testing.assert_array_equal(pays.columns["value"], [3, np.nan])
    assert (pays.columns["via"].tolist(), pays.times["when"].tolist()) == (["card", "card"], [2, 4])


def test_weights_alone_are_no_relation_and_odd_attributes_are_named():
    assert ph.Graph(nx.MultiGraph([(0, 1, {"weight": 2}), (0, 1, {})])).relations == ()
    with pytest.warns(UserWarning, match="Left out the edge attributes 'path'"):
        assert ph.Graph(nx.Graph([(0, 1, {"path": {"a": 1}})])).relations == ()


def test_an_undirected_graph_that_is_read_as_directed_runs_both_ways():
    graph = ph.read(nx.Graph([(0, 1, {"km": 2}), (1, 1, {"km": 3})]), directed=True).graph
    assert pairs(graph) == {"edges": [(0, 1), (1, 1), (1, 0)]}
    assert graph.relations[0].columns["km"].tolist() == [2, 3, 2]


@pytest.mark.parametrize(
    ("write", "name"), [(nx.write_graphml, "g.graphml"), (nx.write_gexf, "g.gexf"), (nx.write_gml, "g.gml")]
)
def test_graph_files_keep_the_attributes_of_their_edges(write, name, tmp_path):
    other = nx.DiGraph(
        [("a", "b", {"relation": "pays", "km": 1.5}), ("b", "c", {"relation": "calls", "km": 2.5})]
    )
    write(other, tmp_path / name)
    graph = ph.read(tmp_path / name).graph
    assert pairs(graph) == {"calls": [(1, 2)], "pays": [(0, 1)]}
    assert [own.columns.to_dict("list") for own in graph.relations] == [{"km": [2.5]}, {"km": [1.5]}]
    assert (
        ph.read(tmp_path / name, types={"km": "ignore"}, relation="relation").graph.relations[0].columns
        is None
    )


@pytest.fixture
def papers():
    import torch
    from torch_geometric.data import HeteroData

    data = HeteroData()
    data["author"].x, data["paper"].x = torch.ones(2, 1), torch.tensor([[1.0], [2], [4]])
    data["paper"].y = torch.tensor([0, 1, -1])
    data["paper", "cites", "paper"].edge_index = torch.tensor([[0], [1]])
    writes = data["author", "writes", "paper"]
    writes.edge_index, writes.edge_attr = torch.tensor([[1, 1, 0], [0, 2, 1]]), torch.eye(3)[:, :2]
    writes.time = torch.tensor([10_000, 10_001, 10_002]) * 86_400
    return data


@pytest.mark.heavy
@WAYS_IN
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_labeled_type_holds_the_nodes_and_the_others_things(papers, convert, mirrored):
    from torch_geometric.transforms import ToUndirected

    graph = convert(ToUndirected()(papers) if mirrored else papers)
    assert (graph.n_nodes, graph.directed) == (3, not mirrored)
    assert pairs(graph) == {"cites": [(0, 1)], "writes": [(0, 1), (2, 1), (1, 0)]}
    writes = graph.relations[1]
    assert (list(writes.columns), writes.times["time"][2]) == (["edge_attr[0]", "edge_attr[1]"], 10_002)
    np.testing.assert_array_equal(ph.propagate(graph, [1, 2, 4], 2, "raw"), [5 + mirrored, 2 * mirrored, 5])


@pytest.mark.heavy
def test_hetero_data_that_is_unclear_or_faulty(papers):
    import torch

    np.testing.assert_array_equal(ph.propagate(papers, papers["paper"].x, 2, "raw"), [[5], [0], [5]])
    papers["author", "at", "school"].edge_index = torch.tensor([[0], [0]])
    with pytest.warns(UserWarning, match="Left out 'author-at-school'"):
        ph.Graph(papers)
    papers["author", "writes", "paper"].edge_index[1, 0] = 3
    with pytest.raises(ph.InputError, match="'paper' 1 to 3, but there are 3"):
        ph.Graph(papers)
    del papers["paper"].y
    with pytest.raises(ph.InputError, match="could be of the types 'author', 'paper'"):
        ph.Graph(papers)
