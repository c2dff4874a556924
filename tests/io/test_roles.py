"""Which columns are the ends of the edges, and what kind of table it is at all."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import polyhop as ph

RNG = np.random.default_rng(0)
N, M = 300, 900
U, V = RNG.integers(N, size=(2, M))
COLUMNS = {
    "u": U,
    "v": V,
    "count": np.arange(M),
    "serial": 10**6 + RNG.permutation(M),
    "stars": RNG.integers(1, 6, M),
    "early": (early := RNG.integers(1, 25, M)),
    "late": early + RNG.integers(0, 5, M),
    "unix": 1_700_000_000 + 60 * np.arange(M),
    "later": 1_700_000_500 + 60 * np.arange(M),
    "day": pd.date_range("2024-01-01", periods=M, freq="h").astype(str),
    "next": pd.date_range("2024-02-01", periods=M, freq="h").astype(str),
    "money": RNG.random(M).round(3) + 0.0001,
    "word": RNG.choice(["web", "app", "shop"], M),
    "other": RNG.choice(["eur", "usd"], M),
    "third": RNG.integers(N, size=M),
    "fourth": RNG.integers(N, size=M),
}


def tables(layout, prefix):
    """An edge table from ``name=column`` pairs, and its nodes. `prefix` turns the ids into text."""
    spell = (lambda ids: prefix + pd.Series(ids).astype(str)) if prefix else pd.Series
    pairs = [own.split("=") for own in layout.split()]
    ids = ("u", "v", "third", "fourth")
    edges = pd.DataFrame({name: spell(COLUMNS[own]) if own in ids else COLUMNS[own] for name, own in pairs})
    expected = set(zip(spell(U).astype(str), spell(V).astype(str), strict=True))
    return edges, pd.DataFrame({"id": spell(np.arange(N))}), expected


@pytest.mark.parametrize("prefix", ["", "n"])
@pytest.mark.parametrize("with_nodes", [True, False])
@pytest.mark.parametrize(
    "layout",
    [
        "payer=u payee=v start=early end=late",
        "start=early end=late sender=u receiver=v",
        "debtor=u creditor=v start=unix end=later",
        "from=day to=next debtor=u creditor=v",
        "debtor=u creditor=v from=early to=late",
        "source=word target=other buyer=u seller=v",
        "tx_id=serial from_account=u to_account=v",
        "tx_id=count toAccount=v fromAccount=u",
        "tx_id=serial debtor=u creditor=v",
        "ref=serial debtor=u creditor=v",
        "start_time=day end_time=next start_station_id=u end_station_id=v",
        "src_port=stars dst_port=early src_ip=u dst_ip=v",
        "created=day cost=money a=u b=v",
        "step=early type=word amount=money nameOrig=u nameDest=v",
        "a=u b=v stars=stars",
        "a=u b=v via=word",
        "source=u target=v approver=third",
        "txId1=u txId2=v seen=early",
        "gene_a=u gene_b=v paper=third",
        "user=u friend=v since=unix",
        "account_key=u payee=v x=stars y=early",
    ],
)
def test_the_ends_are_the_columns_that_hold_nodes(layout, with_nodes, prefix, edges_of, tmp_path):
    edges, nodes, expected = tables(layout, prefix)
    edges.to_csv(tmp_path / "e.csv", index=False)
    try:
        found = [
            ph.read(source, nodes if with_nodes else None, directed=True)
            for source in (edges, tmp_path / "e.csv")
        ]
    except ph.InputError as error:
        # Only numbers, with no node table to hold them against, may leave a doubt.
        assert (with_nodes, prefix, "could join" in str(error)) == (False, "", True), error  # noqa: PT017
        return
    assert set(edges_of(found[0])) == set(edges_of(found[1])) == expected
    graph = ph.Graph(edges, nodes.id if with_nodes else None)
    assert graph.n_edges == len({frozenset(pair) for pair in expected})


@pytest.mark.parametrize("prefix", ["", "n"])
@pytest.mark.parametrize(
    ("layout", "readings"),
    [
        ("debtor=u creditor=v broker=third", "'debtor' and 'creditor', or 'debtor' and 'broker'"),
        ("sender=u receiver=v from=third to=fourth", "'from' and 'to', or 'sender' and 'receiver'"),
    ],
)
def test_two_pairs_that_hold_nodes_need_a_choice(layout, readings, prefix, edges_of):
    edges, nodes, expected = tables(layout, prefix)
    with pytest.raises(ph.InputError, match=f"could join {readings}.*source="):
        ph.read(edges, nodes)
    assert set(edges_of(ph.read(edges, nodes, source=1, target=2, directed=True))) == expected


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ("0 1 3\n1 2 1\n2 3 2\n3 0 3\n", {("0", "1"): 3, ("1", "2"): 1, ("2", "3"): 2, ("0", "3"): 3}),
        (
            "a,likes,b\nb,knows,c\nc,likes,d\nd,likes,b\n",
            {("a", "b"): 1, ("b", "c"): 1, ("c", "d"): 1, ("b", "d"): 1},
        ),
    ],
)
def test_columns_without_names(edges, expected, read, edges_of):
    assert edges_of(read(edges, edges_header=0)) == expected


@pytest.mark.parametrize(
    "layout", ["one=u two=v seen=unix", "node1=u node2=v n=third", "ref=serial one=u two=v"]
)
def test_numbers_that_share_their_values_need_no_node_table(layout, edges_of):
    edges, _, expected = tables(layout, "")
    assert set(edges_of(ph.read(edges, directed=True))) == expected


def test_a_column_of_nodes_is_an_end_whatever_its_name(edges_of):
    edges, nodes, expected = tables("subject=u predicate=word value=v", "n")
    assert set(edges_of(ph.read(edges, nodes, directed=True))) == expected


@pytest.mark.parametrize("header", ["lender,borrower,start,end", "start,end,lender,borrower"])
def test_times_that_could_be_nodes_are_asked_about(header, read):
    with pytest.raises(ph.InputError, match="could join 'start' and 'end', or 'lender' and 'borrower'"):
        read(f"{header}\n1,2,1,3\n2,3,2,3\n1,3,1,2\n", "id\n1\n2\n3\n")


def test_a_leading_column_of_edge_ids_is_no_weight(read, edges_of):
    assert edges_of(read("901,1,2\n902,2,3\n903,1,3\n904,3,4\n")) == dict.fromkeys(
        [*map(tuple, ["12", "23", "13", "34"])], 1
    )


def test_an_end_that_the_node_table_does_not_name_may_be_another_kind(read):
    with pytest.raises(ph.InputError, match="'2' is in both 'author' and 'paper'"):
        read("author,paper\n1,2\n2,2\n", "author_id\n1\n2\n")


BUYS = "1,6\n2,6\n3,2\n"


@pytest.mark.parametrize(
    "header", ["user_id,item_id", "userId,movieId", "customer,store", "author_id,paper_id"]
)
def test_numbers_of_two_kinds_are_not_taken_for_one(header, read, rows_of):
    with pytest.raises(ph.InputError, match=r"'2' is in both.*bipartite=False.*bipartite=True"):
        read(f"{header}\n{BUYS}")
    data = read(f"{header}\n{BUYS}", bipartite=True)
    assert rows_of(data) == {"edges": [(1, 6), (2, 6), (3, 2)]}
    assert (data.graph.nodes.tolist(), data.graph.n_edges) == ([1, 2, 3], 0)
    assert read(f"{header}\n{BUYS}", bipartite=False).graph.n_nodes == 4


@pytest.mark.parametrize(
    "header",
    [
        "user_id,friend_id",
        "follower_id,followee_id",
        "paper_id,cited_paper_id",
        "id_1,id_2",
        "a,b",
        ":START_ID(U),:END_ID(U)",
    ],
)
def test_numbers_of_one_kind_are_not_asked_about(header, read):
    assert read(f"{header}\n{BUYS}", edges_header=1).graph.nodes.tolist() == [1, 2, 3, 6]


def test_the_node_table_may_describe_either_end(read, rows_of, file):
    edges = ":START_ID(User),:END_ID(Shop)\n1,2\n2,2\n2,1\n"
    data = read(edges, "key:ID(Shop),x,y\n2,0.5,a\n1,1.5,b\n", label="y", directed=True)
    assert rows_of(data) == {"edges": [(2, 1), (2, 2), (1, 2)]}
    assert (data.graph.nodes.tolist(), data.labels.tolist()) == ([2, 1], ["a", "b"])
    labeled = read(
        "user_id,item_id\n1,2\n2,1\n", labels=file("y.csv", "item_id,y\n1,a\n3,b\n"), bipartite=True
    )
    assert dict(zip(labeled.graph.nodes, labeled.labels, strict=True)) == {1: "a", 2: None, 3: "b"}
    with pytest.raises(ph.InputError, match=r"'Shop'.*'User'"):
        read(":START_ID(Shop),:END_ID(Shop)\n1,2\n", "key:ID(User)\n1\n2\n")


def test_nodes_that_only_an_edge_names_get_no_row(cli, file):
    edges, nodes = (
        file("e.csv", "from,to\n1,d1\n2,d1\n3,d2\n4,d2\n"),
        file("n.csv", "id,y\n4,\n3,b\n2,\n1,a\n"),
    )
    assert (
        cli("predict", edges, "--nodes", nodes, "--label", "y", "--unknown", "add", "-o", "o.parquet").code
        == 0
    )
    table = pd.read_parquet("o.parquet")
    assert (table.id.tolist(), table.known_label.fillna("").tolist()) == ([4, 3, 2, 1], ["", "b", "", "a"])


GRAPH = nx.DiGraph([("a", "b", {"weight": 2}), ("b", "c", {"weight": 0.5}), ("d", "a", {"weight": 1})])
MATRIX = nx.to_pandas_adjacency(GRAPH)


@pytest.mark.parametrize(
    "text",
    [
        MATRIX.to_csv(),
        MATRIX.to_csv(index=False),
        MATRIX.iloc[::-1].to_csv(),
        MATRIX.rename_axis("name").to_csv(sep=";", decimal=","),
        MATRIX.where(MATRIX > 0).to_csv(),
        MATRIX.to_csv(sep=" ", quoting=2, index_label=False),
        MATRIX.to_csv(sep="\t", index_label=False),
    ],
)
@pytest.mark.parametrize("nodes", [None, "id\nd\nc\nb\na\n"])
def test_an_adjacency_matrix_with_names(text, nodes, read, edges_of):
    assert edges_of(read(text, nodes)) == nx.get_edge_attributes(GRAPH, "weight")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index": False},
        {"index": False, "header": False},
        {"index": False, "header": False, "float_format": "%.18e"},
    ],
)
def test_an_adjacency_matrix_of_numbered_nodes(options, read):
    text = pd.DataFrame(MATRIX.to_numpy()).to_csv(**options)
    np.testing.assert_array_equal(read(text).graph.to_scipy().toarray(), MATRIX)


def test_an_adjacency_matrix_in_a_frame_or_a_sheet(edges_of, tmp_path):
    MATRIX.to_excel(tmp_path / "m.xlsx")
    assert (
        edges_of(ph.read(MATRIX))
        == edges_of(ph.read(tmp_path / "m.xlsx"))
        == nx.get_edge_attributes(GRAPH, "weight")
    )


def test_a_table_of_nodes_by_things_is_no_list_of_edges(read):
    text = pd.DataFrame(RNG.integers(2, size=(9, 4)), list("abcdefghi"), list("wxyz")).to_csv()
    with pytest.raises(ph.InputError, match="could join"):
        read(text)


def test_nodes_and_edges_in_one_file_of_json(file, edges_of):
    nodes = [
        {"type": "node", "id": str(i), "labels": ["P"], "properties": {"age": i, "kind": k}}
        for i, k in enumerate("aab")
    ]
    links = [{"type": "relationship", "id": "0", "label": "KNOWS", "start": {"id": "2"}, "end": {"id": "0"}}]
    data = ph.read(file("all.json", "\n".join(map(json.dumps, nodes + links))), label="kind", directed=True)
    assert (edges_of(data), data.labels.tolist()) == ({("2", "0"): 1}, list("aab"))
    assert data.features["properties.age"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("quote", ['"', ""])
@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_tables_as_r_writes_them(quote, separator, file, edges_of):
    def written(text):
        return text.replace("'", quote).replace(" ", separator)

    edges = file("e.txt", written("'p' 'q' 'weight'\n'1' 'a' 'b' 2\n'2' 'b' 'c' 0.5\n"))
    nodes = file("n.txt", written("'size' 'kind'\n'c' 1 'x'\n'b' NA NA\n'a' 3 'y'\n"))
    if not quote:
        with pytest.raises(ph.InputError, match="'NA' could be a label"):
            ph.read(edges, nodes, "kind")
    data = ph.read(edges, nodes, "kind", unlabeled=None if quote else "NA")
    assert (edges_of(data), data.labels.tolist()) == ({("a", "b"): 2, ("b", "c"): 0.5}, ["x", None, "y"])
    np.testing.assert_array_equal(data.features["size"], [1, np.nan, 3])


def test_na_in_quotes_is_text_where_na_without_them_is_not(read):
    data = read('"from","to"\n"NA","EU"\n', '"id","y"\n"NA","NA"\n"EU",NA\n"AS","x NA"\n', label="y")
    assert (data.graph.nodes.tolist(), data.labels.tolist()) == (["NA", "EU", "AS"], ["NA", None, "x NA"])


def test_rows_without_ids_are_nodes_from_zero(read, file):
    features, labels = file("x.csv", "0,3\n1,3\n1,5\n0,5\n"), file("y.csv", "1\nnan\n0\n0\n")
    for nodes in None, "id\n0\n1\n2\n3\n":
        data = read("1,2\n2,1\n", nodes, features=features, labels=labels, unlabeled="nan")
        np.testing.assert_array_equal(data.features, [[0, 3], [1, 3], [1, 5], [0, 5]])
        assert (data.graph.isolated.tolist(), data.labels.tolist()) == (
            [True, False, False, True],
            ["1", None, "0", "0"],
        )
    assert read("0,1\n1,3\n", labels=labels, unlabeled="nan").graph.nodes.tolist() == [0, 1, 2, 3]


def test_a_table_of_features_with_ids_is_joined_by_them(read, file):
    data = read("0,1\n1,2\n", features=file("x.csv", "2,0.5\n0,1.5\n1,2.5\n"))
    assert data.features["column 2"].to_dict() == {2: 0.5, 0: 1.5, 1: 2.5}
    with pytest.raises(ph.InputError, match="give it as `nodes=`"):
        read("0,1\n", "id\n0\n1\n", features=file("x.csv", "id,x\n1,0.5\n0,1.5\n"))


def test_an_empty_column_keeps_its_number(read):
    data = read("a,b\nb,c\n", "a,,1,7\nb,,2,8\nc,,3,9\n", types={"3": "ignore"})
    assert data.features.to_dict("list") == {"column 4": [7, 8, 9]}
