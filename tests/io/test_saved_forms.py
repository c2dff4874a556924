"""A table gives the same result however it was saved."""

import bz2
import gzip
import io
import json
import lzma
import os
import threading
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import polyhop as ph

EDGES = "source,target,weight\n007,7,1.5\n7,NA,2\nNA,Zoë,1200.25\n"
NODES = (
    "id,age,score,joined,city,paid,team\n"
    "7,31,1.5,2021-03-14,Zürich,true,red\n"
    "007,1200,2500.25,2020-01-02,Paris,false,blue\n"
    "NA,,0.125,2019-12-31,Paris,true,\n"
    "Zoë,5,-3,,São Paulo,false,red\n"
)


def days(*parts):
    return (date(*parts) - date(1970, 1, 1)).days


def check(data, edges_of):
    assert data.graph.nodes.tolist() == data.features.index.tolist() == ["7", "007", "NA", "Zoë"]
    assert edges_of(data) == {("007", "7"): 1.5, ("7", "NA"): 2, ("NA", "Zoë"): 1200.25}
    assert data.labels.tolist() == ["red", "blue", None, "red"]
    features = data.features.rename(columns=str.lower)
    assert sorted(features) == ["age", "city", "joined", "paid", "score"]
    np.testing.assert_array_equal(features["age"], [31, 1200, np.nan, 5])
    np.testing.assert_array_equal(features["score"], [1.5, 2500.25, 0.125, -3])
    np.testing.assert_array_equal(
        features["joined"], [days(2021, 3, 14), days(2020, 1, 2), days(2019, 12, 31), np.nan]
    )
    assert features["city"].tolist() == ["Zürich", "Paris", "Paris", "São Paulo"]
    assert features["paid"].tolist() == [True, False, True, False]


def each_row(change):
    return lambda text: "".join(change(line.split(",")) + "\n" for line in text.splitlines())


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


def with_dates(pattern):
    def change(text):
        for day in "2021-03-14", "2020-01-02", "2019-12-31":
            text = text.replace(day, date.fromisoformat(day).strftime(pattern))
        return text

    return change


def european(text):
    return text.replace(",", ";").replace(".", ",")


FORMS = {
    "clean": str,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": each_row(lambda cells: " ".join(f'"{c}"' if " " in c or not c else c for c in cells)),
    "decimal commas": european,
    "thousands points": lambda text: european(text).replace("1200", "1.200").replace("2500", "2.500"),
    "quoted decimal commas": each_row(
        lambda cells: ",".join(f'"{c.replace(".", ",").replace("1200", "1.200")}"' for c in cells)
    ),
    "thousands spaces": lambda text: european(text).replace("1200", "1\xa0200"),
    "thousands commas": lambda text: text.replace(",1200,", ',"1,200",').replace("1200.25", '"1,200.25"'),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "decomposed accents": lambda text: text.replace("ü", "u\u0308").replace("NA,Zoë", "NA,Zoe\u0308"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "title": lambda text: "Members of the club, as of May\n\n" + text,
    "padded title": lambda text: "Members" + "," * text.partition("\n")[0].count(",") + "\n" + text,
    "export details": lambda text: "Exported by,Ann\nDate,2024-01-01\n\n" + text,
    "comments": lambda text: '# a "comment, with, commas\n% another\n' + text,
    "header in a comment": lambda text: "# made by a script\n# " + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty rows": lambda text: text.replace("\n", "\n\n"),
    "rows of spaces": lambda text: text.replace("\n", "\n  \n"),
    "rows of separators": lambda text: text + "," * text.partition("\n")[0].count(",") + "\n",
    "trailing separator": each_row(lambda cells: ",".join(cells) + ","),
    "all quoted": each_row(lambda cells: ",".join(f'"{cell}"' for cell in cells)),
    "space after the separator": each_row(", ".join),
    "space before a quote": each_row(lambda cells: ", ".join(f'"{cell}"' for cell in cells)),
    "capitals in the header": header(str.upper),
    "spaces in the header": header(lambda line: line.replace(",", " , ")),
    "reversed columns": each_row(lambda cells: ",".join(reversed(cells))),
    "day-first dates": with_dates("%d/%m/%Y"),
    "month-first dates": with_dates("%m/%d/%Y"),
    "dotted dates": with_dates("%d.%m.%Y"),
    "month names": with_dates("%d %b %Y"),
    "words for gaps": lambda text: text.replace("NA,,0", "NA,#N/A,0").replace("-3,,", "-3,n/a,"),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(form, read, edges_of):
    check(read(FORMS[form](EDGES), FORMS[form](NODES), label="team"), edges_of)


@pytest.mark.parametrize("form", ["decimal commas", "UTF-16", "title", "reversed columns"])
def test_the_command_predicts_the_same(form, cli, file, tmp_path):
    for name, change in ("clean", str), ("other", FORMS[form]):
        edges, nodes = file("e.csv", change(EDGES)), file("n.csv", change(NODES))
        assert cli("predict", edges, "--nodes", nodes, "--label", "team", "-o", f"{name}.csv").code == 0
    clean, other = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("clean", "other"))
    pd.testing.assert_frame_equal(clean, other, atol=1e-4)


def test_other_encodings_can_be_named(read, edges_of):
    texts = EDGES.encode("utf-16-le"), NODES.encode("utf-16-le")
    with pytest.raises(ph.InputError, match="UTF-16 without a byte-order mark"):
        read(*texts)
    check(read(*texts, label="team", encoding="utf-16-le"), edges_of)


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("GZ", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
        ("zip", zipped),
    ],
)
def test_compressed_files(suffix, pack, file, edges_of):
    edges, nodes = file(f"e.csv.{suffix}", pack(EDGES.encode())), pack(NODES.encode())
    check(ph.read(edges, file(f"n.csv.{suffix}", nodes), "team"), edges_of)
    with pytest.raises(ph.InputError, match="cannot be read"):
        ph.read(edges, file(f"cut.csv.{suffix}", nodes[:-20]), "team")


