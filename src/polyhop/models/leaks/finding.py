"""Tell a leak from an honest, strong column.

Either may settle the label. But a leak was written down with the label, so the nodes without a label do not
have it: they have a gap there, or one placeholder. That is the column's *blank*, and all else is *filled*.
"""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.errors import InputError
from polyhop.graph.convert import is_frame
from polyhop.models.leaks.copies import copies, recodes
from polyhop.models.leaks.record import Leak, Leaks, column_names
from polyhop.models.leaks.sample import GAP, Sample, by_column, comparable, unlabeled_rows
from polyhop.models.targets import Target
from polyhop.scale import take
from polyhop.tables.wording import quoted
from polyhop.types import Array, Matrix

GLANCE, MAX_ROWS, MAX_CELLS = 200, 100_000, 1 << 20
"""The unlabeled nodes at which every column is examined; and the most at which a suspect is."""
BLOCK = 256
MIN_NODES = 5
COMMON = 0.25
"""The share of one group of labeled nodes for which a leak is filled, at least."""
STRAYS, SCARCE, PARTIAL = 0.05, 0.1, 0.5
"""How much less a leak is filled on the unlabeled nodes. See `_Filled.is_absent`."""
LEVEL = 1e-3
"""The most that chance may explain, over all columns."""


def find_leaks(X: Any, target: Target, time: str | None = None, keep: bool = False) -> Leaks:
    """Examine the features `X`, which are None or have a row for each node, on a sample of the nodes.

    The column `time` is exempt. With `keep`, leaks are named, but none is dropped.

    Examples
    --------
    >>> import pandas as pd
    >>> y = np.where(np.arange(100) < 50, np.arange(100) % 2, -1)
    >>> table = pd.DataFrame({"age": np.arange(100) % 7, "closed": y == 1})
    >>> find_leaks(table, Target.of("class", np.array(["active", "gone"]), y)).dropped
    ('closed',)
    """
    if not isinstance(keep, bool | np.bool_):
        raise InputError(f"keep_leaks must be True or False; got {keep!r}.")
    if X is None or len(target) < MIN_NODES:
        return Leaks()
    random = np.random.default_rng(0)
    sample, others = Sample.of(target, random), target.n_nodes - len(target)

    def look(count: int) -> tuple[Any, Matrix, Array]:
        table = take(X, np.concatenate([sample.target.rows, unlabeled_rows(target, count, random)]))
        return table, *comparable(table)

    _, values, ordered = look(GLANCE)
    if not (suspects := _suspects(values, ordered, sample)):
        return Leaks()
    names, width = column_names(X), len(ordered)
    table, values, _ = look(min(max(MAX_CELLS // width, GLANCE), MAX_ROWS))
    described, found = _described(values, len(sample.target)), []
    for at, copy in suspects.items():
        name, column = names[at] if names else f"x{at}", by_column(values, np.array([at]))
        if name == time or (not copy and _is_latest_date(table, at, column[0], len(sample.target))):
            continue
        reasons, leaks = ["copies the label"] * copy, False
        if others < MIN_NODES:  # No node can show that the column is known before the label.
            leaks = copy and recodes(column[0, : len(sample.target)], sample)
        elif copy or described is not None:
            filled = _Filled.of(column, sample, described)
            if leaks := filled.is_absent(copy, others, 1 if copy else width):
                reasons.append(filled.describe(table, at, column[0]))
        if reasons:
            found.append(Leak(name, at, ", and ".join(reasons), leaks and not keep))
    return Leaks(tuple(found), width, names is not None)


def _suspects(values: Matrix, ordered: Array, sample: Sample) -> dict[int, bool]:
    """The columns that deserve a closer look, and whether each copies the label."""
    labeled, found = len(sample.target), dict[int, bool]()
    nonzero, rest = values != 0, values.shape[0] - labeled
    shares = np.zeros((values.shape[0], sample.members.shape[1] + 1), np.float32)
    shares[:labeled, :-1] = sample.members / np.maximum(sample.members.sum(axis=0), MIN_NODES / COMMON)
    shares[labeled:, -1] = 1 / max(rest, 1)
    busy = np.flatnonzero((nonzero.T @ shares).max(axis=1, initial=0) > 0.99 * COMMON)  # Spares rare words.
    for start in range(0, len(busy), BLOCK):
        block = by_column(values, columns := busy[start : start + BLOCK])
        suspect = copy = copies(block[:, :labeled], ordered[columns], sample)
        if rest >= MIN_NODES:
            suspect = copy | _Filled.of(block, sample, _described(values, labeled)).is_scarce
        found |= dict(zip(columns[suspect].tolist(), copy[suspect].tolist(), strict=True))
    return found


def _described(values: Matrix, labeled: int) -> Array | None:
    """The rows with any value: one that a table lacks tells nothing. None if too few are unlabeled."""
    if sparse.issparse(values):
        return np.ones(values.shape[0], bool)
    described = ~np.isnan(values[:, :1]).all(axis=1)
    described[~described] = ~np.isnan(values[~described]).all(axis=1)
    return described if described[labeled:].sum() >= MIN_NODES and described[:labeled].any() else None


def _is_latest_date(table: Any, at: int, column: Array, labeled: int) -> bool:
    """Whether the unlabeled nodes are just the newest. A placeholder such as 9999-12-31 lies far beyond."""
    if not is_frame(table):
        return False
    if table.dtypes.iloc[at].kind != "M" and table.columns[at] not in table.attrs.get("dates", ()):
        return False
    new = np.median(column[labeled:])
    old = np.setdiff1d(column[:labeled], [new, GAP])
    return bool(len(old) and old.max() <= new <= old.max() + np.ptp(old))


@dataclass(frozen=True)
class _Filled:
    """How often each of some columns differs from its `blank`, the commonest value of the unlabeled nodes.

    Attributes
    ----------
    labeled, unlabeled : array
        The share of such nodes for which it does, as estimated from the sample.
    lowest, highest : array
        The least and the greatest share among the groups of labeled nodes.
    count, evidence : array
        The labeled nodes for which it does; and how many of them, equally weighted, the sample is worth.
    examined : int
        The unlabeled nodes in the sample.
    """

    blank: Array
    labeled: Array
    unlabeled: Array
    lowest: Array
    highest: Array
    count: Array
    evidence: Array
    examined: int

    @classmethod
    def of(cls, columns: Array, sample: Sample, described: Array | None) -> _Filled:
        """From a row for each column, which holds the nodes of `sample` and then unlabeled ones."""
        n, used = len(sample.target), np.ones(columns.shape[1], bool) if described is None else described
        others = columns[:, n:][:, used[n:]]
        blank = np.sort(others, axis=1)[:, others.shape[1] // 2]  # A value that most have is the median.
        filled = (columns[:, :n] != blank[:, None]).astype(np.float32)
        weights, members = sample.target.weights * used[:n], sample.members * used[:n, None]
        count, sizes, inside = filled @ weights, members.sum(axis=0), filled @ members
        shares = inside / np.maximum(sizes, 1)
        return cls(
            blank,
            count / weights.sum(),
            (others != blank[:, None]).mean(axis=1),
            shares[:, sizes >= min(MIN_NODES, sizes.max())].min(axis=1),
            np.where(inside >= MIN_NODES, shares, 0).max(axis=1),
            count,
            count**2 / np.maximum(filled @ weights**2, 1),
            others.shape[1],
        )

    @property
    def is_scarce(self) -> Array:
        """Whether a closer look may find each column absent."""
        common = np.maximum(self.highest, self.labeled * (self.count >= MIN_NODES)) >= COMMON
        return np.asarray(common & (self.unlabeled <= 2 * SCARCE * self.labeled))

    def is_absent(self, copy: bool, n_unlabeled: int, tries: int) -> bool:
        """Whether the unlabeled nodes lack the one column, by more than chance explains in so many `tries`.

        They may hold the classes in other shares, which moves an honest column too. So either it is filled
        for far fewer of them than of any class, or for a few strays at most.
        """
        from scipy.special import betainc

        labeled, unlabeled, evidence = self.labeled[0], self.unlabeled[0], self.evidence[0]
        strays = unlabeled <= STRAYS * min(labeled, self.count[0] / n_unlabeled)
        if not labeled or not (strays or unlabeled <= (PARTIAL if copy else SCARCE) * self.lowest[0]):
            return False
        # If all nodes are alike, each filled one of the sample is labeled with this probability.
        share = evidence / (evidence + labeled * self.examined)
        return bool(betainc(evidence, unlabeled * self.examined + 1, share) * tries < LEVEL)

    def describe(self, table: Any, at: int, column: Array) -> str:
        """What the one column, which is at position `at` of `table`, holds."""
        blank = self.blank[0]
        value = "empty" if blank == GAP else f"{blank:g}"
        if blank != GAP and is_frame(table):
            cell = table.iloc[int(np.argmax(column == blank)), at]
            if table.columns[at] in table.attrs.get("dates", ()):
                cell = np.datetime64(int(blank), "D")
            value = value if isinstance(cell, Real) else quoted(cell)
        return (
            f"is {value} for {_percent(1 - self.unlabeled[0])} of the nodes without a label, but for "
            f"{_percent(1 - self.labeled[0])} of those with one"
        )


def _percent(share: float) -> str:
    if not 1e-9 < share < 1 - 1e-9:
        return "all" if share > 0.5 else "none"
    return f"{share:.0%}" if 0.01 <= share <= 0.99 else f"{share:.2%}"
