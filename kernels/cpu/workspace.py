"""What a run of CPU kernels needs besides its arguments: threads, and buffers that outlive a call."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from stereoline.kernels.cpu.simd import VECTOR_BYTES
from stereoline.kernels.cpu.threads import run_together
from stereoline.kernels.workspace import Workspace

DEFAULT_THREADS: int = numba.config.NUMBA_NUM_THREADS  # the usable cores, unless that variable is set


def lane_count(dtype: DTypeLike) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def vector_count(elements: int, dtype: DTypeLike) -> int:
    return -(-elements // lane_count(dtype))


def pitch_for(elements: int, dtype: DTypeLike) -> int:
    """Room for a row, as an odd number of vectors: rows a power of two apart would evict each other from the cache."""
    return (vector_count(elements, dtype) | 1) * lane_count(dtype)


class CpuWorkspace(Workspace):
    spare_bytes = 256 << 20
    least_band = 48  # rows; for less, waking a thread costs more than it saves

    def __init__(self, threads: int = DEFAULT_THREADS) -> None:
        super().__init__(threads)

    def _allocate(self, size: int) -> NDArray[np.uint8]:
        memory = np.empty(size + VECTOR_BYTES, np.uint8)
        return memory[-memory.ctypes.data % VECTOR_BYTES :]

    def array(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """An uninitialised, aligned array, valid until `name` is asked for again. Fresh pages each cost a fault."""
        return np.ndarray(shape, dtype, self._buffer(name, math.prod(shape) * np.dtype(dtype).itemsize))

    def run[Result](self, algorithm: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        return algorithm(self, *arguments, **options)

    def together[Result](self, *tasks: Callable[[], Result]) -> list[Result]:
        """Run the tasks side by side, unless there is just one thread."""
        return run_together(tasks) if self.threads > 1 else [task() for task in tasks]

    def share(self, kernel: Callable[..., None], pieces: int, *arguments: Any) -> None:
        """Run `kernel(counter, pieces, thread, *arguments)` on each thread, which claims pieces until none is left."""
        counter, threads = np.zeros(1, np.int64), range(min(self.threads, pieces))
        self.together(*(functools.partial(kernel, counter, pieces, thread, *arguments) for thread in threads))

    def split(self, kernel: Callable[..., None], rows: int, *arguments: Any) -> None:
        """Run `kernel(top, bottom, *arguments)` on each of the `bands`."""
        self.together(*(functools.partial(kernel, band.start, band.stop, *arguments) for band in self.bands(rows)))

    def bands(self, rows: int) -> list[range]:
        """The rows, in at most one band per thread."""
        count = max(min(self.threads, rows // self.least_band), 1)
        return [range(rows * band // count, rows * (band + 1) // count) for band in range(count)]
