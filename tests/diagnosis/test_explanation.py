import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import polyhop as ph
from polyhop.diagnosis.what_if import damaged


@pytest.mark.parametrize("operator", ["gcn", "sym", "rw", "raw"])
def test_the_snr_is_that_of_the_centred_hops_in_their_own_units(draw, operator):
    graph, X, y = draw(0.03, 0.01, center=[1, 0.2])
    X = X * [1, 5] + 10
    expected = [ph.snr(hop, y) for hop in ph.hops(graph, X - X.mean(axis=0), 4, operator)]
    assert ph.diagnose(graph, X, y, operator=operator).snr == pytest.approx(expected, rel=1e-6)


def test_signal_noise_and_its_split_match_the_theory():
    csbm = ph.CSBM([5000, 5000], [[0.002, 0.0005], [0.0005, 0.002]], [[1, 0], [-1, 0]])
    data = csbm.sample(seed=0)
    result = ph.diagnose(data.graph, data.features, data.labels, 3, "raw")
    for row, fitted in zip(result.depths, result.model.depths, strict=True):
        exact = ph.theory.moments(csbm, row.depth)
        assert (row.signal.value, row.noise.value) == pytest.approx((exact.signal, exact.noise), rel=0.07)
        assert row.feature_borne == pytest.approx(1 - exact.structure_sq / exact.noise_sq, abs=0.04)
        assert (fitted.model, fitted.measured.value) == pytest.approx((exact.snr, exact.snr), rel=0.05)
    assert result.model.misfits == ()
    assert result.model.csbm.connectivity == pytest.approx(csbm.connectivity, rel=0.05)


def test_hubs_are_modelled_and_triangles_named_as_a_misfit():
    nx = pytest.importorskip("networkx")
    graph = nx.powerlaw_cluster_graph(1500, 3, 0.9, seed=0)
    X = np.random.default_rng(0).standard_normal(1500)
    fit = ph.diagnose(ph.Graph(graph), X, X > 0, max_depth=1).model
    assert fit.misfits == ("triangles",)
    assert fit.clustering == pytest.approx(nx.transitivity(graph), abs=0.01)


def test_a_hub_that_no_probability_allows_is_named_as_a_misfit():
    ring, X = np.arange(1000), np.random.default_rng(0).standard_normal(1001)
    graph = ph.Graph.from_edges(np.r_[ring, ring], np.r_[np.roll(ring, 1), np.full(1000, 1000)])
    assert "hubs" in ph.diagnose(graph, X, X > 0, max_depth=1).model.misfits


def test_with_hubs_the_model_has_the_measured_snr_degrees_triangles_and_growth():
    csbm = ph.CSBM.from_degree(6000, 24, 0.8, separation=2, degree_exponent=2.5)
    sparse = replace(
        csbm, connectivity=csbm.connectivity / 4, degree_exponent=None, degree_weights=csbm.weights.per_node()
    )
    samples = sparse.sample(0), csbm.sample(0)
    result, denser = (ph.diagnose(data.graph, data.features, data.labels, 1, "raw") for data in samples)
    fit = result.model
    assert fit.misfits == ()
    assert fit.depths[1].model == pytest.approx(fit.depths[1].measured.value, rel=0.07)
    assert fit.model_degree_spread == pytest.approx(fit.degree_spread, rel=0.02)
    assert fit.model_clustering == pytest.approx(fit.clustering, rel=0.15)
    assert result.what_if((), (), (), 4)[-1].typical_snr == pytest.approx(
        denser.depths[1].typical_snr, rel=0.1
    )
    assert len(json.dumps(result.to_dict()["model"])) < 10_000


def test_raw_powers_past_the_largest_float_keep_a_finite_snr(draw):
    graph, X, y = draw(0.9, 0.1, sizes=(40, 40))
    result = ph.diagnose(graph, X.astype(np.float32), y, max_depth=210, operator="raw")
    last = result.depths[-1]
    assert result.verdict == "helps"
    assert np.isfinite([*result.snr, last.noise.value]).all()
    growth = np.log10(np.linalg.eigvalsh(graph.to_scipy().toarray())[-1])
    assert last.log10_scale == pytest.approx(210 * growth, abs=5)


def test_collapsed_hops_are_undefined(draw):
    result = ph.diagnose(*draw(0.5, 0.4, sizes=(40, 40)), max_depth=60, operator="rw")
    assert np.isnan([result.snr[-1], result.depths[-1].feature_borne]).all()
    assert "undefined" in str(result)


def test_one_hop_on_a_complete_graph_collapses_everything(draw):
    _, X, y = draw(0, 0, sizes=(50, 50))
    assert np.isnan(ph.diagnose(1 - np.eye(100), X, y).snr[1:]).all()


