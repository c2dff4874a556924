"""Boosted trees that correct the logits: a small forest for each class or tag, where it is a candidate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polyhop.kernels.threads import run_tasks
from polyhop.models.folds import GROUPS, stream
from polyhop.models.forest import Forest
from polyhop.models.selection import HeldOut
from polyhop.models.targets import CLASS, NUMBER, RARE, TAGS, Target, link
from polyhop.progress import working
from polyhop.types import Array

STEP = 10
"""Rounds of boosting between two looks at the held-out loss."""
MAX_ROUNDS = 300
MIN_GAIN = 0.001
"""The share of the loss that a step must remove to be followed by another."""
MIN_ROWS = 60
"""The rows that each fit of a class or tag needs for a forest of its own."""
WORTH = 2.0
"""The summed held-out loss that a forest must remove to be kept."""
KEPT, FRESH_START = (1.0, 0.5), 0.01
"""Where trees remove this share of the loss, they also try from half the log odds, which frees them.
So they do for a class that is `RARE`, where least squares is at its weakest."""
EASY, EASY_ROWS = 0.2, 10_000
"""Among so many rows of a rare class, this share stands for those that plainly lack it."""
CANDIDATES = 3
"""The likeliest classes or tags of a node, which the trees may reorder."""
SETTINGS = {
    "learning_rate": 0.15,
    "num_leaves": 12,
    "max_depth": 6,
    "feature_fraction": 0.7,
    "min_data_in_leaf": 15,
    "lambda_l2": 10,
    "max_bin": 127,
    "bin_construct_sample_cnt": 3000,
    "use_missing": False,
    "num_threads": 1,
    "force_col_wise": True,
    "enable_bundle": False,  # LightGBM 4.7 can crash on a subset of rows that has bundled sparse columns.
    "deterministic": True,
    "feature_pre_filter": False,
    "verbose": -1,
}


class Candidates:
    """The rows that trees see: a candidate's log odds and signals, and the node's columns."""

    def __init__(self, kind: str, logits: Array, signals: Sequence[Array], columns: Array) -> None:
        self.kind, self.logits, (n, width) = kind, logits, logits.shape
        if kind == CLASS and width == 2:
            picked = np.ones((n, 1), np.int64)
        elif width <= CANDIDATES + (kind != CLASS):
            picked = np.tile(np.arange(width), (n, 1))
        else:
            picked = np.argpartition(-logits, CANDIDATES - 1, axis=1)[:, :CANDIDATES]
        self.at = nodes, _ = np.arange(n).repeat(picked.shape[1]), picked.ravel()
        self.odds = logits[self.at]
        if kind == CLASS:
            chances = link(CLASS, logits.copy())[self.at].clip(1e-6, 1 - 1e-6)
            self.odds = np.log(chances / (1 - chances))
        own = [self.odds, *(signal[self.at] for signal in signals)]
        self.n_signals = len(own)
        self.rows = np.column_stack([np.array(own, np.float32).T, columns[nodes]])

    def corrected(self, change: Array) -> Array:
        """The logits, with a `change` in the log odds of each row."""
        logits = self.logits.copy()
        logits[self.at] += change * rivalry(self.kind, logits.shape[1])
        return logits


def rivalry(kind: str, width: int) -> float:
    """Rival classes each take a share of the same correction."""
    return 0.6 if kind == CLASS and width > 2 else 1


@dataclass(frozen=True)
class Trees:
    """For one `output`, new log odds ``keep * odds + bias + forest``, with a forest for each group."""

    output: int
    keep: float
    bias: float
    forests: tuple[Forest, ...]


def change(trees: Sequence[Trees], candidates: Candidates, group: int) -> Array:
    """What one group's forests or, for group -1, their mean add to the log odds of each row."""
    found = np.zeros(len(candidates.odds), np.float32)
    for each in trees:
        rows = candidates.rows[own := candidates.at[1] == each.output]
        forests = each.forests if group < 0 else [each.forests[group]]
        found[own] = np.mean([forest(rows) for forest in forests], axis=0)
        found[own] += (each.keep - 1) * candidates.odds[own] + each.bias
    return found


