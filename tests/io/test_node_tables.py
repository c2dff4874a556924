import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp

import polyhop as ph
from polyhop.features import Encoder

EDGES = "source,target\na,b\nb,c\n"


def said(data, phrase):
    return any(phrase in note for note in data.notes)


def test_rows_keep_the_order_of_the_node_table(read):
    data = read("10,20\n20,30\n", "id,x\n30,4\n10,1\n20,2\n")
    assert data.graph.nodes.tolist() == [30, 10, 20]
    hop = np.ravel(ph.propagate(data.graph, data.features, depth=1))
    np.testing.assert_allclose(hop, [2.816497, 1.316497, 2.707908], atol=1e-6)


def test_the_id_column_is_the_one_that_the_edges_use(read):
    data = read("from,to\n0,1\n1,2\n", "id,days,new_id\n701,5,2\n702,5,0\n703,9,1\n")
    assert (data.id_column, data.graph.nodes.tolist(), list(data.features)) == ("new_id", [2, 0, 1], ["days"])
    assert said(data, "left out 'id'")


def test_two_columns_that_could_be_the_ids_need_a_choice(read):
    nodes = "id,new_id\n0,2\n1,0\n2,1\n"
    with pytest.raises(ph.InputError, match="'id', 'new_id' each hold all the ids"):
        read("0,1\n1,2\n", nodes)
    assert read("0,1\n1,2\n", nodes, id="new_id").graph.nodes.tolist() == [2, 0, 1]


def test_a_faulty_id_is_not_hidden_by_a_column_that_fits_by_chance(read):
    with pytest.raises(ph.InputError, match="the node '3' is not in"):
        read("0,1\n2,3\n", "id,rank\n0,3\n1,2\n2,1\n33,0\n")


def test_saved_row_numbers_are_neither_ids_nor_features(read):
    data = read("0,1\n1,2\n", ",person,x\n0,2,5\n1,0,5\n2,1,6\n")
    assert (data.id_column, list(data.features)) == ("person", ["x"])


def test_a_node_table_without_a_header(read):
    data = read(EDGES, "a,1,red\nb,2,\nc,4,red\n", label="3")
    assert (data.labels.tolist(), data.features["column 2"].tolist()) == (["red", None, "red"], [1, 2, 4])


def test_unknown_endpoints_follow_the_policy(read):
    edges, nodes = "source,target\na,b\nb,zz\n", "id,x,paid,kind,y\na,1,true,u,p\nb,2,false,v,q\n"
    with pytest.raises(ph.InputError, match="line 3: the node 'zz' is not in nodes"):
        read(edges, nodes)
    dropped, added = (read(edges, nodes, label="y", unknown=policy) for policy in ("drop", "add"))
    assert (dropped.graph.n_nodes, dropped.graph.n_edges, said(dropped, "Dropped 1 edge")) == (2, 1, True)
    assert (added.graph.n_nodes, added.graph.n_edges, said(added, "Added 1 id")) == (3, 2, True)
    assert added.labels.tolist() == ["p", "q", None]
    assert added.features.loc["zz"].isna().all()


def test_labels_that_look_missing_are_classes_until_declared(read):
    edges, nodes = "0,1\n1,2\n", "id,region\n0,NA\n1,EU\n2,\n3,NA\n4,EU\n"
    data = read(edges, nodes, label="region")
    assert data.labels.tolist() == ["NA", "EU", None, "NA", "EU"]
    assert said(data, "'NA' counts as a class")
    data = read(edges, nodes, label="region", unlabeled="NA")
    assert data.labels.tolist() == [None, "EU", None, None, "EU"]
    with pytest.raises(ph.InputError, match="class"):
        ph.PolyGNN().fit(data.features, data.labels, graph=data.graph)


def test_minus_one_needs_a_decision_only_without_empty_cells(read):
    nodes = "id,y\na,-1\nb,1\nc,0\n"
    with pytest.raises(ph.InputError, match="unlabeled="):
        read(EDGES, nodes, label="y")
    assert read(EDGES, nodes, label="y", unlabeled=-1).labels.tolist() == [None, "1", "0"]
    assert read(EDGES, nodes, label="y", unlabeled="").labels.tolist() == ["-1", "1", "0"]
    assert read(EDGES, nodes + "d,\n", label="y").labels.tolist() == ["-1", "1", "0", None]


