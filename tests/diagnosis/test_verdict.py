import numpy as np
import pytest
import scipy.sparse as sp

import polyhop as ph
from polyhop.diagnosis import problem
from polyhop.diagnosis.verdict import Scorer, compare
from polyhop.models.targets import Target


@pytest.mark.parametrize(("p", "q"), [(0.03, 0.01), (0.01, 0.03)])
def test_a_useful_graph_helps_whether_or_not_neighbours_share_a_class(draw, p, q):
    results = [ph.diagnose(*draw(p, q, seed), max_depth=1) for seed in range(10)]
    assert {result.verdict for result in results} == {"helps"}
    assert np.mean([result.depths[0].score.value for result in results]) == pytest.approx(0.691, abs=0.03)
    assert np.mean([result.depths[1].alone.value for result in results]) == pytest.approx(0.93, abs=0.03)
    assert np.mean([result.score.value for result in results]) > 0.98


def test_a_useless_graph_gives_no_evidence_and_depth_zero(draw):
    result = ph.diagnose(*draw(0.02, 0.02))
    assert (result.verdict, result.best_depth, result.smoothing_costs_from) == ("no evidence", 0, 1)
    assert result.gain.low < 0


def test_useless_graphs_rarely_help(draw):
    cases = [((150, 150), 0.5, 40), ((150, 150), 0, 150), ((260, 40), 0, 300), ((260, 40), 0.5, 100)]
    verdicts = [
        ph.diagnose(*draw(0.03, 0.03, seed, sizes, center, labels), max_depth=1).verdict
        for seed, (sizes, center, labels) in enumerate(cases * 25)
    ]
    assert verdicts.count("helps") <= 5


@pytest.mark.parametrize(("p", "q"), [(0.02, 0.002), (0.002, 0.02)])
@pytest.mark.parametrize("features", [True, False])
def test_neighbours_labels_alone_can_carry_the_signal(draw, p, q, features):
    graph, X, y = draw(p, q, center=0)
    assert ph.diagnose(graph, X if features else None, y).verdict == "helps"


def test_a_node_never_sees_its_own_label():
    pairs = ph.Graph.from_edges(np.arange(400), np.arange(400) + 400)
    drawn = (np.r_[np.random.default_rng(seed).permutation(400) % 2, np.full(400, -1)] for seed in range(6))
    results = [ph.diagnose(pairs, sp.eye_array(800), y, max_depth=2) for y in drawn]
    assert {result.verdict for result in results} == {"no evidence"}
    scores = [[result.score.value, *(row.score.value for row in result.depths)] for result in results]
    assert np.mean(scores, axis=0).max() < 0.55


def test_the_depth_is_where_the_signal_is():
    random, n = np.random.default_rng(0), 300
    chains = np.arange(4 * n).reshape(4, n)
    graph = ph.Graph.from_edges(chains[:-1].ravel(), chains[1:].ravel())
    X, y = random.standard_normal(4 * n), np.full(4 * n, -1)
    y[:n] = X[chains[3]] > 0
    result = ph.diagnose(graph, X, y, max_depth=5)
    assert [row.depth for row in result.depths if row.gain.low > 0] == [3, 4, 5]
    assert result.best_depth >= 3
    assert result.depths[3].score.value > 0.9


@pytest.mark.parametrize("names", [[0, 1, 2], [0, 1, 0]])
def test_the_graph_gets_no_credit_for_what_one_feature_already_settles(names):
    data = ph.CSBM([200, 400, 200], 0.002 + 0.03 * np.eye(3), [-10, 0, 10]).sample(seed=0)
    result = ph.diagnose(data.graph, data.features, np.array(names)[data.labels])
    assert result.verdict == "no evidence"
    assert result.depths[0].score.value > 0.99


def test_the_length_of_a_text_counts_as_a_feature(draw):
    graph, _, y = draw(0.05, 0.005, sizes=(200, 200), labels=400)
    words = np.random.default_rng(0).random((400, 2000)) < np.where(y, 0.01, 0.04)[:, None]
    assert ph.diagnose(graph, words, y, max_depth=1).depths[0].score.value > 0.97


def test_both_directions_count():
    random, n = np.random.default_rng(0), 200
    X, y = random.standard_normal(2 * n), np.full(2 * n, -1)
    y[:n] = X[n:] > 0
    inward = ph.Graph.from_edges(np.arange(n) + n, np.arange(n), directed=True)
    assert ph.diagnose(inward, X, y).best_depth == 1


def test_degree_alone_can_carry_the_signal():
    data = ph.CSBM([1000, 1000], [[0.016, 0.008], [0.008, 0.004]], [0, 0]).sample(seed=0)
    y = np.where(np.arange(2000) % 20, -1, data.labels)
    assert ph.diagnose(data.graph, None, y).verdict == "helps"


