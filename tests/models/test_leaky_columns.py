"""Columns that are known only where the label is are left out, and honest ones never are."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import polyhop as ph
from polyhop.models.leaks import find_leaks
from polyhop.models.targets import Target

N = 1200
KNOWN = np.arange(N) % 3 == 0


def leaks(X, y, known=KNOWN, **settings):
    """`y` has every node's class, number or row of tags."""
    kind = "tags" if y.ndim == 2 else "number" if y.dtype.kind == "f" else "class"
    shown = (
        np.where(known, y, -1) if kind == "class" else np.where(known[:, None], y.reshape(len(y), -1), np.nan)
    )
    classes = np.arange(y.max() + 1 if kind == "class" else shown.shape[1])
    return find_leaks(X, Target.of(kind, classes, shown), **settings)


def named(X, codes):
    return tuple(leak.column for leak in leaks(X, codes, np.ones(len(codes), bool)).found)


def target(kind, random):
    """Labels, the label as a number, and a fifth of the nodes that one outcome marks."""
    if kind == "number":
        y = random.lognormal(size=N)
        return y, 100 * y, y > np.quantile(y, 0.8)
    if kind == "tags":
        y = random.random((N, 6)) < [0.5, 0.3, 0.2, 0.2, 0.1, 0.1]
        return 1.0 * y, 1.0 * y[:, 2], y[:, 2]
    y = random.choice(4, N, p=[0.4, 0.2, 0.2, 0.2])
    return y, 7.0 - y, y == 1


def honest_columns(code, marked, random):
    gaps = random.random(N)
    return {
        "noise": random.normal(size=N),
        "strong": code + 0.1 * random.normal(size=N),
        "marker": marked * random.random(N),
        "mostly_empty": np.where(gaps < 0.9, np.nan, code),
        "emptier_without_label": np.where(gaps < np.where(KNOWN, 0.05, 0.4), np.nan, code + gaps),
        "rare": gaps < 0.01,
        "constant": 3,
        "town": random.integers(40, size=N).astype(str),
        "name": [f"node {row}" for row in range(N)],
        "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(900, size=N), "D"),
    }


@pytest.mark.parametrize("kind", ["class", "number", "tags"])
@pytest.mark.parametrize("seed", range(3))
def test_leaks_through_numbers_categories_gaps_and_dates(kind, seed):
    random = np.random.default_rng(seed)
    y, code, marked = target(kind, random)
    caught, draw = marked & KNOWN, random.random(N)
    day = pd.Series(pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(90, size=N), "D"))
    leaky = {
        "code": np.where(KNOWN, code, np.nan),
        "code_or_zero": np.where(KNOWN, code, 0),
        "code_or_mean": np.where(KNOWN, code + random.normal(size=N), code.mean()),
        "code_for_some_others": np.where(KNOWN | (draw < 0.3), code, np.nan),
        "outcome": np.where(KNOWN, np.where(marked, "bad", "good"), "pending"),
        "reviewer": pd.Categorical(np.where(KNOWN, random.choice(list("abc"), N), None)),
        "reviewer_with_open_cases": np.where(KNOWN | (draw < 0.03), random.choice(list("abc"), N), ""),
        "days_to_catch": np.where(caught, random.integers(90, size=N), -1),
        "refund_for_some": np.where(caught & (draw < 0.6), 1 + draw, 0),
        "erased": np.where(caught, np.nan, 1),
        "closed": pd.array(caught, "boolean"),
        "closed_on": day.where(caught),
        "valid_until": day.where(caught, pd.Timestamp("2200-01-01")),
        "remark": np.where(caught, [f"closed after call {row}" for row in range(N)], None),
    }
    table = pd.DataFrame(honest_columns(code, marked, random) | leaky)
    assert leaks(table, y).dropped == tuple(leaky)
    numbers = table.select_dtypes("number")
    expected = tuple(f"x{at}" for at, name in enumerate(numbers) if name in leaky)
    assert leaks(numbers.to_numpy(np.float32), y).dropped == expected


def test_a_leak_for_a_rare_class_among_many_nodes():
    random, n = np.random.default_rng(0), 200_000
    y, known = 1 * (random.random(n) < 0.002), random.random(n) < 0.2
    assert leaks(np.column_stack([y, y * known, random.random(n)]), y, known).dropped == ("x1",)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.97])
