"""SGM's path recurrence. Each lane of a vector follows its own scanline, so no step looks across lanes.

An *axis* is two opposite directions, onward and back. Its scanlines go in *bundles*, one vector wide, and are cut
into *segments*. A bundle's segment is a *tile*: given the paths that enter it, it depends on no other.

A path's *message* at a pixel is its cost there less the matching cost. It never exceeds the largest penalty, so the
two messages of an axis share a byte.
"""

from typing import Any, NamedTuple

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.costs import Block, cost_of, costs_at
from stereoline.kernels.cpu.penalties import cheapest_change, toll_at
from stereoline.kernels.cpu.simd import at, ceiling, claim, lanes, load, minimum, splat, store, stream
from stereoline.kernels.types import Array, Pointer

ONWARD, BACK = 0, 1
PATH_EXTRAS = 2  # a path is a block of costs, then a vector of ceilings, then the costs' minimum
FIXED_BLOCKS = 2  # a thread's path, and a spare block


class Axis(NamedTuple):
    direction: int  # the onward one; 0 runs along rows, the others go down
    slope: int  # columns moved for each row down
    shift: int  # how far left of the image the first scanline starts
    length: int
    segment: int  # steps in a segment
    bundles: int
    in_order: bool  # whether a bundle's tiles run one after another, each handing its onward path to the next
    width: int
    labels: int


class Sweep(NamedTuple):
    """All that the paths of one axis read and keep."""

    axis: Axis
    source: Any
    prices: Any
    entering: Array  # segments x bundles x (onward, back) x path
    scratch: Array  # threads x blocks x block


class Walker(NamedTuple):
    """One thread's view of a sweep."""

    sweep: Sweep
    path: Pointer
    spare: Pointer
    steps: Pointer  # for each step of a tile, a block of costs and a block of onward messages
    pitch: int  # from one block to the next


@inline
def walker_for(sweep: Sweep, thread: int) -> Walker:
    blocks = sweep.scratch
    return Walker(
        sweep, at(blocks, thread, 0), at(blocks, thread, 1), at(blocks, thread, FIXED_BLOCKS), blocks.shape[2]
    )


@inline
def steps_of(axis: Axis, segment: int) -> tuple[int, int]:
    return segment * axis.segment, min((segment + 1) * axis.segment, axis.length)


@inline
def position(axis: Axis, bundle: int, step: int, side: int) -> tuple[int, int, bool]:
    """The first pixel (y, x) of a bundle of `side` lines at that step, and whether any of them is in the image."""
    if axis.direction == 0:
        return bundle * side, step, True
    x = bundle * side + axis.slope * step - axis.shift
    return step, x, -side < x < axis.width


@inline
def _copy_path(source: Pointer, target: Pointer, labels: int) -> None:
    for cell in range(0, (labels + PATH_EXTRAS) * lanes(target), lanes(target)):
        store(target, cell, load(source, cell))


@inline
def _advance(
    walker: Walker,
    way: int,
    place: tuple[int, int],
    reader: Any,
    keep_costs: Pointer | None,
    add: Pointer | None,
    store_message: Pointer | None,
    stream_message: Pointer | None,
) -> None:
    """Move the path on to `place`. What is None is compiled away."""
    axis, path, side = walker.sweep.axis, walker.path, lanes(walker.path)
    least, here = load(path, (axis.labels + 1) * side), load(path, 0)
    toll = toll_at(walker.sweep.prices, axis.direction + way, place, path, axis.labels, least, walker.spare)
    next_least = below = far_below = ceiling(path)
    for label in range(axis.labels):
        cell = label * side
        above, cost = load(path, cell + side), cost_of(reader, label, path)
        message = minimum(here, cheapest_change(toll, label, below, above, far_below)) - least
        store(path, cell, cost + message)
        next_least = minimum(next_least, cost + message)
        far_below, below, here = minimum(far_below, below), here, above
        if keep_costs is not None:
            store(keep_costs, cell, cost)
        if add is not None:
            message = message + load(add, cell)
        if store_message is not None:
            store(store_message, cell, message)
        if stream_message is not None:
            stream(stream_message, cell, message)
    store(path, (axis.labels + 1) * side, next_least)


@inline
def kept_costs(walker: Walker, step_in_tile: int) -> Pointer:
    return at(walker.steps, 2 * step_in_tile * walker.pitch)


@inline
def go_onward(walker: Walker, segment: int, bundle: int) -> None:
    """Keep a tile's costs and onward messages, and make the path ready for the way back."""
    axis, entering = walker.sweep.axis, walker.sweep.entering
    start, stop = steps_of(axis, segment)
    _copy_path(at(entering, segment, bundle, ONWARD), walker.path, axis.labels)
    for step in range(start, stop):
        y, x, inside = position(axis, bundle, step, lanes(walker.path))
        if inside:
            costs = kept_costs(walker, step - start)
            reader = costs_at(walker.sweep.source, y, x, axis.labels, costs)
            _advance(walker, ONWARD, (y, x), reader, costs, None, at(costs, walker.pitch), None)
    if axis.in_order and stop < axis.length:
        _copy_path(walker.path, at(entering, segment + 1, bundle, ONWARD), axis.labels)
    _copy_path(at(entering, segment, bundle, BACK), walker.path, axis.labels)


@inline
def step_back(
    walker: Walker, place: tuple[int, int], costs: Pointer, near: Pointer | None, far: Pointer | None
) -> None:
    """Take one step back over `kept_costs`. Both messages' sum is stored to `near`, or streamed to `far`."""
    _advance(walker, BACK, place, Block(costs), None, at(costs, walker.pitch), near, far)


@kernel
def find_entering_paths(counter: Array, pieces: int, thread: int, sweep: Sweep) -> None:
    """Follow each bundle in advance, and keep nothing but the paths that enter its segments."""
    axis, walker = sweep.axis, walker_for(sweep, thread)
    side, segments = lanes(walker.path), len(sweep.entering)
    piece = claim(counter)
    while piece < pieces:
        way, bundle = divmod(piece, axis.bundles)
        for label in range(axis.labels + PATH_EXTRAS):
            store(walker.path, label * side, ceiling(walker.path) if label == axis.labels else splat(0, walker.path))
        for done in range(segments):
            segment = segments - 1 - done if way == BACK else done
            _copy_path(walker.path, at(sweep.entering, segment, bundle, way), axis.labels)
            if done == segments - 1 or (way == ONWARD and axis.in_order):
                break
            start, stop = steps_of(axis, segment)
            for i in range(stop - start):
                y, x, inside = position(axis, bundle, stop - 1 - i if way == BACK else start + i, side)
                if inside:
                    reader = costs_at(sweep.source, y, x, axis.labels, walker.steps)
                    _advance(walker, way, (y, x), reader, None, None, None, None)
        piece = claim(counter)
