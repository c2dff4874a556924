"""From the remaining columns of a node table to a frame of numbers, booleans and categories."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.io.limits import check_columns
from polyhop.io.names import NEO4J, distinct, is_id_name, is_row_number, note_near_duplicates, plain_name
from polyhop.io.options import Options
from polyhop.io.table import Column, Table, first, is_scalar, matches, whole
from polyhop.io.values import Parser, Values
from polyhop.io.wording import counted, listed, quoted
from polyhop.kernels.threads import over_range

ID_LIKE = "as free text or ids; `types=` changes that"
FEW_VALUES = 20
"""Text with no more distinct values than this is always a category."""


def feature_frame(
    table: Table, used: Collection[int], index: pd.Index, options: Options, notes: list[str]
) -> pd.DataFrame | None:
    """The columns of `table` other than those `used`. Nodes of `index` past the table's end get gaps."""
    table, parents = _flat(table, used, notes)
    kinds = _chosen_kinds(table, parents, options)
    parser = Parser(table, options)

    def read_columns(start: int, stop: int) -> list[_Feature]:
        default = "guess" if options.columns is None else "unused"
        return [_read(parser, i, *kinds.get(i, (table.names[i], default))) for i in range(start, stop)]

    parts = over_range(read_columns, len(table.names), cost=8 * len(table) if len(table) > 20_000 else 1)
    features = [feature for part in parts for feature in part]
    notes += _describe(table.name, features)
    columns = {feature.name: feature.values for feature in features if feature.values is not None}
    if not columns:
        return None
    frame = pd.DataFrame({name: columns[name] for name in options.columns or columns})
    if len(index) > len(frame):
        frame = frame.astype({name: float for name, kind in frame.dtypes.items() if kind.kind == "b"})
        frame = frame.reindex(range(len(index)))
    return frame.set_axis(index)


class _Feature(NamedTuple):
    """A column and its kind; or None, and why the column is left out."""

    name: str
    values: Any
    kind: str
    remark: str = ""


def _read(parser: Parser, column: int, name: str, kind: str) -> _Feature:
    table = parser.table
    if kind in ("ignore", "unused"):
        return _Feature(name, None, "as asked" if kind == "ignore" else "as the model does not use them")
    if kind == "guess" and (reason := _unusable(table, column)):
        return _Feature(name, None, reason)
    parsed = None if kind == "category" else parser.parse(column, required=kind == "number")
    if parsed and (kind == "number" or not _has_leading_zeros(table.columns[column], parsed)):
        return _Feature(name, _checked(table, column, parsed), parsed.kind, parsed.remark)
    values = categorical(table.text(column))
    if kind == "guess" and len(values.categories) > max(FEW_VALUES, np.count_nonzero(values.codes >= 0) / 2):
        return _Feature(name, None, ID_LIKE)
    return _Feature(name, values, "category")


def _describe(table: str, features: list[_Feature]) -> list[str]:
    read: dict[str, list[str]] = defaultdict(list)
    left_out: dict[str, list[str]] = defaultdict(list)
    remarks: dict[str, list[str]] = defaultdict(list)
    notes: list[str] = []
    for name, values, kind, remark in features:
        (left_out if values is None else read)[kind].append(name)
        if remark:
            remarks[remark].append(name)
        if kind == "category":
            note_near_duplicates(values.categories, f"{table}, column {quoted(name)}", notes)
    found = ", ".join(
        f"{counted(len(names), f'{kind} column')} ({listed(names, 6)})" for kind, names in read.items()
    )
    return [
        *([f"{table}: the features are {found}."] if read else []),
        *(f"{table}: read {listed(names)} {remark}." for remark, names in remarks.items()),
        *(f"{table}: left out {listed(names, 30)} {reason}." for reason, names in left_out.items()),
        *notes,
    ]


def categorical(text: Column) -> Any:
    """Text as a pandas categorical with sorted categories. Accents are composed, as in NFC."""
    encoded = text.dictionary_encode()
    words = pc.utf8_normalize(encoded.dictionary, "NFC")
    categories = pc.unique(words).sort()
    codes = pc.fill_null(pc.index_in(words, categories).take(encoded.indices), -1)
    return pd.Categorical.from_codes(codes.to_numpy(), pd.Index(categories.to_pandas()), validate=False)


