"""A command as a whole process: its outputs, its console, and its end."""

import os
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and signals")

TABLES = "edges.csv", "--nodes", "nodes.csv", "--label", "y"


@pytest.fixture(autouse=True)
def tables(cli):
    Path("edges.csv").write_text("source,target\n" + "".join(f"{i},{i + 1}\n" for i in range(299)))
    rows = "".join(f"{i},{i / 7},{'ab'[i // 150]}\n" for i in range(300))
    Path("nodes.csv").write_text("id,年齢,y\n" + rows, encoding="utf-8")


def command(*arguments, before="", **environment):
    script = f"import os, sys\nfrom polyhop.cli.app import run\n{before}\nrun()"
    return subprocess.run(
        [sys.executable, "-c", script, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


def files():
    return {path.name for path in Path().iterdir()} - {"edges.csv", "nodes.csv"}


@pytest.mark.parametrize(
    ("name", "message"), [("locked/model.npz", "cannot be written"), ("open/model.npz", "is read-only")]
)
def test_an_output_that_cannot_be_written_is_refused_before_any_reading(name, message):
    with tempfile.TemporaryDirectory() as folder:
        for path, mode in ("", 0o777), ("locked", 0o555), ("open", 0o777):
            Path(folder, path).mkdir(exist_ok=True)
            Path(folder, path).chmod(mode)
        Path(folder, "open/model.npz").touch(0o444)
        before = f"""
os.chdir({folder!r})
# The superuser may write anywhere, so give up its rights once the code is loaded.
import polyhop.io, rich.console
from polyhop.cli.commands import predict
rich.console.Console(file=open(os.devnull, "w")).print("ready", style="red")
check = predict.check_outputs
predict.check_outputs = lambda *paths: (os.getuid() or os.setuid(65534), check(*paths))
"""
        done = command("predict", "absent.csv", "--save", name, before=before)
    assert (done.returncode, done.stderr.startswith(f"Error: {name} {message}")) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (["predict", "--model", "linear", "-o"], "out.csv"),
        (["predict", "--model", "linear", "--save"], "model.npz"),
        (["propagate", "-o"], "out.npy"),
        (["propagate", "-o"], "out.parquet"),
    ],
)
def test_a_replaced_output_keeps_its_permissions(cli, job, name):
    Path(name).touch(0o600)
    assert cli(*job, name, *TABLES).code == 0
    assert (stat.S_IMODE(Path(name).stat().st_mode), Path(name).stat().st_size > 0) == (0o600, True)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.npy"])
def test_a_failure_to_write_names_the_output(name):
    before = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    done = command("propagate", *TABLES, "-o", name, before=before)
    assert (done.returncode, done.stderr, files()) == (1, f"Error: {name}: File too large.\n", set())


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGHUP"])
def test_a_terminated_command_leaves_no_scratch_file(stop):
    number = int(getattr(signal, stop))
    before = f"""
import signal
signal.signal({number}, signal.SIG_DFL)
from polyhop.io import writing
writing.run_tasks = lambda *_: os.kill(os.getpid(), {number})
"""
    done = command("propagate", *TABLES, "-o", "out.csv", before=before)
    assert (done.returncode, done.stderr, files()) == (128 + number, "", set())


def test_a_console_that_lacks_a_character_shows_its_code():
    done = command("propagate", *TABLES, "-o", "out.csv", PYTHONIOENCODING="cp1252")
    assert (done.returncode, r"'\u5e74\u9f62'" in done.stdout) == (0, True), done.stderr
