"""From tables, arrays and sparse matrices to the numbers that a model sees."""

from polyhop.features.encoder import Block, Encoder

__all__ = ["Block", "Encoder"]