def test_exact_functions_that_every_node_has_are_kept(share):
    for seed in range(10):
        random, n = np.random.default_rng(seed), 4000
        x, code = random.normal(size=n), random.integers(250, size=n)
        y = 1 * (x > 1.5)
        table = pd.DataFrame(
            {"x": x, "code": (2 * code + y).astype(str), "same": y, "gaps": np.where(y, np.nan, 1)}
        )
        assert not leaks(table, y, random.random(n) < share).dropped


def test_a_flag_is_kept_when_the_labels_favour_its_class():
    for seed in range(10):
        random, n = np.random.default_rng(seed), 50_000
        y = 1 * (random.random(n) < 0.01)
        known = random.random(n) < np.where(y, 0.4, 0.004)
        assert not leaks(np.column_stack([y, random.random(n)]), y, known).dropped


def test_chance_drops_no_rare_word():
    for seed in range(20):
        random = np.random.default_rng(seed)
        y = random.integers(12, size=150)
        X = random.random((150, 600)) < np.where(np.arange(600) % 12 == y[:, None], 0.5, 0.002)
        assert not leaks(sp.csr_array(X), y, np.arange(150) < 130).dropped


def test_without_unlabeled_nodes_only_a_recoding_is_dropped():
    x, every = np.random.default_rng(0).normal(size=N), np.ones(N, bool)
    table = pd.DataFrame({"x": x, "band": np.floor(x), "sign": np.where(x > 0, "up", "down")})
    assert leaks(table, 1 * (x > 0), every).dropped == ("sign",)
    assert leaks(table.assign(near=x + 0.1 * np.sin(99 * x)), 3 * x, every).dropped == ("x",)


def test_nodes_without_any_feature_make_no_column_a_leak():
    random = np.random.default_rng(0)
    y, listed = random.integers(2, size=N), KNOWN | (np.arange(N) % 30 == 1)
    table = pd.DataFrame({"a": y + random.normal(size=N), "b": random.random(N), "code": y / 1})
    table["code"] = table["code"].where(KNOWN)
    for rows in listed, KNOWN:
        assert leaks(table.where(pd.Series(rows), axis=0), y).dropped == ("code",)


def test_the_clock_is_no_leak():
    month, y = np.arange(N) // 200, np.arange(N) % 2
    dates = pd.Timestamp("2025-01-01") + pd.to_timedelta(30 * month, "D")
    table = pd.DataFrame({"joined": dates, "month": month})
    assert not leaks(table, y, month < 5, time="month").found


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.97, 0.03], [0.1] * 10])
def test_columns_that_copy_the_label_are_found_and_honest_ones_are_not(shares):
    random, n = np.random.default_rng(0), 3000
    codes = np.sort(random.choice(len(shares), n, p=shares))
    copies = {
        "text": [f"group {code}" for code in codes],
        "recoded": random.permutation(len(shares))[codes],
        "nearly": np.where(random.random(n) < 0.005, 0, codes),
        "flag": codes == 1,
        "source": codes + random.random(n),
        "gaps": np.where(codes == 1, np.nan, 7),
    }
    honest = {
        "strong": codes + 0.4 * random.standard_normal(n),
        "name": [f"node {row}" for row in range(n)],
        "constant": 1,
        "rare": random.random(n) < 0.02,
        "town": random.integers(50, size=n).astype(str),
    }
    assert named(pd.DataFrame(copies | honest), codes) == tuple(copies)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_a_copy_in_a_matrix_is_named_by_position(layout):
    random, codes = np.random.default_rng(0), np.arange(200) % 4
    X = 1.0 * (random.random((200, 900)) < 0.1)
    X[:, 700] = codes == 2
    assert named(layout(X), codes) == ("x700",)


@pytest.fixture(scope="module")
def case():
    """A graph, two honest columns with a leak between them, and the truth."""
    data = ph.CSBM([150, 150], [[0.05, 0.01], [0.01, 0.05]], [[0.5, 0], [-0.5, 0]]).sample(seed=0)
    known = KNOWN[:300]
    X = np.insert(data.features, 1, np.where(known & (data.labels == 1), 1 + np.arange(300), -1), axis=1)
    return data.graph, pd.DataFrame(X, columns=["a", "caught", "b"]), data.labels, known


@pytest.mark.parametrize("name", ["PolyGNN", "PolyGNNRegressor", "AutoPolyGNN", "AutoPolyGNNRegressor"])
def test_a_fit_is_as_if_the_leak_had_not_been_given(case, name, tmp_path):
    graph, table, truth, known = case
    y, honest = np.where(known, truth, np.nan), table.drop(columns="caught")
    with pytest.warns(ph.LeakWarning, match="'caught'.* -1 for all of the nodes without a.* left out"):
        model = getattr(ph, name)().fit(table, y, graph=graph)
    expected = getattr(ph, name)().fit(honest, y, graph=graph)
    assert model.estimate_ == expected.estimate_
    model.save(tmp_path / "model")
    loaded = ph.load(tmp_path / "model")
    assert loaded.leaks_ == model.leaks_
    for X in table, honest, table.to_numpy():
        np.testing.assert_allclose(loaded.predict(X, graph=graph, y=y), expected.transduction_, atol=1e-4)


