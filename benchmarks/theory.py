"""The time of the moments, exact and simulated, and of the default verification."""

import subprocess
import sys
from functools import partial

from common import best_time

import polyhop as ph
from polyhop.theory import contraction

# classes, features, depth
CASES = [(2, 2, 3), (10, 10, 3), (10, 10, 4), (2, 2, 5), (200, 3000, 3), (200, 3000, 8), (10, 10, 32)]


def from_scratch(csbm, depth, per_class):
    contraction._terms.cache_clear()
    result = ph.theory.moments(csbm, depth)
    return result.covariances if per_class else result


def command(*arguments):
    subprocess.run([sys.executable, "-m", "polyhop", *arguments], check=True, capture_output=True)


def main():
    print("A billion nodes; seconds, tables of shapes included")
    print(f"{'classes':>8}{'features':>9}{'depth':>6}  {'method':<12}{'moments':>8}{'with covariances':>18}")
    for classes, features, depth in CASES:
        csbm = ph.CSBM.from_degree(10**9, 20, 0.8, n_classes=classes, n_features=features)
        method = ph.theory.moments(csbm, depth).method
        pooled = best_time(partial(from_scratch, csbm, depth, False), 1)
        small = classes <= 10 and depth <= 8
        full = f"{best_time(partial(from_scratch, csbm, depth, True), 1):.2f}" if small else ""
        print(f"{classes:>8}{features:>9}{depth:>6}  {method:<12}{pooled:>8.2f}{full:>18}")
    hubs = ph.CSBM.from_degree(10**9, 20, 0.8, n_classes=10, degree_exponent=2.5)
    print(f"10 classes with hubs, depth 4: {best_time(partial(from_scratch, hubs, 4, False), 1):.2f}")
    for nodes in 10**5, 10**6:
        csbm = ph.CSBM.from_degree(nodes, 20, 0.8, degree_exponent=2.5)
        simulate = partial(ph.theory.moments, csbm, 2, operator="gcn")
        count = partial(ph.theory.predicted_error, simulate())
        print(
            f"gcn on {nodes:,} nodes: moments {best_time(simulate, 1):.2f}, error {best_time(count, 1):.2f}"
        )
    for line in "theory --n-nodes 1e9 --classes 10 --depth 3", "verify":
        print(f"polyhop {line}: {best_time(partial(command, *line.split()), 1):.1f} s")


if __name__ == "__main__":
    main()
