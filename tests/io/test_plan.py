"""A plan is made once: `apply` repeats it, and whole, streamed and in-memory reads agree under it."""

import json
import shlex
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import polyhop as ph
from polyhop.cli.reading import Inputs
from polyhop.scale import Source, sources, take

N = 60
FILES = {"edges", "nodes", "labels", "features"}


def tables(seed):
    """Two communities, in tables on which each option changes the result, or is needed to read them."""
    rng = np.random.default_rng(seed)
    side = np.arange(N) % 2
    starts = rng.integers(N, size=4 * N)
    ends = (starts + 2 * rng.integers(1, 4, 4 * N) + (rng.random(4 * N) < 0.1)) % N
    edges = pd.DataFrame({"from": np.r_[starts, ends[:N]], "to": np.r_[ends, starts[:N]]})
    edges["weight"], edges["calls"] = rng.integers(1, 9, (2, 5 * N))
    nodes = pd.DataFrame({"id": np.arange(N), "x": (side + rng.normal(size=N)).round(3)})
    nodes["code"], nodes["y"] = (
        side + rng.integers(3, size=N),
        np.where(rng.random(N) < 0.7, np.array(["p", "q"])[side], None),
    )
    return edges, nodes.sample(frac=1, random_state=seed, ignore_index=True), rng


def with_option(option, seed):
    """The tables that `option` is needed for, and the options."""
    edges, nodes, rng = tables(seed)
    options = {"label": "y"}
    match option:
        case "id":
            nodes["old_id"], options["id"] = rng.permutation(N), "old_id"
        case "task":
            nodes["y"], options["task"] = nodes.y.map({"p": 0.5, "q": 1.5}), "class"
        case "split":
            nodes["part"], nodes["fold"] = (rng.choice(["train", "train", "val", "test"], N) for _ in "12")
            options |= {"split": "fold", "types": {"part": "ignore"}}
        case "unlabeled":
            nodes["y"], options["unlabeled"] = nodes.y.fillna("later"), "later"
        case "source" | "target":
            options |= {option: {"source": "to", "target": "from"}[option], "directed": True}
        case "weight" | "weighted" | "directed" | "merge":
            options[option] = {"weight": "calls", "weighted": False, "directed": True, "merge": "sum"}[option]
        case "bipartite":
            options["bipartite"] = True
        case "knn":
            options["knn"] = 3
        case "things":
            options["things"] = "to"
        case "relation":
            edges, options["relation"] = edges.rename(columns={"weight": "value"}), "value"
        case "unknown":
            nodes, options["unknown"] = nodes[5:].reset_index(drop=True), ["drop", "add"][seed % 2]
        case "types" | "ignore":
            options["types"] = {"code": "category" if option == "types" else "ignore"}
        case "decimal":
            nodes["x"], options["decimal"] = (
                [f"{rng.integers(1, 9)}.{rng.integers(100, 999)}" for _ in range(N)],
                ",",
            )
        case "dates":
            nodes["day"], options["dates"] = (
                [f"{a}/{b}/2020" for a, b in rng.integers(1, 13, (N, 2))],
                "day-first",
            )
    return edges, nodes, options


def flags(options):
    for name, value in options.items():
        if name == "types":
            yield from (
                f"--ignore={c}" if kind == "ignore" else f"--type={c}={kind}" for c, kind in value.items()
            )
        else:
            yield {True: f"--{name}", False: f"--un{name}"}.get(value, f"--{name.replace('_', '-')}={value}")


