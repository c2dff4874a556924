"""Columns of labels, and of the split into training, validation and test nodes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.dataset import MAX_CLASSES
from polyhop.errors import InputError
from polyhop.io.features import categorical
from polyhop.io.limits import check_limit
from polyhop.io.names import key, note_near_duplicates
from polyhop.io.options import Options
from polyhop.io.table import Table, is_scalar
from polyhop.io.values import GAPS
from polyhop.io.wording import counted, listed, quoted
from polyhop.types import Array

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "validate", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("", "na", "nan", "none", "null", "unlabeled", "unlabelled"), ""),
}


def read_labels(table: Table, column: int, options: Options, notes: list[str]) -> Array:
    """A column as an array of objects, None where unlabeled.

    Labels from text are text. Integers and booleans from a typed source keep their type.
    """
    place = f"{table.name}, column {quoted(table.names[column])}"
    if not is_scalar(table.columns[column]):
        raise InputError(f"{place} holds several labels for a node. Predict one label at a time.")
    coded = categorical(table.text(column))
    words: list[str] = coded.categories.tolist()
    check_limit(
        len(words), MAX_CLASSES, f"{place},", "distinct labels", "Name a column of classes with `label=`."
    )
    if options.unlabeled is None and options.classes is None and coded.codes.min(initial=0) >= 0:
        for word in {"-1", "-1.0"} & set(words):
            raise InputError(
                f"{place} has no empty cells, and {word} could be a class or mean unlabeled. Say which: "
                f"`unlabeled='{word}'`, or `unlabeled=''` if it is a class."
            )
    absent = {_loose(word) if word[-1:].isdigit() else word for word in options.unlabeled or ()}
    kept = [
        word for word in words if word not in absent and not (word[-1].isdigit() and _loose(word) in absent)
    ]
    meaning = (
        _as_classes(kept, options.classes)
        if options.classes is not None
        else _as_typed(kept, table.columns[column].type)
    )
    if (
        options.classes is not None
        and options.unlabeled is None
        and meaning.get("-1") not in list(options.classes)
    ):
        meaning.pop("-1", None)
    labels: Array = np.array([*map(meaning.get, words), None], dtype=object)[coded.codes]
    known = int(np.array([word in meaning for word in words] + [False])[coded.codes].sum())
    notes.append(f"{place}: {counted(known, 'label')} in {counted(len(meaning), 'class')}.")
    if options.unlabeled is None and (
        gaps := [w for w in meaning if re.fullmatch(f"{GAPS}|(?i:unknown)|-1", w)]
    ):
        notes.append(f"{place}: {listed(gaps)} counts as a class; `unlabeled=` changes that.")
    note_near_duplicates(kept, place, notes)
    return labels


def _loose(word: str) -> str:
    """One spelling for the number or boolean that different programs write differently."""
    return word.lower() if word.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0+$", r"\1", word)


def _as_typed(words: list[str], kind: pa.DataType) -> dict[str, Any]:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_boolean(kind):
        return {word: word == "True" for word in words}
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        number = int if all(re.fullmatch(r"-?\d+", word) for word in words) else float
        return {word: number(word) for word in words}
    return {word: word for word in words}


def _as_classes(words: list[str], classes: Sequence[Any]) -> dict[str, Any]:
    spellings = {_loose(str(value)): value for value in classes} | {str(value): value for value in classes}
    return {word: spellings.get(word, spellings.get(_loose(word), word)) for word in words}


def read_split(table: Table, column: int, notes: list[str]) -> Array:
    """A column as "train", "validation", "test" or ""."""
    text = table.text(column)
    coded = categorical(text)
    for word in coded.categories:
        if key(word) not in SPLITS:
            raise InputError(
                f"{table.where(max(pc.index(text, word).as_py(), 0), column)}: {quoted(word)} is no part of "
                "a split. Write train, validation or test, or leave the cell empty."
            )
    split: Array = np.array([*(SPLITS[key(word)] for word in coded.categories), ""], dtype="U10")[coded.codes]
    note_split(split, f"{table.name}, column {quoted(table.names[column])}", notes)
    return split


def note_split(split: Array, place: str, notes: list[str]) -> None:
    """Count the parts of a split."""
    parts = (f"{np.count_nonzero(split == part):,} {part}" for part in ("train", "validation", "test"))
    notes.append(f"{place}: the split has {', '.join(parts)} nodes.")
