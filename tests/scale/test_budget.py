"""The peak resident size stays within the budget, or the job is refused with the size that it needs."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import polyhop as ph
from polyhop.scale import budget
from polyhop.scale.budget import Budget, show_size
from polyhop.scale.plan import _even_width

RING = """
import numpy as np, scipy.sparse as sp, polyhop as ph
n = {n}
ring = ph.Graph.from_edges(np.arange(n), (np.arange(n) + 1) % n)
"""


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("1GB", 10**9),
        ("1 gib", 2**30),
        ("400M", 4 * 10**8),
        (".5TB", 5 * 10**11),
        ("123", 123),
        (4e8, 4 * 10**8),
    ],
)
def test_sizes_are_read(text, size):
    assert Budget.of(text).limit == size


@pytest.mark.parametrize("text", ["", "lots", "-1GB", "1,5GB", "0", True, float("nan"), float("inf")])
def test_other_text_is_no_size(text):
    with pytest.raises(ph.InputError, match="memory must be a size"):
        Budget.of(text)


@given(st.integers(1, 10**13))
def test_a_size_that_is_shown_is_enough(size):
    assert size - 1 <= Budget.of(show_size(size)).limit <= size + 10**7


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(1, 20))
def test_blocks_fit_and_are_shared_among_workers(columns, widest, workers):
    width = _even_width(columns, widest, workers)
    assert 1 <= width <= widest
    assert 2 * -(-columns // width) >= min(columns, workers)


def test_a_container_bounds_the_free_memory(tmp_path, monkeypatch, fresh):
    (tmp_path / "memory.max").write_text("3000\n")
    (tmp_path / "memory.stat").write_text("anon 1000\nfile 1500\n")
    monkeypatch.setattr(budget, "CGROUP", tmp_path)
    assert budget.free_memory() == 2000


def test_the_default_is_a_share_of_the_free_memory(ring, monkeypatch, computed):
    X = np.random.default_rng(0).random((100_000, 100), np.float32)
    expected = ph.propagate(ring(100_000), X)
    assert not computed.count
    monkeypatch.setattr(budget, "free_memory", lambda: 95_000_000)
    assert np.array_equal(ph.propagate(ring(100_000), X), expected)
    assert computed.count > 1
    monkeypatch.setattr(budget, "free_memory", lambda: 50_000_000)
    with pytest.raises(ph.InputError, match=r"this machine can spare.*40MB of result to a file with out="):
        ph.propagate(ring(100_000), X)


def test_nine_hops_pass_through_less_memory_than_they_fill(fresh):
    done = fresh(
        RING.format(n=200_000)
        + """
X = np.tile(np.arange(64, dtype=np.float32), (n, 1))
for hop in ph.hops(ring, X, 8, "rw", memory="400MB"):
    print(np.array_equal(hop.min(0), X[0]) and np.array_equal(hop.max(0), X[0]))
"""
    )
    assert done.out.split() == ["True"] * 9, done.err
    assert done.peak <= 400e6


@pytest.mark.heavy
@pytest.mark.parametrize("features", ["'X.npy'", "np.load('X.npy', 'r')", "'F.npy'"])
def test_features_larger_than_the_room_stay_within_it(fresh, ring, features):
    X = np.random.default_rng(0).random((100_000, 400), np.float32)
    np.save("F.npy" if "F" in features else "X.npy", np.asfortranarray(X) if "F" in features else X)
    done = fresh(RING.format(n=100_000) + f"ph.propagate(ring, {features}, out='H.npy', memory='380MB')")
    assert done.code == 0, done.err
    assert done.peak <= 380e6
    assert np.array_equal(np.load("H.npy"), ph.propagate(ring(100_000), X))


def test_a_refusal_names_a_size_that_is_enough(fresh, here):
    np.save("X.npy", np.ones((1_000_000, 12), np.float32))
    script = RING.format(n=1_000_000) + "print(ph.propagate(ring, 'X.npy', 2, 'rw', memory='{}').sum())"
    refused = fresh(script.format("100MB"))
    needed = re.search(r"Propagating needs (\w+) of memory", refused.err)[1]
    done = fresh(script.format(needed))
    assert float(done.out) == 12e6, done.err
    assert 0.75 * Budget.of(needed).limit < done.peak <= Budget.of(needed).limit


def test_wide_sparse_features_stay_sparse(fresh):
    done = fresh(
        RING.format(n=50_000)
        + """
H = ph.propagate(ring, sp.eye_array(n, format="csr"), 2, "rw", memory="300MB")
print(H.nnz, H[0, 0], H[0, 2], H[0, n - 2])
"""
    )
    assert done.out.split() == ["150000", "0.5", "0.25", "0.25"], done.err
    assert done.peak <= 300e6


def test_sparse_hops_that_might_not_fit_are_taken_by_halves(random_graph, room, monkeypatch):
    from polyhop.propagation import Engine, sparse

    graph, rows = random_graph(2000, degree=20), np.arange(0, 2000, 100)
    S, X = graph.operator(), sp.random_array((2000, 500), density=0.01, format="csr", dtype="f4", rng=0)
    expected = Engine().polynomial(S, X, [0.5, 0, 0, 1], rows)
    widths, run = [], sparse.run_sparse
    monkeypatch.setattr(
        sparse, "run_sparse", lambda S, X, *rest: widths.append(X.shape[1]) or run(S, X, *rest)
    )
    room(2_000_000)
    assert (Engine("1GB").polynomial(S, X, [0.5, 0, 0, 1], rows) != expected).nnz == 0
    assert min(widths) < 125
    with pytest.raises(ph.InputError, match="The sparse result needs"):
        Engine("1GB").polynomial(S, X, [0, 0, 0, 1])
