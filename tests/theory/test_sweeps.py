import json
import math
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from polyhop import CSBM, InputError, plot_sweep
from polyhop.theory import moments, monte_carlo, predicted_error, sweep

MODEL = CSBM.from_degree(10**6, 10, 0.8)
GRID = {"degrees": [2, 4, 8, 16, 32], "homophilies": [0.1, 0.3, 0.5, 0.7, 0.9]}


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
    assert "LDA error" in out
    assert (out.count("exact"), out.count("simulation")) == (2, 2)


@pytest.mark.parametrize(
    "text", ["{", "[1]", '{"sizes": [1]}', '{"model": {"size": 1}}', "[" * 10**5], ids=range(5)
)
def test_a_bad_model_file_is_named(cli, text):
    Path("bad.json").write_text(text)
    assert "bad.json does not hold a block model" in cli("theory", "--model", "bad.json").err


def test_noise_and_degree_spread_are_swept_as_the_constructor_takes_them():
    table = sweep(
        CSBM.from_degree(4000, 10, 0.8), 2, sigmas=[0.5, 3], degree_exponents=[math.inf, 2.5], error=True
    )
    assert len(table) == 4
    for row in table.itertuples():
        csbm = CSBM.from_degree(4000, 10, 0.8, sigma=row.sigma, degree_exponent=row.degree_exponent)
        result = moments(csbm, 2)
        assert (row.snr, row.degree_share) == pytest.approx((result.snr, result.degree_share))
        alone, error = (predicted_error(one, counted=True) for one in (moments(csbm, 0), result))
        assert (row.error, row.gain) == pytest.approx((error, alone - error), abs=1e-4)
        assert math.isnan(row.limit_snr) == (row.degree_exponent == 2.5)


@pytest.mark.parametrize("noise", [{"sigma": [1, 3]}, {"covariance": [[2, 1], [1, 4]]}, {"sigma": 0}])
def test_any_noise_is_scaled_to_the_swept_sigma(noise):
    assert sweep(replace(MODEL, **noise), 0, sigmas=[0.5, 2])["noise_sq"].tolist() == pytest.approx([0.5, 8])


def test_a_sweep_takes_several_operators_and_a_polynomial(two_classes):
    csbm, terms = two_classes(10, 500), [0.5, 0, 0.5]
    table = sweep(csbm, operator=["raw", "rw"], coefficients=terms, error=True)
    results = [moments(csbm, operator=name, coefficients=terms) for name in ("raw", "rw")]
    assert table["error"].tolist() == [predicted_error(result, counted=True) for result in results]
    assert (table[["snr_se", "error_se"]].to_numpy() > 0).tolist() == [[False, True], [True, True]]


def test_lines_show_the_table_and_differ_without_colour():
    table, figure = plot_sweep(MODEL, depths=[1, 2, 3], degrees=[2, 5, 10, 50])
    (axes,) = figure.axes
    assert (axes.get_xscale(), figure.get_figwidth()) == ("log", 3.4)
    for depth, line in zip([1, 2, 3], axes.lines, strict=True):
        assert line.get_label() == str(depth)
        np.testing.assert_allclose(
            line.get_xydata(), table[table["depth"] == depth][["degree", "error"]] * [1, 100]
        )
    assert (
        len({line.get_marker() for line in axes.lines})
        == len({line.get_linestyle() for line in axes.lines})
        == 3
    )


def test_the_map_hatches_where_the_best_depth_loses_to_the_features():
    table, figure = plot_sweep(MODEL, depths=range(3), **GRID)
    filled = figure.axes[0].collections[0]
    hatched = [path for path, hatch in zip(filled.get_paths(), filled.hatches, strict=True) if hatch]
    gains = table[table["depth"] > 0].groupby(["degree", "homophily"])["gain"].max()
    for point in (4, 0.5), (4, 0.3), (16, 0.5), (16, 0.3), (16, 0.7):
        assert (gains[point] < 0) == (sum(path.contains_point(point) for path in hatched) > 0)
    assert (filled.zmin, filled.zmax) == pytest.approx((100 * gains.min(), 100 * gains.max()))


