"""Preconditioned L-BFGS in float32. SciPy's takes no preconditioner, and is slow to import."""

from collections import deque
from collections.abc import Callable

import numpy as np

from polyhop.types import Array

MAX_STEPS = 60
MEMORY = 8


def minimize(
    objective: Callable[[Array], tuple[float, Array]],
    precondition: Callable[[Array], Array],
    x: Array,
    tolerance: float,
) -> Array:
    """Descend from `x` until a step promises less than a share `tolerance` of the value.

    `objective` returns a convex function's value and gradient. `precondition` multiplies by an estimate of
    the inverse Hessian.
    """
    value, gradient = objective(x)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    for _ in range(MAX_STEPS):
        direction, shares = gradient.copy(), []
        for step, change, curvature in reversed(history):
            shares.append(np.vdot(step, direction) / curvature)
            direction -= shares[-1] * change
        direction = precondition(direction)
        for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
            direction += (share - np.vdot(change, direction) / curvature) * step
        if (promised := float(np.vdot(gradient, direction))) <= tolerance * value + 1e-3:
            break
        for length in (0.4**k for k in range(12)):
            trial, slope = objective(x - length * direction)
            if trial <= value - 1e-4 * length * promised:
                break
        else:
            break
        step, change = -length * direction, slope - gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
        x, value, gradient = x + step, trial, slope
    return x
