"""The graph: checked once, then never changed."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from polyhop.errors import InputError, check_choice
from polyhop.graph import ids
from polyhop.graph.convert import EdgeList, edge_list, from_matrix, has_attributes, is_a, neighbor_edges
from polyhop.graph.edges import MERGES, Merged, assemble, first_bad_weight, weight_error
from polyhop.graph.hetero import hetero_relations
from polyhop.graph.operators import OPERATORS, Operator, build_operator, row_sums
from polyhop.graph.relations import Relation, are_bare, union
from polyhop.kernels.csr import CSR, MAX_INDEX, frozen
from polyhop.types import Array, Sparse

GraphLike: TypeAlias = Any
"""A `Graph`, or anything that its constructor takes."""

CACHED_OPERATORS = 4


class Graph:
    """An immutable graph, prepared for propagation. ``A[i, j]`` is the edge from ``i`` to ``j``.

    Parameters
    ----------
    source
        A square SciPy sparse matrix or NumPy array (directed if it is asymmetric); a networkx or igraph
        graph; a PyG ``Data`` or ``HeteroData``; a ``2 x E`` ``edge_index`` (directed as given); or a pandas
        or Polars frame of edges (undirected). It is copied, so later changes to it have no effect. The edge
        types and attributes of networkx and of ``HeteroData`` become `relations`.
    nodes : sequence, optional
        The ids of the nodes, in the row order of the features.
    weighted : bool, default True
        If false, every stored entry is an edge of weight 1, even a stored zero.

    Examples
    --------
    >>> graph = Graph.from_edges(["a", "b"], ["b", "c"])
    >>> graph
    Graph(3 nodes, 2 edges, undirected)
    >>> graph.nodes.tolist()
    ['a', 'b', 'c']
    """

    _adjacency: CSR
    _nodes: Array | None
    _ordered: bool
    _directed: bool | None
    _merged: Merged
    _operators: dict[tuple[object, ...], Operator]
    _relations: tuple[Relation, ...] = ()

    def __init__(self, source: GraphLike, nodes: Any = None, weighted: bool = True) -> None:
        if isinstance(source, Graph):
            self._relations = tuple(
                own if weighted else replace(own, weights=None) for own in source.relations
            )
            source, nodes = source.to_scipy(), source._nodes if nodes is None else nodes
        if (graph := self._converted(source, nodes, weighted)) is not None:
            vars(self).update(vars(graph))
            return
        nodes = None if nodes is None else np.array(ids.as_ids(nodes, "nodes"))
        if nodes is not None:
            ids.locate(nodes)
        adjacency, zeros = from_matrix(
            source if sp.issparse(source) else sp.csr_array(source), nodes, weighted
        )
        if zeros:
            message = (
                f"{zeros:,} stored zeros are not edges. To keep them, use Graph(matrix, weighted=False)."
            )
            warnings.warn(message, stacklevel=2)
        self._hold(adjacency, nodes, None, Merged(zeros=zeros))

    def _hold(self, adjacency: CSR, nodes: Array | None, directed: bool | None, merged: Merged) -> Graph:
        self._adjacency, self._directed, self._merged = adjacency, directed, merged
        self._nodes, self._ordered, self._operators = None if nodes is None else frozen(nodes), True, {}
        return self

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: Any = None,
        nodes: Any = None,
        directed: bool = False,
        merge: str = "max",
    ) -> Graph:
        """Build a graph from the ids at the two ends of each edge.

        Repeated unweighted rows are one edge, and repeated weighted rows add up. An edge of weight zero is
        left out. `merged` counts each of these.

        Parameters
        ----------
        sources, targets : sequence of integers or text
        weights : sequence of numbers, optional
            Finite, and not negative.
        nodes : sequence, optional
            Every id, in the row order of the features. By default, the ids in the edges, sorted.
        directed : bool, default False
        merge : {"max", "sum", "mean"}
            The weight of an undirected edge that is named in both directions.
        """
        ends = ids.as_ids(sources, "sources"), ids.as_ids(targets, "targets")
        if len(ends[0]) != len(ends[1]):
            raise InputError(f"There are {len(ends[0]):,} sources but {len(ends[1]):,} targets.")
        if nodes is None:
            found, rows, columns = ids.number(*ends)
        else:
            found = np.array(ids.as_ids(nodes, "nodes"))
            rows, columns = ids.locate(found, *ends)
            for end, positions in zip(ends, (rows, columns), strict=True):
                if positions.min(initial=0) < 0:
                    at = int(positions.argmin())
                    raise InputError(
                        f"Edge {at} names {ids.show(end[at])}, which is not among the nodes. "
                        "Add that node, or remove the edge."
                    )
        graph = cls.from_indices(rows, columns, weights, found, directed=directed, merge=merge)
        graph._ordered = nodes is not None or ids.is_range(found)
        return graph

    @classmethod
    def from_indices(
        cls,
        rows: Array,
        columns: Array,
        weights: Any,
        nodes: Array,
        directed: bool = False,
        merge: str = "max",
    ) -> Graph:
        """As `from_edges`, with each end given by its position in `nodes`, which are distinct."""
        check_choice("merge", merge, MERGES)
        nodes = np.asarray(nodes)
        if len(nodes) > MAX_INDEX:
            raise InputError(f"A graph has at most {MAX_INDEX:,} nodes; this one has {len(nodes):,}.")
        for end in rows, columns:
            if end.shape != (len(rows),) or (len(end) and not 0 <= end.min() <= end.max() < len(nodes)):
                raise InputError(f"Each edge needs two positions from 0 to {len(nodes) - 1:,}.")
        if weights is not None:
            try:
                weights = np.asarray(weights, np.float64)
            except (TypeError, ValueError) as error:
                raise InputError(f"The weights must be numbers: {error}.") from error
            if weights.shape != rows.shape:
                raise InputError(f"There are {len(rows):,} edges, but weights of shape {weights.shape}.")
            if (at := first_bad_weight(weights)) is not None:
                raise weight_error(nodes[rows[at]], nodes[columns[at]], weights[at])
        adjacency, merged = assemble(rows, columns, weights, len(nodes), bool(directed), merge)
        return cls.__new__(cls)._hold(adjacency, nodes, bool(directed), merged)

    @classmethod
    def from_neighbors(
        cls, indices: Any, weights: Any = None, nodes: Any = None, directed: bool = True
    ) -> Graph:
        """Build a graph from an ``n x k`` array in which row ``i`` lists the neighbours of node ``i``.

        Negative entries are padding, and a node's own index is left out.
        """
        return cls._from_list(neighbor_edges(indices, weights, nodes, directed))

    @classmethod
    def from_features(
        cls, X: Any, k: int = 15, metric: str | None = None, scale: bool | None = None
    ) -> Graph:
        """Join each node to its `k` nearest, by undirected edges of weight 1.

        The search is exact up to 50,000 rows, or up to 8 columns. Beyond, it needs ``polyhop[neighbors]``.

        Parameters
        ----------
        X : array, sparse matrix or frame
            A row for each node. A frame's index, or its column of ids, names the nodes. Its categories and
            free text count too. A gap stands for the mean of its column.
        k : int, default 15
        metric : {"euclidean", "cosine"}, optional
            By default, cosine for a sparse matrix and Euclidean otherwise.
        scale : bool, optional
            Whether dense columns become standard scores. By default only a frame's do, and not if they are
            all numbers whose spreads lie within a factor of 20.

        Examples
        --------
        >>> Graph.from_features([[0.0], [1.0], [5.0], [6.0]], k=1)
        Graph(4 nodes, 2 edges, undirected)
        """
        from polyhop.graph.neighbors import as_points, neighbor_relation, without_ids

        X, nodes = without_ids(X)
        points, metric = as_points(X, scale)[0], metric or ("cosine" if sp.issparse(X) else "euclidean")
        return cls._numbered([neighbor_relation(points, k, metric)], points.shape[0], nodes)

    @classmethod
    def from_csr(cls, adjacency: CSR, nodes: Array | None = None, directed: bool = False) -> Graph:
        """Wrap sound, sorted rows without checking or copying them."""
        return cls.__new__(cls)._hold(adjacency, nodes, directed, Merged())

    @classmethod
    def _converted(cls, source: Any, nodes: Any, weighted: bool, n_rows: int | None = None) -> Graph | None:
        """The graph of another library's object, or None if that is a matrix."""
        if is_a(source, "torch_geometric.data", "HeteroData"):
            return cls._numbered(*hetero_relations(source, weighted), nodes)
        if (edges := edge_list(source, nodes, weighted, n_rows)) is None:
            return None
        graph = cls._from_list(edges)
        if not has_attributes(source):
            return graph
        from polyhop.graph.attributes import attributed, edge_table

        ends = ids.locate(graph.nodes, *(ids.as_ids(end, "ends") for end in (edges.sources, edges.targets)))
        weights = None if edges.weights is None else np.array(edges.weights, float)
        found = attributed(
            Relation("edges", ends[0], ends[1], graph.directed, None, weights), edge_table(source)
        )
        return graph if are_bare(found) else graph.with_relations(found)

    @classmethod
    def _numbered(cls, relations: list[Relation], count: int, nodes: Any) -> Graph:
        """The graph of relations among `count` nodes, which have ids only if those are given."""
        graph = cls.from_relations(relations, np.arange(count))
        graph._nodes = None if nodes is None else frozen(np.array(ids.as_ids(nodes, "nodes")))
        if len(graph.nodes) != count:
            raise InputError(f"The graph has {count:,} nodes, but {len(nodes):,} ids were given.")
        ids.locate(graph.nodes)
        return graph

    @classmethod
    def _from_list(cls, edges: EdgeList) -> Graph:
        directed = edges.directed is not False
        if edges.count is None:
            return cls.from_edges(edges.sources, edges.targets, edges.weights, edges.nodes, directed)
        positions = np.arange(edges.count)
        nodes = positions if edges.nodes is None else np.array(ids.as_ids(edges.nodes, "nodes"))
        ids.locate(nodes)
        graph = cls.from_indices(edges.sources, edges.targets, edges.weights, nodes, directed)
        graph._directed, graph._nodes = edges.directed, None if edges.nodes is None else graph._nodes
        return graph

    @classmethod
    def from_relations(cls, relations: Iterable[Relation], nodes: Array, merge: str = "max") -> Graph:
        """The union of sound relations, which it keeps unless they are one kind of bare link."""
        kept = tuple(relations)
        adjacency, directed, merged = union(kept, len(nodes), merge)
        graph = cls.__new__(cls)._hold(adjacency, nodes, directed, merged)
        return graph if are_bare(kept) else graph.with_relations(kept)

    def with_relations(self, relations: Iterable[Relation]) -> Graph:
        """This graph, with the kinds of link that make it up, their columns, and links to things."""
        twin = copy.copy(self)
        twin._relations = tuple(relations)
        vars(twin).pop("whole", None)
        return twin

    @property
    def relations(self) -> tuple[Relation, ...]:
        """The links by kind. Empty if there is one kind, which has no columns and joins nodes to nodes."""
        return self._relations

    @cached_property
    def whole(self) -> Graph:
        """The graph for hops: after the nodes come the things that link two or more, joined both ways."""
        blocks = []
        for relation in (relation for relation in self._relations if relation.things is not None):
            ends, shape = (relation.sources, relation.targets), (self.n_nodes, len(relation.things))  # type: ignore[arg-type]
            B = sp.csc_array((np.ones(len(relation.sources), bool), ends), shape=shape)
            blocks.append(B[:, np.diff(B.indptr) > 1])
        if not blocks:
            return self
        B = sp.hstack(blocks)
        A = sp.block_array([[self.to_scipy(), B], [B.T, None]], format="csr").sorted_indices()
        return Graph.from_csr(
            CSR(A.indptr, A.indices, A.data if self.weighted else None), None, self.directed
        )

    @property
    def adjacency(self) -> CSR:
        """The adjacency matrix as it is stored, read-only."""
        return self._adjacency

    @property
    def nodes(self) -> Array:
        """The ids, in the row order of the features."""
        return frozen(np.arange(self.n_nodes)) if self._nodes is None else self._nodes

    @property
    def named(self) -> bool:
        """Whether the nodes have ids of their own, unlike the rows of a bare matrix."""
        return self._nodes is not None

    @property
    def ordered(self) -> bool:
        """Whether the caller chose the order of the nodes, so that rows without ids line up with them."""
        return self._ordered

    @property
    def merged(self) -> Merged:
        """Counts of the rows that were merged or left out."""
        return self._merged

    @property
    def n_nodes(self) -> int:
        return self._adjacency.n_rows

    @cached_property
    def n_edges(self) -> int:
        """The number of edges. An undirected edge counts once, and so does a loop."""
        entries = len(self._adjacency.indices)
        return entries if self.directed else (entries + int(self._adjacency.diagonal_mask().sum())) // 2

    @property
    def weighted(self) -> bool:
        """Whether any edge has a weight other than 1."""
        return self._adjacency.values is not None

    @property
    def directed(self) -> bool:
        if self._directed is None:
            A, T = self._adjacency, self._adjacency.transposed()
            pairs = (A.indptr, T.indptr), (A.indices, T.indices), (A.stored_values(), T.stored_values())
            self._directed = not all(np.array_equal(*pair) for pair in pairs)
        return self._directed

    @cached_property
    def degrees(self) -> Array:
        """The summed weight of the edges that leave each node."""
        return frozen(row_sums(self._adjacency))

    @cached_property
    def isolated(self) -> Array:
        """Whether each node has no edge to or from another."""
        A = self._adjacency
        loops = A.diagonal_mask()
        alone = np.diff(A.indptr) == loops
        return frozen(alone & (np.diff(self._reversed.indptr) == loops) if self.directed else alone)

    @cached_property
    def _reversed(self) -> CSR:
        return self._adjacency.transposed()

    def to_scipy(self) -> Sparse:
        """A copy of the adjacency matrix, as a float64 ``csr_array``."""
        return self._adjacency.to_scipy(self.n_nodes)

    def operator(
        self,
        name: str = "gcn",
        self_loops: bool | None = None,
        direction: str = "out",
        dtype: DTypeLike = np.float32,
    ) -> Operator:
        """The matrix ``S`` of one hop (see `propagate`). The last few are kept, so each is built once."""
        key = name, loops, reverse, dtype = self._key(name, self_loops, direction, dtype)
        if (operator := self._operators.get(key)) is None:
            operator = build_operator(self._reversed if reverse else self._adjacency, name, loops, dtype)
            # Replaced whole, never edited, so that several threads may share the graph.
            self._operators = dict([*self._operators.items(), (key, operator)][-CACHED_OPERATORS:])
        return operator

    def operator_bytes(
        self, name: str, self_loops: bool | None, direction: str, dtype: DTypeLike
    ) -> tuple[int, int]:
        """The memory that `operator` would add to the graph, and what it needs besides while it works."""
        key = name, loops, reverse, dtype = self._key(name, self_loops, direction, dtype)
        if key in self._operators:
            return 0, 0
        n, entries = self.n_nodes, len(self._adjacency.indices)
        kept = 8 * n + entries * (4 + 8 * self.weighted) if reverse and "_reversed" not in vars(self) else 0
        if name != "raw" or loops or self.weighted:
            kept += 8 * n + (entries + n * loops) * (dtype.itemsize + 4 * loops)
        return kept, 40 * n

    def _key(
        self, name: str, self_loops: bool | None, direction: str, dtype: DTypeLike
    ) -> tuple[str, bool, bool, np.dtype]:
        check_choice("operator", name, OPERATORS)
        check_choice("direction", direction, ("out", "in"))
        if self_loops not in (None, True, False):
            raise InputError(f"self_loops must be True, False or None; got {self_loops!r}.")
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise InputError(f"dtype must be float32 or float64; got {np.dtype(dtype)}.")
        loops = name == "gcn" if self_loops is None else bool(self_loops)
        reverse = direction == "in" and self.directed
        return "sym" if name == "gcn" else name, loops, reverse, np.dtype(dtype)

    def __repr__(self) -> str:
        kind = ("directed" if self.directed else "undirected") + ", weighted" * self.weighted
        return f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} edges, {kind})"


def as_graph(graph: GraphLike, n_rows: int | None = None) -> Graph:
    """`graph` itself if it is prepared. `n_rows`, the rows of the features, sizes an ``edge_index``."""
    if isinstance(graph, Graph):
        return graph
    return Graph._converted(graph, None, True, n_rows) or Graph(graph)
