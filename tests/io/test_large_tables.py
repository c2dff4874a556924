"""The paths for large files, against plain Python."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyhop as ph
from polyhop.io import numbering, parsing
from polyhop.io.decimals import split_numbers
from polyhop.tables.ids import sort_order
from polyhop.tables.table import TEXT

WORDS = (
    st.text("ab\0é", max_size=20)
    | st.text(max_size=5)
    | st.from_regex(r"same-prefix-[01]{0,12}", fullmatch=True)
)


@given(st.lists(st.lists(WORDS, max_size=30), min_size=1, max_size=6), st.integers(1, 5))
def test_numbering_is_exact(batches, threads):
    with ph.use_threads(threads):
        values, (codes,) = numbering.factorize_batches(
            lambda words: [pa.array(["", *words], TEXT)[1:]], batches
        )
    words = [word for batch in batches for word in batch]
    assert values.to_pylist() == list(dict.fromkeys(words))
    assert values.take(codes).to_pylist() == words


def test_numbering_many_distinct_ids():
    # Enough ids for the table to grow, and for some to share 32 bits of hash.
    numbers = np.random.default_rng(0).integers(3_000_000, size=(2, 1_000_000))
    columns = [pa.array(side).cast(TEXT) for side in numbers]
    values, codes = numbering.factorize(columns)
    assert len(values) == len(np.unique(numbers))
    assert all(values.take(own).equals(column) for own, column in zip(codes, columns, strict=True))


@pytest.mark.parametrize("step", [1, -(10**9)])
def test_many_whole_numbers_are_numbered_in_order(step):
    numbers = step * np.random.default_rng(0).integers(600_000, size=(2, 400_000))
    graph = ph.read(pa.table(list(numbers), names=["from", "to"]), directed=True).graph
    assert np.array_equal(graph.nodes, np.unique(numbers))
    found = graph.nodes[np.array(graph.to_scipy().nonzero())]
    assert np.array_equal(found, np.unique(numbers, axis=1))


@given(st.lists(WORDS.filter(lambda word: not word.isdecimal()), min_size=1, unique=True))
def test_text_is_sorted_by_code_point(words):
    assert [words[i] for i in sort_order(pa.array(words, TEXT))] == sorted(words)


@given(st.lists(st.integers(0, 10**30), min_size=1, unique=True))
def test_long_numbers_are_sorted_by_value(numbers):
    assert [numbers[i] for i in sort_order(pa.array(map(str, numbers), TEXT))] == sorted(numbers)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(parsing, "BLOCK_BYTES", 200)
    monkeypatch.setattr(parsing, "BLOCK_BYTES_PER_COLUMN", 1)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("options", [{}, {"source": "other"}, {"source": "to", "target": "from"}])
def test_a_file_read_in_blocks(options, read, edges_of):
    rows = np.random.default_rng(1).integers(1, 40, size=(300, 4))
    lines = "".join(f'{w},"n,{a}",n{b} ,n{c}\r\n' + "\r\n" * (w == 1) for w, a, b, c in rows.tolist())
    data = read("weight,from,to,other\n" + lines, directed=True, **options)
    expected = {}
    for w, a, b, c in rows.tolist():
        cells = {"from": f"n,{a}", "to": f"n{b}", "other": f"n{c}"}
        pair = cells[options.get("source", "from")], cells[options.get("target", "to")]
        expected[pair] = expected.get(pair, 0) + w
    assert edges_of(data) == expected


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("row", "message"), [("a,", "the id is empty"), ("a", "found 1 cell"), ("a,zz", "'zz' is not in")]
)
def test_a_fault_in_a_late_block_gives_its_line(row, message, read):
    with pytest.raises(ph.InputError, match=f"line 602.*{message}"):
        read("from,to\n" + "a,b\n\n" * 300 + f"{row}\n" + "a,b\n" * 100, "id\na\nb\n")


def split(cells):
    text = "".join(f'"a,b",{cell}\n' for cell in cells).encode()
    return split_numbers([np.frombuffer(text, np.uint8)], ",", 2, [1])


@pytest.mark.parametrize("pattern", ["{!r}", "{:.4f}", "{:.18e}", "{:.6G}", "{:.0f}"])
def test_plain_numbers_are_rounded_as_python_rounds_them(pattern):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(50_000) * 10.0 ** rng.integers(-60, 13 if "f" in pattern else 60, 50_000)
    cells = [
        *map(pattern.format, values.tolist()),
        "9007199254740993",
        "9999999999999999999",
        ".5",
        "5.",
        "-0",
    ]
    (found,), (rest,) = split(cells)
    assert found.tobytes() == np.array(list(map(float, cells))).tobytes()
    assert rest.tobytes() == b'"a,b"\n' * len(cells)


@given(
    st.text("0123456789-+.eE ,\r", max_size=6) | st.sampled_from(["007", "1e", "-", ".", "1e100", "1" * 20])
)
def test_a_cell_is_read_as_python_reads_it_or_left_to_the_other_way(cell):
    if (found := split([cell])) is not None:
        np.testing.assert_array_equal(found[0], [[float(cell.strip() or "nan")]])
        assert not cell.startswith("00")


@pytest.mark.parametrize("late", ["0.5", "", "NA", "007", '"1"'])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\n\n", "\r", "\n" + "," * 43 + "\n"])
def test_a_wide_table_is_the_same_with_and_without_the_quick_way(late, end, read, monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 40))).add_prefix("f")
    table = table.assign(key=rng.permutation(150), zip=rng.integers(9, size=150), y=[0, 1] * 75, last=1)
    nodes = table.to_csv(index=False, lineterminator="\n").replace("\n", end).rstrip(",\r\n")[:-1] + late
    slow = read("149,1\n", nodes, label="y", types={"zip": "category"})
    monkeypatch.setattr(parsing, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(parsing, "BLOCK_BYTES_PER_COLUMN", 1)
    quick = read("149,1\n", nodes, label="y", types={"zip": "category"})
    pd.testing.assert_frame_equal(quick.features, slow.features, check_exact=True)
    assert (quick.labels.tolist(), quick.features.index.tolist()) == (["0", "1"] * 75, table.key.tolist())
