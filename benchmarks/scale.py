"""Past memory and past one machine: `python benchmarks/scale.py [budget] [large] [cluster] [--folder F]`.

The first two time whole `polyhop` processes, and need Linux and about 16 GB of disk.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from common import best_time, draw_edges, workload

GIB = 2**30
REPORT_PEAK = """
import atexit, re
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
from polyhop.cli.app import main
main()
"""


def command(*arguments):
    """Seconds and peak resident bytes of one `polyhop` process."""
    os.sync()
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", REPORT_PEAK, *map(str, arguments)], stdout=subprocess.PIPE, check=True
    )
    return time.perf_counter() - start, 1024 * int(done.stdout.split()[-1])


def write_wide(folder, n=1_000_000, width=1000, edges=5_000_000):
    rng = np.random.default_rng(0)
    ends = draw_edges(rng, rng.integers(40, size=n), edges, 0.65)
    half = sp.csr_array((np.ones(edges, bool), ends), shape=(n, n))
    sp.save_npz(folder / "graph.npz", half + half.T, compressed=False)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float32, (n, width))
    for start in range(0, n, 10_000):
        rng.random(dtype=np.float32, out=X[start : start + 10_000])
    X.flush()


def budget(folder):
    """Two hops of 4 GB of features, with and without --memory 1GB."""
    if not (folder / "X.npy").exists():
        write_wide(folder)
    job = "propagate", folder / "graph.npz", "--nodes", folder / "X.npy", "--depth", 2
    outs = folder / "free.npy", folder / "bound.npy"
    free, bound = command(*job, "-o", outs[0]), command(*job, "-o", outs[1], "--memory", "1GB")
    first, second = (np.load(out, "r") for out in outs)
    equal = all(
        np.array_equal(first[at : at + 1000], second[at : at + 1000]) for at in range(0, len(first), 1000)
    )
    print(f"4 GB, no budget     {free[0]:6.1f} s  peak {free[1] / 1e9:5.2f} GB")
    print(f"4 GB, --memory 1GB  {bound[0]:6.1f} s  peak {bound[1] / 1e9:5.2f} GB")
    print(f"  {bound[0] / free[0]:.2f}x the time; results {'identical' if equal else 'DIFFER'}")
    for out in outs:
        out.unlink()


def write_tables(folder, n, width=64, classes=10, labeled=0.05):
    """An edge table with ten rows for each node and a node table, in Parquet."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=n).astype(np.int8)
    sources, targets = draw_edges(rng, truth, 10 * n, 0.8)
    edges = pa.table({"source": sources.astype(np.int64), "target": targets.astype(np.int64)})
    pq.write_table(edges, folder / f"edges-{n}.parquet", use_dictionary=False)
    centers = 0.06 * rng.standard_normal((width, classes), np.float32)
    columns = {
        f"f{k}": 3 * (rng.standard_normal(n, np.float32) + centers[k, truth]) + k for k in range(width)
    }
    labels = pa.array(truth, mask=rng.random(n) >= labeled)
    pq.write_table(pa.table({"id": np.arange(n), **columns, "label": labels}), folder / f"nodes-{n}.parquet")
    np.save(folder / f"truth-{n}.npy", truth)


def large(folder, sizes=(1_000_000, 10_000_000)):
    """From files to predictions with the linear model, on 100 million edges and on a tenth of that."""
    import pandas as pd

    times = []
    for n in sizes:
        if not (folder / f"truth-{n}.npy").exists():
            write_tables(folder, n)
        files = folder / f"edges-{n}.parquet", "--nodes", folder / f"nodes-{n}.parquet"
        out = folder / "predictions.parquet"
        seconds, peak = command("predict", *files, "--label", "label", "--model", "linear", "-o", out)
        predicted = pd.read_parquet(out, columns=["prediction"])["prediction"].astype(int)
        accuracy = np.mean(predicted == np.load(folder / f"truth-{n}.npy"))
        print(f"{n:>10,} nodes  {seconds:6.1f} s  peak {peak / GIB:5.2f} GiB  accuracy {accuracy:.1%}")
        times.append(seconds)
        out.unlink()
    print(f"  {times[-1] / times[0]:.1f}x the time for {sizes[-1] // sizes[0]}x the size")


def cluster(folder, depths=(2, 8), rounds=2):
    """One and two workers of one thread each, from a file to a file. They take turns, to share the noise."""
    from distributed import Client, LocalCluster

    import polyhop as ph

    graph = ph.Graph(workload("products")[0])
    features, out = folder / "narrow.npy", folder / "hops.npy"
    np.save(features, np.random.default_rng(0).random((graph.n_nodes, 128), np.float32))
    options = {"threads_per_worker": 1, "memory_limit": "2GB", "host": "127.0.0.1", "dashboard_address": None}

    def seconds(client, depth):
        out.unlink(missing_ok=True)
        os.sync()
        return best_time(lambda: ph.propagate(graph, features, depth, client=client, out=out), 1)

    with ExitStack() as stack:
        clusters = [stack.enter_context(LocalCluster(n_workers=count, **options)) for count in (1, 2)]
        clients = [stack.enter_context(Client(local, set_as_default=False)) for local in clusters]
        for client in clients:
            ph.propagate(sp.eye_array(2), np.ones((2, 2), np.float32), client=client)
        for depth in depths:
            one, two = np.min([[seconds(client, depth) for client in clients] for _ in range(rounds)], axis=0)
            print(f"{depth} hops of 128 columns: one worker {one:5.1f} s, two {two:5.1f} s, {one / two:.2f}x")
    features.unlink()
    out.unlink()


def main():
    parts = {part.__name__: part for part in (budget, large, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--folder", type=Path, help="keep the generated input here, for the next run")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](arguments.folder or Path(temporary))


if __name__ == "__main__":
    main()
