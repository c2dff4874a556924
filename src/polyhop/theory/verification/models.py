"""The models that stand in for a user's in the experiments."""

import numpy as np

from polyhop.csbm import CSBM
from polyhop.errors import InputError

MAX_CLASSES = 40
MAX_FEATURES = 8
MAX_NODES = 200_000
MAX_ENTRIES = 10**7
MAX_OWN_NU = 640.0


def default_model() -> CSBM:
    """Two equal classes, four times likelier to link within than between, whose centers share an offset."""
    return CSBM([10_000, 10_000], [[0.002, 0.0005], [0.0005, 0.002]], [[1.0, 0.5], [-1.0, 0.5]])


def resized(csbm: CSBM, n_nodes: float, nu: float) -> CSBM:
    """The same class shares, features and pattern of edges, at about `n_nodes` nodes and at `nu`."""
    sizes = np.round(csbm.shares * n_nodes).clip(1)
    connectivity = csbm.connectivity / csbm.connectivity.max() * min(nu / sizes.sum(), 1)
    return CSBM(sizes, connectivity, csbm.centers, csbm.sigma, covariance=csbm.covariance, noise=csbm.noise)


def affordable(csbm: CSBM) -> tuple[CSBM, list[str]]:
    """`csbm`, cut down to what can be sampled many times, and a sentence for each cut."""
    if not 2 <= csbm.n_classes <= MAX_CLASSES:
        raise InputError(f"The checks take 2 to {MAX_CLASSES} classes; this model has {csbm.n_classes:,}.")
    notes = []
    if csbm.n_features > MAX_FEATURES:
        notes.append(
            f"The {csbm.n_features:,} features were projected on the leading directions of the centers."
        )
        basis = np.linalg.svd(csbm.centers, full_matrices=False)[2][:MAX_FEATURES]
        if csbm.covariance is None:
            covariance = np.array([(basis * variances) @ basis.T for variances in csbm.variances])
        else:
            covariance = basis @ csbm.covariance @ basis.T
        csbm = CSBM(
            csbm.sizes, csbm.connectivity, csbm.centers @ basis.T, covariance=covariance, noise=csbm.noise
        )
    if csbm.nu and (csbm.n_nodes > MAX_NODES or csbm.n_nodes * csbm.mean_degree > MAX_ENTRIES):
        nu = min(csbm.nu, MAX_OWN_NU)
        csbm = resized(csbm, min(csbm.n_nodes, MAX_NODES, MAX_ENTRIES / nu), nu)
        notes.append(f"The model was scaled down to {csbm.n_nodes:,} nodes and nu = {nu:.4g} for sampling.")
    if csbm.n_nodes * csbm.mean_degree < 1:
        raise InputError(
            "Most samples of this model have no edge, so there is nothing to check. Raise its degree."
        )
    return csbm, notes
