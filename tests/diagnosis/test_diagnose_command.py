import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ARGUMENTS = "diagnose", "edges.csv", "--nodes", "nodes.csv", "--label", "kind"


@pytest.fixture
def nodes(cli, draw):
    graph, X, y = draw(0.06, 0.01, sizes=(200, 200))
    edges = graph.to_scipy().tocoo()
    pd.DataFrame({"source": edges.row, "target": edges.col}).to_csv("edges.csv", index=False)
    table = pd.DataFrame({"id": graph.nodes, "x": X[:, 0], "kind": np.array(["cat", "dog", ""])[y]})
    table.to_csv("nodes.csv", index=False)
    return table


def test_the_verdict_comes_first(cli, nodes):
    outcome = cli(*ARGUMENTS)
    assert outcome.code == 0
    assert outcome.out.startswith("The graph helps.")
    assert all(word in outcome.out for word in ["feature-borne", "adjusted homophily", "block model"])
    assert "what if" not in outcome.out
    assert "extrapolated" in cli(*ARGUMENTS, "--what-if").out


def test_json_is_all_that_goes_to_standard_output(cli, nodes):
    record = json.loads(cli(*ARGUMENTS, "--json", "--max-depth", 2, "--report", "report.html").out)
    assert (record["verdict"], record["classes"], len(record["snr"])) == ("helps", ["cat", "dog"], 3)
    assert record["what_if"][-1]["extrapolated"]
    assert "The graph helps." in Path("report.html").read_text(encoding="utf-8")


def test_test_labels_are_hidden(cli, nodes):
    nodes["part"] = np.where(nodes["id"] % 3, "train", "test")
    outputs = []
    for kinds in nodes["kind"], nodes["kind"].where(nodes["part"] == "train", "cat"):
        nodes.assign(kind=kinds).to_csv("nodes.csv", index=False)
        outputs.append(json.loads(cli(*ARGUMENTS, "--split", "part", "--json").out))
    assert outputs[0] == outputs[1]


def test_names_cannot_drive_the_terminal(cli, nodes):
    nodes.assign(**{"\x1b[2J[red]": nodes["kind"]}).to_csv("nodes.csv", index=False)
    outcome = cli(*ARGUMENTS)
    assert "[red]' copies the label" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(ARGUMENTS[:2], "needs labels"), ((*ARGUMENTS, "--report", "nodes.csv"), "is an input")],
)
def test_mistakes_give_a_message(cli, nodes, arguments, message):
    outcome = cli(*arguments)
    assert outcome.code == 1
    assert message in outcome.err
