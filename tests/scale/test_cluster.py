"""Real worker processes, on loopback, give the result of one machine."""

import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import polyhop as ph
from polyhop.propagation import Engine, aligned, polynomial, powers
from polyhop.scale import blocks, budget, plan, workers
from polyhop.scale.tiles import TiledOperator

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("here")]


@pytest.fixture(scope="module")
def cluster():
    from distributed import Client, LocalCluster

    options = {"n_workers": 3, "threads_per_worker": 1, "memory_limit": "1GB"}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(3, 60)
    return cluster


@pytest.fixture
def plans(monkeypatch):
    """The plans that are made."""
    made = []
    monkeypatch.setattr(blocks, "plan_job", lambda *args: made.append(plan.plan_job(*args)) or made[-1])
    return made


@pytest.fixture(params=["blocks", "tiles"])
def cut_by(request, monkeypatch):
    if request.param == "tiles":
        store = TiledOperator.store
        monkeypatch.setattr(TiledOperator, "store", lambda S, folder, _: store(S, folder, 7))


@pytest.mark.parametrize("coefficients", [[0, 0, 1], [0.5, 0, -1, 2]])
def test_workers_give_the_result_of_one_machine(client, cut_by, random_graph, X, coefficients, plans, here):
    graph = random_graph(5000, weighted=True, directed=True)
    options = {"coefficients": coefficients, "direction": "in"}
    expected = ph.propagate(graph, X, **options)
    np.save("X.npy", X)
    assert np.array_equal(ph.propagate(graph, X, client=client, **options), expected)
    assert np.array_equal(ph.propagate(graph, "X.npy", client=client, out="H.npy", **options), expected)
    assert [made.width for made in plans] == [16, 16]
    assert sorted(path.name for path in here.iterdir()) == ["H.npy", "X.npy"]


def test_workers_keep_only_the_chosen_rows(client, cut_by, graph, X):
    np.save("X.npy", X)
    engine, source, rows = Engine(client=client), aligned(graph, "X.npy"), np.array([4999, 7, 7, 2500, 0])
    S = engine.operator(graph, "raw")
    assert np.array_equal(engine.polynomial(S, source, [1, 2, 3], rows), polynomial(S, X, [1, 2, 3])[rows])
    for found, expected in zip(engine.powers(S, source, 2, rows), powers(S, X, 2), strict=True):
        assert np.array_equal(found, expected[rows])
    mapped = engine.map_rows(source, lambda part: 2 * part[:, :9])
    assert np.array_equal(engine.polynomial(S, mapped, [0, 1]), S @ (2 * X[:, :9]))
    assert os.getpid() not in engine.scan(source, lambda _: os.getpid())


@pytest.mark.parametrize(("given", "out"), [("X.parquet", "H.zarr"), ("X.zarr", "H.parquet")])
def test_workers_on_several_hosts_split_and_join_any_format(client, random_graph, given, out, monkeypatch):
    import zarr

    graph, X = random_graph(150_000, degree=2), np.random.default_rng(0).random((150_000, 70), np.float32)
    monkeypatch.setattr(plan, "_even_width", lambda *_: 16)
    monkeypatch.setattr(plan, "MAX_PASSES", 0)
    if given == "X.zarr":
        zarr.create_array(given, data=X, chunks=(7000, 70), compressors=None)
    else:
        pd.DataFrame(X).rename(columns=str).to_parquet(given, row_group_size=40_000, use_dictionary=False)
    result = ph.propagate(graph, given, client=client.scheduler.address, out=out)
    found = result[:] if out == "H.zarr" else pd.read_parquet(result).to_numpy(np.float32)[:, 1:]
    assert np.array_equal(found, ph.propagate(graph, X))


def test_a_graph_larger_than_the_room_of_a_worker_is_tiled(client, random_graph, plans):
    graph, X = random_graph(100_000, degree=120), np.random.default_rng(0).random((100_000, 12))
    ph.propagate(random_graph(10), X[:10], client=client)
    limit = max(client.run(budget.resident).values()) + 80_000_000
    own = client.run(lambda dask_worker: setattr(dask_worker.memory_manager, "memory_limit", limit / 0.75))
    try:
        client.run(lambda: Path("/proc/self/clear_refs").write_text("5"))  # Forget the peak so far.
        assert np.array_equal(ph.propagate(graph, X, client=client), ph.propagate(graph, X))
        status = client.run(Path("/proc/self/status").read_text)
    finally:
        client.run(lambda dask_worker: setattr(dask_worker.memory_manager, "memory_limit", 10**9))
    assert graph.operator(dtype=float).matrix.values.nbytes > 80_000_000
    assert plans[-1].tiles > 10
    assert all(1024 * int(status[worker].split("VmHWM:")[1].split()[0]) <= limit for worker in own)


