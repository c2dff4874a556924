import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import polyhop as ph
from polyhop.features import Encoder
from polyhop.models.linear import search
from polyhop.models.scores import estimate


def blocks(n=600, inside=0.8, degree=10, signal=0.5, labeled=0.3, n_classes=3, width=5, seed=0):
    """A graph in which a share `inside` of the edges is drawn within a class, with weak features."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % n_classes
    sources, targets = rng.integers(n, size=(2, n * degree // 2))
    targets = np.where(rng.random(len(sources)) < inside, targets - truth[targets] + truth[sources], targets)
    graph = ph.Graph.from_edges(sources, targets, nodes=np.arange(n))
    X = rng.normal(size=(n, width)) + signal * np.eye(n_classes, width)[truth]
    return graph, X, np.where(rng.random(n) < labeled, truth, -1), truth


def words(truth, width=90):
    rates = 0.05 + 0.04 * (np.arange(width) % 3 == truth[:, None])
    return sparse.csr_array(np.random.default_rng(0).poisson(rates).astype(float))


def accuracy(model, y, truth):
    return np.mean(model.transduction_[y < 0] == truth[y < 0])


@pytest.mark.parametrize("operator", ["gcn", "sym", "rw", "raw"])
@pytest.mark.parametrize("coefficients", [[1], [0, 1], [0, 0, 0, 1], [0.5, -0.3, 0.2]])
def test_ridge_on_explicit_hops_is_the_same_model(operator, coefficients):
    from sklearn.linear_model import Ridge

    graph, X, y, _ = blocks()
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = ph.PolyGNN(operator=operator, coefficients=coefficients, alpha=3.0)
    model.fit(X, y, graph=graph, sample_weight=weights)
    Z = Encoder.fit_transform(X)[1]
    H = ph.propagate(graph, Z - Z.mean(0) * (operator == "raw"), coefficients=coefficients, operator=operator)
    reference = Ridge(3.0).fit(H[y >= 0], np.eye(3)[y[y >= 0]], weights[y >= 0])
    np.testing.assert_allclose(model.coef_, reference.coef_, atol=1e-9)
    expected = model.calibration_(H @ model.coef_.T + model.intercept_)
    np.testing.assert_allclose(model.label_distributions_, expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(X, graph=graph), expected, atol=1e-9)


def test_logistic_head_matches_scikit_learn():
    from sklearn.linear_model import LogisticRegression

    graph, X, y, _ = blocks()
    class_weight = {0: 2.0, 1: 1.0, 2: 0.5}
    model = ph.PolyGNN(depth=2, head="logistic", alpha=1.0, class_weight=class_weight).fit(X, y, graph=graph)
    H = ph.propagate(graph, Encoder.fit_transform(X)[1])
    reference = LogisticRegression(tol=1e-10, class_weight=class_weight).fit(H[y >= 0], y[y >= 0])
    np.testing.assert_allclose(model.coef_, reference.coef_, atol=2e-3)


@pytest.mark.parametrize("operator", ["gcn", "raw"])
@pytest.mark.parametrize("head", ["ridge", "logistic"])
def test_sparse_features_that_are_never_propagated_give_the_same_weights(monkeypatch, operator, head):
    graph, _, y, truth = blocks()
    directed = sparse.triu(graph.to_scipy()) + 0.5 * sparse.tril(graph.to_scipy())
    model = ph.PolyGNN(depth=2, operator=operator, head=head, alpha=1.0 if operator == "gcn" else 100.0)
    expected = model.fit(words(truth), y, graph=directed).coef_
    monkeypatch.setattr(search, "MAX_DENSE_CELLS", 0)
    np.testing.assert_allclose(
        model.fit(words(truth), y, graph=directed).coef_, expected, atol=0.005 * abs(expected).max()
    )


@pytest.mark.parametrize("limit", ["MAX_DENSE_CELLS", "MAX_EIGENVALUES"])
def test_depth_is_chosen_for_features_too_wide_to_decompose(monkeypatch, limit):
    graph, _, y, truth = blocks()
    expected = accuracy(ph.PolyGNN().fit(words(truth), y, graph=graph), y, truth)
    monkeypatch.setattr(search, limit, 0)
    assert accuracy(ph.PolyGNN().fit(words(truth), y, graph=graph), y, truth) > expected - 0.02 > 0.85


def test_one_feature_per_node_needs_no_dense_matrix():
    n = 50_000
    ring = ph.Graph.from_edges(np.arange(n), (np.arange(n) + 1) % n)
    truth = np.arange(n) // 500 % 2
    y = np.where(np.arange(n) % 3 == 0, truth, -1)
    model = ph.PolyGNN(depth=2, alpha=1.0).fit(sparse.eye_array(n, dtype=np.float32), y, graph=ring)
    assert accuracy(model, y, truth) > 0.99


@pytest.mark.parametrize("head", ["ridge", "logistic"])
def test_automatic_depth_uses_a_useful_graph_and_ignores_a_useless_one(head):
    graph, X, y, truth = blocks()
    model = ph.PolyGNN(head=head).fit(X, y, graph=graph)
    assert model.depth_ >= 2
    assert accuracy(model, y, truth) > 0.85
    graph, X, y, _ = blocks(inside=0, signal=1.5)
    assert ph.PolyGNN(head=head).fit(X, y, graph=graph).depth_ == 0


@pytest.mark.parametrize(("dtype", "depth"), [(np.float32, 39), (np.float64, 309), (np.float32, 2000)])
def test_raw_hops_stay_finite_at_great_depth(dtype, depth):
    two_cliques = sparse.csr_array(np.kron(np.eye(2), 1 - np.eye(11)), dtype=np.int8)
    truth = np.repeat([0, 1], 11)
    y = np.where(np.arange(22) % 2, truth, -1)
    for settings in {"depth": depth}, {"coefficients": np.ones(depth + 1)}:
        model = ph.PolyGNN(operator="raw", **settings).fit(truth.astype(dtype) + 1, y, graph=two_cliques)
        assert model.label_distributions_.dtype == dtype
        assert np.isfinite(model.label_distributions_).all()
        assert model.transduction_.tolist() == truth.tolist()


def test_raw_hops_are_not_drowned_by_a_common_offset():
    graph, X, y, _ = blocks()
    plain, shifted = (ph.PolyGNN(2, "raw").fit(X + offset, y, graph=graph) for offset in (0, 10))
    assert np.mean(plain.transduction_ == shifted.transduction_) > 0.97


@pytest.mark.parametrize("known", [[0, 1, 10, 11], [0, 11]])
def test_without_features_each_clique_gets_its_label(known):
    A = np.kron(np.eye(2), 1 - np.eye(6))
    A[5, 6] = A[6, 5] = 1
    truth = np.repeat(["a", "b"], 6)
    y = {node: truth[node] for node in known}
    model = ph.PolyGNN().fit(None, y, graph=A)
    assert model.transduction_.tolist() == truth.tolist()
    assert model.predict(None, graph=A, y={0: "b", 11: "a"}).tolist() == truth[::-1].tolist()
    np.testing.assert_allclose(model.predict_proba(None, graph=A, y={}), 0.5, atol=0.1)
    np.testing.assert_array_equal(model.predict_proba(None, graph=A), model.label_distributions_)


@pytest.mark.parametrize("with_features", [True, False])
@pytest.mark.parametrize("inside", [0.3, 0.5])
def test_the_estimate_and_the_confidence_are_honest(with_features, inside):
    gaps = []
    for seed in range(8):
        graph, X, y, truth = blocks(900, inside, signal=inside, seed=seed)
        model = ph.PolyGNN().fit(X if with_features else None, y, graph=graph)
        claimed = model.estimate_.value, model.label_distributions_[y < 0].max(axis=1).mean()
        gaps.append(np.subtract(claimed, accuracy(model, y, truth)))
    assert (abs(np.mean(gaps, axis=0)) < 0.035).all()


@pytest.mark.parametrize("with_features", [True, False])
def test_the_interval_holds_chance_when_there_is_nothing_to_learn(with_features):
    found = []
    for seed in range(10):
        graph, X, y, _ = blocks(900, inside=0, signal=0, seed=seed)
        found.append(ph.PolyGNN().fit(X if with_features else None, y, graph=graph).estimate_)
    assert sum(score.low < 1 / 3 < score.high for score in found) >= 8


@pytest.mark.parametrize("head", ["ridge", "logistic"])
def test_a_balanced_rule_keeps_the_probabilities_of_a_rare_class_small(head):
    graph, _, _, _ = blocks(21_000, inside=0, degree=4)
    rng = np.random.default_rng(0)
    truth = (rng.random(21_000) < 0.01).astype(int)
    x, y = rng.normal(size=21_000) + 3 * truth, np.where(rng.random(21_000) < 0.5, truth, -1)
    model = ph.PolyGNN(head=head, class_weight="balanced").fit(x, y, graph=graph)
    p, unseen = model.label_distributions_[y < 0], truth[y < 0]
    assert estimate("roc_auc", unseen, p).value > 0.96
    assert estimate("balanced_accuracy", unseen, p, predicted=model.transduction_[y < 0]).value > 0.9
    assert p[:, 1].mean() == pytest.approx(0.01, abs=0.003)
    assert model.estimate_.metric == "balanced_accuracy"


@pytest.mark.parametrize("settings", [{}, {"head": "logistic"}, {"features": False}])
def test_validation_labels_fit_nothing(settings):
    graph, X, y, _ = blocks()
    X = X if settings.pop("features", True) else None
    mask = np.arange(600) < 200
    flipped = np.where(mask & (y >= 0), (y + 1) % 3, y)
    first, second = (
        ph.PolyGNN(2, alpha=1.0, **settings).fit(X, labels, graph=graph, validation=mask)
        for labels in (y, flipped)
    )
    np.testing.assert_array_equal(first.label_distributions_, second.label_distributions_)
    assert first.estimate_.value == np.mean((first.transduction_ == y)[mask & (y >= 0)])
    assert second.estimate_.value < 0.2


def test_validation_labels_choose_the_depth():
    graph, X, y, _ = blocks(signal=1)
    mask = np.arange(600) < 300
    alone = ph.PolyGNN(0).fit(X, np.where(mask, -1, y), graph=graph).transduction_
    assert ph.PolyGNN().fit(X, np.where(mask, alone, y), graph=graph, validation=mask).depth_ == 0


def test_weight_zero_is_no_label():
    graph, X, y, _ = blocks()
    weights = np.arange(600) % 2
    first = ph.PolyGNN().fit(X, y, graph=graph, sample_weight=weights)
    second = ph.PolyGNN().fit(X, np.where(weights, y, -1), graph=graph)
    np.testing.assert_array_equal(first.label_distributions_, second.label_distributions_)


@pytest.mark.parametrize("head", ["ridge", "logistic"])
@pytest.mark.parametrize("y", [[0, -1, -1, 1, -1], [0, 0, -1, 1, -1], [0, 1, 2, 3, 4]])
def test_tiny_awkward_problems_give_probabilities(head, y):
    graph = ph.Graph.from_edges([0, 1, 2], [1, 2, 3], nodes=range(5))
    X = np.array([[1, 7], [np.nan, 7], [4, 7], [5, 7], [8, 7]])
    for features in X, X[:, 1:], None:
        p = ph.PolyGNN(head=head).fit(features, y, graph=graph).label_distributions_
        np.testing.assert_allclose(p.sum(axis=1), 1, rtol=1e-5)


def test_one_label_per_class_is_enough():
    graph, X, _, truth = blocks(signal=3)
    y = np.where(np.arange(600) < 3, truth, -1)
    assert accuracy(ph.PolyGNN().fit(X, y, graph=graph), y, truth) > 0.95


def test_frames_and_labels_are_matched_by_id():
    graph, X, y, _ = blocks()
    ids = [f"n{i}" for i in range(600)]
    named = ph.Graph(graph.to_scipy(), nodes=ids)
    frame = pd.DataFrame(X, index=ids).sample(frac=1, random_state=0)
    labels = pd.Series(y, index=ids)[y >= 0].iloc[::-1]
    expected = ph.PolyGNN().fit(X, y, graph=graph).label_distributions_
    np.testing.assert_allclose(ph.PolyGNN().fit(frame, labels, graph=named).label_distributions_, expected)


def test_the_model_carries_over_to_another_graph():
    graph, X, y, _ = blocks(3000, labeled=0.06)
    model = ph.PolyGNN().fit(X, y, graph=graph)
    np.testing.assert_array_equal(model.predict(X), model.predict())
    other, X, _, truth = blocks(2400, seed=1)
    assert model.score(X, truth, graph=other) > 0.85
    with pytest.raises(ph.InputError, match="graph="):
        model.predict(X)


def test_threads_do_not_change_a_bit():
    graph, X, y, _ = blocks(30_000, width=120, labeled=0.8)
    X, results = X.astype(np.float32), []
    for threads in 1, 8:
        with ph.use_threads(threads):
            results.append(ph.PolyGNN(2).fit(X, y, graph=graph).label_distributions_)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("settings", [{}, {"depth": 2, "operator": "raw"}, {"head": "logistic"}])
def test_features_in_a_file_give_the_same_model(tmp_path, settings):
    graph, X, y, _ = blocks()
    X[:, 3], X[::7, 4] = np.exp(3 * X[:, 3]), np.nan
    np.save(tmp_path / "X.npy", X)
    expected = ph.PolyGNN(**settings).fit(X, y, graph=graph).label_distributions_
    model = ph.PolyGNN(**settings).fit(tmp_path / "X.npy", y, graph=graph)
    np.testing.assert_allclose(model.label_distributions_, expected, atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(tmp_path / "X.npy", graph=graph), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"depth": -1}, {}, "depth must be"),
        ({"depth": 2, "coefficients": [1]}, {}, "not both"),
        ({"coefficients": [0, 0]}, {}, "all zero"),
        ({"operator": "laplacian"}, {}, "operator must be"),
        ({"head": "svm"}, {}, "head must be"),
        ({"alpha": 0}, {}, "alpha must be"),
        ({"class_weight": {9: 1}}, {}, "class_weight names 9"),
        ({"class_weight": "even"}, {}, "balanced"),
        ({"memory": "1MB"}, {}, "memory"),
        ({}, {"sample_weight": -np.ones(600)}, "not negative"),
        ({}, {"validation": np.ones(600, bool)}, "left to train on"),
        ({}, {"validation": np.zeros(600, bool)}, "No labeled node"),
    ],
)
def test_refusals_name_the_setting(settings, arguments, message):
    graph, X, y, _ = blocks()
    with pytest.raises(ph.InputError, match=message):
        ph.PolyGNN(**settings).fit(X, y, graph=graph, **arguments)


def test_cora_tables(public_data):
    folder = public_data / "tables" / "cora"
    data = ph.read(folder / "edges.csv", folder / "nodes.csv.gz", label="topic")
    model = ph.PolyGNN().fit(data.features, data.labels, graph=data.graph)
    answers = pd.read_csv(folder / "test_labels.csv", index_col="id")["topic"]
    assert model.score(data.features, answers) >= 0.84
