"""Does the block model predict practice? Its accuracy at depths 0 to 3, beside that of a trained `PolyGNN`.

python benchmarks/practice.py [NAME ...] [--table FILE] [--figures FOLDER]

The graphs are those of POLYHOP_DATA and the class tasks of POLYHOP_LEAGUE. The model is fitted, with and
without degree weights, to the labels that `PolyGNN` learns from, and the accuracy is measured on the others.
Each graph is run with its own features, if it has any, and with made-up ones, which meet the model's
assumptions and so leave only the edges to blame. Rows that the --table already has are not run again.
"""

import argparse
import json
import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from accuracy import STANDARD, read
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, scale

import polyhop as ph
from polyhop.csbm.fit import skeleton
from polyhop.report.figure import COLORS, MARKERS, MUTED, figure_on

DEPTHS = range(4)
OPERATORS = ("raw", "gcn")
MODELS = {"plain": "equal degrees", "weighted": "degree weights"}
KNOWN = 0.6
"""The share of a task's labels that are shown. The other graphs have their own splits."""
SCORED = 1000
"""Splits are drawn until they have scored this many nodes, or there have been five."""
SEPARATION = 2
"""Between made-up class centers, in standard deviations of their noise."""


def published(path):
    A, X, y, masks = read(path)
    X = sp.csr_array(X) if np.mean(X != 0) < 0.2 else scale(X.astype(float))
    return ph.Graph(A), X, y, [(train | validation, test) for train, validation, test in masks]


def task(folder):
    edges, nodes, truth = (
        pd.read_parquet(folder / f"{name}.parquet") for name in ("edges", "nodes", "truth")
    )
    graph = ph.Graph.from_edges(edges["source"], edges["target"], nodes=nodes["id"])
    y = pd.factorize(truth.iloc[:, 0], sort=True)[0]
    draws = [(np.random.default_rng(seed).random(len(y)) < KNOWN) for seed in range(5)]
    return graph, task_features(folder, nodes), y, [(known & (y >= 0), ~known & (y >= 0)) for known in draws]


def task_features(folder, nodes):
    if (folder / "features.npz").exists():
        return sp.csr_array(sp.load_npz(folder / "features.npz"), dtype=np.float32)
    if (folder / "features.npy").exists():
        return scale(np.load(folder / "features.npy").astype(float))
    text, parts = json.loads((folder / "task.json").read_text())["text"], []
    for name, column in nodes.drop(columns=["id", "node_type"], errors="ignore").items():
        if name in text:
            parts.append(TfidfVectorizer(min_df=3).fit_transform(column.fillna("")))
        elif column.dtype.kind in "iuf":
            parts.append(np.nan_to_num(column.rank(pct=True).to_numpy(float, na_value=np.nan) - 0.5)[:, None])
        else:
            parts.append(OneHotEncoder(min_frequency=5).fit_transform(column.fillna("").to_frame()))
    return sp.hstack(list(map(sp.csr_array, parts)), "csr", np.float32) if parts else None


def sources():
    """How to load each graph, by name."""
    found = {}
    if data := os.environ.get("POLYHOP_DATA"):
        found |= {name: (published, Path(data, "graphs", f"{name}.npz")) for name in STANDARD}
    if league := os.environ.get("POLYHOP_LEAGUE"):
        for path in sorted(Path(league).glob("*/task.json")):
            if json.loads(path.read_text())["kind"] == "class":
                found[path.parent.name] = task, path.parent
    return found


def made_up(y):
    """Gaussian features around equidistant class centers. A node of no class has the noise alone."""
    classes = y.max() + 1
    centers = (np.eye(classes) - 1 / classes) * SEPARATION / 2**0.5
    return centers[y] * (y >= 0)[:, None] + np.random.default_rng(0).standard_normal((len(y), classes))


