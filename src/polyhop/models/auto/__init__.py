"""The automatic models, and the learner behind them."""