def written(option, seed):
    """Write the files that `option` is needed for, and return the arguments for them and the options."""
    edges, nodes, options = with_option(option, seed)
    frames = {"edges": edges, "nodes": nodes}
    role, _, what = option.partition("_")
    if role == "labels":
        frames |= {"nodes": nodes.drop(columns="y"), "labels": nodes[["id", "y"]].dropna()}
    paths = {
        name: Path(f"{name}.xlsx" if (name, what) == (role, "sheet") else f"{name}.csv") for name in frames
    }
    for name, frame in frames.items():
        text = frame.to_csv(index=False, sep=":" if option == "separator" else ",")
        if paths[name].suffix == ".xlsx":
            with pd.ExcelWriter(paths[name]) as book:
                frame.apply(np.random.default_rng(0).permutation).to_excel(
                    book, sheet_name="Old", index=False
                )
                frame.to_excel(book, sheet_name="New", index=False)
        elif option == "encoding":
            paths[name].write_bytes(text.replace(",p\n", ",да\n").replace(",q\n", ",нет\n").encode("cp1251"))
        else:  # A first copy of the header hides the right one.
            decoy = "".join(text.splitlines(keepends=True)[:1]) + ",".join(map(str, frame.iloc[0])) + "\n"
            paths[name].write_text((decoy if (name, what) == (role, "header") else "") + text)
    own = {"separator": ":", "encoding": "cp1251"}.get(option) or {"sheet": "New", "header": "3"}.get(what)
    files = [str(paths["edges"]), *(f"--{name}={path}" for name, path in paths.items() if name != "edges")]
    return files, list(flags(options | ({option: own} if own else {})))


