"""Turn held-out scores into probabilities."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polyhop.kernels.jit import jit
from polyhop.models.blas import over_blocks, serial_blas
from polyhop.types import Array

TOLERANCE = 0.1
MIN_SLOPE = 0.02
"""More evidence for a class never lowers its probability, however noisy the held-out scores were."""


@dataclass(frozen=True)
class Calibration:
    """Probabilities ``softmax(scores * scale + bias)``, with one scale and one bias per class.

    Examples
    --------
    >>> scores = np.array([[1.0, -1.0], [2.0, -2.0], [-1.0, 1.0], [-2.0, 2.0]])
    >>> calibration = Calibration.fit(scores, np.array([0, 0, 1, 1]))
    >>> calibration(scores).argmax(axis=1)
    array([0, 0, 1, 1])
    """

    scale: Array
    bias: Array

    @classmethod
    def fit(cls, scores: Array, codes: Array, weights: Array | None = None) -> Calibration:
        """Maximise the likelihood of `codes` given `scores` that were computed without them.

        Newton's method, with weak priors: the scales are alike, and the biases near the log class shares.
        So a class of one, or scores that separate the classes, still give moderate probabilities.
        """
        n, width = scores.shape
        weights = np.ones(n) if weights is None else weights * (n / weights.sum())
        center = weights @ scores / n
        spread = float(np.sqrt(weights @ np.square(scores - center).mean(axis=1) / n))
        unit = 1 / spread if spread > 1e-9 else 0.0
        # Classes along the first axis: NumPy reduces quickly across long rows.
        z = np.ascontiguousarray(((scores - center) * unit).T, dtype=np.float32)
        with serial_blas():
            theta = _Likelihood(z, codes, weights).minimize()
        scale = np.maximum(theta[:width], MIN_SLOPE) * unit
        return cls(scale, theta[width:] - center * scale)

    def __call__(self, scores: Array) -> Array:
        """Probabilities for `scores` of shape (n, classes), in their dtype."""
        return softmax(scores.copy(), self.bias, self.scale)


def softmax(logits: Array, bias: Array | None = None, scale: Array | None = None) -> Array:
    """Replace each row of `logits`, times `scale` plus `bias`, with its softmax, in place."""
    width = logits.shape[1]
    scales = np.array(np.broadcast_to(1 if scale is None else scale, width), logits.dtype)
    biases = np.array(np.broadcast_to(0 if bias is None else bias, width), logits.dtype)

    def normalize(rows: slice) -> None:
        block = np.ascontiguousarray(logits[rows])
        _shift_below_zero(block, scales, biases)
        np.exp(block, out=block)  # NumPy's is vectorised, and Numba's is not.
        sums = block @ np.ones(width, block.dtype)
        np.divide(block, sums[:, None], out=logits[rows])

    over_blocks(normalize, len(logits), max(256, (1 << 17) // width))
    return logits


@jit
def _shift_below_zero(logits: Array, scales: Array, biases: Array) -> None:
    for i in range(len(logits)):
        row, top = logits[i], logits[i, 0] * scales[0] + biases[0]
        for j in range(len(row)):
            row[j] = row[j] * scales[j] + biases[j]
        for j in range(len(row)):
            top = max(top, row[j])
        for j in range(len(row)):
            row[j] -= top


class _Likelihood:
    """The penalised log loss of standardised scores `z`, given all the scales and then all the biases."""

    def __init__(self, z: Array, codes: Array, weights: Array) -> None:
        width, n = z.shape
        self.z, self.weights, self.root = z, weights, np.sqrt(weights).astype(z.dtype)
        counts = np.bincount(codes, weights, width)
        self.observed = np.r_[np.bincount(codes, weights * z[codes, np.arange(n)], width), counts]
        counts = counts + 0.5 * weights.min()
        self.prior = np.r_[np.ones(width), np.log(counts / counts.sum())]
        self.precision = np.eye(2 * width)
        self.precision[:width, :width] += (0.25 / width - 1) / width

    def __call__(self, theta: Array) -> tuple[float, Array]:
        """The loss, and the probabilities times the roots of the weights."""
        scale, bias = theta.astype(self.z.dtype).reshape(2, -1, 1)
        p = self.z * scale
        p += bias
        top = p.max(axis=0)
        p -= top
        total = np.exp(p, out=p).sum(axis=0)
        p *= self.root / total
        penalty = (theta - self.prior) @ self.precision @ (theta - self.prior) / 2
        return float(self.weights @ (np.log(total) + top) - theta @ self.observed + penalty), p

    def shared_step(self, theta: Array, p: Array) -> tuple[Array, float]:
        """Newton's step for one scale common to all classes, and twice the gain that it promises."""
        moved = p * self.z
        means = moved.sum(axis=0)
        gradient = means @ self.root - self.observed[: len(p)].sum() + 0.25 * (theta[0] - 1)
        curvature = max(np.einsum("cn,cn->n", moved, self.z) @ self.root - means @ means, 0) + 0.25
        return np.repeat([gradient / curvature, 0], len(p)), float(gradient**2 / curvature)

    def full_step(self, theta: Array, p: Array) -> tuple[Array, float]:
        """Newton's step for every scale and bias, and twice the gain that it promises."""
        slopes = np.concatenate([p * self.z, p])
        expected = (slopes @ self.root).astype(np.float64)
        cross, own = map(np.diag, expected.reshape(2, -1))
        blocks = np.block([[np.diag((slopes[: len(p)] * self.z) @ self.root), cross], [cross, own]])
        gradient = expected - self.observed + self.precision @ (theta - self.prior)
        step = np.linalg.solve(blocks - slopes @ slopes.T + self.precision, gradient)
        return step, float(gradient @ step)

    def minimize(self) -> Array:
        """Fit a common scale, then move towards the full fit as far as its gain exceeds that of noise."""
        shared, shared_loss, p = self._descend(self.shared_step, self.prior, *self(self.prior))
        noise = len(shared) - 2
        full, loss, _ = self._descend(self.full_step, shared, shared_loss, p, noise)
        gain = 2 * (shared_loss - loss)
        return shared + (1 - noise / gain) * (full - shared) if gain > noise else shared

    def _descend(
        self,
        newton: Callable[[Array, Array], tuple[Array, float]],
        theta: Array,
        loss: float,
        p: Array,
        worth: float = 0,
    ) -> tuple[Array, float, Array]:
        """Take damped Newton steps, unless the first promises less than `worth`."""
        for iteration in range(50):
            step, gain = newton(theta, p)
            if gain < max(TOLERANCE, 0 if iteration else worth):
                break
            for length in 0.5 ** np.arange(12):
                trial_loss, trial_p = self(theta - length * step)
                if trial_loss < loss:
                    theta, loss, p = theta - length * step, trial_loss, trial_p
                    break
            else:
                break
        return theta, loss, p
