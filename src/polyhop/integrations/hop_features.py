"""Hop features for any scikit-learn model."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy import sparse

from polyhop.errors import InputError, check_choice
from polyhop.features import Encoder
from polyhop.filters import check_depth
from polyhop.graph import Graph, GraphLike, as_graph
from polyhop.graph.convert import is_a
from polyhop.models.base import row_count
from polyhop.models.settings import Settings
from polyhop.propagation import aligned, powers
from polyhop.propagation.inputs import rows_by_id
from polyhop.types import Array, Matrix


class HopFeatures(Settings):
    """A transformer that puts ``X, S X, ..., S^depth X`` side by side, with a name for each column.

    Gaps and categories are encoded first. It takes the features of all the nodes, and uses no label.
    The rows of the result are in the order of the rows of `X`.

    Parameters
    ----------
    graph : Graph, or anything that it takes
    depth : int, default 2
    operator, self_loops, direction
        As in `polyhop.propagate`.
    scale : bool, default False
        Scale the columns as the estimators do, before the hops.

    Examples
    --------
    >>> import pandas as pd
    >>> graph = Graph.from_edges(["a", "b"], ["b", "c"])
    >>> table = pd.DataFrame({"age": [40, 10, 20]}, index=["c", "a", "b"])
    >>> HopFeatures(graph, depth=1, operator="rw").set_output(transform="pandas").fit_transform(table)
        age  age_hop1
    c  40.0      20.0
    a  10.0      20.0
    b  20.0      25.0
    """

    _output = "default"

    def __init__(
        self,
        graph: GraphLike,
        depth: int = 2,
        operator: str = "gcn",
        *,
        self_loops: bool | None = None,
        direction: str = "out",
        scale: bool = False,
    ) -> None:
        self.graph = graph
        self.depth = depth
        self.operator = operator
        self.self_loops = self_loops
        self.direction = direction
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the encoding of `X`. `y` is ignored."""
        check_depth(self.depth)
        encoder = Encoder.fit(X := aligned(self._graph(X, None), X), self.scale)
        if not encoder.n_inputs:
            raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
        self.encoder_, self.n_features_in_ = encoder, encoder.n_inputs
        return self

    def transform(self, X: Any, graph: GraphLike | None = None) -> Matrix:
        """The hops of `X` on `graph`, by default the one given at construction. Sparse stays sparse."""
        self._check_fitted("encoder_")
        prepared, table = self._graph(X, graph), is_a(X, "pandas", "DataFrame") or is_a(X, "pandas", "Series")
        rows = rows_by_id(prepared, X)
        encoded = self.encoder_.transform(self._check_width(aligned(prepared, X), self.n_features_in_))
        S = prepared.operator(self.operator, self.self_loops, self.direction, encoded.dtype)
        parts = list(powers(S, encoded, self.depth))
        result = sparse.hstack(parts, format="csr") if sparse.issparse(encoded) else np.hstack(parts)
        result = result if rows is None else result[np.argsort(rows)]
        if self._output == "default":
            return result
        if sparse.issparse(result):
            raise InputError('These hops are sparse. Use set_output(transform="default") to keep them so.')
        import pandas as pd

        return pd.DataFrame(result, X.index if table else None, self.get_feature_names_out(), copy=False)

    def fit_transform(self, X: Any, y: Any = None) -> Matrix:
        """`fit`, then `transform`."""
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """``age``, ..., ``age_hop1``, ... `input_features` names the columns of an array."""
        self._check_fitted("encoder_")
        names = (self.encoder_ if input_features is None else self.encoder_.named(input_features)).names
        hopped = [f"{name}_hop{depth}" for depth in range(1, self.depth + 1) for name in names]
        return np.array([*names, *hopped], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Return a frame from `transform` (``"pandas"``), or a matrix (``"default"``)."""
        if transform is not None:
            check_choice("transform", transform, ("default", "pandas"))
            self._output = transform
        return self

    def _graph(self, X: Any, graph: GraphLike | None) -> Graph:
        prepared = as_graph(self.graph if graph is None else graph, row_count(X))
        if row_count(X) != prepared.n_nodes:
            raise InputError(
                f"X has {row_count(X)} rows, but the graph has {prepared.n_nodes:,} nodes. Hops need every "
                "node's features: transform the whole table first, and split its rows afterwards."
            )
        return prepared

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._output)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float64", "float32"]),
            input_tags=InputTags(sparse=True, allow_nan=True),
        )
