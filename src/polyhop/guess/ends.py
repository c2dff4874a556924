"""The columns of an edge table: its two ends, whether those are one kind of thing, and its weights."""

import re
from collections.abc import Collection, Sequence
from itertools import chain, permutations
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.guess import names as known
from polyhop.guess.keys import FRACTION, AreNodes
from polyhop.guess.names import is_detail, is_id_name, named_pairs, says, words
from polyhop.guess.values import Parser
from polyhop.tables.cells import DAY, floats
from polyhop.tables.names import annotation, key
from polyhop.tables.table import TEXT, Column, Table, as_text, every, is_encoded, is_scalar, matches
from polyhop.tables.wording import listed, quoted

Pair: TypeAlias = tuple[int, int]

COULD, HOLDS = 1, 2
"""How well a column fits as an end: it could hold ids, or it does hold nodes."""
SAMPLE_RUNS, RUN_ROWS = 100, 300
MAX_CANDIDATES = 30
MAX_TYPES = 30
"""A column with more values is not taken for the types of the links."""
NO_ID = rf"{FRACTION}|(?i:true|false)|(?:{DAY})(?:[T ].*)?|\d\d?:\d\d(?::\d\d)?"
EARLIEST_TIMESTAMP = 5e8
"""A nameless column of larger numbers holds times in seconds since 1970, as in SNAP's temporal graphs."""


class _Evidence(NamedTuple):
    """What a sample of a column says."""

    cells: Column
    fit: int
    distinct: int
    numeric: bool


def endpoints(table: Table, are_nodes: AreNodes | None) -> Pair:
    """The columns in which each edge starts and ends."""
    if len(table.names) < 2:
        raise InputError(
            f"{table.name} has the one column {quoted(table.names[0])}, but an edge needs two. "
            "If another character separates them, name it with `separator=`."
        )
    source, target = table.chosen("source"), table.chosen("target")
    if source is not None and source == target:
        if table.plan.source is not None and table.plan.target is not None:
            raise InputError(f"The source and the target are both {quoted(table.names[source])}. Name two.")
        source, target = (source, None) if table.plan.target is None else (None, target)
    if source is not None and target is not None:
        return source, target
    given = [end for end in (source, target) if end is not None]
    if not given and table.plan.things is not None:
        given = [target := table.find(table.plan.things, "things")]
    taken = *given, table.chosen("weight"), *table.lookup(table.plan.relation or None)
    free = given + [i for i in range(len(table.names)) if i not in taken]
    if len(free) < 2:
        raise InputError(f"{table.name} needs two columns of endpoints beside its weights.")
    pair = _likeliest(table, free, given, are_nodes)
    if not given:
        return pair
    other = next(i for i in pair[:: 1 if source is None else -1] if i not in given)
    return (other, given[0]) if source is None else (given[0], other)


def _likeliest(table: Table, free: list[int], given: list[int], are_nodes: AreNodes | None) -> Pair:
    """The pair that is named as the ends, unless the data speaks for another."""
    pairs = {pair: bare for pair, bare in named_pairs(table.names).items() if {*pair} <= {*free}}
    details = {i for i in free if i not in given and is_detail(table.names[i])}
    columns = list(dict.fromkeys([*free[:MAX_CANDIDATES], *chain(*pairs)]))
    for pair in pairs:
        if {*free} - details <= {*pair} or (given and pairs[pair]):
            return pair
    if len(free) == 2:
        return free[0], free[1]
    seen = _evidence(table, columns, are_nodes)
    plain = [i for i in columns if i not in details or (seen[i].fit == HOLDS and not seen[i].numeric)]
    columns = plain if len(plain) > 1 else columns

    def fit(pair: Pair) -> int:
        one, other = (seen[i] for i in pair)
        return 0 if one.cells.equals(other.cells) else one.fit + other.fit

    def rank(pair: Pair) -> tuple[int, bool, bool]:
        """The fit; whether the pair is unlike a span of time; and whether its names say nothing else."""
        start, (one, other) = table.names[pair[0]], (seen[i] for i in pair)
        timelike = one.numeric and other.numeric and {"from", "start"} & {*words(start)}
        is_span = timelike and not is_id_name(start) and not (floats(one.cells) > floats(other.cells)).any()
        return fit(pair), not is_span, pairs[pair] or is_id_name(start)

    named = max((pair for pair in pairs if {*given} <= {*pair}), key=rank, default=None)
    rest = _plausible(table, [i for i in columns if i not in (named or ())], given, seen)
    if len(rest) < 2:
        return named or (columns[0], columns[1])
    rival = next((pair for pair in pairs if {*pair} == {*rest[:2]}), (rest[0], rest[1]))
    reach = [sum(seen[i].distinct for i in pair) for pair in (named or rival, rival)]
    vast, weak = reach[1] > 4 * reach[0], named is None or not all(rank(named)[1:])
    refuted = named and fit(rival) > fit(named) != HOLDS + COULD  # One end may hold other things.
    if named is None or refuted or (weak and vast and fit(rival) == 2 * HOLDS):
        if len(rest) > 2 and table.has_header:
            raise _doubt(table, rival, (rest[0], rest[2]))
        return rival
    if fit(rival) != fit(named):  # Numbers may be nodes by chance, and words hardly.
        doubtful = fit(rival) > fit(named) and not seen[rival[0]].numeric
    elif rival in pairs:
        doubtful = vast or (rank(rival) == rank(named) and fit(named) == 2 * HOLDS)
    else:
        spans = not rank(named)[1] and (fit(named) == 2 * HOLDS or "start" in words(table.names[named[0]]))
        doubtful = spans or (weak and (vast or rival < named))
    if doubtful and 2 * reach[1] > min(reach[0], 100):
        raise _doubt(table, named, rival)
    return named


