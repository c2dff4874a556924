import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import polyhop as ph
from polyhop.diagnosis.copies import label_copies

PATH = ph.Graph.from_edges([0, 1, 2, 3, 4], [1, 2, 3, 4, 5])


def test_homophily_counts_only_edges_between_labeled_nodes():
    audit = ph.diagnose(PATH, None, ["A", "A", "B", None, None, None]).audit
    assert (audit.edge_homophily, audit.labeled_edges) == (0.5, 2)
    assert audit.adjusted_homophily == pytest.approx(-1 / 3)


def test_homophily_without_such_edges_is_undefined():
    result = ph.diagnose(PATH, None, ["A", None, "A", None, "B", None])
    assert np.isnan([result.audit.edge_homophily, result.audit.adjusted_homophily]).all()
    assert result.to_dict()["audit"]["edge_homophily"] is None


def test_connectivity_counts_distinct_pairs_whatever_the_loops_weights_and_directions():
    ends = [0, 1, 2, 2, 0, 1], [1, 2, 0, 3, 0, 0]
    for directed in False, True:
        graph = ph.Graph.from_edges(*ends, weights=[1, 2, 3, 4, 5, 6], directed=directed)
        result = ph.diagnose(graph, [1.0, 2, 3, 9], [0, 0, 0, 1])
        np.testing.assert_allclose(result.audit.connectivity, [[1, 1 / 3], [1 / 3, np.nan]])
        assert result.model.csbm.sizes.tolist() == [3, 1]


def test_degrees_and_components_without_labels():
    graph = ph.Graph.from_edges([0, 1, 3, 5], [1, 2, 4, 5], nodes=range(7))
    audit = ph.diagnose(graph, None, [0, -1, 1, -1, -1, -1, 1]).audit
    assert (audit.isolated, audit.median_degree, audit.max_degree, audit.mean_degree) == (2, 1, 2, 6 / 7)
    assert (audit.components, audit.unlabeled_components, audit.unreached_nodes) == (4, 2, 3)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.97, 0.03], [0.1] * 10])
def test_columns_that_copy_the_label_are_found_and_honest_ones_are_not(shares):
    random, n = np.random.default_rng(0), 3000
    codes = np.sort(random.choice(len(shares), n, p=shares))
    copies = {
        "text": [f"group {code}" for code in codes],
        "recoded": random.permutation(len(shares))[codes],
        "nearly": np.where(random.random(n) < 0.005, 0, codes),
        "flag": codes == 1,
        "source": codes + random.random(n),
        "gaps": np.where(codes == 1, np.nan, 7),
    }
    honest = {
        "strong": codes + 0.4 * random.standard_normal(n),
        "name": [f"node {row}" for row in range(n)],
        "constant": 1,
        "rare": random.random(n) < 0.02,
        "town": random.integers(50, size=n).astype(str),
    }
    assert label_copies(pd.DataFrame(copies | honest), np.arange(n), codes) == tuple(copies)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_a_copy_in_a_matrix_is_named_by_position(layout):
    random, codes = np.random.default_rng(0), np.arange(200) % 4
    X = 1.0 * (random.random((200, 900)) < 0.1)
    X[:, 700] = codes == 2
    assert label_copies(layout(X), np.arange(200), codes) == ("x700",)
