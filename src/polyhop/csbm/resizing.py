"""Block models that resemble another: at a new size, or with hubs as large as probabilities allow."""

from dataclasses import replace

import numpy as np

from polyhop.csbm.model import CSBM
from polyhop.csbm.weights import Weights
from polyhop.types import Array

ROUNDS = 30


def resized(csbm: CSBM, sizes: Array, factor: float = 1) -> CSBM:
    """The model with these class `sizes`, about `factor` times the degrees, and their spread if it fits."""
    sizes = sizes.astype(np.int64)
    connectivity = (csbm.mean_connectivity * (factor * csbm.n_nodes / sizes.sum())).clip(max=1)
    plain = replace(csbm, sizes=sizes, connectivity=connectivity, degree_weights=None, origin={})
    if csbm.degree_weights is None:
        return plain
    classes = np.split(csbm.degree_weights, np.cumsum(csbm.sizes)[:-1])
    samples = [
        np.sort(own)[((np.arange(size) + 0.5) * len(own) / size).astype(np.int64)]
        for own, size in zip(classes, sizes, strict=True)
    ]
    return with_hubs(plain, np.concatenate(samples))


def with_hubs(plain: CSBM, wanted: Array) -> CSBM:
    """`plain` with degree weights in proportion to `wanted` in each class, and the same mean connectivity.

    The largest weights are cut so that no probability passes 1, and the others make up for them.
    """
    given, sizes = Weights.of(plain.sizes, wanted), plain.sizes
    connectivity, scales, paired = (
        plain.connectivity.copy(),
        sizes / given.sums(given.values),
        np.ones(len(sizes)),
    )
    for _ in range(ROUNDS):
        np.fill_diagonal(connectivity, (plain.connectivity.diagonal() / paired).clip(max=1))
        limits = connectivity.max(axis=1).clip(1e-30) ** -0.5
        runs = replace(given, values=np.minimum(given.values * scales[given.labels], limits[given.labels]))
        means = runs.sums(runs.values) / sizes
        # A hub cannot be joined to itself, so the pairs within its class weigh less than equal ones would.
        paired = (runs.partners.diagonal() / means**2 / (sizes - 1).clip(1)).clip(0.5)
        scales /= means
    return replace(plain, connectivity=connectivity, degree_weights=runs.per_node())
