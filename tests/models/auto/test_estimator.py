"""The interface of the automatic model."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import polyhop as ph
from polyhop import AutoPolyGNN, Graph, InputError
from polyhop.models.scores import METRICS


def shaped(X, truth):
    """One class is spread out, which a kernel sees; and another lies in a thin band, which takes trees."""
    X[:, 0] *= np.where(truth == 0, 3, 0.3)
    X[:, 1] = np.where(truth == 1, X[:, 1] / 20, X[:, 1])
    return X


@pytest.fixture(scope="module")
def fitted(planted):
    A, X, truth, y = planted(n=1500, degree=4, within=0.7, known=0.5)
    X = shaped(X, truth)
    return A, X, y, AutoPolyGNN().fit(X, y, graph=A)


def test_a_saved_model_predicts_the_same(fitted, tmp_path):
    A, X, y, model = fitted
    assert "trees" in model.description_
    model.save(tmp_path / "model")
    loaded = ph.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(X, A, y), model.label_distributions_)
    assert np.array_equal(loaded.predict_proba(X, A, {}), model.predict_proba(X, A, {}))
    assert (loaded.description_, loaded.contributions_) == (model.description_, model.contributions_)


@pytest.mark.parametrize("directed", [False, True])
def test_predicts_on_another_graph_with_and_without_its_labels(fitted, planted, directed):
    A, X, truth, y = planted(
        n=900, degree=8 if directed else 4, within=0.7, known=0.5, seed=5, directed=directed
    )
    X = shaped(X, truth)
    for labels in y, None, np.full(900, -1):
        assert (fitted[-1].predict(X, A, labels) == truth).mean() > 0.8


@pytest.mark.parametrize("estimator", [AutoPolyGNN, ph.AutoPolyGNNRegressor, ph.PolyGNN, ph.PolyGNNRegressor])
def test_the_fitted_graph_in_any_form_repeats_the_fit(planted, tmp_path, estimator):
    A, _, _, y = planted(n=300)
    ids, (rows, columns) = np.array([f"n{k}" for k in range(300)]), A.nonzero()
    y = np.where(y < 0, np.nan, y)
    model = estimator().fit(None, y, graph=Graph(A, ids))
    for graph in A, A.toarray(), np.array([rows, columns]), Graph(A, ids):
        np.testing.assert_array_equal(model.predict(None, graph), model.transduction_)
    edges = pd.DataFrame({"source": ids[rows], "target": ids[columns]})
    np.testing.assert_array_equal(model.predict(None, edges), model.transduction_[np.argsort(ids)])
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(ph.load(tmp_path / "model").predict(None, A, y), model.transduction_)
    with pytest.raises(InputError, match="Give them as y="):
        ph.load(tmp_path / "model").predict(None, edges)


def test_a_few_labels_on_another_graph_do_no_harm(fitted, planted):
    A, X, truth, y = planted(n=900, degree=4, within=0.7, known=0.01, seed=5)
    X = shaped(X, truth)
    none, few = ((fitted[-1].predict(X, A, labels) == truth).mean() for labels in (None, y))
    assert few > none - 0.01


def test_trees_print_nothing(fitted, capfd):
    A, X, y, _ = fitted
    with ph.use_threads(3):
        assert "trees" in AutoPolyGNN().fit(X, y, A).description_
    assert capfd.readouterr() == ("", "")


def test_shows_what_it_chose(fitted):
    model = fitted[-1]
    shares, losses = list(model.contributions_.values()), list(model.losses_.values())
    assert sum(shares) == pytest.approx(1)
    assert shares == sorted(shares, reverse=True)
    assert losses == sorted(losses, reverse=True)
    assert "own features" in model.description_


@pytest.mark.parametrize("metric", METRICS["class"])
def test_reports_the_chosen_metric(planted, metric):
    A, X, _, y = planted(n=300, degree=4, known=0.25)
    found = AutoPolyGNN(metric).fit(X, y, graph=A).estimate_
    assert found.metric == metric
    assert found.low <= found.value <= found.high


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_keeps_the_precision_and_the_inputs(planted, dtype):
    A, X, _, y = planted(n=300, known=0.2)
    X = X.astype(dtype)
    before = X.copy(), y.copy()
    assert AutoPolyGNN().fit(X, y, graph=A).label_distributions_.dtype == dtype
    assert np.array_equal(X, before[0])
    assert np.array_equal(y, before[1])


def test_flags_nodes_that_no_evidence_reaches():
    graph = Graph.from_edges([0, 1, 3, 4, 6], [1, 2, 4, 5, 7], nodes=np.arange(10))
    y = ["a", "a", None, "b", "b", *[None] * 5]
    model = AutoPolyGNN().fit(None, y, graph=graph)
    assert np.flatnonzero(model.unreached_).tolist() == [6, 7, 8, 9]
    assert model.unreached(graph=graph, y={}).all()
    table = pd.DataFrame({"size": [1, 2, 1, 5, 6, 5, 6, None, 1, None], "kind": [*"uuuvvv", *[None] * 4]})
    assert np.flatnonzero(AutoPolyGNN().fit(table, y, graph=graph).unreached_).tolist() == [9]


def test_labels_travel_far_along_a_chain():
    y = np.full(100, -1)
    y[[0, 1, 98, 99]] = 0, 0, 1, 1
    model = AutoPolyGNN().fit(None, y, graph=Graph.from_edges(np.arange(99), np.arange(1, 100)))
    assert not model.unreached_.any()
    assert model.transduction_[[15, 84]].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"metric": "f1"}, {}, "metric must be one of"),
        ({"seed": -1}, {}, "seed must be"),
        ({"metric": "accuracy"}, {"y": np.eye(4)[:, :2]}, "For tags, metric"),
        ({}, {"validation": [False, False, True, True]}, "Only one class"),
        ({}, {"validation": [False] * 4}, "No labeled node lies under"),
        ({"memory": "1MB"}, {}, "--model linear"),
    ],
)
def test_refusals(settings, arguments, message):
    given = {"X": np.eye(4), "y": [0, 0, 1, 1], "graph": Graph.from_edges([0, 2], [1, 3])} | arguments
    with pytest.raises(InputError, match=message):
        AutoPolyGNN(**settings).fit(**given)


def test_features_on_disk_are_read_whole_or_refused(planted, tmp_path):
    A, X, _, y = planted(n=300, known=0.2)
    np.save(path := tmp_path / "X.npy", X)
    from_disk, from_memory = (AutoPolyGNN().fit(given, y, graph=A) for given in (path, X))
    np.testing.assert_allclose(from_disk.label_distributions_, from_memory.label_distributions_, atol=1e-3)
    with pytest.raises(InputError, match="--model linear"):
        AutoPolyGNN(memory="1MB").fit(path, y, graph=A)


def test_threads_and_edge_order_change_nothing(fitted):
    A, X, y, model = fitted
    rows, columns = A.nonzero()
    order = np.random.default_rng(0).permutation(len(rows))
    graph = Graph.from_edges(rows[order], columns[order], nodes=np.arange(len(y)))
    for threads in 1, 8:
        with ph.use_threads(threads):
            again = AutoPolyGNN().fit(X, y, graph=graph)
        assert np.array_equal(again.label_distributions_, model.label_distributions_)


SCRIPT = """
import hashlib, sys, numpy as np, polyhop as ph
data = ph.CSBM([2500, 2500], [[3e-3, 1e-3], [1e-3, 3e-3]], [[0.4], [-0.4]]).sample(seed=3)
ids = np.array([f"n{i}" for i in range(5000)])
rows, columns = data.graph.to_scipy().nonzero()
graph = ph.Graph.from_edges(ids[rows], ids[columns], nodes=ids)
model = ph.AutoPolyGNN().fit(data.features, {ids[i]: "ab"[data.labels[i]] for i in range(0, 5000, 60)}, graph)
print(model.description_, hashlib.sha256(model.label_distributions_).hexdigest(), "lightgbm" in sys.modules)
"""


def test_another_process_gives_the_same_result_and_few_labels_load_no_trees():
    def run(number):
        environment = os.environ | {"PYTHONHASHSEED": number, "POLYHOP_NUM_THREADS": number}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)

    first = run("1")
    assert first == run("8")
    assert first.split()[-1] == "False"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    n=st.integers(2, 25),
    density=st.sampled_from([0, 0.1, 0.5, 1]),
    directed=st.booleans(),
    features=st.sampled_from(["none", "constant", "noise", "huge", "words"]),
    seed=st.integers(0, 1000),
)
def test_any_small_problem_gives_probabilities(n, density, directed, features, seed):
    rng = np.random.default_rng(seed)
    A = (rng.random((n, n)) < density) * rng.choice([1, 1, 1e-6, 1e6], (n, n))
    graph = sp.csr_array(A if directed else A + A.T)
    X = {
        "none": None,
        "constant": np.ones((n, 2)),
        "noise": rng.standard_normal((n, 40)),
        "huge": 1e200 * rng.standard_cauchy((n, 2)),
        "words": rng.random((n, 80)) < 0.05,
    }[features]
    y = np.r_[0, 1, rng.integers(-1, 4, n - 2)]
    model = AutoPolyGNN(unlabeled=-1).fit(X, y, graph=graph)
    for P in model.label_distributions_, model.predict_proba(X, graph, {}):
        np.testing.assert_allclose(P.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(X, graph, y), model.label_distributions_, atol=1e-6)
