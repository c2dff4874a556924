import numpy as np
import pytest
from scipy.special import softmax

from polyhop.models.scores import METRICS, estimate


def draw(rng, n, width):
    probabilities = softmax(rng.normal(size=(n, width)).round(1) + np.arange(width) / 2, axis=1)
    return (rng.random((n, 1)) > probabilities.cumsum(axis=1)).sum(axis=1), probabilities


@pytest.mark.parametrize("width", [2, 4])
@pytest.mark.parametrize("metric", METRICS["class"])
def test_values_match_scikit_learn(metric, width):
    from sklearn import metrics

    rng = np.random.default_rng(0)
    (codes, p), weights = draw(rng, 300, width), rng.uniform(0.5, 2, 300)
    ranked = (codes, p[:, 1]) if width == 2 else (np.eye(width)[codes], p)
    reference, arguments = {
        "accuracy": (metrics.accuracy_score, (codes, p.argmax(1))),
        "balanced_accuracy": (metrics.balanced_accuracy_score, (codes, p.argmax(1))),
        "roc_auc": (metrics.roc_auc_score, ranked),
        "average_precision": (metrics.average_precision_score, ranked),
        "log_loss": (metrics.log_loss, (codes, p)),
    }[metric]
    assert estimate(metric, codes, p, weights).value == pytest.approx(
        reference(*arguments, sample_weight=weights)
    )


@pytest.mark.parametrize("metric", METRICS["class"])
def test_intervals_cover_the_true_score(metric):
    rng = np.random.default_rng(1)
    truth = estimate(metric, *draw(rng, 100_000, 3)).value
    intervals = [estimate(metric, *draw(rng, 200, 3)) for _ in range(200)]
    assert np.mean([found.low <= truth <= found.high for found in intervals]) >= 0.9
