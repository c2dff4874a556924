"""Files as other tools export them. Most hold two triangles, each with one node to label."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polyhop as ph

EXPORTS = Path(__file__).parent / "exports"


@pytest.fixture
def predict(cli, monkeypatch, tmp_path):
    def run(folder, arguments):
        monkeypatch.chdir(EXPORTS / folder)
        done = cli("predict", *shlex.split(arguments), "-o", tmp_path / "out.csv")
        return done, pd.read_csv(tmp_path / "out.csv", dtype=str) if done.code == 0 else None

    return run


@pytest.mark.parametrize(
    ("folder", "arguments", "said"),
    [
        ("times", "pay.csv --nodes acc.csv --label kind", "join 'payer' and 'payee'"),
        ("edge-ids", "tx.csv --labels known.csv", "join 'from_account' and 'to_account'"),
        ("bigquery", "edges.csv --nodes bigquery.csv --label kind", "1 date column ('seen')"),
        ("spark", "edges.csv --labels known.csv", "joined 2 parts"),
        ("spark", "merged.csv --labels known.csv", "1 repeat of the header"),
        ("spark", "edges.csv --nodes sparse_vector.parquet --label kind", "10 number columns"),
        ("r", "edges.txt --nodes meta.csv --label kind", "4 labels in 2 classes"),
        ("neo4j", "all.csv --label kind", "6 rows are nodes"),
        ("ogb", "edge.csv.gz --features node-feat.csv.gz --labels node-label.csv.gz", "6 known labels"),
        ("parquet", "edges.csv --nodes nodes.parquet.gzip --label kind", "4 known labels"),
        ("matrix", "matrix.csv --nodes nodes.csv --label kind", "an adjacency matrix"),
    ],
)
def test_two_triangles(predict, folder, arguments, said):
    done, table = predict(folder, arguments)
    assert done.code == 0, done.err
    assert "6 nodes, 6 undirected edges" in done.out
    assert said in done.out
    assert table.prediction.tolist() == [table.known_label[0]] * 3 + [table.known_label[3]] * 3


@pytest.mark.parametrize(
    "arguments", ["rel.csv --nodes users.csv", "buys.csv --nodes users_plain.csv --bipartite"]
)
def test_users_and_shops_are_numbered_apart(predict, arguments):
    done, table = predict("id-spaces", f"{arguments} --label tier")
    assert "7 nodes, 0 undirected edges, 6 links to 2 things, 1 isolated node" in done.out
    assert table.user_id.tolist() == list("1234567")
    assert table.prediction[:6].tolist() == ["gold"] * 3 + ["basic"] * 3


@pytest.mark.parametrize(
    ("folder", "arguments", "asked"),
    [
        ("id-spaces", "buys.csv --nodes users_plain.csv --label tier", "--no-bipartite; if they number"),
        (
            "unknown",
            "edgelist.csv --nodes features.csv --labels classes.csv",
            "--unlabeled unknown, or --unlabeled ''",
        ),
    ],
)
def test_what_has_two_readings_is_asked(predict, folder, arguments, asked):
    done, _ = predict(folder, arguments)
    assert (done.code, asked in done.err) == (1, True), done.err


def test_unknown_is_not_predicted(predict):
    _, table = predict(
        "unknown", "edgelist.csv --nodes features.csv --labels classes.csv --unlabeled unknown"
    )
    assert (set(table.prediction), table.known_label.count(), len(table)) == ({"1", "2"}, 42, 200)


def test_vectors_in_cells_and_masks():
    plain, masked = (
        ph.read(EXPORTS / "vectors/edges.csv", EXPORTS / "vectors" / n, "label")
        for n in ("nodes.csv", "nodes_dgl.csv")
    )
    pd.testing.assert_frame_equal(plain.features, masked.features)
    assert plain.features.iloc[0].to_dict() == {"feat[0]": 0.67, "feat[1]": -0.53, "feat[2]": -0.44}
    masks = pd.read_csv(EXPORTS / "vectors/nodes_dgl.csv")
    for part, mask in {
        "train": masks.train_mask,
        "validation": masks.val_mask,
        "test": masks.test_mask,
    }.items():
        np.testing.assert_array_equal(masked.split == part, mask)


def test_a_sparse_vector_of_spark():
    data = ph.read(EXPORTS / "spark/edges.csv", EXPORTS / "spark/sparse_vector.parquet", "kind")
    np.testing.assert_array_equal(data.features, np.eye(10)[[0, 0, 0, 7, 7, 7]])


def test_a_number_means_the_same_column_in_every_option():
    paths = EXPORTS / "numbered/edges.csv", EXPORTS / "numbered/nodes.csv"
    data = ph.read(*paths, label=2, id=1, types={3: "ignore", 5: "category"})
    assert data.features.dtypes.astype(str).to_dict() == {"age": "float64", "height": "category"}
    assert data.labels.tolist() == ["a", "a", None, "b", "b", None]


def test_prices_are_numbers():
    data = ph.read(EXPORTS / "prices/edges.csv", EXPORTS / "prices/nodes.csv", "price")
    assert data.task == "number"
    np.testing.assert_array_equal(data.labels, pd.read_csv(EXPORTS / "prices/nodes.csv").price, strict=True)