@pytest.mark.parametrize("values", [[1, None, 10], [True, None, False], [0.5, None, 1.5], ["1", None, "01"]])
def test_labels_from_a_frame_keep_their_type(values, file):
    labels = ph.read(
        file("e.csv", EDGES), pd.DataFrame({"id": list("abc"), "y": values}), "y", task="class"
    ).labels
    assert [(type(label), label) for label in labels] == [(type(value), value) for value in values]


def test_labels_in_a_file_of_their_own(read, file):
    labels = file("labels.csv", "paper,topic,fold\nc,y,test\na,x,Train\n")
    data = read(EDGES, "id,topic,size\na,x,1\nb,,2\nc,y,3\n", labels=labels, split="fold")
    assert (data.labels.tolist(), data.split.tolist()) == (["x", None, "y"], ["train", "", "test"])
    assert list(data.features) == ["size"]
    alone = read(EDGES, labels=file("labels.txt", "c y\nlone y\na x\n"), labels_header=0)
    assert dict(zip(alone.graph.nodes, alone.labels, strict=True)) == {
        "a": "x",
        "b": None,
        "c": "y",
        "lone": "y",
    }
    with pytest.raises(ph.InputError, match="line 3: found 1 id not in the graph, such as 'zz'"):
        read(EDGES, "id\na\nb\nc\n", labels=file("labels.csv", "id,y\na,x\nzz,y\n"))


def test_labels_as_an_array_or_a_series(read):
    assert read("0,1\n1,2\n", labels=np.array([0, -1, 1])).labels.tolist() == [0, None, 1]
    assert read(EDGES, labels=pd.Series({"c": "x", "a": "y"})).labels.tolist() == ["y", None, "x"]
    with pytest.raises(ph.InputError, match="has no ids"):
        read(EDGES, labels=np.array([0, 1, 1]))


def test_a_split_column_is_no_feature(read):
    data = read(EDGES, "id,y,part\na,p,train\nb,q,VAL\nc,p,test\nd,,\n", label="y", split="part")
    assert (data.split.tolist(), data.features) == (["train", "validation", "test", ""], None)


def test_features_as_arrays(read, file, tmp_path):
    X = np.arange(8, dtype=np.float32).reshape(4, 2)
    np.save(tmp_path / "x.npy", X)
    sp.save_npz(tmp_path / "x.npz", sp.coo_array(X))
    dense = ph.read(file("e.csv", "2,0\n0,1\n"), tmp_path / "x.npy")
    assert (dense.graph.nodes.tolist(), dense.features.dtype) == ([0, 1, 2, 3], np.float32)
    sparse = read(EDGES, "id,other\nd,1\nc,2\nb,3\na,4\n", features=tmp_path / "x.npz")
    np.testing.assert_array_equal(sparse.features.toarray(), X)
    assert said(sparse, "left out 'other'")
    with pytest.raises(ph.InputError, match="features have no ids"):
        read(EDGES, features=X[:3])
    with pytest.raises(ph.InputError, match="4 rows, but there are 3 nodes"):
        read(EDGES, "id\na\nb\nc\n", features=X)


def test_list_columns_are_embeddings(file, tmp_path):
    vectors = pa.array([[1, 2], None, [5, 6]], pa.list_(pa.float32()))
    pq.write_table(pa.table({"id": list("abc"), "v": vectors}), path := tmp_path / "n.parquet")
    data = ph.read(file("e.csv", EDGES), path)
    np.testing.assert_array_equal(data.features, np.float32([[1, 2], [np.nan, np.nan], [5, 6]]), strict=True)
    assert ph.read(tmp_path / "e.csv", path, types={"v": "ignore"}).features is None
    with pytest.raises(ph.InputError, match="row 2, column 'v': the list has 1 value"):
        ph.read(tmp_path / "e.csv", pd.DataFrame({"id": list("abc"), "v": [[1.0, 2], [1.0], [3.0, 4]]}))


def test_each_column_is_used_or_mentioned(read):
    rows = (f"{i},some words {i},{9000 + i},0{i % 3}1,,{i % 4},{i / 7 + 0.01}\n" for i in range(40))
    nodes = "id,bio,account_id,zip,blank,grade,id_score\n" + "".join(rows)
    data = read("0,1\n1,2\n", nodes)
    assert data.plan["nodes"]["columns"]["bio"] == "text"
    assert data.features.drop(columns="bio").dtypes.astype(str).to_dict() == {
        "zip": "category",
        "grade": "float64",
        "id_score": "float64",
    }
    assert said(data, "left out 'account_id' as ids")
    assert said(data, "left out 'blank' as empty")
    forced = read("0,1\n1,2\n", nodes, types={"BIO": "category", "zip": "number", "grade": "ignore"}).features
    assert (len(forced["bio"].cat.categories), forced["zip"].max(), "grade" in forced) == (40, 21, False)


