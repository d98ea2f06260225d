"""SGM's paths into one pixel, traced back from its winner."""

from typing import NamedTuple

import numpy as np

from stereoline.inspection.stored import Entry, StepRecord
from stereoline.kernels.cpu.backtracking import trace_line
from stereoline.kernels.types import DIRECTIONS, Array, Floats
from stereoline.stages.cost import FORMS


class Line(NamedTuple):
    """The pixels from one edge of the image to the other, in an even direction, and the place of one among them."""

    ys: Array
    xs: Array
    at: int


def line_through(y: int, x: int, direction: int, shape: tuple[int, ...]) -> Line:
    (dy, dx), steps = DIRECTIONS[direction], np.arange(-max(shape), max(shape))
    ys, xs = y + dy * steps, x + dx * steps
    inside = (ys >= 0) & (ys < shape[0]) & (xs >= 0) & (xs < shape[1])
    return Line(ys[inside], xs[inside], int(np.count_nonzero(inside & (steps < 0))))


def _prices(step: StepRecord, entry: Entry | None, direction: int, ys: Array, xs: Array, disparities: range) -> Array:
    """N x (1 or D) x (P1+, P1-, P2+, P2-), paid on leaving each pixel of a path."""
    if entry is None:
        return np.tile(np.repeat([step.parameters["p1"], step.parameters["p2"]], 2), (len(ys), 1, 1))
    if "maps" in entry.shapes:
        return entry.along("maps", ys, xs, direction)[:, None]
    if "weights" in entry.shapes:
        weights = entry.along("weights", ys, xs, direction // 2)  # an edge's is at its left or upper pixel
        constants = np.repeat([entry.attributes["p1"], entry.attributes["p2"]], 2).astype(np.float32)
        return np.asarray(np.roll(weights, -(direction & 1))[:, None, None] * constants)
    left, right = (entry.part(side, slice(ys.min(), ys.max() + 1)) for side in ("left", "right"))
    rows, partners = np.roll(ys, -1)[:, None] - ys.min(), np.roll(xs, -1)[:, None] - np.array(disparities)
    inside = partners.clip(0, right.shape[1] - 1)
    edges = np.where(inside == partners, right[rows, inside] >> direction & 1, 1)
    edges += left[rows, np.roll(xs, -1)[:, None]] >> direction & 1
    table: Array = entry.part("table")[direction][:, [0, 1, 2, 2]].astype(np.float32)
    return table.take(edges, axis=0)


class Traced(NamedTuple):
    labels: Array  # from the image's edge to the pixel
    costs: Floats  # L_r at the pixel, in cost units


def traced(
    sgm: StepRecord,
    cost: Entry,
    penalty: tuple[StepRecord, Entry | None],
    line: Line,
    costs: Floats,
    direction: int,
    winner: int,
) -> Traced:
    """`costs` are those along the line."""
    part = np.s_[: line.at + 1] if direction % 2 == 0 else np.s_[: line.at - 1 if line.at else None : -1]
    first, dtype = int(cost.attributes["first_disparity"]), FORMS[sgm.parameters["form"]]
    prices = _prices(*penalty, direction, line.ys[part], line.xs[part], range(first, first + costs.shape[1]))
    held, paid = (cost.units.quantised(values, dtype).astype(np.float32) for values in (costs[part], prices))
    labels, totals = trace_line(held, paid, winner)
    return Traced(labels, cost.in_cost_units(totals.astype(np.uint16) if dtype == np.uint8 else totals))