def test_a_rare_class_is_judged_by_ranking(draw):
    result = ph.diagnose(*draw(0.05, 0.01, sizes=(1900, 100), center=0.3, labels=1000))
    assert (result.verdict, result.metric, result.chance) == ("helps", "ROC AUC", pytest.approx(0.5))


def test_a_class_of_one_does_not_block_the_verdict_on_skewed_classes():
    data = ph.CSBM([800, 100, 100], 0.003 + 0.1 * np.eye(3), [0, 0.3, -0.3]).sample(seed=0)
    result = ph.diagnose(data.graph, data.features, np.r_[3, data.labels[1:]])
    assert (result.verdict, result.metric) == ("helps", "balanced accuracy")
    assert np.isnan(result.snr).all()
    assert "only one label" in str(result)


@pytest.mark.parametrize(("sizes", "labels"), [((100, 100), 12), ((197, 3), 200)])
def test_too_few_labels_give_no_verdict(draw, sizes, labels):
    result = ph.diagnose(*draw(0.3, 0.01, sizes=sizes, labels=labels))
    assert (result.verdict, result.best_depth) == ("too few labels", 0)
    assert np.isnan(result.gain.value)


@pytest.mark.parametrize("matrix", [sp.csr_array((200, 200)), sp.eye_array(200), 1 - np.eye(200)])
@pytest.mark.parametrize("features", [True, False])
def test_graphs_without_information_do_not_help(draw, matrix, features):
    _, X, y = draw(0, 0, sizes=(100, 100))
    assert ph.diagnose(matrix, X if features else None, y).verdict == "no evidence"


@pytest.mark.parametrize(("q", "verdict"), [(0.003, "helps"), (0.03, "no evidence")])
def test_features_too_wide_to_propagate_keep_their_full_score(draw, monkeypatch, q, verdict):
    graph, X, y = draw(0.03, q, sizes=(400, 400), center=np.full(300, 0.06), labels=800)
    whole = ph.diagnose(graph, X, y, max_depth=1)
    monkeypatch.setattr(problem, "MAX_EIGENVALUES", 280)
    sketched = ph.diagnose(graph, X, y, max_depth=1)
    assert (whole.verdict, sketched.verdict) == (verdict, verdict)
    assert sketched.depths[0].score.value == pytest.approx(whole.depths[0].score.value, abs=0.03)
    assert "leading directions" in sketched.notes[0]


def test_many_labels_are_scored_on_a_sample(draw):
    result = ph.diagnose(*draw(3e-4, 1e-4, sizes=(20_000, 20_000), labels=40_000), max_depth=1)
    assert result.verdict == "helps"
    assert result.depths[0].score.value == pytest.approx(0.691, abs=0.015)


def test_the_gain_is_that_of_the_default_model(draw):
    graph, X, y = draw(0.012, 0.006, labels=600)
    result, models = (
        ph.diagnose(graph, X, y, max_depth=1),
        [ph.AutoPolyGNN().fit(X, y, g) for g in (graph, None)],
    )
    assert result.score.value == pytest.approx(models[0].estimate_.value)
    assert result.gain.value == pytest.approx(models[0].estimate_.value - models[1].estimate_.value)


@pytest.mark.parametrize("task", ["number", "tags"])
def test_numbers_and_tags_get_a_verdict(draw, task):
    verdicts = []
    for seed, q in enumerate([0.005] + [0.03] * 10):
        graph, X, y = draw(0.03, q, seed, (200, 200), labels=150)
        noise = np.random.default_rng(seed).standard_normal((400, 3))
        labels = np.where(y[:, None] < 0, np.nan, 3 * y[:, None] + noise)
        labels = labels[:, 0] if task == "number" else np.heaviside(labels - 2, 0)
        verdicts.append((result := ph.diagnose(graph, X, labels, max_depth=1)).verdict)
    assert (result.task, verdicts[0]) == (task, "helps")
    assert verdicts.count("helps") <= 2


def test_trying_many_depths_does_not_make_luck_significant():
    random, codes = np.random.default_rng(0), np.arange(300) % 2
    target, lucky = Target.of("class", np.arange(2), codes), 0
    for _ in range(200):
        guesses = np.eye(2)[np.where(random.random((13, 300)) < 0.8, codes, 1 - codes)]
        found = compare(Scorer(target), 0.5, [Scorer(target)(target, guess) for guess in guesses])
        lucky += any(gain.low > 0 for gain in found.gains[:-1])
    assert lucky <= 10


@pytest.mark.parametrize(
    ("name", "verdict"), [("cora", "helps"), ("wisconsin", "no evidence"), ("minesweeper", "helps")]
)
def test_public_graphs(public_data, name, verdict):
    data = np.load(public_data / "graphs" / f"{name}.npz")
    y = np.where(data["train_masks"][0] | data["val_masks"][0], data["node_labels"], -1)
    graph = ph.Graph.from_edges(*data["edges"].T, nodes=np.arange(len(y)))
    assert ph.diagnose(graph, data["node_features"], y).verdict == verdict
