"""The default model on real tasks, against the best of seven recipes on each.

Usage: python benchmarks/league.py FOLDER [TASK ...] [--sage]
A row is a task with 10% or 60% of its labels known. tasks/rivals.tsv has the scores of the recipes. With
--sage, that recipe is timed too, from the tables to predictions, on each row's first split.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tasks.loading import SHARES, score, tasks

import polyhop as ph


def inputs(task):
    data = ph.read(task.edges, task.nodes, directed=task.directed)
    return data.features if task.matrix is None else task.matrix, data.graph


def fitted(task, known, X, graph):
    """The model, and its scores with a column for each of the task's."""
    Y = task.Y
    if task.kind == "number":
        model = ph.AutoPolyGNNRegressor().fit(X, np.where(known, Y[:, 0], np.nan), graph)
        return model, model.transduction_[:, None]
    y = np.where(known[:, None], Y, np.nan) if task.kind == "tags" else np.where(known, Y.argmax(axis=1), -1)
    model, scores = ph.AutoPolyGNN().fit(X, y, graph), np.zeros(Y.shape)
    scores[:, model.classes_] = model.label_distributions_
    return model, scores


def play(task, share):
    """The mean score, the seconds of the first split, and how often the intervals of numbers cover."""
    runs, Y = [], task.Y
    for known, test in task.splits(share):
        start = time.perf_counter()
        model, scores = fitted(task, known, *inputs(task))
        seconds, ends = time.perf_counter() - start, getattr(model, "interval_", None)
        covered = np.nan if ends is None else ((ends[:, :1] <= Y) & (ends[:, 1:] >= Y))[test].mean()
        runs.append((score(task.kind, Y[test], scores[test]), seconds, 100 * covered))
    return {"score": np.mean(runs, axis=0)[0], "seconds": runs[0][1], "covered": np.mean(runs, axis=0)[2]}


def sage_seconds(task, share):
    from tasks import rivals

    known, Y, start = next(task.splits(share))[0], task.Y, time.perf_counter()
    Y = (Y - Y[known].mean()) / Y[known].std() if task.kind == "number" else Y
    rivals.sage(rivals.Data(task), task.kind, Y * known[:, None], known)
    return time.perf_counter() - start


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", nargs="?", default=os.environ.get("POLYHOP_LEAGUE"))
    parser.add_argument("names", nargs="*")
    parser.add_argument("--sage", action="store_true")
    if not (given := parser.parse_args()).folder:
        parser.error("give the folder of tasks, or set POLYHOP_LEAGUE")
    return given


def main():
    given, rows = arguments(__doc__), []
    rivals = pd.read_csv(Path(__file__).parent / "tasks/rivals.tsv", sep="\t", index_col=["task", "share"])
    for task in tasks(given.folder, given.names):
        if not rows:  # Imports and compilation are not timed.
            play(task, SHARES[-1])
        for share in SHARES:
            best, row = rivals.loc[task.name, share], {"task": task.name, "share": share} | play(task, share)
            row |= {"lead": row["score"] - best.max(), "rival": best.idxmax()}
            rows.append(row | {"sage": sage_seconds(task, share) if given.sage else np.nan})
            print(
                *(f"{v:.2f}" if isinstance(v, float) else v for v in rows[-1].values()), sep="\t", flush=True
            )
    table = pd.DataFrame(rows)
    seconds, sage = np.exp(np.log(table[["seconds", "sage"]]).mean())
    print(f"{len(table)} rows; mean lead {table.lead.mean():+.2f}; worst {table.lead.min():+.1f}")
    print(f"coverage {table.covered.mean():.1f}%; {seconds:.2f} s, sage {sage:.2f} s: {sage / seconds:.1f}x")


if __name__ == "__main__":
    main()
