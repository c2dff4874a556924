"""What `predict` and `apply` have in common: the labels a model may see, the output table, the summary."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import typer

from polyhop.cli.terminal import console, say
from polyhop.errors import InputError

if TYPE_CHECKING:
    from polyhop.dataset import Dataset
    from polyhop.models.base import NodeClassifier
    from polyhop.types import Array

Output = Annotated[
    Path, typer.Option("--out", "-o", metavar="FILE", help="The predictions: .csv, .tsv or .parquet.")
]
DEFAULT_OUTPUT = Path("predictions.csv")
MARGIN = 8


def check_task(data: Dataset) -> None:
    """Refuse labels that the estimators cannot learn."""
    if data.task not in (None, "class"):
        kind = "numbers" if data.task == "number" else data.task
        raise InputError(
            f"The labels are {kind}, and this command takes classes. --task class reads them so."
        )


def labels_in(data: Dataset, *parts: str) -> Array | None:
    """The labels as objects, with None for no label; given a split, those of the named parts alone."""
    import numpy as np

    if data.labels is None:
        return None
    check_task(data)
    labels: Array = data.labels.astype(object)
    if data.labels.dtype.kind == "i":
        labels[data.labels == -1] = None
    if parts and data.split is not None:
        labels[~np.isin(data.split, parts)] = None
    return labels


def write_predictions(
    data: Dataset, model: NodeClassifier, probabilities: Array, unreached: Array | None, path: Path
) -> Iterable[str]:
    """Write one row per node, and return notes on what was flagged or changed."""
    import numpy as np
    import pandas as pd

    from polyhop.io import write_table
    from polyhop.tables.wording import counted

    codes = model._decide(probabilities)
    table = pd.DataFrame(probabilities, columns=[f"p_{label}" for label in model.classes_], copy=False)
    table.insert(0, "prediction", model.classes_[codes])
    table.insert(1, "confidence", probabilities[np.arange(len(codes)), codes])
    table.insert(2, "known_label", labels_in(data))
    ids = data.graph.nodes if data.listed is None else data.listed
    table, notes = table.iloc[: len(ids)], []
    if unreached is not None and (unreached := unreached[: len(ids)]).any():
        table = table.assign(unreached=unreached)
        count = counted(int(unreached.sum()), "node")
        notes.append(f"No feature or label reaches {count}: the column 'unreached' marks these guesses.")
    # The fixed names come first: an id column that shares one of them is the one to be renamed.
    table.index = pd.Index(ids, name=data.id_column + "_id" * (data.id_column in table))
    return [*notes, *write_table(table, path)]


def tell(topic: str, *sentences: str) -> None:
    """Print a topic of the summary, with a line for each sentence."""
    screen = console()
    for at, sentence in enumerate(sentences):
        lead = ("" if at else topic).ljust(MARGIN)
        if screen.is_terminal:
            say(fill(sentence, screen.width, initial_indent=lead, subsequent_indent=" " * (MARGIN + 2)))
        else:
            say(lead + sentence)


def tell_inputs(data: Dataset) -> None:
    """Say what was read, guessed and merged."""
    import pandas as pd

    from polyhop.tables.wording import counted

    graph, labels = data.graph, labels_in(data) if data.task == "class" else data.labels
    kind = ("directed" if graph.directed else "undirected") + " weighted" * graph.weighted
    facts = [counted(graph.n_nodes, "node"), counted(graph.n_edges, f"{kind} edge")]
    if data.listed is not None:
        facts[0] += f" ({graph.n_nodes - len(data.listed):,} of them only link the others)"
    if isolated := int(graph.isolated.sum()):
        facts.append(counted(isolated, "isolated node"))
    facts.append(
        "no features" if data.features is None else counted(data.features.shape[1], "feature column")
    )
    if labels is not None:
        facts.append(counted(int(pd.DataFrame(labels).notna().any(axis=1).sum()), "known label"))
    tell("Read", ", ".join(facts), *data.notes)


def tell_test_score(data: Dataset, model: NodeClassifier, probabilities: Array) -> None:
    """Score the labeled test rows of a split, which the model has not seen."""
    import numpy as np

    from polyhop.models.labels import encode_labels
    from polyhop.models.scores import estimate

    if data.split is None or data.labels is None:
        return
    classes = model.classes_
    truth = encode_labels(labels_in(data, "test"), data.graph, None, classes, unknown=len(classes))
    if len(rows := truth.rows):
        codes, held = truth.codes[rows], probabilities[rows]
        predicted = model._decide(held)
        if codes.max() == len(classes):  # A class that only test rows have was given no probability.
            held = np.pad(held, ((0, 0), (0, 1)))
        score = estimate(model.estimate_.metric, codes, held, predicted=predicted)
        tell("Test", f"{score} on {len(rows):,} test rows")
