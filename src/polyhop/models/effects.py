"""The parts of some nodes' scores, by reason."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from polyhop.types import Array, Matrix

LABELS = "labels of neighbours"
"""How the reasons begin that come from the labels of other nodes."""
AROUND, WITHIN = "{} of neighbours", "{} of it and the nodes around"


class Effects(dict[str, Array]):
    """For each reason, what it adds to the score of each node."""

    def add(self, name: str, values: Array) -> None:
        self[name] = self.get(name, 0) + values

    def add_columns(self, names: Sequence[str], values: Matrix, template: str = "{}") -> None:
        """Add each column of `values` to the reason of its name."""
        if not len(names):
            return
        distinct, which = np.unique(names, return_inverse=True)
        sums = values @ sparse.csr_array((np.ones(len(which)), (np.arange(len(which)), which)))
        for name, column in zip(
            distinct.tolist(), (sums.toarray() if sparse.issparse(sums) else sums).T, strict=True
        ):
            self.add(template.format(name), column)

    def made_up_to(self, total: Array, otherwise: str) -> Effects:
        """With what they lack of `total` shared out among them by size, or put down to `otherwise`."""
        size = sum(map(abs, self.values()), np.zeros(len(total)))
        rest, idle = total - sum(self.values()), size < 1e-12
        found = Effects({name: part + rest * abs(part) / (size + idle) for name, part in self.items()})
        if (abs(rest[idle]) > 1e-9).any():
            found.add(otherwise, rest * idle)
        return found
