import itertools
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from polyhop import CSBM, InputError, plot_verification, propagate
from polyhop.report.figure import render
from polyhop.theory import Limit, Mixture, limit, moments, verify
from polyhop.theory.verification import run
from polyhop.theory.verification.claims import CLAIMS

QUICK = {"depth": 1, "graphs": 10, "max_nu": 80}


def with_outcome(result, outcome):
    return set(result.checks.loc[result.checks["outcome"] == outcome, "name"])


@pytest.fixture(scope="module", params=["small", pytest.param("default", marks=pytest.mark.heavy)])
def measured(request):
    """Settings for `verify`, and what it measures with them: no claim has a say in that."""
    settings = {} if request.param == "default" else {"depth": 2, "graphs": 10, "max_nu": 160}
    kept, measure = [], run._measure
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "_measure", lambda *arguments: kept.append(measure(*arguments)) or kept[0])
        verify(**settings)
    return settings, kept[0]


@pytest.fixture
def verify_again(measured, monkeypatch):
    monkeypatch.setattr(run, "_measure", lambda *_: measured[1])
    return lambda: verify(**measured[0])


def breaks():
    """Each way to make a claim false. An upper bound is false only if it is lowered."""
    for name, claim in CLAIMS.items():
        exponent = name in ("Theorem 2", "Theorem 3", "Theorem 4", "Lemma 6")
        changes = (
            {"-0.25": (1, -0.25), "+0.25": (1, 0.25)}
            if exponent
            else {"/1.5": (1 / 1.5, 0), "*1.5": (1.5, 0)}
        )
        if name != "CLT":  # Its prediction is a law, which the next test breaks.
            for text, change in list(changes.items())[: 1 + (claim.relation == "=")]:
                yield pytest.param(name, *change, id=f"{name} {text}")


@pytest.mark.parametrize(("name", "factor", "shift"), list(breaks()))
def test_a_broken_claim_fails(verify_again, monkeypatch, name, factor, shift):
    claim = CLAIMS[name]
    monkeypatch.setitem(
        CLAIMS, name, claim._replace(predict=lambda case: claim.predict(case) * factor + shift)
    )
    result = verify_again()
    assert not result.passed
    assert with_outcome(result, "fail") == {name}
    outcomes = result.checks.loc[result.checks["name"] == name, "outcome"]
    # Lemma 5 is tight at depth 1 only, and stays true further on.
    assert (outcomes[: 1 if name == "Lemma 5" else None] == "fail").all()


@pytest.mark.parametrize("factor", [1.5, 1 / 1.5])
def test_a_broken_mixture_fails(two_classes, monkeypatch, factor):
    right = Limit.mixture
    monkeypatch.setattr(
        Limit, "mixture", lambda *given: Mixture(right(*given).weights, factor * right(*given).variances)
    )
    assert with_outcome(verify(two_classes(20, 1000), **QUICK), "fail") == {"CLT"}


@pytest.mark.parametrize(
    ("formula", "part", "factor", "failures"),
    [
        (limit, "gap", 10, {"Theorem 1", "Limit constant"}),
        (limit, "noise_sq", 1.5, {"Lemma 9", "Limit constant"}),
        (moments, "signal", 1.5, {"Exact signal"}),
    ],
)
def test_a_wrong_formula_fails_where_the_limit_is_far_off(monkeypatch, formula, part, factor, failures):
    def wrong(*arguments):
        right = formula(*arguments)
        return replace(right, **{part: factor * getattr(right, part)})

    monkeypatch.setattr(f"polyhop.theory.verification.experiments.{formula.__name__}", wrong)
    assert failures <= with_outcome(verify(CSBM.from_degree(500, 10, 0.62), **QUICK | {"depth": 2}), "fail")


def test_every_claim_passes_and_the_snr_grows_like_the_root_of_the_degree(verify_again):
    result = verify_again()
    checks = result.checks
    assert result.passed
    assert (checks["outcome"] == "pass").all()
    assert checks.loc[checks["name"] == "Theorem 4", "measurement"].to_numpy() == pytest.approx(0.5, abs=0.05)


def test_the_figures_go_on_the_callers_axes_or_into_a_file(verify_again, tmp_path):
    result, own = verify_again(), Figure()
    assert (
        plot_verification(result, "signal", axes=own.subplots(2), path=tmp_path / "new" / "signal.pdf") is own
    )
    measured = own.axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(measured, result.growth.query("depth == 1")["signal"])
    assert (tmp_path / "new" / "signal.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="3 Matplotlib Axes"):
        plot_verification(result, "clt", axes=own.axes)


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


def test_the_exact_moments_carry_a_slow_model_to_where_it_is_decided():
    result = verify(CSBM.from_degree(500, 10, 0.62), depth=2, graphs=10, max_nu=160)
    assert result.passed
    simulated, row = result.growth.iloc[-1], result.checks.query("name == 'Theorem 1' and depth == 2").iloc[0]
    assert simulated["signal"] / simulated["nu"] ** 2 > 1.1 * row["prediction"]
    assert row["nu"] > 10**6


def test_an_undecided_claim_does_not_pass(cli):
    outcome = cli(
        "verify", "--depth", 1, "--graphs", 10, "--max-nu", 80, "--n-nodes", 300, "--homophily", 0.5
    )
    assert outcome.code == 1
    assert "inconclusive" in outcome.out
    assert " fail" not in outcome.out


def test_the_exact_moments_are_checked_with_the_models_degree_weights():
    csbm = CSBM.from_degree(500, 10, 0.8, degree_exponent=2.5)
    result = verify(replace(csbm, degree_exponent=None, degree_weights=csbm.weights.per_node()), **QUICK)
    assert result.passed
    assert result.own[0].exact.degree_share > 0.1
    assert "equal degree weights" in result.notes[0]


def test_no_signal_is_not_applicable():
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
    outcome = cli("verify", *settings, "--report", "page.html", "--figures", "new", "-o", "checks.csv")
    assert outcome.code == 0
    assert all(name in outcome.out for name in CLAIMS)
    assert Path("page.html").read_text(encoding="utf-8").count("<svg") == 5
    assert [ElementTree.parse(path).getroot().get("role") for path in Path("new").glob("*.svg")] == [
        "img"
    ] * 5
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
