"""From the maps of every second pixel to those of all: first along the rows that have any, then between those."""

from typing import Any

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.rules import between
from stereoline.kernels.types import Maps, Views


@inline
def _row(maps: Maps, y: int) -> Any:
    return at(maps.disparity, y), at(maps.confidence, y), at(maps.status, y)


@inline
def _get(row: Any, x: int) -> Any:
    return row[0][x], row[1][x], row[2][x]


@inline
def _put(row: Any, x: int, values: Any) -> None:
    row[0][x], row[1][x], row[2][x] = values


@kernel
def _widen_rows(top: int, bottom: int, small: Maps, views: Views, out: Maps) -> None:
    last, width = small.status.shape[1] - 1, out.status.shape[1]
    for y in range(top, bottom):
        source, target = _row(small, y), _row(out, y)
        image, void = at(views.left, 2 * y), at(views.left_void, 2 * y)
        for x in range(last):
            here, levels = _get(source, x), (image[2 * x], image[2 * x + 1], image[2 * x + 2])
            after = between(here, _get(source, x + 1), levels, void[2 * x + 1])
            _put(target, 2 * x, here)
            _put(target, 2 * x + 1, after)
        for x in range(2 * last, width):
            _put(target, x, between(_get(source, last), _get(source, last), (0, 0, 0), void[x]))


@kernel
def _double_rows(top: int, bottom: int, wide: Maps, views: Views, out: Maps) -> None:
    height, width = out.status.shape
    for y in range(2 * top, min(2 * bottom, height)):
        above, below = y // 2, min(y + 1, height - 1) // 2
        upper, target, lower, void = _row(wide, above), _row(out, y), _row(wide, below), at(views.left_void, y)
        levels = at(views.left, 2 * above), at(views.left, y), at(views.left, 2 * below)
        for x in range(width):
            _put(target, x, between(_get(upper, x), _get(lower, x), _get(levels, x), void[x]))


def enlarge(workspace: CpuWorkspace, small: Maps, views: Views, out: Maps) -> None:
    # Rows that are read from the array that is written would not be vectorised.
    shape = len(small.status), out.status.shape[1]
    wide = Maps(*(workspace.array(f"wide {name}", shape, part.dtype) for name, part in out._asdict().items()))
    workspace.split(_widen_rows, shape[0], small, views, wide)
    workspace.split(_double_rows, shape[0], wide, views, out)