def test_categories_of_a_frame_stay_categories(file):
    nodes = pd.DataFrame(
        {"id": list("abc"), "band": pd.cut([1, 2, 9], [0, 5, 10]), "code": pd.Categorical([7, 8, 7])}
    )
    features = ph.read(file("e.csv", EDGES), nodes).features
    assert features.to_dict("list") == {"band": ["(0, 5]", "(0, 5]", "(5, 10]"], "code": ["7", "8", "7"]}


def test_repeated_column_names_are_told_apart(read):
    data = read(EDGES, "id,x,x\na,1,2\nb,3,4\nc,5,6\n")
    assert (list(data.features), said(data, "'x_2'")) == (["x", "x_2"], True)


def test_values_typed_in_two_ways_are_pointed_out(read):
    assert said(read(EDGES, "id,y\na,Red\nb,red\nc,blue\n", label="y"), "'Red' and 'red' count as different")


def test_gaps_are_filled_and_flagged(read):
    data = read(EDGES, "id,x,same\na,1,7\nb,,7\nc,5,7\n")
    encoder, X = Encoder.fit_transform(data.features, scale=False)
    hop = dict(
        zip(encoder.names, ph.propagate(data.graph, X, depth=1, operator="raw").T.tolist(), strict=True)
    )
    assert (hop["x"], hop["x_missing"]) == ([3, 6, 3], [1, 0, 1])


def test_a_new_table_is_read_with_the_types_of_a_model(read):
    columns = {"size": "number", "code": "category", "joined": "number", "note": "category"}
    nodes = "NOTE,y,extra,Code,id,joined,size\n,1.0,x,7,a,1970-01-03,\n,,y,8,b,,\n,1.0,z,7,c,,\n"
    data = read(EDGES, nodes, label="y", columns=columns, classes=[0, 1])
    assert list(data.features) == list(columns)
    assert (data.features["code"].tolist(), data.features["joined"].iloc[0]) == (["7", "8", "7"], 2)
    assert data.labels.tolist() == [1, None, 1]
    assert read(EDGES, "id,y\na,\nb,\nc,\n", label="y", columns={}).labels.tolist() == [None] * 3
    with pytest.raises(ph.InputError, match="lacks 1 column that the model needs: 'age'"):
        read(EDGES, nodes, columns={"age": "number"})
    with pytest.raises(ph.InputError, match="line 2, column 'extra': 'x' is not a number"):
        read(EDGES, nodes, columns={"extra": "number"})


@pytest.mark.parametrize(
    ("cells", "option", "answers"),
    [
        (["1,200", "5", "3,500"], "decimal", {".": 1200, ",": 1.2}),
        (["1.200", "5", "3.500"], "decimal", {".": 1.2, ",": 1200}),
        (["01/02/1970", "03/04/1970", ""], "dates", {"day-first": 31, "month-first": 1}),
    ],
)
def test_ambiguous_values_need_a_decision(cells, option, answers, read):
    nodes = "id;x\n" + "".join(f"{node};{cell}\n" for node, cell in zip("abc", cells, strict=True))
    with pytest.raises(ph.InputError, match=f"{cells[0]}.*{option}="):
        read(EDGES, nodes)
    for choice, value in answers.items():
        assert read(EDGES, nodes, **{option: choice}).features["x"].iloc[0] == value


def test_published_tables(public_data):
    twitch, cora = public_data / "tables/twitch", public_data / "tables/cora"
    data = ph.read(twitch / "musae_ENGB_edges.csv", twitch / "musae_ENGB_target.csv", "mature")
    assert (data.id_column, data.graph.n_edges, list(data.features)) == (
        "new_id",
        35324,
        ["days", "views", "partner"],
    )
    data = ph.read(cora / "edges.csv", cora / "nodes.csv.gz", "topic")
    assert (data.features.shape, data.graph.n_edges, pd.notna(data.labels).sum()) == ((2708, 1433), 5278, 640)
