"""What each relation and each table adds to all the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from polyhop.diagnosis.depths import fit_depths
from polyhop.diagnosis.problem import Problem
from polyhop.diagnosis.separation import Interval
from polyhop.diagnosis.verdict import Scorer, difference
from polyhop.graph import Graph
from polyhop.graph.relations import Relation
from polyhop.models.auto.evidence import UNLIMITED
from polyhop.models.scores import Score
from polyhop.progress import track


@dataclass(frozen=True)
class Worth:
    """The held-out score that the default model loses without one part of the data.

    `kind` is "relation", "table" (all the types of link in one), "columns" (those of a table's links, which
    stay) or "features" (the node table's).
    """

    name: str
    kind: str
    gain: Interval


def worth(problem: Problem, whole: Score) -> tuple[Worth, ...]:
    """Fit again without each part. Parts that can stand in for each other are each worth little."""
    scorer = Scorer(problem.target)  # Every fit holds out the same patches, so that the scores compare.
    return tuple(
        Worth(name, kind, difference(whole, scorer(*fit_depths(rest, [UNLIMITED], problem.patches)[0])))
        for name, kind, rest in track(list(_parts(problem)), "Leaving out each table")
    )


def _parts(problem: Problem) -> Iterator[tuple[str, str, Problem]]:
    graph = problem.inputs.given
    relations, nodes = graph.relations, np.arange(graph.n_nodes)

    def on(kept: list[Relation]) -> Problem:
        return problem.on(Graph.from_relations(kept or [Relation("", nodes[:0], nodes[:0])], nodes))

    for table in dict.fromkeys(relation.table or relation.name for relation in relations):
        own = [relation for relation in relations if (relation.table or relation.name) == table]
        if len(own) > 1:
            yield table, "table", on([other for other in relations if other not in own])
        for relation in own:
            yield relation.name, "relation", on([other for other in relations if other is not relation])
        if any(relation.columns is not None or relation.times for relation in own):
            yield (
                table,
                "columns",
                on([replace(r, columns=None, times={}) if r in own else r for r in relations]),
            )
    if relations and problem.inputs.features is not None:
        yield "nodes", "features", replace(problem, inputs=replace(problem.inputs, features=None), blocks=())
