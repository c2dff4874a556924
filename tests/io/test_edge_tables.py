import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import polyhop as ph

PATH = {("a", "b"): 1, ("b", "c"): 1}
GCN = [1.316497, 2.707908, 2.816497]


def test_mark_quotes_and_blank_lines(read):
    data = read(b'\xef\xbb\xbfsrc,dst\r\n"x,1",y\r\n\r\n"y",z\r\n', 'id\n"x,1"\ny\n"z"\n')
    assert (data.graph.nodes.tolist(), data.graph.n_edges) == (["x,1", "y", "z"], 2)
    assert not data.graph.to_scipy().diagonal().any()


def test_ids_that_look_missing_or_numeric_are_names(read):
    graph = read("source,target\nNA,nan\nnan,null\nnull,007\n007,7\n").graph
    assert (graph.nodes.tolist(), graph.n_edges) == (["007", "7", "NA", "nan", "null"], 4)


def test_huge_ids_are_written_back_exactly(read, tmp_path):
    ids = ["12", "5000000000", "99999999999999999999999"]
    graph = read(f"{ids[1]},{ids[2]}\n{ids[0]},{ids[1]}\n").graph
    assert ph.propagate(graph, np.array([1.0, 2, 4]), depth=1, operator="raw").tolist() == [2, 5, 2]
    ph.io.write_table(pd.DataFrame({"id": graph.nodes}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["id", *ids]


def test_integer_ids_are_in_numeric_order(read):
    assert read("10 9\n9 -2\n").graph.nodes.tolist() == [-2, 9, 10]


@pytest.mark.parametrize("odd", ["+7", "0x7", "-0", "7e0", "07"])
def test_other_spellings_of_a_number_are_other_ids(read, odd):
    assert set(read(f"source,target\n7,{odd}\n0,7\n").graph.nodes) == {"0", "7", odd}


def test_comment_marks_within_the_table_are_text(read):
    assert read("# note\nsource,target\n#a,b#c\n%d,b#c\n").graph.nodes.tolist() == ["#a", "%d", "b#c"]


def test_every_form_of_a_graph_propagates_alike(tmp_path):
    frame = pd.DataFrame({"source": [0, 1], "target": [1, 2]})
    frame.to_csv(tmp_path / "e.csv", index=False)
    frame.to_parquet(tmp_path / "e.parquet")
    matrix = sp.csr_array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    pairs = np.array([[0, 1, 1, 2], [1, 0, 2, 1]])
    for source in (
        frame,
        tmp_path / "e.csv",
        str(tmp_path / "e.parquet"),
        matrix,
        pairs,
        pairs.T,
        ph.Graph(matrix),
    ):
        data = ph.read(source, pd.DataFrame({"x": [1.0, 2, 4]}))
        np.testing.assert_allclose(np.ravel(ph.propagate(data.graph, data.features, depth=1)), GCN, atol=1e-6)


def test_padding_in_pairs_is_not_the_last_node():
    with pytest.raises(ph.InputError, match="row numbers from 0 to 2"):
        ph.read(np.array([[0, 1], [1, 2], [2, -1]]), np.array([1.0, 2, 4]))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b\nb,c\n", {}),
        ("a  b\n  b\tc \n", {}),
        ("user_1,user_2\na,b\nb,c\n", {}),
        ("left_id,right_id\na,b\nb,c\n", {}),
        ("when,to,from\n2020,b,a\n2021,c,b\n", {}),
        ("0,1\na,b\nb,c\n", {}),
        (",0,1\n0,a,b\n1,b,c\n", {}),
        ("id,left,right\n0,a,b\n1,b,c\n", {}),
        ("note,left,right\nx,a,b\ny,b,c\n", {"source": "LEFT", "target": "3"}),
        ("ann,bo\na,b\nb,c\n", {"edges_header": 1}),
        ("a:b\nb:c\n", {"separator": ":"}),
        ("a,b,-1\nb,c,\n", {"weighted": False}),
        ("a b 1082040961\nb c 1082155839\n", {}),
        ("a b {}\nb c {}\n", {}),
        ("source,target,year\na,b,1999\nb,c,2001\n", {}),
    ],
)
def test_endpoints_and_header_are_found(text, options, read, edges_of):
    assert edges_of(read(text, **options)) == PATH


