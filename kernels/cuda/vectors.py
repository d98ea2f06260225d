"""A warp as a vector of 32 floats, under the names of `cpu.simd`. Each lane touches only its own cells."""

from typing import Any

import numpy as np

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import WARP, inline
from stereoline.kernels.cuda.warps import lane_index, warp_min
from stereoline.kernels.rules import product
from stereoline.kernels.types import Pointer

times = product


@inline
def at(pointer: Pointer, offset: int) -> Pointer:
    return ptx.at(pointer, offset)


@inline
def lanes(like: Any) -> int:
    return WARP


@inline
def load(pointer: Pointer, offset: int) -> Any:
    return pointer[offset + lane_index()]


@inline
def store(pointer: Pointer, offset: int, value: Any) -> None:
    pointer[offset + lane_index()] = value


@inline
def prefetch(pointer: Pointer, offset: int) -> None:
    """All chains run at once here, so none comes next."""


@inline
def splat(value: Any, like: Any) -> Any:
    return np.float32(value)


@inline
def first_lane(value: Any) -> Any:
    """Of a vector whose lanes are equal."""
    return value


@inline
def lane_numbers(like: Any) -> Any:
    return np.float32(lane_index())


@inline
def minimum(a: Any, b: Any) -> Any:
    return min(a, b)


@inline
def maximum(a: Any, b: Any) -> Any:
    return max(a, b)


@inline
def where(mask: Any, chosen: Any, otherwise: Any) -> Any:
    return chosen if mask else otherwise


@inline
def _sortable(bits: Any) -> Any:
    """Between a float's bits and an integer that sorts as it does, either way."""
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@inline
def least_lane(value: Any) -> Any:
    return _sortable(warp_min(_sortable(np.float32(value).view(np.int32)))).view(np.float32)


@inline
def one_lane_down(before: Any, here: Any) -> Any:
    return ptx.shuffle_from(before if lane_index() == WARP - 1 else here, lane_index() - 1 & WARP - 1)


@inline
def one_lane_up(here: Any, after: Any) -> Any:
    return ptx.shuffle_from(after if lane_index() == 0 else here, lane_index() + 1 & WARP - 1)
