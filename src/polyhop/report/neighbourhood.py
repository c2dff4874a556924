"""A small picture of what lies within two hops of a node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from polyhop.graph import Graph
from polyhop.report.figure import COLORS, MUTED, render
from polyhop.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKED, OTHER, UNLABELED, THING = range(4)
STYLES = {MARKED: ("D", COLORS[1]), OTHER: ("o", COLORS[5]), UNLABELED: ("o", "white"), THING: ("s", MUTED)}
"""The shape and the colour of each kind of node."""
INNER, OUTER = 10, 30
"""About the most nodes on each ring."""


def neighbours(graph: Graph, node: int) -> Array:
    A = graph.adjacency
    return np.asarray(A.indices[A.indptr[node] : A.indptr[node + 1]])


def tree(graph: Graph, node: int, kinds: Array, wanted: Sequence[int]) -> dict[int, list[int]]:
    """Some neighbours of `node`, each with some of its own. No node comes twice.

    The `wanted` nodes come, with a path to each. The rest are a sample with the `kinds` in proportion.
    """
    near = neighbours(graph, node)
    through = {
        far: int(shared[0])
        for far in wanted
        if far not in near and len(shared := np.intersect1d(near, neighbours(graph, far)))
    }
    inner = _sample(near, kinds, INNER, [*(each for each in wanted if each in near), *through.values()])
    found, seen = {}, [node, *near.tolist(), *through]
    for each in inner:
        own = [far for far, between in through.items() if between == each]
        found[each] = _sample(np.setdiff1d(neighbours(graph, each), seen), kinds, OUTER // len(inner), own)
        seen += found[each]
    return found


def _sample(nodes: Array, kinds: Array, count: int, kept: list[int]) -> list[int]:
    rest = np.setdiff1d(nodes, kept)
    count = int(np.clip(count - len(set(kept)), 0, len(rest)))
    evenly = ((np.arange(count) + 0.5) * len(rest) / max(count, 1)).astype(int)
    picked = rest[np.argsort(kinds[rest], kind="stable")][evenly]
    return sorted({*kept, *picked.tolist()}, key=lambda each: (kinds[each], each))


def picture(branches: dict[int, list[int]], kinds: Array, title: str) -> str:
    """A `tree` on two rings around its node."""
    slots = np.cumsum([0, *(max(len(own), 1.5) for own in branches.values())])
    turn = 2j * np.pi / max(slots[-1], 1)
    places: dict[int, complex] = {}
    lines: list[complex] = []
    for (inner, own), start, stop in zip(branches.items(), slots, slots[1:], strict=False):
        middle = (start + stop) / 2
        places[inner] = 0.52 * np.exp(turn * middle)
        lines += [0, places[inner], np.nan]
        for step, outer in enumerate(own):
            places[outer] = np.exp(turn * middle + min(turn, 0.22j, key=abs) * (step - (len(own) - 1) / 2))
            lines += [places[inner], places[outer], np.nan]

    def draw(axes: Axes) -> None:
        axes.plot(np.real(lines), np.imag(lines), color="#b6bdc8", linewidth=0.7)
        for kind, (shape, color) in STYLES.items():
            own = np.array([place for node, place in places.items() if kinds[node] == kind], complex)
            axes.plot(
                own.real, own.imag, shape, mfc=color, mec=MUTED if kind == UNLABELED else color, mew=0.7
            )
        axes.plot(0, 0, "o", color="black", markersize=8)
        axes.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
        axes.set_axis_off()

    return render(draw, title, (1.45, 1.45))