OPTIONS = sorted({field.name for field in fields(Inputs)} - FILES)
LAYOUT = [
    name for name in OPTIONS if name in ("separator", "encoding") or name.endswith(("_header", "_sheet"))
]
QUICK = settings(
    phases=[Phase.generate], max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
SEEDS = st.integers(1, 10_000)


def output(cli, *arguments):
    done = cli(*arguments)
    assert done.code == 0, done.err
    return pd.read_csv("predictions.csv")


@pytest.mark.parametrize("option", OPTIONS)
@QUICK
@given(SEEDS)
def test_apply_repeats_predict_without_being_told(cli, option, seed):
    files, options = written(option, seed)
    first = output(cli, "predict", *files, *options, "--model", "linear", "--depth", 1, "--save", "model.npz")
    pd.testing.assert_frame_equal(output(cli, "apply", "model.npz", *files), first, atol=1e-5)

    # The plan is what did it: without the option, the files read otherwise or not at all.
    fewer = ["--label=y"] * (option != "label") + ["--directed"] * (option in ("source", "target"))
    done = cli("predict", *files, *fewer, "--model", "linear", "--depth", 1)
    assert done.code == 1 or not pd.read_csv("predictions.csv").equals(first)

    # Nor does it hang on the very same files.
    plan = ph.load("model.npz").reading_
    assert json.loads(json.dumps(plan)) == plan
    for table in plan["nodes"], plan["labels"], *plan["links"]:
        table.pop("checksum", None)
    model = ph.load("model.npz")
    model.reading_ = plan
    model.save("model.npz")
    pd.testing.assert_frame_equal(output(cli, "apply", "model.npz", *files), first, atol=1e-5)


def assert_same(data, other):
    assert (data.graph.nodes.tolist(), data.graph.directed) == (
        other.graph.nodes.tolist(),
        other.graph.directed,
    )
    assert (data.graph.to_scipy() != other.graph.to_scipy()).nnz == 0
    assert [own and str(own) for own in data.labels] == [own and str(own) for own in other.labels]
    np.testing.assert_array_equal(data.split, other.split)
    assert (data.plan["nodes"]["columns"], data.id_column) == (
        other.plan["nodes"]["columns"],
        other.id_column,
    )
    if isinstance(other.features, Source):
        assert other.features.names == list(data.features)
        np.testing.assert_array_equal(
            take(other.features, np.arange(len(data.features))), data.features.astype(float)
        )
    else:
        pd.testing.assert_frame_equal(data.features, other.features)


def streamed(edges, nodes, **options):
    return Inputs([Path(edges)], Path(nodes)).read(stream=lambda: None, **options)


@pytest.mark.parametrize("option", [name for name in OPTIONS if name not in LAYOUT])
@QUICK
@given(SEEDS)
def test_whole_streamed_and_in_memory_reads_agree(cli, option, seed):
    edges, nodes, options = with_option(option, seed)
    for name, frame in {"e": edges, "n": nodes}.items():
        frame.to_csv(f"{name}.csv", index=False)
        frame.to_parquet(f"{name}.parquet")
    whole = ph.read("e.parquet", "n.parquet", **options)
    for given_now in options, {"plan": whole.plan}:
        assert_same(whole, ph.read("e.csv", "n.csv", **given_now))
        assert_same(whole, ph.read(edges, nodes, **given_now))
        assert_same(whole, ph.read(pl.from_pandas(edges), pl.from_pandas(nodes), **given_now))
        assert_same(whole, stream := streamed("e.parquet", "n.parquet", **given_now))
    stays = option not in ("types", "decimal", "dates") and options.get("unknown") != "add"
    assert isinstance(stream.features, Source) == stays


INDEXED = {
    "a column": lambda nodes: nodes,
    "a named index": lambda nodes: nodes.set_index("account"),
    "a range": lambda nodes: nodes.drop(columns="account").set_axis(
        pd.RangeIndex(100, 100 + N, name="account")
    ),
    "a nameless index": lambda nodes: nodes.set_index("account").rename_axis(None),
    "row numbers left by a filter": lambda nodes: nodes.set_axis(np.r_[0, np.arange(2, N + 1)]),
}


@pytest.mark.parametrize("form", INDEXED)
def test_a_budget_changes_no_column_and_no_result(cli, form, monkeypatch):
    edges, nodes, rng = tables(0)
    (edges[["from", "to"]] + 100).to_parquet("e.parquet")
    nodes = nodes.sort_values("id", ignore_index=True).rename(columns={"id": "account"})
    nodes = nodes.assign(
        account=nodes.account + 100, crm_id=rng.permutation(N) + 900, blank=np.nan, paid=nodes.x > 0
    )
    nodes = nodes.assign(
        bio=[f"text {i}" for i in range(N)], v=[None, *rng.random((N - 1, 2))], branch_id=nodes.code
    )
    INDEXED[form](nodes).to_parquet("n.parquet")
    whole, stream = ph.read("e.parquet", "n.parquet", "y"), streamed("e.parquet", "n.parquet", label="y")
    assert stream.features.names == ["x", "code", "paid", "v[0]", "v[1]", "branch_id"]
    assert_same(whole, stream)
    assert_same(whole, ph.read("e.parquet", INDEXED[form](nodes), "y"))
    job = "predict", "e.parquet", "--nodes", "n.parquet", "--label", "y", "--model", "linear"
    first = output(cli, *job)
    monkeypatch.setattr(sources, "LARGE", 0)
    pd.testing.assert_frame_equal(output(cli, *job, "--memory", "100GB"), first, atol=1e-4)

    numbers = INDEXED[form](nodes[["account", "x", "code"]])
    numbers.to_parquet("x.parquet")
    if form != "row numbers left by a filter":
        np.testing.assert_array_equal(
            ph.propagate(whole.graph, numbers), ph.propagate(whole.graph, nodes[["x", "code"]])
        )
    np.testing.assert_array_equal(
        ph.propagate(whole.graph, "x.parquet"), ph.propagate(whole.graph, nodes[["x", "code"]])
    )


@pytest.fixture
def fitted(cli):
    """A model of tables with semicolons, a title and decimal commas."""
    edges, nodes, _ = tables(0)
    nodes = nodes.assign(
        day=pd.date_range("2020-01-01", periods=N), paid=nodes.x > 0, v=list(nodes[["x", "code"]].to_numpy())
    )
    edges.to_csv("e.csv", sep=";", index=False)
    Path("n.csv").write_text(
        "Members\n" + nodes.to_csv(sep=";", decimal=",", index=False, date_format="%d/%m/%Y")
    )
    job = "e.csv --nodes n.csv --label y --source to --target from --weight calls --directed --save model.npz"
    return edges, nodes, output(cli, "predict", *shlex.split(job))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_the_next_tables_may_be_saved_in_another_way(cli, fitted, suffix):
    edges, nodes, first = fitted
    for name, frame in {"e": edges, "n": nodes.assign(extra=1)}.items():
        frame = frame[frame.columns[::-1]].rename(columns=str.upper)
        frame.to_parquet(f"{name}.parquet")
        frame.to_csv(f"{name}.csv", index=False)
        frame.to_csv(f"{name}.tsv", sep="\t", encoding="utf-16")
    again = output(cli, "apply", "model.npz", f"e.{suffix}", "--nodes", f"n.{suffix}")
    pd.testing.assert_frame_equal(again.rename(columns={"ID": "id"}), first, atol=1e-5)


def test_features_keep_their_columns_and_types(fitted):
    edges, nodes, _ = fitted
    plan, before = ph.load("model.npz").reading_, ph.read("e.csv", "n.csv", "y").features
    later = nodes.assign(x=nodes.x.astype("float32"), code=True, paid=1, v=None, day="03/04/2021", y=None)
    data = ph.read(edges, later, plan=plan)
    assert data.features.dtypes.equals(before.dtypes)
    assert data.features.day.iloc[0] == (pd.Timestamp("2021-04-03") - pd.Timestamp(0)).days
    assert data.features["v[1]"].isna().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda edges, nodes: (edges[["from", "to"]], nodes), "weights are expected.*weighted=False"),
        (lambda edges, nodes: (edges, nodes.drop(columns="v")), r"lacks 2 columns.*'v\[0\]'"),
        (lambda edges, nodes: (edges, nodes.assign(v="[1, 2, 3]")), "3 values, where 2 are expected"),
        (lambda edges, nodes: (edges, nodes.assign(day=44000)), "holds numbers, where the model knows dates"),
    ],
)
def test_a_table_that_no_longer_fits_the_plan_is_refused(fitted, change, message):
    with pytest.raises(ph.InputError, match=message):
        ph.read(*change(*fitted[:2]), plan=ph.load("model.npz").reading_)


