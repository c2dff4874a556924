"""What to compute from an operator and features, and the memory that it takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from polyhop.propagation import device as devices
from polyhop.propagation.polynomial import Hop, horner, power_rows
from polyhop.types import Array, Matrix


@dataclass(frozen=True)
class Recipe:
    """A polynomial or, with `every_power`, the chosen rows of each power up to its degree, stacked."""

    coefficients: tuple[float, ...]
    every_power: bool = False
    device: str | None = None

    def __call__(self, S: Any, X: Matrix, rows: Array | None, overwrite: bool = True) -> Matrix:
        if self.device is None:
            return self._compute(S, X, rows, overwrite)
        hop, tensor = devices.upload(S, X, self.device)
        result = self._compute(hop, tensor, rows, overwrite or not devices.is_tensor(X))
        hop.check(S.dtype)
        return devices.like(result, X)

    def _compute(self, S: Hop, X: Matrix, rows: Array | None, overwrite: bool) -> Matrix:
        if not self.every_power or rows is None:
            return horner(S, X, self.coefficients, rows, overwrite)
        found = power_rows(S, X, len(self.coefficients) - 1, rows, overwrite)
        if isinstance(X, np.ndarray):
            return np.vstack(found)
        return sp.vstack(found, "csr") if sp.issparse(X) else devices.stack(found)

    def height(self, n: int, rows: Array | None) -> int:
        """The rows of the result."""
        return n if rows is None else len(rows) * (len(self.coefficients) if self.every_power else 1)

    def cells(self, n: int, rows: Array | None, overwrite: bool = True) -> int:
        """The most numbers held for each column of `n` rows, counting the input if it is overwritten."""
        *lower, top = self.coefficients
        whole = max(0, len(lower) - (rows is not None)) + (top != 1 or (not lower and rows is None))
        buffers = min(whole, 1 if overwrite and not any(lower) else 2) + overwrite
        return n * buffers + (0 if rows is None else 2 * self.height(n, rows))
