"""Label the nodes of a graph with polynomial graph neural networks, and learn what the graph was worth."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name is imported on first use, so that a command loads only what it needs.
_HOMES = {
    "AutoPolyGNN": "models.auto.estimator",
    "AutoPolyGNNRegressor": "models.auto.estimator",
    "CSBM": "csbm",
    "Dataset": "dataset",
    "Diagnosis": "diagnosis",
    "Graph": "graph",
    "HopFeatures": "integrations",
    "InputError": "errors",
    "LeakWarning": "errors",
    "OnGraph": "integrations",
    "PolyGNN": "models.linear",
    "PolyGNNRegressor": "models.linear",
    "SIGN": "integrations",
    "diagnose": "diagnosis",
    "filters": None,
    "fit_csbm": "csbm.fit",
    "hops": "propagation",
    "load": "models.storage",
    "on_progress": "progress",
    "plot_sweep": "report.sweep_figure",
    "plot_verification": "report.theory_figures",
    "propagate": "propagation",
    "read": "io",
    "snr": "diagnosis",
    "theory": None,
    "use_threads": "kernels.threads",
}

if TYPE_CHECKING:
    from polyhop import filters as filters
    from polyhop import theory as theory
    from polyhop.csbm import CSBM as CSBM
    from polyhop.csbm.fit import fit_csbm as fit_csbm
    from polyhop.dataset import Dataset as Dataset
    from polyhop.diagnosis import Diagnosis as Diagnosis
    from polyhop.diagnosis import diagnose as diagnose
    from polyhop.diagnosis import snr as snr
    from polyhop.errors import InputError as InputError
    from polyhop.errors import LeakWarning as LeakWarning
    from polyhop.graph import Graph as Graph
    from polyhop.integrations import SIGN as SIGN
    from polyhop.integrations import HopFeatures as HopFeatures
    from polyhop.integrations import OnGraph as OnGraph
    from polyhop.io import read as read
    from polyhop.kernels.threads import use_threads as use_threads
    from polyhop.models.auto.estimator import AutoPolyGNN as AutoPolyGNN
    from polyhop.models.auto.estimator import AutoPolyGNNRegressor as AutoPolyGNNRegressor
    from polyhop.models.linear import PolyGNN as PolyGNN
    from polyhop.models.linear import PolyGNNRegressor as PolyGNNRegressor
    from polyhop.models.storage import load as load
    from polyhop.progress import on_progress as on_progress
    from polyhop.propagation import hops as hops
    from polyhop.propagation import propagate as propagate
    from polyhop.report.sweep_figure import plot_sweep as plot_sweep
    from polyhop.report.theory_figures import plot_verification as plot_verification
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'polyhop' has no attribute {name!r}")
        module = importlib.import_module(f"polyhop.{_HOMES[name] or name}")
        globals()[name] = getattr(module, name) if _HOMES[name] else module
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
