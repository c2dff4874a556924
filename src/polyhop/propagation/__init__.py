"""Hops and polynomial filters."""

from polyhop.propagation.engine import Engine
from polyhop.propagation.inputs import aligned
from polyhop.propagation.interface import hops, propagate
from polyhop.propagation.polynomial import polynomial, powers

__all__ = ["Engine", "aligned", "hops", "polynomial", "powers", "propagate"]