def frames():
    def load(text, **options):
        ids = dict.fromkeys(["id", "source", "target"], str)
        return pd.read_csv(io.StringIO(text), dtype=ids, keep_default_na=False, na_values=[""], **options)

    return load(EDGES), load(NODES, parse_dates=["joined"])


def test_pandas_frames(edges_of):
    edges, nodes = frames()
    check(ph.read(edges, nodes, "team"), edges_of)
    check(ph.read(edges.iloc[::-1], nodes.set_index("id"), "team"), edges_of)
    check(ph.read(edges, nodes.set_index("id").rename_axis(None), "team"), edges_of)
    check(ph.read(edges.astype({"source": "category"}), nodes.astype({"city": "category"}), "team"), edges_of)
    check(ph.read(edges.convert_dtypes(), nodes.convert_dtypes(), "team"), edges_of)
    pd.testing.assert_frame_equal(nodes, frames()[1])


def test_polars_frames_and_arrow_tables(edges_of):
    pl = pytest.importorskip("polars")
    edges, nodes = map(pl.from_pandas, frames())
    check(ph.read(edges, nodes.with_columns(pl.col("city", "team").cast(pl.Categorical)), "team"), edges_of)
    check(ph.read(edges.to_arrow(), nodes.to_arrow(), "team"), edges_of)


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        ("parquet", lambda frame, path: frame.to_parquet(path)),
        ("csv", lambda frame, path: frame.to_csv(path)),
        ("xlsx", lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1)),
        ("jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso")),
        ("json", lambda frame, path: frame.to_json(path, orient="records", date_format="iso", indent=2)),
    ],
)
def test_files_from_pandas(suffix, save, tmp_path, edges_of):
    paths = tmp_path / f"e.{suffix}", tmp_path / f"n.{suffix}"
    for frame, path in zip(frames(), paths, strict=True):
        save(frame, path)
    check(ph.read(*paths, "team"), edges_of)


def test_one_workbook_holds_both_tables(tmp_path, edges_of):
    edges, nodes = frames()
    with pd.ExcelWriter(path := tmp_path / "club.xlsx") as book:
        nodes.to_excel(book, sheet_name="People", index=False)
        edges.to_excel(book, sheet_name="Links", index=False)
    check(ph.read(path, path, "team"), edges_of)
    check(ph.read(path, path, "team", nodes_sheet="people", edges_sheet="Links"), edges_of)
    with pytest.raises(ph.InputError, match="Its sheets are 'People', 'Links'"):
        ph.read(path, edges_sheet="Edges")


def test_a_cover_sheet_and_numbers_typed_as_text(tmp_path):
    nodes = pd.DataFrame({"id": [1, 2], "size": ["1.200", "5"], "share": ["0,5", "2"], "x": [1.234, 5]})
    with pd.ExcelWriter(path := tmp_path / "n.xlsx") as book:
        pd.DataFrame({"Our members": []}).to_excel(book, sheet_name="Cover", index=False)
        nodes.to_excel(book, index=False)
    features = ph.read(pd.DataFrame({"from": [1], "to": [2]}), path).features
    assert features.to_dict("list") == {"size": [1200, 5], "share": [0.5, 2], "x": [1.234, 5]}