def test_a_map_over_depth_has_a_cell_for_each_row():
    table, figure = plot_sweep(MODEL, "gain", kind="map", depths=[1, 2], homophilies=[0.5, 0.7, 0.9])
    cells, losing = figure.axes[0].collections
    np.testing.assert_allclose(cells.get_array().T.ravel(), 100 * table["gain"])
    assert losing.get_array().count() == (table["gain"] < 0).sum() > 0


def test_a_table_is_drawn_on_the_callers_axes_and_settings_stay():
    before, own = dict(matplotlib.rcParams), Figure()
    left, right = own.subplots(1, 2)
    table = sweep(MODEL, range(3))
    assert plot_sweep(table, ax=right).figure is own
    plot_sweep(table)
    assert (len(left.lines), right.lines[0].get_ydata().tolist()) == (0, table["snr"].tolist())
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("PNG", b"\x89PNG")])
def test_a_figure_is_saved_in_a_new_folder_with_the_same_bytes_each_time(tmp_path, suffix, start):
    paths = [tmp_path / "new" / "deeper" / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        plot_sweep(MODEL, depths=[0, 1], path=path)
    assert paths[0].read_bytes().startswith(start)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert b"Type3" not in paths[0].read_bytes()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depths": 2}, "this sweep has none"),
        (GRID | {"sigmas": [1, 2]}, "has degree, homophily, sigma, depth"),
        ({"kind": "map"}, "A map needs two"),
        ({"value": "rho"}, "value must be one of"),
        ({"value": "gain", "error": False}, "error=True"),
        ({"degrees": [5, 1e9]}, "needs an edge probability"),
        ({"degrees": range(1, 400), "homophilies": np.linspace(0, 1, 400)}, "up to 100,000 rows"),
        ({"path": "out/map.jpg"}, r"\.pdf, \.svg or \.png"),
        ({"ax": "left"}, "Matplotlib Axes"),
        ({"source": pd.DataFrame({"snr": [1]})}, "a table from theory.sweep"),
    ],
)
def test_what_cannot_be_drawn_is_refused_and_leaves_nothing(tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        plot_sweep(**{"source": MODEL, "path": "out/map.pdf"} | settings)
    assert not list(tmp_path.iterdir())


def test_one_command_gives_a_table_and_a_figure_in_a_new_folder(cli):
    swept = "--depths", 2, "--degree-exponents", "inf,3", "--operator", "raw,gcn", "--n-nodes", 500
    outcome = cli("theory", *swept, "-o", "paper/hubs.csv", "--figure", "paper/hubs.svg")
    assert outcome.code == 0
    assert "from degrees" in outcome.out
    assert pd.read_csv("paper/hubs.csv")["method"].tolist() == ["contraction", "simulation"] * 2
    assert {"gcn", "degree exponent"} <= {node.text for node in ElementTree.parse("paper/hubs.svg").iter()}


def test_the_command_takes_an_exponent_and_a_polynomial(cli):
    out = cli("theory", "--n-nodes", "1e9", "--degree-exponent", 2.5, "--coefficients", "1,0.1", "--json").out
    expected = moments(CSBM.from_degree(10**9, 10, 0.8, degree_exponent=2.5), coefficients=[1, 0.1])
    assert [row["degree_share"] for row in json.loads(out)["rows"]] == [expected.degree_share]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--depth 2 --depths 1,2", "only one of"),
        ("--depths 2 --figure out/a.pdf", "this sweep has none"),
        ("--figure out/a.gif", ".pdf, .svg or .png"),
        ("--plot gain", "--figure"),
        ("--plot gain --no-error --figure out/a.pdf", "--no-error"),
        ("--sigmas 1,-1 --figure out/a.pdf", "sigma must be"),
        ("--operator raw,gnc", "operator must be one of"),
        ("--degree-exponent 2.5 --assumptions", "equal weight"),
    ],
)
def test_bad_options_name_the_cause_and_write_nothing(cli, arguments, message):
    outcome = cli("theory", "-o", "out/table.csv", *arguments.split())
    assert outcome.code == 1
    assert message in outcome.err
    assert not Path("out").exists()
