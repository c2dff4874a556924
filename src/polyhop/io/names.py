"""Names: how they are compared, and the ones that reveal a column's role."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

from polyhop.io.wording import quoted

MAX_COMPARED = 10_000
ENDPOINTS = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("from", "to"),
    ("source", "destination"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("start", "end"),
)
"""Pairs of endpoint names, best first. Each may also end in ``id``, ``node`` or ``nodeid``."""
WEIGHTS = ("weight", "weights", "edgeweight", "w", "value", "strength", "count")
IDS = ("id", "nodeid", "node", "vertexid", "vertex")
LABELS = ("label", "labels", "class", "target", "y")
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)([\W_]|$))|[a-z](Id|ID)$")
NEO4J = re.compile(
    r"(?P<name>[^:]*):(?P<role>ID|START_ID|END_ID|LABEL|TYPE|IGNORE"
    r"|(?i:int|long|short|byte|float|double|boolean|char|string|date|datetime|localdatetime))"
    r"(?P<list>\[\])?(\(.*\))?(\{.*\})?"
)


@lru_cache(1 << 14)
def key(name: str) -> str:
    """A name without case, spaces or punctuation.

    >>> key(" Node_ID ")
    'nodeid'
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def keys(name: str) -> set[str]:
    """The keys that a column answers to: Neo4j's ``personId:ID(Person)`` is ``personid`` and ``id``."""
    match = NEO4J.fullmatch(name)
    return {key(name), *(map(key, match.group("name", "role")) if match else ())} - {""}


def plain_name(name: str) -> str:
    """A name without Neo4j's annotation."""
    match = NEO4J.fullmatch(name)
    return (match["name"] or match["role"].lower()) if match else name


def first_named(names: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The position of the column that answers to the earliest of the `wanted` keys."""
    known = [keys(name) for name in names]
    return next((i for want in wanted for i, own in enumerate(known) if want in own), None)


def endpoint_pair(names: Sequence[str]) -> tuple[int, int] | None:
    """The positions of two columns that are named as the ends of an edge."""
    positions = {own: i for i, name in reversed(list(enumerate(names))) for own in keys(name)}
    for start, end in ENDPOINTS:
        for suffix in ("", "id", "node", "nodeid", "nid"):
            if start + suffix in positions and end + suffix in positions:
                return positions[start + suffix], positions[end + suffix]
    return None


def is_id_name(name: str) -> bool:
    """Whether a name such as ``id``, ``user_id`` or ``paperId`` marks identifiers."""
    return bool(ID_NAME.search(name)) or key(name) in ("nodeid", "userid", "node", "vertex", "index")


def is_row_number(name: str) -> bool:
    """Whether this is the name under which pandas or R saves row numbers."""
    return bool(re.fullmatch(r"|Unnamed: \d+|__index_level_0__", name))


def note_near_duplicates(words: Iterable[str], place: str, notes: list[str]) -> None:
    """Point out two of the first distinct `words` that may be one, typed in two ways."""
    seen: dict[str, str] = {}
    for word in islice(words, MAX_COMPARED):
        loose = unicodedata.normalize("NFKC", word).casefold().strip()
        other = seen.setdefault(re.sub(r"(?<=\d)\.0+$|(?<=.)\.$", "", loose), word)
        if other != word:
            notes.append(f"{place}: {quoted(other)} and {quoted(word)} count as different values.")
            return


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with ``_2``, ``_3`` and so on after those that repeat."""
    result: dict[str, None] = {}
    counts: dict[str, int] = {}
    for name in names:
        free = name
        while free in result:
            counts[name] = counts.get(name, 1) + 1
            free = f"{name}_{counts[name]}"
        result[free] = None
    return list(result)
