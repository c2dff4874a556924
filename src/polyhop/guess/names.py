"""The names that hint at a column's role."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice

from polyhop.tables.names import keys, plain_name
from polyhop.tables.wording import quoted

ENDPOINTS = {
    "source": "target destination dest",
    "src": "dst dest tgt trg",
    "from": "to",
    "origin": "destination dest",
    "orig": "dest",
    "sender": "receiver recipient",
    "payer": "payee",
    "buyer": "seller",
    "caller": "callee",
    "follower": "followee followed following",
    "citing": "cited",
    "parent": "child",
    "head": "tail",
    "u": "v",
    "start": "end",
}
"""Words for where an edge starts, each with those for where it ends; the surest first."""
WEIGHTS = ("weight", "weights", "edgeweight", "w", "value", "strength", "count")
DETAIL = re.compile(
    rf"(edge )?(id|key|index|label)|(.* )?({'|'.join(WEIGHTS)}|type|amount|rating|score|price|date|time"
    r"|timestamp|ts|year|day)"
)
"""What an edge table says of its edges, and so neither end."""
TYPES = (
    "edgetype",
    "relation",
    "type",
    "relationtype",
    "linktype",
    "relationshiptype",
    "relationship",
    "reltype",
    "etype",
    "rel",
)
"""A column that says what kind of link each row is."""
TIMES = ("time", "timestamp", "date", "datetime", "ts")
TIME = re.compile(rf"\b({'|'.join(TIMES)}|t|epoch|unix|unixtime|when|since|created|updated)\b|\bat$")
"""A column whose large numbers are Unix times."""
PEER = re.compile(
    r"\b(friend|neighbou?r|contact|partner|peer|manager|boss|parent|child|follow[a-z]*|referr[a-z]*|cited"
    r"|other|counterparty|related|linked|spouse|supervisor|mentor)\b"
)
"""A second node of the first one's kind."""
THING = re.compile(
    r"\b(item|product|movie|film|book|song|track|shop|store|merchant|device|card|group|tag|course)\b"
)
"""What nodes share, and is numbered apart from them."""
IDS = ("id", "nodeid", "node", "vertexid", "vertex")
LABELS = ("label", "labels", "class", "target", "y")
SHEETS = {"edges": "edge|link|relation|connection", "nodes": "node|vertices|element", "labels": "label"}
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "validate", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("", "na", "nan", "none", "null", "unlabeled", "unlabelled"), ""),
}
MASK = re.compile(r"(is|mask)?(train|training|val|valid|validation|test)(masks?)?(\d*)")
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)\d?([\W_]|$))|[a-z](Id|ID)\d?$")
ROW_NUMBER = re.compile(r"|Unnamed: \d+|__index_level_\d+__|__null_dask_index__|\.\.\.1")
"""The names under which pandas, Dask and R save row numbers."""
MAX_COMPARED = 10_000


def words(name: str) -> tuple[str, ...]:
    """The words of a name.

    >>> words("fromAccount_ID2")
    ('from', 'account', 'id', '2')
    """
    return tuple(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain_name(name)).lower()))


def first_named(names: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The position of the column that answers to the earliest of the `wanted` keys."""
    return next((i for want in wanted for i, name in enumerate(names) if want in keys(name)), None)


def named_pairs(names: Sequence[str]) -> dict[tuple[int, int], bool]:
    """Pairs of columns named as ends, and whether that is all they say: ``from``, not ``from_day``."""
    by_key = {own: i for i, name in reversed(list(enumerate(names))) for own in keys(name)}
    by_words = {words(name): i for i, name in enumerate(names)}
    pairs: dict[tuple[int, int], bool] = {}
    for start, end in ((start, end) for start, ends in ENDPOINTS.items() for end in ends.split()):
        for suffix in ("", "id", "node", "nodeid", "nid"):
            if start + suffix in by_key and end + suffix in by_key:
                pairs[by_key[start + suffix], by_key[end + suffix]] = True
        for own, i in by_words.items():
            if start in own and (twin := tuple(end if word == start else word for word in own)) in by_words:
                pairs.setdefault((i, by_words[twin]), False)
    return pairs


def is_id_name(name: str) -> bool:
    """Whether a name such as ``id``, ``user_id`` or ``paperId`` marks identifiers."""
    return bool(ID_NAME.search(name)) or not keys(name).isdisjoint(
        ("nodeid", "userid", "node", "vertex", "index")
    )


def is_row_number(name: str) -> bool:
    return bool(ROW_NUMBER.fullmatch(name))


def says(name: str, pattern: re.Pattern[str]) -> bool:
    """Whether a name holds one of the words of `pattern`."""
    return bool(pattern.search(" ".join(words(name))))


def is_detail(name: str) -> bool:
    """Whether a column of an edge table is named as something other than an end."""
    return is_row_number(name) or bool(DETAIL.fullmatch(" ".join(words(name))))


def near_duplicates(values: Iterable[str], place: str) -> list[str]:
    """A note on two of the first distinct `values` that may be one, typed in two ways."""
    seen: dict[str, str] = {}
    for word in islice(values, MAX_COMPARED):
        loose = unicodedata.normalize("NFKC", word).casefold().strip()
        if (other := seen.setdefault(re.sub(r"(?<=\d)\.0+$|(?<=.)\.$", "", loose), word)) != word:
            return [f"{place}: {quoted(other)} and {quoted(word)} count as different values."]
    return []
