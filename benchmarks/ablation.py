"""What each part of `AutoPolyGNN` is worth: validation scores without it, on the graphs of accuracy.py.

The model sees the training labels alone, and no test label is read.
"""

import argparse
import os
import re
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accuracy import STANDARD, read, score

from polyhop import AutoPolyGNN, Graph
from polyhop.models.auto import evidence, learner

SCORED_NODES = 2000
"""Splits are added until this many validation nodes have been scored."""


def without_sources(pattern):
    listed = evidence.Evidence._list_sources

    def fewer(self, depth):
        return {name: source for name, source in listed(self, depth).items() if not re.search(pattern, name)}

    return patch.object(evidence.Evidence, "_list_sources", fewer)


PARTS = {
    "nothing": nullcontext(),
    "deep-features": without_sources("within|at each"),
    "1-hop": without_sources("1 hop"),
    "curved": without_sources("curved"),
    "profile": without_sources("profile"),
    "links-position": without_sources("^links|^position"),
    "rounds": patch.object(learner, "MAX_ROUNDS", 0),
    "trees": patch.object(learner, "TREE_LABELS", (np.inf, np.inf)),
}


def validation_score(A, X, y, masks):
    scores = []
    for train, validation, _ in masks[: -(-SCORED_NODES // masks[0][1].sum())]:
        model = AutoPolyGNN().fit(X, np.where(train, y, -1), graph=Graph(A))
        probabilities = np.zeros((validation.sum(), y.max() + 1))
        probabilities[:, model.classes_] = model.label_distributions_[validation]
        scores.append(score(y[validation], probabilities))
    return np.mean(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parts = parser.parse_args().parts or PARTS
    if "POLYHOP_DATA" not in os.environ or not set(parts) <= set(PARTS):
        parser.error(f"set POLYHOP_DATA to the folder of public data, and choose from {', '.join(PARTS)}")
    graphs = [read(Path(os.environ["POLYHOP_DATA"], "graphs", f"{name}.npz")) for name in STANDARD]
    print(
        f"{'without':14}" + "".join(f"{name.removeprefix('amazon_')[:9]:>10}" for name in (*STANDARD, "mean"))
    )
    for part in parts:
        with PARTS[part]:
            scores = [validation_score(*graph) for graph in graphs]
        print(f"{part:14}" + "".join(f"{value:10.1f}" for value in (*scores, np.mean(scores))), flush=True)


if __name__ == "__main__":
    main()
