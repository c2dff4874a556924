import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from polyhop import CSBM, InputError
from polyhop.theory import moments, monte_carlo, sweep


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_simulation_agrees_with_the_exact_moments(three_classes, depth):
    csbm = three_classes(30, 300)
    estimate, exact = monte_carlo(csbm, depth, graphs=200), moments(csbm, depth)
    for name in "signal", "noise_sq", "snr":
        assert abs(getattr(estimate, name) - getattr(exact, name)) < 4 * getattr(estimate, f"{name}_se")
    assert (np.abs(estimate.centers - exact.centers) < 4 * estimate.centers_se).all()


def test_standard_errors_match_the_spread_between_seeds(two_classes):
    runs = [monte_carlo(two_classes(15, 200), 2, "gcn", graphs=10, seed=seed) for seed in range(60)]
    for name in "signal", "noise_sq", "snr":
        claimed = np.mean([getattr(run, f"{name}_se") ** 2 for run in runs]) ** 0.5
        assert claimed == pytest.approx(np.std([getattr(run, name) for run in runs]), rel=0.3)


def test_a_polynomial_mixes_the_centers_of_its_powers(two_classes):
    csbm = two_classes(10, 1000)
    estimate = monte_carlo(csbm, coefficients=[3, -1, 0.5], graphs=50)
    expected = sum(c * moments(csbm, k).centers for k, c in enumerate([3, -1, 0.5]))
    assert (np.abs(estimate.centers - expected) < 4 * estimate.centers_se).all()


def test_constant_rows_have_no_snr():
    csbm = CSBM([20, 20], np.full((2, 2), 0.6), [3, 3], sigma=0)
    assert math.isnan(monte_carlo(csbm, 50, "rw", graphs=3).snr)


def test_a_simulation_too_large_or_too_small_is_refused(two_classes):
    with pytest.raises(InputError, match="GiB of memory"):
        monte_carlo(two_classes(1e5, 10**9))
    with pytest.raises(InputError, match="graphs"):
        monte_carlo(two_classes(5, 100), graphs=2)


def test_a_sweep_has_a_row_for_each_combination():
    csbm = CSBM.from_degree(10**6, 10, 0.8)
    table = sweep(csbm, [0, 2], [5, 50], [0.1, 0.5, 0.9], error=True)
    assert len(table) == 12
    assert table["exact"].all()
    row = table.set_index(["degree", "homophily", "depth"]).loc[(50, 0.1, 2)]
    assert row["snr"] == moments(csbm.rewired(50, 0.1), 2).snr
    assert 0 < row["error"] < 0.01


def test_a_sweep_simulates_normalised_operators(two_classes):
    csbm = two_classes(10, 500)
    table = sweep(csbm, [2, 1], operator="sym", graphs=5)
    assert table["method"].tolist() == ["simulation"] * 2
    assert table["snr"].tolist() == pytest.approx([monte_carlo(csbm, k, "sym", graphs=5).snr for k in (2, 1)])


def test_the_command_prints_the_snr_by_depth(cli):
    model = "--sizes", "1000,1000", "--connectivity", "0.03,0.01;0.01,0.03", "--centers", "1;-1"
    outcome = cli("theory", *model, "--depth", 6, "--assumptions", "-o", "snr.csv")
    assert all(text in outcome.out for text in ["4.495", "approximate", "(C3) undecided"])
    assert pd.read_csv("snr.csv")["exact"].tolist() == [True] * 6 + [False]


def test_the_command_prints_strict_json(cli):
    out = cli("theory", "--separation", 0, "--n-nodes", "1e9", "--depth", 1, "--assumptions", "--json").out
    record = json.loads(out, parse_constant=pytest.fail)
    assert record["rows"][1]["rho"] is None
    assert record["assumptions"]["conditions"]["C2"]["state"] == "fails"


def test_the_command_shows_standard_errors_for_a_simulation(cli):
    out = cli("theory", "--n-nodes", 300, "--operator", "gcn", "--degrees", "4,8", "--depth", 1).out
    assert "std. error" in out
    assert out.count("simulation") == 4


@pytest.mark.parametrize(
    "text", ["{", "[1]", '{"sizes": [1]}', '{"model": {"size": 1}}', "[" * 10**5], ids=range(5)
)
def test_a_bad_model_file_is_named(cli, text):
    Path("bad.json").write_text(text)
    assert "bad.json does not hold a block model" in cli("theory", "--model", "bad.json").err
