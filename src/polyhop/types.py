"""Type aliases shared by every layer."""

from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any
"""A SciPy sparse array or matrix."""
Matrix: TypeAlias = Any
"""A dense or sparse matrix with one row per node."""
StrPath: TypeAlias = str | PathLike[str]