def test_an_option_overrides_the_plan(fitted):
    edges, nodes, _ = fitted
    plan = ph.load("model.npz").reading_
    for options, expected in [
        ({"source": "from"}, {"source": "from", "target": "to", "weight": "calls"}),
        ({"weight": "weight", "directed": False}, {"source": "to", "weight": "weight", "directed": False}),
        ({"weighted": False}, {"weighted": False, "directed": True}),
    ]:
        assert expected.items() <= ph.read(edges, nodes, plan=plan, **options).plan["links"][0].items()
    assert ph.read(edges, nodes.rename(columns={"y": "z"}), "z", plan=plan).labels.tolist() == [
        y if pd.notna(y) else None for y in nodes.y
    ]
    assert ph.read(edges, nodes, "", plan=plan).labels is None
    unlabeled = ph.read(edges, nodes.drop(columns="y"), plan=plan)
    assert (unlabeled.labels, any("No label is known" in note for note in unlabeled.notes)) == (None, True)


def test_an_option_that_overrules_the_file_binds_that_file_alone(read):
    plan = read("from,to\nto,be\n", edges_header=0).plan
    assert read("from,to\nto,be\n", plan=plan).graph.n_edges == 2
    assert read("source,target\nto,be\n", plan=plan).graph.n_edges == 1
    assert read("ann,bo\ncy,di\n", plan=plan).graph.n_edges == 2
    plan = read("from,to\nя,b\n".encode("cp1251"), encoding="cp1251").plan
    for encoding in "cp1251", "utf-8":
        assert read("from,to\nж,b\n".encode(encoding), plan=plan).graph.nodes.tolist() == ["b", "ж"]


@pytest.mark.parametrize(
    "plan",
    [
        {"links": 3},
        {"links": [{"time": "t"}], "nodes": {}, "labels": {}},
        {"links": [], "nodes": {}, "labels": {}},
    ],
)
def test_a_plan_that_cannot_be_followed_is_refused(read, plan):
    with pytest.raises(ph.InputError, match="damaged, or from a newer polyhop"):
        read("0,1\n", plan=plan)


def test_the_same_end_holds_the_things_next_time(read, rows_of):
    plan = read("a,b\n7,1\n8,2\n", "id\n1\n2\n", bipartite=True).plan
    assert rows_of(read("a,b\n1,2\n", "id\n1\n2\n", plan=plan)) == {"edges": [(2, 1)]}
