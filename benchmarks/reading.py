"""Reading CSV files: polyhop against pandas, and against itself without its two compiled parsers."""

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


def write_wide(path, rows, cells):
    """An id and 1,000 columns of floats in full, of floats with four decimals, or of word counts."""
    import pandas as pd

    rng = np.random.default_rng(0)
    values = rng.poisson(0.05, (rows, 1000)) if cells == "counts" else rng.standard_normal((rows, 1000))
    frame = pd.DataFrame(values.round(4) if cells == "short" else values)
    frame.add_prefix("f").rename_axis("id").to_csv(path)


def with_polyhop(case, path):
    import polyhop as ph

    if case != "edges":
        return ph.read(pa.table({"source": [0], "target": [1]}), path).features.shape
    graph = ph.read(path).graph
    return graph.n_nodes, len(graph.adjacency.indices)


def with_arrow_alone(case, path):
    from polyhop.io import numbering, parsing

    numbering.MIN_ROWS = parsing.MIN_BLOCKS = sys.maxsize
    return with_polyhop(case, path)


def with_pandas(case, path):
    import pandas as pd
    import scipy.sparse as sp

    if case != "edges":
        return pd.read_csv(path, index_col="id").shape
    frame = pd.read_csv(path, engine="pyarrow")
    codes, ids = pd.factorize(pd.concat([frame["source"], frame["target"]], ignore_index=True))
    rows, columns = np.split(codes.astype(np.int32), 2)
    del frame, codes
    half = sp.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(len(ids), len(ids)))
    return len(ids), (half + half.T).nnz


READERS = {"polyhop": with_polyhop, "Arrow alone": with_arrow_alone, "pandas": with_pandas}
CASES = {
    "edges": (500_000, 10_000_000, "edges with text ids, to a graph"),
    "full": (500, 20_000, "rows of 1,000 floats in full"),
    "short": (1500, 20_000, "rows of 1,000 floats with four decimals"),
    "counts": (5000, 20_000, "rows of 1,000 word counts"),
}


def measure(name, case, small, large):
    """Print the seconds, peak memory and result of one reader. The small file loads its code first."""
    READERS[name](case, small)
    start = time.perf_counter()
    result = READERS[name](case, large)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([seconds, peak, result]))


def in_new_process(*arguments):
    command = [sys.executable, __file__, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def compare(case, repeats=5):
    """The readers take turns, to share the noise."""
    *sizes, title = CASES[case]
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "small.csv"), Path(folder, "large.csv")
        for path, rows in zip(paths, sizes, strict=True):
            in_new_process(case, "--write", path, rows)
        print(f"{sizes[1]:,} {title}: {paths[1].stat().st_size / 1e6:.0f} MB")
        rounds = [
            {name: json.loads(in_new_process(case, "--measure", name, *paths)) for name in READERS}
            for _ in range(repeats)
        ]
    runs = {name: min(own[name] for own in rounds) for name in READERS}
    for name, (seconds, peak, result) in runs.items():
        assert result == runs["pandas"][2], "the results differ"
        print(
            f"  {name:12} {seconds:6.2f} s {peak / 1e6:7,.0f} MB {runs['pandas'][0] / seconds:5.1f}x pandas"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    for case in given.cases or CASES:
        if given.measure:
            measure(given.measure[0], case, *given.measure[1:])
        elif not given.write:
            compare(case)
        elif case == "edges":
            write_edges(Path(given.write[0]), int(given.write[1]))
        else:
            write_wide(given.write[0], int(given.write[1]), case)