def test_a_worker_that_is_killed_midway_changes_nothing(client, cut_by, graph, X, here, monkeypatch):
    marker = here / "killed"

    def work(function, *rest, **options):
        def die_once(*arguments):
            """The first worker that gets here has done its work, and is killed before it can save it."""
            result = function(*arguments)
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                return result
            return os.kill(os.getpid(), signal.SIGKILL)

        return plan.Work(die_once, *rest, **options)

    monkeypatch.setattr("polyhop.propagation.engine.Work", work)
    before = set(client.run(os.getpid).values())
    assert np.array_equal(ph.propagate(graph, X, 3, client=client, out="H.npy"), ph.propagate(graph, X, 3))
    client.wait_for_workers(3, 60)
    assert len(before - set(client.run(os.getpid).values())) == 1


def test_tasks_hold_paths_and_not_arrays(client, random_graph, monkeypatch):
    import cloudpickle

    graph, X = random_graph(100_000), np.ones((100_000, 6), np.float32)
    sizes, send = [], workers.Workers.map

    def measure(self, task, items, stage):
        results = send(self, task, items, stage)
        if self.client is not None:
            sizes.append(len(cloudpickle.dumps((task, items, results))))
        return results

    monkeypatch.setattr(workers.Workers, "map", measure)
    Engine(client=client).powers(graph.operator(), X, 2, np.arange(50_000))
    ph.propagate(graph, X, client=client, out="H.npy")
    assert len(sizes) == 3
    assert max(sizes) < 5000


def test_an_error_on_a_worker_reaches_the_caller(client, graph, X):
    X[5, 20] = np.inf
    with pytest.raises(ph.InputError, match="inf in row 5, column 20"):
        ph.propagate(graph, X, client=client)


def test_workers_without_room_are_refused(client, graph, X, room):
    room(1 << 30)
    with pytest.raises(ph.InputError, match=r"Each worker needs \d+MB more memory"):
        ph.propagate(graph, X, client=client, memory="100MB")


def test_storage_that_is_not_shared_is_refused(client, here):
    crew = workers.Workers.survey(budget.Budget(), np.dtype("f4"), client)
    with pytest.raises(ph.InputError, match="cannot see"):
        crew.check_sees(here / "only-on-the-caller", "")


def test_only_a_client_or_an_address_will_do(graph, X):
    with pytest.raises(ph.InputError, match="client must be a Dask Client"):
        ph.propagate(graph, X, client=3)
    with pytest.raises(ph.InputError, match="Cannot reach a Dask scheduler"):
        ph.propagate(graph, X, client="nonsense://127.0.0.1:1")


def test_a_fit_on_a_cluster_equals_the_fit_here(client, graph, X, plans):
    np.save("X.npy", X)
    y = ph.propagate(graph, X)[:, :3].argmax(axis=1)
    y[::2] = -1
    expected = ph.PolyGNN().fit(X, y, graph=graph).label_distributions_
    model = ph.PolyGNN(client=client).fit("X.npy", y, graph=graph)
    np.testing.assert_allclose(model.label_distributions_, expected, atol=1e-4)
    np.testing.assert_allclose(model.predict_proba("X.npy"), expected, atol=1e-4)
    assert len(plans) >= 3


def test_the_commands_take_a_scheduler(client, cli, graph, X, plans):
    sp.save_npz("graph.npz", graph.to_scipy())
    np.save("X.npy", X)
    np.save("y.npy", X[:, :3].argmax(axis=1))
    inputs = "graph.npz", "--nodes", "X.npy", "--scheduler", client.scheduler.address
    assert cli("propagate", *inputs, "-o", "H.npy").code == 0
    assert np.array_equal(np.load("H.npy"), ph.propagate(graph, X))
    for model in "linear", "auto":
        plans.clear()
        done = cli("predict", *inputs, "--labels", "y.npy", "--model", model)
        assert done.code == 0, done.err
        assert np.mean(pd.read_csv("predictions.csv")["prediction"] == np.load("y.npy")) > 0.9
        assert plans
