"""Old nodes are labeled, and new ones are asked for."""

import numpy as np
import pandas as pd
import pytest

import polyhop as ph

N = 3000


def cohorts(seed=0):
    """Ten months of nodes, a table with their dates, and random links that come after both of their ends."""
    rng = np.random.default_rng(seed)
    day, (sources, targets) = rng.uniform(0, 300, N), rng.integers(N, size=(2, 10 * N))
    when = np.maximum(day[sources], day[targets]) + rng.exponential(60, 10 * N)
    stamp = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.r_[day, when], "D")
    links = pd.DataFrame({"source": sources, "target": targets, "at": stamp[N:]})[when < 300]
    return (
        rng,
        day,
        pd.DataFrame({"id": np.arange(N), "joined": stamp[:N], "x": rng.standard_normal(N)}),
        links,
    )


def fit(links, nodes, day, truth, **settings):
    data = ph.read(links, nodes)
    return data, ph.AutoPolyGNN(**settings).fit(data.features, np.where(day < 270, truth, -1), data.graph)


def test_a_rule_that_drifts_gets_a_backtest_that_covers():
    rng, day, nodes, links = cohorts()
    nodes["z"] = rng.standard_normal(N)
    truth = (np.cos(day / 150) * nodes.x + np.sin(day / 150) * nodes.z > 0).to_numpy(int)
    _, model = fit(links, nodes, day, truth)
    assert model.clock_.horizon == pytest.approx(30, abs=0.5)
    actual = np.mean((model.transduction_ == truth)[day >= 270])
    assert model.estimate_.low <= actual <= model.estimate_.high
    assert model.estimate_.value == pytest.approx(actual, abs=0.1)


def test_what_grows_with_age_is_not_taken_for_signal():
    """Older nodes have had longer to be flagged, and to gather visits and links."""
    rng, day, nodes, links = cohorts()
    nodes["visits"] = rng.poisson(300 - day)
    truth = (rng.random(N) < 0.6 - day / 600).astype(int)
    _, timed = fit(links, nodes, day, truth, metric="roc_auc")
    _, untimed = fit(links, nodes, day, truth, metric="roc_auc", time=None)
    assert timed.clock_.trending == ("visits",)
    assert timed.estimate_.value < 0.56 < 0.62 < untimed.estimate_.value


def test_no_newer_label_moves_a_node(tmp_path):
    rng, day, nodes, links = cohorts()
    truth = (nodes.x + rng.standard_normal(N) > 0).to_numpy(int)
    data, model = fit(links[truth[links.source] == truth[links.target]], nodes, day, truth)
    model.save(tmp_path / "model")
    y, model, before = np.where(day < 270, truth, -1), ph.load(tmp_path / "model"), model.label_distributions_
    np.testing.assert_array_equal(model.predict_proba(data.features, data.graph, y), before)
    after = model.predict_proba(data.features, data.graph, np.where((day > 152) & (y >= 0), 1 - y, y))
    np.testing.assert_array_equal(after[day < 178], before[day < 178])
    assert abs(after - before)[day > 270].mean() > 0.05


def test_dates_that_do_not_part_the_labels_order_nothing_unless_named():
    rng, day, nodes, links = cohorts()
    y, X = np.where(rng.random(N) < 0.2, nodes.x > 0, -1), nodes.set_index("id")
    graph = ph.Graph.from_edges(links.source, links.target, nodes=range(N))
    assert ph.AutoPolyGNN().fit(X, y, graph).clock_ is None
    named = ph.AutoPolyGNN(time="year").fit(X.assign(year=day // 50), y, graph)
    assert np.mean(named.transduction_ == (nodes.x > 0)) > 0.9
    with pytest.raises(ph.InputError, match="such as 'joined'; got 'day'"):
        ph.AutoPolyGNN(time="day").fit(X, y, graph)


def test_the_command_notices_the_date_and_says_so(cli):
    _, day, nodes, links = cohorts()
    nodes.assign(y=np.where(day < 270, np.where(nodes.x > 0, "up", "down"), "")).to_csv(
        "nodes.csv", index=False
    )
    links.to_csv("links.csv", index=False)
    job = "links.csv", "--nodes", "nodes.csv"
    assert "ordered by 'joined'" in cli("predict", *job, "--label", "y", "--save", "model").out
    assert cli("apply", "model", *job, "-o", "again.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("predictions.csv"))
    assert "ordered by" not in cli("predict", *job, "--label", "y", "--time", "").out
