import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import polyhop as ph
from polyhop.integrations import HopFeatures, OnGraph
from polyhop.models.base import edgeless

RNG = np.random.default_rng(0)
TRUTH = np.repeat([0, 1], 100)
UPPER = np.triu(RNG.random((200, 200)) < np.where(np.equal.outer(TRUTH, TRUTH), 0.1, 0.01), 1)
A = sparse.csr_array(UPPER | UPPER.T)
X = RNG.normal(size=(200, 2)) + 0.7 * TRUTH[:, None]
IDS = np.array([f"n{i}" for i in range(200)], object)
GRAPH = ph.Graph(A, nodes=IDS)

BY_DESIGN = {
    "check_fit1d": "a vector is one feature",
    "check_supervised_y_2d": "a column of labels is taken without a warning",
    "check_sample_weight_equivalence_on_dense_data": "leave-one-out holds out a node with all its weight",
    "check_sample_weight_equivalence_on_sparse_data": "leave-one-out holds out a node with all its weight",
}
ROUNDED = dict.fromkeys(
    ["check_methods_subset_invariance", "check_methods_sample_order_invariance"],
    "it holds to float32 rounding",
)


class HopsWithoutEdges(HopFeatures):
    """The checks pass tables of many lengths, and each needs a graph of its size."""

    def _graph(self, X, graph):
        return edgeless(X)


@pytest.mark.filterwarnings("ignore:.*does not inherit", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        ph.PolyGNN(unlabeled=None),
        ph.PolyGNNRegressor(),
        ph.AutoPolyGNN(unlabeled=None),
        ph.AutoPolyGNNRegressor(),
        HopsWithoutEdges(None),
    ],
    ids=repr,
)
def test_estimator_checks(estimator):
    rounded = ROUNDED if "Auto" in repr(estimator) else {}
    results = check_estimator(estimator, expected_failed_checks=BY_DESIGN | rounded)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_rows_without_a_graph_are_predicted_each_by_itself():
    model = ph.AutoPolyGNN().fit(X, TRUTH)
    np.testing.assert_allclose(model.predict_proba(X[:7:-1]), model.predict_proba(X)[:7:-1], atol=1e-5)


def test_cross_validation_of_numbers_and_tags():
    for model, y in (ph.PolyGNNRegressor(), 2.5 * TRUTH), (ph.PolyGNN(), np.eye(2)[TRUTH]):
        assert (
            cross_val_score(OnGraph(model, GRAPH, X), IDS, y, cv=KFold(2, shuffle=True, random_state=0)).min()
            > 0.7
        )


def test_a_pipeline_passes_the_graph_on():
    y = np.where(np.arange(200) % 4, -1, TRUTH)
    pipeline = clone(make_pipeline(StandardScaler(), ph.PolyGNN(depth=2))).fit(X, y, polygnn__graph=GRAPH)
    assert pipeline.score(X, TRUTH) > 0.95
    np.testing.assert_array_equal(pipeline.predict(X, graph=A), pipeline.predict(X))


def test_hop_features_are_the_hops_in_the_order_of_the_input():
    table = pd.DataFrame({"id": IDS, "x": X[:, 0], "side": np.where(X[:, 1] > 0, "up", "down")})
    shuffled = table.sample(frac=1, random_state=0)
    result = clone(HopFeatures(GRAPH).set_output(transform="pandas")).fit_transform(shuffled)
    assert result.columns.tolist()[2:5] == ["side=up", "x_hop1", "side=down_hop1"]
    assert result.index.equals(shuffled.index)
    np.testing.assert_allclose(result.sort_index()["x_hop2"], ph.propagate(A, X[:, 0]))


def test_hop_features_serve_any_model_and_any_graph():
    pipeline = make_pipeline(StandardScaler(), HopFeatures(GRAPH, depth=1), LogisticRegression()).fit(
        X, TRUTH
    )
    assert pipeline.score(X, TRUTH) > 0.9
    assert pipeline[:2].get_feature_names_out(["a", "b"]).tolist() == ["a", "b", "a_hop1", "b_hop1"]
    assert pipeline[1].transform(X[:50], graph=A[:50, :50]).shape == (50, 4)
    with pytest.raises(ph.InputError, match="split its rows afterwards"):
        pipeline.predict(X[:50])


def test_sparse_hop_features_stay_sparse():
    result = HopFeatures(A, depth=1, operator="raw").fit_transform(sparse.eye_array(200))
    assert abs(result - sparse.hstack([sparse.eye_array(200), A])).max() == 0


def test_cross_validation_hides_labels_and_keeps_the_edges():
    folds = KFold(2, shuffle=True, random_state=0)
    found = cross_val_predict(OnGraph(ph.PolyGNN(2), GRAPH, X), IDS, TRUTH, cv=folds, method="predict_proba")
    for train, test in folds.split(IDS):
        model = ph.PolyGNN(2).fit(X, np.where(np.isin(np.arange(200), train), TRUTH, -1), graph=GRAPH)
        np.testing.assert_allclose(found[test], model.label_distributions_[test])


def test_grid_search_finds_the_depth():
    search = GridSearchCV(OnGraph(ph.PolyGNN(), GRAPH, X), {"model__depth": [0, 2]}, cv=3, scoring="roc_auc")
    assert search.fit(IDS[::2], TRUTH[::2]).best_params_ == {"model__depth": 2}
    assert search.best_estimator_.graph is GRAPH
    with pytest.raises(ph.InputError, match="'zz' is not in the graph"):
        search.predict(["zz"])
