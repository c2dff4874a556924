import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polyhop as ph


def homophily(folder):
    edges, labels = pd.read_csv(f"{folder}/edges.csv"), pd.read_csv(f"{folder}/truth.csv")["label"].to_numpy()
    return np.mean(labels[edges["source"]] == labels[edges["target"]])


def test_a_new_model_in_the_same_folder_gives_a_new_graph(cli):
    for connectivity, expected in ("0.04,0.01;0.01,0.04", 0.8), ("0.01,0.04;0.04,0.01", 0.2):
        full = "--sizes", "500,500", "--connectivity", connectivity, "--centers", "1;-1"
        assert cli("simulate", "out", *full, "--seed", 0).code == 0
        assert homophily("out") == pytest.approx(expected, abs=0.02)


def test_replicates_differ_and_the_record_repeats_one(cli):
    cli("simulate", "a", "--n-nodes", 300)
    cli("simulate", "b", "--n-nodes", 300)
    assert Path("a/edges.csv").read_bytes() != Path("b/edges.csv").read_bytes()
    cli(
        "simulate",
        "c",
        "--model",
        "a/model.json",
        "--seed",
        json.loads(Path("a/model.json").read_text())["seed"],
    )
    for name in "edges.csv", "nodes.csv", "model.json":
        assert Path("a", name).read_bytes() == Path("c", name).read_bytes()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_tables_read_back_as_the_sample(cli, suffix):
    cli("simulate", "out", "--n-nodes", 600, "--degree", 3, "--classes", 3, "--seed", 5, "--format", suffix)
    drawn = ph.CSBM.from_degree(600, 3, 0.8, n_classes=3).sample(5)
    data = ph.read(f"out/edges.{suffix}", f"out/nodes.{suffix}", label="label")
    assert (data.graph.to_scipy() != drawn.graph.to_scipy()).nnz == 0
    np.testing.assert_allclose(data.features.to_numpy(), drawn.features, rtol=1e-6)
    known = pd.notna(data.labels)
    assert np.bincount(drawn.labels[known]).tolist() == [20, 20, 20]
    assert [int(label) for label in data.labels[known]] == drawn.labels[known].tolist()


def test_predict_takes_the_tables_as_they_are(cli):
    cli("simulate", "out", "--n-nodes", 1000, "--seed", 0)
    tables = "out/edges.csv", "--nodes", "out/nodes.csv", "--label", "label"
    assert cli("predict", *tables, "--model", "linear", "-o", "guess.csv").code == 0
    assert (pd.read_csv("guess.csv")["prediction"] == pd.read_csv("out/truth.csv")["label"]).mean() > 0.8


def test_the_record_holds_every_derived_parameter(cli):
    cli("simulate", "out", "--phi", 0.5, "--n-nodes", 500, "--features", 200, "--degree", 5, "--seed", 7)
    record = json.loads(Path("out/model.json").read_text())
    assert record["seed"] == 7
    expected = {"phi": 0.5, "epsilon": 3.25, "degree": 5, "seed": 0}
    expected |= {"lambda": 1.457738, "mu": 2.304886, "c_in": 8.259601, "c_out": 1.740399}
    assert record["model"]["origin"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "model", ["--n-nodes 4000", "--n-nodes 4000 --phi 0.5", "--sizes 4000 --connectivity 0.0025 --centers 1"]
)
def test_an_exponent_gives_hubs_and_the_truth_has_their_weights(cli, model):
    assert "hubs up to" in cli("simulate", "out", *model.split(), "--degree-exponent", 2.5, "--seed", 0).out
    degrees = np.bincount(pd.read_csv("out/edges.csv").to_numpy().ravel(), minlength=4000)
    assert degrees.max() > 100
    assert np.corrcoef(degrees, pd.read_csv("out/truth.csv")["degree_weight"])[0, 1] > 0.95
    assert json.loads(Path("out/model.json").read_text())["model"]["degree_exponent"] == 2.5


def test_tables_from_elsewhere_are_never_replaced(cli):
    Path("edges.csv").write_text("mine")
    assert "Name another folder" in cli("simulate", ".").err
    assert Path("edges.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--phi 1 --degree 4", "c_out negative"),
        ("--phi 0.5 --homophily 0.3", "--phi and --homophily"),
        ("--epsilon 2", "Give --phi"),
        ("--sizes 5,5", "Give all three"),
        ("--sizes 5,5 --connectivity 1,0;1,1 --centers 1;2", "symmetric"),
        ("--sizes 5,x --connectivity 1,0;0,1 --centers 1;2", "--sizes takes numbers"),
        ("--n-nodes 1e9 --degree 1000", "GiB of memory"),
        ("--degree-exponent 1", "degree_exponent must be a number from 1.5 up"),
        ("--labeled 10", "from 0 to 1"),
        ("--seed -1", "seed"),
        ("--model missing.json", "missing.json"),
    ],
)
def test_bad_options_name_the_cause_and_write_nothing(cli, arguments, message):
    outcome = cli("simulate", "out", *arguments.split())
    assert outcome.code == 1
    assert message in outcome.err
    assert not Path("out").exists()
