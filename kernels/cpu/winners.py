"""The horizontal axis, which completes the total costs and picks the winners without having to store the totals."""

from typing import NamedTuple

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.layers import Layer, read_square
from stereoline.kernels.cpu.paths import Sweep, Walker, go_onward, kept_costs, step_back, steps_of, walker_for
from stereoline.kernels.cpu.simd import (
    at,
    ceiling,
    claim,
    convert,
    keep_rolled,
    lanes,
    load_like,
    minimum,
    prefetch,
    splat,
    store,
    where,
)
from stereoline.kernels.cpu.transpose import transpose
from stereoline.kernels.types import Array, Pointer


class Finish(NamedTuple):
    """What finishing a band reads and writes. From `maps` on, all have the type of the totals."""

    layers: tuple[Layer, ...]
    is_narrow: bool  # whether totals and labels fit the type of the paths, which has twice the lanes
    squares: Array  # scratch: threads x (layers + 1) x a square's columns x block
    maps: Array  # `Winners` x H x W
    totals: Array  # the band's rows x W x labels, or no rows if they are not wanted
    square_maps: Array  # scratch: threads x `Winners` x a square's columns x its rows
    column_totals: Array  # scratch: threads x labels x a square's rows


@inline
def _pick(finish: Finish, thread: int, column: int, blocks: tuple[Pointer, Pointer, Pointer], like: Pointer) -> None:
    """Add up one column of a square in `like`'s type, and note its winners.

    `blocks` are its costs, its horizontal messages, and a row of the next square, which is fetched meanwhile.
    """
    costs, messages, upcoming = blocks
    layers, totals = len(finish.layers), at(finish.column_totals, thread)
    side, labels = lanes(costs), finish.column_totals.shape[1]
    paths, one = splat(2 + 2 * layers, like), splat(1, like)
    for lane in range(0, side, lanes(like)):
        best = rival = rival_below = below = above = previous = far_below = ceiling(like)
        label = winner = splat(0, like)
        was_best = one < label
        for i in range(labels):
            keep_rolled()
            cell = i * side + lane
            total = convert(load_like(costs, cell, like), like) * paths + convert(load_like(messages, cell, like), like)
            for layer in range(layers):
                total = total + convert(load_like(at(finish.squares, thread, layer, column), cell, like), like)
                prefetch(upcoming, layer * finish.layers[0].messages.size + lane * labels + i * lanes(like))
            if len(finish.totals):
                store(totals, cell, convert(total, totals))
            is_best = total < best
            rival_below = where(is_best, far_below, rival_below)
            rival = where(is_best | was_best, rival_below, minimum(rival, total))
            above = where(was_best, total, above)
            below, winner = where(is_best, previous, below), where(is_best, label, winner)
            far_below, best = best, minimum(best, total)
            previous, was_best, label = total, is_best, label + one
        store(at(finish.square_maps, thread, 0, column), lane, convert(winner, totals))
        for field, value in enumerate((best, below, where(was_best, best, above), rival)):
            known = where(value == ceiling(like), best, value)
            store(at(finish.square_maps, thread, field + 1, column), lane, convert(known, totals))


@inline
def _finish_square(walker: Walker, finish: Finish, thread: int, y: int, corner: int, start: int) -> None:
    axis, side, layers = walker.sweep.axis, lanes(walker.path), finish.layers
    top, bottom = steps_of(layers[0].axis, layers[0].band)
    rows, columns = min(side, bottom - y), min(side, axis.width - corner)
    # Squares go from right to left within a tile, and tiles from left to right.
    next_corner = corner - side if corner > start else min(start + 2 * axis.segment - 1, axis.width - 1) // side * side
    spare = at(finish.squares, thread, len(layers))
    for index in range(len(layers)):
        read_square(layers[index], y, corner, spare, at(finish.squares, thread, index), walker.pitch)
    for column in range(columns - 1, -1, -1):
        x = corner + column
        costs = kept_costs(walker, x - start)
        step_back(walker, (y, x), costs, spare, None)
        upcoming = at(layers[0].messages, y - top + side - 1 - column, next_corner * axis.labels)
        if finish.is_narrow:
            _pick(finish, thread, column, (costs, spare, upcoming), costs)
        else:
            _pick(finish, thread, column, (costs, spare, upcoming), at(finish.maps, 0))
        if len(finish.totals):
            out = at(finish.totals, y - top, x)
            transpose(at(finish.column_totals, thread), side, out, axis.width * axis.labels, axis.labels, rows)
    for field in range(len(finish.maps)):
        out = at(finish.maps, field, y, corner)
        transpose(at(finish.square_maps, thread, field), side, out, axis.width, columns, rows)


@kernel
def finish_band(counter: Array, pieces: int, thread: int, sweep: Sweep, finish: Finish) -> None:
    """A piece is a whole bundle if the axis runs in order, else a tile."""
    walker, segments = walker_for(sweep, thread), len(sweep.entering)
    side, tiles = lanes(walker.path), segments if sweep.axis.in_order else 1
    top, _ = steps_of(finish.layers[0].axis, finish.layers[0].band)
    piece = claim(counter)
    while piece < pieces:
        for tile in range(piece * tiles, (piece + 1) * tiles):
            bundle, segment = top // side + tile // segments, tile % segments
            start, stop = steps_of(sweep.axis, segment)
            go_onward(walker, segment, bundle)
            for corner in range((stop - 1) // side * side, start - 1, -side):
                _finish_square(walker, finish, thread, bundle * side, corner, start)
        piece = claim(counter)
