import numpy as np
import pytest
from scipy.special import softmax

from polyhop.models.calibration import Calibration
from polyhop.models.labels import stratified_sample


def test_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 4)) * 2
    truth = softmax(logits + np.array([0, -3, 1, 0]), axis=1)
    codes = (rng.random((20_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    scores = logits * [0.01, 0.002, 0.03, 0.01] + 5
    assert abs(Calibration.fit(scores, codes)(scores) - truth).mean() < 0.006


def test_a_weighted_sample_keeps_a_rare_class_rare():
    rng = np.random.default_rng(0)
    codes = (rng.random(200_000) < 0.01).astype(int)
    scores = np.outer(rng.normal(size=len(codes)) + 3 * codes, [-1, 1])
    rows, weights = stratified_sample(codes, 4000)
    assert codes[rows].sum() > 300
    calibration = Calibration.fit(scores[rows], codes[rows], weights)
    assert calibration(scores)[:, 1].mean() == pytest.approx(0.01, abs=0.003)
    assert calibration(np.array([[-3.0, 3.0]]))[0, 1] == pytest.approx(0.476, abs=0.1)


def test_scores_without_spread_give_the_class_shares():
    codes = np.repeat([0, 1], [90, 10])
    found = Calibration.fit(np.zeros((100, 2)), codes)(np.array([[5.0, -5.0]]))
    np.testing.assert_allclose(found, [[0.9, 0.1]], atol=0.01)


def test_four_separable_labels_do_not_give_certainty():
    scores = np.array([[1.0, -1], [1, -1], [-1, 1], [-1, 1]])
    assert 0.7 < Calibration.fit(scores, np.array([0, 0, 1, 1]))(scores)[0, 0] < 0.99
