import numpy as np
import pandas as pd
import pytest

import polyhop as ph

IDS = list("abcdefgh")
GRAPH = ph.Graph.from_edges(list("abcefg"), list("bcdfgh"), nodes=IDS)
X = pd.DataFrame({"x": [2, 1, -0.2, 1, -2, -1, 0.2, -1]}, index=IDS)
Y = pd.Series(["up", "up", "up", None, "down", "down", "down", None], index=IDS)


@pytest.mark.parametrize("estimator", [ph.PolyGNN, ph.AutoPolyGNN])
def test_values_without_ids_are_refused_beside_features_in_another_order(estimator):
    model = estimator().fit(X, Y.to_numpy(), graph=GRAPH)
    backwards = estimator().fit(X[::-1], Y[::-1], graph=GRAPH)
    np.testing.assert_array_equal(backwards.label_distributions_, model.label_distributions_)
    for call in (
        lambda: model.score(X[::-1], Y[::-1].to_numpy()),
        lambda: model.predict(X[::-1], GRAPH, Y[::-1].tolist()),
        lambda: estimator().fit(X[::-1], Y[::-1].to_numpy(), graph=GRAPH),
        lambda: estimator().fit(X[::-1], Y, graph=GRAPH, validation=np.arange(8) == 1),
        lambda: ph.diagnose(GRAPH, X[::-1], Y[::-1].to_numpy()),
    ):
        with pytest.raises(ph.InputError, match="could follow either"):
            call()
