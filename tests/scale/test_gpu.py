"""The Triton kernel against the CPU one: on a GPU if there is one, else under Triton's interpreter."""

import gc
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import polyhop as ph
from polyhop.graph import Operator
from polyhop.kernels import segments
from polyhop.kernels.csr import CSR, offsets
from polyhop.propagation import Engine, polynomial, powers
from polyhop.propagation import device as devices
from polyhop.propagation.recipe import Recipe
from polyhop.scale.budget import Budget

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


@pytest.fixture(scope="module")
def gpu(torch):
    """The kernel's module. Without a GPU, the CPU's tensors stand in for those of device="cuda"."""
    pytest.importorskip("triton")
    with pytest.MonkeyPatch.context() as patch:
        if not torch.cuda.is_available():
            patch.setattr(devices, "find_gpu", lambda _: torch.device("cpu"))
            patch.setattr(devices, "gpu_room", lambda _: 1 << 30)
        from polyhop.kernels import gpu

        yield gpu


@pytest.fixture
def cuda(gpu, torch):
    """`torch.cuda` with nothing cached, for what the interpreter is too slow for or cannot show."""
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    gc.collect()
    torch.cuda.empty_cache()
    yield torch.cuda
    torch.cuda.set_per_process_memory_fraction(1.0)


def leave(cuda, size):
    """Let torch allocate only `size` more bytes."""
    cuda.empty_cache()
    cuda.set_per_process_memory_fraction((cuda.memory_reserved() + size) / cuda.mem_get_info()[1])


