"""The contextual stochastic block model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from polyhop.csbm import checks, recipes
from polyhop.csbm.weights import Weights, check_exponent, unpacked
from polyhop.errors import InputError, check_choice
from polyhop.types import Array

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from polyhop.dataset import Dataset

NOISES = ("gaussian", "rademacher", "uniform")


@dataclass(frozen=True, eq=False, repr=False)
class CSBM:
    """A random graph with classes, and features that depend on the class.

    Two distinct nodes ``i`` and ``j`` of classes ``a`` and ``b`` are joined with probability
    ``theta_i theta_j connectivity[a, b]``, independently of every other pair. The degree weights ``theta``
    are 1 by default. A node's features are its class center plus independent noise.

    Parameters
    ----------
    sizes : (L,) whole numbers
        The nodes in each class.
    connectivity : (L, L) array
        Symmetric edge probabilities, between nodes of weight 1.
    centers : (L, d) array
        One row per class. A flat list is one feature.
    sigma : float, (L,) or (L, d) array
        The standard deviation of the noise: one for all, one per class, or one per class and feature.
    covariance : (d, d) or (L, d, d) array, optional
        The covariance of the noise, for all classes or for each. It replaces `sigma`.
    noise : {"gaussian", "rademacher", "uniform"}
        The law of the noise. Each is scaled to the variance asked for.
    degree_weights : (n,) array, optional
        A positive ``theta`` for each node, class by class. They are used as given, and no probability may
        exceed 1.
    degree_exponent : float, optional
        In place of `degree_weights`: a power law with this exponent, from 1.5 up. The smaller it is, the
        larger the hubs. The weights of each class have mean 1, and stop where the likeliest edge is certain.
    origin : mapping
        The numbers from which a constructor derived the model, kept for the record.

    Examples
    --------
    >>> csbm = CSBM([500, 500], [[0.03, 0.01], [0.01, 0.03]], [[1.0], [-1.0]])
    >>> csbm
    CSBM(1,000 nodes, 2 classes, 1 feature, mean degree 19.97, homophily 0.75)
    >>> csbm.sample(seed=0).features.shape
    (1000, 1)
    """

    sizes: Any
    connectivity: Any
    centers: Any
    sigma: Any = 1.0
    _: KW_ONLY
    covariance: Any = None
    noise: str = "gaussian"
    degree_weights: Any = None
    degree_exponent: float | None = None
    origin: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("noise", self.noise, NOISES)
        sizes = checks.class_sizes(self.sizes)
        classes = len(sizes)
        centers = checks.finite("centers", self.centers)
        if centers.ndim not in (1, 2) or len(centers) != classes or not centers.size:
            raise InputError(
                f"centers must have one row for each of {classes} classes; got shape {centers.shape}."
            )
        centers = centers.reshape(classes, -1)
        sigma = checks.finite("sigma", self.sigma)
        if sigma.shape not in [(), (classes,), centers.shape] or (sigma < 0).any():
            raise InputError(
                f"sigma must be a standard deviation from 0 up, or an array of them of shape {(classes,)} or "
                f"{centers.shape}. Give matrices as covariance=."
            )
        weighted = self.degree_weights is not None
        connectivity = checks.edge_rates(self.connectivity, classes, math.inf if weighted else 1)
        arrays = {"sizes": sizes, "connectivity": connectivity, "centers": centers, "sigma": sigma}
        if self.covariance is not None:
            if (sigma != 1).any():
                raise InputError("Give sigma or covariance, not both.")
            stack = checks.noise_covariance(self.covariance, *centers.shape)
            arrays["covariance"] = stack[0] if len(stack) == 1 else stack
        if self.degree_exponent is not None:
            if weighted:
                raise InputError("Give degree_weights or degree_exponent, not both.")
            object.__setattr__(self, "degree_exponent", check_exponent(self.degree_exponent))
        if weighted:
            arrays["degree_weights"] = checks.node_weights(self.degree_weights, int(sizes.sum()))
        for name, array in arrays.items():
            array.flags.writeable = False
            object.__setattr__(self, name, array if array.ndim else float(array))
        if weighted:
            self.weights.check_probabilities(connectivity)

    @classmethod
    def from_degree(
        cls,
        n_nodes: int,
        degree: float,
        homophily: float,
        *,
        n_classes: int = 2,
        n_features: int | None = None,
        separation: float = 1.0,
        sigma: float = 1.0,
        noise: str = "gaussian",
        degree_exponent: float | None = None,
    ) -> CSBM:
        """Equal classes with a mean `degree`, and a share `homophily` of the edges inside classes.

        The centers sum to zero and the closest two are `separation` apart. With at least ``n_classes - 1``
        features (the default is `n_classes`) all of them are. `degree_exponent` gives the model hubs.

        >>> CSBM.from_degree(10**4, degree=10, homophily=0.8, degree_exponent=2.5)
        CSBM(10,000 nodes, 2 classes, 2 features, mean degree 10, hubs up to 249, homophily 0.8)
        >>> CSBM.from_degree(10**9, degree=20, homophily=0.8, n_classes=3)
        CSBM(1,000,000,000 nodes, 3 classes, 3 features, mean degree 20, homophily 0.8)
        """
        classes = checks.whole("n_classes", n_classes, 1)
        width = checks.whole("n_features", classes if n_features is None else n_features, 1)
        checks.check_memory(64.0 * classes**2, "Holding the connectivity", "Use fewer classes.")
        sizes = recipes.equal_sizes(checks.whole("n_nodes", n_nodes, classes, checks.MAX_NODES), classes)
        connectivity = recipes.rescaled(Weights.ones(sizes), np.ones((classes, classes)), degree, homophily)
        centers = recipes.spread_centers(classes, width, checks.between("separation", separation, 0))
        origin = {"degree": float(degree), "homophily": float(homophily), "separation": float(separation)}
        plain = cls(sizes, connectivity, centers, sigma, noise=noise, origin=origin)
        if degree_exponent is None:
            return plain
        return replace(plain.rewired(degree, homophily, degree_exponent), origin=origin)

    @classmethod
    def from_phi(
        cls, n_nodes: int, n_features: int, degree: float, phi: float, epsilon: float = 3.25, *, seed: int = 0
    ) -> CSBM:
        """The two-class model of GPR-GNN (Chien et al., 2021), with equal classes.

        `phi` runs from -1 (only a heterophilous graph tells the classes apart) through 0 (only the features
        do) to 1 (only a homophilous graph does). `epsilon` is the margin above the threshold of detection.
        `seed` draws the direction of the centers. `origin` records ``lambda``, ``mu``, ``c_in`` and
        ``c_out``.

        >>> round(CSBM.from_phi(5000, 2000, degree=5, phi=0.5).origin["c_in"], 4)
        8.2596
        """
        n = checks.whole("n_nodes", n_nodes, 2, checks.MAX_NODES)
        width, seed = checks.whole("n_features", n_features, 1), checks.whole("seed", seed)
        checks.check_memory(64.0 * width, "Holding the centers", "Use fewer features.")
        origin = recipes.phi_parameters(n, width, degree, phi, epsilon) | {"seed": seed}
        connectivity = np.where(np.eye(2), origin["c_in"], origin["c_out"]) / n
        center = np.random.default_rng(seed).standard_normal(width) * math.sqrt(origin["mu"] / n / width)
        return cls(recipes.equal_sizes(n, 2), connectivity, [center, -center], width**-0.5, origin=origin)

    @classmethod
    def from_dict(cls, record: Any) -> CSBM:
        """The model that `to_dict` described."""
        names = [entry.name for entry in fields(cls)]
        if not isinstance(record, Mapping) or not set(names[:3]) <= set(record) <= set(names):
            found = ", ".join(map(str, record)) if isinstance(record, Mapping) else type(record).__name__
            raise InputError(
                f"A model needs {', '.join(names[:3])}, and may have {', '.join(names[3:])}; got {found}."
            )
        return cls(**{**record, "degree_weights": unpacked(record.get("degree_weights"))})

    def to_dict(self) -> dict[str, Any]:
        """Every parameter, in a form that `json` can write. Runs of equal weights are written once."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        if self.degree_weights is not None:
            values["degree_weights"] = self.weights.packed()
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()
        }

    def rewired(
        self,
        degree: float | None = None,
        homophily: float | None = None,
        degree_exponent: float | None = None,
    ) -> CSBM:
        """The same classes and features at another mean `degree`, edge `homophily` or `degree_exponent`.

        The probabilities within classes are scaled by one factor, and those between classes by another.
        An exponent replaces the model's degree weights, and ``math.inf`` makes them equal.

        >>> CSBM.from_degree(1000, 10, 0.8).rewired(degree=40)
        CSBM(1,000 nodes, 2 classes, 2 features, mean degree 40, homophily 0.8)
        """
        degree = self.mean_degree if degree is None else degree
        if homophily is None and not self.mean_degree:
            raise InputError("This model has no edges, so it has no homophily to keep. Give one.")
        homophily = self.homophily if homophily is None else homophily
        if degree_exponent is None and self.degree_exponent is None:
            connectivity = recipes.rescaled(self.weights, self.connectivity, degree, homophily)
            return replace(self, connectivity=connectivity, origin={})
        exponent = check_exponent(self.degree_exponent if degree_exponent is None else degree_exponent)
        pattern = self.connectivity if self.degree_weights is None else self.mean_connectivity
        connectivity = recipes.rescaled_power_law(self.sizes, pattern, degree, homophily, exponent)
        return replace(
            self, connectivity=connectivity, degree_weights=None, degree_exponent=exponent, origin={}
        )

    def sample(self, seed: int | None = None, dtype: DTypeLike = np.float64) -> Dataset:
        """Draw a graph and its features, in time and memory linear in nodes plus edges.

        Nodes are numbered class by class, and ``labels`` holds ``0..L-1``. A `seed` gives the same draw on
        any number of threads. `dtype` is that of the features: float64 or float32.
        """
        from polyhop.csbm.sampler import sample

        return sample(self, seed, dtype)

    @property
    def n_nodes(self) -> int:
        """``n``."""
        return int(self.sizes.sum())

    @property
    def n_classes(self) -> int:
        """``L``."""
        return len(self.sizes)

    @property
    def n_features(self) -> int:
        """``d``."""
        return int(self.centers.shape[1])

    @property
    def shares(self) -> Array:
        """``pi``: the share of the nodes in each class."""
        return np.asarray(self.sizes / self.n_nodes)

    @cached_property
    def weights(self) -> Weights:
        """The degree weights in force, however they were given. ``weights.per_node()`` lists them."""
        if self.degree_weights is None:
            return Weights.power_law(self.sizes, self.degree_exponent, self.connectivity)
        return Weights.of(self.sizes, self.degree_weights)

    @cached_property
    def mean_connectivity(self) -> Array:
        """The mean edge probability between each two classes: `connectivity`, if all weights are 1."""
        if self.degree_weights is None and self.degree_exponent is None:
            return np.asarray(self.connectivity)
        scale = self.weights.partners / recipes.partners(self.sizes).clip(1)
        return np.asarray((self.connectivity * scale).clip(max=1))

    @property
    def nu(self) -> float:
        """The degree scale of the theorems: `n_nodes` times the largest `mean_connectivity`."""
        return self.n_nodes * float(self.mean_connectivity.max())

    @cached_property
    def degrees(self) -> Array:
        """The expected degree, averaged over each class."""
        return np.asarray((recipes.partners(self.sizes) * self.mean_connectivity).sum(axis=1))

    @property
    def max_degree(self) -> float:
        """The largest expected degree of a node."""
        return float(self.weights.degrees(self.connectivity).max())

    @property
    def mean_degree(self) -> float:
        """The expected degree, averaged over the nodes."""
        return float(self.shares @ self.degrees)

    @property
    def homophily(self) -> float:
        """Expected edges within classes over all expected edges; NaN without edges."""
        inside = float(self.shares @ ((self.sizes - 1) * self.mean_connectivity.diagonal()))
        return min(inside / self.mean_degree, 1.0) if self.mean_degree else math.nan

    @property
    def variances(self) -> Array:
        """The variance of the noise, per class and feature: (L, d)."""
        if self.covariance is not None:
            return np.broadcast_to(self.covariance.diagonal(axis1=-2, axis2=-1), self.centers.shape)
        return np.broadcast_to(np.square(self.sigma).T, self.centers.shape[::-1]).T

    def mixed_noise(self, weights: Array) -> Array:
        """The sum over classes of `weights` times the covariance of their noise: (d, d)."""
        if self.covariance is None:
            return np.diag(weights @ self.variances)
        if self.covariance.ndim == 2:
            return np.asarray(weights.sum() * self.covariance)
        return np.tensordot(weights, self.covariance, 1)

    def __repr__(self) -> str:
        return f"CSBM({self})"

    def __str__(self) -> str:
        classes = f"{self.n_classes:,} class{'es' * (self.n_classes > 1)}"
        features = f"{self.n_features:,} feature{'s' * (self.n_features > 1)}"
        hubs = "" if self.weights.equal else f", hubs up to {self.max_degree:,.0f}"
        edges = f"mean degree {self.mean_degree:.4g}{hubs}, homophily {self.homophily:.3g}"
        return f"{self.n_nodes:,} nodes, {classes}, {features}, {edges if self.mean_degree else 'no edges'}"
