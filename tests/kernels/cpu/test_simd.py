"""The vectors are portable: the kernels' own LLVM code, before any x86 pass has seen it, compiles for 64-bit Arm."""

import os
import subprocess
import sys

PROGRAM = r"""
import re
import llvmlite.binding as llvm
import numpy as np
from numba.core.codegen import CPUCodeLibrary

sources, add = [], CPUCodeLibrary.add_ir_module
CPUCodeLibrary.add_ir_module = lambda library, module: (sources.append(str(module)), add(library, module))[1]

import stereoline
image = np.random.default_rng(0).integers(0, 256, (70, 90), np.uint8)
for settings in (
    {},
    {"cost.method": "zncc", "sgm.form": "float32"},
    {"penalty.method": "fixed", "penalty.p1": 9, "penalty.p2": 8},
):
    result = stereoline.match(image, np.roll(image, -3, 1), disparity_range=(0, 9), settings=settings)
    assert abs(np.median(result.disparity) - 3) < 0.1

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
triple = "aarch64-unknown-linux-gnu"
machine = llvm.Target.from_triple(triple).create_target_machine(cpu="cortex-a72", opt=2)
for source in sources:
    if re.search(r"<\d+ x ", source):
        module = llvm.parse_assembly(source)
        module.triple, module.data_layout = triple, str(machine.target_data)
        print(machine.emit_assembly(module))
"""


def test_kernels_compile_to_neon(tmp_path):
    # A generic CPU has narrow vectors, as Arm does.
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | generic, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for instruction in ("cnt", "umin", "uqadd", "zip1", "fmla"):
        assert f"\t{instruction}\tv" in done.stdout
