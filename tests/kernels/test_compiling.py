import os
import shutil
import subprocess
import sys
from pathlib import Path

import stereoline.kernels

PROGRAM = """
import numpy as np
from stereoline.kernels.probe import outer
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


def test_machine_code_is_kept_until_any_kernel_source_changes_or_it_is_damaged(tmp_path):
    kernels = shutil.copytree(Path(stereoline.kernels.__file__).parent, tmp_path / "stereoline" / "kernels")
    (kernels.parent / "__init__.py").touch()
    (kernels / "probe.py").write_text(PROBE)

    def run(value):
        (kernels / "callee.py").write_text(CALLEE.format(value))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "code")}
        command = [sys.executable, "-B", "-c", PROGRAM]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        return int(done.stdout), "Compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [(1, True), (1, False), (2, True)]
    for file in (tmp_path / "code").rglob("*.nb?"):
        os.truncate(file, 40)
    assert [run(2), run(2)] == [(2, True), (2, False)]
