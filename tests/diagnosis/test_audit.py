import numpy as np
import pytest

import polyhop as ph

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
