"""Signal and noise of polynomial features in the contextual stochastic block model.

The theorems are those of Vinas and Amini, *Sharp Bounds for Poly-GNNs and the Effect of Graph Noise*
(arXiv 2407.19567). The exact moments, the limit's constants and the predicted error are polyhop's own.
"""

import importlib
from typing import TYPE_CHECKING, Any

from polyhop.theory.asymptotic import Limit, Mixture, limit
from polyhop.theory.classification import predicted_error
from polyhop.theory.conditions import Assumptions, assumptions
from polyhop.theory.exact import Moments, moments
from polyhop.theory.sweeps import sweep

if TYPE_CHECKING:
    from polyhop.theory.simulation import Estimate, monte_carlo
    from polyhop.theory.verification import Verification, verify

__all__ = [
    "Assumptions",
    "Estimate",
    "Limit",
    "Mixture",
    "Moments",
    "Verification",
    "assumptions",
    "limit",
    "moments",
    "monte_carlo",
    "predicted_error",
    "sweep",
    "verify",
]

# Whatever samples graphs loads Numba, which the formulas do without.
_SAMPLING = {
    "Estimate": "simulation",
    "monte_carlo": "simulation",
    "Verification": "verification",
    "verify": "verification",
}


def __getattr__(name: str) -> Any:
    if name in _SAMPLING:
        return getattr(importlib.import_module(f"{__name__}.{_SAMPLING[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
