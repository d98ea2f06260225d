"""A pixel's labels, shared among the lanes of a warp and held in 32-bit *words*.

A word is one float32, or an int32 that packs two 16-bit costs, the lower label in the lower half. No half ever
overflows or borrows, so both kinds add and subtract with plain + and -.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import WARP, Constant, generic, implements, inline
from stereoline.kernels.cuda.warps import lane_index, warp_min
from stereoline.kernels.types import Flag, Pointer

type Word = Any

BOTH_HALVES = 0x10001
_PACKED_CEILING = 0x3000 * BOTH_HALVES  # far above any cost, and far below a float16's infinity
_MOST_IN_REGISTERS = 16  # labels in a lane


class Share(NamedTuple):
    """A lane's share: `per_lane` consecutive labels, in `words` words."""

    labels: np.int32
    pitch: np.int32  # labels in a pixel of a stored volume: a whole number of shares
    per_lane: Constant
    words: int
    room: Constant  # the same number, for `ptx.registers`
    ceiling: Word


def per_lane_for(labels: int) -> int:
    """A power of two, so that few ranges need a kernel of their own."""
    return max(1 << (-(-labels // WARP) - 1).bit_length(), 4)


def share_for(labels: int, dtype: DTypeLike) -> Share:
    per_lane, is_packed = per_lane_for(labels), dtype == np.uint8
    words = per_lane // 2 if is_packed else per_lane
    return Share(
        np.int32(labels),
        np.int32(-(-labels // per_lane) * per_lane),
        Constant(per_lane),
        # Loops of unknown length stay rolled, and their arrays go to local memory, where they would spill anyway.
        Constant(words) if per_lane <= _MOST_IN_REGISTERS else words,
        Constant(words),
        np.int32(_PACKED_CEILING) if is_packed else np.float32(np.inf),
    )


@inline
def first_label(share: Share) -> Any:
    return np.int32(lane_index() * share.per_lane)


@inline
def first_loaded_label(share: Share) -> Any:
    """A lane past the last label reads what the last lane in use does, and needs no branch."""
    return min(first_label(share), np.int32(share.pitch - share.per_lane))


@generic
def labels_of(like: Word, word: int) -> tuple[int, int]:
    """The lower and the upper label in a share's word. For a float they are the same."""
    raise NotImplementedError


@generic
def word_of(like: Word, lower: Any, upper: Any) -> Word:
    raise NotImplementedError


@generic
def halves_of(word: Word) -> tuple[Any, Any]:
    raise NotImplementedError


@generic
def minimum(a: Word, b: Word) -> Word:
    raise NotImplementedError


@generic
def blend(word: Word, other: Word, lower: Flag, upper: Flag) -> Word:
    """`word`, with `other`'s cost at the labels that are flagged."""
    raise NotImplementedError


@generic
def one_label_down(word: Word, before: Word) -> Word:
    """The costs one label below `word`'s, given the word before it."""
    raise NotImplementedError


@generic
def one_label_up(word: Word, after: Word) -> Word:
    raise NotImplementedError


@generic
def least_in(word: Word) -> Word:
    """Its least cost, at each of its labels."""
    raise NotImplementedError


@generic
def least_in_warp(word: Word) -> Word:
    raise NotImplementedError


@generic
def load_words(like: Word, cells: Pointer, words: Pointer, count: int) -> None:
    """Read a share of a volume of bytes or floats."""
    raise NotImplementedError


@generic
def store_words(like: Word, cells: Pointer, words: Pointer, count: int) -> None:
    """Write a share of a volume. It spoils `words`."""
    raise NotImplementedError


@inline
def _load(cells: Pointer, words: Pointer, count: int) -> None:
    if count == 1:
        ptx.load_wide(cells, 0, words, 1)
    elif count == 2:
        ptx.load_wide(cells, 0, words, 2)
    for quad in range(count >> 2):
        ptx.load_wide(cells, 4 * quad, ptx.at(words, 4 * quad), 4)


@inline
def _store(cells: Pointer, words: Pointer, count: int) -> None:
    if count == 1:
        ptx.store_wide(cells, 0, words, 1)
    elif count == 2:
        ptx.store_wide(cells, 0, words, 2)
    for quad in range(count >> 2):
        ptx.store_wide(cells, 4 * quad, ptx.at(words, 4 * quad), 4)


@implements(labels_of, int)
def _pair_labels(like: Word, word: int) -> tuple[int, int]:
    return 2 * word, 2 * word + 1


@implements(word_of, int)
def _pair_of(like: Word, lower: Any, upper: Any) -> Word:
    return np.int32(np.int32(lower) + (np.int32(upper) << 16))


@implements(halves_of, int)
def _pair_halves(word: Word) -> tuple[Any, Any]:
    return np.int32(word & 0xFFFF), np.int32(word >> 16)


@implements(minimum, int)
def _pair_minimum(a: Word, b: Word) -> Word:
    if ptx.architecture() >= 900:
        return ptx.min_u16x2(a, b)
    if ptx.architecture() >= 800:
        return ptx.min_f16x2(a, b)  # positive float16 values sort as their bits do, subnormal ones too
    b_is_less = ptx.permute(np.int32(np.int64(a) - b + 0x80008000), 0, 0xBB99)
    return np.int32(b & b_is_less | a & ~b_is_less)


@implements(blend, int)
def _pair_blend(word: Word, other: Word, lower: Flag, upper: Flag) -> Word:
    flagged = np.int32((0xFFFF if lower else 0) | (-0x10000 if upper else 0))
    return np.int32(other & flagged | word & ~flagged)


@implements(one_label_down, int)
def _pair_down(word: Word, before: Word) -> Word:
    return ptx.permute(before, word, 0x5432)


@implements(one_label_up, int)
def _pair_up(word: Word, after: Word) -> Word:
    return ptx.permute(word, after, 0x5432)


@implements(least_in, int)
def _pair_least(word: Word) -> Word:
    return minimum(word, ptx.permute(word, 0, 0x1032))


@implements(least_in_warp, int)
def _pair_least_in_warp(word: Word) -> Word:
    return warp_min(least_in(word))


@implements(load_words, int)
def _load_bytes(like: Word, cells: Pointer, words: Pointer, count: int) -> None:
    quads = count >> 1
    _load(cells, ptx.at(words, quads), quads)
    for quad in range(quads):
        four = words[quads + quad]
        words[2 * quad], words[2 * quad + 1] = ptx.permute(four, 0, 0x4140), ptx.permute(four, 0, 0x4342)


@implements(store_words, int)
def _store_bytes(like: Word, cells: Pointer, words: Pointer, count: int) -> None:
    for quad in range(count >> 1):
        words[quad] = ptx.permute(words[2 * quad], words[2 * quad + 1], 0x6420)
    _store(cells, words, count >> 1)


@implements(labels_of, float)
def _float_labels(like: Word, word: int) -> tuple[int, int]:
    return word, word


@implements(word_of, float)
def _float_of(like: Word, lower: Any, upper: Any) -> Word:
    return np.float32(lower)


@implements(halves_of, float)
def _float_halves(word: Word) -> tuple[Any, Any]:
    return word, word


@implements(minimum, float)
def _float_minimum(a: Word, b: Word) -> Word:
    return min(a, b)


@implements(blend, float)
def _float_blend(word: Word, other: Word, lower: Flag, upper: Flag) -> Word:
    return other if lower else word


@implements(one_label_down, float)
@implements(one_label_up, float)
def _float_neighbour(word: Word, neighbour: Word) -> Word:
    return neighbour


@implements(least_in, float)
def _float_least(word: Word) -> Word:
    return word


@implements(least_in_warp, float)
def _float_least_in_warp(word: Word) -> Word:
    # Costs are never negative, so their bits sort as they do.
    return np.int32(warp_min(np.float32(word).view(np.int32))).view(np.float32)


@implements(load_words, float)
def _load_floats(like: Word, cells: Pointer, words: Pointer, count: int) -> None:
    _load(cells, words, count)


@implements(store_words, float)
def _store_floats(like: Word, cells: Pointer, words: Pointer, count: int) -> None:
    _store(cells, words, count)


@inline
def without_padding(share: Share, words: Pointer, word: int) -> Word:
    """That word of a share, with the ceiling at labels past the last."""
    lower, upper = labels_of(share.ceiling, word)
    left = np.int32(share.labels - first_label(share))
    return blend(words[word], share.ceiling, lower >= left, upper >= left)
