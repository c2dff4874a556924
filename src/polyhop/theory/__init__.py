"""Signal and noise of polynomial features in the contextual stochastic block model.

The theorems are those of Vinas and Amini, *Sharp Bounds for Poly-GNNs and the Effect of Graph Noise*
(arXiv 2407.19567). The exact moments, the limit's constants and the predicted error are polyhop's own.
"""

import importlib
from typing import TYPE_CHECKING, Any

from polyhop.theory.asymptotic import Limit, Mixture, limit
from polyhop.theory.classification import predicted_error, predicted_error_se
from polyhop.theory.conditions import Assumptions, assumptions
from polyhop.theory.interface import moments, monte_carlo
from polyhop.theory.result import Moments
from polyhop.theory.sweeps import sweep

if TYPE_CHECKING:
    from polyhop.theory.verification import Verification, verify

__all__ = [
    "Assumptions",
    "Limit",
    "Mixture",
    "Moments",
    "Verification",
    "assumptions",
    "limit",
    "moments",
    "monte_carlo",
    "predicted_error",
    "predicted_error_se",
    "sweep",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name in ("Verification", "verify"):  # They load Numba, which the formulas do without.
        return getattr(importlib.import_module(f"{__name__}.verification"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
