"""Leaks: feature columns that tell the label of a labeled node, and nothing of the others."""

from polyhop.models.leaks.finding import find_leaks
from polyhop.models.leaks.record import Leak, Leaks

__all__ = ["Leak", "Leaks", "find_leaks"]
