"""Reasons: what moved the score of a node, and what matters to the model as a whole."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from polyhop.errors import InputError
from polyhop.graph.ids import as_ids, locate, show
from polyhop.models.blas import serial_blas
from polyhop.models.effects import LABELS, Effects
from polyhop.models.fitted import Remembers
from polyhop.models.folds import stream
from polyhop.models.targets import CLASS, NUMBER
from polyhop.types import Array

SHOWN = 5
CHUNK_CELLS = 1 << 22
SAMPLE = 2000


@dataclass(frozen=True)
class Explanation:
    """Why a `node` got its score. ``baseline + sum(parts.values())`` is the `score`.

    Attributes
    ----------
    node : id
    about : str
        What the score is: a number itself, or the log odds of a class against its nearest rival, or of a tag.
    score, baseline : float
        The baseline is the score of a typical node.
    parts : dict
        What each column or relation adds, largest first.
    labeled : dict
        By id, the labeled nodes within two hops that do most to explain the parts that come from labels,
        with their shares of those.
    """

    node: Any
    about: str
    score: float
    baseline: float
    parts: dict[str, float]
    labeled: dict[Any, float]

    def __repr__(self) -> str:
        lines = [f"{show(self.node)}: {self.about} {self.score:.4g}; typical is {self.baseline:.4g}"]
        lines += [f"{effect:+10.3g}  {name}" for name, effect in list(self.parts.items())[:SHOWN]]
        if rest := list(self.parts.values())[SHOWN:]:
            lines.append(f"{sum(rest):+10.3g}  {len(rest)} others")
        nodes = ", ".join(f"{show(node)} {effect:+.2g}" for node, effect in self.labeled.items())
        return "\n".join(lines + [f"Labeled nodes: {nodes}"] * bool(nodes))


class Explains(Remembers):
    """Splits scores into parts that add up, in the names of the user's columns and relations."""

    @abstractmethod
    def _effects(self, nodes: Array, contrast: Array) -> Effects:
        """By reason, roughly the parts of ``contrast * logits`` for some nodes, less a typical node's."""

    def _reason_columns(self, count: int) -> dict[str, Array]:
        """The reasons that speak most for each node's score, and what each adds."""
        check_count(count, "reasons")
        n = len(self._fitted.predictions)
        names, values = np.full((n, count), None, object), np.full((n, count), np.nan)
        for nodes, (_, _, parts) in self._split_in_chunks(np.arange(n * (count > 0))):
            effects = np.array([*parts.values(), *[np.zeros(len(nodes))] * count]).T
            top = np.argsort(-(abs(effects) if self.task_ == NUMBER else effects), axis=1, kind="stable")[
                :, :count
            ]
            picked = np.take_along_axis(effects, top, axis=1)
            speaks = abs(picked) > 0 if self.task_ == NUMBER else picked > 0
            names[nodes] = np.where(speaks, np.array([*parts, *[None] * count], object)[top], names[nodes])
            values[nodes] = np.where(speaks, picked, np.nan)
        return {
            f"{word}_{k + 1}": each[:, k]
            for k in range(count)
            for word, each in (("reason", names), ("effect", values))
        }

    @cached_property
    def importance_(self) -> dict[str, float]:
        """For each column and relation, its share of the size of the reasons of all nodes, largest first."""
        n, sizes = len(self._fitted.predictions), Effects()
        for _, (_, _, parts) in self._split_in_chunks(stream(0, 14).permutation(n)[:SAMPLE]):
            for name, part in parts.items():
                sizes.add(name, abs(part).sum(keepdims=True))
        total = sum(size[0] for size in sizes.values())
        return {
            name: float(sizes[name][0] / total)
            for name in sorted(sizes, key=lambda n: -sizes[n][0])
            if sizes[name][0]
        }

    def explain(self, node: Any, output: Any = None) -> Explanation:
        """What moved the score of the node with this id.

        `output` is the class or tag to explain: by default a rare class, and otherwise the likeliest.
        """
        fitted, names = self._fitted, getattr(self, "classes_", np.empty(0)).tolist()
        if (at := locate(fitted.problem.given.nodes, as_ids([node], "node"))[0])[0] < 0:
            raise InputError(f"{show(node)} is not a node of the fitted graph.")
        if output is not None and output not in names:
            raise InputError(f"output must be one of the model's classes or tags; got {output!r}.")
        contrast = self._contrast(at, None if output is None else names.index(output))
        score, baseline, parts = self._split(at, contrast)
        ordered = {
            name: float(parts[name][0])
            for name in sorted(parts, key=lambda n: -abs(parts[n][0]))
            if parts[name][0]
        }
        about = "value"
        if names:
            rival = f" against {names[contrast[0].argmin()]!r}" * (self.task_ == CLASS)
            about = f"log odds of {names[contrast[0].argmax()]!r}{rival}"
        from_labels = sum(effect for name, effect in ordered.items() if name.startswith(LABELS))
        return Explanation(
            node,
            about,
            float(score[0]),
            float(baseline[0]),
            ordered,
            self._labeled(at, contrast[0], from_labels),
        )

    def _contrast(self, nodes: Array, output: int | None = None) -> Array:
        """For each node, the weights on its logits that give the score to explain."""
        predictions, at = self._fitted.predictions[nodes].copy(), np.arange(len(nodes))
        output = self._fitted.problem.target.rare if output is None else output
        own, contrast = (
            predictions.argmax(axis=1) if output is None else output,
            np.zeros(predictions.shape, np.float32),
        )
        contrast[at, own], predictions[at, own] = 1, -1
        if self.task_ == CLASS:
            contrast[at, predictions.argmax(axis=1)] = -1
        return contrast

    @cached_property
    def _logits_(self) -> Array:
        found = self._fitted.predictions.astype(np.float64)
        if self.task_ == NUMBER:
            return found
        return np.asarray(np.log(found + 1e-30) - (0 if self.task_ == CLASS else np.log(1 - found + 1e-7)))

    def _split(self, nodes: Array, contrast: Array) -> tuple[Array, Array, Effects]:
        """The scores of `nodes`, those of a typical node, and the parts of the difference."""
        score, baseline = (
            np.einsum("ic,ic->i", self._logits_[nodes], contrast),
            contrast @ self._logits_.mean(axis=0),
        )
        with serial_blas():
            parts = self._effects(nodes, contrast).made_up_to(score - baseline, "the mean of the labels")
        unit, center = getattr(self, "spread_", 1), getattr(self, "center_", 0)
        return (
            score * unit + center,
            baseline * unit + center,
            Effects({name: part * unit for name, part in parts.items()}),
        )

    def _split_in_chunks(self, nodes: Array) -> Iterator[tuple[Array, tuple[Array, Array, Effects]]]:
        step = max(
            64, CHUNK_CELLS // max(len(self.encoder_.names) if self.encoder_ else 0, 256, 16 * self._width)
        )
        for chunk in (nodes[start : start + step] for start in range(0, len(nodes), step)):
            yield chunk, self._split(chunk, self._contrast(chunk))

    def _labeled(self, at: Array, contrast: Array, total: float) -> dict[Any, float]:
        """Share out `total` among the labels within two hops, by their tie to the node and their value."""
        if not total:
            return {}
        problem, S = self._fitted.problem, self._evidence_.links.smoothing
        near = S.take(at).to_scipy()
        ties = near.toarray()[0] + near.data @ S.take(near.indices).to_scipy()
        ties[at], target = 0, problem.target
        pushes = ties[target.rows] * ((target.filled - target.mean) @ contrast)
        if problem.cutoffs is not None:
            pushes *= problem.cutoffs[target.rows] < problem.cutoffs[at]
        pushes = (pushes * np.sign(total)).clip(0)
        top = [k for k in np.argsort(-pushes)[:SHOWN] if pushes[k]]
        shares = pushes[top] / (pushes.sum() or 1)
        return dict(
            zip(problem.given.nodes[target.rows[top]].tolist(), (total * shares).tolist(), strict=True)
        )


def check_count(count: Any, name: str) -> None:
    """Refuse what is not a number of things."""
    if not isinstance(count, Integral) or int(count) < 0:
        raise InputError(f"{name} must be a whole number from 0 up; got {count!r}.")