def test_the_hardest_pair_is_the_closest():
    data = ph.CSBM([200] * 3, 0.01 + 0.02 * np.eye(3), [[0, 0], [4, 0], [4, 0.7]]).sample(seed=0)
    pair = ph.diagnose(data.graph, data.features, np.array(list("abc"))[data.labels]).hardest_pairs[0]
    assert (pair.first, pair.second) == ("b", "c")
    assert pair.without == pytest.approx(0.7 / 2**0.5, abs=0.1)


def test_what_if_matches_graphs_that_really_are_different(draw):
    def really(p, q):
        return ph.diagnose(*draw(p, q, 1, (3000, 3000), labels=6000), max_depth=1)

    given, missing, rewired, fewer, more = really(0.003, 0.001).what_if(0.5, 0.5, 0.1, 4)
    for scenario, (p, q) in (missing, (0.0015, 0.0005)), (rewired, (0.0025, 0.0015)), (more, (0.012, 0.004)):
        row = really(p, q).depths[1]
        assert scenario.typical_snr == pytest.approx(row.typical_snr, rel=0.1)
        assert scenario.extrapolated or scenario.score.value == pytest.approx(row.score.value, abs=0.025)
    assert more.extrapolated
    assert np.isnan(more.score.value)
    assert fewer.gain.high - fewer.gain.low > 2 * (given.gain.high - given.gain.low)


def test_what_if_shows_progress_and_checks_its_shares(draw):
    result, steps = ph.diagnose(*draw(0.03, 0.01)), []
    with ph.on_progress(lambda *step: steps.append(step)):
        everything_gone = result.what_if(1, 1, 0, ())
    assert [done for stage, done, _ in steps if stage == "Asking what if"] == [0, 1, 2, 3]
    assert not any(scenario.gain.low > 0 for scenario in everything_gone[1:])
    with pytest.raises(ph.InputError, match="share of edges missing"):
        result.what_if(missing=25)


@pytest.mark.parametrize("directed", [False, True])
def test_rewiring_keeps_weighted_degrees_in_total_and_dropping_keeps_weights(directed):
    random = np.random.default_rng(0)
    graph = ph.Graph.from_edges(
        *random.integers(5000, size=(2, 4000)), random.random(4000), directed=directed
    )
    rewired, thinned = (damaged(graph, 0.5, rewire, random) for rewire in (True, False))
    assert rewired.directed == thinned.directed == directed
    assert np.mean(np.diff(rewired.adjacency.indptr) == np.diff(graph.adjacency.indptr)) > 0.99
    assert thinned.n_edges == pytest.approx(2000, abs=130)
    assert np.isin(thinned.adjacency.values, graph.adjacency.values).all()


def test_the_result_is_the_same_on_any_number_of_threads_and_leaves_its_input_alone(draw):
    graph, X, y = draw(0.03, 0.01)
    before, records = X.copy(), []
    for threads in 1, 4:
        with ph.use_threads(threads):
            records.append(ph.diagnose(graph, X, y, operator="raw").to_dict())
    assert records[0] == records[1]
    assert np.array_equal(X, before)


def test_the_frame_and_the_notebook_view(draw):
    graph, X, y = draw(0.03, 0.01)
    result = ph.diagnose(graph, pd.DataFrame({"<b>x</b>": y, "x": X[:, 0]}), y)
    frame = result.to_frame()
    assert frame["snr"].to_numpy() == pytest.approx(result.snr)
    assert frame.loc[2, "gain_low"] == result.depths[2].gain.low
    assert "&lt;b&gt;x" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


@pytest.mark.parametrize(
    "setting",
    [{"max_depth": 0}, {"max_depth": 10**6}, {"operator": "gat"}, {"direction": "up"}, {"seed": -1}],
)
def test_bad_settings_are_refused_by_name(draw, setting):
    with pytest.raises(ph.InputError, match=next(iter(setting))):
        ph.diagnose(*draw(0.03, 0.01), **setting)


@given(
    st.integers(2, 60), st.integers(2, 5), st.sampled_from([0, 0.05, 0.5]), st.booleans(),
    st.sampled_from(["none", "dense", "constant", "sparse"]), st.sampled_from(["gcn", "sym", "rw", "raw"]),
)  # fmt: skip
def test_any_small_graph_gives_a_consistent_result(n, classes, density, directed, kind, operator):
    random = np.random.default_rng(n)
    A = sp.random_array((n, n), density=density, rng=random)
    X = {
        "none": None,
        "dense": random.standard_normal((n, 3)),
        "constant": np.ones((n, 2)),
        "sparse": sp.random_array((n, 80), density=0.05, rng=random),
    }[kind]
    result = ph.diagnose(
        A if directed else A + A.T, X, np.r_[0, 1, random.integers(-1, classes, n - 2)], 2, operator
    )
    assert (result.verdict == "helps") == (result.best_depth > 0) == (result.gain.low > 0)
    assert not any(row.snr.low > row.snr.value or row.snr.value > row.snr.high for row in result.depths)
    assert "nan" not in str(result)
    json.dumps(result.to_dict(result.what_if(0.5, 0.5, 0.5, ())), allow_nan=False)
