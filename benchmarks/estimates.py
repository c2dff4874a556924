"""Does the estimate hold? Its bias and the coverage of its interval, as labels come in people's usual ways.

Usage: python benchmarks/estimates.py [--runs 100] [--tasks class number rare] [--ways random pairs ...]
The truth is the score on all the unlabeled nodes of the same run.
"""

import argparse

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order
from scipy.spatial import KDTree

import polyhop as ph
from polyhop.models.scores import measure

NODES, LABELS = 2000, 240


def world(rng):
    """Points in a square, linked to their nearest and a few at random, with a value that varies smoothly."""
    points = rng.random((NODES, 2))
    near = KDTree(points).query(points, 5)[1][:, 1:]
    ends = np.c_[[np.arange(NODES).repeat(4), near.ravel()], rng.integers(NODES, size=(2, NODES // 20))]
    A = sp.csr_array((np.ones(ends.shape[1]), ends), (NODES, NODES))
    waves = np.cos(points @ rng.normal(0, 12, (2, 30)) + rng.uniform(0, 7, 30)).sum(axis=1) / 15**0.5
    value = waves + 0.5 * rng.standard_normal(NODES)
    return (A + A.T) > 0, np.c_[0.5 * value, np.zeros((NODES, 3))] + rng.standard_normal((NODES, 4)), value


def at_random(rng, count=LABELS):
    return *world(rng), rng.choice(NODES, count, replace=False)


def pairs(rng):
    """Pairs that share their value, and are labeled at both ends or at neither."""
    A, value = sp.kron(sp.eye_array(NODES // 2), [[0, 1], [1, 0]]), rng.standard_normal(NODES // 2).repeat(2)
    return A.tocsr() > 0, rng.standard_normal((NODES, 4)), value, np.arange(2 * LABELS)


def duplicates(rng):
    """Each labeled node has a labeled copy, linked to it."""
    A, X, value, known = at_random(rng, LABELS // 2)
    ties = sp.eye_array(NODES).tocsr()[known]
    A = sp.block_array([[A, ties.T], [ties, None]], format="csr") > 0
    return A, np.r_[X, X[known]], np.r_[value, value[known]], np.r_[known, NODES + np.arange(len(known))]


def patches(rng, count=12):
    """The nodes nearest to each of a few seeds."""
    A, X, value = world(rng)
    seeds = rng.choice(NODES, count, replace=False)
    found = [breadth_first_order(A, seed, return_predecessors=False)[: LABELS // count] for seed in seeds]
    return A, X, value, np.unique(np.concatenate(found))


def snowball(rng):
    """From five seeds, a random neighbour of a random labeled node is labeled next."""
    A, X, value = world(rng)
    known = dict.fromkeys(rng.choice(NODES, 5, replace=False).tolist())
    for _ in range(50 * LABELS):
        node = list(known)[rng.integers(len(known))]
        known[int(rng.choice(A.indices[A.indptr[node] : A.indptr[node + 1]]))] = None
        if len(known) == LABELS:
            break
    return A, X, value, np.array(list(known))


WAYS = {
    "random": at_random,
    "pairs": pairs,
    "duplicates": duplicates,
    "patches": patches,
    "snowball": snowball,
    "twelve": lambda rng: at_random(rng, 12),
}
TASKS = {"class": "accuracy", "number": "r2", "rare": "average_precision"}


def run(way, task, seed):
    """The estimate and the truth; None if the labels hold only one class."""
    A, X, value, known = WAYS[way](np.random.default_rng([seed, 7]))
    truth = (
        value if task == "number" else 1.0 * (value > np.quantile(value, 0.5 if task == "class" else 0.85))
    )
    y = np.full(len(truth), np.nan)
    y[known] = truth[known]
    if len(np.unique(y[known])) < 2:
        return None
    model = ph.AutoPolyGNNRegressor() if task == "number" else ph.AutoPolyGNN(TASKS[task])
    model.fit(X, y, ph.Graph(A))
    found = model.transduction_[:, None] if task == "number" else model.label_distributions_
    truth = truth[:, None] if task == "number" else truth.astype(int)
    return model.estimate_, measure(TASKS[task], truth[np.isnan(y)], found[np.isnan(y)]).value


def summary(way, task, runs):
    """Coverage, bias and median width of the runs that give a number, and the share that do not."""
    results = [result for seed in range(runs) if (result := run(way, task, seed))]
    spoken = [(found, truth) for found, truth in results if found.speaks]
    covered, bias, width = np.reshape(
        [(e.low <= t <= e.high, e.value - t, e.high - e.low) for e, t in spoken], (-1, 3)
    ).T
    return covered.mean(), bias.mean(), np.median(width), 1 - len(spoken) / len(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS)
    parser.add_argument("--ways", nargs="*", choices=WAYS, default=WAYS)
    arguments = parser.parse_args()
    for task in arguments.tasks:
        for way in arguments.ways:
            covered, bias, width, silent = summary(way, task, arguments.runs)
            line = f"covers {covered:4.0%}   bias {100 * bias:+5.1f}   width {100 * width:5.1f}"
            print(f"{TASKS[task]:18}{way:12}{line}   no number {silent:4.0%}", flush=True)


if __name__ == "__main__":
    main()
