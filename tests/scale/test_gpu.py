"""The Triton kernel against the CPU one: on a GPU if there is one, else under Triton's interpreter."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import polyhop as ph
from polyhop.propagation import Engine, polynomial, powers
from polyhop.propagation import device as devices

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


def assert_close(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=30 * np.finfo(found.dtype).eps * scale)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 8, 47, 100])
def test_a_hop_equals_that_of_the_cpu(gpu, random_graph, width, dtype, monkeypatch):
    monkeypatch.setattr(gpu, "SEGMENT", 8)
    graph = random_graph(100, degree=5, weighted=True)
    X = np.random.default_rng(0).standard_normal((100, width)).astype(dtype)
    assert len(gpu.schedule(graph.adjacency.indptr)) > 1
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
    levels = gpu.schedule(star.indptr.astype(np.int64))
    assert [level.n_partial for level in levels] == [157, 2, 0]
    assert all(level.lengths.max() <= gpu.SEGMENT and (np.diff(level.lengths) <= 0).all() for level in levels)
    hub = ph.propagate(star, np.full(20_001, 0.1, np.float32), 1, "rw", device="cuda")[0]
    assert hub == pytest.approx(0.1, rel=2e-6)


def test_the_graph_is_uploaded_once_and_hops_stay_on_the_device(gpu, random_graph, monkeypatch):
    graph, X = random_graph(50), np.random.default_rng(0).random((50, 4), np.float32)
    schedules, copies, schedule, upload = [], [], gpu.schedule, devices.upload
    monkeypatch.setattr(gpu, "schedule", lambda indptr: schedules.append(1) or schedule(indptr))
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
ONES = {"n_segments": 1, "width": 1, "GATHER": False, "VALUED": False, "ADD": False}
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
