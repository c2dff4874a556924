import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polyhop as ph
from polyhop.cli.example import example_tables

JOB = "calls.csv", "--nodes", "accounts.csv", "--label", "segment"
MODELS = pytest.mark.parametrize("model", ["auto", "linear"])


@pytest.fixture
def accounts(cli):
    tables = example_tables()
    calls = tables["calls"][["caller", "callee"]].drop_duplicates()
    accounts = tables["accounts"].sample(frac=1, random_state=0, ignore_index=True)
    calls.to_csv("calls.csv", index=False)
    accounts.to_csv("accounts.csv", index=False)
    return accounts


def predicted(cli, *arguments):
    outcome = cli(*arguments)
    assert outcome.code == 0, outcome.err
    return pd.read_csv("predictions.csv"), outcome.out


@MODELS
def test_one_row_per_node_in_the_order_of_the_table(cli, accounts, model):
    table, summary = predicted(cli, "predict", *JOB, "--model", model)
    classes = ["business", "family", "retired", "student"]
    assert list(table) == ["account", "prediction", "confidence", "known_label", *(f"p_{c}" for c in classes)]
    assert table.account.tolist() == accounts.account.tolist()
    assert table.known_label.equals(accounts.segment)
    probabilities = table.filter(regex="^p_").to_numpy()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(table.confidence, probabilities.max(axis=1))
    assert table.prediction.tolist() == [classes[code] for code in probabilities.argmax(axis=1)]
    for fact in "3,000 nodes", "isolated node", "both directions", "95% interval":
        assert fact in summary


@MODELS
def test_a_saved_model_repeats_its_predictions_and_its_way_of_reading(cli, accounts, model):
    first, _ = predicted(cli, "predict", *JOB, "--model", model, "--directed", "--save", "model.npz")
    accounts[accounts.columns[::-1]].to_csv("accounts.csv", index=False)
    again, summary = predicted(cli, "apply", "model.npz", *JOB)
    pd.testing.assert_frame_equal(again.filter(regex="^p_"), first.filter(regex="^p_"), atol=1e-4)
    assert " directed edges" in summary


@MODELS
def test_a_saved_model_takes_new_nodes_and_categories_without_labels(cli, accounts, model):
    predicted(cli, "predict", *JOB, "--model", model, "--save", "model.npz")
    newcomer = accounts.iloc[[0]].assign(account="new", plan="unheard of")
    pd.concat([accounts, newcomer]).drop(columns="segment").to_csv("accounts.csv", index=False)
    table, _ = predicted(cli, "apply", "model.npz", *JOB[:3])
    assert table.account.iloc[-1] == "new"
    assert table.confidence.between(0.25, 1).all()
    assert (table.prediction[:-1] == accounts.segment).sum() > 0.7 * accounts.segment.count()


@MODELS
def test_test_rows_are_scored_and_reach_no_prediction(cli, accounts, model):
    accounts["part"] = np.resize(["train", "train", "validation", "test"], len(accounts))
    tested = (accounts.part == "test") & accounts.segment.notna()
    results = []
    for labels in accounts.segment, accounts.segment.mask(tested, "unseen class"):
        accounts.assign(segment=labels).to_csv("accounts.csv", index=False)
        results.append(predicted(cli, "predict", *JOB, "--split", "part", "--model", model))
    (table, summary), (changed, changed_summary) = results
    pd.testing.assert_frame_equal(table.drop(columns="known_label"), changed.drop(columns="known_label"))
    assert f"Test    accuracy {(table.prediction == accounts.segment)[tested].mean():.1%}" in summary
    assert "Test    accuracy 0.0%" in changed_summary


@MODELS
def test_a_known_label_stands_apart_from_the_guess(cli, model):
    Path("edges.csv").write_text("a,b\n" + "".join(f"hub,leaf{k}\n" for k in range(9)))
    Path("nodes.csv").write_text(
        "id,x,y\nhub,0,A\n" + "".join(f"leaf{k},0,B\n" for k in range(9)) + "lone,0,\n"
    )
    table, summary = predicted(
        cli, "predict", "edges.csv", "--nodes", "nodes.csv", "--label", "y", "--model", model
    )
    assert (table.known_label[0], table.prediction.iloc[-1]) == ("A", "B")
    assert "1 isolated node," in summary


