"""The immutable graph and its operators."""

from polyhop.graph.edges import Merged
from polyhop.graph.graph import Graph, GraphLike, as_graph
from polyhop.graph.operators import OPERATORS, NotFiniteError, Operator

__all__ = ["OPERATORS", "Graph", "GraphLike", "Merged", "NotFiniteError", "Operator", "as_graph"]
