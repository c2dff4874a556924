"""Several kinds of link, things that only link, and the columns of links."""

import numpy as np
import pandas as pd
import pytest

import polyhop as ph
from polyhop.graph.relations import Relation
from polyhop.models.auto.links import Links
from polyhop.models.problem import Problem
from polyhop.models.targets import Target
from polyhop.propagation import Engine

N = 1200
RNG = np.random.default_rng
TRUTH = np.arange(N) % 2
KNOWN = np.where(RNG(0).random(N) < 0.4, TRUTH, -1)


def links(count, shift, seed):
    """Links to a node of the same class (shift 0), of the other (1), or of either (None)."""
    sources, targets = RNG(seed).integers(N, size=(2, count))
    targets = targets if shift is None else targets // 2 * 2 + (sources + shift) % 2
    return pd.DataFrame({"source": sources, "target": targets})


def accuracy(model):
    return np.mean((model.transduction_ == TRUTH)[KNOWN < 0])


def read(tables, **options):
    return ph.read(tables, pd.DataFrame({"id": np.arange(N)}), **options).graph


def test_relations_that_cancel_when_merged_are_kept_apart():
    friends, rivals = links(3000, 0, 1), links(3000, 1, 2)
    assert accuracy(ph.AutoPolyGNN().fit(None, KNOWN, read(pd.concat([friends, rivals])))) < 0.6
    assert accuracy(ph.AutoPolyGNN().fit(None, KNOWN, read({"friends": friends, "rivals": rivals}))) > 0.97


@pytest.mark.parametrize("estimator", [ph.AutoPolyGNN, ph.PolyGNN])
def test_labels_pass_through_things_which_get_no_predictions(estimator):
    uses = pd.DataFrame({"id": np.arange(N), "device": [f"d{k % 100}" for k in range(N)]})
    model = estimator().fit(None, KNOWN, graph := read(uses))
    assert model.transduction_.shape == (N,)
    assert accuracy(model) > 0.97
    np.testing.assert_array_equal(model.predict(None, graph), model.transduction_)


@pytest.mark.parametrize("timed", [False, True])
def test_the_mean_through_things_is_that_over_the_pairs(timed):
    rng = RNG(0)
    nodes, things, dates = (
        rng.integers(60, size=150),
        rng.integers(25, size=150),
        1.0 * rng.integers(5, size=60),
    )
    graph = ph.Graph.from_relations([Relation("uses", nodes, things, things=np.arange(25))], np.arange(60))
    problem = Problem.of(
        graph, None, Target.of("class", np.arange(2), np.arange(60) % 2), dates, dates if timed else None
    )
    found = Links(problem, graph.relations, False, False, Engine())
    values = rng.random((problem.graph.n_nodes, 3), np.float32)
    expected = np.zeros((60, 3))
    for node in range(60):
        crowds = [set(nodes[things == thing]) - {node} for thing in set(things[nodes == node])]
        crowds = [[other for other in crowd if not timed or dates[other] <= dates[node]] for crowd in crowds]
        if crowds := [crowd for crowd in crowds if crowd]:
            means = [values[crowd].mean(axis=0) for crowd in crowds]
            expected[node] = np.average(means, 0, [len(crowd) ** -0.5 for crowd in crowds])
    np.testing.assert_allclose(found.hop(found.ways["through uses"], values)[:60], expected, atol=1e-5)


def payments(seed, column):
    """Random links, one column of which tells the class of the sender."""
    table, rng = links(8 * N, None, seed), RNG(seed + 9)
    told = (TRUTH[table.source] == 1) & (rng.random(8 * N) < 0.5)
    hours = np.where(told & (column == "hour"), rng.uniform(1, 4, 8 * N), rng.uniform(8, 20, 8 * N))
    return table.assign(
        amount=rng.lognormal(3 + 4 * told * (column == "amount")),
        channel=np.where(told & (column == "channel"), "wire", rng.choice(["card", "cash"], 8 * N)),
        sent=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=8 * N) + hours / 24, "D"),
    )


@pytest.mark.parametrize("column", ["amount", "channel", "hour"])
def test_a_column_of_the_links_is_evidence_and_serves_the_next_tables(tmp_path, column):
    model = ph.AutoPolyGNN().fit(None, KNOWN, graph := read(payments(0, column), directed=True))
    assert accuracy(model) > 0.95
    model.save(tmp_path / "model")
    loaded = ph.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(None, graph, KNOWN), model.label_distributions_)
    later = payments(1, column).replace({"channel": {"cash": "phone"}} if column == "channel" else {})
    assert np.mean(loaded.predict(None, read(later, directed=True)) == TRUTH) > 0.9
    with pytest.raises(ph.InputError, match="lack"):
        loaded.predict(None, read(later.drop(columns="amount"), directed=True))


def test_only_a_rare_type_of_link_may_be_absent_from_the_next_tables():
    friends, pays = links(3000, 0, 1), payments(0, "none")[:100]
    model = ph.AutoPolyGNN().fit(None, KNOWN, read({"friends": friends, "pays": pays}))
    found = model.predict(None, read({"friends": friends, "new": links(9, 1, 3)}), KNOWN)
    assert np.mean(found == TRUTH) > 0.95
    with pytest.raises(ph.InputError, match="links 'friends', which this graph lacks"):
        model.predict(None, read({"pays": pays, "new": friends}), KNOWN)


def test_the_diagnosis_says_what_each_relation_was_worth():
    graph = read({"friends": links(2500, 0, 1), "pays": payments(0, "none")})
    result = ph.diagnose(graph, RNG(0).standard_normal(N), KNOWN, max_depth=1)
    gains = {(part.name, part.kind): part.gain for part in result.worth}
    assert gains.pop(("friends", "relation")).low > 0.3
    assert list(gains) == [("pays", "relation"), ("pays", "columns"), ("nodes", "features")]
    assert all(abs(gain.value) < 0.03 for gain in gains.values())
    assert result.what_if(0.5, 1, (), ())[2].gain.value < 0.1
