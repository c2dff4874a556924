import numpy as np
import pytest

import polyhop as ph


@pytest.fixture(scope="session")
def draw():
    """Sample two classes with features at +-`center`, and keep `labels` labels. Returns (graph, X, y)."""

    def sample(p, q, seed=0, sizes=(1000, 1000), center=0.5, labels=200):
        center = np.atleast_1d(center)
        data = ph.CSBM(sizes, [[p, q], [q, p]], [center, -center]).sample(seed=seed)
        y = data.labels.copy()
        y[np.random.default_rng(seed).permutation(len(y))[labels:]] = -1
        return data.graph, data.features, y

    return sample
