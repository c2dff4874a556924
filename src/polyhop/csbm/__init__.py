"""The contextual stochastic block model and its sampler."""

from polyhop.csbm.model import CSBM

__all__ = ["CSBM"]
