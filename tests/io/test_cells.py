"""Vectors, dates and amounts, as programs spell them in a cell."""

import csv
import io
import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyhop as ph

EDGES = pd.DataFrame({"from": [0], "to": [1]})


@pytest.fixture
def features(file):
    """The features of a CSV file whose one column has these cells."""

    def run(cells, **options):
        csv.writer(text := io.StringIO()).writerows([("id", "x"), *enumerate(cells)])
        return ph.read(EDGES, file("n.csv", text.getvalue()), **options).features

    return run


VECTORS = np.array([[0.5, -1, 2e-5], [3, 0, 4.25], [0, 0, 1]])


@pytest.mark.parametrize(
    "spell",
    [
        str,
        repr,
        lambda v: str(v.tolist()),
        lambda v: str(list(v)),
        lambda v: str(tuple(v.tolist())),
        lambda v: f"tensor({v.tolist()})",
        lambda v: f"array({v.tolist()}, dtype=float32)",
        lambda v: f"[{v[0]} {v[1]}\n {v[2]}]",
        lambda v: "{" + ",".join(map(str, v)) + "}",
        lambda v: "c(" + ", ".join(map(str, v)) + ")",
        lambda v: ",".join(map(str, v)),
        lambda v: " ".join(map(str, v)),
        lambda v: "|".join(map(str, v)),
        lambda v: ";".join(map(str, v)).replace(".", ","),
        lambda v: f"(3,{np.flatnonzero(v).tolist()},{v[v != 0].tolist()})".replace(" ", ""),
        lambda v: f"(3,[2],[{v[2]}])" if v[0] == 0 else str(v.tolist()).replace(" ", ""),
    ],
)
@pytest.mark.parametrize("gap", ["", "NA"])
def test_vectors_as_text(spell, gap, features):
    found = features([gap, *map(spell, VECTORS)])
    assert list(found) == ["x[0]", "x[1]", "x[2]"]
    np.testing.assert_array_equal(found, [[np.nan] * 3, *VECTORS])


def test_vectors_inside_lists_and_records():
    nodes = pa.table({"m": [[[1.0, 2], [3, 4]], None], "r": [[{"element": 5.0}], [{"element": 6.0}]]})
    np.testing.assert_array_equal(ph.read(EDGES, nodes).features, [[1, 2, 3, 4, 5], [*[np.nan] * 4, 6]])


def test_vectors_of_spark_in_json(file):
    rows = [
        {"type": 0, "size": 3, "indices": [2], "values": [4.0]},
        {"type": 1, "values": [1.0, 2.0, 3.0]},
        None,
    ]
    path = file("n.json", "\n".join(json.dumps({"id": i, "v": v}) for i, v in enumerate(rows)))
    np.testing.assert_array_equal(ph.read(EDGES, path).features, [[0, 0, 4], [1, 2, 3], [np.nan] * 3])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[0.5, 1]", "[0.5]"], "line 3, column 'x': the list has 1 value"),
        (["[0.5 0.6 ... 0.7 0.8]", "[0.1 0.2 ... 0.3 0.4]"], "line 2, column 'x': '...' is not a number"),
        (["[0.5, 1]", "[0.5, inf]"], "line 3, column 'x'.*not finite"),
        (["(3,[3],[1.0])", "(3,[0],[1.0])"], "malformed sparse vector"),
        (["(3,[1,2],[1.0])", "(3,[0],[1.0])"], "malformed sparse vector"),
        (["(262144,[3],[1.0])"] * 2, "262,144 columns; the limit"),
        (["(90000,[3],[1.0])"] * 2000, "empty cells; the limit"),
        (["$5", "€6"], "mixes the units"),
        (["01-03-24", "02-03-24"], "day-first.*month-first.*year-first"),
    ],
)
def test_faulty_cells(cells, message, features):
    with pytest.raises(ph.InputError, match=message):
        features(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["(0, 5]", "(5, 10]"],
        ["[0, 5)", "[5, 10)"],
        ["1-5", "6-10"],
        ["020 7946 0958", "020 7946 0959"],
        ["a;b", "a;c"],
        ["[new] a", "[old] b"],
        ["May", "March"],
    ],
)
def test_what_only_looks_like_a_list_or_a_date_is_a_category(cells, features):
    assert features(cells * 2).x.tolist() == cells * 2


