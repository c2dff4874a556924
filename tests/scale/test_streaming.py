"""Features from files and results to files equal those in memory, bit for bit."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import polyhop as ph
from polyhop.propagation import Engine, aligned, polynomial, powers
from polyhop.scale import Source, blocks, scan, workers

pytestmark = pytest.mark.usefixtures("here", "narrow")


def store(X, kind):
    if kind.startswith("zarr"):
        import zarr

        chunks = (700, 5) if kind == "zarr tiles" else (300, X.shape[1])
        array = zarr.create_array("X.zarr", data=X, chunks=chunks)
        return array if kind == "zarr array" else "X.zarr"
    if kind.startswith("parquet"):
        columns = {f"f{k}": X[:, k] for k in range(X.shape[1] if kind == "parquet" else 3)}
        if kind == "parquet lists":
            columns["rest"] = pa.array(list(X[:, 3:]))
        pq.write_table(pa.table({"id": np.arange(len(X)), **columns}), "X.parquet", row_group_size=1500)
        return "X.parquet"
    np.save("X.npy", {"fortran": np.asfortranarray(X), "big-endian": X.astype(">f4")}.get(kind, X))
    return np.load("X.npy", "r") if kind == "memmap" else "X.npy"


ZARR = [pytest.param(kind, marks=pytest.mark.heavy) for kind in ("zarr tiles", "zarr rows", "zarr array")]
KINDS = ["npy", "fortran", "big-endian", "memmap", "parquet", "parquet lists", *ZARR]


@pytest.mark.parametrize("cached", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_each_source_gives_the_result_in_memory(graph, X, kind, cached, here, monkeypatch):
    if not cached:
        monkeypatch.setattr(workers, "free_memory", lambda: 0)
    source = store(X, kind)
    before = set(here.iterdir())
    assert np.array_equal(ph.propagate(graph, source, 3, memory="100GB"), ph.propagate(graph, X, 3))
    assert set(here.iterdir()) == before


@pytest.mark.parametrize("kind", ["parquet", "parquet lists"])
def test_a_parquet_file_too_wide_to_open_at_once_gives_whole_rows(graph, X, kind, here, monkeypatch):
    monkeypatch.setattr("polyhop.scale.parquet.MAX_OPEN", 0)
    source = aligned(graph, store(X, kind))
    assert np.array_equal(np.vstack(list(source.chunks(range(1400, 3100), range(2, 36)))), X[1400:3100, 2:36])
    assert [path.name for path in here.iterdir()] == ["X.parquet"]


def test_a_file_past_the_cache_is_read_once(graph, X, monkeypatch):
    splits, split = [], blocks._split
    monkeypatch.setattr(blocks, "_split", lambda *args: splits.append(1) or split(*args))
    ph.propagate(graph, store(X, "npy"))
    assert not splits
    monkeypatch.setattr(workers, "free_memory", lambda: 0)
    ph.propagate(graph, "X.npy")
    assert splits


@pytest.mark.parametrize("name", ["H.npy", "H.parquet", pytest.param("H.zarr", marks=pytest.mark.heavy)])
@pytest.mark.parametrize("width", [5, 37])
def test_each_output_holds_the_result_and_replaces_an_old_one(graph, X, name, width, here):
    X = X[:, :width]
    ph.propagate(graph, X, 1, out=name)
    result = ph.propagate(graph, X, 2, out=name)
    found = pd.read_parquet(result).set_index("id").to_numpy() if name == "H.parquet" else result[:]
    assert found.dtype == np.float32
    assert np.array_equal(found, ph.propagate(graph, X, 2))
    assert [path.name for path in here.iterdir()] == [name]


def test_parquet_keeps_ids_and_names():
    path = ph.Graph.from_edges(["007", "b"], ["b", "c"], nodes=["c", "007", "b"])
    pd.DataFrame({"node": ["c", "007", "b"], "age": [4, 1, 2]}).to_parquet("X.parquet")
    found = pd.read_parquet(ph.propagate(path, "X.parquet", 1, "raw", out="H.parquet"))
    assert found.to_dict("list") == {"id": ["c", "007", "b"], "age": [2, 2, 5]}


def test_parquet_in_another_order_is_refused():
    pd.DataFrame({"id": [2, 0, 1], "x": [4.0, 1, 2]}).to_parquet("X.parquet")
    for path in ph.Graph.from_edges([0, 1], [1, 2]), sp.eye_array(3):
        with pytest.raises(ph.InputError, match="not the graph's nodes in their order"):
            ph.propagate(path, "X.parquet")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(2, 300),
    st.integers(1, 20),
    st.lists(st.sampled_from([0.0, 0.0, 1.0, -0.5]), min_size=1, max_size=5),
    st.sampled_from(["gcn", "rw", "raw"]),
    st.sampled_from(["f2", "f4", "f8", "i1", "?"]),
    st.booleans(),
)
def test_any_polynomial_streams(random_graph, n, width, coefficients, operator, dtype, directed):
    graph = random_graph(n, weighted=directed, directed=directed)
    np.save("X.npy", X := (3 * np.random.default_rng(n).random((n, width))).astype(dtype))
    options = {"operator": operator, "coefficients": coefficients, "direction": "in"}
    expected, found = ph.propagate(graph, X, **options), ph.propagate(graph, "X.npy", out="H.npy", **options)
    assert found.dtype == expected.dtype
    assert np.array_equal(found, expected)


def test_hops_go_to_a_file_each(graph, X):
    found = list(ph.hops(graph, store(X, "npy"), 3, out="hop{}.npy"))
    for k, expected in enumerate(ph.hops(graph, X, 3)):
        assert np.array_equal(found[k], expected)
        assert np.array_equal(np.load(f"hop{k}.npy"), expected)
    with pytest.raises(ph.InputError, match="where the number of each hop goes"):
        ph.hops(graph, X, out="hop.npy")


def test_sparse_features_go_to_a_dense_file(graph, X):
    X[X < 1] = 0
    assert np.array_equal(ph.propagate(graph, sp.csr_array(X), out="H.npy"), ph.propagate(graph, X))


def test_a_map_with_private_changes_keeps_them(graph, X):
    changed = np.load(store(X, "npy"), "c")
    changed[:] = X + 1
    assert np.array_equal(ph.propagate(graph, changed, memory="100GB"), ph.propagate(graph, X + 1))
    assert np.array_equal(changed, X + 1)


@pytest.mark.parametrize("kind", ["npy", "fortran", "memmap", "parquet"])
def test_the_engine_keeps_only_the_chosen_rows(graph, X, kind):
    engine, source, rows = Engine("100GB"), aligned(graph, store(X, kind)), np.array([4999, 7, 7, 2500, 0])
    S = engine.operator(graph)
    assert np.array_equal(engine.take(source, rows), X[rows])
    assert np.array_equal(np.vstack(engine.scan(source, np.copy)), X)
    assert np.array_equal(engine.polynomial(S, source, [1, 2, 3], rows), polynomial(S, X, [1, 2, 3])[rows])
    for found, expected in zip(engine.powers(S, source, 3, rows), powers(S, X, 3), strict=True):
        assert np.array_equal(found, expected[rows])


@pytest.mark.parametrize("kept", [True, False])
def test_a_walk_takes_each_hop_once_if_one_fits(graph, X, kept, computed, monkeypatch):
    np.save("X.npy", X)
    engine, S, rows, depths = Engine(), graph.operator(), np.array([4999, 7, 7]), [0, 1, 3, 6, 12]
    monkeypatch.setattr("polyhop.propagation.engine.LARGE", 10_000)
    if not kept:
        monkeypatch.setattr(Engine, "_held", lambda *_: [])
    for features in X, aligned(graph, "X.npy"):
        for depth, found in zip(depths, engine.walk(S, features, depths, rows), strict=True):
            assert np.array_equal(found, ph.propagate(graph, X, depth)[rows])
    assert bool(computed.count) != kept


def test_rows_are_mapped_as_they_are_read(graph, X, room):
    def encode(part):
        return np.tanh(np.asarray(part, np.float64))[:, ::-1]

    S, engine = graph.operator(), Engine("100GB")
    room(1 << 20)
    mapped = [
        engine.map_rows(given, encode) for given in (X, pd.DataFrame(X), aligned(graph, store(X, "npy")))
    ]
    room(1 << 30)
    for source in mapped:
        assert isinstance(source, Source)
        assert np.array_equal(engine.polynomial(S, source, [0, 1]), S @ encode(X))


@pytest.mark.parametrize("kind", ["npy", "parquet"])
def test_a_gap_is_refused_with_its_place(graph, X, kind, here):
    X[4321, 2] = np.nan
    source = store(X, kind)
    with pytest.raises(ph.InputError, match="nan in row 4321, column 2"):
        ph.propagate(graph, source, out="H.npy")
    assert [path.name for path in here.iterdir()] == [source]


def test_unusable_files_are_refused(graph, X, here):
    np.save("short.npy", X[:10])
    np.save("objects.npy", np.array([{}], object))
    np.save("cube.npy", np.zeros((5000, 2, 2)))
    np.save("cut.npy", X)
    (here / "cut.npy").write_bytes((here / "cut.npy").read_bytes()[:-8])
    for name in "empty.npy", "empty.parquet", "table.csv":
        (here / name).touch()
    pd.DataFrame({"name": ["a"] * 5000}).to_parquet("text.parquet")
    pq.write_table(pa.table({"x": [[1.0]] * 4999 + [[1.0, 2.0]]}), "ragged.parquet")
    for name, message in {
        "absent.npy": "does not exist",
        "short.npy": "5,000 nodes",
        "objects.npy": "not a whole .npy file",
        "cube.npy": "matrix of real numbers",
        "cut.npy": "not a whole .npy file",
        "empty.npy": "not a whole .npy file",
        "empty.parquet": "not a whole Parquet file",
        "table.csv": "Cannot stream",
        "text.parquet": "only numbers",
        "ragged.parquet": "one length",
    }.items():
        with pytest.raises(ph.InputError, match=message):
            ph.propagate(graph, name)


@pytest.mark.parametrize("kind", ["npy", "memmap", "parquet", *ZARR[1:]])
def test_an_input_is_never_overwritten(graph, X, kind, here):
    source = store(X, kind)
    with pytest.raises(ph.InputError, match="overwrite the input"):
        ph.propagate(graph, source, out=next(here.iterdir()))


@pytest.mark.heavy
def test_a_folder_that_is_no_zarr_array_is_never_replaced(graph, X, here):
    import zarr

    zarr.open_group("group.zarr").create_array("X", data=X)
    (here / "photos.zarr").mkdir()
    for name in "group.zarr", "photos.zarr":
        with pytest.raises(ph.InputError, match="no Zarr array"):
            ph.propagate(graph, X, out=name)


def test_a_sparse_matrix_is_scanned_by_its_entries_and_not_by_its_declared_columns():
    X = sp.eye_array(600, 5_000_000, format="csr")
    counts = scan(X, lambda chunk: chunk.nnz)
    assert (sum(counts), len(counts)) == (600, 2)
