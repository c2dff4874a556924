"""Connectivity and centers from the numbers in which people describe a block model."""

import math
from typing import Any

import numpy as np

from polyhop.csbm.checks import CERTAIN, between, check_memory
from polyhop.csbm.weights import Weights
from polyhop.errors import InputError
from polyhop.types import Array

MAX_ROUNDS = 50


def equal_sizes(n_nodes: int, classes: int) -> Array:
    """Class sizes that differ by at most one."""
    return n_nodes // classes + (np.arange(classes) < n_nodes % classes)


def partners(sizes: Array) -> Array:
    """``[l, b]``: how many nodes of class `b` a node of class `l` could be joined to."""
    return np.asarray(sizes - np.eye(len(sizes)))


def rescaled(weights: Weights, pattern: Array, degree: float, homophily: float) -> Array:
    """Scale the diagonal of `pattern`, and the rest of it, to give a mean degree and an edge homophily."""
    degree, homophily = between("degree", degree, 0), between("homophily", homophily, 0, 1)
    sizes = weights.sums(1.0)
    pairs = (sizes / sizes.sum())[:, None] * weights.partners
    inside = np.eye(len(sizes), dtype=bool)
    connectivity = np.zeros(pattern.shape)
    for mask, wanted, where in (inside, homophily, "within"), (~inside, 1 - homophily, "between"):
        if wanted * degree == 0:
            continue
        if not pairs[mask].any():
            raise InputError(
                f"homophily={homophily:g} needs edges {where} classes, which these sizes rule out."
            )
        part = pattern[mask] if pairs[mask] @ pattern[mask] > 0 else np.ones(mask.sum())
        connectivity[mask] = part * (wanted * degree / (pairs[mask] @ part))
    if (peak := (connectivity * weights.peaks).max()) > CERTAIN:
        where, cure = " between the heaviest nodes", "more even degree_weights"
        where, cure = ("", "more nodes") if weights.equal else (where, cure)
        raise InputError(
            f"A mean degree of {degree:g} at homophily {homophily:g} needs an edge probability of "
            f"{peak:.3g}{where}. Use {cure}, or a degree up to {degree / peak:.4g}."
        )
    return np.asarray(connectivity / max(peak, 1))


def rescaled_power_law(
    sizes: Array, pattern: Array, degree: float, homophily: float, exponent: float | None
) -> Array:
    """As `rescaled`, for weights that follow a power law whose end depends on the result."""
    connectivity = rescaled(Weights.ones(sizes), pattern, degree, homophily)
    # Unequal weights leave a class slightly fewer edges, since a hub cannot be joined to itself.
    inside = connectivity.diagonal().copy()
    wanted = inside @ (sizes * (sizes - 1.0))
    for _ in range(MAX_ROUNDS * (wanted > 0)):
        pairs = sizes * Weights.power_law(sizes, exponent, connectivity).partners.diagonal()
        if math.isclose(connectivity.diagonal() @ pairs, wanted, rel_tol=1e-12):
            break
        np.fill_diagonal(connectivity, (inside * wanted / (inside @ pairs)).clip(max=1))
    return connectivity


def spread_centers(classes: int, width: int, separation: float) -> Array:
    """Centers that sum to zero, the closest two `separation` apart; all are if ``width >= classes - 1``."""
    check_memory(24.0 * classes * width, "Holding the centers", "Use fewer features.")
    centers = np.zeros((classes, width))
    if used := min(width, classes - 1):
        # The cosine basis without its constant vector: in full, its rows are the corners of a simplex.
        waves = np.cos(np.pi / classes * np.outer(np.arange(classes) + 0.5, np.arange(1, used + 1)))
        centers[:, :used] = waves * (separation / np.linalg.norm(np.diff(waves, axis=0), axis=1).min())
    return centers


def phi_parameters(
    n_nodes: int, n_features: int, degree: float, phi: float, epsilon: float
) -> dict[str, Any]:
    """GPR-GNN's (phi, epsilon), with the graph strength, feature strength and edge rates that they give."""
    degree, phi = between("degree", degree, 0), between("phi", phi, -1, 1)
    epsilon = between("epsilon", epsilon, -1)
    strength = math.sqrt(1 + epsilon) * math.sin(phi * math.pi / 2)
    derived = {
        "lambda": strength,
        "mu": math.sqrt(n_nodes / n_features * (1 + epsilon)) * math.cos(phi * math.pi / 2),
        "c_in": degree + strength * math.sqrt(degree),
        "c_out": degree - strength * math.sqrt(degree),
    }
    for name in "c_in", "c_out":
        if derived[name] < 0:
            raise InputError(
                f"phi={phi:g} and epsilon={epsilon:g} make {name} negative ({derived[name]:.4g}) at degree "
                f"{degree:g}. Use a degree of at least {strength**2:.4g}, or a smaller epsilon."
            )
    return {"degree": degree, "phi": phi, "epsilon": epsilon, **derived}
