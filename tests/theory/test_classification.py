from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from polyhop import CSBM, propagate
from polyhop.theory import moments, predicted_error


def discriminate(result, rule, rows):
    covariances = result.covariances if rule == "qda" else [result.pooled_covariance] * len(result.centers)
    classes = zip(result.centers, covariances, result.csbm.shares, strict=True)
    return np.argmax(
        [multivariate_normal(m, V).logpdf(rows) + np.log(share) for m, V, share in classes], axis=0
    )


@pytest.mark.parametrize(
    ("nu", "percent"), [(5, [22.7, 18.2, 23.4, 22.6, 25.7]), (20, [6.7, 2.9, 3.6, 3.4, 3.9])]
)
def test_two_classes_have_the_reference_error(two_classes, nu, percent):
    errors = [100 * predicted_error(moments(two_classes(nu, 40_000), k)) for k in (1, 2, 3, 4, 6)]
    assert errors == pytest.approx(percent, abs=0.06)


@pytest.mark.parametrize("rule", ["lda", "qda"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_error_is_that_of_the_rule_on_gaussians(two_classes, three_classes, rule, classes):
    csbm = two_classes(6, 5000, shares=[0.2, 0.8]) if classes == 2 else three_classes(8, 5000)
    result, rng = moments(csbm, 2), np.random.default_rng(1)
    draws = [
        rng.multivariate_normal(m, V, 50_000) for m, V in zip(result.centers, result.covariances, strict=True)
    ]
    wrong = [np.mean(discriminate(result, rule, rows) != label) for label, rows in enumerate(draws)]
    assert predicted_error(result, rule) == pytest.approx(csbm.shares @ wrong, abs=0.006)


def test_the_error_is_near_that_on_a_sampled_graph(three_classes):
    result = moments(three_classes(20, 40_000), 1)
    data = result.csbm.sample(0)
    wrong = discriminate(result, "lda", propagate(data.graph, data.features, 1, "raw")) != data.labels
    assert predicted_error(result) == pytest.approx(wrong.mean(), abs=0.02)


@pytest.mark.parametrize("rule", ["lda", "qda"])
def test_a_counted_error_is_that_of_the_rule_on_sampled_graphs(two_classes, rule):
    result = moments(two_classes(10, 10_000), 3)
    samples = [result.csbm.sample(seed) for seed in range(10)]
    guesses = [discriminate(result, rule, propagate(data.graph, data.features, 3, "raw")) for data in samples]
    wrong = np.mean(np.array(guesses) != samples[0].labels)
    assert predicted_error(result, rule, counted=True) == pytest.approx(wrong, abs=0.008)
    assert abs(predicted_error(result, rule) - wrong) > 0.015  # At this degree the rows are not Gaussian.


def test_features_that_carry_nothing_change_nothing():
    wide = CSBM.from_degree(5000, 8, 0.7, n_features=30)
    explicit = replace(wide, covariance=np.eye(30))
    assert predicted_error(moments(wide, 2)) == pytest.approx(predicted_error(moments(explicit, 2)))
    assert predicted_error(moments(wide, 0)) == pytest.approx(norm.cdf(-0.5))


def test_the_units_of_a_feature_change_nothing():
    B = [[0.01, 0.002], [0.002, 0.01]]
    plain = CSBM([300, 700], B, [[1, 0], [-1, 0]])
    mixed = CSBM([300, 700], B, [[1e-5, 0], [-1e-5, 0]], [[1e-5, 1e5]] * 2)
    assert predicted_error(moments(mixed, 1)) == pytest.approx(predicted_error(moments(plain, 1)))


@pytest.mark.parametrize("rule", ["lda", "qda"])
def test_no_noise_gives_no_error_and_no_signal_the_majority_error(rule):
    B = np.full((2, 2), 0.1)
    assert predicted_error(moments(CSBM([30, 70], B, [1, -1], sigma=0), 0), rule) == 0
    assert predicted_error(moments(CSBM([30, 70], B, [1, 1]), 0), rule) == pytest.approx(0.3)
