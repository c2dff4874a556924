import csv
import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import polyhop as ph

WRITERS = {"graphml": nx.write_graphml, "gexf": nx.write_gexf, "gml": nx.write_gml}


def test_samples_of_other_projects(public_data):
    with (public_data / "formats/expected.tsv").open() as listing:
        samples = list(csv.DictReader(listing, delimiter="\t"))
    assert len(samples) == 26
    for sample in samples:
        graph = ph.read(public_data / "formats" / sample["file"], weighted=False).graph
        A = graph.to_scipy()
        found = graph.n_nodes, sp.triu(A + A.T, 1).nnz, np.count_nonzero(A.diagonal()), graph.directed
        counts = (int(sample[name]) for name in ("nodes", "simple_undirected_edges", "self_loops"))
        assert found == (*counts, sample["directed"] == "yes"), sample["file"]


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_attributes_weights_and_direction(form, kind, tmp_path, edges_of):
    graph = kind()
    graph.add_node("Zoë", age=31, team="red")
    graph.add_node("007", age=2, team="blue")
    graph.add_node("7")
    graph.add_node("alone", age=5)
    graph.add_edges_from([("007", "Zoë", {"weight": 2.5}), ("007", "7", {})])
    WRITERS[form](graph, path := tmp_path / f"g.{form}")
    (packed := tmp_path / f"g.{form}.gz").write_bytes(gzip.compress(path.read_bytes()))
    for source in path, packed:
        data = ph.read(source, label="team")
        assert (data.graph.nodes.tolist(), data.graph.directed) == (list(graph), graph.is_directed())
        assert edges_of(data) == {("007", "Zoë"): 2.5, ("007", "7"): 1}
        assert data.labels.tolist() == ["red", "blue", None, None]
        np.testing.assert_array_equal(data.features, [[31], [2], [np.nan], [5]])


def test_names_or_numbers_are_the_ids_as_the_node_table_needs(file):
    nodes = 'node [ id 5 label "a" ] node [ id 6 label "b" ]'
    path = file("g.gml", f"graph [ {nodes} edge [ source 5 target 6 ] ]")
    assert ph.read(path).graph.nodes.tolist() == ["a", "b"]
    assert ph.read(path, id="id").graph.nodes.tolist() == [5, 6]
    assert ph.read(path, file("n.csv", "id\n6\n5\n")).graph.nodes.tolist() == [6, 5]
    assert ph.read(path, file("n.csv", "id\nb\na\n")).graph.nodes.tolist() == ["b", "a"]


def test_an_edge_listed_both_ways_is_not_doubled(file, edges_of):
    edges = "edge [ source 1 target 2 value 3 ] edge [ source 2 target 1 value 3 ]"
    data = ph.read(file("g.gml", f'Creator "directed 1"\ngraph [ node [ id 1 ] node [ id 2 ] {edges} ]'))
    assert (edges_of(data), data.graph.directed) == ({("1", "2"): 3}, False)


