import numpy as np
import pytest
import scipy.sparse as sp


def _planted(
    n=1200, classes=3, degree=10, within=0.8, signal=0.5, width=6, known=0.3, seed=0, directed=False
):
    """A graph in which a share `within` of the edges stay in a class, features, classes and known labels."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % classes
    sources = rng.integers(n, size=n * degree // 2)
    shift = np.where(rng.random(len(sources)) < within, 0, rng.integers(1, classes, size=len(sources)))
    targets = rng.integers(n // classes, size=len(sources)) * classes + (truth[sources] + shift) % classes
    A = sp.csr_array((np.ones(len(sources)), (sources, targets)), shape=(n, n))
    centers = np.random.default_rng(99).standard_normal((classes, width))
    X = (signal * centers[truth] + rng.standard_normal((n, width))).astype(np.float32)
    return (A if directed else A + A.T) > 0, X, truth, np.where(rng.random(n) < known, truth, -1)


@pytest.fixture(scope="session")
def planted():
    return _planted


@pytest.fixture(scope="session")
def accuracy():
    return lambda model, truth, y: float((model.transduction_ == truth)[y < 0].mean())
