from pathlib import Path

import numpy as np
import pandas as pd

import polyhop as ph

FIXTURES = Path(__file__).parents[1] / "fixtures"


def ring():
    """Nodes on a ring with chords, built by arithmetic, so that no library version can change them."""
    k = np.arange(400)
    x, z = k * 37 % 101 / 50 - 1, k * 59 % 103 / 51 - 1
    graph = ph.Graph.from_edges(np.r_[k, k], np.r_[k + 1, k + 7] % 400)
    labels = np.where((x * z > 0) & (k // 50 % 4 > 0) | (x > 0.4), "yes", "no").astype(object)
    labels[k % 4 == 0] = None
    return pd.DataFrame({"x": x, "z": z, "kind": np.array(list("abc"))[k % 3]}), graph, labels


def test_a_version_1_file_predicts_as_it_did_with_labels_and_without():
    """Never regenerate these files: every later release must open them."""
    X, graph, y = ring()
    model = ph.load(FIXTURES / "auto-v1.polyhop")
    found = [model.predict_proba(X, graph, known)[::10, 0] for known in (y, None)]
    np.testing.assert_allclose(
        np.transpose(found), np.loadtxt(FIXTURES / "auto-v1-probabilities.txt"), atol=1e-4
    )


def test_a_version_2_file_predicts_as_it_did():
    """Its sources are built anew from their names, so this also fails if one of them changes its meaning."""
    X, graph, y = ring()
    model = ph.load(FIXTURES / "auto-v2.polyhop")
    found = np.transpose([model.predict_proba(X, graph, known)[::10, 0] for known in (y, {})])
    assert abs(found - np.loadtxt(FIXTURES / "auto-v2-probabilities.txt")).mean() < 2e-3
