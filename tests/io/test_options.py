"""The reading options that the commands share."""

import inspect
from dataclasses import fields
from pathlib import Path
from typing import Annotated

import pytest
import typer

import polyhop as ph
from polyhop.cli.reading import Inputs, reads_inputs


def parse(*arguments):
    app, calls = typer.Typer(), []

    @app.command()
    @reads_inputs
    def command(model: Path, inputs: Inputs, depth: Annotated[int, typer.Option()] = 2):
        calls.append((model, inputs, depth))

    app(list(map(str, arguments)), standalone_mode=False)
    return calls[0]


def test_a_command_takes_them_beside_its_own(file):
    edges, nodes = file("e.csv", "a,b,-1\nb,c,1\n"), file("n.csv", "id,x,z,y\na,1,1,?\nb,2,1,p\nc,1,1,q\n")
    options = "--label y --unweighted --directed --unlabeled ? --type x=category --ignore z --depth 3"
    model, inputs, depth = parse("m.npz", edges, "--nodes", nodes, *options.split())
    assert (model, depth, inputs.paths) == (Path("m.npz"), 3, [edges, nodes])
    data = inputs.read()
    assert (data.graph.directed, data.labels.tolist()) == (True, [None, "p", "q"])
    assert data.features.dtypes.astype(str).to_dict() == {"x": "category"}
    assert any("--edges-header changes that" in note for note in data.notes)


def test_errors_name_options_as_they_are_typed(file):
    with pytest.raises(ph.InputError, match="--unknown drop or --unknown add"):
        parse("m", file("e.csv", "from,to\na,b\n"), "--nodes", file("n.csv", "id\na\n"))[1].read()


def test_every_guess_can_be_overridden_from_the_command_line():
    settings = set(inspect.signature(ph.read).parameters)
    assert settings - {field.name for field in fields(Inputs)} == {"columns", "classes", "plan"}
