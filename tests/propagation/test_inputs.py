"""Features in the types of other libraries, and the ids that they carry."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import polyhop as ph

GRAPH = ph.Graph.from_edges([0, 1, 0, 3, 4, 3], [1, 2, 2, 4, 5, 5])
Y = np.array([0, 0, -1, 1, 1, -1])
X = np.array([[0, 1], [0, 2], [1, 0], [4, 0], [5, 1], [6, 0.0]])
DAYS = pd.Series(pd.to_datetime(X[:, 0], unit="D"))


def arrow(values, kind):
    return pd.DataFrame({"x": pd.Series(values, dtype=pd.ArrowDtype(kind))})


def hops(features):
    return ph.HopFeatures(GRAPH).fit_transform(features)


@pytest.mark.parametrize(
    "features",
    [
        pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
        pd.DataFrame(X).astype("float64[pyarrow]"),
        arrow(X.tolist(), pa.list_(pa.float64())),
        pl.DataFrame({"v": pl.Series(X)}),
        pl.DataFrame({"v": X.tolist()}),
        pl.DataFrame({"v": [{"a": a, "b": b} for a, b in X.tolist()]}),
        pa.table(list(X.T), names=["a", "b"]),
    ],
    ids=["sparse", "arrow", "arrow lists", "polars array", "polars lists", "polars struct", "arrow table"],
)
def test_numbers_in_any_container(features):
    np.testing.assert_array_equal(ph.propagate(GRAPH, features), ph.propagate(GRAPH, X))
    np.testing.assert_array_equal(hops(features), hops(X))
    found, expected = (ph.PolyGNN().fit(own, Y, graph=GRAPH).label_distributions_ for own in (features, X))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    "features",
    [
        arrow(DAYS, pa.timestamp("us")),
        arrow(DAYS, pa.timestamp("s", "UTC")),
        arrow(DAYS.dt.date, pa.date32()),
        arrow(DAYS - DAYS[0], pa.duration("us")),
        pa.table({"x": DAYS}),
        pl.DataFrame({"x": DAYS.dt.date.tolist()}),
    ],
)
def test_times_in_any_container_are_days(features):
    np.testing.assert_allclose(hops(features), hops(X[:, :1]))


def test_ragged_lists_are_refused():
    with pytest.raises(ph.InputError, match="'v' holds lists of several lengths"):
        hops(pl.DataFrame({"v": [[1.0]] * 5 + [[1.0, 2.0]]}))


@pytest.mark.heavy
def test_tensors_that_numpy_lacks():
    import torch

    narrow = torch.tensor(X, dtype=torch.bfloat16)
    np.testing.assert_array_equal(hops(narrow), hops(X.astype(np.float32)))
    np.testing.assert_array_equal(ph.read(GRAPH, narrow).features, X)
    with pytest.raises(ph.InputError, match="sparse tensor"):
        hops(narrow.to_sparse())


@pytest.mark.heavy
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_zarr_array_of_format_2(order, cli):
    import zarr

    array = zarr.create_array("X.zarr", data=X, chunks=(4, 1), zarr_format=2, order=order)
    for features in array, "X.zarr":
        np.testing.assert_array_equal(ph.propagate(GRAPH, features), ph.propagate(GRAPH, X))
    np.testing.assert_array_equal(ph.propagate(GRAPH, X, out="X.zarr")[:], ph.propagate(GRAPH, X))


def test_an_old_zarr_library_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", SimpleNamespace(__version__="2.18.7"))
    with pytest.raises(ph.InputError, match=r"needs zarr 3, and found 2\.18\.7"):
        ph.propagate(GRAPH, X, out="H.zarr")


NAMED = ph.Graph.from_edges(["a", "b"], ["b", "c"])
SHUFFLED = {"id": ["c", "a", "b"], "age": [40.0, 10, 20]}


@pytest.mark.parametrize(
    "features",
    [
        pd.DataFrame(SHUFFLED),
        pl.DataFrame(SHUFFLED),
        pa.table(SHUFFLED),
        pd.DataFrame(SHUFFLED).set_index("id").age,
        pd.DataFrame(SHUFFLED).rename(columns={"id": "account"}),
    ],
)
def test_hop_features_keep_the_rows_of_any_table(features):
    np.testing.assert_array_equal(
        ph.HopFeatures(NAMED, 1, "rw").fit_transform(features), [[40, 20], [10, 20], [20, 25]]
    )


def test_the_column_that_lists_the_nodes_is_the_id_whatever_another_is_called():
    frame = pd.DataFrame({"id": [7, 8, 9], "name": ["c", "a", "b"]})
    np.testing.assert_array_equal(ph.propagate(NAMED, frame, 0), [[8], [9], [7]])


def test_a_ranking_is_not_taken_for_row_numbers():
    frame = pd.DataFrame({"rank": [5, 3, 1, 0, 2, 4]})
    np.testing.assert_array_equal(ph.propagate(GRAPH, frame, 0), frame)
    np.testing.assert_array_equal(ph.propagate(GRAPH.to_scipy(), frame.add_suffix("_id"), 0), frame)
