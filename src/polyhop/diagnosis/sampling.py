"""A random order within each class, from which folds and samples are cut."""

import numpy as np

from polyhop.types import Array


def ranks_within_class(codes: Array, random: np.random.Generator) -> Array:
    """For each entry, its place from 0 in a shuffle of its class."""
    counts = np.bincount(codes)
    places = np.argsort(np.lexsort([random.random(len(codes)), codes]))
    return np.asarray(places - (np.cumsum(counts) - counts)[codes])