def _evidence(table: Table, columns: list[int], are_nodes: AreNodes | None) -> dict[int, _Evidence]:
    """Without a node table, a column is taken to hold nodes if it shares words with another."""
    cells = {i: _sample(table.columns[i]) for i in columns}
    own = {i: pc.unique(cells[i].drop_null()) for i in columns}
    numeric = {i for i in columns if every(own[i], r"-?\d+(\.\d+)?")}
    could = {i for i in columns if matches(own[i], NO_ID).false_count > len(own[i]) / 2}
    if are_nodes:
        found = are_nodes(pa.concat_arrays(list(own.values())))
        parts = np.split(found, np.cumsum([len(own[i]) for i in columns[:-1]]))
        shares = {i: part.sum() / max(len(part), 1) for i, part in zip(columns, parts, strict=True)}
        holds = {i for i in columns if 0 < shares[i] >= max(shares.values()) / 2}
    else:
        holds = {i for i, j in permutations(could - numeric, 2) if pc.is_in(own[i], own[j]).true_count}
    fits = {i: HOLDS if i in holds else COULD * (i in could) for i in columns}
    return {i: _Evidence(cells[i], fits[i], len(own[i]), i in numeric) for i in columns}


def _plausible(table: Table, columns: list[int], given: list[int], seen: dict[int, _Evidence]) -> list[int]:
    """Those of `columns` that may be ends. Each test counts only if it leaves two."""

    def narrowed(passing: Collection[int]) -> list[int]:
        kept = [i for i in left if i in passing or i in given]
        return kept if len(kept) > 1 else left

    def overlap(one: int, other: int) -> float:
        shared: int = pc.is_in(pc.unique(seen[one].cells), seen[other].cells, skip_nulls=True).true_count
        return shared / max(seen[one].distinct, seen[other].distinct, 1)

    left = [i for i in columns if seen[i].fit or i in given]
    holding = {i for i in left if seen[i].fit == HOLDS}
    keys = {i for i in left if is_id_name(table.names[i]) or says(table.names[i], known.THING)}
    unique = {i for i in left if seen[i].distinct == len(seen[i].cells) > 2}
    # Numbers may be nodes by chance, so they do not displace a leading column of other ids.
    leading = {i for i in left[:2] if i in keys or not table.has_header} - unique
    if holding:
        left = narrowed(holding | leading if all(seen[i].numeric for i in holding) else holding)
    fewest = min((seen[i].distinct for i in left[:2]), default=0)
    left = narrowed({i for i in left if i in keys or 2 * seen[i].distinct >= fewest})
    left = narrowed(keys)
    if len(left) < 3:
        return left
    first, second, *others = left
    stems = [re.sub(r"\b\w$", "", " ".join(words(table.names[i]))) for i in left]
    twins = stems[0] == stems[1] not in stems[2:]  # As gene_a and gene_b are.
    closest = overlap(first, second) > 2 * max(overlap(i, j) for i in (first, second) for j in others)
    if twins or closest or says(table.names[second], known.PEER):
        return narrowed((first, second))
    is_edge_id = first in unique - holding and (first in keys or not overlap(first, second))
    return narrowed(left[1:]) if is_edge_id and (second in keys or overlap(second, others[0])) else left


