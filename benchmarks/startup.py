"""Whole processes against the imports of the peers. The Cora tables need POLYHOP_DATA."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import best_time

POLYHOP = Path(sys.executable).with_name("polyhop")


def main():
    with tempfile.TemporaryDirectory() as folder:

        def seconds(command, **environment):
            settings = {"cwd": folder, "env": os.environ | environment, "stdout": subprocess.DEVNULL}
            return best_time(partial(subprocess.run, command, check=True, **settings), 1)

        def compare(title, command, module):
            pairs = [
                (seconds(command), seconds([sys.executable, "-c", f"import {module}"])) for _ in range(5)
            ]
            ours, theirs = map(min, zip(*pairs, strict=True))
            print(f"{title:32}{ours:6.2f} s   import {module:16}{theirs:6.2f} s   {ours / theirs:.2f} of it")

        compare("polyhop --help", [POLYHOP, "--help"], "numpy")
        if data := os.environ.get("POLYHOP_DATA"):
            cora = Path(data).resolve() / "tables/cora"
            job = [
                POLYHOP,
                "predict",
                cora / "edges.csv",
                "--nodes",
                cora / "nodes.csv.gz",
                "--label",
                "topic",
            ]
            compare("predict on Cora", job, "torch_geometric")
            compare("predict on Cora, --model linear", [*job, "--model", "linear"], "torch_geometric")
        for title in "first demo, compiling", "second demo":
            print(f"{title:32}{seconds([POLYHOP, 'demo'], NUMBA_CACHE_DIR=folder):6.2f} s")


if __name__ == "__main__":
    main()