def assert_close(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=30 * np.finfo(found.dtype).eps * scale)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 8, 47, 100])
def test_a_hop_equals_that_of_the_cpu(gpu, random_graph, width, dtype, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT", 8)
    graph = random_graph(100, degree=5, weighted=True)
    X = np.random.default_rng(0).standard_normal((100, width)).astype(dtype)
    assert len(segments.schedule(graph.adjacency.indptr)) > 1
    options = {"coefficients": [0.1, 1]}
    assert_close(ph.propagate(graph, X, device="cuda", **options), ph.propagate(graph, X, **options))


@settings(max_examples=12)
@given(
    st.integers(1, 40),
    st.integers(0, 8),
    st.integers(1, 9),
    st.lists(st.sampled_from([0.0, 1.0, -0.3]), min_size=2, max_size=4),
    st.sampled_from(["gcn", "rw", "raw"]),
)
def test_any_polynomial_equals_that_of_the_cpu(gpu, random_graph, n, degree, width, coefficients, operator):
    graph, X = random_graph(n, degree, directed=True), np.random.default_rng(n).random((n, width))
    given, options = X.copy(), {"operator": operator, "coefficients": coefficients}
    assert_close(ph.propagate(graph, given, device="cuda", **options), ph.propagate(graph, X, **options))
    assert np.array_equal(given, X)


def test_a_hub_is_summed_as_a_tree_of_short_segments(gpu):
    star = sp.csr_array(
        (np.ones(20_000), np.arange(1, 20_001), [0] + [20_000] * 20_001), shape=(20_001, 20_001)
    )
    levels = segments.schedule(star.indptr.astype(np.int64))
    assert [level.n_partial for level in levels] == [157, 2, 0]
    for level in levels:
        assert level.lengths.max() <= segments.SEGMENT
        assert (np.diff(level.lengths) <= 0).all()
    hub = ph.propagate(star, np.full(20_001, 0.1, np.float32), 1, "rw", device="cuda")[0]
    assert hub == pytest.approx(0.1, rel=2e-6)


@given(st.lists(st.integers(0, 100), min_size=1, max_size=30), st.randoms())
def test_a_schedule_sums_each_entry_once_in_any_order_of_rows(sizes, random):
    indptr, order = offsets(np.array(sizes)), np.array(random.sample(range(len(sizes)), len(sizes)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "SEGMENT", 4)
        patch.setattr(segments, "WINDOW", 8)
        levels, counted = segments.schedule(indptr, order), segments.count(indptr)
    assert counted == (sum(len(level.starts) for level in levels), sum(level.n_partial for level in levels))
    terms, found = [[entry] for entry in range(indptr[-1])], {}
    for level in levels:
        parts = zip(level.targets, level.starts, level.lengths, strict=True)
        found |= {target: [e for term in terms[at : at + size] for e in term] for target, at, size in parts}
        terms = [found.pop(~row) for row in range(level.n_partial)]
    assert found == {row: list(range(indptr[row], indptr[row + 1])) for row in range(len(sizes))}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_operator_and_width_on_a_large_graph(cuda, torch, random_graph, weighted, dtype):
    graph, rng = random_graph(30_000, 12, weighted=weighted, directed=weighted), np.random.default_rng(0)
    for width in [*range(1, 10), 16, 30, 47, 64, 100, 257]:
        X = rng.standard_normal((graph.n_nodes, width), dtype)
        for operator in "gcn", "sym", "rw", "raw":
            options = {"operator": operator, "coefficients": [0.1, 0, 2]}
            expected = ph.propagate(graph, X.astype(np.float64), **options).astype(dtype)
            found = ph.propagate(graph, X, device="cuda", **options)
            assert_close(found, expected)
            tensor = ph.propagate(graph, torch.from_numpy(X).cuda(), **options)
            assert np.array_equal(tensor.cpu().numpy(), found)


def test_rows_in_the_order_of_communities_give_the_same_bits(gpu, random_graph, monkeypatch):
    X, seen = np.random.default_rng(0).random((60, 5)), []
    plain = ph.propagate(random_graph(60), X, device="cuda")
    monkeypatch.setattr(devices, "waits_on_memory", lambda *_: True)
    monkeypatch.setattr(devices, "community_order", lambda _: seen.append(1) or np.arange(60)[::-1])
    assert np.array_equal(ph.propagate(random_graph(60), X, device="cuda"), plain)
    assert seen


def test_features_of_more_than_two_billion_numbers(cuda, torch, ring):
    n, width = 4_300_000, 512
    if devices.gpu_room("cuda") < 24e9:
        pytest.skip("needs 24 GB on the GPU")
    graph, X = ph.Graph(ring(n)), torch.rand(n, width, device="cuda")
    found = ph.propagate(graph, X, operator="raw", coefficients=[1, 1])
    for row in 1, n // 2, n - 2:
        torch.testing.assert_close(found[row], X[row - 1 : row + 2].sum(0))


def test_an_operator_of_more_than_two_billion_entries(cuda):
    if min(devices.gpu_room("cuda"), Budget().room()) < 12e9:
        pytest.skip("needs 12 GB on the GPU and on the host")
    indices = np.zeros(2**31 + 3, np.int32)
    indices[-3:] = 1, 2, 2
    S = Operator(CSR(np.array([0, 2**31, 2**31 + 1, 2**31 + 3]), indices), 3, np.dtype(np.float32))
    found = Engine(device="cuda").polynomial(S, np.float32([[1], [3], [5]]), [0, 1])
    assert found.ravel().tolist() == [2**31, 3, 10]


def test_arrays_of_any_layout_cross_in_chunks(gpu, monkeypatch):
    from polyhop.kernels import transfers

    monkeypatch.setattr(transfers, "CHUNK", 1000)
    X, device = np.random.default_rng(0).integers(99, size=(1001, 14)), devices.find_gpu("cuda")
    for array in X, np.asfortranarray(X), X[::-2, ::3], X[:, 0], X[:0], X[:, :0], X.reshape(2, -1):
        tensor = transfers.to_device(array, np.dtype(np.float32), device)
        assert tensor.is_contiguous()
        assert np.array_equal(transfers.to_host(tensor), array)


def test_calls_on_several_threads_and_streams(cuda, graph):
    def run(seed):
        X = np.random.default_rng(seed).random((graph.n_nodes, 400), np.float32)
        with cuda.stream(cuda.Stream()):
            assert_close(ph.propagate(graph, X, 3, device="cuda"), ph.propagate(graph, X, 3))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(12)))


def test_a_tensor_may_be_any_view(gpu, torch, random_graph):
    graph, numbers = random_graph(30), torch.rand(481, device=devices.find_gpu("cuda"))
    for X in numbers[1:].view(30, 16), numbers[1:].view(16, 30).T, numbers[:30], numbers[:0].view(30, 0):
        found = ph.propagate(graph, X, device="cuda")
        assert_close(found.cpu().numpy(), ph.propagate(graph, X.cpu().numpy()))


