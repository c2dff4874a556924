import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp

from polyhop import Graph
from polyhop.scale import plan, sources
from polyhop.scale.blocks import Job
from polyhop.scale.budget import Budget

# Triton reads this once, when it is first imported.
os.environ.setdefault("TRITON_INTERPRET", "0" if shutil.which("nvidia-smi") else "1")

PEAK = """
import atexit, re
atexit.register(lambda: print("peak", re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
"""


@pytest.fixture(scope="session")
def random_graph():
    def make(n, degree=6, seed=0, weighted=False, directed=False):
        """Hubs, isolated nodes and a few loops."""
        rng = np.random.default_rng(seed)
        rows, columns = (n * rng.random((2, n * degree // 2)) ** [[3], [1]] * 0.99).astype(int)
        weights = rng.uniform(0.5, 2, len(rows)) if weighted else None
        return Graph.from_edges(rows, columns, weights, np.arange(n), directed)

    return make


@pytest.fixture(scope="session")
def ring():
    return lambda n: sp.csr_array(sp.diags_array([1.0] * 4, offsets=[1, -1, n - 1, 1 - n], shape=(n, n)))


@pytest.fixture(scope="session")
def graph(random_graph):
    return random_graph(5000)


@pytest.fixture
def X(graph):
    return np.random.default_rng(1).standard_normal((graph.n_nodes, 37), np.float32)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A temporary working folder, which is the scratch folder too."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYHOP_SCRATCH", str(tmp_path))
    return tmp_path


@pytest.fixture
def narrow(monkeypatch):
    """Cut small matrices as large ones are cut: into many chunks, and into blocks of 8 columns."""
    monkeypatch.setattr(sources, "CHUNK", 1 << 14)
    monkeypatch.setattr(plan, "_even_width", lambda *_: 8)


@pytest.fixture
def room(monkeypatch):
    """Fix the room that any budget leaves, whatever this process holds."""
    return lambda size: monkeypatch.setattr(Budget, "room", lambda _: size)


@dataclass
class Computed:
    count: int = 0
    fail_at: int | None = None


@pytest.fixture
def computed(monkeypatch):
    """Count the blocks that are computed, and interrupt the job at block `fail_at`."""
    seen, compute = Computed(), Job.compute

    def counting(job, block):
        if seen.count == seen.fail_at:
            seen.count, seen.fail_at = 0, None
            raise KeyboardInterrupt
        seen.count += 1
        return compute(job, block)

    monkeypatch.setattr(Job, "compute", counting)
    return seen


@dataclass
class Finished:
    code: int
    out: str
    err: str
    peak: int | None


@pytest.fixture
def fresh(here):
    """Run a script in a process of its own, and measure its peak resident size."""
    if sys.platform != "linux":
        pytest.skip("reads /proc")

    def run(script):
        done = subprocess.run([sys.executable, "-c", PEAK + script], capture_output=True, text=True)
        out, found, peak = done.stdout.rpartition("peak ")
        return Finished(done.returncode, out, done.stderr, 1024 * int(peak) if found else None)

    return run