def grow(held: HeldOut, candidates: Candidates, seed: int) -> tuple[tuple[Trees, ...], Array]:
    """The forests that lower the held-out loss, and the held-out predictions with them."""
    target, (nodes, outputs) = held.target, candidates.at
    known = np.ones(len(nodes), bool) if target.known is None else target.known[candidates.at]
    odds = candidates.odds.copy()
    tried = np.min([np.bincount(outputs, known * (used[nodes] > 0)) for used in held.used], axis=0)

    def boost(output: int) -> list[Trees]:
        own = np.flatnonzero((outputs == output) & known)
        boosting, found = _Boosting(held, candidates, own, seed), list[Trees]()
        least = first = boosting.loss(candidates.odds[own])
        for keep in KEPT:
            new, bias, forests = boosting.run(keep)
            if (loss := boosting.loss(new)) < least - WORTH * (target.kind != NUMBER):
                least, odds[own], found = loss, new, [Trees(output, keep, bias, forests)]
            if least > first * (1 - FRESH_START) and not boosting.rare:
                break
        return found

    with working("Growing trees"):
        found = run_tasks(boost, np.flatnonzero(tried >= MIN_ROWS).tolist())
    predictions = link(target.kind, candidates.corrected(odds - candidates.odds))
    return tuple(trees for each in found for trees in each), predictions


class _Boosting:
    """The candidates `own`, which are of one output, as LightGBM takes them."""

    def __init__(self, held: HeldOut, candidates: Candidates, own: Array, seed: int) -> None:
        import lightgbm

        nodes, truth = candidates.at[0][own], held.target.matrix[candidates.at][own]
        kind = NUMBER if held.target.kind == NUMBER else TAGS
        self.labels = Target(kind, np.empty(0), len(own), own, truth[:, None], held.worth[nodes])
        self.rows, self.odds, self.groups = candidates.rows[own], candidates.odds[own], held.group[nodes]
        self.settings = SETTINGS | {"objective": "l2" if kind == NUMBER else "binary", "seed": seed % 2**31}
        weights, self.rare = held.used[:, nodes], kind == TAGS and self.labels.mean[0] < RARE
        if self.rare and len(own) > EASY_ROWS:
            easy = (truth == 0) & (self.odds < np.quantile(self.odds, 0.9))
            weights = weights * np.where(easy, (stream(seed, 8).random(len(own)) < EASY) / EASY, 1)
        data = lightgbm.Dataset(
            self.rows, truth, weight=weights.max(axis=0), params=self.settings
        ).construct()
        self.used = [np.flatnonzero(used) for used in weights]
        self.sets = [data.subset(used.tolist()).construct() for used in self.used]
        self.unseen = [np.flatnonzero((self.groups == group) | (self.groups < 0)) for group in range(GROUPS)]

    def loss(self, odds: Array) -> float:
        return float(self.labels.losses(link(self.labels.kind, odds[:, None].copy())) @ self.labels.weights)

    def run(self, keep: float) -> tuple[Array, float, tuple[Forest, ...]]:
        """Boost from a share of the log odds while the loss falls: the held-out odds, bias and forests."""
        import lightgbm

        bias = (1 - keep) * float(self.labels.guess(self.labels.mean)[0])
        best, kept = keep * self.odds + bias, STEP
        starts = (data.set_init_score(best[used]) for data, used in zip(self.sets, self.used, strict=True))
        boosters: list[Any] = [lightgbm.Booster(self.settings, data) for data in starts]

        def advance(group: int) -> Array:
            booster, done = boosters[group], boosters[group].current_iteration()
            booster.predict(self.rows[:1], verbose=-1, num_threads=1)  # The log level is per thread.
            for _ in range(STEP):
                booster.update()
            found = booster.predict(self.rows[self.unseen[group]], done, raw_score=True, num_threads=1)
            return np.asarray(found if booster.current_iteration() > done else 0 * found)

        for rounds in range(STEP, MAX_ROUNDS + 1, STEP):
            trial = best.copy()
            for at, found in zip(self.unseen, run_tasks(advance, range(GROUPS)), strict=True):
                trial[at] += found / np.where(self.groups[at] < 0, GROUPS, 1)
            before, after = self.loss(best), self.loss(trial)
            if after < before or rounds == STEP:
                best, kept = trial, rounds
            if after > before * (1 - MIN_GAIN):
                break
        return best, bias, tuple(Forest.parse(booster.model_to_string(kept)) for booster in boosters)
