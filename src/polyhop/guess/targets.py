"""What is to be predicted: the columns of labels, their task, and the split."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.guess.keys import FRACTION
from polyhop.guess.names import LABELS, MASK, SPLITS, first_named, is_row_number
from polyhop.guess.values import Parser, is_padded
from polyhop.tables import cells
from polyhop.tables.limits import MAX_CLASSES
from polyhop.tables.names import annotation, key, plain_name
from polyhop.tables.plan import Plan
from polyhop.tables.prose import FEW_VALUES
from polyhop.tables.table import TEXT, Table, as_text, every, first, is_scalar, matches, without
from polyhop.tables.wording import counted, listed, quoted
from polyhop.types import Array

UNKNOWN = r"(?i:unknown|unk|unlabell?ed)"
NO_LABEL = re.compile(rf"{cells.GAPS}|{UNKNOWN}|-(?:1|99+)(?:\.0)?")
ALSO_CLASSES = ("NA", "None", "-", "--", "-1", "-1.0")
"""These are classes in a column that marks its unlabeled nodes by leaving them empty."""
YES = f"{cells.TRUE}|[tTyY]"
FLAG = f"{YES}|{cells.FALSE}|[fFnN]|{cells.GAPS}"


def is_flags(table: Table, column: int) -> bool:
    """Whether a column says yes or no for each row."""
    head = table.head(column)
    return is_scalar(head) and every(as_text(head, True), FLAG) and every(pc.unique(table.text(column)), FLAG)


def flags(table: Table, column: int) -> Array:
    """A column for which `is_flags` holds, as 1, 0 and NaN."""
    text = table.text(column)
    return cells.floats(matches(without(text, matches(text, cells.GAPS)), YES))


def label_columns(
    table: Table, used: Collection[int], names: Sequence[str], keyed: bool = False
) -> list[int]:
    """The labels in a table of their own. Some can be told only once its ids are `keyed`, and so `used`."""
    free = [i for i in range(len(table.names)) if i not in used]
    rest = [i for i in free if not is_row_number(table.names[i])]
    if names:
        return [table.find(name, "label") for name in names]
    if (named := first_named([table.names[i] for i in free], LABELS)) is not None:
        return [free[named]]
    if len(free) == 1 or (keyed and len(rest) == 1):
        return rest or free
    if rest and (keyed or len(table) > 2 or table.typed) and all(is_flags(table, i) for i in rest):
        return rest
    if keyed or not free:
        raise InputError(f"{table.name} has the columns {listed(table.names)}. Name one with `label=`.")
    return []


def task_of(table: Table, column: int) -> tuple[str, str]:
    """What one column of labels is, and a remark where it could be something else."""
    values = table.columns[column]
    if not is_scalar(values) or annotation(table.names[column], "list"):
        return "tags", ""
    words = pc.unique(table.text(column) if values.type == TEXT else pa.array([], TEXT)).drop_null()
    words = words.filter(pc.invert(matches(words, f"{cells.GAPS}|{UNKNOWN}")))
    if len(words) and (
        every(words, r"(?s)\[.*\]|\{.*\}") and first(pc.match_substring_regex(words, "[,'\"]")) is not None
    ):
        return "tags", ""
    bare = cells.without_units(words)[0]
    numeric, fractions = (matches(bare, own).true_count for own in (cells.NUMBER, FRACTION))
    if numeric < len(words) and (numeric < 0.6 * len(words) or (numeric <= FEW_VALUES and not fractions)):
        mark = tag_mark(table.about(column), words[: 10 * MAX_CLASSES].to_pylist())
        return "tags" if mark else "class", ""
    try:
        parsed = Parser(amounts(table, column)).parse(column, required=numeric < len(words) and fractions > 0)
    except InputError as error:
        advice = str(error).partition(", or give the column's type")[0].rstrip(".")
        raise InputError(f"{advice}. If the labels are classes, use `task='class'`.") from error
    if parsed is None or parsed.kind != "number":
        return "class", ""
    known = parsed.array[~np.isnan(parsed.array)]
    if (
        len(distinct := np.unique(known))
        and not is_padded(words, distinct)
        and _is_measured(distinct, len(known))
    ):
        return "number", "; `task='class'` makes each a class"
    return "class", "; `task='number'` reads them as amounts" * (len(distinct) > 2)


def amounts(table: Table, column: int) -> Table:
    """The table with gaps for words such as ``unknown`` in a column of numbers."""
    if table.head(column).type != TEXT:
        return table
    return table.changed(column, without(text := table.text(column), matches(text, UNKNOWN)))


def _is_measured(values: Array, filled: int) -> bool:
    """Whether the distinct `values` in `filled` cells are amounts, and not the codes of classes."""
    if (count := len(values)) > MAX_CLASSES or np.isinf(values).any() or (values % 1 != 0).any():
        return True
    span = np.ptp(values) + 1
    if values.min() in (-1, 0, 1) and span <= 1.5 * count and (count <= FEW_VALUES or filled >= 2 * count):
        return False
    return bool(
        count > max(4, filled / 2) or (count > FEW_VALUES and (count > filled / 5 or span <= 2 * count))
    )


def tag_mark(place: str, words: Sequence[str], sure: bool = False) -> str | None:
    """The pattern between the tags in labels such as ``a;b``, if they are tags or are `sure` to be."""
    for mark in ";|,:":
        split = [[part.strip() for part in word.split(mark) if part.strip()] for word in words]
        places = defaultdict(set)
        for parts in split:
            for at, part in enumerate(parts):
                places[part].add(at if len(parts) > 1 else -1)
        # The parts of a name, such as "Paris, France", keep their places. Tags move, or stand alone.
        moving = any(len(own) > 1 for own in places.values())
        for example in [word for word, parts in zip(words, split, strict=True) if len(parts) > 1][:1]:
            if sure or (moving and len(words) > max(FEW_VALUES, 2 * len(places))):
                return re.escape(mark)
            if moving:
                raise InputError(
                    f"{place}: {quoted(example)} could be one class or several tags. "
                    "Say which: `task='class'` or `task='tags'`."
                )
    return ";" if sure else None


def check_no_marker(place: str, words: Iterable[str], has_gaps: bool, partial: bool) -> None:
    """Ask about a label such as ``unknown``. `partial` says that the table leaves some nodes out."""
    for word in filter(NO_LABEL.fullmatch, words):
        if word != "none" and not (word in ALSO_CLASSES and (has_gaps or (partial and word[:2] == "-1"))):
            raise InputError(
                f"{place}: {quoted(word)} could be a label or mean unlabeled. Say which: "
                f"`unlabeled={word!r}`, or `unlabeled=''` if it is a label."
            )


def split_columns(table: Table, used: set[int], plan: Plan, saved: Plan, notes: list[str]) -> dict[int, str]:
    """The columns of the split: masks with the part that each marks, or one column of names with ``""``.

    Every mask becomes `used`, unless an option or the saved plan has made it a feature.
    """
    own = table.saved.columns if table.plan.columns is None else table.plan.columns
    reserved = {*used, *table.lookup(*table.plan.types), *table.search(*own or ())}
    free = [i for i in range(len(table.names)) if i not in reserved]
    sets = _masks(table, free)
    used.update(*sets.values())
    if plan.split is None and saved.split is None:
        if sets and "" not in sets:
            advice = f"`split={next(iter(sets))}` takes the first"
            notes.append(f"{table.name}: did not use its {counted(len(sets), 'split')}; {advice}.")
        return sets.get("", {}) if sets else next(({i: ""} for i in free if _names_parts(table, i)), {})
    if sets and "" not in sets and (plan.split or "").isdecimal():
        if plan.split not in sets:
            raise InputError(
                f"{table.name} has splits {next(iter(sets))} to {[*sets][-1]}; got {plan.split}."
            )
        return sets[plan.split]
    for column in (
        table.search(saved.split or None) if plan.split is None else table.lookup(plan.split or None)
    ):
        if column in used and not any(column in masks for masks in sets.values()):
            raise InputError(f"{table.about(column)} holds the ids or labels, so it is no split.")
        return next((masks for masks in sets.values() if column in masks), {column: ""})
    return {}


def _masks(table: Table, columns: list[int]) -> dict[str, dict[int, str]]:
    """Columns such as ``train_mask`` and the part that each marks, by the number of their split or ``""``."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    named = (i for i in columns if re.search("(?i)train|val|test", table.names[i]))
    for column in named:
        if (name := MASK.fullmatch(key(plain_name(table.names[column])))) and is_flags(table, column):
            found[name[4]][column] = SPLITS[name[2]]
    # One column called "train" or "valid" may as well be a feature.
    return {
        n: own
        for n, own in found.items()
        if (len({*own.values()}) > 1 and "train" in own.values()) or "mask" in key(table.names[min(own)])
    }


def _names_parts(table: Table, column: int) -> bool:
    """Whether a column holds nothing but the names of a split's parts."""
    if (head := table.head(column)).type != TEXT or any(key(str(word)) not in SPLITS for word in head[:3]):
        return False
    words = pc.unique(table.text(column)).drop_null()[: 4 * len(SPLITS)].to_pylist()
    return {"train"} < {SPLITS.get(key(word)) for word in words} - {""} <= {*SPLITS.values()}