def test_chosen_rows_alone_are_checked_for_overflow(gpu):
    S, engine = ph.Graph.from_edges([0, 0], [1, 2]).operator("raw"), Engine(device="cuda")
    X = np.float32([[1], [3e38], [3e38]])
    with np.errstate(over="ignore"):
        assert engine.polynomial(S, X, [0.5, 1], np.array([2, 1])).ravel().tolist() == [X[1, 0] / 2] * 2
        with pytest.raises(ph.InputError, match="overflow float32"):
            engine.polynomial(S, X, [0, 1], np.array([0]))


def test_the_graph_is_uploaded_once_and_hops_stay_on_the_device(gpu, random_graph, monkeypatch):
    graph, X = random_graph(50), np.random.default_rng(0).random((50, 4), np.float32)
    schedules, copies, schedule, upload = [], [], gpu.schedule, devices.upload
    monkeypatch.setattr(gpu, "schedule", lambda *given: schedules.append(1) or schedule(*given))
    monkeypatch.setattr(devices, "upload", lambda S, X, name: copies.append(type(X)) or upload(S, X, name))
    for found, expected in zip(ph.hops(graph, X, 3, device="cuda"), ph.hops(graph, X, 3), strict=True):
        assert_close(found, expected)
    assert (len(schedules), copies.count(np.ndarray)) == (1, 1)


def test_a_tensor_on_the_device_is_not_copied_or_changed(gpu, torch, random_graph):
    graph, engine = random_graph(50), Engine(device="cuda")
    X = torch.rand(50, 4, device=devices.find_gpu("cuda"))
    before, S = X.clone(), graph.operator()
    assert devices.upload(S, X, "cuda")[1] is X
    result = engine.polynomial(S, X, [0, 0, 0, 1])
    assert result.device == X.device
    assert torch.equal(X, before)
    assert_close(result.cpu().numpy(), ph.propagate(graph, X.cpu().numpy(), 3))


def test_features_past_the_device_go_in_blocks(gpu, random_graph, computed, monkeypatch):
    graph, X, rows = (
        random_graph(50),
        np.random.default_rng(0).random((50, 40), np.float32),
        np.array([9, 0, 9]),
    )
    engine, S = Engine(device="cuda"), graph.operator()
    monkeypatch.setattr(devices, "gpu_room", lambda _: 12_000)
    assert_close(engine.polynomial(S, X, [0, 0, 1]), polynomial(S, X, [0, 0, 1]))
    assert computed.count > 1
    for found, expected in zip(engine.powers(S, X, 2, rows), powers(S, X, 2), strict=True):
        assert_close(found, expected[rows])
    monkeypatch.setattr(devices, "gpu_room", lambda _: 100)
    with pytest.raises(ph.InputError, match="The graph and one column need"):
        engine.polynomial(S, X, [0, 1])


@pytest.mark.parametrize("chosen", [False, True])
@pytest.mark.parametrize("coefficients", [(0, 1), (0, 0, 0, 1), (1, 1), (1, 2, 3, 4)])
@pytest.mark.parametrize(("n", "degree"), [(100_000, 4), (5000, 1000)])
def test_the_plan_is_the_peak_on_the_device(cuda, random_graph, n, degree, coefficients, chosen):
    S, recipe = random_graph(n, degree).operator(), Recipe(coefficients, device="cuda")
    X, rows = np.ones((n, 200), np.float32), np.arange(0, n, 10) if chosen else None
    once, column_bytes = devices.footprint(S, recipe.cells(n, rows), rows, "cuda")
    cuda.reset_peak_memory_stats()
    before = cuda.memory_stats()["requested_bytes.all.current"]
    recipe(S, X, rows)
    peak = cuda.memory_stats()["requested_bytes.all.peak"] - before
    assert 0.85 < peak / (once + 200 * column_bytes) < 1.001