@pytest.mark.parametrize("form", ["array", "sparse", "file", "map"])
def test_a_matrix_loses_the_column_by_position(case, form, tmp_path):
    graph, table, truth, known = case
    y, X = np.where(known, truth, -1), table.to_numpy()
    np.save(path := tmp_path / "x.npy", X)
    given = {"array": X, "sparse": sp.csr_array(X), "file": path, "map": np.load(path, "r")}[form]
    with pytest.warns(ph.LeakWarning, match="'x1'"):
        model = ph.PolyGNN().fit(given, y, graph=graph)
    expected = ph.PolyGNN().fit(X[:, ::2], y, graph=graph).label_distributions_
    np.testing.assert_allclose(model.predict_proba(given), expected, atol=1e-6)


def test_the_setting_keeps_a_leak_and_still_names_it(case):
    graph, table, truth, known = case
    with warnings.catch_warnings(action="error"):
        model = ph.PolyGNN(keep_leaks=True).fit(table, np.where(known, truth, -1), graph=graph)
    assert "caught" in model.encoder_.names
    assert "'caught' copies the label" in model.leaks_.notes[0]
    with pytest.raises(ph.InputError, match="True or False"):
        ph.PolyGNN(keep_leaks="caught").fit(table, truth, graph=graph)


@pytest.mark.filterwarnings("ignore::polyhop.LeakWarning")
def test_a_leak_as_the_only_column(case):
    graph, table, truth, known = case
    y = np.where(known, truth, -1)
    assert ph.PolyGNN().fit(table["caught"], y, graph=graph).encoder_ is None
    with pytest.raises(ph.InputError, match="No other is left"):
        ph.PolyGNN().fit(table[["caught"]], y)


@pytest.fixture
def files(case, cli):
    graph, table, truth, known = case
    pd.DataFrame(np.transpose(graph.to_scipy().nonzero()), columns=["from", "to"]).to_csv(
        "e.csv", index=False
    )
    table = table.assign(status=np.where(known, np.array(["ok", "fraud"])[truth], None)).rename_axis("id")
    table.to_csv("nodes.csv")
    table.drop(columns="caught").to_csv("honest.csv")
    return "e.csv", "--label", "status", "--nodes"


def test_predict_says_what_it_left_out_and_apply_does_without_it(files, cli, recwarn):
    done = cli("predict", *files, "nodes.csv", "--save", "model.npz")
    assert "Leaks   The column 'caught' copies the label" in done.out
    assert not [each for each in recwarn if each.category is ph.LeakWarning]
    assert "Leaks" not in cli("predict", *files, "honest.csv", "-o", "expected.csv").out
    for nodes in "honest.csv", "nodes.csv":
        assert cli("apply", "model.npz", *files, nodes, "-o", "again.csv").code == 0
        pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("expected.csv"), atol=1e-4)
    assert "Expect  accuracy 100" in cli("predict", *files, "nodes.csv", "--keep-leaks").out


def test_a_leak_in_one_place_of_a_vector_survives_apply(files, cli):
    table = pd.read_csv("nodes.csv")
    table[["id", "status"]].assign(v=table[["a", "caught", "b"]].to_numpy().tolist()).to_csv(
        "v.csv", index=False
    )
    assert "'v[1]' copies" in cli("predict", *files, "v.csv", "--model", "linear", "--save", "model.npz").out
    assert cli("apply", "model.npz", *files, "v.csv", "-o", "again.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("predictions.csv"), atol=1e-4)


def test_the_diagnosis_is_of_the_model_without_the_leak(files, cli):
    leaky, honest = (cli("diagnose", *files, nodes).out.splitlines() for nodes in ("nodes.csv", "honest.csv"))
    assert leaky[:2] == honest[:2]
    assert any("Check: The column 'caught'" in line for line in leaky)


@pytest.mark.parametrize("command", ["predict", "diagnose"])
def test_neighbours_that_a_leak_has_chosen_are_refused(files, cli, command):
    done = cli(command, *files[1:], "nodes.csv", "--knn", 5)
    assert done.code == 1
    assert "Add --ignore 'caught'" in done.err
