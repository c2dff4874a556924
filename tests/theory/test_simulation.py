import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from polyhop import CSBM, InputError, filters, propagate
from polyhop.theory import moments, monte_carlo, predicted_error, predicted_error_se


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_simulation_agrees_with_the_exact_moments(three_classes, depth):
    csbm = three_classes(30, 300)
    estimate, exact = monte_carlo(csbm, depth, graphs=200), moments(csbm, depth)
    for name in "signal", "noise_sq", "snr":
        assert abs(getattr(estimate, name) - getattr(exact, name)) < 4 * getattr(estimate, f"{name}_se")
    assert (np.abs(estimate.centers - exact.centers) < 4 * estimate.centers_se).all()


def test_standard_errors_match_the_spread_between_seeds(two_classes):
    runs = [monte_carlo(two_classes(15, 200), 2, "gcn", graphs=10, seed=seed) for seed in range(60)]
    for name in "signal", "noise_sq", "snr":
        claimed = np.mean([getattr(run, f"{name}_se") ** 2 for run in runs]) ** 0.5
        assert claimed == pytest.approx(np.std([getattr(run, name) for run in runs]), rel=0.3)
    errors, claimed = (
        [function(run, samples=1, seed=seed) for seed, run in enumerate(runs)]
        for function in (predicted_error, predicted_error_se)
    )
    assert np.mean(np.square(claimed)) ** 0.5 == pytest.approx(np.std(errors), rel=0.3)


def test_a_polynomial_mixes_the_centers_of_its_powers(two_classes):
    csbm = two_classes(10, 1000)
    estimate = monte_carlo(csbm, coefficients=[3, -1, 0.5], graphs=50)
    expected = sum(c * moments(csbm, k).centers for k, c in enumerate([3, -1, 0.5]))
    assert (np.abs(estimate.centers - expected) < 4 * estimate.centers_se).all()


def test_constant_rows_have_no_snr():
    csbm = CSBM([20, 20], np.full((2, 2), 0.6), [3, 3], sigma=0)
    assert math.isnan(monte_carlo(csbm, 50, "rw", graphs=3).snr)


def test_a_simulation_too_large_or_too_small_is_refused(two_classes):
    with pytest.raises(InputError, match="GiB of memory"):
        monte_carlo(two_classes(1e5, 10**9))
    with pytest.raises(InputError, match="graphs"):
        monte_carlo(two_classes(5, 100), graphs=2)


@pytest.mark.parametrize("width", [2, 5], ids=["few features", "many"])
def test_with_hubs_it_agrees_with_the_exact_parts_covariances_and_error(width):
    rng = np.random.default_rng(0)
    csbm = CSBM.from_degree(1500, 10, 0.7, n_classes=3, degree_exponent=2.5)
    csbm = replace(csbm, centers=rng.normal(size=(3, width)), sigma=[1, 2, 3])
    estimate, exact = (moments(csbm, coefficients=[2, -1, 0.2], graphs=graphs) for graphs in (50, None))
    assert abs(estimate.noise_sq - exact.noise_sq) < 4 * estimate.noise_sq_se < 0.05 * exact.noise_sq
    assert (estimate.structure_sq, estimate.degree_sq) == pytest.approx(
        (exact.structure_sq, exact.degree_sq), rel=0.04
    )
    np.testing.assert_allclose(estimate.covariances, exact.covariances, atol=0.03 * exact.covariances.max())
    assert np.trace(estimate.pooled_covariance) == pytest.approx(estimate.noise_sq)
    np.testing.assert_allclose(np.tensordot(csbm.shares, estimate.covariances, 1), estimate.pooled_covariance)
    for rule in "lda", "qda":
        found, expected = (predicted_error(result, rule, samples=75_000) for result in (estimate, exact))
        assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("operator", ["gcn", "sym", "rw"])
def test_each_operator_agrees_with_propagating_sampled_features(three_classes, operator):
    csbm, settings = three_classes(20, 20_000), {"operator": operator, "coefficients": filters.appnp(2, 0.3)}
    csbm = replace(csbm, degree_exponent=3)
    estimate, samples = moments(csbm, graphs=4, **settings), [csbm.sample(seed) for seed in range(4)]
    rows = np.concatenate([propagate(data.graph, data.features, **settings) for data in samples])
    labels = np.tile(samples[0].labels, 4)
    for label, (center, covariance) in enumerate(zip(estimate.centers, estimate.covariances, strict=True)):
        np.testing.assert_allclose(rows[labels == label].mean(axis=0), center, atol=0.02)
        np.testing.assert_allclose(np.cov(rows[labels == label].T), covariance, atol=0.05 * covariance.max())
    weights = np.linalg.solve(estimate.pooled_covariance, estimate.centers.T)
    guesses = (rows @ weights - np.diag(estimate.centers @ weights) / 2 + np.log(csbm.shares)).argmax(axis=1)
    assert predicted_error(estimate) == pytest.approx(np.mean(guesses != labels), abs=0.006)


def test_covariances_found_on_demand_are_those_found_at_once(three_classes, monkeypatch):
    csbm = replace(three_classes(10, 300), degree_exponent=3)
    eager = moments(csbm, operator="gcn", graphs=23)
    monkeypatch.setattr("polyhop.theory.simulation.SMALL", 0)
    lazy = pickle.loads(pickle.dumps(moments(csbm, operator="gcn", graphs=23)))
    assert (lazy.snr, lazy.snr_se, lazy.degree_sq) == pytest.approx(
        (eager.snr, eager.snr_se, eager.degree_sq)
    )
    np.testing.assert_allclose(lazy.covariances, eager.covariances)


def test_what_has_a_closed_form_is_exact_through_the_same_call(two_classes):
    csbm = two_classes(10, 500)
    simulated = moments(csbm, 1, operator="gcn")
    assert (simulated.exact, simulated.method, simulated.graphs) == (False, "simulation", 20)
    for settings in {"depth": 0, "operator": "gcn"}, {"coefficients": filters.appnp(3)}, {"self_loops": True}:
        result = moments(csbm, **settings)
        assert type(result) is type(simulated)
        assert (result.exact, result.snr_se, predicted_error_se(result)) == (True, 0, 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"operator": "gcn", "method": "exact"}, "no closed form"),
        ({"operator": "laplacian", "depth": 0}, "operator must be one of"),
        ({"method": "tree", "graphs": 5}, "graphs belongs to a simulation"),
        ({"depth": 2, "coefficients": [1, 1]}, "not both"),
        ({"coefficients": [1, np.nan]}, "finite"),
        ({"depth": 90, "graphs": 3}, "too large"),
    ],
)
def test_settings_that_clash_are_refused(two_classes, settings, message):
    with pytest.raises(InputError, match=message):
        moments(two_classes(20, 100), **settings)
