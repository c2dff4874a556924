"""Error rates of the verdict, accuracy of the SNR, verdicts on public graphs, and cost.

Usage: python benchmarks/diagnosis.py [errors] [snr] [speed] [public] [NAME ...]
`public` reads the graphs under POLYHOP_DATA. A NAME picks graphs or workloads.
"""

import os
import sys
from pathlib import Path

import numpy as np
from common import WORKLOADS, best_time, workload

import polyhop as ph
from polyhop.diagnosis.separation import scatter, separation
from polyhop.models.scores import estimate

DRAWS = 400
GRAPHS = [
    "cora",
    "citeseer",
    "texas",
    "wisconsin",
    "actor",
    "chameleon_filtered",
    "squirrel_filtered",
    "minesweeper",
    "tolokers",
    "amazon_photo_60",
    "amazon_computers_60",
]
# class sizes, labels, features, distance of the first class's center from the others
USELESS = [
    ([1000, 1000], 30, 1, 1),
    ([1000, 1000], 200, 1, 1),
    ([1000, 1000], 2000, 1, 1),
    ([1800, 200], 100, 1, 1),
    ([1960, 40], 1000, 1, 1),
    ([1000, 1000], 30, 5, 0),
    ([1000, 1000], 200, 20, 0),
    ([1800, 200], 100, 20, 0),
    ([1960, 40], 500, 1, 0),
    ([1000, 1000], 2000, 0, 0),
    ([1800, 200], 200, 0, 0),
    ([1600, 200, 200], 400, 3, 0),
    ([200] * 10, 1000, 0, 0),
]


def share_that_helps(csbm, labels, features=True):
    helped = 0
    for seed in range(DRAWS):
        data = csbm.sample(seed=seed)
        y = data.labels.copy()
        y[np.random.default_rng([seed, 1]).permutation(len(y))[labels:]] = -1
        helped += ph.diagnose(data.graph, data.features if features else None, y).verdict == "helps"
    return helped / DRAWS


def errors(cases=USELESS):
    for sizes, labels, width, gap in cases:
        centers = np.zeros((len(sizes), max(width, 1)))
        centers[0, 0] = gap
        share = share_that_helps(
            ph.CSBM(sizes, np.full((len(sizes),) * 2, 0.005), centers), labels, width > 0
        )
        print(f"useless: classes {sizes}, {labels} labels, {width} features, gap {gap}: helps {share:.1%}")


def power():
    for p, q in (0.03, 0.01), (0.01, 0.03), (0.02, 0.02):
        share = share_that_helps(ph.CSBM([1000, 1000], [[p, q], [q, p]], [0.5, -0.5]), 200)
        print(f"p = {p}, q = {q}: helps {share:.1%}")


def snr():
    centers = np.zeros((2, 80))
    centers[:, :2] = [[1, 0.5], [-1, 0.5]]
    for sizes, p, q in ([1200, 1800], 20 / 3000, 5 / 3000), ([1000, 1000], 0.03, 0.01):
        csbm = ph.CSBM(sizes, [[p, q], [q, p]], centers)
        exact, rows = ph.theory.moments(csbm, 1).snr, []
        for seed in range(DRAWS):
            data = csbm.sample(seed=seed)
            hop = ph.propagate(data.graph, data.features, 1, "raw")
            known = np.random.default_rng([seed, 1]).choice(len(hop), 50, replace=False)
            found, whole = separation(scatter(hop[known], data.labels[known])).snr, ph.snr(hop, data.labels)
            rows.append((found.value, found.low <= whole <= found.high, found.low <= exact <= found.high))
        values, own, model = np.transpose(rows)
        print(
            f"{csbm}: median estimate / exact {np.median(values) / exact:.3f}; the interval covers the "
            f"graph's own SNR in {own.mean():.1%} and the model's in {model.mean():.1%}"
        )


def compare_cost(name, graph, X, y, repeats):
    diagnosis = best_time(lambda: ph.diagnose(graph, X, y), repeats)
    fit = best_time(lambda: ph.AutoPolyGNN().fit(X, y, graph=graph), repeats)
    print(f"{name}: diagnose {diagnosis:.2f} s, automatic fit {fit:.2f} s, ratio {diagnosis / fit:.2f}")


def speed(names):
    small = ph.CSBM.from_degree(2000, 10, 0.8, n_features=20).sample(seed=0)
    compare_cost("2,000 nodes", small.graph, small.features.astype(np.float32), small.labels, 3)
    for name in [name for name in WORKLOADS if name in names or not names]:
        A, X, classes, labeled = workload(name)
        compare_cost(name, ph.Graph(A), X, np.where(labeled, classes, -1), 1)


def public(name):
    """The verdict from the first split's known labels, beside the gain on its test nodes."""
    data = np.load(Path(os.environ["POLYHOP_DATA"], "graphs", f"{name}.npz"))
    X, truth, test = data["node_features"], data["node_labels"], data["test_masks"][0]
    graph = ph.Graph.from_edges(*data["edges"].T, nodes=np.arange(len(truth)))
    y = np.where(data["train_masks"][0] | data["val_masks"][0], truth, -1)
    result = ph.diagnose(graph, X, y)
    scores = []
    for given in None, graph:
        model = ph.AutoPolyGNN().fit(X, y, graph=given)
        metric = "roc_auc" if result.metric == "ROC AUC" else "accuracy"
        rows = test & np.isin(truth, model.classes_)
        codes = np.searchsorted(model.classes_, truth[rows])
        scores.append(100 * estimate(metric, codes, model.label_distributions_[rows]).value)
    gain = result.gain * 100
    print(
        f"| {name} | {result.verdict} | {result.best_depth} | {gain.value:+.1f} ({gain.low:+.1f} to "
        f"{gain.high:+.1f}) | {scores[1] - scores[0]:+.1f} | {scores[0]:.1f} | {scores[1]:.1f} | "
        f"{test.sum():,} |"
    )
    compare_cost(name, graph, X, y, 1)


def main(arguments=()):
    parts = {"errors", "snr", "speed", "public"}
    chosen, names = parts.intersection(arguments) or parts, set(arguments) - parts
    if "errors" in chosen:
        errors()
        power()
    if "snr" in chosen:
        snr()
    if "speed" in chosen:
        speed(names)
    if "public" in chosen and os.environ.get("POLYHOP_DATA"):
        for name in GRAPHS:
            if name in names or not names:
                public(name)


if __name__ == "__main__":
    main(sys.argv[1:])
