"""Where a thread stands, and what the lanes of a warp work out together."""

from typing import Any

import numpy as np
from numba import cuda

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import THREADS, WARP, inline
from stereoline.kernels.types import Integer


@inline
def thread_index() -> Any:
    return np.int64(cuda.blockIdx.x) * THREADS + cuda.threadIdx.x


@inline
def warp_index() -> Any:
    return np.int64(cuda.blockIdx.x) * (THREADS // WARP) + (cuda.threadIdx.x >> 5)


@inline
def lane_index() -> Any:
    return np.int32(cuda.threadIdx.x & WARP - 1)


@inline
def place(index: Integer, width: Integer) -> tuple[Any, Any]:
    """The row and the column of an index under 2^32. A signed or 64-bit division would cost several times more."""
    row = np.int64(np.uint32(index) // np.uint32(width))
    return row, index - row * width


@inline
def warp_min(value: Any) -> Any:
    least = np.int32(value)
    if ptx.architecture() >= 800:
        return ptx.redux_min(least)
    for level in range(5):
        least = min(least, ptx.shuffle_across(least, 1 << level))
    return least


@inline
def last_vote_up_to(votes: Any, lane: int) -> Any:
    """The highest lane up to this one that voted yes, or -1."""
    return 31 - np.int32(cuda.clz(np.uint32(np.int64(votes) & (2 << np.int64(lane)) - 1)))