def test_a_doubtful_first_line_is_settled_by_the_nodes_or_by_the_user(read, edges_of):
    text = "ann,bo\ncy,di\n"
    with pytest.raises(ph.InputError, match=r"line 1.*header or an edge"):
        read(text)
    assert read(text, edges_header=0).graph.n_edges == 2
    assert read(text, "id\nann\nbo\ncy\ndi\n").graph.n_edges == 2
    assert edges_of(read(text, "id\ncy\ndi\n")) == {("cy", "di"): 1}


def test_a_first_edge_with_numbered_names_is_kept(read):
    assert read("n1,n2\nn3,n4\nn5,n6\n").graph.n_edges == 3


def test_names_with_spaces_and_commas_between_tabs(file):
    graph = ph.read(file("e.tsv", 'Lee, A\t"Weird" Al\nLee, A\tNg, B\n')).graph
    assert graph.nodes.tolist() == ['"Weird" Al', "Lee, A", "Ng, B"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b,2\nb,c,0.5\n", {}),
        ("a;b;2\nb;c;0,5\n", {}),
        ("a b 2\nb c 0,5\n", {}),
        ("from,to,calls\na,b,2\nb,c,0.5\n", {"weighted": True}),
        ("from,to,weight,calls\na,b,1,2\nb,c,1,0.5\n", {"weight": "calls"}),
    ],
)
def test_weights_are_found(text, options, read, edges_of):
    data = read(text, **options)
    assert edges_of(data) == {("a", "b"): 2, ("b", "c"): 0.5}
    assert any("weighted by" in note for note in data.notes)


@pytest.mark.parametrize(("merge", "weight"), [("max", 6), ("sum", 8), ("mean", 4)])
def test_merges_are_counted(merge, weight, read, edges_of):
    data = read("from,to,weight\na,b,2\nb,a,6\nb,c,1\nb,c,2\nc,d,0\n", merge=merge)
    assert edges_of(data) == {("a", "b"): weight, ("b", "c"): 3}
    for phrase in "1 repeated edge", "1 edge listed in both directions", "1 edge of weight zero":
        assert phrase in " ".join(data.notes)


def test_direction_is_kept_on_request(read, edges_of):
    assert edges_of(read("to,from\na,b\n", directed=True)) == {("b", "a"): 1}


def test_ids_with_a_point_are_matched(read, edges_of):
    path = {("7", "8"): 1, ("8", "9"): 1}
    assert edges_of(read("from,to\n7.0,8\n8.0,9\n")) == path
    assert edges_of(read("from,to\n7.0,8\n8,9\n", "id\n7\n8\n9\n")) == path
    assert edges_of(ph.read(pd.DataFrame({"from": [7.0, 8.0], "to": [8, 9]}))) == path
    assert read("from,to\n7,8\n", "id\n7.0\n8.0\n").graph.nodes.tolist() == ["7.0", "8.0"]


def test_ids_with_a_point_stay_apart_where_both_are_nodes(read):
    assert read("from,to\n1.0,1\n1.1,1.10\n").graph.n_nodes == 4
    assert read("from,to\n1.0,1\n", "id\n1\n1.0\n").graph.to_scipy().toarray().tolist() == [[0, 1], [1, 0]]
    assert read("from,to\n1.0,1.1\n1.0,2.0\n").graph.nodes.tolist() == ["1.0", "1.1", "2.0"]


def test_ids_that_may_be_one_are_merged_or_pointed_out(read):
    data = read("from,to\nZoë,ann\nZoe\u0308,Ann\n")
    assert data.graph.nodes.tolist() == ["Ann", "Zoë", "ann"]
    assert any("'ann' and 'Ann' count as different" in note for note in data.notes)


def test_a_file_rewritten_in_place_is_read_afresh(read, edges_of):
    assert edges_of(read("a,b\nb,c\n")) != edges_of(read("a,c\nb,c\n"))
