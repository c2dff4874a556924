"""Hops on a GPU against cuSPARSE, through torch.sparse and, if it is installed, CuPy.

From a checkout, with nothing installed: `PYTHONPATH=src python benchmarks/gpu.py [hops] [shapes] [calls]`.
"""

import statistics
import sys
import time
import warnings
from contextlib import suppress
from functools import cache, partial

import numpy as np
import torch
from common import draw_edges, workload

import polyhop as ph

warnings.filterwarnings("ignore", "Sparse")
GRAPHS = "citation", "products", "power law", "uniform"
WIDTHS = 1, 8, 16, 47, 128, 512


@cache
def graph_of(name):
    """A workload, or a million nodes and ten million edges without communities."""
    rng, n = np.random.default_rng(0), 1_000_000
    if name == "uniform":
        return ph.Graph.from_edges(*rng.integers(n, size=(2, 10 * n)), nodes=np.arange(n))
    if name == "power law":
        return ph.Graph.from_edges(*draw_edges(rng, np.zeros(n, int), 10 * n, 0), nodes=np.arange(n))
    return ph.Graph(workload(name)[0])


def seconds(function, runs=7):
    """The median time of a call that is waited for, after two that are not timed."""
    times = []
    for _ in range(2 + runs):
        start = time.perf_counter()
        function()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def peers(graph, dtype):
    """Ways to cuSPARSE: each has the operator on the device, and puts features in the layout it prefers."""
    S = graph.operator(dtype=dtype).to_scipy()
    S.sort_indices()
    indptr, indices, values = (torch.from_numpy(array).cuda() for array in (S.indptr, S.indices, S.data))
    T = torch.sparse_csr_tensor(indptr, indices, values, S.shape)
    found = [(T, lambda X: X.squeeze(1))]
    with suppress(ImportError):
        import cupy
        from cupyx.scipy.sparse import csr_matrix

        C = csr_matrix(tuple(map(cupy.asarray, (values, indices, indptr))), S.shape)
        found.append((C, lambda X: cupy.asfortranarray(cupy.asarray(X.squeeze(1)))))
    return found


def power(S, X, depth):
    for _ in range(depth):
        X = S @ X
    return X


def compare(graph, ways, X, depth):
    """The time of `ph.propagate` on a tensor, and the faster peer's as a multiple of it."""
    ours, times = partial(ph.propagate, graph, X, depth), []
    for S, arrange in ways:
        theirs = partial(power, S, arrange(X), depth)
        expected = torch.as_tensor(theirs()).reshape(X.shape)
        assert (ours() - expected).norm() < 1e-4 * expected.norm()
        times.append(seconds(theirs, 3 if X.numel() * depth > 1e8 else 7))
    own = seconds(ours)
    return f"{1e3 * own:.2f} ms, {min(times) / own:.2f}x"


def row(title, *cells):
    print(f"| {title} | " + " | ".join(map(str, cells)) + " |", flush=True)


def hops():
    row("Columns", *WIDTHS)
    for name in GRAPHS:
        graph = graph_of(name)
        ways, features = peers(graph, np.float32), partial(torch.randn, graph.n_nodes, device="cuda")
        for depth in 1, 8:
            row(f"{name}, depth {depth}", *(compare(graph, ways, features(width), depth) for width in WIDTHS))


def shapes():
    rng, n = np.random.default_rng(1), 490_000
    cells, ends = np.arange(n).reshape(700, 700), rng.integers(n, size=(2, 4 * n))
    build = partial(ph.Graph.from_edges, nodes=np.arange(n))
    grid = build(np.r_[cells[1:].flat, cells[:, 1:].flat], np.r_[cells[:-1].flat, cells[:, :-1].flat])
    row("64 columns", "One hop", "Eight hops")
    for title, graph, dtype in [
        ("grid", grid, np.float32),
        ("star", build(np.zeros(n - 1, int), np.arange(1, n)), np.float32),
        ("dense, 4,000 nodes", ph.Graph(rng.random((4000, 4000)) < 0.5), np.float32),
        ("random, weighted and directed", build(*ends, rng.random(4 * n), directed=True), np.float32),
        ("random, float64", build(*ends), np.float64),
        ("3,000 nodes", ph.Graph.from_edges(*ends[:, :6000] % 3000, nodes=range(3000)), np.float32),
    ]:
        X, ways = torch.from_numpy(rng.random((graph.n_nodes, 64), dtype)).cuda(), peers(graph, dtype)
        row(title, *(compare(graph, ways, X, depth) for depth in (1, 8)))


def through(S, X, depth):
    return power(S, torch.from_numpy(X).cuda(), depth).cpu().numpy()


def calls():
    """Two hops from an array to an array, so with both transfers."""
    row("Milliseconds", "First call", "Later calls", "torch.sparse", "polyhop on the CPU")
    for name in "citation", "products":
        for width in 10, 100, 500:
            graph = ph.Graph(workload(name)[0])
            X = np.random.default_rng(0).random((graph.n_nodes, width), np.float32)
            ph.propagate(graph_of(name), X, 2, device="cuda")  # Compiles the kernel.
            ours, start = partial(ph.propagate, graph, X, 2, device="cuda"), time.perf_counter()
            ours()
            times = [time.perf_counter() - start]
            theirs = partial(through, peers(graph, np.float32)[0][0], X, 2)
            times += [seconds(function, 3) for function in (ours, theirs, partial(ph.propagate, graph, X, 2))]
            row(f"{name}, {width} columns", *(f"{1e3 * each:,.1f}" for each in times))


def main():
    if not torch.cuda.is_available():
        print("There is no GPU here, so nothing was measured.")
        return
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for part in hops, shapes, calls:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