def test_nodes_that_no_evidence_reaches_are_flagged(cli):
    Path("edges.csv").write_text("source,target\na,b\nc,d\ne,f\n")
    Path("nodes.csv").write_text("id,y\na,p\nb,\nc,q\nd,\ne,\nf,\n")
    job = "edges.csv", "--nodes", "nodes.csv", "--label", "y"
    for command in ("predict", *job, "--save", "model.npz"), ("apply", "model.npz", *job):
        table, summary = predicted(cli, *command)
        assert table.unreached[[1, 3, 4, 5]].tolist() == [False, False, True, True]
        assert "No feature or label reaches" in summary


def test_a_file_rewritten_in_place_is_read_again(cli, accounts):
    first, _ = predicted(cli, "predict", *JOB, "--model", "linear")
    calls = pd.read_csv("calls.csv")
    calls.assign(callee=np.roll(calls.callee, 1)).to_csv("calls.csv", index=False)
    second, _ = predicted(cli, "predict", *JOB, "--model", "linear")
    assert (first.prediction != second.prediction).mean() > 0.2


def test_the_report_comes_with_the_predictions(cli, accounts):
    predicted(cli, "predict", *JOB, "--report", "report.html")
    assert "helps" in Path("report.html").read_text(encoding="utf-8")


NODES = "id,x,y\na,1,p\nb,2,q\nc,4,\n"


