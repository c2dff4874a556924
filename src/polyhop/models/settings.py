"""scikit-learn's conventions for settings, without importing scikit-learn."""

import inspect
import math
import sys
from typing import Any, Self

from polyhop.errors import InputError


class Settings:
    """An object whose constructor only stores its arguments, so that `clone` and grid searches work."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name. With `deep`, also those of a setting that has its own, as ``name__inner``."""
        settings = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        for name, value in list(settings.items()):
            if deep and isinstance(value, Settings):
                settings |= {f"{name}__{inner}": setting for inner, setting in value.get_params().items()}
        return settings

    def set_params(self, **settings: Any) -> Self:
        """Change settings by name."""
        for key in sorted(settings, key=len):
            if key not in (known := self.get_params()):
                raise InputError(f"{type(self).__name__} has no setting {key!r}; it has {', '.join(known)}.")
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: settings[key]})
            else:
                setattr(self, name, settings[key])
        return self

    def __sklearn_clone__(self) -> Self:
        """An unfitted twin. It shares its settings, so that a graph or a cluster's client is not copied."""
        settings = self.get_params(deep=False)
        inner = {name: v.__sklearn_clone__() for name, v in settings.items() if isinstance(v, Settings)}
        return type(self)(**settings | inner)

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        texts = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        changed = [f"{name}={text}" for name, text in texts.items() if text != repr(defaults[name].default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _check_fitted(self, attribute: str) -> None:
        if not hasattr(self, attribute):
            raise _not_fitted_type()(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_width(self, X: Any, width: int) -> Any:
        """`X`, unless it is a matrix without column names that has another `width` than at fit time."""
        named = hasattr(X, "columns") or getattr(X, "names", None)
        if not named and (found := math.prod(X.shape[1:])) != width:
            raise InputError(
                f"X has {found} features, but {type(self).__name__} is expecting {width} features as input. "
                "Reshape your data to one row per node, with the columns that it was fitted on."
            )
        return X


def _not_fitted_type() -> type[Exception]:
    """scikit-learn's own error, for callers who use scikit-learn. Both are a ValueError."""
    return getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", InputError)
