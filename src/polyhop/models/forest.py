"""Boosted trees as plain arrays. LightGBM grows them, and is not needed to use them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from polyhop.kernels.csr import frozen
from polyhop.kernels.jit import jit
from polyhop.kernels.threads import over_range
from polyhop.types import Array

BLOCK = 64


@dataclass(frozen=True)
class Forest:
    """Trees whose nodes are numbered in one sequence. A leaf is both of its own children.

    Attributes
    ----------
    roots, depths : array, (trees,)
    features, thresholds : array, (nodes,)
        A row goes to the second child if its value of the feature is above the threshold.
    children : array, (nodes, 2)
    values : array, (nodes,)
        What a leaf adds to the score. For an inner node, the mean of that over its training rows.
    """

    roots: Array
    depths: Array
    features: Array
    thresholds: Array
    children: Array
    values: Array

    @classmethod
    def parse(cls, model: str, every: slice = slice(None)) -> Forest:
        """From LightGBM's text format, for splits on numbers that have no gaps. `every` picks trees."""
        roots, depths, parts, start = [], [], [], 0
        for text in model.partition("end of trees")[0].split("\nTree=")[1:][every]:
            fields = {name: line.split() for name, line in re.findall(r"^(\w+)=(.*)$", text, re.M)}
            leaves = len(fields["leaf_value"])
            children = np.array([fields["left_child"], fields["right_child"]], np.int64).T
            children = np.where(children < 0, leaves - 1 + ~children, children)
            depth = np.zeros(2 * leaves - 1, np.int64)
            for node, pair in enumerate(children):
                depth[pair] = depth[node] + 1
            own = np.arange(leaves - 1, 2 * leaves - 1).repeat(2).reshape(-1, 2)
            parts.append(
                (
                    np.array(fields["split_feature"] + [0] * leaves, np.int32),
                    np.array(fields["threshold"] + [0] * leaves, np.float64),
                    np.array(np.vstack([children, own]) + start, np.int32),
                    np.array(fields["internal_value"] + fields["leaf_value"], np.float64),
                )
            )
            roots.append(start)
            depths.append(depth.max())
            start += len(depth)
        return cls(
            np.array(roots, np.int32),
            np.array(depths, np.int32),
            *map(np.concatenate, zip(*parts, strict=True)),
        )

    def check(self, width: int) -> None:
        """Raise a ValueError unless compiled code may follow the trees through rows of `width` columns."""
        size = len(self.values)
        bounds = (self.roots, size), (self.depths, size), (self.features, width), (self.children, size)
        shapes = [array.shape for array in vars(self).values()]
        if shapes != [(len(self.roots),)] * 2 + [(size,), (size,), (size, 2), (size,)] or not all(
            array.dtype == np.int32 and ((array >= 0) & (array < bound)).all() for array, bound in bounds
        ):
            raise ValueError("its trees are malformed")

    def effects(self, X: Array) -> Array:
        """What the splits on each feature add to the sum for each row of `X`, on the way from the roots."""
        found, rows = np.zeros(X.shape), np.arange(len(X))
        for root, depth in zip(self.roots, self.depths, strict=True):
            at = np.full(len(X), root)
            for _ in range(depth):
                feature = self.features[at]
                before, at = at, self.children[at, (X[rows, feature] > self.thresholds[at]).astype(np.intp)]
                found[rows, feature] += self.values[at] - self.values[before]
        return found

    def __call__(self, X: Array) -> Array:
        """The sum of the trees for each row of `X`."""
        self.check(X.shape[1])
        rows, scores = frozen(np.ascontiguousarray(X, np.float32)), np.zeros(len(X))
        arrays = tuple(frozen(np.ascontiguousarray(array)) for array in vars(self).values())
        over_range(partial(_add_trees, arrays, rows, scores), len(X), 32 * len(self.roots))
        return scores


@jit
def _add_trees(forest: tuple[Array, ...], X: Array, scores: Array, start: int, stop: int) -> None:
    """A block of rows descends a tree together and without branches, so that their loads overlap."""
    roots, depths, features, thresholds, children, values = forest
    at = np.empty(BLOCK, np.uint32)
    for low in range(start, stop, BLOCK):
        block = X[low : min(low + BLOCK, stop)]
        for tree in range(len(roots)):
            at[:] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(block)):
                    node = at[row]
                    at[row] = children[
                        node, np.uint32(block[row, np.uint32(features[node])] > thresholds[node])
                    ]
            for row in range(len(block)):
                scores[low + row] += values[at[row]]
