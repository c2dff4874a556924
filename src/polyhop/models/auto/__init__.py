"""The automatic model: ridge channels, rounds of label passing and trees, each kept only if it helps."""

from polyhop.models.auto.estimator import AutoPolyGNN

__all__ = ["AutoPolyGNN"]
