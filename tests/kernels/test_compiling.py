import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stereoline.kernels

PROGRAM = """
import os, resource, signal, threading, time
import numpy as np
from stereoline.kernels.probe import outer
{}
print(outer(np.zeros(1)))
"""
PROBE = """
from stereoline.kernels.compiling import kernel
from stereoline.kernels.callee import inner
@kernel
def outer(array):
    return inner(array)
"""
CALLEE = """
from stereoline.kernels.compiling import inline
@inline
def inner(array):
    return {}
"""


@pytest.fixture
def run(tmp_path):
    """Runs a kernel whose callee, in another file, returns `value`; gives the result and whether it compiled."""
    kernels = shutil.copytree(Path(stereoline.kernels.__file__).parent, tmp_path / "stereoline" / "kernels")
    (kernels.parent / "__init__.py").touch()
    (kernels / "probe.py").write_text(PROBE)

    def run(value, before=""):
        (kernels / "callee.py").write_text(CALLEE.format(value))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "code")}
        command = [sys.executable, "-B", "-c", PROGRAM.format(before)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True, timeout=60
        )
        return int(done.stdout), "Compiling" in done.stderr

    return run


def test_machine_code_is_kept_until_any_kernel_source_changes(run):
    assert [run(1), run(1), run(2)] == [(1, True), (1, False), (2, True)]


def test_a_damaged_index_and_a_full_disk_cost_a_recompile(run, tmp_path):
    run(1, "outer(np.zeros(1, np.uint8))")
    for index in (tmp_path / "code").rglob("*.nbi"):
        os.truncate(index, 40)
    assert run(1, "resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))") == (1, True)
    assert [run(1), run(1)] == [(1, True), (1, False)]


def test_an_unusable_folder_never_yields_stale_code(run, tmp_path):
    (tmp_path / "code").touch()
    assert [run(1), run(2)] == [(1, True), (2, True)]


def test_a_fork_while_another_thread_compiles(run):
    fork = """
threading.Thread(target=outer, args=(np.zeros(1, np.uint8),)).start()
time.sleep(0.05)
if os.fork():
    os._exit(os.wait()[1])
signal.alarm(30)
"""
    assert run(1, fork)[0] == 1
