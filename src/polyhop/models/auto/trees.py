"""Boosted trees that correct the logits of the mix. LightGBM is imported only when they are used."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from polyhop.errors import InputError
from polyhop.kernels.threads import run_tasks
from polyhop.models.auto.folds import GROUPS
from polyhop.models.storage import storable
from polyhop.progress import track
from polyhop.types import Array

STEP = 10
"""Rounds of boosting between two looks at the held-out loss."""
MAX_ROUNDS = 200
MIN_GAIN = 0.002
"""The share of the loss that a step must remove to be followed by another."""
SETTINGS = {
    "learning_rate": 0.15,
    "num_leaves": 8,
    "extra_trees": True,
    "feature_fraction": 0.5,
    "min_data_in_leaf": 15,
    "lambda_l2": 5,
    "max_bin": 63,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "feature_pre_filter": False,
    "verbose": -1,
}


@storable
@dataclass(frozen=True)
class Trees:
    """One LightGBM model for each group, in LightGBM's own text format."""

    models: tuple[str, ...]

    def __call__(self, logits: Array, scores: list[Array], table: Array, group: int = -1) -> Array:
        """`logits` plus the correction of one group's model or, for group -1, the mean correction."""
        models, columns = self.models if group < 0 else [self.models[group]], np.hstack([*scores, table])
        return np.asarray(logits + sum(_correction(_parse(model), columns) for model in models) / len(models))


def fit_trees(
    logits: Array,
    scores: list[Array],
    table: Array,
    codes: Array,
    used: Array,
    loss: Callable[[Array], float],
    seed: int,
) -> tuple[Trees, Array]:
    """Boost from `logits` while the held-out `loss` of the logits falls.

    The other parameters are those of `fit_mixes`. Returns the trees, and the logits of each group's fit,
    which are new only on the rows that it did not use.
    """
    import lightgbm

    classes, columns = logits.shape[2], np.hstack([*scores, table])
    task = {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    settings = SETTINGS | task | {"seed": seed % 2**31}
    start = logits[..., 1] - logits[..., 0] if classes == 2 else logits

    def begin(group: int) -> Any:
        rows = used[group]
        data = lightgbm.Dataset(columns[rows], codes[rows], init_score=start[group, rows], params=settings)
        return lightgbm.Booster(settings, data)

    def grow(group: int) -> None:
        booster, done = boosters[group], boosters[group].current_iteration()
        booster.predict(columns[:1], verbose=-1)  # LightGBM's log level is per thread, and this sets it.
        for _ in range(STEP):
            booster.update()
        trial[group, ~used[group]] += _correction(booster, columns[~used[group]], done)

    boosters, best, kept = run_tasks(begin, range(GROUPS)), np.inf, STEP
    for rounds in track(range(STEP, MAX_ROUNDS + 1, STEP), "Growing trees"):
        trial, before = logits.copy(), min(best, loss(logits))
        run_tasks(grow, range(GROUPS))
        if (value := loss(trial)) < best:
            logits, best, kept = trial, value, rounds
        if value > before * (1 - MIN_GAIN):
            break
    return Trees(tuple(booster.model_to_string(num_iteration=kept) for booster in boosters)), logits


@lru_cache(maxsize=GROUPS)
def _parse(model: str) -> Any:
    import lightgbm

    try:
        return lightgbm.Booster(model_str=model)
    except lightgbm.basic.LightGBMError as error:
        raise InputError(f"The trees of this model are damaged ({error}). Save the model again.") from error


def _correction(booster: Any, columns: Array, start: int = 0) -> Array:
    raw = booster.predict(columns, start_iteration=start, raw_score=True, num_threads=1).astype(np.float32)
    return np.asarray(raw if raw.ndim == 2 else raw[:, None] * np.array([-0.5, 0.5], np.float32))
