import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyhop as ph
from polyhop.io import write_table, writing

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@SUM(1,2)", " =1", "\t=1", "\r=1", "-cmd|' /C calc'!A0", "=A1"]
ORDINARY = ["@name", "@a.b@example.org", "-5", "+15550100", "-1.5e-3", "-Xy_9", "a=b", "007", "-", "'x"]


def rows_of(path, **options):
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline=""), **options))


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_formulas_are_escaped_and_ordinary_ids_are_not(name, separator, tmp_path):
    notes = write_table(pd.DataFrame({"=id": FORMULAS + ORDINARY, "x": -1.5}), tmp_path / name)
    first, second = zip(*rows_of(tmp_path / name, delimiter=separator), strict=True)
    assert list(first) == ["'=id", *("'" + cell for cell in FORMULAS), *ORDINARY]
    assert set(second) == {"x", "-1.5"}
    assert f"escaped {len(FORMULAS) + 1} cells" in notes[0]


def test_parquet_is_exact(tmp_path):
    frame = pd.DataFrame({"id": FORMULAS, "x": np.float32(0.1)})
    assert write_table(frame, tmp_path / "out.parquet") == ()
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)


def test_gaps_booleans_and_a_named_index(tmp_path):
    frame = pd.DataFrame(
        {"known": np.array([1, None], object), "flag": [True, False], "p": np.float32([0.1, np.nan])},
        pd.Index([2**62, 7], name="p"),
    )
    notes = write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == f"p,known,flag,p_2\n{2**62},1,True,0.1\n7,,False,\n"
    assert "'p_2'" in notes[0]


@pytest.mark.parametrize("suffix", ["csv", "CSV.GZ", "tsv.bz2", "csv.xz", "csv.zst"])
def test_many_blocks_come_back_in_order(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "BLOCK_CELLS", 1)
    x = np.random.default_rng(0).standard_normal(4321)
    write_table(pd.DataFrame({"id": range(len(x)), "x": x}), path := tmp_path / f"out.{suffix}")
    data = ph.read(pd.DataFrame({"source": [0], "target": [1]}), path)
    np.testing.assert_array_equal(data.features["x"], x)


def test_a_failure_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    (path := tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(writing, "run_tasks", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_table(pd.DataFrame({"x": [1]}), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", ["out.xlsx", "out", "out.parquet.gz", "out.csv.zip"])
def test_unknown_formats_are_refused(name, tmp_path):
    with pytest.raises(ph.InputError, match=r"\.csv, \.tsv or \.parquet"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / name)


NAMES = st.one_of(
    st.text(st.sampled_from("ab7 0.,;|\t\n\"'#%é€"), min_size=1, max_size=6),
    st.sampled_from(["NA", "nan", "007", "7", "1e3", "true", "id", "source"]),
    st.integers(-(10**20), 10**20).map(str),
).filter(lambda name: name == name.strip())


@given(
    st.lists(NAMES, min_size=2, max_size=8, unique=True),
    st.sampled_from(["csv", "tsv", "parquet"]),
    st.data(),
)
def test_written_tables_are_read_back(ids, suffix, data):
    def column(values):
        return data.draw(st.lists(values, min_size=len(ids), max_size=len(ids)))

    x, y = column(st.floats(allow_nan=False, allow_infinity=False)), column(st.none() | NAMES)
    edges = pd.DataFrame({"source": ids, "target": column(st.sampled_from(ids))})
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, f"e.{suffix}"), Path(folder, f"n.{suffix}")
        write_table(edges, paths[0])
        write_table(pd.DataFrame({"id": ids, "x": x, "y": y}), paths[1])
        found = ph.read(*paths, "y", unlabeled="", task="class", directed=True)
    assert (list(map(str, found.graph.nodes)), found.labels.tolist()) == (ids, y)
    assert found.features["x"].tolist() == x
    assert [ids[j] for j in found.graph.to_scipy().indices] == edges["target"].tolist()


@given(
    st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_edges_from_another_writer_are_read_back(edges_of, pairs, separator, encoding, quoting):
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "e.csv")).open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator, quoting=quoting).writerows([("from", "to"), *pairs])
        assert set(edges_of(ph.read(path, directed=True))) == set(pairs)
