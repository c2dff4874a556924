"""What a link table says of its rows: their types, their times, and further columns."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd
import pyarrow.compute as pc

from polyhop.errors import InputError
from polyhop.graph.relations import Relation
from polyhop.guess import names as known
from polyhop.guess.ends import type_column
from polyhop.guess.values import ID_LIKE, MIXED_ZONES, Parser, Values, unix_days
from polyhop.io.features import Feature, Features
from polyhop.tables import cells
from polyhop.tables.names import key
from polyhop.tables.table import Table, as_text, distinct_words, is_scalar, matches
from polyhop.tables.wording import counted, listed, quoted
from polyhop.types import Array

LEAVE_OUT = "`types={{{!r}: 'ignore'}}` leaves the column out."


def described(
    relation: Relation, table: Table, ends: tuple[int, int], labels: Collection[str], notes: list[str]
) -> list[tuple[Relation, Array | None]]:
    """`relation` with the remaining columns of its table; or one for each type, with its rows there."""
    plan, saved = table.plan, table.saved
    used = {*ends, *table.search(plan.weight)}
    typed = type_column(table, used)
    plan.relation = "" if typed is None else table.reference(typed)
    used.update([] if typed is None else [typed])
    for twin in {*table.search(*labels)} - used - {*table.search(*plan.types, *saved.columns or ())}:
        used.add(twin)
        notes.append(f"{table.name}: left out {quoted(table.names[twin])}, as it is named like the labels.")
    if saved.columns:  # An option may have given one of them a role.
        plan.columns = {
            name: kind for name, kind in saved.columns.items() if not used & {*table.search(name)}
        }
    if (frame := EdgeColumns(table, used, notes).frame(pd.RangeIndex(len(table)))) is not None:
        times = {name: frame.pop(name).to_numpy() for name in frame.attrs.pop("dates")}
        relation = replace(relation, columns=frame if frame.shape[1] else None, times=times)
    if typed is None:
        return [(relation, None)]

    words, codes = distinct_words(table.text(typed))
    parts = relation.by_type(words.to_pylist(), codes, saved.relations if saved.relation else ())
    names = [own.name for own, _ in parts]
    notes.append(
        f"{table.name}: {quoted(table.names[typed])} holds {counted(len(names), 'type')} of link "
        f"({listed(names, 6)}); `relation=` changes that."
    )
    notes += known.near_duplicates(names, table.about(typed))
    if saved.relation and (new := [name for name in names if name not in saved.relations]):
        notes.append(f"{table.name}: the model has not seen links of the type {listed(new)}.")
    return [*parts]


class EdgeColumns(Features):
    """As for nodes, but without ids and free text. A faulty column is an error only if it holds times."""

    noun, row = "edge columns", "edge"

    def _read(self, parser: Parser, column: int) -> list[Feature]:
        table, name = self.table, self.names[column]
        asked = self.wanted is not None or column in self.kinds
        if not asked and known.is_id_name(name):
            return [Feature(name, None, ID_LIKE)]
        try:
            features = super()._read(parser, column)
        except InputError as error:
            if asked:
                raise
            if self._is_time(column):
                raise InputError(f"{error} {LEAVE_OUT.format(name)}") from error
            self.notes.append(str(error))
            return [Feature(name, None, "as faulty")]
        kind, remark = features[0][2:] if features else ("", "")
        if MIXED_ZONES in remark:
            zoned = cells.has_offset(table.text(column))
            row, other = sorted(pc.index(zoned, flag).as_py() for flag in (True, False))
            raise InputError(
                f"{table.where(other, column)}: of {quoted(table.columns[column][other])} and "
                f"{quoted(table.columns[column][row])} ({table.locate(row)}), only one has a time zone. "
                "Give a zone to all the times, or to none."
            )
        if kind in ("text", ID_LIKE, "category") and not asked and key(name) in known.TIMES:
            words = pc.unique(table.text(column)).drop_null()
            dates = matches(cells.without_times(words), cells.DAY)
            if dates.false_count and (dates.true_count or kind != "category"):  # "morning" is a category.
                raise InputError(
                    f"{table.about(column)}: times such as {quoted(words[pc.index(dates, False).as_py()])} "
                    f"cannot be read. Write 2024-01-31 13:45:00, or Unix times. {LEAVE_OUT.format(name)}"
                )
        return [Feature(name, None, "as free text")] if kind == "text" else features

    def _is_time(self, column: int) -> bool:
        if not is_scalar(head := self.table.head(column)):
            return False
        dates = matches(cells.without_times(as_text(head)), cells.DAY)
        return known.says(self.names[column], known.TIME) or bool(dates.true_count > dates.false_count)

    def _number(self, table: Table, column: int, name: str, parsed: Values, kind: str | None) -> Feature:
        if kind is None and (known.says(name, known.TIME) or not table.has_header):
            parsed = unix_days(parsed)
        return super()._number(table, column, name, parsed, kind)
