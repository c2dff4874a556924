"""The linear models: one source, ``p(S) X``, and one head."""

from polyhop.models.linear.estimator import PolyGNN, PolyGNNRegressor

__all__ = ["PolyGNN", "PolyGNNRegressor"]