@pytest.mark.parametrize(
    "spell",
    [str, json.dumps, lambda tags: "{" + ",".join(tags) + "}", lambda tags: str(np.array(tags)), None],
)
def test_lists_of_words_get_a_column_for_each(spell, features):
    lists = [["new york", "b"], [], ["b"], None]
    cells = [own if own is None or spell is None else spell(own) for own in lists]
    found = features(cells) if spell else ph.read(EDGES, pd.DataFrame({"x": cells})).features
    assert list(found) == ["x[b]", "x[new york]"]
    np.testing.assert_array_equal(found, [[1, 1], [0, 0], [1, 0], [np.nan] * 2])


def test_lists_of_codes_are_tags_and_lists_of_ids_are_not(features):
    np.testing.assert_array_equal(features(["[7, 9]", "[9]"]), [[1, 1], [0, 1]])
    assert features([str(list(range(9 * i, 9 * i + i % 3 + 1))) for i in range(30)]) is None


MOMENT = datetime(2024, 3, 21, 20, 15, tzinfo=UTC).timestamp() / 86400


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-21 20:15:00 UTC",
        "2024-03-21 20:15:00.000000 UTC",
        "2024-03-21T20:15:00Z",
        "2024-03-21T20:15:00,000",
        "2024-03-21 21:15:00+01",
        "2024-03-21 12:15:00.000 -0800",
        "2024-03-22T01:45:00+05:30[Asia/Kolkata]",
        "2024-03-21 20:15:00 Europe/London",
        "20240321T201500Z",
        "2024/03/21 20:15",
        "Thu, 21 Mar 2024 20:15:00 GMT",
        "Thu Mar 21 20:15:00 +0000 2024",
        "Thu Mar 21 2024 21:15:00 GMT+0100 (Central European Standard Time)",
        "Thursday, March 21st, 2024 at 8:15 PM",
        "3/21/24 8:15 pm",
        "21.03.24 20:15",
        "21/Mar/2024:20:15:00 +0000",
        "21MAR2024:20:15:00",
        "21-MAR-24 20:15",
        "2024年3月21日 20:15",
    ],
)
def test_one_moment_in_many_spellings(cell, features):
    np.testing.assert_allclose(features([cell, "", "NULL"]).x, [MOMENT, np.nan, np.nan], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1970-02", "1971-01"], [31, 365]),
        (["Feb 1970", "January 1971"], [31, 365]),
        (["06:00", "12:00:00 AM"], [0.25, 0]),
        (["9999-12-31", "0001-01-01 00:00:00 UTC"], [2932896, -719162]),
        (["$1,200.50", "-$3", "($4.00)"], [1200.5, -3, -4]),
        (["1.200,50 €", "3 €"], [1200.5, 3]),
        (["USD 5", "USD 6.5"], [5, 6.5]),
        (["12%", "0.5 %"], [0.12, 0.005]),
    ],
)
def test_months_times_and_amounts(cells, values, features):
    np.testing.assert_allclose(features(cells).x, values, rtol=1e-15)


@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=2, max_size=5),
    st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y-%m-%dT%H:%M:%S",
            "%d/%m/%Y %I:%M:%S %p",
            "%a %b %d %H:%M:%S %Y",
            "%d %B %Y, %H:%M:%S",
        ]
    ),
)
def test_a_date_as_text_equals_the_typed_one(moments, pattern):
    moments = [moment.replace(microsecond=0) for moment in moments]
    table = pa.table({"typed": moments, "text": [moment.strftime(pattern) for moment in moments]})
    found = ph.read(EDGES, table, id=None, dates="day-first", types={"text": "number"}).features
    np.testing.assert_allclose(found.text, found.typed, rtol=0, atol=1e-9)
