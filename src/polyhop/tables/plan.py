"""The reading plan: a record of each choice that reading takes.

A plan starts as the user's options, with None for each open choice, and reading fills it in. A choice follows
the option if there is one, else a saved plan where that fits the table, else a guess.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from polyhop.errors import InputError, check_choice

TYPES = ("number", "category", "text", "date", "ignore")
ROLES = ("source", "target", "weight", "relation", "things")
CHOICES = {
    "decimal": (".", ","),
    "dates": ("day-first", "month-first", "year-first"),
    "merge": ("max", "sum", "mean"),
    "task": ("class", "number", "tags"),
    "unknown": ("error", "drop", "add"),
}


@dataclass
class TablePlan:
    """How one table is read. Most fields are the options of `polyhop.read` of the same name."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    checksum: int | None = None
    """Of the file's start. The four choices above bind the same file, and only guide for another."""
    decimal: str | None = None
    dates: str | None = None
    spellings: dict[str, str] = field(default_factory=dict)
    """The decimal mark or date order of each column that showed one."""

    id: str | None = None
    types: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] | None = None
    """The features in their order, each a number, float32, boolean, date, category or tag."""

    name: str | None = None
    """What the relation of a link table is called."""
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    weighted: bool | None = None
    directed: bool | None = None
    declared: bool | None = None
    """Whether a graph file calls itself directed."""
    bipartite: bool | None = None
    things: str | None = None
    relation: str | None = None
    relations: dict[str, str] = field(default_factory=dict)
    """Each relation of the table, with the end that holds things: "source", "target", or "" for neither."""
    merge: str | None = None


@dataclass
class Plan:
    """How the tables of one graph are read, and what is to be predicted."""

    links: list[TablePlan] = field(default_factory=lambda: [TablePlan()])
    nodes: TablePlan = field(default_factory=TablePlan)
    labels: TablePlan = field(default_factory=TablePlan)
    unknown: str | None = None
    label: list[str] | None = None
    task: str | None = None
    unlabeled: list[str] | None = None
    classes: list[Any] | None = None
    """The classes, or the tags."""
    split: str | None = None
    knn: int | None = None
    scaled: bool | None = None
    """Whether the nearest neighbours are found among standard scores."""
    roles: dict[str, list[str]] = field(default_factory=dict)
    """The columns that options name for each of `ROLES`, until the link tables that have them are known."""

    def __post_init__(self) -> None:
        for part in self, self.nodes, self.labels, *self.links:
            for name in CHOICES.keys() & {name for name, value in vars(part).items() if value is not None}:
                check_choice(name, getattr(part, name), CHOICES[name])

    def follow(self, saved: "Plan") -> None:
        """Take over the open choices that name no column, and so fit any table."""
        for name in "unknown", "task", "unlabeled", "classes", "knn", "scaled":
            setattr(self, name, getattr(saved if getattr(self, name) is None else self, name))

    def to_dict(self) -> dict[str, Any]:
        """The choices that were made, as JSON values."""
        return asdict(
            self, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None and k != "roles"}
        )

    @classmethod
    def from_dict(cls, record: Mapping[str, Any] | None) -> "Plan":
        """The inverse of `to_dict`. It also takes the six options that a model of format 1 holds."""
        if not record:
            return cls()
        try:
            if "links" not in record:
                own: dict[str, Any] = {
                    name: record.get(name) for name in ("directed", "weighted", "weight", "merge", "dates")
                }
                link, nodes = (
                    TablePlan(**own, bipartite=False, relation="", columns={}),
                    TablePlan(dates=own["dates"]),
                )
                return cls([link], nodes, unlabeled=record.get("unlabeled") or None, split="")
            if not len(record["links"]) and not record.get("knn"):
                raise TypeError("it must have a table of links")
            tables: dict[str, Any] = {name: TablePlan(**record[name]) for name in ("nodes", "labels")}
            return cls(**{**record, **tables, "links": [TablePlan(**link) for link in record["links"]]})
        except (TypeError, KeyError, AttributeError) as error:
            raise InputError(f"The reading plan is damaged, or from a newer polyhop ({error}).") from error


def ignoring(record: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The plan `record`, as if these features of its node table had been ignored."""
    nodes = (plan := Plan.from_dict(record)).nodes
    for name in names:
        if nodes.columns and nodes.columns.pop(name, None):
            nodes.types[name] = "ignore"
    return plan.to_dict()
