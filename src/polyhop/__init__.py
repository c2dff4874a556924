"""Label the nodes of a graph with polynomial graph neural networks, and learn what the graph was worth."""

import importlib
from typing import Any

_HOMES = {
    "AutoPolyGNN": "models.auto",
    "CSBM": "csbm",
    "Dataset": "dataset",
    "Graph": "graph",
    "InputError": "errors",
    "PolyGNN": "models.linear",
    "diagnose": "diagnosis",
    "hops": "propagation",
    "load": "models.storage",
    "on_progress": "progress",
    "propagate": "propagation",
    "read": "io",
    "snr": "diagnosis",
    "use_threads": "kernels.threads",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"polyhop.{_HOMES[name]}"), name)
    if name in ("theory", "filters"):
        return importlib.import_module(f"polyhop.{name}")
    raise AttributeError(f"module 'polyhop' has no attribute {name!r}")
