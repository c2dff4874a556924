"""A job that is cut off leaves no output, and resumes from its own blocks only."""

import os
import shutil
import signal

import numpy as np
import pytest

import polyhop as ph
from polyhop.scale import outputs, plan

pytestmark = pytest.mark.usefixtures("here", "narrow")


@pytest.fixture
def interrupted(graph, X, computed, here):
    """A job of five blocks that has finished three."""
    np.save("X.npy", X)
    computed.fail_at = 3
    with pytest.raises(KeyboardInterrupt):
        ph.propagate(graph, "X.npy", out="H.npy")
    assert sorted(path.name for path in here.iterdir()) == [".H.npy.polyhop", "X.npy"]


def test_finished_blocks_are_not_computed_again(interrupted, graph, X, computed, here):
    assert np.array_equal(ph.propagate(graph, "X.npy", out="H.npy"), ph.propagate(graph, X))
    assert computed.count == 2
    assert sorted(path.name for path in here.iterdir()) == ["H.npy", "X.npy"]


def test_more_memory_still_resumes(interrupted, graph, X, computed, monkeypatch):
    monkeypatch.setattr(plan, "_even_width", lambda *_: 16)
    assert np.array_equal(ph.propagate(graph, "X.npy", out="H.npy"), ph.propagate(graph, X))
    assert computed.count == 2


@pytest.mark.parametrize(
    "change", [{"depth": 3}, {"operator": "rw"}, {"self_loops": False}, {"coefficients": [0, 0, 2]}]
)
def test_other_settings_start_again(interrupted, graph, X, computed, change):
    assert np.array_equal(
        ph.propagate(graph, "X.npy", out="H.npy", **change), ph.propagate(graph, X, **change)
    )
    assert computed.count == 5


def test_another_graph_starts_again(interrupted, random_graph, X, computed):
    other = random_graph(5000, seed=1)
    assert np.array_equal(ph.propagate(other, "X.npy", out="H.npy"), ph.propagate(other, X))
    assert computed.count == 5


def test_a_file_rewritten_with_its_size_and_time_is_noticed(interrupted, graph, X, computed, here):
    before = (here / "X.npy").stat()
    X[17, 9] += 1
    np.save("X.npy", X)
    os.utime("X.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert np.array_equal(ph.propagate(graph, "X.npy", out="H.npy"), ph.propagate(graph, X))
    assert computed.count == 3


def test_a_block_cut_short_is_computed_again(interrupted, graph, X, computed, here):
    os.truncate(next(here.glob(".H.npy.polyhop/block-*")), 5000)
    assert np.array_equal(ph.propagate(graph, "X.npy", out="H.npy"), ph.propagate(graph, X))
    assert computed.count == 3


def test_a_kill_while_writing_keeps_the_old_output(fresh, ring, X, computed, here):
    np.save("X.npy", X)
    np.save("H.npy", [1, 2, 3])
    done = fresh(
        """
import os, signal, numpy as np, polyhop as ph, polyhop.scale.plan
polyhop.scale.plan._even_width = lambda *_: 8
ring = ph.Graph.from_edges(np.arange(5000), np.arange(1, 5001) % 5000)
with ph.on_progress(lambda stage, done, total: stage == "Writing" and os.kill(os.getpid(), signal.SIGKILL)):
    ph.propagate(ring, "X.npy", out="H.npy")
"""
    )
    assert done.code == -signal.SIGKILL
    assert np.load("H.npy").tolist() == [1, 2, 3]
    assert np.array_equal(ph.propagate(ring(5000), "X.npy", out="H.npy"), ph.propagate(ring(5000), X))
    assert computed.count == 0
    assert sorted(path.name for path in here.iterdir()) == ["H.npy", "X.npy"]


@pytest.mark.parametrize("name", ["H.npy", "H.parquet"])
def test_a_disk_that_fills_leaves_no_output(graph, X, computed, here, name):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (X.nbytes // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            ph.propagate(graph, X, out=name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (here / name).exists()
    ph.propagate(graph, X, out=name)
    assert computed.count == 5


def test_a_disk_without_room_is_refused_at_the_start(graph, X, computed, here, monkeypatch):
    usage = shutil.disk_usage(here)._replace(free=X.nbytes)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ph.InputError, match="needs 2MB of disk"):
        ph.propagate(graph, X, out="H.npy")
    assert not computed.count
    assert not list(here.iterdir())


def test_two_jobs_cannot_write_one_output(graph, X, here):
    with outputs.workspace(outputs.Output(here / "H.npy")) as (_, scratch):
        with pytest.raises(ph.InputError, match="Another job is writing"):
            ph.propagate(graph, X, out="H.npy")
        assert scratch.exists()
