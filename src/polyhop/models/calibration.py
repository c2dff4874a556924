"""Turn held-out scores into probabilities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polyhop.models.blas import over_blocks
from polyhop.types import Array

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
        counts = np.bincount(codes, weights, width) + 0.5 * weights.min()
        start = np.concatenate([np.ones(width), np.log(counts / counts.sum())])
        precision = np.diag(np.repeat([4.0, 1.0], width))
        precision[:width, :width] += (0.25 / width - 4.0) / width
        theta = _newton(z, codes, weights, start, precision)
        scale = np.maximum(theta[:width], MIN_SLOPE) * unit
        return cls(scale, theta[width:] - center * scale)

    def __call__(self, scores: Array) -> Array:
        """Probabilities for `scores` of shape (n, classes), in their dtype."""
        return softmax(scores * self.scale.astype(scores.dtype), self.bias)


def softmax(logits: Array, bias: Array | None = None) -> Array:
    """Replace each row of `logits`, plus `bias`, with its softmax, in place."""
    offsets = np.zeros(logits.shape[1], logits.dtype) if bias is None else bias.astype(logits.dtype)

    def normalize(rows: slice) -> None:
        block = np.add(logits[rows].T, offsets[:, None], order="C")
        block -= block.max(axis=0)
        np.exp(block, out=block)
        block /= block.sum(axis=0)
        logits[rows] = block.T

    over_blocks(normalize, len(logits), max(256, (1 << 17) // logits.shape[1]))
    return logits


def _newton(z: Array, codes: Array, weights: Array, start: Array, precision: Array) -> Array:
    width, n = z.shape
    own = z[codes, np.arange(n)].astype(np.float64)
    observed = np.concatenate([np.bincount(codes, weights * own, width), np.bincount(codes, weights, width)])
    root = np.sqrt(weights).astype(z.dtype)

    def evaluate(theta: Array) -> tuple[float, Array]:
        scale, bias = theta.astype(z.dtype).reshape(2, width, 1)
        p = z * scale + bias
        top = p.max(axis=0)
        p -= top
        total = np.exp(p, out=p).sum(axis=0)
        penalty = (theta - start) @ precision @ (theta - start) / 2
        return float(weights @ (np.log(total) + top) - theta @ observed + penalty), p * (root / total)

    theta, diagonal = start, np.arange(width)
    loss, p = evaluate(theta)
    for _ in range(50):
        slopes = np.concatenate([p * z, p])
        expected = (slopes @ root).astype(np.float64)
        hessian = precision - slopes @ slopes.T
        hessian[diagonal, diagonal] += (slopes[:width] * z) @ root
        hessian[diagonal, diagonal + width] += expected[:width]
        hessian[diagonal + width, diagonal] += expected[:width]
        hessian[diagonal + width, diagonal + width] += expected[width:]
        gradient = expected - observed + precision @ (theta - start)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-4 * min(n, 1000):
            return np.asarray(theta - step)
        for length in 0.5 ** np.arange(12):
            trial_loss, p = evaluate(theta - length * step)
            if trial_loss < loss:
                theta, loss = theta - length * step, trial_loss
                break
        else:
            break
    return theta
