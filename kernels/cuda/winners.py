"""Winner takes all: a warp adds up a pixel's layers, and keeps what refinement needs of the totals."""

from typing import Any

import numpy as np

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import inline, kernel
from stereoline.kernels.cuda.paths import Layers
from stereoline.kernels.cuda.warps import lane_index, warp_index, warp_min
from stereoline.kernels.cuda.words import (
    Share,
    blend,
    first_label,
    first_loaded_label,
    halves_of,
    labels_of,
    least_in_warp,
    load_words,
    minimum,
    without_padding,
    word_of,
)
from stereoline.kernels.types import Pointer, Winners

PIXELS_PER_WARP = 8  # a lane for each then finishes them together
_NO_LABEL = 1 << 30


@inline
def _add_layers(layers: Layers, share: Share, pixel: int, totals: Pointer, spare: Pointer) -> None:
    cells = ptx.at(layers.cells, ptx.wide_product(pixel, share.pitch) + first_loaded_label(share))
    load_words(share.ceiling, cells, totals, share.words)
    for layer in range(1, layers.directions):
        load_words(share.ceiling, ptx.at(cells, layer * layers.layer_size), spare, share.words)
        for word in range(share.words):
            totals[word] += spare[word]
    for word in range(share.words):
        totals[word] = without_padding(share, totals, word)


@inline
def _least(word: Any) -> Any:
    return halves_of(least_in_warp(word))[0]


@inline
def _pick(share: Share, totals: Pointer) -> tuple[Any, Any]:
    """The winning label and its rival's cost, in every lane."""
    like, least = share.ceiling, totals[0]
    for word in range(1, share.words):
        least = minimum(least, totals[word])
    best, own = _least(least), _NO_LABEL
    for done in range(share.words):
        word = share.words - 1 - done
        (lower, upper), (at_lower, at_upper) = labels_of(like, word), halves_of(totals[word])
        own = lower if at_lower == best else upper if at_upper == best else own
    label = warp_min(first_label(share) + own)

    rival, start = like, np.int32(first_label(share) - label + 1)
    for word in range(share.words):
        lower, upper = labels_of(like, word)
        is_near = np.uint32(start + lower) <= 2, np.uint32(start + upper) <= 2
        rival = minimum(rival, blend(totals[word], like, is_near[0], is_near[1]))
    rival = _least(rival)
    return label, rival if rival < halves_of(like)[0] else best


@inline
def _total(layers: Layers, share: Share, pixel: int, label: Any) -> Any:
    cells = ptx.at(layers.cells, ptx.wide_product(pixel, share.pitch) + min(max(label, 0), share.labels - 1))
    total = word_of(share.ceiling, cells[0], 0)
    for layer in range(1, layers.directions):
        total += word_of(share.ceiling, cells[layer * layers.layer_size], 0)
    return total


@kernel
def pick_winners(layers: Layers, share: Share, pixels: int, out: Winners) -> None:
    totals, spare = ptx.registers(share.room, share.ceiling), ptx.registers(share.room, share.ceiling)
    start, kept = warp_index() * PIXELS_PER_WARP, (np.int32(0), halves_of(share.ceiling)[0])
    count, done = np.int32(min(PIXELS_PER_WARP, pixels - start)), np.int32(0)
    while done < count:
        _add_layers(layers, share, start + done, totals, spare)
        picked = _pick(share, totals)
        kept, done = picked if lane_index() == done else kept, np.int32(done + 1)
    if lane_index() < count:
        pixel, (label, rival) = start + lane_index(), kept
        around = (
            _total(layers, share, pixel, label),
            _total(layers, share, pixel, label - 1),
            _total(layers, share, pixel, label + 1),
        )
        out.label[pixel], out.rival[pixel] = label, rival
        out.best[pixel], out.below[pixel], out.above[pixel] = around


@kernel
def write_totals(layers: Layers, share: Share, start: int, pixels: int, out: Pointer) -> None:
    """For so many pixels from `start` on, without padding."""
    totals, spare = ptx.registers(share.room, share.ceiling), ptx.registers(share.room, share.ceiling)
    pixel = warp_index()
    if pixel < pixels:
        _add_layers(layers, share, start + pixel, totals, spare)
        cells, left = ptx.at(out, pixel * share.labels + first_label(share)), share.labels - first_label(share)
        for word in range(share.words):
            (lower, upper), (at_lower, at_upper) = labels_of(share.ceiling, word), halves_of(totals[word])
            if lower < left:
                cells[lower] = at_lower
            if upper < left:
                cells[upper] = at_upper