def compare(graph, X, y, known, test):
    """The measured and the two predicted accuracies, in percent, by operator and depth."""
    shown, columns = np.where(known, y, -1), {"measured": []}
    for operator, depth in product(OPERATORS, DEPTHS):
        model = ph.PolyGNN(depth, operator).fit(X, shown, graph=graph)
        columns["measured"].append(100 * np.mean(model.transduction_[test] == y[test]))
    for name in MODELS:
        csbm = ph.fit_csbm(graph, X, shown, degree_weights=name == "weighted")
        table = ph.theory.sweep(csbm, DEPTHS, operator=OPERATORS, error=True)
        columns[name] = 100 * (1 - table["error"])
    return table[["operator", "depth"]].assign(**columns)


def run(name, load, path):
    graph, own, y, splits = load(path)
    graph, count = skeleton(graph), min(5, -(-SCORED // splits[0][1].sum()))
    for features, X in {"own": own, "made-up": made_up(y)}.items():
        if X is not None:
            rows = pd.concat(compare(graph, X, y, *split) for split in splits[:count])
            yield (
                rows.groupby(["operator", "depth"], as_index=False)
                .mean()
                .assign(graph=name, features=features)
            )


def summarize(table):
    misses = table[list(MODELS)].sub(table["measured"], axis=0)
    hops, rounded = table["depth"] > 0, {"float_format": "{:.1f}".format}
    for title, values, keys in [
        ("Mean absolute error, by depth", misses.abs(), ["features", "operator", "depth"]),
        ("Mean absolute error at depths 1 to 3", misses[hops].abs(), ["features"]),
        ("Mean signed error at depths 1 to 3", misses[hops], ["features"]),
    ]:
        print(f"\n{title}\n{values.groupby([table[key] for key in keys]).mean().to_string(**rounded)}")
    by_graph = misses[hops].abs().groupby([table["graph"], table["features"]]).mean().unstack()
    print(f"\nMean absolute error at depths 1 to 3, by graph\n{by_graph.to_string(**rounded)}")
    cases = table.groupby(["features", "graph", "operator"])
    best = cases["measured"].max()
    lost = {name: best - table.loc[cases[name].idxmax(), "measured"].to_numpy() for name in MODELS}
    lost["depth 2"] = best - table.query("depth == 2").set_index(best.index.names)["measured"]
    print("\nAccuracy lost by taking the predicted best depth")
    print(pd.DataFrame(lost).groupby("features").mean().to_string(**rounded))


def draw(table, path):
    with figure_on(None, (7.2, 3.9), len(MODELS), path) as (figure, panels):
        for axes, (name, title) in zip(panels, MODELS.items(), strict=True):
            axes.axline((50, 50), slope=1, color=MUTED, linewidth=0.8)
            for (operator, depth), rows in table.groupby(["operator", "depth"]):
                fill = COLORS[depth] if operator == "gcn" else "none"
                label = f"{operator}, depth {depth}" if depth else "depth 0"
                if depth or operator == "gcn":
                    style = {"color": COLORS[depth], "markerfacecolor": fill, "markersize": 3.5, "mew": 0.7}
                    axes.plot(rows["measured"], rows[name], MARKERS[depth], label=label, **style)
            miss = (table[name] - table["measured"])[table["depth"] > 0].abs().mean()
            axes.set(xlim=(18, 102), ylim=(18, 102), xlabel="measured accuracy (%)")
            axes.set(ylabel="predicted accuracy (%)", title=f"With {title}: off by {miss:.1f} points")
        figure.legend(handles=panels[0].lines[1:], loc="outside lower center", ncols=4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--table", type=Path)
    parser.add_argument("--figures", type=Path)
    options = parser.parse_args()
    parts = [pd.read_csv(options.table)] if options.table and options.table.exists() else []
    done = set(parts[0]["graph"]) if parts else set()
    for name, (load, path) in sources().items():
        if name not in done and name in (options.names or [name]):
            print(name, flush=True)
            parts += run(name, load, path)
            if options.table:
                pd.concat(parts).to_csv(options.table, index=False)
    if not parts:
        print("Set POLYHOP_DATA or POLYHOP_LEAGUE to a folder of public graphs.")
        return
    table = pd.concat(parts, ignore_index=True)
    summarize(table)
    for features, rows in table.groupby("features") if options.figures else ():
        draw(rows, options.figures / f"theory-practice-{features}.svg")


if __name__ == "__main__":
    main()
