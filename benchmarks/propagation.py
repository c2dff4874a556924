"""Hops against SciPy, MKL, torch.sparse and embedding_bag, each given the same normalised matrix.

python benchmarks/propagation.py [hop] [deep] [shapes]
"""

import os
import sys
import time
import warnings
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from common import best_time, workload

import polyhop as ph
from polyhop.kernels.threads import over_range

warnings.filterwarnings("ignore", "Sparse")
for library in Path(sys.prefix, "lib").glob("libmkl_rt*"):
    os.environ.setdefault("MKL_RT", str(library))
PEERS = "SciPy", "MKL", "torch.sparse", "embedding_bag"


def peers(S, dense=True):
    """For each peer, its ways to compute S @ X."""
    S.sort_indices()
    found = {"SciPy": [lambda X: S @ X]}
    with suppress(ImportError):  # MKL exists for x86 alone.
        from sparse_dot_mkl import dot_product_mkl

        found["MKL"] = [partial(dot_product_mkl, S)]
    if dense:
        indptr, indices, values = map(torch.from_numpy, (S.indptr, S.indices, S.data))
        T = torch.sparse_csr_tensor(indptr, indices, values, S.shape)
        bag = partial(torch.nn.functional.embedding_bag, mode="sum", include_last_offset=True)
        found["torch.sparse"] = [
            lambda X: (T @ torch.from_numpy(X)).numpy(),
            lambda X: torch.sparse.mm(T, torch.from_numpy(X), "sum").numpy(),
        ]
        found["embedding_bag"] = [
            lambda X: bag(
                indices, torch.from_numpy(X).contiguous(), indptr, per_sample_weights=values
            ).numpy()
        ]
    return found


def compare(title, graph, X, depth=1, used=False):
    """Print polyhop's best time and each peer's as a multiple of it.

    The contenders take two turns, of at least two runs in a row: on a virtual machine, the first use of
    memory that lay idle can cost as much as a hop. Unless `used`, each turn has a newly prepared graph.
    """

    def repeated(hop):
        H = X
        for _ in range(depth):
            H = hop(H)
        return H

    def turn(run):
        time.sleep(0.25)  # Until the last library's threads have stopped spinning.
        start = time.perf_counter()
        head = run()[1:50].copy()  # At row 0, the hub of the star, the sums of the peers drift.
        seconds = time.perf_counter() - start
        return head, min(seconds, best_time(run, 9 if seconds < 0.015 else 1))

    S = graph.operator(dtype=X.dtype).to_scipy()
    best, ways = defaultdict(lambda: np.inf), peers(S, not sp.issparse(X))
    for again in False, True:
        prepared = graph if used else ph.Graph.from_csr(graph.adjacency, directed=graph.directed)
        prepared.operator(dtype=X.dtype)
        expected, seconds = turn(partial(ph.propagate, prepared, X, depth))
        best["polyhop"] = min(best["polyhop"], seconds)
        for name, hops in ways.items():
            for hop in () if again and best[name] > max(1, 3 * best["polyhop"]) else hops:
                head, seconds = turn(partial(repeated, hop))
                assert abs(head - expected).max() < 1e-3, name
                best[name] = min(best[name], seconds)
    ours = best["polyhop"]
    rate = "" if sp.issparse(X) else f"{depth * S.nnz * X[0].nbytes / ours / 1e9:.1f}"
    ratios = (f"{best[name] / ours:.2f}x" if name in best else "" for name in PEERS)
    row(title, f"{1e3 * ours:,.2f}", rate, *ratios)


def row(title, *cells):
    print(f"{title:44}" + "".join(f"{cell:>15}" for cell in cells), flush=True)


def hop():
    rng = np.random.default_rng(0)
    for name, widths in ("citation", (1, 8, 47, 128, 1000)), ("products", (1, 8, 47, 100, 128)):
        graph = ph.Graph(workload(name)[0])
        for width in widths:
            compare(f"{name}, width {width}", graph, rng.random((graph.n_nodes, width), np.float32))
        X = workload(name)[1]
        ph.propagate(graph, X, 3)
        compare(f"{name}, width {X.shape[1]}, graph in use", graph, X, used=True)


def deep():
    for name in "citation", "products":
        A, X, *_ = workload(name)
        compare(f"{name}, 8 hops", ph.Graph(A), X, 8)
        row(
            "  from the SciPy matrix, nothing prepared",
            f"{1e3 * best_time(partial(ph.propagate, A, X, 8)):,.2f}",
        )
    data = np.ones(1 << 28, np.int32)
    seconds = best_time(lambda: over_range(lambda start, stop: data[start:stop].max(), len(data)))
    row("streaming read of 1 GiB", f"{1e3 * seconds:,.2f}", f"{data.nbytes / seconds / 1e9:.1f}")


def shapes():
    rng, n = np.random.default_rng(1), 250_000
    cells = np.arange(n).reshape(500, 500)
    ends = rng.integers(n, size=(2, 8 * n))
    build = partial(ph.Graph.from_edges, nodes=np.arange(n))
    grid = build(np.r_[cells[1:].flat, cells[:, 1:].flat], np.r_[cells[:-1].flat, cells[:, :-1].flat])
    random, X = build(*ends), rng.random((n, 64), np.float32)
    small = ph.Graph.from_edges(*rng.integers(3000, size=(2, 6000)), nodes=range(3000))
    words = sp.random_array((n, 50_000), density=1e-4, dtype=np.float32, rng=rng, format="csr")
    for title, graph, features in [
        ("grid", grid, X),
        ("star", build(np.zeros(n - 1, int), np.arange(1, n)), X),
        ("dense, 4,000 nodes", ph.Graph(rng.random((4000, 4000)) < 0.5), X[:4000]),
        ("random", random, X),
        ("random, weighted and directed", build(*ends, rng.random(8 * n), directed=True), X),
        ("random, float64", random, X.astype(np.float64)),
        ("random, Fortran order", random, np.asfortranarray(X)),
        ("random, 50,000 sparse columns", random, words),
        ("3,000 nodes", small, X[:3000]),
        ("3,000 nodes, width 1,500", small, rng.random((3000, 1500), np.float32)),
    ]:
        compare(title, graph, features)


def main():
    row("", "polyhop ms", "gathered GB/s", *PEERS)
    for part in hop, deep, shapes:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
