"""Plain shapes on which a short recipe does well. The default must come within three points of each."""

import lightgbm
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression

from polyhop import AutoPolyGNN, Graph


def lead(X, truth, recipe, columns=None):
    """Half the nodes are labeled, and the graph is 3n random edges."""
    n, rng = len(truth), np.random.default_rng(1)
    graph, known = Graph.from_edges(*rng.integers(n, size=(2, 3 * n)), nodes=range(n)), rng.random(n) < 0.5
    found = AutoPolyGNN().fit(X, np.where(known, truth, -1), graph=graph).transduction_
    columns = X if columns is None else columns
    rival = recipe.fit(columns[known], truth[known]).predict(columns[~known])
    return np.mean(found[~known] == truth[~known]) - np.mean(rival == truth[~known])


def trees():
    return lightgbm.LGBMClassifier(n_estimators=40, verbose=-1, n_jobs=1)


def test_a_long_path_with_few_labels():
    k = np.arange(10_000)
    truth, known = k // 2500 % 2, np.sort(np.random.default_rng(0).choice(10_000, 50, replace=False))
    y = dict(zip(known.tolist(), truth[known].tolist(), strict=True))
    found = AutoPolyGNN().fit(None, y, graph=Graph.from_edges(k[:-1], k[1:])).transduction_
    nearest = truth[known][abs(k[:, None] - known).argmin(axis=1)]
    assert np.mean(found == truth) > np.mean(nearest == truth) - 0.03


def test_a_column_of_two_thousand_codes():
    rng = np.random.default_rng(0)
    codes = rng.integers(2000, size=16_000)
    table, flags = pd.DataFrame({"code": [f"c{code}" for code in codes]}), sp.eye_array(2000).tocsr()[codes]
    assert lead(table, rng.integers(4, size=2000)[codes], LogisticRegression(), 10 * flags) > -0.03


def test_a_chequerboard_of_eighteen_classes():
    rng = np.random.default_rng(0)
    X = rng.random((10_000, 2))
    assert lead(X, (rng.permutation(36) % 18)[(6 * X).astype(int) @ [6, 1]], trees()) > -0.03


def test_one_telling_column_late_among_three_hundred():
    X = np.random.default_rng(0).standard_normal((4000, 300))
    assert lead(X, (abs(X[:, 280]) > 0.674).astype(int), trees()) > -0.03


def test_thirty_thousand_rare_words():
    rng = np.random.default_rng(0)
    truth, rows = rng.integers(5, size=10_000), np.arange(10_000).repeat(50)
    own = rng.integers(6000, size=len(rows)) * 5 + truth[rows]
    columns = np.where(rng.random(len(rows)) < 0.3, own, rng.integers(30_000, size=len(rows)))
    X = sp.csr_array((np.ones(len(rows)), (rows, columns)), (10_000, 30_000))
    assert lead(X, truth, LogisticRegression()) > -0.03


def test_fifty_mostly_zero_amounts_keep_their_sizes():
    rng = np.random.default_rng(0)
    X = rng.lognormal(3, 1, (4000, 50)) * (rng.random((4000, 50)) < 0.2)
    assert lead(X, (X.sum(axis=1) > np.median(X.sum(axis=1))).astype(int), trees()) > -0.03
