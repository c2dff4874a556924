"""Open model files of format 1. A linear model is migrated. An automatic one gets this reader, which only
predicts: it repeats that model's arithmetic, and so must never change."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.features import Encoder
from polyhop.features.columns import Columns
from polyhop.features.scaling import Standardizer
from polyhop.features.text import Words
from polyhop.files import atomic
from polyhop.models.auto.estimator import AutoPolyGNN, in_precision_of
from polyhop.models.auto.evidence import Evidence, Layout
from polyhop.models.base import NodeModel
from polyhop.models.forest import Forest
from polyhop.models.leaks import Leaks
from polyhop.models.linear import PolyGNN
from polyhop.models.linear.candidates import Calibration
from polyhop.models.linear.smoothing import Smoothing
from polyhop.models.problem import Problem
from polyhop.models.scores import Estimate
from polyhop.models.targets import CLASS, Target, link
from polyhop.types import Array, StrPath

GROUPS, MAX_CELLS, MAX_PAIRS, DOUBT = 3, 1 << 25, 64, 0.01


def restore(header: dict[str, Any], archive: Any, path: StrPath) -> NodeModel:
    """The model of a file whose header has been read."""
    settings, state = (
        {k: _unpack(v, archive) for k, v in header[part].items()} for part in ("settings", "state")
    )
    model: Any = {"PolyGNN": PolyGNN, "AutoPolyGNN": Format1AutoPolyGNN}[header["estimator"]](**settings)
    vars(model).update(
        state, task_=CLASS, fingerprint_="", clock_=None, estimate_=Estimate(**vars(state["estimate_"]))
    )
    model.leaks_ = Leaks()
    if old := state["encoder_"]:
        columns, words = Columns(**vars(old.columns), texts={}), old.words and Words(**vars(old.words))
        measures = np.delete(np.arange(columns.n_numeric), words.columns if words else [])
        model.encoder_ = Encoder(
            columns, measures, old.gaps, old.means, words, Standardizer(**vars(old.standardizer))
        )
    if isinstance(model, PolyGNN):
        model.smoothing_ = Smoothing(**vars(state["smoothing_"]))
        model.calibration_ = Calibration(CLASS, **vars(state["calibration_"]))
        model.weights_, model.offset_ = vars(model).pop("coef_").T, vars(model).pop("intercept_")
        return model
    layout, width = state["stack_"].layout, len(model.classes_)
    model.class_weight_ = 1 / layout.prior if model.metric == "balanced_accuracy" else np.ones(width)
    model.layout_ = Layout(False, layout.weighted, layout.depth, np.empty(0), np.empty(0))
    model.file_ = Path(path).read_bytes()
    for stage in (*state["stack_"].stages, *state["stack_"].stages_without_labels):
        count = width if width > 2 else 1
        models = getattr(stage.learner, "models", ())
        stage.forests = [[Forest.parse(text, slice(c, None, count)) for c in range(count)] for text in models]
    return model  # type: ignore[no-any-return]


def _unpack(value: Any, archive: Any) -> Any:
    match value:
        case list():
            return [_unpack(item, archive) for item in value]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(_unpack(items, archive))
        case {"dict": list(pairs)}:
            return dict(_unpack(pairs, archive))
        case {"objects": list(items)}:
            return np.fromiter(_unpack(items, archive), object, len(items))
        case {"array": str(name)}:
            return archive[name]
        case {"fields": dict(fields)}:
            return SimpleNamespace(**{field: _unpack(item, archive) for field, item in fields.items()})
    return value


class Format1AutoPolyGNN(AutoPolyGNN):
    """An `AutoPolyGNN` as format 1 stored it. ``fit`` makes it a present one."""

    stack_: Any
    file_: bytes

    def fit(self, *inputs: Any, **named: Any) -> Any:
        self.__class__ = AutoPolyGNN  # type: ignore[assignment]
        return self.fit(*inputs, **named)

    def save(self, path: StrPath) -> None:
        """Write the file as it was read."""
        with atomic(path) as scratch:
            scratch.write_bytes(self.file_)

    def _check_state(self) -> None:
        if self.stack_.bias.shape != self.classes_.shape:
            raise ValueError("its stages do not match its classes")

    def _predictions(self, problem: Problem) -> Array:
        return in_precision_of(problem, _Run(self.stack_, self._evidence(problem), problem.target).result())


class _Run:
    """Arrays are (nodes, folds, columns). A labeled node is read from the fold that hides it, if one does."""

    def __init__(self, stack: Any, evidence: Evidence, target: Target) -> None:
        self.stack, self.layout, self.evidence, self.target = stack, stack.layout, evidence, target
        plan, n = stack.folds, target.n_nodes
        self.hidden = hidden = min(plan.hidden, max(1, MAX_CELLS // (n * plan.width) - 1), len(target))
        turn, fold = np.divmod(np.random.default_rng(plan.seed).permutation(len(target)), plan.count)
        self.fold, self.group = np.full(n, hidden), np.full(n, -1)
        self.fold[target.rows] = np.minimum(fold, hidden)
        self.group[target.rows] = np.where(
            fold < hidden, (turn + fold if hidden < GROUPS else fold) % GROUPS, -1
        )
        self.shown = (fold[:, None] != np.arange(hidden + 1))[..., None] | (np.arange(hidden + 1) == hidden)[
            :, None
        ]
        self.views = {
            way: evidence.engine.operator(evidence.graph, "rw", direction=way) for way in ("out", "in")
        }
        self.views["both"] = evidence.links.smoothing

    def result(self) -> Array:
        stack, X, layout, every = self.stack, self.evidence.X, self.layout, np.arange(len(self.fold))
        shape, kept = (len(every), self.hidden + 1, len(stack.bias)), [*range(self.hidden), -1]
        self.evidence.require(shape[1] * shape[2], reach=2)
        if merge := stack.merge:
            entries = merge.sign.astype(np.float32), (np.arange(len(merge.target)), merge.target)
            X = X @ sparse.csr_array(entries, shape=(len(merge.target), merge.width))
        logits = first = np.broadcast_to(stack.bias, shape).copy()
        for channel in stack.channels:
            scores = (X @ channel.coef[:, kept].reshape(len(channel.coef), -1)).reshape(shape)
            first += (
                self._hop(channel.filter.view, scores, channel.filter.coefficients) + channel.intercept[kept]
            )
        features_help, profiles = bool(stack.channels), self._profiles()
        for stage in stack.stages if len(self.target) else stack.stages_without_labels:
            paired = (stage.reads_labels or bool(stage.forests)) and shape[2] <= MAX_PAIRS
            signals, tables = list[Array](), profiles + [first] * paired
            if stage.reads_labels:
                signals, passed = self._passed(logits, layout.products and features_help)
                tables = tables * (features_help or bool(stage.forests)) + passed
            tables += [self._columns(layout.wide if stage.forests else layout.wide[:0])]
            table = np.concatenate([np.broadcast_to(t, (*shape[:2], t.shape[2])) for t in tables], axis=2)
            after = logits.copy() if stage.forests else self._correct(stage, logits, signals, table, -1)
            for group in range(-1, GROUPS):
                at = (nodes := every[self.group == group]), self.fold[nodes]
                after[at] = self._correct(stage, logits[at], [s[at] for s in signals], table[at], group)
            logits, features_help = after, features_help or not stage.reads_labels
        return link(CLASS, logits[every, self.fold])

    def _correct(self, stage: Any, logits: Array, signals: list[Array], table: Array, group: int) -> Array:
        if stage.forests:
            rows, groups = (
                np.hstack([*signals, table]),
                stage.forests if group < 0 else [stage.forests[group]],
            )
            change = np.mean([[forest(rows) for forest in forests] for forests in groups], axis=0).T
            return np.asarray(logits + change * ([-0.5, 0.5] if change.shape[1] == 1 else 1))
        keep, weights, coef, bias = (
            a.mean(axis=0) if group < 0 else a[group] for a in vars(stage.learner).values()
        )
        return np.asarray(table @ coef + bias + sum(map(np.multiply, [keep, *weights], [logits, *signals])))

    def _hop(self, view: str, values: Array, coefficients: Sequence[float]) -> Array:
        return self.evidence.hop(self.views[view], values, coefficients)

    def _hops(self, view: str, values: Array, wanted: tuple[int, ...]) -> list[Array]:
        return [values := self._hop(view, values, [0] * (b - a) + [1]) for a, b in pairwise((0, *wanted))]

    def _degrees(self, view: str) -> Array:
        return np.diff(self.views[view].matrix.indptr)

    def _columns(self, chosen: Array) -> Array:
        X = self.evidence.X
        part: Any = np.empty((len(self.fold), 0), np.float32) if X is None else X[:, chosen]
        return np.asarray(part.toarray() if sparse.issparse(part) else part)[:, None]

    def _profiles(self) -> list[Array]:
        layout, X = self.layout, self.evidence.X
        sizes = [*map(self._degrees, layout.directions), *[self.evidence.graph.degrees] * layout.weighted]
        sizes += [(X != 0).sum(axis=1)] if layout.words and X is not None else []
        own = np.column_stack(
            [*(np.log1p(s).astype(np.float32) for s in sizes), self._columns(layout.narrow)[:, 0]]
        )
        return [
            own[:, None],
            *(hop for way in layout.directions for hop in self._hops(way, own[:, None], (1, 2))),
        ]

    def _passed(self, logits: Array, products: bool) -> tuple[list[Array], list[Array]]:
        layout, rows, prior = self.layout, self.target.rows, self.layout.prior
        labels, seeds = self.target.matrix[:, None] * self.shown, np.zeros_like(logits)
        counts, doubt = labels.sum(axis=0), np.float32(DOUBT * layout.density)
        seeds[rows] = labels * (prior * counts.sum(axis=1, keepdims=True) / np.maximum(counts, 1))
        (mass,) = self._hops("both", seeds, (layout.label_depth,))
        signals, tables = [np.log((mass / prior + doubt) / (mass.sum(axis=2, keepdims=True) + doubt))], []
        beliefs = link(CLASS, logits.copy())
        weights = self.shown * (1 + self._degrees("in")[rows, None, None])
        surprise = (weights * (labels - beliefs[rows])).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
        surprise[-1] = 0
        beliefs[rows] = np.where(self.shown, labels - surprise, beliefs[rows])
        for way in layout.directions:
            wanted = (1, 2, layout.depth - 1, layout.depth) if layout.depth > 3 else (1, 2)
            found = self._hops(way, beliefs - prior, wanted)
            if products and way == "out":
                pairs = self._columns(layout.narrow)[..., None] * found[0][:, :, None, 1:]
                tables += self._hops("in", pairs.reshape(*logits.shape[:2], -1), (1,))
            near = [hop * np.sqrt(self._degrees(way), dtype=np.float32)[:, None, None] for hop in found[:2]]
            signals += near + [
                hop - hop.mean(axis=0, dtype=np.float64).astype(np.float32) for hop in found[2:]
            ]
            tables += near * (len(prior) <= MAX_PAIRS)
        return signals, tables
