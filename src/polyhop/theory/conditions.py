"""The assumptions of Vinas and Amini's theorems, with the best constants that one model allows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polyhop.csbm import CSBM
from polyhop.errors import InputError
from polyhop.theory.asymptotic import limit


class Condition(NamedTuple):
    """Whether a growth condition ``"holds"``, ``"fails"`` or is ``"undecided"``, and why."""

    state: str
    reason: str


@dataclass(frozen=True)
class Assumptions:
    """The best constants of (A1)-(A5) for one model and depth. NaN marks a constant that does not exist.

    Attributes
    ----------
    c_B : float
        (A1): each class has a *strong* pair, with an edge probability of at least ``c_B max B``.
    weak_ratio : float
        (A1): ``nu^delta / C_B``, which is ``max B`` over the largest probability of any other pair.
        One model fixes this ratio, but not ``delta`` and ``C_B`` apart.
    c_nu : float
        (A2): ``nu <= (1 - c_nu) n``.
    c_pi, C_pi : float
        (A3): ``L pi_l >= c_pi`` and ``sqrt(L) |pi| <= C_pi``.
    C_mu : float
        (A4): the operator norm of the centers is at most ``C_mu sqrt(d)``.
    c_xi : float
        (A5): the limiting centers are at least ``c_xi sqrt(d)`` apart. It depends on the depth.
    conditions : dict
        The state of ``"C1"``, ``"C2"`` and ``"C3"``.
    signal_bounds : (float, float)
        Theorem 1's bounds on the distance between any two class centers. They are proved under (C1).
    """

    c_B: float
    weak_ratio: float
    c_nu: float
    c_pi: float
    C_pi: float
    C_mu: float
    c_xi: float
    conditions: dict[str, Condition]
    signal_bounds: tuple[float, float]


def assumptions(csbm: CSBM, depth: int = 2) -> Assumptions:
    """The best constants of (A1)-(A5), the state of (C1)-(C3), and Theorem 1's bounds, for ``depth >= 1``.

    (C1) and (C3) involve constants to which the theorems give no value, so no model is known to meet them.

    Examples
    --------
    >>> csbm = CSBM([500, 500], [[0.04, 0.01], [0.01, 0.04]], [[1, 0.5], [-1, 0.5]])
    >>> result = assumptions(csbm, depth=1)
    >>> round(result.c_xi, 4), result.conditions["C1"].state
    (0.5303, 'undecided')
    """
    asymptote = limit(csbm, depth)
    depth, classes, root_d = asymptote.depth, csbm.n_classes, math.sqrt(csbm.n_features)
    if classes < 2:
        raise InputError("The theorems compare classes, and this model has only one.")
    relative = csbm.mean_connectivity / csbm.mean_connectivity.max()
    strong = float(relative.max(axis=1).min())
    weak = float(relative[relative < strong].max(initial=0))
    c_B = _positive(strong)
    weak_ratio = math.nan if not strong else 1 / weak if weak else math.inf
    c_pi, C_pi = classes * float(csbm.shares.min()), math.sqrt(classes * csbm.shares @ csbm.shares)
    C_mu = float(np.linalg.norm(csbm.centers, 2)) / root_d
    c_xi = _positive(min(1.0, asymptote.gap / root_d))

    with np.errstate(over="ignore"):
        growth = np.float64(csbm.nu) ** depth * root_d
        bounds = float(c_xi / 2 * growth), float(math.sqrt(8) * C_mu * np.float64(C_pi) ** depth * growth)
        # C_k exceeds k 2^k whatever its universal constants are, and the proof needs the factor 32.
        least_nu = 32 * classes / c_pi * np.square(C_mu * depth * 2.0**depth / c_xi)
    if math.isnan(c_xi):
        first = second = Condition("fails", "two limiting centers coincide, so there is no c_xi")
    else:
        reason = f"C_k has no stated value; the proof needs nu above {least_nu:.3g}, and nu is {csbm.nu:.4g}"
        first = Condition("undecided", reason)
        needed = 4 * C_mu * classes / (c_pi * c_xi)
        second = _second_condition(csbm.n_nodes / depth, weak_ratio, needed, relative[relative > 0].min())
    conditions = {
        "C1": first,
        "C2": second,
        "C3": Condition("undecided", "kappa_1, r_n and its exponent have no stated values"),
    }
    c_nu = _positive(1 - float(csbm.mean_connectivity.max()))
    return Assumptions(c_B, weak_ratio, c_nu, c_pi, C_pi, C_mu, c_xi, conditions, bounds)


def _second_condition(nodes_per_hop: float, weak_ratio: float, needed: float, weakest: float) -> Condition:
    if math.isnan(weak_ratio):
        return Condition("fails", "a class has no edges, so there is no c_B")
    if nodes_per_hop < needed:
        return Condition("fails", f"n/k is {nodes_per_hop:.4g}, below {needed:.4g}")
    if weak_ratio < needed:
        return Condition(
            "holds",
            f"with c_B = {weakest:.3g}, which leaves no weak pair with edges; at the best c_B, "
            f"nu^delta/C_B is {weak_ratio:.4g}, below {needed:.4g}",
        )
    return Condition(
        "holds", f"min(n/k, nu^delta/C_B) is {min(nodes_per_hop, weak_ratio):.4g} >= {needed:.4g}"
    )


def _positive(constant: float) -> float:
    return constant if constant > 0 else math.nan
