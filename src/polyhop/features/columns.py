"""Split features into a matrix of numbers, indicators of categories, and words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.errors import InputError
from polyhop.features.text import Text
from polyhop.graph.convert import is_a, is_frame
from polyhop.tables.prose import is_free_text, is_prose
from polyhop.types import Array, Matrix, Sparse

FEW_LEVELS = 200
"""In a column with more categories than this, one that a single node has gets no indicator."""


@dataclass(frozen=True)
class Columns:
    """The columns that the features had at fit time.

    Attributes
    ----------
    n_numeric : int
    numeric : tuple of str or None
        Names of the numeric columns; None if the features were not a frame.
    levels : dict
        For each categorical column, the categories that have an indicator. ``""`` stands for a gap.
    texts : dict
        For each column of free text, its vocabulary.
    notes : tuple of str
        What was left out, a sentence each.
    """

    n_numeric: int
    numeric: tuple[str, ...] | None
    levels: dict[str, tuple[str, ...]]
    texts: dict[str, Text]
    notes: tuple[str, ...]

    @classmethod
    def fit(cls, X: Any) -> Columns:
        """Find the columns of `X`, which `as_table` has prepared."""
        if not is_frame(X):
            return cls(X.shape[1], None, {}, {}, ())
        numeric, levels, vocabularies, notes = [], {}, {}, []
        for name, dtype in X.dtypes.items():
            if dtype.kind in "biufmM" or _holds_numbers(X[name]):
                numeric.append(name)
                continue
            codes, texts = categories(X[name])
            counts = Counter[str]()
            for text, count in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
                counts[text] += count
            common = [text for text, count in counts.items() if count]
            free = dtype != "category" and is_free_text(len(common), len(X) - counts[""])
            if free and is_prose(common) and (words := Text.fit(texts, codes)):
                vocabularies[name] = words
                continue
            if len(common) > FEW_LEVELS:
                common = [text for text in common if counts[text] > 1]
                notes += [f"No two nodes share a value of {name!r}, so it is not used."] * (not common)
            if common:
                levels[name] = tuple(sorted(common))
        return cls(len(numeric), tuple(numeric), levels, vocabularies, tuple(notes))

    @property
    def numeric_names(self) -> tuple[str, ...]:
        return self.numeric or tuple(f"x{j}" for j in range(self.n_numeric))

    @property
    def indicator_names(self) -> list[str]:
        return [f"{name}={level}" for name, levels in self.levels.items() for level in levels]

    def positions(self, names: Sequence[str]) -> list[int]:
        """Where the numeric columns lie among `names`, which must include the categorical ones too."""
        position = {name: j for j, name in enumerate(names)}
        if missing := [
            name for name in (*self.numeric_names, *self.levels, *self.texts) if name not in position
        ]:
            more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
            raise InputError(
                f"The features lack columns that the model was fitted on: "
                f"{', '.join(map(repr, missing[:5]))}{more}. Add them; empty cells are allowed."
            )
        return [position[name] for name in self.numeric_names]

    def numbers(self, X: Any) -> Matrix:
        """The numeric columns of `X` in their order at fit time, as floats, with NaN for gaps."""
        if is_frame(X):
            X = frame_numbers(X if self.numeric is None else X.iloc[:, self.positions(X.columns.tolist())])
        elif self.levels or self.texts:
            raise InputError(
                "The model was fitted on a table with categories or text. Give a data frame again."
            )
        if X.shape[1] != self.n_numeric:
            raise InputError(
                f"X has {X.shape[1]} features, but the model is expecting {self.n_numeric} features as input."
            )
        return X

    def words(self, X: Any, dtype: Any) -> list[Sparse]:
        """The weighted words of each column of free text."""
        return [text.transform(*categories(X[name])[::-1]).astype(dtype) for name, text in self.texts.items()]

    def indicators(self, X: Any, dtype: Any) -> Sparse:
        """One column of zeros and ones per category. A category not seen at fit time gives zeros."""
        blocks = []
        for name, levels in self.levels.items():
            codes, texts = categories(X[name])
            position = {level: j for j, level in enumerate(levels)}
            columns = np.array([position.get(text, -1) for text in texts])[codes]
            rows = np.flatnonzero(columns >= 0)
            entries = np.ones(len(rows), dtype), (rows, columns[rows])
            blocks.append(sparse.csr_array(entries, shape=(len(X), len(levels))))
        return sparse.hstack(blocks, format="csr")


def as_table(X: Any) -> Any:
    """Return `X` as a pandas frame with text column names, a float array or a float CSR array."""
    if is_a(X, "pandas", "Series"):
        X = X.to_frame()
    if is_frame(X):
        X = X.set_axis([str(name) for name in X.columns], axis="columns")
        if X.columns.has_duplicates:
            name = X.columns[X.columns.duplicated()][0]
            raise InputError(f"The features have two columns named {name!r}. Rename one.")
        return X
    X = X if sparse.issparse(X) else np.asarray(X)
    if X.ndim not in (1, 2):
        raise InputError(f"Features need one row per node and one column per feature; got shape {X.shape}.")
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported: give the real and imaginary parts as two columns.")
    try:
        X = X.astype(_float_type(X.dtype), copy=False)
    except ValueError as error:
        raise InputError(f"An array of features must hold numbers ({error}). Use a data frame.") from error
    X = X.reshape(-1, 1) if X.ndim == 1 else X
    if not sparse.issparse(X):
        return X
    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _float_type(dtype: Any) -> Any:
    """float32 where that holds every value of `dtype`."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def _holds_numbers(column: Any) -> bool:
    from pandas.api.types import infer_dtype

    kinds = "boolean", "integer", "floating", "mixed-integer-float", "decimal"
    return column.dtype == object and infer_dtype(column) in kinds


def categories(column: Any) -> tuple[Array, list[str]]:
    """Codes into a list of texts. 7 and 7.0 are one category, as pandas turns one into the other."""
    try:
        codes, values = column.factorize()
    except TypeError as error:
        raise InputError(f"Column {column.name!r} holds lists. Give each entry its own column.") from error
    texts = [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in values.tolist()]
    return codes + 1, ["", *texts]


def frame_numbers(frame: Any) -> Array:
    """The columns of `frame` as floats, with NaN for gaps and dates in days."""
    dtypes = set(frame.dtypes)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return np.asarray(frame.to_numpy(_float_type(np.result_type(np.float32, *dtypes))))
    numbers = np.empty(frame.shape, order="F")
    for j, (name, column) in enumerate(frame.items()):
        if column.dtype.kind in "mM":
            stamps = column.dt.as_unit("us").array.asi8
            numbers[:, j] = np.where(column.isna(), np.nan, stamps / 86_400e6)  # in days
            continue
        try:
            numbers[:, j] = column.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {name!r} must hold numbers, as it did at fit time ({error})."
            ) from error
    return numbers
