"""The kernel cache, as separate processes use it."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SOURCES = {
    "constants.py": "FACTOR = 2\n",
    "callee/helper.py": """
from reads2de.core.jit import inline_kernel
from trial.constants import FACTOR
@inline_kernel
def multiply(value):
    return FACTOR * value
""",
    "caller/main.py": """
from reads2de.core.jit import kernel
from trial.callee import helper
@kernel()
def scale(value):
    return helper.multiply(value)
""",
}
PROGRAM = "from trial.caller.main import scale; print(scale({}), len(scale.stats.cache_hits))"


@pytest.fixture
def run_kernel(tmp_path):
    """Return a function that runs one process per value; each prints its result and cache hits."""
    for name, source in SOURCES.items():
        (tmp_path / "trial" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "trial" / name).write_text(source)

    def run_processes(*values, **environment):
        processes = [
            subprocess.Popen(
                [sys.executable, "-B", "-c", PROGRAM.format(value)],
                cwd=tmp_path,
                env=os.environ | {"READS2DE_CACHE": str(tmp_path / "cache")} | environment,
                stdout=subprocess.PIPE,
                text=True,
            )
            for value in values
        ]
        return [process.communicate()[0].strip() for process in processes]

    return run_processes


def test_kernel_cache_is_shared_and_tracks_imported_modules(run_kernel, tmp_path):
    assert run_kernel(3, 0.25) == ["6 0", "0.5 0"]
    assert run_kernel(3, 0.25) == ["6 1", "0.5 1"]
    (tmp_path / "trial/constants.py").write_text("FACTOR = 5\n")
    assert run_kernel(3) == ["15 0"]


def test_kernel_cache_is_rebuilt_when_corrupt(run_kernel, tmp_path):
    assert run_kernel(3) == ["6 0"]
    for pattern, corrupt in (
        ("*.nbi", lambda data: data[: len(data) // 2]),
        ("*.nbc", lambda data: data[:200] + bytes(200) + data[400:]),
    ):
        [path] = (tmp_path / "cache").rglob(pattern)
        path.write_bytes(corrupt(path.read_bytes()))
        assert run_kernel(3) == ["6 0"]
    assert run_kernel(3) == ["6 1"]


def test_kernel_runs_without_writable_cache(run_kernel, tmp_path):
    home = str(tmp_path / "trial/constants.py/home")  # not even root can create it
    assert run_kernel(3, READS2DE_CACHE="", HOME=home, XDG_CACHE_HOME=home) == ["6 0"]
    assert not list(tmp_path.rglob("*.nb?"))
