"""What every back end takes and gives. A label is an index into the disparity range: disparity = first + label."""

from enum import IntFlag
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]
type Bytes = NDArray[np.uint8]
type Floats = NDArray[np.float32]
type Window = tuple[slice, slice]  # rows and columns

# Inside compiled code.
type Pointer = Any
type Integer = int | np.integer[Any]
type Flag = bool | np.bool_

# Path directions as (dy, dx). Each even one is followed by its opposite; four paths use the first four.
DIRECTIONS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))

# The cost where either view has no pixel, as a share of the largest. It lies between a good match and a chance one,
# so that a surface carries on past the image's edge. The largest cost would force a wrong match inside the image.
NEUTRAL_ZNCC = 5 / 16


def neutral_census(bits: int) -> int:
    return 3 * bits // 8


# A dot product's terms are dealt out to so many sums, whose latencies overlap. Back ends that agree on it round alike.
DOT_CHAINS = 3


class Status(IntFlag):
    """Why a pixel's disparity is not a plain measurement. 0 means that it is one."""

    OCCLUDED = 1
    MISMATCHED = 2
    FILLED = 4
    NO_DATA = 8
    RANGE_END = 16


REJECTED = int(Status.OCCLUDED | Status.MISMATCHED | Status.NO_DATA)
FILL_REACH = 32  # rows that filling looks up and down: one bit of a word for each


class Views(NamedTuple):
    """A grey pair, H x W, uint8 or float32. The masks are 255 where there is no data, else 0."""

    left: Array
    right: Array
    left_void: Bytes
    right_void: Bytes


def strided(shape: tuple[int, ...], stride: int) -> tuple[int, int]:
    """The size of `image[::stride, ::stride]`."""
    return -(-shape[0] // stride), -(-shape[1] // stride)


def for_every_pixel(values: Array, stride: int, shape: tuple[int, ...]) -> Array:
    """From the values of `image[::stride, ::stride]`."""
    return values.repeat(stride, 0).repeat(stride, 1)[: shape[0], : shape[1]]


class CostUnits(NamedTuple):
    """Costs run from 0 to `largest`; as bytes they are multiplied by `byte_scale`, and so are the penalties."""

    largest: float
    byte_scale: float = 1.0

    def quantised(self, values: Any, dtype: DTypeLike) -> Array:
        """Costs or penalties, in cost units, as paths of `dtype` hold them."""
        exact = np.asarray(values, np.float32)
        if dtype == np.uint8:
            factor, addend = self.scaling(dtype)
            return np.asarray(exact * factor + addend).astype(np.uint8)
        return exact

    def scaling(self, dtype: DTypeLike) -> tuple[np.float32, np.float32]:
        """The factor and the addend of `quantised`, for kernels."""
        return np.float32(self.byte_scale if dtype == np.uint8 else 1), rounding_for(dtype)

    def conversion(self, source: DTypeLike, target: DTypeLike) -> tuple[np.float32, np.float32]:
        """Like `scaling`, for costs that are held as `source`."""
        if source == target:
            return self.scaling(np.float32)
        return (np.float32(1 / self.byte_scale), np.float32(0)) if source == np.uint8 else self.scaling(target)

    def byte_limit(self) -> float:
        """The largest penalty for bytes: a path's cost, and the messages of two paths, must each fit a byte."""
        return min(255 - int(self.quantised(self.largest, np.uint8)), 255 // 2) / self.byte_scale


ZNCC_UNITS = CostUnits(1.0, 128.0)  # half of a byte for the cost, and half for the penalty


class CostSpec(NamedTuple):
    """What a cost volume means."""

    height: int
    width: int
    disparities: range
    units: CostUnits
    stride: int = 1  # the volume has every pixel, or every second of each row and column; labels stay 1 px apart

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, len(self.disparities)


class Costs(NamedTuple):
    """A volume that need not be stored. Only the back end that made `source` can read it."""

    spec: CostSpec
    source: Any


def rounding_for(dtype: DTypeLike) -> np.float32:
    """What to add to a float before it is stored as `dtype`."""
    return np.float32(0.5 if dtype == np.uint8 else 0)


def total_type(dtype: DTypeLike) -> type[np.uint16 | np.float32]:
    """The type that holds sums of `dtype`."""
    return np.uint16 if dtype == np.uint8 else np.float32


class ConstantPenalties(NamedTuple):
    """One P1 for a step of one label and one P2 for any larger jump."""

    p1: float
    p2: float


class PenaltyMaps(NamedTuple):
    """`maps[direction, y, x]` = (P1+, P1-, P2+, P2-), float32, paid on leaving that pixel; "+" raises the disparity."""

    maps: Array


class EdgePenalties(NamedTuple):
    """`table[direction, edges]` = (P1+, P1-, P2), for a step that crosses an edge in 0, 1 or 2 of the views.

    Bit r of `left` and `right` (H x W) is set where a step in direction r crosses an edge to reach that pixel.
    No P1 may exceed its P2.
    """

    left: Bytes
    right: Bytes
    table: Array


class EdgeWeights(NamedTuple):
    """A CRF's edge costs its weight times P1 for a step of one label, and times P2 for a jump; 0 <= P1 <= P2."""

    weights: Array  # 2 x H x W float32: to the pixel on the right, and to the one below
    p1: float
    p2: float


type Penalties = ConstantPenalties | PenaltyMaps | EdgePenalties


def largest_byte_penalty(penalties: Penalties, units: CostUnits) -> float:
    """Raises if paths of bytes cannot hold it."""
    largest = max(penalties) if isinstance(penalties, ConstantPenalties) else float(penalties[-1].max())
    if not largest <= units.byte_limit():
        raise ValueError(f"a penalty of {largest:g} would overflow bytes, which hold up to {units.byte_limit():g}")
    return largest


class Winners(NamedTuple):
    """All that refinement needs of a regularised volume, as H x W maps. Ties go to the lowest label."""

    label: Array  # uint16
    best: Array  # the cost at `label`
    below: Array  # at `label` - 1, or `best` where there is no such label
    above: Array  # at `label` + 1, likewise
    rival: Array  # the least cost more than one label away, or `best` where there is none


class Labelling(NamedTuple):
    """What Dual MM finds. The energy of the winners, and the lower bound, are given for each iteration."""

    winners: Winners
    by_columns: Array  # the labels of the last column pass: the winners, unless a row pass came after it
    energies: Array
    bounds: Array
    volume: Any  # H x W x D float32, if it was asked for


class Refinement(NamedTuple):
    subpixel: Literal["equiangular", "parabola", "none"]
    check: bool
    check_tolerance: int
    speckle_size: int
    speckle_step: int
    fill: bool
    median: int
    rays: Literal[4, 16] = 4
    bilateral: float = 0.0
    bilateral_step: float = 2.0

    @property
    def needs_cpu(self) -> bool:
        return self.rays == 16 or self.bilateral > 0

    @property
    def blanked(self) -> int:
        """The flags of the pixels whose disparity is NaN."""
        return int(Status.NO_DATA) if self.fill else REJECTED


class Maps(NamedTuple):
    disparity: Floats
    confidence: Floats
    status: Bytes
