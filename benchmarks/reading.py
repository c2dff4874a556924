"""From a CSV of edges with text ids to a graph: polyhop against pandas, each in a process of its own."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv


def write_edges(path, edges, seed=0):
    """Ten edges a node, with ends drawn in proportion to a Pareto weight, and ids such as user_48151623."""
    rng = np.random.default_rng(seed)
    n = edges // 10
    numbers = pa.array(rng.choice(100 * n, n, replace=False)).cast(pa.string())
    ids = pc.binary_join_element_wise("user_", numbers, "")
    weights = 1 + rng.pareto(2, n)
    ends = [
        rng.permutation(np.repeat(np.arange(n), rng.multinomial(edges, weights / weights.sum())))
        for _ in "st"
    ]
    table = pa.table({"source": ids.take(ends[0]), "target": ids.take(ends[1])})
    with path.open("wb") as file:
        file.write(b"source,target\n")
        pyarrow.csv.write_csv(
            table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        )


def with_polyhop(path):
    import polyhop as ph

    graph = ph.read(path).graph
    return graph.n_nodes, len(graph.adjacency.indices)


def with_pandas(path):
    import pandas as pd
    import scipy.sparse as sp

    frame = pd.read_csv(path, engine="pyarrow")
    codes, ids = pd.factorize(pd.concat([frame["source"], frame["target"]], ignore_index=True))
    rows, columns = np.split(codes.astype(np.int32), 2)
    del frame, codes
    half = sp.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(len(ids), len(ids)))
    return len(ids), (half + half.T).nnz


def measure(name, small, large):
    """Print the seconds, peak memory and result of one reader. The small file loads its code first."""
    reader = {"polyhop": with_polyhop, "pandas": with_pandas}[name]
    reader(small)
    start = time.perf_counter()
    result = reader(large)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([seconds, peak, result]))


def in_new_process(*arguments):
    command = [sys.executable, __file__, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def main(edges=10_000_000, repeats=2):
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        in_new_process("--write", small, "--edges", 200_000)
        in_new_process("--write", large, "--edges", edges)
        print(f"CSV to graph: {edges:,} edges with text ids, {large.stat().st_size / 1e6:.0f} MB")
        runs = {
            name: min(json.loads(in_new_process("--measure", name, small, large)) for _ in range(repeats))
            for name in ("polyhop", "pandas")
        }
    for name, (seconds, peak, _) in runs.items():
        print(f"  {name:8} {seconds:6.2f} s {peak / 1e6:7,.0f} MB")
    ours, theirs = runs.values()
    assert ours[2] == theirs[2], "the two graphs differ"
    print(f"  {theirs[0] / ours[0]:.1f}x faster, in {ours[1] / theirs[1]:.0%} of the memory")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--write", type=Path, help="only write the edges, to this file")
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.write:
        write_edges(given.write, given.edges)
    elif given.measure:
        measure(*given.measure)
    else:
        main(given.edges)
