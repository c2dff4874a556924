"""The paths for large files, against plain Python."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyhop as ph
from polyhop.io import numbering, parsing
from polyhop.io.ids import sort_order

WORDS = (
    st.text("ab\0é", max_size=20)
    | st.text(max_size=5)
    | st.from_regex(r"same-prefix-[01]{0,12}", fullmatch=True)
)


@given(st.lists(st.lists(WORDS, max_size=30), min_size=1, max_size=6), st.integers(1, 5))
def test_numbering_is_exact(batches, threads):
    with ph.use_threads(threads):
        values, (codes,) = numbering.factorize_batches(lambda words: [pa.array(["", *words])[1:]], batches)
    words = [word for batch in batches for word in batch]
    assert values.to_pylist() == list(dict.fromkeys(words))
    assert values.take(codes).to_pylist() == words


@pytest.mark.parametrize(("kind", "step"), [(pa.string(), 1), (pa.int64(), 1), (pa.int64(), -(10**9))])
def test_numbering_many_distinct_ids(kind, step):
    # Enough ids for the table to grow, and for some to share 32 bits of hash.
    numbers = step * np.random.default_rng(0).integers(600_000, size=(2, 400_000))
    columns = [pa.array(side).cast(kind) for side in numbers]
    values, codes = numbering.factorize(columns)
    assert len(values) == len(np.unique(numbers))
    assert all(values.take(own).equals(column) for own, column in zip(codes, columns, strict=True))


@given(st.lists(WORDS.filter(lambda word: not word.isdecimal()), min_size=1, unique=True))
def test_text_is_sorted_by_code_point(words):
    assert [words[i] for i in sort_order(pa.array(words))] == sorted(words)


@given(st.lists(st.integers(0, 10**30), min_size=1, unique=True))
def test_long_numbers_are_sorted_by_value(numbers):
    assert [numbers[i] for i in sort_order(pa.array(map(str, numbers)))] == sorted(numbers)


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
