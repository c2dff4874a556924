import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyhop import CSBM, InputError

GOOD = {"sizes": [3, 4], "connectivity": [[0.5, 0.1], [0.1, 0.4]], "centers": [[1, 0], [0, 1]]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"connectivity": [[0.5, 0.1], [0.2, 0.4]]}, r"symmetric.*\[1, 0\] is 0.2"),
        ({"connectivity": [[0.5, 1e-12], [2e-12, 0.4]]}, "symmetric"),
        ({"connectivity": [[1.5, 0.1], [0.1, 0.4]]}, r"\[0, 0\] is 1.5"),
        ({"connectivity": [[0.5, -0.1], [-0.1, 0.4]]}, "between 0 and 1"),
        ({"connectivity": [[np.nan, 0], [0, 0]]}, "NaN"),
        ({"connectivity": np.eye(3)}, r"shape \(2, 2\)"),
        ({"connectivity": [[0.5], [0.1, 0.4]]}, "equal length"),
        ({"sizes": [3, 0]}, "class 1 has 0"),
        ({"sizes": [3, 4.5]}, "whole numbers"),
        ({"sizes": 7}, "each class"),
        ({"sizes": [1e18, 1e18]}, "up to"),
        ({"sizes": ["3", "4"]}, "real numbers"),
        ({"centers": np.eye(3)}, "one row for each of 2"),
        ({"centers": [[], []]}, "one row"),
        ({"centers": [1e200, 0]}, "Rescale"),
        ({"sigma": -1}, "from 0 up"),
        ({"sigma": np.ones((2, 2, 2))}, "covariance="),
        ({"covariance": [[1, 2], [2, 1]]}, "semi-definite"),
        ({"covariance": np.eye(3)}, "shape"),
        ({"covariance": np.eye(2), "sigma": 2}, "not both"),
        ({"noise": "cauchy"}, "gaussian"),
        ({"degree_weights": np.ones(6)}, "each of the 7 nodes"),
        ({"degree_weights": [1, 1, 0, 1, 1, 1, 1]}, r"degree_weights\[2\] is 0"),
        ({"degree_weights": [1, 1, np.nan, 1, 1, 1, 1]}, "NaN"),
        (
            {"degree_weights": [1, 1, 1, 1, 3, 1, 1]},
            r"probability of 1.2: node 4 has weight 3, a node of class 1 has 1, .*\[1, 1\] is 0.4",
        ),
        ({"degree_weights": [1, 2, 1, 0.1, 0.1, 0.1, 6]}, r"1.2: node 1 has weight 2, .* class 1 has 6"),
        ({"degree_exponent": 1}, "from 1.5 up"),
        ({"degree_exponent": 3, "degree_weights": np.ones(7)}, "not both"),
    ],
)
def test_invalid_models_are_refused_with_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        CSBM(**GOOD | change)


def test_a_model_keeps_its_own_read_only_arrays():
    centers = np.eye(2)
    csbm = CSBM(**GOOD | {"centers": centers})
    centers[0, 0] = 9
    assert csbm.centers[0, 0] == 1
    assert not csbm.centers.flags.writeable


@pytest.mark.parametrize(
    "more",
    [
        {"sigma": 2.0},
        {"sigma": [1, 2]},
        {"covariance": [np.eye(2), 3 * np.eye(2)]},
        {"degree_weights": np.linspace(0.5, 1.4, 7)},
        {"degree_weights": [1, 1, 1, 0.5, 0.5, 0.5, 2]},
        {"degree_exponent": 2.5},
    ],
)
def test_a_model_survives_json(more):
    csbm = CSBM(**GOOD, **more, noise="uniform")
    again = CSBM.from_dict(json.loads(json.dumps(csbm.to_dict())))
    np.testing.assert_array_equal(again.sample(1).features, csbm.sample(1).features)
    np.testing.assert_array_equal(again.weights.per_node(), csbm.weights.per_node())


def test_a_flat_sigma_is_per_class():
    assert CSBM(**GOOD, sigma=[1, 2]).variances.tolist() == [[1, 1], [4, 4]]


@given(st.integers(200, 10**9), st.floats(0.1, 15), st.floats(0, 1), st.integers(2, 9), st.integers(1, 10))
def test_degree_homophily_and_separation_are_as_asked(n, degree, homophily, classes, width):
    csbm = CSBM.from_degree(n, degree, homophily, n_classes=classes, n_features=width, separation=3)
    assert (csbm.n_nodes, csbm.n_features) == (n, width)
    assert (csbm.mean_degree, csbm.homophily) == pytest.approx((degree, homophily))
    gaps = np.linalg.norm(csbm.centers[:, None] - csbm.centers, axis=2)[np.triu_indices(classes, 1)]
    assert gaps.min() == pytest.approx(3)
    assert width < classes - 1 or gaps.max() == pytest.approx(3)


def test_rewiring_keeps_the_pattern_within_and_between_classes():
    csbm = CSBM([100, 200, 300], [[0.2, 0.01, 0], [0.01, 0.1, 0.02], [0, 0.02, 0.05]], [1, 2, 3])
    other = csbm.rewired(5, 0.5)
    assert (other.mean_degree, other.homophily) == pytest.approx((5, 0.5))
    assert other.connectivity[0, 0] == pytest.approx(2 * other.connectivity[1, 1])
    assert other.connectivity[0, 2] == 0
    np.testing.assert_allclose(csbm.rewired().connectivity, csbm.connectivity)


def test_an_unreachable_degree_names_the_largest_one():
    with pytest.raises(InputError, match="degree up to 49"):
        CSBM.from_degree(100, 80, 1.0)


@pytest.mark.parametrize(
    ("phi", "expected", "homophily"),
    [
        (0.5, {"lambda": 1.457738, "mu": 2.304886, "c_in": 8.259601, "c_out": 1.740399}, 0.826),
        (1.0, {"c_in": 9.609772, "c_out": 0.390228}, 0.961),
    ],
)
def test_phi_and_epsilon_give_the_published_parameters(phi, expected, homophily):
    csbm = CSBM.from_phi(5000, 2000, 5, phi, 3.25)
    assert {name: csbm.origin[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert csbm.homophily == pytest.approx(homophily, abs=5e-4)
    assert csbm.variances.sum(axis=1) == pytest.approx(1)
    assert np.square(csbm.centers[0]).sum() == pytest.approx(csbm.origin["mu"] / 5000, rel=0.1)


def test_a_negative_edge_rate_is_refused():
    with pytest.raises(InputError, match="c_out negative"):
        CSBM.from_phi(5000, 2000, 4, 1.0, 3.25)
