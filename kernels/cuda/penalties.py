"""The three kinds of penalty, as the path recurrence sees them.

*Prices* are the penalties of all directions. A *toll* is what they come to for one step of one lane: up to
`TOLL_WORDS` words for each word of its share.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import WARP, generic, implements, inline
from stereoline.kernels.cuda.warps import lane_index
from stereoline.kernels.cuda.words import (
    BOTH_HALVES,
    Share,
    Word,
    blend,
    first_label,
    labels_of,
    least_in,
    minimum,
    one_label_down,
    one_label_up,
    word_of,
)
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import quantised
from stereoline.kernels.types import Array, CostSpec, EdgePenalties, Penalties, PenaltyMaps, Pointer

TOLL_WORDS = 3


class Step(NamedTuple):
    """A step of a path to (y, x). The pixels are flat indices; at a line's first, both are the same."""

    direction: int
    x: np.int32
    pixel: np.int32
    previous: np.int32


@generic
def read_toll(prices: Any, share: Share, step: Step, toll: Pointer) -> None:
    raise NotImplementedError


@generic
def cheapest_change(
    prices: Any, share: Share, toll: Pointer, least: Word, below: Pointer, above: Pointer, out: Pointer
) -> None:
    """The least cost of reaching each label from any other, given the path's costs one label down and one up."""
    raise NotImplementedError


class _Constant(NamedTuple):
    p1: Word
    p2: Word


@implements(read_toll, _Constant)
def _no_toll(prices: _Constant, share: Share, step: Step, toll: Pointer) -> None:
    pass


@implements(cheapest_change, _Constant)
def _constant_change(
    prices: _Constant, share: Share, toll: Pointer, least: Word, below: Pointer, above: Pointer, out: Pointer
) -> None:
    # With P1 <= P2, and one P2 for both signs, the cheapest jump is always from the minimum.
    for word in range(share.words):
        out[word] = minimum(minimum(below[word], above[word]) + prices.p1, least + prices.p2)


class _Edges(NamedTuple):
    left: Pointer
    right: Pointer
    table: Pointer
    first: np.int32
    width: np.int32


@inline
def _crosses_in_right(prices: _Edges, step: Step, label: int) -> Any:
    disparity = np.int32(prices.first + label)
    is_inside = np.uint32(step.x - disparity) < np.uint32(prices.width)
    return (np.int32(prices.right[np.int32(step.pixel - disparity)]) if is_inside else 255) >> step.direction & 1 != 0


@implements(read_toll, _Edges)
def _edge_toll(prices: _Edges, share: Share, step: Step, toll: Pointer) -> None:
    row = ptx.at(
        prices.table, np.int32(9 * step.direction + 3 * (np.int32(prices.left[step.pixel]) >> step.direction & 1))
    )
    for word in range(share.words):
        lower, upper = labels_of(share.ceiling, word)
        in_lower = _crosses_in_right(prices, step, first_label(share) + lower)
        in_upper = _crosses_in_right(prices, step, first_label(share) + upper)
        for slot in range(3):
            toll[3 * word + slot] = blend(row[slot], row[3 + slot], in_lower, in_upper)


@implements(cheapest_change, _Edges)
def _edge_change(
    prices: _Edges, share: Share, toll: Pointer, least: Word, below: Pointer, above: Pointer, out: Pointer
) -> None:
    for word in range(share.words):
        slant = minimum(below[word] + toll[3 * word], above[word] + toll[3 * word + 1])
        out[word] = minimum(slant, least + toll[3 * word + 2])


class _Maps(NamedTuple):
    maps: Pointer  # in cost units
    direction_stride: int
    pixel_stride: np.int32
    scaling: tuple[np.float32, np.float32]


@implements(read_toll, _Maps)
def _signed_toll(prices: _Maps, share: Share, step: Step, toll: Pointer) -> None:
    four = ptx.at(
        prices.maps, step.direction * prices.direction_stride + ptx.wide_product(step.previous, prices.pixel_stride)
    )
    for slot in range(4):
        price = quantised(four[slot], prices.scaling)
        toll[slot] = word_of(share.ceiling, price, price)


@implements(cheapest_change, _Maps)
def _signed_change(
    prices: _Maps, share: Share, toll: Pointer, least: Word, below: Pointer, above: Pointer, out: Pointer
) -> None:
    """A jump comes from a running minimum of `below` or `above`: first across the lanes, then along the share."""
    far_below = far_above = share.ceiling
    for word in range(share.words):
        far_below, far_above = minimum(far_below, below[word]), minimum(far_above, above[word])
    far_below, far_above = least_in(far_below), least_in(far_above)
    for level in range(5):
        far_below = minimum(far_below, ptx.shuffle_up(far_below, 1 << level))
        far_above = minimum(far_above, ptx.shuffle_down(far_above, 1 << level))
    far_below, far_above = from_lane_below(share, far_below), from_lane_above(share, far_above)
    for word in range(share.words):
        jump = minimum(far_below, one_label_down(below[word], share.ceiling)) + toll[2]
        out[word] = minimum(minimum(below[word] + toll[0], above[word] + toll[1]), jump)
        far_below = minimum(far_below, least_in(below[word]))
    for done in range(share.words):
        word = share.words - 1 - done
        out[word] = minimum(out[word], minimum(far_above, one_label_up(above[word], share.ceiling)) + toll[3])
        far_above = minimum(far_above, least_in(above[word]))


@inline
def from_lane_below(share: Share, word: Word) -> Word:
    shuffled = ptx.shuffle_up(word, 1)
    return shuffled if lane_index() > 0 else share.ceiling


@inline
def from_lane_above(share: Share, word: Word) -> Word:
    shuffled = ptx.shuffle_down(word, 1)
    return shuffled if lane_index() < WARP - 1 else share.ceiling


def prices_of(workspace: CudaWorkspace, penalties: Penalties, spec: CostSpec, dtype: DTypeLike) -> Any:
    def as_words(values: Any) -> Array:
        prices = spec.units.quantised(values, dtype)
        return prices * np.int32(BOTH_HALVES) if dtype == np.uint8 else prices

    if isinstance(penalties, EdgePenalties):
        left, right = workspace.on_card("left edges", penalties.left), workspace.on_card("right edges", penalties.right)
        table = workspace.table("edge prices", as_words(penalties.table))
        return _Edges(left, right, table, np.int32(spec.disparities[0]), np.int32(spec.width))
    scaling = spec.units.scaling(dtype)
    if isinstance(penalties, PenaltyMaps):
        maps = workspace.on_card("penalty maps", penalties.maps)
        return _Maps(maps, 4 * spec.height * spec.width, np.int32(4), scaling)
    if penalties.p1 <= penalties.p2:
        return _Constant(*as_words(penalties))
    return _Maps(workspace.table("prices", np.repeat(penalties, 2).astype(np.float32)), 0, np.int32(0), scaling)
