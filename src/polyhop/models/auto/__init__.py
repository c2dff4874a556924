"""The automatic models, and the learner behind them."""

from polyhop.models.auto.estimator import AutoPolyGNN, AutoPolyGNNRegressor

__all__ = ["AutoPolyGNN", "AutoPolyGNNRegressor"]
