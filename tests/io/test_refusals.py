"""Bad input gives one message that names the place and the cause."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import polyhop as ph
from polyhop.dataset import MAX_CLASSES
from polyhop.tables import limits

EDGES = "source,target\na,b\nb,c\n"
WEIGHTED = "source,target,weight\nb,c,1\n\na,b,{}\n"
NUMBERS = "id,x\na,1.5\nb,2.5\nc,{}\n"


@pytest.mark.parametrize(
    ("edges", "nodes", "options", "message"),
    [
        ("", None, {}, "is empty"),
        ("\n# only a comment\n", None, {}, "has no rows"),
        ("source,target\n", None, {}, "has no edges"),
        ("a\nb\n", None, {}, "an edge needs two"),
        ("3,1,0,2,1\n" * 5, None, {}, "adjacency matrix"),
        (EDGES, "id,y\na,red\nb,x\nc,x\n", {"label": "red"}, "no label column 'red'"),
        (EDGES + "c\nd,e\n", None, {}, "line 4: found 1 cell where the header has 2"),
        (EDGES + "\nc,d,e\n", None, {}, "line 5: found 3 cells"),
        ("1,2\n" * 5 + "1,2,3\n" * 30, None, {}, "line 6: found 3 cells where the first row has 2"),
        ("a,b\n" * 5 + "a,b,3\n" * 30, None, {}, "line 6: found 3 cells"),
        ("1\n2,3\n3,4\n", None, {}, "line 2: found 2 cells"),
        ("source,target\n" + "a,b,c\n" * 9, None, {}, "line 2: found 3 cells"),
        (EDGES + 'c,"d\ne,f\n', None, {}, "line 4: a quote is not closed"),
        (EDGES + "c,\n", None, {}, "line 4, column 'target': the id is empty"),
        (EDGES + "\n ,c\n", None, {}, "line 5, column 'source': the id is empty"),
        ("```\n" + EDGES + "```\n", None, {}, "code fence"),
        (WEIGHTED.format(-3), None, {}, "line 4.*from 'a' to 'b' has the weight '-3'"),
        (WEIGHTED.format("nan"), None, {}, "line 4.*'nan'"),
        (WEIGHTED.format("inf"), None, {}, "line 4.*'inf'"),
        (WEIGHTED.format(""), None, {}, "line 4.*no weight"),
        (WEIGHTED.format("high"), None, {}, "line 4.*'high' is not a number"),
        (EDGES, None, {"weighted": True}, "weight="),
        (EDGES, None, {"source": "target", "target": "target"}, "both 'target'"),
        (EDGES, None, {"label": "y"}, "No table has the column 'y'"),
        (EDGES, None, {"unknown": "skip"}, "unknown must be one of"),
        (EDGES, None, {"encoding": "nonsense"}, "encoding 'nonsense'"),
        (EDGES, None, {"separator": "::"}, "one character"),
        (EDGES, "id,x\n", {}, "has no rows"),
        (EDGES, "id,topic\na,x\nb,y\nc,x\n", {"label": "topik"}, "Did you mean 'topic'"),
        (EDGES, "id,y,y\na,1,1\nb,2,2\nc,1,1\n", {"label": "y"}, "2 columns called 'y'"),
        (EDGES, "id\na\nb\nc\n", {"label": "id"}, "holds the ids"),
        (EDGES, "id\na\nb\nc\n\nb\n", {}, "line 6.*'b' is repeated from line 3"),
        (EDGES, "id,x\na,1\nb,1\nc,1\n,1\n", {}, "line 5.*the id is empty"),
        (EDGES, "id,x\na,1\nb,1\nc,1\nTotal,3\n", {}, "line 5.*row of totals"),
        (EDGES, "id\nx\ny\n", {}, "no column holds the ids"),
        (EDGES, "id\nA\nb\nc\n", {}, "differs from 'A' only in letter case"),
        ("7,8\n8,9\n", "id\n007\n8\n9\n", {}, "'007' only in leading zeros"),
        ("8,123456789012345678\n", "id\n8\n1.23457E+17\n", {}, "spreadsheet seems to have rounded"),
        ("1,2\n2,3\n", "x\n0.5\n0.5\n0.7\n0.1\n", {}, "no column holds the ids"),
        (EDGES, NUMBERS.format("about 3"), {}, "line 4, column 'x': 'about 3' is not a number"),
        (EDGES, NUMBERS.format("inf"), {}, "line 4, column 'x': 'inf' is not finite"),
        (EDGES, NUMBERS.format('"3,5"'), {}, "line 4.*decimal mark"),
        (EDGES, "id,x\na,2020-01-01\nb,2020-02-31\nc,\n", {}, "line 3.*is no date"),
        (EDGES, "id,x\na,train\nb,holdout\nc,\n", {"split": "x"}, "line 3.*'holdout'"),
        (EDGES, NUMBERS.format(1), {"types": {"x": "float"}}, "number, category, text, date, ignore"),
    ],
)
def test_faulty_tables(edges, nodes, options, message, read):
    with pytest.raises(ph.InputError, match=message):
        read(edges, nodes, **options)


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


def workbook_with(cell):
    """A table of edges whose last cell is moved to `cell`, though the sheet declares no more than it did."""
    buffer = io.BytesIO()
    pd.DataFrame({"source": ["a"], "target": ["b"]}).to_excel(original := io.BytesIO(), index=False)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'r="B2"', b'r="%s"' % cell))
    return buffer.getvalue()


def ods_with_stray_cell():
    value = '<table:table-cell office:value-type="float" office:value="1"/>'
    gap = '<table:table-row table:number-rows-repeated="900000"><table:table-cell/></table:table-row>'
    last = f'<table:table-row><table:table-cell table:number-columns-repeated="90"/>{value}</table:table-row>'
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as book:
        book.writestr("content.xml", f"<table:table><table:table-row>{value}</table:table-row>{gap}{last}")
    return buffer.getvalue()


MTX = "%%MatrixMarket matrix coordinate real general\n"
GRAPHML = '<graphml><graph edgedefault="undirected"><node id="a"/>{}</graph></graphml>'
OUT_OF_RANGE = {"format": "csr", "shape": [2, 2], "data": [1.0], "indices": [9], "indptr": [0, 1, 1]}
FILES = {
    "text.parquet": (lambda: "a,b\n" * 9, "cannot be read as Parquet"),
    "text.xlsx": (lambda: "a,b\n", "cannot be read as a workbook"),
    "text.npy": (lambda: "a,b\n", "numpy.save did not write it"),
    "text.csv.gz": (lambda: "a,b\n", "cannot be read as text"),
    "text.gml": (lambda: "a,b\n", "cannot be read as GML"),
    "text.mtx": (lambda: "a,b\n", "cannot be read as Matrix Market"),
    "workbook.csv": (lambda: workbook_with(b"B2"), "extension of its format"),
    "graph.pkl": (lambda: "x", "is a pickle"),
    "objects.npy": (lambda: saved(np.save, np.array([{}])), "Object arrays cannot be loaded"),
    "other.npz": (lambda: saved(np.savez, x=[1]), "holds the arrays 'x'"),
    "indices.npz": (lambda: saved(np.savez, **OUT_OF_RANGE), "cannot be read"),
    "pairs.npz": (lambda: saved(np.savez, edges=[[0, 5]], node_labels=[0, 1]), "nodes 0 to 5"),
    "cut.jsonl": (lambda: '{"source": 1, "target": 2}\n{"source": 1,', "line 2: not valid JSON"),
    "lists.jsonl": (lambda: "[1, 2]\n", "line 1: found"),
    "cut.graphml": (lambda: GRAPHML[:40], "cannot be read as GraphML"),
    "twice.graphml": (lambda: GRAPHML.format('<node id="a"/>'), "'a' is repeated"),
    "loose.graphml": (lambda: GRAPHML.format('<edge source="a" target="z"/>'), "'z' is not declared"),
    "nested.graphml": (lambda: GRAPHML.format('<node id="b"><graph/></node>'), "nests graphs"),
    "negative.mtx": (lambda: MTX + "2 2 1\n1 2 -1\n", "weighted=False"),
    "oblong.mtx": (lambda: MTX + "2 3 1\n1 2 1\n", "square"),
    "cut.mtx": (lambda: MTX + "2 2 3\n1 2 1\n", "cannot be read"),
    # Past the limits
    "wide.csv": (lambda: "x," * limits.MAX_COLUMNS + "x\n", "columns; the limit is"),
    "long.csv": (lambda: "a," + "x" * limits.MAX_LINE_BYTES + "\n", "line of more than"),
    "long.csv.gz": (lambda: gzip.compress(b"x" * (1 << 20)) * 4000, "line of more than"),
    "deep.jsonl": (lambda: '{"a":' * 100 + "1" + "}" * 100, "deep"),
    "deeper.jsonl": (lambda: "[" * 100_000, "deep"),
    "deep.gml": (lambda: "graph [" + "a [" * 100_000, "cannot be read"),
    "fields.jsonl": (lambda: "".join(f'{{"{i}": 1}}\n' for i in range(20_000)), "empty cells; the limit"),
    "rows.mtx": (lambda: MTX + "2000000000 2000000000 1\n1 2 1\n", "the limit is"),
    "entries.mtx": (lambda: MTX + "9 9 99999999999\n1 2 1\n", "declares 99,999,999,999 entries"),
    "rows.npz": (lambda: saved(sp.save_npz, sp.coo_array((10**10, 10**10))), "the limit is"),
    "cells.xlsx": (lambda: workbook_with(b"XFD1048576"), "cells; the limit is"),
    "stray.ods": (ods_with_stray_cell, "cells; the limit is"),
    "stray.xlsx": (lambda: workbook_with(b"CQ1000000"), "cells; the limit is"),
}


@pytest.mark.parametrize("name", FILES)
def test_faulty_files(name, file):
    content, message = FILES[name]
    with pytest.raises(ph.InputError, match=message) as refusal:
        ph.read(file(name, content()))
    assert name in str(refusal.value)


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(ph.InputError, match="does not exist"):
        ph.read(tmp_path / "absent.csv")
    with pytest.raises(ph.InputError, match="is a folder"):
        ph.read(tmp_path)


def test_too_many_classes(read):
    nodes = "id,y\n" + "".join(f"{i},c{i}\n" for i in range(MAX_CLASSES + 1))
    with pytest.raises(ph.InputError, match="distinct labels; the limit is"):
        read("0,1\n", nodes, label="y")


def test_ids_that_a_float_has_rounded():
    with pytest.raises(ph.InputError, match=r"row 2.*stored as a float"):
        ph.read(pd.DataFrame({"source": [1.0, 2.0**60], "target": [2, 3]}))


def test_several_labels_for_a_node(file):
    with pytest.raises(ph.InputError, match="several labels"):
        ph.read(
            file("e.csv", EDGES), pd.DataFrame({"id": list("abc"), "y": [[0, 1], [1], []]}), "y", task="class"
        )
