"""The columns and times of links, summarised at each end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.errors import InputError
from polyhop.features import Encoder
from polyhop.graph.relations import Relation
from polyhop.models.auto.links import Links
from polyhop.models.effects import Effects
from polyhop.tables.wording import listed
from polyhop.types import Array, Matrix

KNOTS = np.linspace(0, 1, 17)
RARE = 0.05
"""The share of the links that may be of types which the next graph lacks."""
GAP, ODD = "gap in dates", "oddness"
BINS = 12
SAMPLE = 50_000
MINUTE = 1 / 1440


@dataclass(frozen=True)
class Kind:
    """What a model keeps of a relation, so that the next graph's gives the same evidence."""

    name: str
    size: int
    directed: bool
    things: bool
    weighted: bool
    encoder: Encoder | None
    times: tuple[str, ...]

    @classmethod
    def of(cls, relation: Relation) -> Kind:
        encoder = None if relation.columns is None else Encoder.fit(relation.columns)
        encoder = encoder if encoder and encoder.n_inputs else None
        shape = relation.directed, relation.things is not None, relation.weights is not None
        return cls(relation.name, len(relation.sources), *shape, encoder, tuple(relation.times))

    def match(self, relation: Relation | None) -> Relation:
        """`relation` as the fitted one was laid out. None is a type of link that no longer occurs."""
        if relation is None:
            none = np.empty(0, np.int32)
            things, times = none if self.things else None, dict.fromkeys(self.times, none)
            return Relation(self.name, none, none, self.directed, things, times=times)
        lacks = [name for name in self.times if name not in relation.times]
        lacks += self.encoder.names if self.encoder and relation.columns is None else []
        if lacks or self.things != (relation.things is not None):
            what = f"lack the column {lacks[0]!r}" if lacks else "lead to another kind of thing"
            raise InputError(f"The links {self.name!r} {what}, unlike those that the model was fitted on.")
        times = {name: relation.times[name] for name in self.times}
        return replace(relation, name=self.name, directed=self.directed, times=times)


def matched(kinds: Sequence[Kind], relations: Sequence[Relation]) -> list[Relation]:
    """The `relations` that stand for the fitted `kinds`. Only rare ones may be absent."""
    by_name = {relation.name: relation for relation in relations}
    if len(kinds) == len(relations) == 1:
        by_name = {kinds[0].name: relations[0]}
    absent = [kind for kind in kinds if kind.name not in by_name]
    if sum(kind.size for kind in absent) > RARE * sum(kind.size for kind in kinds):
        raise InputError(
            f"The model was fitted on the links {listed([kind.name for kind in absent])}, which this graph "
            "lacks. Read the same tables with polyhop.read, or fit again without them."
        )
    return [kind.match(by_name.get(kind.name)) for kind in kinds]


@dataclass(frozen=True)
class Scale:
    """How the links of one way were distributed at fit time.

    Attributes
    ----------
    ends, surprise : array
        For each number, a range, and minus the log of the share of the links in each of its `BINS`.
    rarity : array
        The same for each category.
    knots : array
        The quantiles of each column of the summary.
    """

    ends: Array
    surprise: Array
    rarity: Array
    knots: Array


@dataclass(frozen=True)
class Summary:
    """What each node's links tell, along one way.

    Attributes
    ----------
    table, names
        Ranks with a row for each node, and what each column is about.
    counts : sparse matrix or None
        Categories that are too many for the table.
    blame : Effects
        For each node, how much of its links' `ODD` is due to each of their columns.
    """

    table: Array
    names: list[str]
    counts: Matrix | None
    blame: Effects


def summaries(links: Links, kinds: Sequence[Kind], scales: dict[str, Scale]) -> dict[str, Summary]:
    """By way, the sums, means and extremes of what each node's links tell. A fit fills in `scales`."""
    found = {}
    for kind, relation in zip(kinds, links.relations, strict=True):
        flags, numbers = _encoded(kind, relation)
        blocks = kind.encoder.blocks if kind.encoder else []
        flagged = [name for block in blocks if block.kind != "numbers" for name in block.origins]
        measured = [name for block in blocks if block.kind == "numbers" for name in block.origins]
        for way, (rows, others, known) in links.ends(relation).items():
            at, when = np.flatnonzero(known), np.resize(next(iter(relation.times.values()), 0.0), len(rows))
            at = at[np.lexsort([when[at], rows[at]]) if kind.times else np.argsort(rows[at], kind="stable")]
            rows, others, at = rows[at], others[at], at % max(len(relation.sources), 1)
            further = list(_measures(links, kind, relation, rows, others, at))
            own = np.column_stack([numbers[at], *(values for _, values in further)])
            if own.shape[1] or flags.shape[1]:
                names = flagged, [*measured, *["weight"] * kind.weighted, *(name for name, _ in further)]
                sizes = np.bincount(rows, minlength=links.graph.n_nodes)
                found[way] = _summary(way, sizes, flags[at], own, names, scales)
    return found


