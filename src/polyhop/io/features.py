"""From the remaining columns of a node table to a frame of numbers, booleans, categories and text."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polyhop.errors import InputError
from polyhop.guess import values as guess
from polyhop.guess.names import is_id_name, is_row_number, near_duplicates
from polyhop.guess.values import ID_LIKE, Parser, Values, unix_days
from polyhop.io.lists import Lists
from polyhop.kernels.threads import over_range
from polyhop.scale.parquet import Parquet, can_stream
from polyhop.tables.limits import check_columns
from polyhop.tables.names import annotation, distinct, plain_name
from polyhop.tables.prose import PROSE_SAMPLE, is_free_text, is_prose
from polyhop.tables.table import Table, distinct_words
from polyhop.tables.wording import counted, listed, quoted

AS_ASKED = "as asked"
DTYPES = {"boolean": np.bool_, "float32": np.float32}
MAX_TAGS = 1000
"""The words of a column of lists that get a column each."""


class Feature(NamedTuple):
    """A column and its kind; or None, and why the column is left out."""

    name: str
    values: Any
    kind: str
    remark: str = ""


class Features:
    """Reads the columns of `table` that are not `used`: all that are of use, or those that a plan wants."""

    noun, row = "features", "node"

    def __init__(self, table: Table, used: Collection[int], notes: list[str]) -> None:
        self.table, self.notes = table, notes
        self.wanted = table.saved.columns if table.plan.columns is None else table.plan.columns
        free = [
            i for i, name in enumerate(table.names) if i not in used and annotation(name, "role") != "IGNORE"
        ]
        plain = [plain_name(table.names[i]) or f"Unnamed: {i}" for i in free]
        self.names = dict(zip(free, distinct(plain), strict=True))
        if renamed := [new for new, old in zip(self.names.values(), plain, strict=True) if new != old]:
            notes.append(
                f"{table.name}: column names repeat, so the later ones are called {listed(renamed)}."
            )
        self.kinds: dict[int, str | None] = {}
        self.parts: dict[int, dict[str, str]] = defaultdict(dict)
        """What is asked of a column, and of the places or tags of a list, in the order of the asking."""
        own = replace(table, names=list(self.names.values()))
        for name, kind in (table.plan.types if self.wanted is None else self.wanted).items():
            # It names a column or, as in v[0], a part of one. An exact name goes before a near one.
            cuts = [at for at, mark in enumerate(name) if mark == "[" and name[-1] == "]"]
            matches = [(at, i) for at in (len(name), *cuts) for i in own.search(name[:at])]
            at, i = min(matches, key=lambda pair: own.names[pair[1]] != name[: pair[0]], default=(0, 0))
            if self.wanted is None and (name in table.names or name.isdecimal() or not matches):
                self.kinds[table.find(name, "feature")] = kind
            elif matches:
                self.kinds[free[i]] = kind if at == len(name) else None
                self.names[free[i]] = own.names[i] if self.wanted is None else name[:at]
                if at < len(name):
                    self.parts[free[i]][name[at + 1 : -1]] = kind
        self.order = free if self.wanted is None else list(dict.fromkeys([*self.kinds, *free]))

    def frame(self, index: pd.Index) -> pd.DataFrame | None:
        """The features of the nodes in `index`. Those past the table's end get gaps."""
        parser, rows = Parser(self.table), len(self.table)

        def read(start: int, stop: int) -> list[Feature]:
            return [feature for column in self.order[start:stop] for feature in self._read(parser, column)]

        cost = 8 * rows if rows >= 20_000 and not self.table.peek else 1
        if not (columns := self._kept(list(chain(*over_range(read, len(self.order), cost))))):
            return None
        frame = pd.DataFrame(columns, copy=False)
        if len(index) > rows:
            frame = frame.astype({name: float for name, kind in frame.dtypes.items() if kind.kind == "b"})
            frame = frame.reindex(range(len(index)))
        frame.index = index
        frame.attrs["dates"] = [
            name for name, kind in (self.table.plan.columns or {}).items() if kind == "date"
        ]
        return frame

    def source(self, path: Path) -> Parquet | None:
        """The features as they lie in the table's file, if all are numbers. Their first cells tell enough."""
        table, features, columns = self.table, [], []
        heads = Parser(replace(table, columns=list(map(table.head, range(len(table.names)))), peek=None))
        for column in self.order:
            head, name = table.head(column), table.names[column]
            plain = can_stream(head.type) and head.type != "bool" and head.null_count < len(head)
            own = self._read(
                heads if plain and not (is_id_name(name) or is_row_number(name)) else Parser(table), column
            )
            if kinds := {feature.kind for feature in own if feature.values is not None}:
                if not can_stream(head.type) or kinds & {"category", "tag", "text"}:
                    return None
                columns.append(column)
            features += [feature._replace(values=None if feature.values is None else ()) for feature in own]
        names = [feature.name for feature in features if feature.values is not None]
        if not names or (source := Parquet(path, columns)).shape[1] != len(names):
            return None
        self._kept(features)
        source.names = names
        return source

    def _kept(self, features: list[Feature]) -> dict[str, Any]:
        """The values of the features that are kept. The plan and the notes get to know of all."""
        kept = {feature.name: feature for feature in features if feature.values is not None}
        if missing := [name for name in self.wanted or () if name not in kept]:
            raise InputError(
                f"{self.table.name} lacks {counted(len(missing), 'column')} that the model needs: "
                f"{listed(missing)}. Add each, with empty cells if its values are not known."
            )
        check_columns(len(kept), self.table.name)
        self.notes += _describe(self.table.name, self.noun, features)
        self.table.plan.columns = {name: kept[name].kind for name in self.wanted or kept}
        return {name: kept[name].values for name in self.table.plan.columns}

    def _read(self, parser: Parser, column: int) -> list[Feature]:
        table, name, kind = parser.table, self.names[column], self.kinds.get(column)
        if kind == "ignore" or (self.wanted is not None and column not in self.kinds):
            return [Feature(name, None, AS_ASKED if kind else "as the model does not use them")]
        may_list = kind is None or (kind == "number" and self.wanted is None)
        if may_list and (lists := Lists.of(table, column, column in self.parts)):
            return self._spread(table, column, lists)
        if kind is None and (reason := guess.unusable(table, column)):
            return [Feature(name, None, reason)]
        parsed = None if kind in ("category", "text") else parser.parse(column, required=kind is not None)
        if parsed and (
            kind or parsed.kind != "number" or not guess.is_padded(table.columns[column], parsed.array)
        ):
            return [self._number(table, column, name, parsed, kind)]
        words, codes = distinct_words(table.text(column))
        free = kind is None and is_free_text(len(words), int(np.count_nonzero(codes >= 0)))
        if kind == "text" or (free and is_prose(words[:PROSE_SAMPLE].to_pylist())):
            return [Feature(name, np.array([*words.to_pylist(), None], object)[codes], "text")]
        if free:
            return [Feature(name, None, ID_LIKE)]
        if kind is None and len(words) == 1 and codes.min() == 0:
            return [Feature(name, None, f"as the same for every {self.row}")]
        return [Feature(name, pd.Categorical.from_codes(codes, pd.Index(words.to_pandas())), "category")]

    def _spread(self, table: Table, column: int, lists: Lists) -> list[Feature]:
        """A column for each place in a vector, or for each tag."""
        name, parts, width, remark = self.names[column], self.parts.get(column, {}), None, ""
        if self.wanted is not None:  # Its other places were ignored when the model was fitted.
            width = len(parts) + sum(
                own.startswith(f"{name}[")
                for own in table.saved.types
                if own[len(name) + 1 : -1] not in parts
            )
        if "tag" not in parts.values() and (matrix := lists.vectors(width)) is not None:
            features = []
            for i, values in enumerate(matrix.T):
                own, kind = f"{name}[{i}]", parts.get(str(i), "ignore" if width else None)
                ignored = Feature(own, None, AS_ASKED)
                features.append(
                    ignored if kind == "ignore" else self._number(table, column, own, Values(values), kind)
                )
            return features
        tags = lists.tags()
        if self.wanted is None and (not tags or is_free_text(len(tags), len(lists.rows))):
            return [Feature(name, None, ID_LIKE if tags else "as empty")]
        if self.wanted is None and len(tags) > MAX_TAGS:
            tags = dict(sorted(tags.items(), key=lambda pair: -len(pair[1]))[:MAX_TAGS])
            remark = f"as the {MAX_TAGS:,} most common tags of their column"
        chosen = (tag for tag in (tags if self.wanted is None else parts) if parts.get(tag) != "ignore")
        return [Feature(f"{name}[{tag}]", lists.flags(tags.get(tag)), "tag", remark) for tag in chosen]

    def _number(self, table: Table, column: int, name: str, parsed: Values, kind: str | None) -> Feature:
        """Numbers as the `kind` that a plan wants, or as their own. Booleans with gaps are numbers."""
        values, found, remark = unix_days(parsed) if kind == "date" else parsed
        if (infinite := np.isinf(values)).any():
            cell = quoted(table.columns[column][row := int(infinite.argmax())])
            raise InputError(
                f"{table.where(row, column)}: {cell} is not finite. Correct it or empty the cell."
            )
        if kind == "date" != found and not np.isnan(values).all():
            wants = "dates are asked for" if self.wanted is None else "the model knows dates"
            raise InputError(f"{table.about(column)} holds numbers, where {wants}. Write 2024-01-31.")
        if self.wanted is None or kind is None:
            kind = "float32" if values.dtype == np.float32 else found
        if kind == "boolean" and not ((values == 0) | (values == 1)).all():
            kind = "number"
        return Feature(
            name, values.astype(DTYPES.get(kind, float), copy=not values.flags.writeable), kind, remark
        )


def _describe(table: str, noun: str, features: list[Feature]) -> list[str]:
    read, left_out, remarks = (defaultdict[str, list[str]](list) for _ in range(3))
    notes: list[str] = []
    for name, values, kind, remark in features:
        (left_out if values is None else read)[kind.replace("float32", "number")].append(name)
        remarks[remark].append(name)
        notes += (
            near_duplicates(values.categories, f"{table}, column {quoted(name)}")
            if kind == "category"
            else []
        )
    found = (f"{counted(len(names), f'{kind} column')} ({listed(names, 6)})" for kind, names in read.items())
    return [
        *([f"{table}: the {noun} are {', '.join(found)}."] if read else []),
        *(f"{table}: read {listed(names)} {remark}." for remark, names in remarks.items() if remark),
        *(f"{table}: left out {listed(names, 30)} {reason}." for reason, names in left_out.items()),
        *notes,
    ]
