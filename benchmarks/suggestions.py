"""What `suggest` and `novelty_` are worth on the league's class tasks.

Usage: python benchmarks/suggestions.py FOLDER [TASK ...]
From 5 labels per class, as many again (20 to 50) are added: the suggested ones, or random ones.
"""

import numpy as np
from league import arguments, fitted, inputs
from tasks.loading import score, tasks

from polyhop.models.scores import measure

SEEDS = 3


def gains(task, X, graph, seed):
    """The score with suggested labels less that with random ones, and the ROC AUC for a withheld class."""
    Y, allowed = task.Y, task.truth.notna().all(axis=1).to_numpy()
    order, nodes = np.random.default_rng([seed, 5]).permutation(np.flatnonzero(allowed)), np.arange(len(Y))
    known = np.isin(nodes, np.concatenate([order[column[order] > 0][:5] for column in Y.T]))
    count, scores = int(np.clip(known.sum(), 20, 50)), []
    for new in fitted(task, known, X, graph)[0].suggest(count, among=allowed), order[~known[order]][-count:]:
        more = known | np.isin(nodes, new)
        scores.append(score("class", Y[allowed & ~more], fitted(task, more, X, graph)[1][allowed & ~more]))
    if Y.shape[1] < 3:
        return scores[0] - scores[1], np.nan
    withheld = Y[:, np.argsort(-Y.sum(axis=0))[seed]] > 0
    known = np.isin(nodes, order[: len(order) // 10]) & ~withheld
    novelty = fitted(task, known, X, graph)[0].novelty_[allowed & ~known]
    return scores[0] - scores[1], measure(
        "roc_auc", 1.0 * withheld[allowed & ~known, None], novelty[:, None]
    ).value


def main():
    given, found = arguments(__doc__), []
    for task in (task for task in tasks(given.folder, given.names) if task.kind == "class"):
        X, graph = inputs(task)
        found.append(np.mean([gains(task, X, graph, seed) for seed in range(SEEDS)], axis=0))
        print(f"{task.name:24}gain {found[-1][0]:+5.1f}   novelty AUC {found[-1][1]:.2f}", flush=True)
    print("mean gain {:+.2f}; mean AUC {:.2f}".format(*np.nanmean(found, axis=0)))


if __name__ == "__main__":
    main()
