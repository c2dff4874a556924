"""Whether two graphs are the same one."""

from dataclasses import replace

import numpy as np
import xxhash

from polyhop.graph.graph import Graph
from polyhop.graph.ids import locate
from polyhop.types import Array

HOPS = 3
MODULUS = 1_000_003


def fingerprint(graph: Graph) -> str:
    """A hash of the links that depends on neither the order of the nodes nor their ids."""
    A = Graph.from_csr(replace(graph.adjacency, values=None)).operator("raw", dtype=np.float64)
    colors = np.ones(graph.n_nodes)
    for _ in range(HOPS):  # Whole numbers, whose sums are exact in any order.
        colors = ((A @ colors) % MODULUS) ** 2 % MODULUS + colors
    return xxhash.xxh3_64_hexdigest(np.sort(colors).tobytes())


def reordering(graph: Graph, other: Graph) -> Array | None:
    """Where each node of `graph` lies in `other`, if both have the same links; otherwise None.

    Nodes are matched by id if both graphs have the same ids, and otherwise by position.
    """
    A, B, order = graph.adjacency, other.adjacency, np.arange(graph.n_nodes)
    if (A.n_rows, len(A.indices)) != (B.n_rows, len(B.indices)):
        return None
    if graph.named and other.named and not np.array_equal(graph.nodes, other.nodes):
        numeric = {nodes.dtype.kind in "iu" for nodes in (graph.nodes, other.nodes)}
        if len(numeric) > 1 or (order := locate(other.nodes, graph.nodes)[0]).min() < 0:
            return None
        B = other.to_scipy()[order][:, order].sorted_indices()
    return order if np.array_equal(A.indptr, B.indptr) and np.array_equal(A.indices, B.indices) else None