def test_defaults_and_mixed_directions(file, edges_of):
    text = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
    <key id="k" for="node" attr.name="paid" attr.type="boolean"><default>true</default></key>
    <key id="w" for="edge" attr.name="weight" attr.type="double"><default>4</default></key>
    <graph edgedefault="undirected">
    <node id="a"><data key="k"> 0 </data></node><node id="b"/><node id="c"/>
    <edge source="a" target="b"><data key="w">2</data></edge><edge source="c" target="b" directed="true"/>
    </graph></graphml>"""
    data = ph.read(file("g.graphml", text))
    assert edges_of(data) == {("a", "b"): 2, ("b", "a"): 2, ("c", "b"): 4}
    assert data.features["paid"].tolist() == [False, True, True]


@pytest.mark.parametrize("suffix", ["mtx", "npz", "npy"])
def test_a_matrix_meets_a_node_table(suffix, tmp_path, file):
    A = np.array([[0, 2, 0], [2, 0, 1], [0, 1, 3.0]])
    save = {"mtx": scipy.io.mmwrite, "npz": sp.save_npz, "npy": np.save}[suffix]
    save(path := tmp_path / f"g.{suffix}", A if suffix == "npy" else sp.coo_array(A))
    np.testing.assert_array_equal(ph.read(path, merge="sum").graph.to_scipy().toarray(), A)
    tables = {"id\n2\n0\n1\n": [2, 0, 1], "id\n3\n1\n2\n": [2, 0, 1], "id\nx\ny\nz\n": [0, 1, 2]}
    for nodes, order in (tables | {"size\n0.5\n7\n7\n": [0, 1, 2], "person\nx\ny\nz\n": [0, 1, 2]}).items():
        graph = ph.read(path, file("n.csv", nodes)).graph
        np.testing.assert_array_equal(graph.to_scipy().toarray(), A[np.ix_(order, order)])
        assert nodes.startswith("size") or list(map(str, graph.nodes)) == nodes.split()[1:]
    with pytest.raises(ph.InputError, match="2 rows, but the matrix has 3"):
        ph.read(path, file("n.csv", "id\nx\ny\n"))


def test_a_matrix_can_lose_its_direction_or_gain_nodes(edges_of):
    matrix = sp.csr_array([[0, 2], [5, 0]])
    assert edges_of(ph.read(matrix)) == {("0", "1"): 2, ("1", "0"): 5}
    assert edges_of(ph.read(matrix, directed=False)) == {("0", "1"): 5}
    labels = pd.DataFrame({"id": [0, 1, 9], "y": list("aba")})
    data = ph.read(matrix + matrix.T, labels=labels, unknown="add")
    assert (data.graph.nodes.tolist(), edges_of(data)) == ([0, 1, 9], {("0", "1"): 7})


def test_stored_zeros_are_edges_only_without_weights():
    matrix = sp.csr_array(([0.0, 0, 3, 3], ([0, 1, 1, 2], [1, 0, 2, 1])))
    data = ph.read(matrix)
    assert (data.graph.n_edges, ph.read(matrix, weighted=False).graph.n_edges, matrix.nnz) == (1, 2, 4)
    assert "2 stored zeros" in data.notes[0]


def test_benchmark_files(tmp_path):
    masks = np.eye(4, dtype=bool)
    np.savez(
        path := tmp_path / "g.npz",
        edges=[[0, 1], [1, 0], [1, 2]],
        node_features=np.eye(4, dtype=np.float32),
        node_labels=[0, 1, -1, 1],
        train_masks=masks[[0, 1]],
        val_masks=masks[[1, 3]],
        test_masks=masks[[3, 0]],
    )
    data = ph.read(path, split=1)
    assert (data.graph.n_nodes, data.graph.n_edges, data.features.dtype) == (4, 2, np.float32)
    assert (data.labels.tolist(), data.split.tolist()) == ([0, 1, -1, 1], ["test", "train", "", "validation"])
    assert ph.read(path).split is None
    with pytest.raises(ph.InputError, match="splits 0 to 1"):
        ph.read(path, split=2)


@pytest.mark.parametrize(
    ("cell", "weight"), [("1e-05", 1e-5), ("2E+3", 2000), ("1.5e-2", 0.015), ('"1e-05"', 1e-5)]
)
def test_exponents_in_gml(cell, weight, file, edges_of):
    nodes = f'node [ id 1 label "3e1" x2e1 {cell} ] node [ id 2 label "b" x2e1 -{cell.strip(chr(34))} ]'
    data = ph.read(file("g.gml", f"graph [ {nodes} edge [ source 1 target 2 weight {cell} ] ]"))
    assert (edges_of(data), data.features["x2e1"].tolist()) == ({("3e1", "b"): weight}, [weight, -weight])


@pytest.mark.parametrize(
    ("field", "cell", "weight"),
    [
        ("real", "1.5D-02", 0.015),
        ("real", "2,7", 2.7),
        ("integer", "2.7", 2.7),
        ("integer", "1e3", 1000),
        ("real", "1,200", None),
        ("real", "1.5-02", None),
        ("real", "2.5kg", None),
    ],
)
def test_no_number_of_matrix_market_is_cut_short(field, cell, weight, file, edges_of):
    path = file("g.mtx", f"%%MatrixMarket matrix coordinate {field} general\n% D, d\n2 2 1\n1 2 {cell}\n")
    if weight is None:
        with pytest.raises(ph.InputError, match=f"'{cell}' is no plain number"):
            ph.read(path)
    else:
        assert edges_of(ph.read(path)) == {("0", "1"): weight}


def test_a_gexf_attribute_keeps_its_name_beside_the_drawn_label(file):
    def node(id, name, value):
        values = f'<attvalues><attvalue for="0" value="{value}"/></attvalues>'
        return f'<node id="{id}" label="{name}">{values}</node>'

    text = f"""<gexf xmlns="http://gexf.net/1.3"><graph>
    <attributes class="node"><attribute id="0" title="label" type="string"/></attributes>
    <nodes>{node("a", "Ann", "p")}{node("b", "Bo", "q")}<node id="c" label="Cy"/></nodes>
    <edges><edge source="a" target="b"/></edges></graph></gexf>"""
    data = ph.read(file("g.gexf", text), label="label")
    assert (data.labels.tolist(), data.features["name"].tolist()) == (["p", "q", None], ["Ann", "Bo", "Cy"])


@pytest.mark.parametrize("scope", ['for="all"', ""])
def test_a_graphml_default_for_all_reaches_nodes_and_edges(scope, file, edges_of):
    text = f"""<graphml><key id="w" {scope} attr.name="weight"><default>4</default></key><graph>
    <node id="a"><data key="w">1</data></node><node id="b"/><edge source="a" target="b"/></graph></graphml>"""
    data = ph.read(file("g.graphml", text))
    assert (edges_of(data), data.features["weight"].tolist()) == ({("a", "b"): 4}, [1, 4])


def test_a_plan_gives_no_direction_to_an_undirected_file(tmp_path):
    for kind in nx.Graph, nx.DiGraph:
        nx.write_graphml(kind([("a", "b")]), tmp_path / f"{kind.__name__}.graphml")
    plain, directed = tmp_path / "Graph.graphml", tmp_path / "DiGraph.graphml"
    assert not ph.read(plain, plan=ph.read(directed).plan).graph.directed
    assert not ph.read(directed, plan=ph.read(plain).plan).graph.directed
    assert ph.read(plain, plan=ph.read(plain, directed=True).plan).graph.directed