@pytest.mark.parametrize(
    ("edges", "nodes", "extra", "message"),
    [
        (None, NODES, [], "edges.csv"),
        ("a,b\n", NODES.replace("y", "z"), [], "'y'"),
        ("a,b\n", NODES + "a,3,p\n", [], "'a'"),
        ("a,b\nb,zz\n", NODES, [], "'zz'"),
        ("a,b,-3\nb,c,1\n", NODES, [], "-3"),
        ("a,b,NaN\nb,c,1\n", NODES, [], "weight"),
        ("a,b\n", NODES.replace("q", "p"), [], "one class"),
        ("a,b\n", NODES.replace("q", "").replace("p", ""), [], "label"),
        ("a,b\n", NODES, ["-o", "nodes.csv"], "is an input"),
        ("a,b\n", NODES, ["--save", "predictions.csv"], "two outputs"),
        ("a,b\n", NODES, ["-o", "missing/out.csv"], "does not exist"),
        ("a,b\n", NODES, ["--depth", "2"], "--model linear"),
        ("a,b\n", NODES, ["--model", "linear", "--depth", "-1"], "depth must be"),
    ],
)
def test_bad_input_gives_one_message_and_changes_nothing(cli, edges, nodes, extra, message):
    if edges:
        Path("edges.csv").write_text("source,target" + ",weight" * ("b,c,1" in edges) + "\n" + edges)
    Path("nodes.csv").write_text(nodes)
    Path("predictions.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = cli("predict", "edges.csv", "--nodes", "nodes.csv", "--label", "y", *extra)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_names_cannot_drive_the_terminal(cli):
    Path("edges.csv").write_text("source,target\na,b\n")
    Path("nodes.csv").write_text(NODES.replace("x", "[red]\x1b[2J"))
    _, summary = predicted(cli, "predict", "edges.csv", "--nodes", "nodes.csv", "--label", "y")
    assert "[red]" in summary
    assert "\x1b" not in summary


def test_the_demo_prints_a_command_that_repeats_it_and_keeps_edited_tables(cli):
    command = cli("demo").out.splitlines()[0].split()[2:]
    first = Path(command[-1]).read_bytes()
    assert cli(*command).code == 0
    assert Path(command[-1]).read_bytes() == first
    calls = Path("polyhop-demo/calls.csv")
    calls.write_text(edited := "".join(calls.read_text().splitlines(keepends=True)[:-5]))
    assert cli("demo").code == 0
    assert calls.read_text() == edited


def test_help_imports_no_numerics():
    code = "import sys, polyhop.cli.app; print({'numpy', 'pandas', 'numba', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_every_public_name_exists():
    assert all(getattr(ph, name).__doc__ for name in ph.__all__)


@MODELS
def test_public_tables(cli, public_data, model):
    cora, twitch = public_data / "tables/cora", public_data / "tables/twitch"
    job = cora / "edges.csv", "--nodes", cora / "nodes.csv.gz", "--label", "topic"
    table, _ = predicted(cli, "predict", *job, "--model", model)
    answers = pd.read_csv(cora / "test_labels.csv").merge(table, on="id")
    assert len(answers) == 1000
    assert (answers.topic == answers.prediction).mean() >= 0.84

    job = twitch / "musae_ENGB_edges.csv", "--nodes", twitch / "musae_ENGB_target.csv", "--label", "mature"
    table, _ = predicted(cli, "predict", *job, "--model", model)
    assert table.new_id.equals(pd.read_csv(job[2]).new_id)


RELEASED = Path(__file__).parents[1] / "models" / "fixtures" / "format1"


@pytest.mark.parametrize(
    ("name", "inputs"), pd.read_csv(RELEASED / "models.tsv", sep="\t").to_numpy().tolist()
)
def test_released_models_repeat_their_predictions_also_when_saved_again(cli, name, inputs):
    job = [RELEASED / word if "." in word else word for word in inputs.split()]
    ph.load(RELEASED / f"{name}.polyhop").save("again.polyhop")
    for model in RELEASED / f"{name}.polyhop", "again.polyhop":
        table, summary = predicted(cli, "apply", model, *job)
        np.testing.assert_allclose(
            table.filter(regex="^p_"), pd.read_csv(RELEASED / f"{name}.csv"), atol=2e-4
        )
        assert (" directed" in summary) == ("directed" in name)


@pytest.fixture
def towns(cli):
    """A ring of 600 towns, with a price and two tags that vary smoothly along it."""
    k, rng = np.arange(600), np.random.default_rng(0)
    pd.DataFrame({"source": np.r_[k, k], "target": np.r_[k + 1, k + 2] % 600}).to_csv(
        "roads.csv", index=False
    )
    size = rng.normal(size=600)
    table = pd.DataFrame(
        {
            "id": k,
            "size": size,
            "price": (900 + 200 * np.sin(k / 20) + 50 * size + rng.normal(0, 10, 600)).round(2),
        }
    )
    table = table.assign(
        coast=k // 50 % 2, hills=k // 75 % 2, part=rng.choice(["train", "train", "test"], 600)
    )
    table.to_csv("towns.csv", index=False)
    return table


@MODELS
def test_numbers_are_predicted_with_intervals_saved_and_tested(cli, towns, model):
    job = "roads.csv", "--nodes", "towns.csv"
    options = "--label", "price", "--split", "part", "--model", model, "--save", "model", "--report", "r.html"
    table, summary = predicted(cli, "predict", *job, *options)
    assert list(table) == ["id", "prediction", "low", "high", "known_label"]
    assert "read as numbers" in summary
    tested, errors = towns.part == "test", (table.prediction - towns.price)[towns.part == "test"]
    r2 = 1 - (errors**2).mean() / towns.price[tested].var(ddof=0)
    assert f"Test    R² {r2:.3f}" in summary
    assert r2 > (0.98 if model == "auto" else 0.05)
    assert towns.price.between(table.low, table.high)[tested].mean() == pytest.approx(0.9, abs=0.07)
    pd.testing.assert_frame_equal(predicted(cli, "apply", "model", *job)[0], table)
    assert "R²" in Path("r.html").read_text(encoding="utf-8")


@MODELS
def test_tags_are_predicted_saved_and_tested(cli, towns, model):
    job = "roads.csv", "--nodes", "towns.csv"
    options = (
        "--label",
        "coast",
        "--label",
        "hills",
        "--split",
        "part",
        "--ignore",
        "price",
        "--ignore",
        "size",
    )
    table, summary = predicted(
        cli, "predict", *job, *options, "--model", model, "--save", "m", "--report", "r.html"
    )
    assert list(table) == ["id", "prediction", "known_label", "p_coast", "p_hills"]
    assert table.known_label[[50, 75]].tolist() == ["coast", "coast|hills"]
    assert (table.prediction.fillna("") == table.known_label.fillna("")).mean() > 0.9
    assert "Test    average precision 0.9" in summary or "Test    average precision 1.0" in summary
    pd.testing.assert_frame_equal(predicted(cli, "apply", "m", *job)[0], table)


def test_settings_for_classes_are_refused_for_numbers(cli, towns):
    outcome = cli("predict", "roads.csv", "--nodes", "towns.csv", "--label", "price", "--metric", "roc_auc")
    assert (outcome.code, "--metric is for classes" in outcome.err) == (1, True)


@pytest.mark.parametrize(("labels", "metric"), [(["price"], "R²"), (["coast", "hills"], "average precision")])
def test_numbers_and_tags_are_diagnosed(cli, towns, labels, metric):
    named = [word for label in labels for word in ("--label", label)]
    outcome = cli(
        "diagnose", "roads.csv", "--nodes", "towns.csv", *named, "--max-depth", 1, "--report", "r.html"
    )
    assert outcome.out.startswith("The graph helps.")
    assert f"held-out {metric} is" in outcome.out
    assert "neighbours' correlation" in outcome.out