def _sample(values: Column) -> Column:
    """Runs of rows from all through a column, as text."""
    if not is_scalar(values):
        return pa.nulls(1, TEXT)
    starts = range(0, len(values), max(RUN_ROWS, len(values) // SAMPLE_RUNS))
    runs = (values[at : at + RUN_ROWS] for at in starts)
    plain = [run.dictionary_decode() if is_encoded(run) else run for run in runs]
    return pa.concat_arrays([as_text(run, trim=True) for run in plain] or [pa.nulls(1, TEXT)])


def _doubt(table: Table, *readings: Pair) -> InputError:
    one, other = (" and ".join(quoted(table.names[i]) for i in pair) for pair in readings)
    return InputError(
        f"{table.name}: the edges could join {one}, or {other}. Name their ends with `source=` and `target=`."
    )


def id_spaces_differ(table: Table, ends: Pair, nodes: Table | None = None) -> bool | None:
    """Whether the ends lie in two of Neo4j's id spaces, so that user 6 is not shop 6. None: in neither."""
    spaces = [annotation(table.names[end], "space") for end in ends]
    described = {annotation(name, "space") for name in nodes.names} - {""} if nodes else set()
    if all(spaces) and (odd := sorted(described - {*spaces})):
        raise InputError(f"{table.name} joins {listed(spaces)}, but the nodes are {listed(odd)}. Check both.")
    return spaces[0] != spaces[1] if any(spaces) else None


def clashing_number(table: Table, ends: Pair, nodes: Table | None = None) -> str | None:
    """A number that is at both ends, if those are named as two kinds of thing."""
    names = [table.names[end] for end in ends]
    one, other = ({word for word in words(name) if word not in known.IDS and len(word) > 1} for name in names)
    if named_pairs(names) or one & other or says(" ".join(names), known.PEER):
        return None
    keyed = nodes and sum(bool(nodes.search(name, f"{name} id")) for name in names) == 1
    if one and other and (keyed or all(map(is_id_name, names)) or says(" ".join(names), known.THING)):
        sources, targets = (_sample(table.columns[end]) for end in ends)
        shared = sources.filter(pc.is_in(sources, targets))
        if len(shared) and every(sources, r"[\d.]+") and every(targets, r"[\d.]+"):
            return str(shared[0])
    return None


def kinds_in_doubt(table: Table, ends: Pair, number: str | None) -> InputError:
    """The question that a `clashing_number` raises."""
    one, other = (quoted(table.names[end]) for end in ends)
    return InputError(
        f"{table.name}: {quoted(number)} is in both {one} and {other}. "
        "If it is one node, use `bipartite=False`; if they number different things, `bipartite=True`."
    )


def node_side(table: Table, ends: Pair, nodes: Table | None, shares: Sequence[float]) -> int:
    """Which end of a bipartite table holds the nodes, given the share of each that `nodes` lists: 0 or 1."""

    def stem(name: str) -> str:
        return annotation(name, "space") or key(name).removesuffix("id")

    own = {stem(name) for name in nodes.names} if nodes else set()
    return max((0, 1), key=lambda side: (stem(table.names[ends[side]]) in own, shares[side]))


def type_column(table: Table, used: Collection[int]) -> int | None:
    """The column that was chosen for the types of the links, or one that is named so and has few values."""
    plan, saved = table.plan, table.saved
    if (name := saved.relation if plan.relation is None else plan.relation) is not None:
        if name and plan.relation is None and not table.search(name):
            raise InputError(
                f"{table.name} lacks the column of types that the model needs: {quoted(name)}. Add it."
            )
        if not name:
            return None
        column = table.find(name, "relation")
        if column in used or pc.count_distinct(table.text(column)).as_py() > 10 * MAX_TYPES:
            raise InputError(
                f"{table.about(column)} is an end, a weight, or has over {10 * MAX_TYPES} values, so it "
                "cannot hold the types of the links. Name another column with `relation=`."
            )
        return column
    free = {*range(len(table.names))} - {*used, *table.search(*plan.types)}
    for column in (i for name in known.TYPES for i in table.search(name) if i in free):
        if is_scalar(table.head(column)):
            values = pc.unique(table.text(column).drop_null())
            if 1 < len(values) <= MAX_TYPES and not every(values, r"(?i:(un)?directed|mixed|mutual)"):
                return column
    return None


def weight_column(table: Table, ends: Pair) -> int | None:
    """The column that was chosen, or one with a weight's name, or the third of three without names."""
    plan, saved = table.plan, table.saved
    if plan.weighted is False or (saved.weighted is False and not plan.weighted and plan.weight is None):
        return None
    if (chosen := table.chosen("weight")) is not None and (plan.weight is not None or chosen not in ends):
        return chosen
    others = [i for i, name in enumerate(table.names) if i not in ends and not known.is_row_number(name)]
    others = [i for i in others if i not in table.search(*plan.types, plan.relation or None)]
    at = known.first_named([table.names[i] for i in others], known.WEIGHTS)
    if at is not None and ("weight" in key(table.names[others[at]]) or Parser(table).parse(others[at])):
        return others[at]
    insist = plan.weighted or (saved.weighted and saved.weight is None)
    if insist or (not table.has_header and others == [2]):
        parsed = {i: Parser(table).parse(i) for i in others}
        numeric = {i: values.array for i, values in parsed.items() if values and values.kind == "number"}
        for column, numbers in numeric.items():
            if len(numeric) == 1 and (insist or not (numbers > EARLIEST_TIMESTAMP).all()):
                return column
    if insist or saved.weight is not None:
        raise InputError(
            f"{table.name}: weights are expected, but which of {listed(table.names)} holds them is unclear. "
            "Name it with `weight=`, or do without them: `weighted=False`."
        )
    return None
