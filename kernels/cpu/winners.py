"""The horizontal axis, which completes the total costs and picks the winners without having to store the totals."""

from typing import NamedTuple

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.layers import Layer, read_square
from stereoline.kernels.cpu.paths import Sweep, Walker, go_onward, kept_costs, step_back, steps_of, walker_for
from stereoline.kernels.cpu.simd import (
    Pointer,
    at,
    ceiling,
    claim,
    convert,
    lanes,
    load_like,
    minimum,
    prefetch,
    splat,
    store,
    where,
)
from stereoline.kernels.cpu.transpose import transpose
from stereoline.kernels.types import Array


class Finish(NamedTuple):
    """What finishing a band reads and writes. All but the first two have the type of the totals."""

    layers: tuple[Layer, ...]
    squares: Array  # scratch: threads x (layers + 1) x a square's columns x block
    maps: Array  # `Winners` x H x W
    totals: Array  # the band's rows x W x labels, or no rows if they are not wanted
    square_maps: Array  # scratch: threads x `Winners` x a square's columns x its rows
    column_totals: Array  # scratch: threads x labels x a square's rows


@inline
def _pick(finish: Finish, thread: int, column: int, costs: Pointer, messages: Pointer, upcoming: Pointer) -> None:
    """Add up one column of a square, and note its winners. Meanwhile, fetch one row of the `upcoming` square."""
    layers, totals = len(finish.layers), at(finish.column_totals, thread)
    side, labels = lanes(costs), finish.column_totals.shape[1]
    paths, one = splat(2 + 2 * layers, totals), splat(1, totals)
    for lane in range(0, side, lanes(totals)):
        best = rival = rival_below = below = above = previous = far_below = ceiling(totals)
        label = winner = splat(0, totals)
        was_best = one < label
        for i in range(labels):
            cell = i * side + lane
            total = convert(load_like(costs, cell, totals), totals) * paths
            total = total + convert(load_like(messages, cell, totals), totals)
            for layer in range(layers):
                total = total + convert(load_like(at(finish.squares, thread, layer, column), cell, totals), totals)
                prefetch(upcoming, layer * finish.layers[0].messages.size + lane * labels + i * lanes(totals))
            if len(finish.totals):
                store(totals, cell, total)
            is_best = total < best
            rival_below = where(is_best, far_below, rival_below)
            rival = where(is_best | was_best, rival_below, minimum(rival, total))
            above = where(was_best, total, above)
            below, winner = where(is_best, previous, below), where(is_best, label, winner)
            far_below, best = best, minimum(best, total)
            previous, was_best, label = total, is_best, label + one
        for field, value in enumerate((winner, best, below, where(was_best, best, above), rival)):
            store(at(finish.square_maps, thread, field, column), lane, where(value == ceiling(totals), best, value))


@inline
def _finish_square(walker: Walker, finish: Finish, thread: int, y: int, corner: int, start: int) -> None:
    axis, side, layers = walker.sweep.axis, lanes(walker.path), finish.layers
    top, bottom = steps_of(layers[0].axis, layers[0].band)
    rows, columns = min(side, bottom - y), min(side, axis.width - corner)
    spare = at(finish.squares, thread, len(layers))
    for index in range(len(layers)):
        read_square(layers[index], y, corner, spare, at(finish.squares, thread, index), walker.pitch)
    for column in range(columns - 1, -1, -1):
        x = corner + column
        costs = kept_costs(walker, x - start)
        step_back(walker, (y, x), costs, spare, None)
        upcoming = at(layers[0].messages, y - top + side - 1 - column, (corner - side) * axis.labels)
        _pick(finish, thread, column, costs, spare, upcoming)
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
