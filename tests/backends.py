"""Runs one test on every back end: the CPU, the CUDA simulator, and a card if there is one."""

import ctypes
import inspect
import math
import mmap
import zlib

import numpy as np
import pytest
from hypothesis import given, settings

from stereoline.devices import new_workspace
from stereoline.kernels.cpu.simd import VECTOR_BYTES
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.cuda.workspace import CudaWorkspace

from scenes import generators, random_shape
from simulator import SimulatedCard


def _beside_a_guard_page(size, at_head):
    page, libc = mmap.PAGESIZE, ctypes.CDLL(None)
    padded = -(-size // VECTOR_BYTES) * VECTOR_BYTES
    memory = np.frombuffer(mmap.mmap(-1, (padded // page + 3) * page), np.uint8)
    for guard in (0, memory.size - page):
        assert libc.mprotect(ctypes.c_void_p(memory.ctypes.data + guard), ctypes.c_size_t(page), 0) == 0
    return memory[page if at_head else memory.size - page - padded :][:size]


def dirty_workspace(rng):
    """Any number of threads. Buffers hold what an earlier call might have left, and an overrun at one end crashes."""

    class Dirty(CpuWorkspace):
        least_band = 1

        def array(self, name, shape, dtype):
            memory = _beside_a_guard_page(math.prod(shape) * np.dtype(dtype).itemsize, at_head)
            memory.fill(fill)
            return memory.view(dtype).reshape(shape)

    fill, at_head = rng.choice([0, 255, 77]), rng.integers(3) == 0
    return Dirty(int(rng.choice([1, 2, 3, 16])))


class Case:
    """One seeded case on one back end."""

    def __init__(self, backend, rng):
        self.backend, self.rng = backend, rng
        if backend == "simulator":
            self.workspace = CudaWorkspace(SimulatedCard(rng))
        else:
            self.workspace = dirty_workspace(rng) if backend == "cpu" else new_workspace(0)
        self.run = self.workspace.run

    def shape(self, height=150, width=200, simulated=None):
        """The simulator takes milliseconds a pixel, so it gets at most so many of them."""
        shape = random_shape(self.rng, height, width)
        while self.backend == "simulator" and simulated and math.prod(shape) > simulated:
            shape = tuple(-(-side // int(self.rng.integers(1, 4))) for side in shape)
        return shape


def on_every_backend(test, cpu=("cpu",)):
    """The test takes a `case`."""

    def run(backend, request, **parameters):
        # The simulator is slow, so it gets few seeds for each choice of parameters, but other ones for each.
        fewer = 1 if backend != "simulator" else 12 if parameters else 5
        name = zlib.crc32(request.node.name.encode())

        @settings(max_examples=max(settings().max_examples // fewer, 1))
        @given(generators)
        def each(rng):
            case = Case(backend, np.random.default_rng([rng.integers(1 << 32), name]))
            with case.workspace.serving(None):
                test(case=case, **parameters)

        each()

    names = ["backend", "request", *(name for name in inspect.signature(test).parameters if name != "case")]
    run.__signature__ = inspect.Signature([inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names])
    backends = [*cpu, "simulator", pytest.param("card", marks=pytest.mark.card)]
    return pytest.mark.parametrize("backend", backends)(run)


def on_cpu(test):
    """For what has no CUDA twin."""
    return given(generators)(lambda rng: test(Case("cpu", rng)))


def on_cuda(test):
    return on_every_backend(test, cpu=())
