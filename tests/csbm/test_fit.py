from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import scale

import polyhop as ph
from polyhop.theory import moments, predicted_error

B = np.array([[12, 2, 1], [2, 5, 1], [1, 1, 3]]) / 8000
TRUE = ph.CSBM([4000, 6000, 10_000], B, [[1, 0], [0, 1], [-1, 0]], [1, 2, 1], degree_exponent=3)


def partly(labels, share):
    return np.where(np.random.default_rng(0).random(len(labels)) < share, labels, -1)


def test_a_fit_to_a_fifth_of_the_labels_recovers_the_model():
    data = TRUE.sample(0)
    fitted = ph.fit_csbm(data.graph, data.features, partly(data.labels, 0.2))
    assert fitted.mean_degree == pytest.approx(data.graph.degrees.mean(), rel=1e-3)
    np.testing.assert_allclose(fitted.sizes, TRUE.sizes, atol=400)
    np.testing.assert_allclose(fitted.mean_connectivity, TRUE.mean_connectivity, rtol=0.2)
    np.testing.assert_allclose(fitted.centers, TRUE.centers, atol=0.12)
    np.testing.assert_allclose(fitted.variances, TRUE.variances, rtol=0.12)
    assert fitted.sample(0).graph.degrees.std() == pytest.approx(data.graph.degrees.std(), rel=0.06)
    plain = ph.fit_csbm(data.graph, data.features, partly(data.labels, 0.2), degree_weights=False)
    true, found, without = (moments(csbm, 2) for csbm in (TRUE, fitted, plain))
    assert found.snr == pytest.approx(true.snr, rel=0.15)
    assert without.snr > 1.5 * true.snr


def test_degrees_that_vary_by_chance_or_by_class_get_no_weights():
    data = replace(TRUE, degree_exponent=None).sample(0)
    assert ph.fit_csbm(data.graph, None, data.labels).degree_weights is None


@pytest.mark.parametrize("separation", [0, 2.5])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_wide_features_predict_the_error_of_a_model_trained_on_as_many_labels(separation, form):
    csbm, misses = ph.CSBM.from_degree(1500, 4, 0.8, n_classes=3, n_features=150, separation=separation), []
    for seed in range(5):
        data = csbm.sample(seed)
        X, y = scale(data.features), np.where(np.arange(1500) % 5, -1, data.labels)
        fitted = ph.fit_csbm(data.graph, form(data.features), y)
        trained = RidgeClassifierCV(np.logspace(1, 5, 9)).fit(X[y >= 0], y[y >= 0])
        misses.append(predicted_error(moments(fitted, 0)) - 1 + trained.score(X[y < 0], data.labels[y < 0]))
    assert fitted.n_features == 2
    assert abs(np.mean(misses)) < 0.04


@pytest.mark.parametrize("X", [np.ones((40, 30)), np.eye(40), sp.csr_array((40, 70))], ids=range(3))
def test_wide_features_that_say_nothing_give_no_signal(X):
    data = ph.CSBM.from_degree(40, 4, 0.8).sample(0)
    assert predicted_error(moments(ph.fit_csbm(data.graph, X, data.labels), 0)) == 0.5


def test_sampling_error_in_the_centers_does_not_pass_for_signal():
    csbm, gaps = ph.CSBM.from_degree(400, 5, 0.8, n_features=15, separation=0.6), []
    for seed in range(40):
        data = csbm.sample(seed)
        gaps.append(moments(ph.fit_csbm(data.graph, data.features, data.labels), 0).signal ** 2)
    assert np.mean(gaps) == pytest.approx(0.36, abs=0.06)  # The plain means give 0.51.


def test_labels_and_features_are_matched_by_id():
    data = ph.CSBM.from_degree(300, 8, 0.8, degree_exponent=2.5).sample(0)
    ids, y = np.array([f"n{node}" for node in range(300)]), partly(data.labels, 0.5)
    sources, targets = data.graph.to_scipy().nonzero()
    graph = ph.Graph.from_edges(ids[sources], ids[targets], nodes=ids, directed=True)
    names = pd.Series(np.array(["a", "b", None])[y], ids)[::-1]
    fitted = ph.fit_csbm(graph, pd.DataFrame(data.features, ids)[::-1], names)
    assert fitted.to_dict() == ph.fit_csbm(data.graph, data.features, y).to_dict() | {
        "origin": {"classes": ["a", "b"]}
    }


@pytest.mark.parametrize(
    "edges", [([0] * 49, range(1, 50)), ([0], [1]), np.triu_indices(50, 1), ([], [])], ids=range(4)
)
def test_odd_graphs_and_a_class_of_one_still_give_a_model(edges):
    graph = ph.Graph.from_edges(*map(list, edges), nodes=range(50))
    X = np.c_[np.arange(50) % 7, np.ones(50)]
    fitted = ph.fit_csbm(graph, X, [2] + [0, 1] * 24 + [-1])
    assert fitted.n_nodes == 50
    assert fitted.mean_degree == pytest.approx(graph.degrees.mean(), rel=0.1)
    assert 0 < predicted_error(moments(fitted, 2)) < 0.55


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (None, [0, 0, -1, -1], "1 classes among 2"),
        (None, [0.1, 0.2, 0.3, 0.4], "4 classes among 4"),
        (None, [0, 1, 0], "4 nodes"),
        (None, [["a"], ["a", "b"], [], ["b"]], "one label for each node"),
        (None, np.eye(4), "one label for each node"),
        ([1, 2, np.nan, 4], [0, 1, 0, 1], "nan for node 2"),
        (pd.DataFrame({"x": list("abcd")}), [0, 1, 0, 1], "not numeric"),
    ],
)
def test_bad_input_is_refused(X, y, message):
    with pytest.raises(ph.InputError, match=message):
        ph.fit_csbm(ph.Graph.from_edges([0, 1, 2], [1, 2, 3]), X, y)
