"""The one way in which a softmax, or any other generalised linear model, is fitted.

It is L-BFGS with a preconditioner, which SciPy's does not take; and SciPy's takes 0.14 s to import.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polyhop.models.targets import Target, link
from polyhop.types import Array

MEMORY = 8


@dataclass(frozen=True)
class Design:
    """A linear map from parameters to logits, its transpose, and an estimate of the inverse Hessian."""

    times: Callable[[Array], Array]
    transposed_times: Callable[[Array], Array]
    precondition: Callable[[Array], Array]


def descend(
    design: Design, target: Target, weights: Array, penalty: Array, x: Array, steps: int, tolerance: float
) -> tuple[Array, bool]:
    """Minimise ``sum(weights * losses) + sum(penalty * x**2) / 2``, starting from `x`.

    Logits and `weights` may have a leading axis, for several fits at once. It stops when a step promises less
    than a share `tolerance` of the value, and returns `x` and whether that happened within `steps`.
    """

    def objective(x: Array) -> tuple[float, Array]:
        predictions, pull = link(target.kind, design.times(x)), penalty * x
        value = (target.losses(predictions) * weights).sum(dtype=np.float64) + np.vdot(pull, x) / 2
        slopes = target.slopes(predictions)
        slopes *= weights[..., None]
        return float(value), design.transposed_times(slopes) + pull

    value, gradient = objective(x)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    size = 1.0
    for _ in range(steps):
        direction, shares = gradient.copy(), []
        for step, change, curvature in reversed(history):
            shares.append(np.vdot(step, direction) / curvature)
            direction -= shares[-1] * change
        direction = size * design.precondition(direction)
        for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
            direction += (share - np.vdot(change, direction) / curvature) * step
        if (promised := float(np.vdot(gradient, direction))) <= tolerance * (value + 1):
            return x, True
        for length in (0.3**k for k in range(16)):
            trial, slope = objective(x - length * direction)
            if trial <= value - 1e-4 * length * promised:
                break
        else:  # Rounding hides whatever is left to gain.
            return x, True
        step, change = -length * direction, slope - gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
            size = curvature / float(np.vdot(change, design.precondition(change)))
        x, value, gradient = x + step, trial, slope
    return x, False
