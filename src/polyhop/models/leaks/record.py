"""The leaks that a fit found, and how it leaves them out."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.errors import InputError, LeakWarning
from polyhop.graph.convert import is_frame
from polyhop.scale.sources import Mapped, Source, memory_map
from polyhop.scale.streaming import as_source
from polyhop.tables.wording import quoted


@dataclass(frozen=True)
class Leak:
    """A suspect column, its position among the features, what it does, and whether it was left out."""

    column: str
    position: int
    reason: str
    dropped: bool

    def __str__(self) -> str:
        fate = "left out" if self.dropped else "kept, so the scores hold only if it is known before the label"
        return f"The column {quoted(self.column)} {self.reason}. It is {fate}."


@dataclass(frozen=True)
class Leaks:
    """What was `found` among `width` feature columns, which were `named` or only had positions."""

    found: tuple[Leak, ...] = ()
    width: int = 0
    named: bool = False

    @property
    def dropped(self) -> tuple[str, ...]:
        """The columns that were left out."""
        return tuple(leak.column for leak in self.found if leak.dropped)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.found))

    def left_out_of(self, X: Any, needed: bool = False) -> Any:
        """What a fit may use of `X`, with a warning about the rest. None if no column is left."""
        if not self.dropped:
            return X
        notes = " ".join(str(leak) for leak in self.found if leak.dropped)
        alone = len(self.dropped) == self.width
        if alone and needed:
            raise InputError(f"{notes} No other is left. Give a graph, more features or keep_leaks=True.")
        warnings.warn(f"{notes} keep_leaks=True keeps such columns.", LeakWarning, stacklevel=4)
        return None if alone else self.without(X)

    def without(self, X: Any) -> Any:
        """`X` without the dropped columns, which it may lack already."""
        if not (dropped := self.dropped):
            return X
        names, width = column_names(X), X.shape[1] if X.ndim > 1 else 1
        if self.named and names:
            kept = [at for at, name in enumerate(names) if name not in dropped]
        elif width == self.width:
            kept = sorted({*range(width)} - {leak.position for leak in self.found if leak.dropped})
        else:
            return X
        if len(kept) in (0, width):  # With none, the encoder says which columns it misses.
            return X
        if is_frame(X):
            return X.iloc[:, kept]
        if not isinstance(X, Source) and memory_map(X) is None:
            return X[:, kept] if sparse.issparse(X) else X.take(kept, axis=1)
        source = as_source(X)
        rest = Mapped(source, partial(np.take, indices=kept, axis=1), np.empty((1, len(kept)), source.dtype))
        rest.names = names and [names[at] for at in kept]
        return rest


def column_names(X: Any) -> list[str] | None:
    """Those of a frame, a series or a file, as the encoder spells them."""
    if hasattr(X, "iloc"):
        return [str(name) for name in (X if X.ndim > 1 else X.to_frame()).columns.tolist()]
    return list(X.names) if isinstance(X, Source) and X.names else None