def _summary(
    way: str,
    sizes: Array,
    flags: Matrix,
    numbers: Array,
    names: tuple[list[str], list[str]],
    scales: dict[str, Scale],
) -> Summary:
    """From links that run node by node, `sizes` for each."""
    scale, count = scales.get(way) or _fit_scale(numbers, flags), len(numbers)
    of_node = sparse.csr_array(
        (np.ones(count, np.float32), np.arange(count), np.r_[0, np.cumsum(sizes)]), (len(sizes), count)
    )
    # Extremes of single columns miss a link that is a little odd in every one of them.
    surprises = np.empty(numbers.shape, np.float32)
    for j, (column, ends, own) in enumerate(zip(numbers.T, scale.ends, scale.surprise, strict=True)):
        surprises[:, j] = own[_bins(column, *ends)] * ~np.isnan(column)
    odd = flags @ scale.rarity + surprises.sum(axis=1)
    sums, measures = of_node @ flags, np.column_stack([numbers, odd, odd.clip(0)]).astype(np.float32)
    shares = [] if sparse.issparse(sums) else [sums, sums / sizes.clip(1)[:, None]]
    table = np.column_stack([sizes, *shares, *_statistics(measures, sizes)])
    if way not in scales:
        scales[way] = replace(scale, knots=_knots(table))
    blame, weighted = Effects(), of_node * (odd.clip(0).astype(np.float32) + 1e-3)
    blame.add_columns(names[0], (weighted @ flags) * scale.rarity.clip(0))
    blame.add_columns(names[1], weighted @ surprises.clip(0))
    about = "number", *names[0] * len(shares), *[*names[1], ODD, ODD] * 4
    counts = sums if sparse.issparse(sums) else None
    return Summary(
        _ranked(table, scales[way].knots), [f"{name} of links {way}" for name in about], counts, blame
    )


