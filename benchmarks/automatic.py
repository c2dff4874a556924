"""Seconds and peak memory of `AutoPolyGNN` on the large workloads, against a fixed-depth `PolyGNN`."""

import argparse
import resource
import subprocess
import sys
import time

import numpy as np
from common import WORKLOADS, workload

from polyhop import AutoPolyGNN, Graph, PolyGNN


def measure(name):
    A, X, truth, labeled = workload(name)
    y, seconds = np.where(labeled, truth, -1), {}
    for title, model in ("PolyGNN(depth=2)", PolyGNN(depth=2)), ("AutoPolyGNN", AutoPolyGNN()):
        model.fit(X[:5000], y[:5000], graph=Graph(A[:5000, :5000]))
        start = time.perf_counter()
        model.fit(X, y, graph=Graph(A))
        seconds[title] = time.perf_counter() - start
        accuracy = np.mean((model.transduction_ == truth)[~labeled])
        print(f"{name:10}{title:18}{seconds[title]:7.2f} s   accuracy {accuracy:.2%}   {model.description_}")
        model.fit(X[:5000], y[:5000], graph=Graph(A[:5000, :5000]))  # Lets go of the large graph.
    linear, automatic = seconds.values()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(
        f"{name:10}{automatic / linear:.1f} times as long; the process peaked at {peak:.2f} GiB", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="?", choices=WORKLOADS, help="default: each, in its own process")
    if name := parser.parse_args().workload:
        measure(name)
    else:
        for name in WORKLOADS:
            subprocess.run([sys.executable, __file__, name], check=True)


if __name__ == "__main__":
    main()
