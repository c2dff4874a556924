"""The errors and warnings that polyhop raises on purpose."""

import importlib
from collections.abc import Collection
from types import ModuleType


class InputError(ValueError):
    """The input cannot be used. The message says what was found, where, and what to do."""


class LeakWarning(UserWarning):
    """A fit left out a feature column that is known only where the label is."""


def check_choice(name: str, value: object, allowed: Collection[str]) -> None:
    """Refuse a setting that is not one of `allowed`."""
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(allowed)}; got {value!r}.")


def require(module: str, package: str) -> ModuleType:
    """Import an optional `module`, or say which `package` to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"This needs {module} ({error}). Install it: pip install {package}") from error
