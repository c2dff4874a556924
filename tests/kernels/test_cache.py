"""No fault in the cache of compiled code stops a program."""

import importlib.util
import sys

import pytest

from polyhop.kernels.jit import on_compile

KERNEL = "from polyhop.kernels.jit import jit\n\n@jit\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Load a kernel afresh, as a new process would, and tell whether it had to be compiled."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (tmp_path / "kernel.py").write_text(KERNEL)
    monkeypatch.syspath_prepend(tmp_path)

    def run():
        spec, events = importlib.util.find_spec("kernel"), []
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        monkeypatch.setitem(sys.modules, "kernel", module)
        with on_compile(events.append):
            assert module.double(21) == 42
        return bool(events)

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_is_written_again(compiles, tmp_path, suffix, kept):
    assert [compiles(), compiles()] == [True, False]
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    assert [compiles(), compiles()] == [True, False]


def test_a_cache_that_cannot_be_replaced_is_passed_over(compiles, tmp_path):
    compiles()
    (path,) = tmp_path.rglob("*.nbi")
    path.unlink()
    path.mkdir()
    assert [compiles(), compiles()] == [True, True]
