"""From tables, arrays and sparse matrices to the numbers that a model sees."""

from polyhop.features.encoder import Encoder

__all__ = ["Encoder"]
