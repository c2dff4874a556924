"""Signal and noise of a polynomial of the adjacency matrix, from expected counts of walks."""

from functools import partial

import numpy as np
from numpy.polynomial import Polynomial

from polyhop.csbm import CSBM
from polyhop.csbm.recipes import partners
from polyhop.theory import separation
from polyhop.theory.result import Moments, Propagation
from polyhop.theory.walks import Walks
from polyhop.types import Array


def computed(csbm: CSBM, propagation: Propagation, method: str) -> Moments:
    """The moments of a polynomial of the raw operator, by a `method` that `choose_method` gave."""
    step = Polynomial([1.0 if propagation.self_loops else 0.0, 1.0])
    coefficients, depth = Polynomial(propagation.coefficients)(step).coef, propagation.depth
    walks = Walks.of(csbm, method, depth)
    (ends, closed), shares = walks.ends(coefficients), csbm.shares
    counts = _class_means(walks, _totals(walks, ends))
    # As A is symmetric, pairs of walks from one node, summed over the nodes, are the walks of p(A)^2.
    squared = walks.ends(np.convolve(coefficients, coefficients))
    double, double_closed = (_class_means(walks, _totals(walks, one)) for one in squared)
    noise_weights, centered = shares * double_closed, counts.T @ (shares[:, None] * counts)
    count_covariance = shares[:, None] * double - centered

    degree = 0.0
    if len(walks.sums) > 1:
        rows = ends[: 2 * depth + 1] @ separation.compact(csbm.centers)[walks.labels]
        squares = np.einsum("del,dlr,elr->", _products(walks, depth), rows, rows, optimize=True)
        degree = max(float(squares / csbm.n_nodes - np.vdot(csbm.centers, centered @ csbm.centers)), 0.0)
        feature_weights = _class_means(walks, _squared_entries(walks, coefficients, closed))
    elif method == "tree" and depth:
        feature_weights = counts**2 / csbm.sizes + np.diag(closed[0] ** 2)
        noise_weights = noise_weights + shares @ _shared_shift(walks, coefficients, counts)
    else:
        others = counts - np.diag(closed[0])
        feature_weights = others**2 / partners(csbm.sizes).clip(1) + np.diag(closed[0] ** 2)

    traces = csbm.variances.sum(axis=1)
    feature = float(shares @ feature_weights @ traces)
    interaction = max(float(noise_weights @ traces) - feature, 0.0)
    structure = max(float(np.vdot(csbm.centers, count_covariance @ csbm.centers)) - degree, 0.0)
    signals = separation.mixed_distances(counts, csbm.centers)
    return Moments(
        csbm=csbm,
        depth=depth,
        propagation=propagation,
        method=method,
        signal=separation.closest(signals),
        noise_sq=structure + degree + interaction + feature,
        structure_sq=structure,
        degree_sq=degree,
        interaction_sq=interaction,
        feature_noise_sq=feature,
        centers=counts @ csbm.centers,
        signals=signals,
        centers_se=np.zeros(csbm.centers.shape),
        basis=csbm.centers,
        pooled_weights=(count_covariance, noise_weights),
        _by_class=partial(_by_class, walks, coefficients, counts),
        walk_counts=counts,
        feature_weights=feature_weights,
    )


def _by_class(walks: Walks, coefficients: Array, counts: Array) -> tuple[Array, Array]:
    pairs, same_end = (_class_means(walks, _totals(walks, one)) for one in walks.pairs(coefficients))
    if walks.method == "tree":
        same_end += _shared_shift(walks, coefficients, counts)
    return pairs - counts[:, :, None] * counts[:, None, :], same_end


def _totals(walks: Walks, counts: Array) -> Array:
    """Counts from one node, which are polynomials in its weight, summed over each kind."""
    return np.asarray(np.einsum("dl,dl...->l...", walks.sums, counts))


def _class_means(walks: Walks, totals: Array) -> Array:
    """From totals by kind to totals by class, per node of the class on the first axis."""
    merged = np.zeros((walks.csbm.n_classes,) * totals.ndim)
    np.add.at(merged, np.ix_(*[walks.labels] * totals.ndim), totals)
    return np.asarray((merged.T / walks.csbm.sizes).T)


def _products(walks: Walks, depth: int) -> Array:
    """``[d, e, l]``: the sum of ``theta^(d + e)`` over kind `l`, by which to sum a product of two counts."""
    powers = np.arange(2 * depth + 1)
    return np.asarray(walks.sums[np.add.outer(powers, powers)])


def _squared_entries(walks: Walks, coefficients: Array, closed: Array) -> Array:
    """``[a, b]``: the sum of ``(E P)_ij^2`` over the nodes `i` of kind `a` and `j` of kind `b`."""
    entries, products = walks.entries(coefficients), _products(walks, len(coefficients) - 1)
    squares = np.einsum("deab,dfa,egb,fgab->ab", entries, products, products, entries, optimize=True)
    # That sum took the polynomial of two distinct nodes for ``i = j`` too, where the closed walks belong.
    size = len(entries)
    as_distinct = np.zeros((size, len(walks.labels)))
    for d in range(size):
        as_distinct[d:] += entries[d, : size - d].diagonal(axis1=1, axis2=2)
    true, false = (np.einsum("del,dl,el->l", products, own, own) for own in (closed[:size], as_distinct))
    return np.asarray(squares + np.diag(true - false))


def _shared_shift(walks: Walks, coefficients: Array, counts: Array) -> Array:
    """The weight of each class's average noise, which moves a whole class at once.

    A tree has it for walks of one step, and lacks it for longer ones.
    """
    near = walks.ends(coefficients[:2])[0][0]
    return np.asarray((counts**2 - near**2) / walks.csbm.sizes)