def _fit_scale(numbers: Array, flags: Matrix) -> Scale:
    """Surprises are centred, so that a usual link, or a gap, counts for 0."""
    ends, surprise = np.zeros((numbers.shape[1], 2)), np.zeros((numbers.shape[1], BINS))
    for j, column in enumerate(numbers[:: 1 + len(numbers) // SAMPLE].T):
        if len(column := column[~np.isnan(column)]):
            ends[j] = np.quantile(column, [0.001, 0.999])
            shares = (np.bincount(_bins(column, *ends[j]), minlength=BINS) + 1) / (len(column) + BINS)
            surprise[j] = shares @ np.log(shares) - np.log(shares)
    shares = (flags.sum(axis=0) + 1) / (flags.shape[0] + 1)
    rarity = shares @ np.log(shares) / (shares.sum() or 1) - np.log(shares)
    return Scale(ends, surprise, rarity.astype(np.float32), np.empty(0))


def _bins(values: Array, low: float, high: float) -> Array:
    return np.asarray(np.nan_to_num((values - low) * (BINS / (high - low or 1))).clip(0, BINS - 1), np.intp)


def _encoded(kind: Kind, relation: Relation) -> tuple[Matrix, Array]:
    """The categories and words of each link, and its numbers."""
    size = len(relation.sources)
    weights = [np.arcsinh(np.ones(size) if relation.weights is None else relation.weights)] * kind.weighted
    if kind.encoder is None:
        return np.empty((size, 0), np.float32), np.reshape(weights, (len(weights), size)).T
    blocks, width = kind.encoder.blocks, len(kind.encoder.names)
    X: Any = kind.encoder.transform(relation.columns) if size else None
    if X is None:  # As wide and as sparse as with any rows.
        X = sparse.csr_array((0, width)) if kind.encoder.is_sparse else np.empty((0, width))
    measured = np.concatenate([np.full(b.stop - b.start, b.kind == "numbers") for b in blocks])
    numbers = X[:, measured].toarray() if sparse.issparse(X) else X[:, measured]
    return X[:, ~measured].astype(np.float32), np.column_stack([numbers, *weights])


def _measures(
    links: Links, kind: Kind, relation: Relation, rows: Array, others: Array, at: Array
) -> Iterator[tuple[str, Array]]:
    """Further numbers for each link, as its node sees it. `rows` are sorted, and by time within a node."""
    first = np.r_[True, rows[1:] != rows[:-1]][: len(rows)]
    for name, days in ((name, times[at]) for name, times in relation.times.items()):
        yield from ((f"{name} (hour)", wave(2 * np.pi * (days % 1))) for wave in (np.sin, np.cos))
        yield f"{name} (weekend)", (days + 3) % 7 >= 5
        yield f"{name} (bursts)", np.where(first, np.nan, np.log(abs(np.diff(days, prepend=0)) + MINUTE))
        if links.dates is not None and links.in_days:
            yield f"{name} (since the node's date)", np.arcsinh(days - links.dates[rows])
        if links.cutoffs is None:
            yield name, days
    if links.dates is not None and not kind.things:
        yield GAP, np.arcsinh(abs(links.dates[rows] - links.dates[others]))
    if kind.things:
        yield from zip(("company", GAP), _company(links, relation, rows, others), strict=False)


def _company(links: Links, relation: Relation, rows: Array, things: Array) -> Iterator[Array]:
    """For each link to a thing: how many nodes it has, and how near in date the closest other one is."""
    if links.dates is None:
        yield np.log(np.bincount(relation.targets)[things])
        return
    dates = links.dates
    limits = np.full(len(rows), dates.max()) if links.cutoffs is None else links.cutoffs[rows]
    # One sorted key for each thing and node finds, for any date, the nodes on either side of it.
    order = np.argsort(dates, kind="stable")
    rank, ordered, n = np.argsort(order), dates[order], len(dates)
    keys, base = (
        np.unique(relation.targets.astype(np.int64) * n + rank[relation.sources]),
        things.astype(np.int64) * n,
    )
    start, own, stop = np.searchsorted(
        keys, [base, base + rank[rows], base + np.searchsorted(ordered, limits, "right")]
    )
    yield np.log(np.maximum(stop - start, 1))
    gaps = [
        np.where(
            (start <= near) & (near < stop),
            abs(ordered[keys[near % max(len(keys), 1)] % n] - dates[rows]),
            np.nan,
        )
        for near in (own - 1, own + 1)
    ]
    yield np.arcsinh(np.fmin(*gaps))


def _statistics(values: Array, sizes: Array) -> list[Array]:
    """The mean, sum, least and greatest of `values`, whose rows run node by node. NaN where there is none."""
    found, starts = (
        np.full((4, len(sizes), values.shape[1]), np.nan, np.float32),
        (np.cumsum(sizes) - sizes)[sizes > 0],
    )
    if values.size:
        sums, counts = (
            np.add.reduceat(v, starts, dtype=np.float64) for v in (np.nan_to_num(values), ~np.isnan(values))
        )
        extremes = (function.reduceat(values, starts) for function in (np.fmin, np.fmax))
        found[:, sizes > 0] = [sums / np.where(counts > 0, counts, np.nan), sums, *extremes]
    found[1] = np.nan_to_num(found[1])
    return list(found)


def _knots(table: Array) -> Array:
    columns = (column[~np.isnan(column)] for column in table[:: 1 + len(table) // SAMPLE].T)
    return np.array([np.quantile(c, KNOTS) if len(c) else 0 * KNOTS for c in columns], np.float32)


def _ranked(table: Array, knots: Array) -> Array:
    """Each column from 0 to 1, by its quantiles. A gap lies just below."""
    found = np.empty(table.shape, np.float32, order="F")
    for j, own in enumerate(knots):
        distinct, which = np.unique(own, return_inverse=True)
        found[:, j] = np.interp(table[:, j], distinct, np.bincount(which, KNOTS) / np.bincount(which))
    return np.ascontiguousarray(np.nan_to_num(found, nan=-0.2, copy=False))
