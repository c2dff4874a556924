import numpy as np
import pytest

from polyhop import CSBM


@pytest.fixture
def two_classes():
    """Equal classes with homophily 0.8, at a degree scale `nu`."""

    def build(nu, n=10**13, centers=((1, 0.5), (-1, 0.5)), shares=(0.5, 0.5)):
        return CSBM(np.round(n * np.array(shares)), nu / n * np.array([[1, 0.25], [0.25, 1]]), centers)

    return build


@pytest.fixture
def three_classes():
    """Unequal classes, each with its own covariance."""

    def build(nu, n):
        pattern = np.array([[1, 0.3, 0.1], [0.3, 0.7, 0.2], [0.1, 0.2, 0.5]])
        covariance = [np.eye(2), [[2, 0.5], [0.5, 1]], [[0.5, -0.2], [-0.2, 0.3]]]
        sizes = np.round(n * np.array([0.2, 0.3, 0.5]))
        return CSBM(sizes, nu / n * pattern, [[1, 0], [0, 1.5], [-1, -0.5]], covariance=covariance)

    return build
