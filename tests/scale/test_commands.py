"""`polyhop propagate`, and the estimators and `polyhop predict` on features that stay in their file."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import polyhop as ph
from polyhop.scale import sources

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def path_tables(here):
    (here / "edges.csv").write_text("source,target\na,b\nb,007\n")
    (here / "nodes.csv").write_text("name,x,gap,team,y\n007,4,5,u,p\na,1,1,u,q\nb,2,,v,\n")
    return "propagate", "edges.csv", "--nodes", "nodes.csv", "--label", "y"


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_table_is_encoded_and_propagated_without_scaling(cli, path_tables, out):
    done = cli(*path_tables, "--depth", 1, "--operator", "raw", "-o", out)
    assert done.code == 0, done.err
    table = pd.read_csv(out, dtype={"name": str}) if out == "out.csv" else pd.read_parquet(out)
    assert table.to_dict("list") == {
        "name": ["007", "a", "b"],
        "x": [2, 2, 5],
        "gap": [3, 3, 6],
        "gap_missing": [1, 1, 0],
        "team=u": [0, 0, 2],
        "team=v": [1, 1, 0],
    }
    assert all(words in done.out for words in ("3 nodes", "1 raw hop", "gaps of 1 column", "by 5 columns"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], [2.513747, 1.763747, 2.589923]),
        (["--depth", 1, "--operator", "raw", "--self-loops"], [6, 3, 7]),
        (["--depth", 1, "--no-self-loops"], [1.414214, 1.414214, 3.535534]),
        (["--coefficients", "1,-0.5", "--operator", "raw"], [3, 0, -0.5]),
        (["--depth", 1, "--operator", "rw", "--directed"], [0, 2, 4]),
        (["--depth", 1, "--operator", "rw", "--directed", "--direction", "in"], [2, 0, 1]),
    ],
)
def test_the_options_choose_the_polynomial(cli, path_tables, options, expected):
    assert cli(*path_tables, *options, "-o", "out.npy").code == 0
    assert np.load("out.npy")[:, 0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--depth", 1, "--coefficients", "1,2"], "not both"),
        (["--coefficients", "1;2"], "--coefficients takes numbers"),
        (["--depth", -1], "depth must be"),
        (["--operator", "gat"], "--operator must be one of"),
        (["--memory", "much"], "memory must be a size"),
        (["--memory", "10MB"], "but the limit is 10MB"),
        (["--device", "tpu"], "device must be"),
        (["-o", "out.xyz"], "Cannot tell how to write"),
        (["-o", "nodes.csv"], "is an input"),
        (["-o", "absent/out.npy"], "does not exist"),
        (["--ignore", "x", "--ignore", "gap", "--ignore", "team"], "no features"),
    ],
)
def test_a_bad_option_gives_one_message_and_no_file(cli, path_tables, options, message, here):
    done = cli(*path_tables, "-o", "out.npy", *options)
    assert (done.code, done.err.count("Error")) == (1, 1)
    assert message in done.err
    assert len(list(here.iterdir())) == 2


def test_sparse_features_come_back_sparse(cli, ring):
    sp.save_npz("ring.npz", ring(5000))
    sp.save_npz("X.npz", sp.eye_array(5000, format="csr"))
    assert cli("propagate", "ring.npz", "--nodes", "X.npz", "--operator", "rw", "-o", "H.npz").code == 0
    assert (sp.load_npz("H.npz").nnz, sp.load_npz("H.npz")[0, 2]) == (15_000, 0.25)


@pytest.fixture
def labeled(graph, X):
    """Features that need scaling and have a gap, and labels that two hops of them explain."""
    y = ph.propagate(graph, X)[:, :3].argmax(axis=1)
    y[np.random.default_rng(0).random(len(y)) < 0.7] = -1
    X = 3 * X + 10
    X[5, 4] = np.nan
    return X, y


@pytest.fixture
def tables(graph, labeled):
    X, y = labeled
    edges = sp.triu(graph.to_scipy()).tocoo()
    pd.DataFrame({"source": edges.row, "target": edges.col}).to_parquet("edges.parquet")
    nodes = pd.DataFrame(X).add_prefix("f").assign(id=np.arange(len(X)), y=np.array(["a", "b", "c", None])[y])
    nodes.sample(frac=1, random_state=0).to_parquet("nodes.parquet", index=False)
    return "edges.parquet", "--nodes", "nodes.parquet", "--label", "y"


@pytest.mark.parametrize("command", [["propagate"], ["predict", "--model", "linear"], ["predict"]])
def test_a_large_node_table_is_streamed_to_the_same_result(
    cli, tables, command, narrow, computed, monkeypatch
):
    assert cli(*command, *tables, "-o", "whole.csv").code == 0
    assert not computed.count
    monkeypatch.setattr(sources, "LARGE", 0)
    done = cli(*command, *tables, "-o", "streamed.parquet")
    assert done.code == 0, done.err
    whole, streamed = pd.read_csv("whole.csv"), pd.read_parquet("streamed.parquet")
    assert list(whole) == list(streamed)
    np.testing.assert_allclose(
        streamed[whole.select_dtypes("number").columns], whole.select_dtypes("number"), atol=1e-4
    )
    assert computed.count or command == ["predict"]


def test_a_model_fitted_on_a_whole_table_applies_to_a_streamed_one(cli, tables, monkeypatch):
    assert cli("predict", *tables, "--model", "linear", "-o", "fit.parquet", "--save", "model.npz").code == 0
    table = pd.read_parquet("nodes.parquet")
    table[table.columns[::-1]].to_parquet("nodes.parquet")
    monkeypatch.setattr(sources, "LARGE", 0)
    assert cli("apply", "model.npz", *tables, "-o", "applied.parquet").code == 0
    np.testing.assert_allclose(
        *(pd.read_parquet(f"{n}.parquet")["p_a"] for n in ("fit", "applied")), atol=1e-4
    )


@pytest.mark.parametrize("options", [{}, {"depth": 2, "operator": "raw"}, {"depth": 1, "head": "logistic"}])
def test_a_fit_on_a_file_equals_the_fit_in_memory(graph, labeled, narrow, computed, options):
    X, y = labeled
    np.save("X.npy", X)
    whole = ph.PolyGNN(**options).fit(X, y, graph=graph)
    streamed = ph.PolyGNN(**options, memory="100GB").fit("X.npy", y, graph=graph)
    assert computed.count
    assert streamed.description_ == whole.description_
    np.testing.assert_allclose(streamed.label_distributions_, whole.label_distributions_, atol=1e-4)


def test_a_fit_on_nine_hops_stays_within_the_budget(fresh):
    done = fresh(
        """
import numpy as np, polyhop as ph
n = 200_000
ring = ph.Graph.from_edges(np.arange(n), (np.arange(n) + 1) % n)
truth = np.arange(n) // 1000 % 2
X = np.random.default_rng(0).standard_normal((n, 64), np.float32)
X[:, 0] += 3 * truth
y = np.where(np.arange(n) % 100 == 50, truth, -1)
model = ph.PolyGNN(depth=8, operator="rw", memory="400MB").fit(X, y, graph=ring)
print(np.mean(model.transduction_ == truth))
"""
    )
    assert float(done.out) > 0.98, done.err
    assert done.peak <= 400e6


def test_the_command_stays_within_the_budget(fresh, ring):
    sp.save_npz("ring.npz", ring(200_000))
    np.save("X.npy", X := np.tile(np.arange(192, dtype=np.float32), (200_000, 1)))
    arguments = "propagate ring.npz --nodes X.npy --depth 8 --operator rw --memory 400MB -o H.npy".split()  # noqa: SIM905
    done = fresh(f"from polyhop.cli.app import main; main({arguments})")
    assert done.code == 0, done.err
    assert done.peak <= 400e6
    assert np.array_equal(np.load("H.npy"), X)
