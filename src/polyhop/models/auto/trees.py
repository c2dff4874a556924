"""Boosted trees that correct the logits: a small forest for each class or tag, where it is a candidate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polyhop.kernels.threads import run_tasks
from polyhop.models.folds import GROUPS
from polyhop.models.forest import Forest
from polyhop.models.selection import HeldOut
from polyhop.models.targets import CLASS, NUMBER, TAGS, Target, link
from polyhop.progress import working
from polyhop.types import Array

STEP = 10
"""Rounds of boosting between two looks at the held-out loss."""
MAX_ROUNDS = 300
MIN_GAIN = 0.001
"""The share of the loss that a step must remove to be followed by another."""
MIN_ROWS = 90
"""The rows that a class or tag needs for a forest of its own."""
WORTH = 2.0
"""The summed held-out loss that a forest must remove to be kept."""
CANDIDATES = 3
"""The likeliest classes or tags of a node, which the trees may reorder."""
SETTINGS = {
    "learning_rate": 0.15,
    "num_leaves": 16,
    "max_depth": 6,
    "feature_fraction": 0.7,
    "min_data_in_leaf": 15,
    "lambda_l2": 10,
    "max_bin": 127,
    "use_missing": False,
    "num_threads": 1,
    "force_col_wise": True,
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
        # Rival classes each take a share of the same correction.
        logits[self.at] += change * (0.6 if self.kind == CLASS and logits.shape[1] > 2 else 1)
        return logits


@dataclass(frozen=True)
class Trees:
    """For one class or tag, the `output`, a forest for each group."""

    output: int
    forests: tuple[Forest, ...]


def change(trees: Sequence[Trees], candidates: Candidates, group: int) -> Array:
    """What one group's forests or, for group -1, their mean add to the log odds of each row."""
    found = np.zeros(len(candidates.odds), np.float32)
    for each in trees:
        rows = candidates.rows[own := candidates.at[1] == each.output]
        found[own] = np.mean(
            [forest(rows) for forest in (each.forests if group < 0 else [each.forests[group]])], axis=0
        )
    return found


def grow(held: HeldOut, candidates: Candidates, seed: int) -> tuple[tuple[Trees, ...], Array]:
    """The forests that lower the held-out loss, and the held-out predictions with them."""
    import lightgbm

    target, (nodes, outputs) = held.target, candidates.at
    kind, truth = NUMBER if target.kind == NUMBER else TAGS, target.matrix[candidates.at]
    known = np.ones(len(nodes), bool) if target.known is None else target.known[candidates.at]
    settings = SETTINGS | {"objective": "l2" if kind == NUMBER else "binary", "seed": seed % 2**31}
    total, tried = (
        np.zeros(len(nodes), np.float32),
        np.bincount(outputs[known & (held.used.sum(axis=0) > 0)[nodes]]),
    )

    def boost(output: int) -> list[Trees]:
        own = np.flatnonzero((outputs == output) & known)
        rows, odds, groups, weights = (
            candidates.rows[own],
            candidates.odds[own],
            held.group[nodes[own]],
            held.used[:, nodes[own]],
        )
        labels = Target(kind, np.empty(0), len(own), own, truth[own, None], held.worth[nodes[own]])
        data = lightgbm.Dataset(
            rows, truth[own], weight=weights.max(axis=0), init_score=odds, params=settings
        ).construct()
        boosters = [
            lightgbm.Booster(settings, data.subset(np.flatnonzero(used).tolist())) for used in weights
        ]
        unseen = [np.flatnonzero((groups == group) | (groups < 0)) for group in range(GROUPS)]

        def advance(group: int) -> Array:
            booster: Any = boosters[group]
            done = booster.current_iteration()
            booster.predict(rows[:1], verbose=-1, num_threads=1)  # The log level is per thread.
            for _ in range(STEP):
                booster.update()
            found = booster.predict(rows[unseen[group]], done, raw_score=True, num_threads=1)
            return np.asarray(found if booster.current_iteration() > done else 0 * found)

        def loss(change: Array) -> float:
            return float(labels.losses(link(kind, (odds + change)[:, None])) @ labels.weights)

        best, kept = np.zeros(len(own), np.float32), 0
        for rounds in range(STEP, MAX_ROUNDS + 1, STEP):
            trial = best.copy()
            for at, found in zip(unseen, run_tasks(advance, range(GROUPS)), strict=True):
                trial[at] += found / np.where(groups[at] < 0, GROUPS, 1)
            before, after = loss(best), loss(trial)
            if after < before:
                best, kept = trial, rounds
            if after > before * (1 - MIN_GAIN):
                break
        if not kept or (kind == TAGS and loss(0 * best) - loss(best) < WORTH):
            return []
        total[own] = best
        return [Trees(output, tuple(Forest.parse(booster.model_to_string(kept)) for booster in boosters))]

    with working("Growing trees"):
        found = run_tasks(boost, np.flatnonzero(tried >= MIN_ROWS).tolist())
    return tuple(trees for each in found for trees in each), link(target.kind, candidates.corrected(total))
