"""How the names of columns are compared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

NEO4J = re.compile(
    r"(?P<name>[^:]*):(?P<role>ID|START_ID|END_ID|LABEL|TYPE|IGNORE"
    r"|(?i:int|long|short|byte|float|double|bool|boolean|char|string|date|datetime|localdatetime))"
    r"(?P<list>\[\])?(\((?P<space>.*)\))?(\{.*\})?"
)


@lru_cache(1 << 15)
def key(name: str) -> str:
    """A name without case, spaces or punctuation.

    >>> key(" Node_ID ")
    'nodeid'
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(1 << 15)
def keys(name: str) -> frozenset[str]:
    """The keys that a column answers to: Neo4j's ``personId:ID(Person)`` is ``personid`` and ``id``."""
    own = {name, name.removeprefix("properties."), annotation(name, "name"), annotation(name, "role")}
    return frozenset(map(key, own - {""})) - {""}


def annotation(name: str, part: str) -> str:
    """The "name", "role", "list" or "space" of a header in Neo4j's form, or ``""``."""
    return (match[part] or "") if ":" in name and (match := NEO4J.fullmatch(name)) else ""


def plain_name(name: str) -> str:
    """A name without Neo4j's annotation."""
    return annotation(name, "name") or annotation(name, "role").lower() or name


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with ``_2``, ``_3`` and so on after those that repeat."""
    result: dict[str, None] = {}
    repeats = Counter[str]()
    for name in names:
        free = name
        while free in result:
            repeats[name] += 1
            free = f"{name}_{repeats[name] + 1}"
        result[free] = None
    return list(result)
