"""Columns that give the label away. Each function takes a row of values for each column."""

import numpy as np

from polyhop.models.leaks.sample import GAP, Sample
from polyhop.models.targets import CLASS, NUMBER, TAGS
from polyhop.types import Array

MIN_MATCHES = 8
"""Repeats of a class below which a match may be luck."""
TOLERANCE = 0.05
"""A copy may have this share of the mismatches that an unrelated column has."""


def copies(columns: Array, ordered: Array, sample: Sample) -> Array:
    """Whether each column settles the label, or flags one class or tag, almost without fail."""
    target = sample.target
    if target.kind == NUMBER:
        return ordered & _follows(columns, target.y[:, 0])
    if target.kind == CLASS:
        has = sample.members
        return _settles(columns, sample.groups, ordered) | _flags(columns, has, 1 - has)
    has, lacks = (np.asarray(target.y == value, np.float32) for value in (1, 0))
    return _settles(columns, _combinations(has), ordered) | _flags(columns, has, lacks)


def recodes(column: Array, sample: Sample) -> bool:
    """Whether one column and the label, or one tag, have a value for each value of the other."""
    target = sample.target
    labels = target.y.reshape(len(target), -1).T
    for label in (*labels, _combinations(target.y == 1)) if target.kind == TAGS else labels:
        pairs = np.unique(np.column_stack([column, label])[~np.isnan(label)], axis=0)
        if 1 < len(pairs) == len(np.unique(pairs[:, 0])) == len(np.unique(pairs[:, 1])):
            return True
    return False


def _combinations(has: Array) -> Array:
    """A code for each set of tags."""
    packed = np.ascontiguousarray(np.packbits(has > 0, axis=1))
    return np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]


def _settles(columns: Array, codes: Array, ordered: Array) -> Array:
    """Sort the rows by each column: a copy then has the same class from one row to the next."""
    counts = np.bincount(codes)
    if (counts - 1).sum() - (counts - 1).max() < MIN_MATCHES:
        return np.zeros(len(columns), bool)
    order = np.argsort(columns, axis=1)
    classes, values = codes.astype(np.int32)[order], np.take_along_axis(columns, order, axis=1)
    changes, tied = classes[:, 1:] != classes[:, :-1], values[:, 1:] == values[:, :-1]
    shares, ties = counts / len(codes), tied.sum(axis=1)
    allowed = TOLERANCE * (1 - shares @ shares)
    by_value = (2 * ties >= len(codes)) & ((changes & tied).sum(axis=1) <= allowed * ties)
    by_range = ordered & (changes.sum(axis=1) <= len(shares) - 1 + allowed * len(codes) / 10)
    return np.asarray(by_value | by_range)


def _flags(columns: Array, has: Array, lacks: Array) -> Array:
    """Whether each column has two values, or gaps, that mark the members of one class.

    A measure that is 0 outside one class, such as a marker gene, is no flag.
    """
    top = columns.max(axis=1, keepdims=True)
    marked = columns == top
    plain = (top[:, 0] == GAP) | (marked | (columns == columns.min(axis=1, keepdims=True))).all(axis=1)
    inside, outside = has.sum(axis=0), lacks.sum(axis=0)
    wrong = inside + marked.astype(np.float32) @ (lacks - has)
    wrong, size = np.minimum(wrong, inside + outside - wrong), np.minimum(inside, outside)
    return np.asarray(plain & ((wrong <= TOLERANCE * size) & (size > MIN_MATCHES)).any(axis=1))


def _follows(columns: Array, y: Array) -> Array:
    """Sort the rows by each column: the ranks of the numbers then rise or fall once, and hardly wander."""
    ranks = np.unique(y, return_inverse=True)[1].astype(np.int32)
    by_chance = abs(np.diff(ranks)).sum()
    if by_chance <= MIN_MATCHES * ranks.max():
        return np.zeros(len(columns), bool)
    wandering = abs(np.diff(ranks[np.argsort(columns, axis=1)])).sum(axis=1) - ranks.max()
    return np.asarray(wandering <= TOLERANCE / 2 * by_chance)
