"""`moments` and `monte_carlo`."""

from collections.abc import Sequence

from numpy.polynomial.polynomial import polytrim

from polyhop import filters
from polyhop.csbm import CSBM
from polyhop.csbm.checks import whole
from polyhop.errors import InputError, check_choice
from polyhop.progress import track
from polyhop.theory.exact import computed
from polyhop.theory.methods import choose_method
from polyhop.theory.result import Moments, Propagation
from polyhop.types import Array

GRAPHS = 20
MAX_GRAPHS = 100_000


def moments(
    csbm: CSBM,
    depth: int | None = None,
    method: str = "auto",
    *,
    operator: str = "raw",
    coefficients: Sequence[float] | Array | None = None,
    self_loops: bool | None = None,
    graphs: int | None = None,
    seed: int = 0,
) -> Moments:
    """The class centers, noise and signal-to-noise ratio of ``S^depth X``, or of any polynomial in ``S``.

    Polynomials of the raw adjacency matrix are computed, at a cost free of the number of nodes. The
    normalised operators have no closed form, so they are simulated, with standard errors.

    Parameters
    ----------
    csbm : CSBM
    depth : int, default 2
        From 0, which means the features as they are, to 100; in a simulation, to 10,000.
    method : {"auto", "exact", "shapes", "contraction", "tree", "simulation"}
        ``"auto"`` is exact where that takes up to about two seconds. Beyond, it uses the tree recursion, or
        with degree weights a simulation. ``"exact"`` takes the cheaper of the two exact methods, and refuses
        if that would take over ten minutes.
    operator, coefficients, self_loops
        As in `polyhop.propagate`, but the operator is ``"raw"`` by default.
    graphs, seed : int
        For a simulation, which draws 20 graphs by default. Giving `graphs` simulates ``"raw"`` too.

    Examples
    --------
    >>> csbm = CSBM([1000, 1000], [[0.03, 0.01], [0.01, 0.03]], [[1.0], [-1.0]])
    >>> result = moments(csbm, depth=1)
    >>> round(result.snr, 4), result.exact
    (4.4953, True)
    >>> result = moments(csbm, depth=1, operator="rw")
    >>> round(result.snr, 1), result.snr_se < 0.05, result.method
    (4.7, True, 'simulation')
    """
    depth = None if depth is None else whole("depth", depth, 0, filters.MAX_DEPTH)
    polynomial = filters.choose_coefficients(depth, coefficients)
    return several_moments(csbm, [polynomial], method, operator, self_loops, graphs, seed)[0]


def monte_carlo(
    csbm: CSBM,
    depth: int | None = None,
    operator: str = "raw",
    *,
    coefficients: Sequence[float] | Array | None = None,
    self_loops: bool | None = None,
    graphs: int = GRAPHS,
    seed: int = 0,
) -> Moments:
    """`moments` with ``method="simulation"``."""
    return moments(
        csbm,
        depth,
        "simulation",
        operator=operator,
        coefficients=coefficients,
        self_loops=self_loops,
        graphs=graphs,
        seed=seed,
    )


def several_moments(
    csbm: CSBM,
    polynomials: Sequence[Array],
    method: str,
    operator: str,
    self_loops: bool | None,
    graphs: int | None,
    seed: int,
) -> list[Moments]:
    """`moments` for one polynomial, or for rising plain powers. The simulated ones share their graphs."""
    if operator != "raw":
        from polyhop.graph.operators import OPERATORS

        check_choice("operator", operator, OPERATORS)
    if graphs is not None and method not in ("auto", "simulation"):
        raise InputError(f"graphs belongs to a simulation, and method is {method!r}. Give one of them.")
    method, seed = method if graphs is None else "simulation", whole("seed", seed)
    graphs = GRAPHS if graphs is None else whole("graphs", graphs, 3, MAX_GRAPHS)
    propagations = [Propagation(polytrim(terms), operator, self_loops) for terms in polynomials]
    methods = [choose_method(csbm, one.depth, method, operator) for one in propagations]

    # Only the deeper ones are ever simulated. They come first, so that a refusal comes before any work.
    shallow, simulated = len(methods) - methods.count("simulation"), []
    if "simulation" in methods:
        from polyhop.theory.simulation import Simulation

        simulated = Simulation(csbm, propagations[shallow:], graphs, seed).moments()
    steps = track(range(shallow), "Counting walks")
    return [computed(csbm, propagations[index], methods[index]) for index in steps] + simulated