@pytest.mark.parametrize("last", ["2020-01-02", 7, 10**30])
def test_long_json_lines_whose_types_may_change(last, file):
    rows = [{"source": "2020-01-01", "target": i} for i in range(1500)] + [{"source": last, "target": 0}]
    graph = ph.read(file("e.jsonl", "\n".join(map(json.dumps, rows)))).graph
    assert graph.n_edges == 1501
    assert {"2020-01-01", str(last)} <= set(graph.nodes)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_text, args=["source,target\na,b\nb,\n"]).start()
    with pytest.raises(ph.InputError, match="line 3"):
        ph.read(path)


def test_gephi_headers(read, edges_of):
    data = read(
        "Source,Target,Type,Id,Label,timeset,Weight\n0,1,Directed,0,,,2\n1,2,Directed,1,,,1\n",
        "Id,Label,timeset,modularity_class\n0,Ann,,1\n1,Bo,,\n2,Cy,,0\n",
        label="modularity class",
    )
    assert edges_of(data) == {("0", "1"): 2, ("1", "2"): 1}
    assert (data.id_column, data.labels.tolist()) == ("Id", ["1", None, "0"])
    assert any("directed=True" in note for note in data.notes)


def test_neo4j_headers(read, edges_of):
    data = read(
        ":START_ID(P),since:int,weight:float,:END_ID(P),:TYPE\na,1999,0.5,b,KNOWS\n",
        "age:int,personId:ID(P),vector:float[],x:IGNORE,:LABEL\n30,a,1;2,1,Actor\n40,b,3;4.5,2,Writer\n",
        label="label",
    )
    assert edges_of(data) == {("a", "b"): 0.5}
    assert (data.id_column, data.labels.tolist()) == ("personId", ["Actor", "Writer"])
    assert data.features.to_dict("list") == {"age": [30, 40], "vector[0]": [1, 3], "vector[1]": [2, 4.5]}
    apoc = read(
        '"_start","_end","_type"\n"0","1","KNOWS"\n', '"_id","_labels"\n"0",":A"\n"1",":B"\n', label="labels"
    )
    assert (edges_of(apoc), apoc.labels.tolist()) == ({("0", "1"): 1}, [":A", ":B"])


def test_json_lines_keep_long_ids_and_nested_fields(file):
    huge = 10**23 - 1
    rows = [{"id": huge, "about": {"age": 3}, "v": [1, 2]}, {"id": 2**53 + 1, "v": [0.5, 1], "new": "x"}]
    data = ph.read(
        file("e.jsonl", json.dumps({"source": huge, "target": 2**53 + 1})),
        file("n.jsonl", "\n\n".join(map(json.dumps, rows))),
    )
    assert data.graph.nodes.tolist() == [str(huge), str(2**53 + 1)]
    assert list(data.features) == ["about.age", "v[0]", "v[1]", "new"]
    np.testing.assert_array_equal(data.features.iloc[:, :3], [[3, 1, 2], [np.nan, 0.5, 1]])


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
@pytest.mark.parametrize("name", ["Old edges", "Draft"])
def test_a_hidden_sheet_is_read_only_by_name(state, name, tmp_path, edges_of):
    with pd.ExcelWriter(path := tmp_path / "g.xlsx") as book:
        for sheet, end in (name, "old"), ("Sheet", "new"):
            pd.DataFrame({"from": ["a"], "to": [end]}).to_excel(book, sheet_name=sheet, index=False)
        book.sheets[name].sheet_state = state
    assert [*edges_of(ph.read(path)), *edges_of(ph.read(path, edges_sheet=name))] == [
        ("a", "new"),
        ("a", "old"),
    ]


def test_a_fault_in_a_sheet_names_its_row(tmp_path):
    frame = pd.DataFrame({"from": ["a", "b"], "to": ["b", None]})
    frame.to_excel(tmp_path / "g.xlsx", index=False, startrow=3, startcol=2)
    with pytest.raises(ph.InputError, match="row 6, column 'to': the id is empty"):
        ph.read(tmp_path / "g.xlsx")
    frame[:1].to_excel(tmp_path / "g.xlsx", index=False, startrow=3, startcol=2)
    assert ph.read(tmp_path / "g.xlsx", edges_header=4, source=1).graph.nodes.tolist() == ["a", "b"]


@pytest.mark.heavy
def test_a_column_of_more_than_two_gigabytes_of_text():
    piece = pa.array(["x" * (1 << 20), "y"] * 64)
    nodes = pa.table({"id": np.arange(33 * 128), "page": pa.chunked_array([piece] * 33)})
    features = ph.read(pd.DataFrame({"from": [0], "to": [1]}), nodes).features
    assert features["page"].cat.codes.tolist() == [0, 1] * 33 * 64
