"""What `predict` and `apply` have in common: the output table and the summary."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polyhop.cli.terminal import console, say

if TYPE_CHECKING:
    import pandas as pd

    from polyhop.dataset import Dataset
    from polyhop.types import Array

Output = Annotated[
    Path, typer.Option("--out", "-o", metavar="FILE", help="The predictions: .csv, .tsv or .parquet.")
]
Time = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Learn from older labels only; '' for never. Default: if a date parts them."
    ),
]
DEFAULT_OUTPUT = Path("predictions.csv")
MARGIN = 8


def time_setting(time: str | None) -> dict[str, Any]:
    """`--time` as the estimators take it."""
    return {} if time is None else {"time": time or None}


def write_predictions(data: Dataset, model: Any, table: pd.DataFrame, path: Path) -> Iterable[str]:
    """Write `table` with all the known labels, and return notes on what was flagged or changed."""
    import pandas as pd

    from polyhop.io import write_table
    from polyhop.tables.wording import counted

    known, table = data.labels_in(), table.drop(columns="known_label", errors="ignore").reset_index(drop=True)
    if model.task_ == "tags" and known is not None:
        known = pd.Series(model._joined(known.to_numpy() == 1)).where(known.notna().to_numpy().any(axis=1))
    known = known.iloc[:, 0].to_numpy() if isinstance(known, pd.DataFrame) else known
    table.insert(model._label_place, "known_label", known)
    ids = data.graph.nodes if data.listed is None else data.listed
    table, notes = table.iloc[: len(ids)], []
    if "unreached" in table and table.unreached.any():
        count = counted(int(table.unreached.sum()), "node")
        notes.append(f"No feature or label reaches {count}: the column 'unreached' marks these guesses.")
    else:
        table = table.drop(columns="unreached", errors="ignore")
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

    graph, labels = data.graph, data.labels_in()
    kind = ("directed" if graph.directed else "undirected") + " weighted" * graph.weighted
    facts = [counted(graph.n_nodes, "node"), counted(graph.n_edges, f"{kind} edge")]
    if data.listed is not None:
        facts[0] += f" ({graph.n_nodes - len(data.listed):,} of them only link the others)"
    if things := [own for own in graph.relations if own.things is not None]:
        count = counted(sum(len(own.things) for own in things if own.things is not None), "thing")
        facts.append(f"{counted(sum(len(own.sources) for own in things), 'link')} to {count}")
    if isolated := int(graph.whole.isolated[: graph.n_nodes].sum()):
        facts.append(counted(isolated, "isolated node"))
    facts.append(
        "no features" if data.features is None else counted(data.features.shape[1], "feature column")
    )
    if labels is not None:
        facts.append(counted(int(pd.DataFrame(labels).notna().any(axis=1).sum()), "known label"))
    tell("Read", ", ".join(facts), *data.notes)


def tell_test_score(data: Dataset, model: Any, predictions: Array) -> None:
    """Score the labeled test rows of a split, which the model has not seen."""
    known = None if data.split is None else data.labels_in("test")
    if known is not None and (score := model._estimate(predictions, known, data.graph)):
        tell("Test", f"{score} on {score.count:,} test rows")
