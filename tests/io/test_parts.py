"""A table in a folder of parts, or joined from them."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import polyhop as ph
from polyhop.io import parsing

EDGES = pd.DataFrame({"from": [0], "to": [1]})
NODES = pd.DataFrame({"id": range(24), "x": np.arange(24) / 4, "team": list("ab") * 12})
WRITERS = {
    "part.{}.pq": lambda frame, path, first: frame.to_parquet(path),
    "part-{}.snappy.parquet": lambda frame, path, first: frame[
        frame.columns[:: 1 if first else -1]
    ].to_parquet(path),
    "{}_0": lambda frame, path, first: frame.to_parquet(path, index=False),
    "part-{}.csv": lambda frame, path, first: frame[frame.columns[:: 1 if first else -1]].to_csv(
        path, index=False
    ),
    "part-{}.csv.gz": lambda frame, path, first: frame.to_csv(path, index=False),
    "x{}": lambda frame, path, first: frame.to_csv(path, index=False, header=first),
    "part-{}.json": lambda frame, path, first: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_parts_come_in_the_order_of_their_numbers(name, tmp_path):
    for i in range(12):
        WRITERS[name](NODES[2 * i : 2 * i + 2].reset_index(drop=True), tmp_path / name.format(i), i == 0)
    WRITERS[name](NODES[:0], tmp_path / name.format(12), False)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-0.crc").write_bytes(b"crc\0")
    pd.testing.assert_frame_equal(ph.read(EDGES, tmp_path).features, ph.read(EDGES, NODES).features)


def test_parts_without_a_header(tmp_path, edges_of):
    (tmp_path / "part-00000.gz").write_bytes(gzip.compress(b""))
    (tmp_path / "part-00001").write_text("ann,bo\nbo,cy\n")
    (tmp_path / "part-00002").write_text("di,ed\n")
    assert set(edges_of(ph.read(tmp_path))) == {("ann", "bo"), ("bo", "cy"), ("di", "ed")}


def test_every_part_has_a_say_in_the_columns(tmp_path):
    pq.write_table(
        pa.table({"id": pa.array([0], pa.int32()), "x": [1], "note": [None]}), tmp_path / "0.parquet"
    )
    pq.write_table(pa.table({"id": [1], "x": [2.5], "note": ["new"], "age": [7]}), tmp_path / "1.parquet")
    features = ph.read(EDGES, tmp_path).features.astype(object).fillna("gap")
    assert features.to_dict("list") == {"x": [1, 2.5], "note": ["gap", "new"], "age": ["gap", 7]}


def test_partitions_are_columns(tmp_path):
    NODES.assign(team=NODES.team.map({"a": "a/b", "b": None})).to_parquet(
        tmp_path, partition_cols=["team"], index=False
    )
    data = ph.read(EDGES, tmp_path, "team")
    assert dict(zip(data.graph.nodes, data.labels, strict=True)) == {
        i: None if i % 2 else "a/b" for i in range(24)
    }


def test_a_fault_names_its_part_and_line(tmp_path, file):
    file("1.csv", "from,to\na,b\n")
    file("2.csv", "from,to\n\na,b\na,\n")
    with pytest.raises(ph.InputError, match=r"2\.csv, line 4, column 'to': the id is empty"):
        ph.read(tmp_path)


def test_what_is_not_one_table_is_refused(tmp_path, file):
    file("edges.csv", "from,to\na,b\n")
    for nodes, message in (
        ("id,age\na,1\nb,2\n", "could be a header"),
        ("id,x,y\na,1,2\n", "different tables"),
    ):
        file("nodes.csv", nodes)
        with pytest.raises(ph.InputError, match=message):
            ph.read(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ph.InputError, match="Delta table"):
        ph.read(tmp_path)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("block", [50, 1 << 20])
def test_files_joined_end_to_end(mark, block, read, monkeypatch):
    monkeypatch.setattr(parsing, "BLOCK_BYTES", block)
    monkeypatch.setattr(parsing, "BLOCK_BYTES_PER_COLUMN", 1)
    edges = "".join(f"{mark}src,dst,weight\n{i},{i + 1},2\n" for i in range(23))
    nodes = "".join(mark + NODES[at : at + 6].to_csv(index=False) for at in range(0, 24, 6))
    assert read(edges).graph.nodes.tolist() == list(range(24))
    pd.testing.assert_frame_equal(read(edges, nodes).features, ph.read(EDGES, NODES).features)
    with pytest.raises(ph.InputError, match="line 47: the node '99' is not in"):
        read(edges + "0,99,1\n", nodes)


@pytest.mark.parametrize(
    "name", ["n.parquet.gzip", "n.parquet.gz", "n.parquet.snappy", "n.gzip", "n.csv", "n"]
)
def test_parquet_under_any_name(name, tmp_path):
    NODES.to_parquet(tmp_path / name, compression="gzip")
    assert ph.read(EDGES, tmp_path / name).features.x.tolist() == NODES.x.tolist()


def test_other_typed_files(tmp_path, file):
    NODES.to_feather(tmp_path / "n.feather")
    for path in tmp_path / "n.feather", file("n.parquet.gz", gzip.compress(NODES.to_parquet())):
        assert ph.read(EDGES, path).features.x.tolist() == NODES.x.tolist()
