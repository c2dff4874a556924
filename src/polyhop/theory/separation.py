"""Distances between class centers, and their ratio to the noise."""

import math

import numpy as np

from polyhop.types import Array


def compact(centers: Array) -> Array:
    """Rows with the inner products of the rows of `centers`, in no more columns than there are rows."""
    return centers if centers.shape[1] <= len(centers) else np.linalg.qr(centers.T).R.T


def distances(points: Array) -> Array:
    """The distance between each two rows."""
    return np.array([np.linalg.norm(points - point, axis=1) for point in points])


def mixed_distances(weights: Array, centers: Array) -> Array:
    """The distances between the rows of ``weights @ centers``, with 0 where only rounding parts two rows."""
    points = compact(centers)
    table = distances(weights @ points)
    scale = np.abs(weights) @ np.linalg.norm(points, axis=1)
    return np.where(table > 32 * np.finfo(float).eps * np.add.outer(scale, scale), table, 0.0)


def closest(table: Array) -> float:
    """The least entry off the diagonal; NaN for a single class."""
    return float(table[~np.eye(len(table), dtype=bool)].min()) if len(table) > 1 else math.nan


def noise_to_signal(noise: float, signal: float) -> float:
    """``rho``, which is undefined (NaN) without signal."""
    return noise / signal if signal > 0 else math.nan


def signal_to_noise(signal: float, noise: float) -> float:
    """The SNR: 0 without signal, infinite without noise, and NaN without either."""
    return signal / noise if noise > 0 else signal * math.inf
