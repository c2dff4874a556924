"""Score and seconds of `AutoPolyGNN` on a folder of graphs, beside PyG's SGC and GCN.

Each ``.npz`` holds ``edges``, ``node_features``, ``node_labels`` (-1 for none) and one row per split of
``train_masks``, ``val_masks`` and ``test_masks``. Training labels fit, validation labels choose, and test
labels only score. The score is accuracy, or ROC AUC where there are two classes, in percent.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from polyhop import AutoPolyGNN, Graph
from polyhop.models.scores import estimate

STANDARD = (
    *("cora", "citeseer", "texas", "wisconsin", "actor", "chameleon_filtered", "squirrel_filtered"),
    *("minesweeper", "tolokers", "amazon_photo_60", "amazon_computers_60"),
)
"""The graphs that are run by default, if the folder has them all."""


def read(path):
    """The arrays of a file, with its edges as a matrix: symmetric, unless the name ends in ``_directed``."""
    data = dict(np.load(path))
    n, edges = len(data["node_labels"]), data["edges"]
    A = sp.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(n, n))
    A = (A if path.stem.endswith("_directed") else A + A.T) > 0
    masks = zip(
        *(data[f"{part}_masks"] & (data["node_labels"] >= 0) for part in ("train", "val", "test")),
        strict=True,
    )
    return A, data["node_features"].astype(np.float32), data["node_labels"].astype(np.int64), list(masks)


def score(y, probabilities):
    return 100 * estimate("roc_auc" if probabilities.shape[1] == 2 else "accuracy", y, probabilities).value


def calibration_error(y, probabilities, bins=10):
    """The mean gap between confidence and accuracy, over bins of equal width, in points."""
    confidence = probabilities.max(axis=1)
    gaps = confidence - (probabilities.argmax(axis=1) == y)
    return 100 * abs(np.bincount((confidence * bins).astype(int).clip(max=bins - 1), gaps)).sum() / len(y)


def automatic(A, X, y, train, validation):
    """Probabilities, the seconds from raw arrays to predictions for all nodes, and the reported accuracy."""
    start = time.perf_counter()
    model = AutoPolyGNN().fit(X, np.where(train | validation, y, -1), graph=Graph(A), validation=validation)
    seconds = time.perf_counter() - start
    probabilities = np.zeros((len(y), y.max() + 1))
    probabilities[:, model.classes_] = model.label_distributions_
    return probabilities, seconds, 100 * model.estimate_.value


def pyg(name, A, X, y, train, validation, epochs=None):
    """Probabilities at the best of every tenth epoch on validation, and the seconds of training alone."""
    import torch
    from torch.nn import Dropout, ReLU
    from torch_geometric.nn import GCNConv, Sequential, SGConv

    torch.manual_seed(0)
    width, classes, signature = X.shape[1], int(y.max()) + 1, "x, edges -> x"
    if name == "gcn":
        first, second = GCNConv(width, 64, cached=True), GCNConv(64, classes, cached=True)
        model = Sequential("x, edges", [(first, signature), ReLU(), Dropout(0.5), (second, signature)])
    else:
        model = SGConv(width, classes, K=2, cached=True)
    rate, decay, usual = (0.01, 5e-4, 200) if name == "gcn" else (0.2, 5e-5, 100)
    optimizer = torch.optim.Adam(model.parameters(), lr=rate, weight_decay=decay)
    inputs = torch.from_numpy(X), torch.from_numpy(np.array(A.nonzero(), np.int64))
    rows, targets = torch.from_numpy(train), torch.from_numpy(y[train])
    seconds, best, kept = 0.0, -1, None
    for epoch in range(1, (epochs or usual) + 1):
        start = time.perf_counter()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model.train()(*inputs)[rows], targets).backward()
        optimizer.step()
        seconds += time.perf_counter() - start
        if kept is None or epoch % 10 == 0:
            with torch.no_grad():
                probabilities = model.eval()(*inputs).softmax(dim=1).numpy()
            if (found := score(y[validation], probabilities[validation])) > best:
                best, kept = found, probabilities
    return kept, seconds


def measure(path, splits, peers, peer_splits):
    """One row of the table."""
    A, X, y, masks = read(path)
    runs = []
    for train, validation, test in masks[:splits]:
        P, seconds, reported = automatic(A, X, y, train, validation)
        excess = reported - 100 * np.mean(P[test].argmax(axis=1) == y[test])
        runs.append((score(y[test], P[test]), seconds, excess, calibration_error(y[test], P[test])))
    scores, seconds, excess, error = np.transpose(runs)
    row = {
        "score": scores.mean(),
        "s.e.": scores.std(ddof=1) / np.sqrt(len(runs)) if len(runs) > 1 else np.nan,
        "seconds": np.median(seconds),
        "excess": excess.mean(),
        "cal. error": error.mean(),
    }
    for name in peers:
        fits = [(*pyg(name, A, X, y, train, held), test) for train, held, test in masks[:peer_splits]]
        row[name.upper()] = np.mean([score(y[test], P[test]) for P, _, test in fits])
        row[f"{name.upper()} seconds"] = np.median([seconds for _, seconds, _ in fits])
    if "gcn" in peers:
        row["speed-up"] = row["GCN seconds"] / row["seconds"]
    return row


def warm_up(peers):
    """Keep imports and compilation out of the timings."""
    rng = np.random.default_rng(0)
    A, y = sp.random_array((400, 400), density=0.02, rng=rng).tocsr(), rng.integers(2, size=400)
    train = np.arange(400) < 300
    for X in rng.random((400, 4), np.float32), np.float32(rng.random((400, 200)) < 0.05):
        automatic((A + A.T) > 0, X, y, train, ~train)
    for name in peers:
        pyg(name, A, X, y, train, ~train, epochs=2)


def show(name, cells):
    print(
        f"{name:28}" + "".join(f"{cell:>12}" if isinstance(cell, str) else f"{cell:12.2f}" for cell in cells),
        flush=True,
    )


def main():
    public = os.environ.get("POLYHOP_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=public and Path(public, "graphs"))
    parser.add_argument("graphs", nargs="*", help="file names without .npz")
    parser.add_argument("--splits", type=int, help="splits for polyhop (default: all)")
    parser.add_argument("--peers", nargs="*", choices=["sgc", "gcn"], default=["sgc", "gcn"])
    parser.add_argument("--peer-splits", type=int, default=1, help="splits for the peers (default: 1)")
    arguments = parser.parse_args()
    found = sorted(path.stem for path in arguments.folder.glob("*.npz")) if arguments.folder else []
    if not found:
        parser.error("give a folder of .npz graphs, or set POLYHOP_DATA")
    if missing := set(arguments.graphs) - set(found):
        parser.error(f"the folder has no {', '.join(sorted(missing))}; it has {', '.join(found)}")

    warm_up(arguments.peers)
    rows = []
    for name in arguments.graphs or (STANDARD if set(STANDARD) <= set(found) else found):
        rows.append(
            measure(
                arguments.folder / f"{name}.npz", arguments.splits, arguments.peers, arguments.peer_splits
            )
        )
        if len(rows) == 1:
            show("graph", rows[0])
        show(name, rows[-1].values())
    columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    means = {
        key: np.exp(np.log(v).mean()) if "seconds" in key or key == "speed-up" else v.mean()
        for key, v in columns.items()
    }
    show("mean (geometric for times)", (means | {"s.e.": ""}).values())
    print("excess: reported minus test accuracy. cal. error: the gap between confidence and accuracy.")


if __name__ == "__main__":
    main()
