"""Signal and noise of polynomial features in the contextual stochastic block model."""

from polyhop.theory.exact import Moments, moments

__all__ = ["Moments", "moments"]
