"""The sampler against igraph's, the cost of degree weights, and the memory for 100 million edges."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from common import best_time

import polyhop as ph

# nodes, mean degree, classes
CASES = {
    "100,000 edges": (10_000, 20, 2),
    "10 million edges": (1_000_000, 20, 2),
    "10 million edges, 3,000 classes": (1_000_000, 20, 3000),
    "10 million edges, dense blocks": (8000, 2500, 2),
    "10 million edges, 10 million nodes": (10_000_000, 2, 2),
}
ROUNDS = 7


def model(nodes, degree, classes):
    return ph.CSBM.from_degree(nodes, degree, 0.8, n_classes=classes, n_features=2)


def largest():
    """The seconds for 100 million edges, and the peak memory of the whole process in GiB."""
    model(*CASES["100,000 edges"]).sample(0)
    seconds = best_time(partial(model(10_000_000, 20, 2).sample, 0), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**30 if sys.platform == "darwin" else 2**20)


def with_weights():
    """Power-law weights, in their own falling order and shuffled. The three models take turns."""
    print(f"\n{'':<36}{'plain':>9}{'falling weights':>17}{'shuffled':>10}")
    for name, case in CASES.items():
        plain = model(*case)
        falling, rng = plain.rewired(degree_exponent=2.5), np.random.default_rng(0)
        classes = np.split(falling.weights.per_node(), np.cumsum(plain.sizes)[:-1])
        weights = np.concatenate([rng.permutation(own) for own in classes])
        models = plain, falling, replace(falling, degree_exponent=None, degree_weights=weights)
        rounds = [[best_time(partial(csbm.sample, 0), 1) for csbm in models] for _ in range(ROUNDS)]
        seconds, *others = np.min(rounds, axis=0)
        print(f"{name:<36}{seconds:>9.3f}{others[0] / seconds:>16.2f}x{others[1] / seconds:>9.2f}x")


def main():
    # First, as a child starts from its parent's peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds, peak = pool.submit(largest).result()
    print(f"100 million edges: {seconds:.2f} s, peak memory {peak:.2f} GiB")

    with_weights()

    import igraph

    print(f"\n{'':<36}{'igraph':>9}{'polyhop':>9}{'ratio':>7}{'on 1 thread':>13}")
    for name, case in CASES.items():
        csbm = model(*case)
        theirs = best_time(partial(igraph.Graph.SBM, csbm.connectivity.tolist(), csbm.sizes.tolist()), 2)
        ours = best_time(partial(csbm.sample, 0))
        with ph.use_threads(1):
            alone = best_time(partial(csbm.sample, 0))
        print(f"{name:<36}{theirs:>9.3f}{ours:>9.3f}{theirs / ours:>6.1f}x{theirs / alone:>12.1f}x")


if __name__ == "__main__":
    main()
