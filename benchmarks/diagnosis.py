"""Error rates of the verdict, accuracy of the SNR, verdicts on public graphs, and cost.

Usage: python benchmarks/diagnosis.py [errors] [snr] [speed] [public] [NAME ...]
`public` reads the graphs under POLYHOP_DATA. A NAME picks graphs or workloads.
"""

import os
import sys
from dataclasses import astuple
from pathlib import Path

import numpy as np
from common import WORKLOADS, best_time, workload

import polyhop as ph
from polyhop.diagnosis.separation import scatter, separation
from polyhop.models.scores import estimate

DRAWS = 200
TEST_NODES = 1500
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
    helped, draws = 0, DRAWS if labels <= 200 else DRAWS // 5
    for seed in range(draws):
        data = csbm.sample(seed=seed)
        y = data.labels.copy()
        y[np.random.default_rng([seed, 1]).permutation(len(y))[labels:]] = -1
        helped += (
            ph.diagnose(data.graph, data.features if features else None, y, max_depth=1).verdict == "helps"
        )
    return helped / draws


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
        graph = ph.Graph(A)
        _ = graph.directed  # Found once, by whichever runs first.
        compare_cost(name, graph, X, np.where(labeled, classes, -1), 1)
    for name in [name for name in GRAPHS if name in names or not names] * ("POLYHOP_DATA" in os.environ):
        compare_cost(name, *next(splits(name))[:3], 1)


def splits(name):
    """Yield (graph, X, training and validation labels, test labels) until TEST_NODES have been tested."""
    data = np.load(Path(os.environ["POLYHOP_DATA"], "graphs", f"{name}.npz"))
    X, truth, tested = data["node_features"], data["node_labels"], 0
    graph = ph.Graph.from_edges(*data["edges"].T, nodes=np.arange(len(truth)))
    for known, test in zip(data["train_masks"] | data["val_masks"], data["test_masks"], strict=True):
        if tested < TEST_NODES:
            yield graph, X, np.where(known, truth, -1), np.where(test, truth, -1)
        tested += test.sum()


def score_on_test(model, test, metric):
    rows = test >= 0
    if metric == "ROC AUC":
        return estimate("roc_auc", test[rows], model.label_distributions_[rows]).value
    return np.mean(model.transduction_[rows] == test[rows])


def public(name):
    """The verdict, beside the test score of the automatic model without the graph and with it."""
    rows = []
    for graph, X, y, test in splits(name):
        result = ph.diagnose(graph, X, y)
        models = [ph.AutoPolyGNN().fit(X, y, graph=given) for given in (None, graph)]
        scores = [score_on_test(model, test, result.metric) for model in models]
        rows.append([*astuple(result.gain), *scores, result.best_depth])
    depths = np.array(rows)[:, -1]
    gain, low, high, without, with_graph, _ = 100 * np.mean(rows, axis=0)
    print(
        f"{name}: helps in {np.count_nonzero(depths)} of {len(depths)} splits, depth {np.median(depths):g}, "
        f"gain {gain:+.1f} ({low:+.1f} to {high:+.1f}); test {without:.1f} to {with_graph:.1f}, "
        f"{with_graph - without:+.1f}"
    )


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
