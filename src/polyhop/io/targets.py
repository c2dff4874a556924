"""Columns of labels, as classes, numbers or tags; and the split into training, validation and test nodes."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from polyhop.errors import InputError
from polyhop.guess import targets as guess
from polyhop.guess.names import SPLITS, near_duplicates
from polyhop.guess.values import BRACKETED, Parser
from polyhop.io.lists import Lists
from polyhop.tables.limits import MAX_CLASSES, check_limit
from polyhop.tables.names import key, plain_name
from polyhop.tables.plan import Plan
from polyhop.tables.table import Table, distinct_words, is_numeric, is_scalar, matches, without
from polyhop.tables.wording import counted, listed, quoted
from polyhop.types import Array


def read_labels(table: Table, columns: list[int], plan: Plan, partial: bool, notes: list[str]) -> Array:
    """The labels of each row, for the task that this sets in `plan`. `partial`: some nodes have no row.

    Classes are objects, None where unlabeled. Numbers, and a column for each tag, are NaN there.
    """
    plan.label, absent, remark = list(map(table.reference, columns)), {*map(_loose, plan.unlabeled or ())}, ""
    for column in (column for column in columns if absent - {""} and is_scalar(table.head(column))):
        words, codes = distinct_words(table.text(column))
        marked = np.array([*(_loose(word) in absent for word in words.to_pylist()), False])
        table = table.changed(column, without(table.columns[column], pa.array(marked[codes])))
    if plan.task is None and plan.classes is None:
        plan.task, remark = ("tags", "") if len(columns) > 1 else guess.task_of(table, columns[0])
    if plan.task == "tags":
        return _tags(table, columns, plan, notes)
    if len(columns) > 1 or not is_scalar(table.head(columns[0])):
        raise InputError(
            f"{table.about(columns[-1])} gives a node several labels. Only `task='tags'` takes that."
        )
    return (_numbers if plan.task == "number" else _classes)(table, columns[0], plan, partial, remark, notes)


def _loose(word: str) -> str:
    """One spelling for the number or boolean that different programs write differently."""
    return word.lower() if word.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0+$", r"\1", word)


def _classes(table: Table, column: int, plan: Plan, partial: bool, remark: str, notes: list[str]) -> Array:
    """Labels from text are text, and a typed source keeps its type, unless a model has given the classes."""
    place, (distinct, codes) = table.about(column), distinct_words(table.text(column))
    check_limit(
        len(distinct), MAX_CLASSES, f"{place},", "distinct labels", "Name a column of classes with `label=`."
    )
    words: list[str] = distinct.to_pylist()
    if asking := plan.unlabeled is None and plan.classes is None:
        guess.check_no_marker(place, words, codes.min(initial=0) < 0, partial)
    kind = getattr(kind := table.head(column).type, "value_type", kind)
    meaning: dict[str, Any]
    if plan.classes is not None:
        known = {_loose(str(own)): own for own in plan.classes} | {str(own): own for own in plan.classes}
        kept = (word for word in words if _loose(word) in known or not guess.NO_LABEL.fullmatch(word))
        meaning = {word: known.get(word, known.get(_loose(word), word)) for word in kept}
    elif pa.types.is_boolean(kind):
        meaning = {word: word == "True" for word in words}
    else:
        number = int if all(re.fullmatch(r"-?\d+", word) for word in words) else float
        meaning = {word: number(word) if is_numeric(kind) else word for word in words}
    plan.task, plan.classes = "class", plan.classes or list(meaning.values())
    count = int(np.array([word in meaning for word in words] + [False])[codes].sum())
    notes.append(f"{place}: {counted(count, 'label')} in {counted(len(meaning), 'class')}{remark}.")
    if asking and (odd := list(filter(guess.NO_LABEL.fullmatch, words))):
        notes.append(f"{place}: {listed(odd)} counts as a class; `unlabeled=` changes that.")
    notes += near_duplicates(meaning, place)
    labels: Array = np.array([*map(meaning.get, words), None], dtype=object)[codes]
    return labels


def _numbers(table: Table, column: int, plan: Plan, partial: bool, remark: str, notes: list[str]) -> Array:
    values, _, spelling = Parser(guess.amounts(table, column)).require(column)
    for row in np.flatnonzero(np.isinf(values))[:1].tolist():
        raise InputError(
            f"{table.where(row, column)}: the label is not finite. Correct it or empty the cell."
        )
    if plan.unlabeled is None and len(negative := np.unique(values[values < 0])) == 1:
        guess.check_no_marker(
            table.about(column), [f"{negative[0]:g}"], bool(np.isnan(values).any()), partial
        )
    count = counted(int(np.count_nonzero(~np.isnan(values))), "label")
    notes.append(f"{table.about(column)}: {count}, read as numbers{remark}.")
    notes += [f"{table.name}: read {quoted(table.names[column])} {spelling}."] * bool(spelling)
    plan.classes, plan.unlabeled = None, plan.unlabeled or []
    return values.astype(np.float64)


def _tags(table: Table, columns: list[int], plan: Plan, notes: list[str]) -> Array:
    """Tags from columns that say yes or no, or from one column of lists."""
    place = table.about(columns[0]) if len(columns) == 1 else table.name
    if not (others := [column for column in columns if not guess.is_flags(table, column)]):
        tags = {plain_name(table.names[i]): guess.flags(table, i) for i in columns}
    elif len(columns) > 1:
        raise InputError(
            f"{table.about(others[0])} is one of several labels, so it must hold 1, 0, yes or no."
        )
    else:
        tags = _listed_tags(table, columns[0], plan)
    if new := [tag for tag in tags if tag not in (plan.classes or tags)]:
        notes.append(f"{place}: left out {listed(new)}, which the model does not know as tags.")
    plan.classes = plan.classes or list(tags)
    unknown = np.full(len(table), np.nan)
    result = np.array([tags.get(tag, unknown) for tag in plan.classes], float).reshape(-1, len(table)).T
    count = counted(int(np.count_nonzero(~np.isnan(result).all(axis=1))), "labeled node")
    notes.append(f"{place}: {count} and {counted(len(plan.classes), 'tag')} ({listed(plan.classes, 6)}).")
    return result


def _listed_tags(table: Table, column: int, plan: Plan) -> dict[str, Array]:
    place, mark = table.about(column), None
    if is_scalar(table.head(column)):
        table = table.changed(column, text := table.text(column))
        words = distinct_words(text)[0]
        if plan.unlabeled is None:
            guess.check_no_marker(place, words.to_pylist(), bool(text.null_count), False)
        if not matches(words, BRACKETED).true_count:
            mark = table.saved.spellings.get(table.names[column]) or guess.tag_mark(
                place, words.to_pylist(), True
            )
            table.plan.spellings[table.names[column]] = mark or ""
    if (lists := Lists.of(table, column, True, mark)) is None:
        raise InputError(
            f"{place} holds {table.head(column).type}. Give a value or a list of tags for each node."
        )
    rows = lists.tags()
    check_limit(len(rows), MAX_CLASSES, f"{place},", "distinct tags", "Merge or remove the rare ones.")
    repeating = any(len(np.unique(own)) < len(own) for own in rows.values())
    if (
        repeating
        and {*map(_loose, rows)} <= {"0", "1", "true", "false"}
        and (flags := lists.vectors()) is not None
    ):
        return {f"{plain_name(table.names[column])}[{i}]": own for i, own in enumerate(flags.T)}
    return {tag: lists.flags(rows.get(tag)) for tag in [*(plan.classes or ()), *rows]}


def read_split(table: Table, used: set[int], plan: Plan, saved: Plan, notes: list[str]) -> Array | None:
    """Each row as "train", "validation", "test" or "", if the split is here. Its columns become `used`."""
    if not (columns := guess.split_columns(table, used, plan, saved, notes)):
        return None
    split = np.full(len(table), "", "U10")
    for column, part in columns.items():
        if part:
            for row in np.flatnonzero((mask := guess.flags(table, column) == 1) & (split != ""))[:1].tolist():
                raise InputError(f"{table.where(row, column)}: the masks overlap. Put each node in one part.")
            split[mask] = part
            continue
        words, codes = distinct_words(table.text(column))
        parts = np.array([*(SPLITS.get(key(word), "?") for word in words.to_pylist()), ""])
        for row in np.flatnonzero((parts == "?")[codes])[:1].tolist():
            raise InputError(
                f"{table.where(row, column)}: {quoted(words[codes[row]])} is no part of a split. "
                "Write train, validation or test, or leave the cell empty."
            )
        split[:] = parts[codes]
    if {"", "train"}.isdisjoint(columns.values()):  # Masks of what is held out leave the rest to train.
        split[split == ""] = "train"
    advice = "; `split=''` uses every label" * (plan.split is None)
    counts = ", ".join(
        f"{np.count_nonzero(split == part):,} {part}" for part in ("train", "validation", "test")
    )
    notes.append(
        f"{table.name}: the split in {listed([table.names[i] for i in columns])} has {counts} nodes{advice}."
    )
    plan.split = table.reference(next(iter(columns)))
    used.update(columns)
    return split
