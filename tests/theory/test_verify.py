import itertools
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from polyhop import CSBM, InputError, propagate
from polyhop.report.figure import render
from polyhop.theory import verify
from polyhop.theory.verification.claims import CLAIMS

QUICK = {"depth": 1, "graphs": 10, "max_nu": 80}


def with_outcome(result, outcome):
    return set(result.checks.loc[result.checks["outcome"] == outcome, "name"])


@pytest.mark.heavy
def test_the_default_run_passes_and_the_snr_grows_like_the_root_of_the_degree():
    checks = verify().checks
    assert (checks["outcome"] == "pass").all()
    assert checks.loc[checks["name"] == "Theorem 4", "measurement"].tolist() == pytest.approx(
        [0.5] * 4, abs=0.05
    )


def test_a_right_propagation_passes_on_unequal_classes(three_classes):
    result = verify(replace(three_classes(30, 1000), noise="rademacher"), depth=2, graphs=10, max_nu=160)
    assert result.passed
    assert with_outcome(result, "pass") == set(CLAIMS)
    np.testing.assert_allclose(result.growth["noise"], result.growth["exact_noise"], rtol=0.1)


def raw(graph, X):
    return propagate(graph, X, 1, "raw")


def class_means(graph, X):
    half = graph.n_nodes // 2
    return np.repeat(raw(graph, X).reshape(2, half, -1).mean(axis=1), half, axis=0)


def rare_blow_up():
    calls = itertools.count()
    return lambda graph, X: raw(graph, X) * (100 if next(calls) % 10 == 0 else 1)


@pytest.mark.parametrize(
    ("step", "failures"),
    [
        (
            lambda g, X: propagate(g, X, 1, "rw"),
            {"Theorem 1", "Theorem 4", "Limit constant", "Lemma 6", "CLT"},
        ),
        (lambda g, X: propagate(g, X, 1, "raw", self_loops=True), {"Exact signal"}),
        (
            lambda g, X: propagate(g, X, 2, "raw"),
            {"Theorem 2", "Feature noise", "Exact noise", "Noise split"},
        ),
        (class_means, {"Theorem 3", "Lemma 9"}),
        (rare_blow_up(), {"Lemma 10"}),
    ],
    ids=["normalised", "self-loops", "two hops", "no noise", "rare blow-up"],
)
def test_a_wrong_propagation_fails(two_classes, step, failures):
    result = verify(two_classes(20, 1000), **QUICK, step=step)
    assert not result.passed
    assert failures <= with_outcome(result, "fail")


def test_heavy_tailed_noise_fails_the_sub_gaussian_check(two_classes, monkeypatch):
    def heavy(block, law, rng):
        block[:] = rng.standard_t(3, block.shape) / 3**0.5

    monkeypatch.setattr("polyhop.csbm.sampler._fill_with_unit_noise", heavy)
    assert "Lemma 7" in with_outcome(verify(two_classes(20, 1000), **QUICK), "fail")


def test_slow_convergence_is_inconclusive_and_no_signal_is_not_applicable():
    weak = verify(CSBM.from_degree(500, 10, 0.55), **QUICK | {"depth": 2})
    assert weak.passed
    assert "Theorem 1" in with_outcome(weak, "inconclusive")
    flat = verify(CSBM.from_degree(500, 10, 0.8, separation=0), **QUICK)
    assert flat.passed
    assert with_outcome(flat, "not applicable") == {"Theorem 1", "Theorem 4", "Limit constant"}


@pytest.mark.heavy
def test_a_huge_model_is_cut_down_and_says_so():
    result = verify(CSBM.from_degree(10**9, 1, 0.9, n_features=500), **QUICK)
    assert result.passed
    assert (result.csbm.n_nodes, result.csbm.n_features, len(result.notes)) == (200_000, 2, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": 5}, "1 to 4"),
        ({"max_nu": 1e5}, "GiB of memory"),
        ({"csbm": CSBM([9], [[0.5]], [0])}, "2 to 40 classes"),
        ({"csbm": CSBM([9, 9], np.zeros((2, 2)), [0, 1])}, "no edge"),
    ],
)
def test_what_cannot_be_checked_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        verify(**settings)


@pytest.mark.parametrize("separation", [1, pytest.param(0, marks=pytest.mark.heavy)])
def test_the_command_writes_its_page_figures_and_table(cli, separation):
    settings = "--depth", 1, "--graphs", 10, "--max-nu", 80, "--n-nodes", 500, "--separation", separation
    outcome = cli("verify", *settings, "--report", "page.html", "--figures", ".", "-o", "checks.csv")
    assert outcome.code == 0
    assert all(name in outcome.out for name in CLAIMS)
    assert Path("page.html").read_text(encoding="utf-8").count("<svg") == 5
    assert [ElementTree.parse(path).getroot().get("role") for path in Path().glob("*.svg")] == ["img"] * 5
    assert pd.read_csv("checks.csv")["name"].tolist() == list(CLAIMS)


def test_the_command_exits_with_one_if_a_check_fails(cli, monkeypatch):
    monkeypatch.setattr("polyhop.theory.verification.run._raw_step", lambda graph, X: 2 * raw(graph, X))
    outcome = cli("verify", "--depth", 1, "--graphs", 10, "--max-nu", 80, "--n-nodes", 500)
    assert outcome.code == 1
    assert "fail" in outcome.out


def test_a_figure_is_repeatable_and_its_text_stays_text():
    def draw(axes):
        axes.bar(["$5 to $9", "<script>", "東京"], [1, 2, 3])

    svg = render(draw, '"Prices"')
    assert svg == render(draw, '"Prices"')
    assert {"$5 to $9", "<script>", "東京"} <= {node.text for node in ElementTree.fromstring(svg).iter()}
