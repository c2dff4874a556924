import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyhop as ph

FIXTURES = Path(__file__).parent / "fixtures"


def example():
    """Two chains of ten nodes, with every kind of column. The stored version-1 model was fitted on it."""
    i = np.arange(20)
    table = pd.DataFrame({f"word{j}": (i * 7 + j * 3 + j * i // 10) % 11 == 0 for j in range(50)}).astype(
        float
    )
    table["size"] = np.where(i == 4, np.nan, i % 7 + 3 * (i >= 10))
    table["spend"] = np.where(i == 3, 5000, 1 + i % 6)
    table["team"] = np.array(["red", "green", "blue"])[(i // 4) % 3]
    graph = ph.Graph.from_edges(i[i % 10 < 9], i[i % 10 < 9] + 1)
    return graph, table, [["left", "right"][k // 10] if k % 3 else None for k in i]


@pytest.fixture
def saved(tmp_path):
    graph, table, y = example()
    ph.PolyGNN(depth=2).fit(table, y, graph=graph).save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def test_a_version_1_file_still_opens():
    graph, table, _ = example()
    model = ph.load(FIXTURES / "linear-v1.polyhop")
    expected = np.loadtxt(FIXTURES / "linear-v1-probabilities.txt")
    np.testing.assert_allclose(model.predict_proba(table, graph=graph), expected, atol=1e-8)
    assert model.classes_.tolist() == ["left", "right"]


def test_another_process_gives_identical_probabilities(tmp_path):
    graph, table, y = example()
    model = ph.PolyGNN().fit(table, y, graph=graph)
    model.save(tmp_path / "model")
    table.to_csv(tmp_path / "table.csv", index=False)
    np.save(tmp_path / "graph.npy", graph.to_scipy().toarray())
    script = (
        "import sys, numpy as np, pandas as pd, polyhop as ph;"
        "p = ph.load('model').predict_proba(pd.read_csv('table.csv'), graph=np.load('graph.npy'));"
        "np.save('p.npy', p);"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "p.npy"), model.predict_proba(table, graph=graph))


def test_new_nodes_reordered_columns_and_an_unseen_category(saved):
    graph, table, _ = example()
    model = ph.load(saved)
    before = model.predict_proba(table, graph=graph)
    larger = pd.concat([table, table.tail(1).assign(team="gold")], ignore_index=True).iloc[:, ::-1]
    sources = np.r_[0:9, 10:20]
    after = model.predict_proba(larger, graph=ph.Graph.from_edges(sources, sources + 1))
    np.testing.assert_allclose(after[:17], before[:17])
    assert abs(after[19] - before[19]).max() > 1e-6
    assert after[20].argmax() == 1


@given(
    classes=st.one_of(
        st.lists(kind, min_size=2, max_size=2, unique=True)
        for kind in (st.text(min_size=1).filter(str.strip), st.integers(-(2**70), 2**70), st.booleans())
    ),
    settings=st.sampled_from(
        [{"depth": 30, "operator": "raw"}, {"coefficients": ph.filters.appnp(3), "class_weight": "balanced"}]
    ),
    with_features=st.booleans(),
)
def test_round_trips_keep_classes_settings_and_probabilities(
    tmp_path_factory, classes, settings, with_features
):
    graph, table, y = example()
    y = [None if label is None else classes[label == "right"] for label in y]
    X, path = table.iloc[:, -3:] if with_features else None, tmp_path_factory.mktemp("model") / "model.npz"
    model = ph.PolyGNN(**settings).fit(X, y, graph=graph)
    model.save(path)
    loaded = ph.load(path)
    assert loaded.classes_.tolist() == sorted(classes)
    assert (repr(loaded), loaded.estimate_) == (repr(model), model.estimate_)
    np.testing.assert_array_equal(loaded.predict_proba(X, graph, y), model.predict_proba(X, graph, y))


def test_a_cut_or_corrupted_file_never_gives_another_model(saved):
    graph, table, _ = example()
    whole, expected = saved.read_bytes(), ph.load(saved).predict_proba(table, graph=graph)
    for at in range(0, len(whole), 53):
        saved.write_bytes(whole[:at])
        with pytest.raises(ph.InputError, match=r"damaged|not a polyhop model"):
            ph.load(saved)
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            model = ph.load(saved)
        except ph.InputError:
            continue
        np.testing.assert_array_equal(model.predict_proba(table, graph=graph), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=3), "format 3.*Upgrade"),
        (lambda header, _: header.update(format="other"), "not a polyhop model"),
        (lambda header, _: header.update(estimator="Path"), "damaged"),
        (lambda header, _: header["state"]["encoder"].update(words="Popen"), "damaged"),
        (
            lambda header, arrays: arrays.update({header["state"]["weights"]["array"]: np.ones((2, 3))}),
            "damaged",
        ),
        (lambda _, arrays: arrays.update(array0=np.array([{}], object)), "damaged"),
    ],
)
def test_newer_foreign_and_malformed_files_are_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(ph.InputError, match=message):
        ph.load(saved)


@pytest.mark.parametrize("kind", [ph.PolyGNN, ph.PolyGNNRegressor, ph.AutoPolyGNN, ph.AutoPolyGNNRegressor])
def test_every_key_of_the_state_is_documented(tmp_path, kind):
    graph, table, y = example()
    kind().fit(table, [label and float(label == "left") for label in y], graph=graph).save(tmp_path / "model")
    page = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text(encoding="utf-8")
    by_name = {"levels", "texts", "terms", "sources", "contributions", "losses"}

    def keys(value, own=True):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from [key] * (own and isinstance(key, str))
            yield from keys(item, key not in by_name) if isinstance(item, dict | list) else ()

    with np.load(tmp_path / "model") as archive:
        state = json.loads(archive["header"].tobytes())["state"]
    assert [key for key in keys(state) if f"`{key}`" not in page and f'`{{"{key}"' not in page] == []


def test_a_failed_save_leaves_the_old_file(saved):
    before, model = saved.read_bytes(), ph.load(saved)
    with pytest.raises(ph.InputError, match="cannot hold"):
        model.set_params(unlabeled=object()).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_loaded_model_asks_for_a_graph(saved):
    with pytest.raises(ph.InputError, match="graph="):
        ph.load(saved).predict(example()[1])


def test_a_new_node_changes_the_hops_of_its_neighbours_and_not_the_scaling(tmp_path):
    path, longer = (ph.Graph.from_edges(range(n), range(1, n + 1)) for n in (2, 3))
    x = np.array([[1.0], [2], [4], [8]])
    fitted = ph.PolyGNN(depth=1).fit(x[:3], [0, 0, 1], graph=path)
    fitted.save(tmp_path / "model.npz")
    hop = ph.propagate(longer, x, 1)
    np.testing.assert_allclose(hop[:, 0], [1.316497, 2.408248, 5.265986, 5.632993], rtol=1e-6)
    scaled = (hop - x[:3].mean() * ph.propagate(longer, np.ones((4, 1)), 1)) / x[:3].std()
    expected = fitted.calibration_(scaled @ fitted.coef_.T + fitted.intercept_)
    np.testing.assert_allclose(ph.load(tmp_path / "model.npz").predict_proba(x, graph=longer), expected)
