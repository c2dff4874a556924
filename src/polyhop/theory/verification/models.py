"""The models that stand in for a user's in the experiments."""

from dataclasses import replace

import numpy as np

from polyhop.csbm import CSBM
from polyhop.csbm.resizing import resized
from polyhop.errors import InputError

MAX_CLASSES = 40
MIN_CLASS = 10
MAX_FEATURES = 8
MAX_NODES = 200_000
MAX_ENTRIES = 10**7
MAX_OWN_NU = 640.0


def default_model() -> CSBM:
    """Two equal classes, four times likelier to link within than between, whose centers share an offset."""
    return CSBM([10_000, 10_000], [[0.002, 0.0005], [0.0005, 0.002]], [[1.0, 0.5], [-1.0, 0.5]])


def plain(csbm: CSBM, n_nodes: float, nu: float) -> CSBM:
    """The same class shares, features and pattern of edges, at about `n_nodes` and `nu`, without weights."""
    sizes, pattern = np.round(csbm.shares * n_nodes).clip(MIN_CLASS), csbm.mean_connectivity
    connectivity = pattern / pattern.max() * min(nu / sizes.sum(), 1)
    return replace(csbm, sizes=sizes, connectivity=connectivity, degree_weights=None, degree_exponent=None)


def denser(csbm: CSBM) -> CSBM:
    """Half the nodes with several times the degree, for a single sample of a few times the edges."""
    filling = csbm.mean_degree / csbm.nu
    density = min(5 * csbm.connectivity.max() / filling, 0.5)
    return plain(csbm, csbm.n_nodes / 2, density * csbm.n_nodes / 2)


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
        csbm = replace(csbm, centers=csbm.centers @ basis.T, sigma=1.0, covariance=covariance)
    if csbm.nu and (csbm.n_nodes > MAX_NODES or csbm.n_nodes * csbm.mean_degree > MAX_ENTRIES):
        nu = min(csbm.nu, MAX_OWN_NU)
        sizes = np.round(csbm.shares * min(csbm.n_nodes, MAX_NODES, MAX_ENTRIES / nu)).clip(1)
        csbm = resized(csbm, sizes, nu / csbm.nu)
        notes.append(f"The model was scaled down to {csbm.n_nodes:,} nodes and nu = {nu:.4g} for sampling.")
    if csbm.n_nodes * csbm.mean_degree < 1:
        raise InputError(
            "Most samples of this model have no edge, so there is nothing to check. Raise its degree."
        )
    if not csbm.weights.equal:
        notes.append("The theorems are for equal degree weights, so only the exact moments use the model's.")
    return csbm, notes