def _flat(table: Table, used: Collection[int], notes: list[str]) -> tuple[Table, list[str]]:
    """The unused columns under distinct names, with each list spread out; and the name each came from."""
    names, columns, parents = [], [], []
    for position, (name, values) in enumerate(zip(table.names, table.columns, strict=True)):
        annotation = NEO4J.fullmatch(name)
        if position in used or (annotation and annotation["role"] == "IGNORE"):
            continue
        if (
            annotation
            and annotation["list"]
            and annotation["role"].lower() in ("float", "double", "int", "long")
        ):
            values = pc.split_pattern(table.text(position), ";")
        elif not _is_number_list(values):
            names.append(plain_name(name) or f"Unnamed: {position}")
            columns.append(values)
            parents.append(name)
            continue
        parts = _spread(table, position, whole(values))
        names += (f"{plain_name(name)}[{i}]" for i in range(len(parts)))
        columns += parts
        parents += [plain_name(name)] * len(parts)
    check_columns(len(names), table.name)
    unique = distinct(names)
    if renamed := [new for new, old in zip(unique, names, strict=True) if new != old]:
        notes.append(f"{table.name}: column names repeat, so the later ones are called {listed(renamed)}.")
    return replace(table, names=unique, columns=columns), parents


def _is_number_list(values: Column) -> bool:
    if not pa.types.is_nested(values.type) or not hasattr(values.type, "value_type"):
        return False
    item = values.type.value_type
    return bool(pa.types.is_floating(item) or pa.types.is_integer(item) or pa.types.is_boolean(item))


def _spread(table: Table, column: int, lists: Column) -> list[Column]:
    """One column for each position in lists of equal length. Lists of whole numbers may be ids instead."""
    lengths = pc.list_value_length(lists)
    width = pc.max(lengths).as_py() or 0
    check_columns(width, f"{table.name}, column {quoted(table.names[column])},")
    odd = first(pc.and_(pc.not_equal(lengths, width), pc.not_equal(lengths, 0)))
    if width == 0 or (odd is not None and pa.types.is_integer(lists.type.value_type)):
        return [lists]
    if odd is not None:
        raise InputError(
            f"{table.where(odd, column)}: the list has {counted(lengths[odd].as_py(), 'value')}, and others "
            f"have {width}. Give each node a list of the same length, or none."
        )
    items = pc.list_flatten(lists)
    filled = pc.fill_null(lengths, 0).to_numpy() > 0
    starts = (np.cumsum(filled) - 1) * width
    return [items.take(pa.array(starts + i, mask=~filled)) for i in range(width)]


def _chosen_kinds(table: Table, parents: list[str], options: Options) -> dict[int, tuple[str, str]]:
    """The name and kind of each column that the user or a saved model decided on."""
    kinds = {}
    for name, kind in options.types.items():
        spread = [i for i, parent in enumerate(parents) if parent == name]
        for column in spread or [table.find(name, "feature")]:
            kinds[column] = table.names[column], kind
    if missing := [name for name in options.columns or () if not table.search(name)]:
        raise InputError(
            f"{table.name} lacks {counted(len(missing), 'column')} that the model needs: {listed(missing)}. "
            "Add each, with empty cells if its values are not known."
        )
    for name, kind in (options.columns or {}).items():
        kinds[table.find(name, "feature")] = name, kind
    return kinds


def _unusable(table: Table, column: int) -> str | None:
    """Why a column is no feature, whatever its cells spell."""
    name, values = table.names[column], table.columns[column]
    if values.null_count == len(values):
        return "as empty"
    if not is_scalar(values):
        return "as neither single values nor lists of numbers"
    if is_id_name(name) or is_row_number(name):
        text = table.text(column)
        fractions = matches(text, r"-?\d*[.,]\d*[1-9]\d*").true_count > len(text) / 2
        if not fractions and pc.count_distinct(text).as_py() > 0.95 * (len(text) - text.null_count):
            return ID_LIKE
    return None


def _has_leading_zeros(text: Column, parsed: Values) -> bool:
    """Whether the column holds codes such as ``007``, which are not amounts."""
    if not parsed.may_be_padded or text.type != pa.string() or parsed.kind != "number":
        return False
    if (np.modf(parsed.array[:100])[0] > 0).any():
        return False
    return bool(pc.any(matches(text.filter(pc.starts_with(text, "0")), r"\d\d+")).as_py())


def _checked(table: Table, column: int, parsed: Values) -> Any:
    if (infinite := np.isinf(parsed.array)).any():
        row = int(infinite.argmax())
        raise InputError(
            f"{table.where(row, column)}: {quoted(table.columns[column][row])} is not finite. "
            "Correct it or empty the cell."
        )
    if parsed.kind == "boolean" and not np.isnan(parsed.array).any():
        return parsed.array.astype(bool)
    return parsed.array
