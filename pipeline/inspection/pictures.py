"""What the report shows of each step."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stereoline.data.preview import as_bytes, preview, usual_span
from stereoline.inspection.drawing import draw_energies
from stereoline.inspection.run import Inspection
from stereoline.inspection.stored import Entry
from stereoline.kernels.types import Array, Bytes, Status

Span = tuple[float, float]

_LARGEST_ERROR = 4.0  # pixels, at the top of the scale
_STATUS_COLOURS = {
    "measured": (0, (225, 225, 225)),
    "end of the range": (Status.RANGE_END, (255, 190, 0)),
    "occluded": (Status.OCCLUDED, (40, 110, 220)),
    "mismatched": (Status.MISMATCHED, (220, 50, 47)),
    "no data": (Status.NO_DATA, (0, 0, 0)),
}


class Picture(NamedTuple):
    caption: str
    pixels: Bytes
    span: Span | None = None  # of the colour scale
    legend: tuple[tuple[str, tuple[int, int, int]], ...] = ()
    is_map: bool = True  # whether its pixels are the left view's


def coloured(caption: str, values: Array, span: Span | None = None) -> Picture:
    low, high = span or usual_span(values)
    span = low, high if high > low else low + 1
    return Picture(caption, preview(values.astype(np.float32), span), span)


def error_picture(caption: str, first: Array, second: Array) -> Picture:
    return coloured(caption, abs(first - second), (0, _LARGEST_ERROR))


def _status(status: Array) -> Picture:
    pixels, legend = np.empty((*status.shape, 3), np.uint8), []
    for name, (flag, colour) in _STATUS_COLOURS.items():
        chosen = status & flag != 0 if flag else status == 0
        pixels[chosen] = colour
        legend.append((f"{name} {chosen.mean():.1%}", colour))
    return Picture("status", pixels, legend=tuple(legend))


def _views(run: Inspection) -> Iterator[Picture]:
    left, right = (
        as_bytes(run.map("rectify", side)) * (run.map("rectify", f"{side}_void") == 0) for side in ("left", "right")
    )
    yield Picture("left view", left)
    yield Picture("right view", right, is_map=False)
    yield Picture(
        "left in red and right in cyan: they should differ only along the baseline", np.dstack([left, right, right])
    )


def _penalties(run: Inspection, entry: Entry) -> Iterator[Picture]:
    ways = ("along the baseline", "across it")
    if "maps" in entry.shapes:
        for way, maps in zip(ways, entry["maps"][::2], strict=True):
            for index, name in enumerate(("P1+", "P1-", "P2+", "P2-")):
                yield coloured(f"{name}, {way}", run.turn.undone(maps[..., index]))
    elif "weights" in entry.shapes:
        for way, weights in zip(ways, entry["weights"], strict=True):
            yield coloured(f"edge weight, {way}", run.turn.undone(weights))
    elif "table" in entry.shapes:
        edges, table = run.map(entry.step.name, "left"), entry["table"]
        for direction, way in zip((0, 2), ways, strict=True):
            yield coloured(f"P2 by the left view's edges, {way}", table[direction, :, 2][edges >> direction & 1])


def pictures_of(run: Inspection, entry: Entry, span: Span) -> Iterator[Picture]:
    """`span` is that of all disparity maps."""
    name, stage = entry.step.name, entry.step.stage
    if stage == "rectify":
        yield from _views(run)
    elif stage == "penalty":
        yield from _penalties(run, entry)
    elif stage == "depth":
        yield coloured(f"depth, in {entry.attributes['unit'] or 'units of the calibration'}", run.map(name, "depth"))
    elif (disparity := run.disparity(name)) is None:
        for side in ("left", "right"):
            channels = as_bytes(run.turn.undone(entry[side][..., :3]))
            yield Picture(f"three channels of the {side} features", channels, is_map=False)
    else:
        yield coloured("the cheapest disparity" if stage == "cost" else "disparity", disparity, span)
        if run.truth is not None:
            yield error_picture("error in pixels; black has no truth", disparity, run.truth)
    if "confidence" in entry.shapes:
        yield coloured("confidence", run.map(name, "confidence"), (0, 1))
        yield _status(run.map(name, "status"))
    if "energy" in entry.shapes:
        energies, bounds = entry["energy"], entry["bound"]
        figures = f"from {energies[0]:,.0f} and {bounds[0]:,.0f} to {energies[-1]:,.0f} and {bounds[-1]:,.0f}"
        yield Picture(f"energy and bound: {figures}", np.asarray(draw_energies(energies, bounds)), is_map=False)
