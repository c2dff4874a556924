"""One call of `propagate` or `hops`: its input checked and lined up, and its results in the caller's form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop.errors import InputError
from polyhop.graph import Graph, GraphLike, NotFiniteError, Operator, as_graph
from polyhop.graph.convert import is_frame
from polyhop.propagation import device as devices
from polyhop.propagation.engine import Engine
from polyhop.propagation.inputs import aligned, as_matrix, by_position, check_finite
from polyhop.propagation.recipe import Recipe
from polyhop.scale.outputs import Output
from polyhop.scale.plan import WRITER, advice_for, reading_bytes
from polyhop.scale.sources import Padded, Source, float_type, memory_map, size_of
from polyhop.scale.streaming import as_source, is_stored
from polyhop.scale.workers import warm_up
from polyhop.types import Array, Matrix


@dataclass(frozen=True)
class Call:
    engine: Engine
    graph: Graph
    S: Operator
    given: Any
    matrix: Matrix
    """The features in the order of the nodes: an array, a CSR matrix, a source, or a tensor on a GPU.

    Rows of zeros follow for the things that link the nodes, if there are any.
    """
    vector: bool
    outputs: Sequence[Output]

    @classmethod
    def prepare(
        cls,
        engine: Engine,
        graph: GraphLike,
        X: Any,
        settings: tuple[str, bool | None, str],
        recipe: Recipe,
        outs: Sequence[Output],
        results: int = 1,
    ) -> Call:
        """Check everything, the budget included, given that `results` results are held at one time."""
        if X is None:
            raise InputError("There are no features to propagate. Give X, with one row per node.")
        features = as_source(X) if is_stored(X) else devices.check_tensor(X) if devices.is_tensor(X) else X
        if engine.budget.limit is not None:
            _check_conversion(engine, graph, features, 0 if outs else results)
        shape = (len(X),) if isinstance(X, list) else getattr(features, "shape", ())
        graph = as_graph(graph, shape[0] if shape else None)
        if devices.on_gpu(features):
            if outs or engine.client is not None:
                raise InputError(
                    "A tensor on a GPU is propagated where it is. For out= or client=, pass X.cpu()."
                )
            matrix, names = by_position(graph, features), None
            dtype = np.dtype(f"f{matrix.itemsize}")
        else:
            features = aligned(graph, features)
            names = (
                list(map(str, features.columns)) if is_frame(features) else getattr(features, "names", None)
            )
            matrix = as_matrix(features)
            dtype = float_type(matrix.dtype)
            matrix = matrix.astype(dtype, copy=False) if sp.issparse(matrix) else matrix
        if vector := matrix.ndim == 1:
            matrix = matrix[:, None]

        ids = ("id", graph.nodes) if outs and graph.named else None
        outputs = [Output(out.path, out.names or names, out.ids or ids) for out in outs]
        for output in outputs:
            output.check([as_source(matrix).path])
        if not matrix.shape[1] and (outs or isinstance(matrix, Source)):
            raise InputError("The features have no columns, so there is nothing to propagate.")
        kept = least = 0
        if (height := graph.whole.n_nodes) > graph.n_nodes:
            matrix = _padded(matrix, height, engine)
        if (
            engine.budget.limit is not None
            and not devices.is_tensor(matrix)
            and (outs or not sp.issparse(matrix))
        ):
            kept = 0 if outs else results * height * matrix.shape[1] * dtype.itemsize
            column = 0 if engine.client else recipe.cells(height, None) * dtype.itemsize
            least = kept + column + reading_bytes(as_source(matrix))
            if not outs and engine.client is None and _lies_ready(matrix, dtype):
                whole = recipe.cells(height, None, overwrite=False) * matrix.shape[1] * dtype.itemsize
                least = min(least, max(kept, whole))
        S = engine.operator(graph.whole, *settings, dtype, least, advice_for(kept))
        call = cls(engine, graph, S, X, matrix, vector, outputs)
        if len(recipe.coefficients) == 1 and not outs:
            call._check_finite()
        return call

    @property
    def rows(self) -> Array | None:
        """The rows of the nodes, if things follow them."""
        return None if self.graph.whole is self.graph else np.arange(self.graph.n_nodes)

    def run(self, X: Any, recipe: Recipe, index: int = 0) -> Matrix:
        """`recipe` on the features or on an earlier result, written to output `index` if there is one.

        An output gets the rows of the nodes alone. Any other result keeps those of the things.
        """
        out = self.outputs[index] if self.outputs else None
        try:
            return self.engine.run(
                self.S, as_source(X) if is_stored(X) else X, recipe, self.rows if out else None, out
            )
        except NotFiniteError:
            # The kernels check their sums at no cost, so the features are searched only once one is wrong.
            self._check_finite()
            raise

    def first_hop(self) -> Matrix:
        """The features themselves. They go to the GPU if they fit, so that each hop stays there."""
        if self.outputs or isinstance(self.matrix, Source):
            return self.run(self.matrix, Recipe((1.0,)))
        if self.engine.device and self.engine.is_direct(self.S, self.matrix, Recipe((0.0, 1.0))):
            return devices.upload(self.S, self.matrix, self.engine.device)[1]
        return self.matrix if devices.is_tensor(self.matrix) else self.matrix.astype(self.S.dtype, copy=False)

    def shaped(self, result: Matrix) -> Matrix:
        """`result` in the form in which the features were given."""
        if self.outputs:
            return result
        result = result if self.rows is None else result[: self.graph.n_nodes]
        if devices.is_tensor(self.given) or devices.is_tensor(result):
            result = devices.like(result, self.given)
        if self.vector:
            return result[:, 0]
        return sp.csr_matrix(result) if isinstance(self.given, sp.spmatrix) else result

    def _check_finite(self) -> None:
        """Features that are streamed are checked as they are read."""
        if devices.is_tensor(self.matrix):
            if not self.matrix.isfinite().all():
                check_finite(self.graph, self.matrix.numpy(force=True))
        elif not isinstance(self.matrix, Source) and (
            memory_map(self.matrix) is None or not self.engine.budget.limit
        ):
            check_finite(self.graph, self.matrix)


def _padded(X: Matrix, height: int, engine: Engine) -> Matrix:
    """`X` with rows of zeros up to `height`. What is in a file, or too large to copy, stays in place."""
    shape = height, X.shape[1]
    if sp.issparse(X):
        return sp.csr_array((X.data, X.indices, np.pad(X.indptr, (0, height - X.shape[0]), "edge")), shape)
    if devices.is_tensor(X):
        padded = X.new_zeros(shape)
    elif (
        isinstance(X, Source)
        or memory_map(X) is not None
        or not engine.fits(4 * math.prod(shape) * X.itemsize)
    ):
        return Padded(as_source(X), height)
    else:
        padded = np.zeros(shape, X.dtype)
    padded[: len(X)] = X
    return padded


def _lies_ready(X: Matrix, dtype: np.dtype) -> bool:
    """Whether the kernels can take `X` as it is, without reading or copying it."""
    return isinstance(X, np.ndarray) and X.dtype == dtype and X.flags.c_contiguous and memory_map(X) is None


def _check_conversion(engine: Engine, graph: GraphLike, X: Any, results: int) -> None:
    """Refuse, with an estimate for the whole job, a SciPy matrix or a frame that cannot even be converted."""
    graph_bytes = size_of(graph) if sp.issparse(graph) else 0
    copies = 2 * graph_bytes + (2 * size_of(X) if hasattr(X, "iloc") else 0)
    if copies and not engine.fits(copies):
        warm_up(np.dtype(np.float32))
        dense = hasattr(X, "shape") and not sp.issparse(X)
        result = (
            results * math.prod(X.shape) * getattr(getattr(X, "dtype", None), "itemsize", 8) if dense else 0
        )
        engine.require(copies + 2 * graph_bytes + result + WRITER, "Propagating")