def test_the_plan_counts_the_scratch_rows_of_hubs(gpu, computed, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT", 4)
    S, X = ph.Graph(1 - np.eye(16)).operator(), np.random.default_rng(0).random((16, 8), np.float32)
    once, column_bytes = devices.footprint(S, 2 * 16, None, "cuda")
    assert (once, column_bytes) == (8 * 256 + 16 * (64 + 16), 4 * (2 * 16 + 64))
    monkeypatch.setattr(devices, "gpu_room", lambda _: once + 4 * column_bytes)
    assert_close(Engine(device="cuda").polynomial(S, X, [0, 1]), S @ X)
    assert computed.count == 2
    assert devices.footprint(S, 2 * 16, None, "cuda") == (0, column_bytes)


@pytest.mark.parametrize(("n", "degree", "width"), [(200_000, 6, 500), (5000, 1000, 10_000)])
def test_an_array_past_the_free_memory_goes_in_blocks(cuda, random_graph, computed, n, degree, width):
    graph, X = random_graph(n, degree), np.random.default_rng(0).random((n, width), np.float32)
    expected = ph.propagate(graph, X, coefficients=[1, 1, 1])
    leave(cuda, 400e6)
    assert_close(ph.propagate(graph, X, coefficients=[1, 1, 1], device="cuda"), expected)
    assert computed.count > 2


def test_a_tensor_past_the_free_memory_is_refused_with_what_it_needs(cuda, torch, random_graph):
    graph, X = random_graph(200_000), torch.rand(200_000, 500, device="cuda")
    leave(cuda, 600e6)
    with pytest.raises(ph.InputError, match="Propagating this tensor needs") as refusal:
        ph.propagate(graph, X, 3)
    needed, free = (1e6 * int(size) for size in re.findall(r"(\d+)MB", str(refusal.value)))
    assert free < 630e6 < needed < 830e6
    leave(cuda, 1.03 * needed)
    assert ph.propagate(graph, X, 3).shape == X.shape


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # From the interpreter's NumPy.
def test_overflow_and_gaps_are_refused(gpu):
    clique = sp.csr_array(1 - np.eye(11))
    with pytest.raises(ph.InputError, match="overflow float32"):
        ph.propagate(clique, np.full(11, 1e37, np.float32), 2, "raw", device="cuda")
    with pytest.raises(ph.InputError, match="nan for node 10"):
        ph.propagate(clique, [1] * 10 + [np.nan], 1, device="cuda")


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from polyhop.kernels.gpu import _sum_segments as kernel, tiling

# Triton turns an argument that equals 1 into a constant.
ONES = {"width": 1, "GATHER": False, "VALUED": False, "ADD": False}
for number, size, width, special in ("fp32", 4, 100, {}), ("fp32", 4, 1, ONES), ("fp64", 8, 47, {}):
    constants = {"GATHER": True, "VALUED": True, "ADD": True, **tiling(width, size), **special}
    kinds = {"starts": "*i64", "n_segments": "i32", "width": "i32", **dict.fromkeys(constants, "constexpr")}
    kinds |= dict.fromkeys(["lengths", "targets", "indices", "finite"], "*i32")
    signature = {name: kinds.get(name, f"*{number}") for name in kernel.arg_names}
    aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(signature.values()) if "*" in kind}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    code = triton.compile(source, GPUTarget("cuda", 90, 32)).asm
    print(len(code["cubin"]) > 0, "ld.global.v4" in code["ptx"])
"""


def test_the_kernel_compiles_for_an_h100_with_vector_loads(tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", COMPILE], capture_output=True, text=True, env=environment)
    assert done.stdout.split() == ["True", "True", "True", "False", "True", "False"], done.stderr


def test_cpu_tensors_pass_in_and_out(torch, graph, X):
    tensor = torch.from_numpy(X)
    result = ph.propagate(graph, tensor)
    assert isinstance(result, torch.Tensor)
    assert np.array_equal(result.numpy(), ph.propagate(graph, X))
    assert next(ph.hops(graph, tensor)).data_ptr() == tensor.data_ptr()
    assert ph.propagate(graph, tensor[:, 0].bfloat16()).shape == (len(X),)
    with pytest.raises(ph.InputError, match="detach"):
        ph.propagate(graph, tensor.requires_grad_())


def test_a_gpu_that_is_not_there_is_an_error():
    script = "import polyhop as ph; ph.propagate(ph.Graph.from_edges([0], [1]), [1, 2], device='cuda')"
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert "InputError: The device cuda was asked for" in done.stderr
    with pytest.raises(ph.InputError, match="device must be cpu, cuda"):
        Engine(device="gpu")
