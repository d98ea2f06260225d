"""Dual MM, for every back end: rows and columns take turns, and each hands its minorants to the other.

The two problems' unaries add up to the costs. So one volume is enough, the *residual*: what the last pass has kept.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stereoline.kernels.minorants import BARRED, DEEPEST, FAR, Chain, minorant_for, stack_slots
from stereoline.kernels.rules import product, rule
from stereoline.kernels.types import Array, CostSpec, EdgeWeights, Labelling, Pointer, Winners

_CACHE_LINE = 16  # floats


class Grid(NamedTuple):
    """All arrays are flat."""

    costs: Pointer  # H x W x `pitch`, which `factor` brings to the cost's units
    pitch: int
    factor: np.float32
    weights: Pointer
    p1: np.float32
    p2: np.float32
    height: int
    width: int
    labels: int
    residual: Pointer  # H x W x D. After the last pass: the regularised volume, if it is wanted.
    winners: Winners


class Pass(NamedTuple):
    number: int  # even for rows
    is_last: bool
    keeps_volume: bool
    minima: Pointer  # passes x the longer side: of each chain


class Scratch(NamedTuple):
    slots: Pointer
    per_worker: int
    pending: Pointer  # `DEEPEST` for each thread


class _Line(NamedTuple):
    grid: Grid
    turn: Pass
    first: int  # pixel


@rule
def chain_count(grid: Grid, number: int) -> int:
    return grid.width if number & 1 else grid.height


@rule
def _slot_end(labels: int, lanes: int) -> int:
    return (labels + lanes - 1) // lanes * lanes


def solver_for(vectors: Any, inline: Callable[[Any], Any], team: int, place: Any) -> tuple[Any, Any]:
    """Compile `solve_chain` and `row_energy`. A `team` of threads runs each call, and `place()` numbers them."""

    @inline
    def least_around(chain: Chain, table: Pointer, centre: int, nearest: int, farthest: int) -> np.float32:
        """Among the labels that far from the centre."""
        far = lowest = vectors.splat(FAR, table)
        inner, outer = vectors.splat(nearest - 1, table), vectors.splat(farthest + 1, table)
        for cell in range(0, chain.end, vectors.lanes(table)):
            offset = vectors.lane_numbers(table) + vectors.splat(cell - centre, table)
            distance = vectors.maximum(offset, vectors.splat(0, table) - offset)
            is_chosen = (inner < distance) & (distance < outer)
            lowest = vectors.minimum(lowest, vectors.where(is_chosen, vectors.load(table, cell), far))
        return np.float32(vectors.first_lane(vectors.least_lane(lowest)))

    @inline
    def cheapest_label(chain: Chain, table: Pointer, least: Any) -> int:
        far = lowest = vectors.splat(FAR, table)
        labels, side = vectors.lane_numbers(table), vectors.splat(vectors.lanes(table), table)
        for cell in range(0, chain.end, vectors.lanes(table)):
            lowest = vectors.minimum(lowest, vectors.where(vectors.load(table, cell) == least, labels, far))
            labels = labels + side
        return int(vectors.first_lane(vectors.least_lane(lowest)))

    @inline
    def read_out(chain: Chain, line: _Line, pixel: int, table: Pointer, least: Any) -> None:
        """The regularised volume is the minorant, raised so that a winner has its own cost."""
        grid, label, floor = line.grid, cheapest_label(chain, table, least), vectors.first_lane(least)
        best, out = product(np.float32(grid.costs[pixel * grid.pitch + label]), grid.factor), grid.winners
        out.label[pixel], out.best[pixel] = label, best
        if line.turn.is_last:
            below, above = least_around(chain, table, label - 1, 0, 0), least_around(chain, table, label + 1, 0, 0)
            rival = least_around(chain, table, label, 2, grid.labels)
            out.below[pixel] = below - floor + best if below < BARRED else best
            out.above[pixel] = above - floor + best if above < BARRED else best
            out.rival[pixel] = rival - floor + best if rival < BARRED else best
            totals = vectors.at(grid.residual, pixel * grid.labels)
            for cell in range(place(), grid.labels if line.turn.keeps_volume else 0, team):
                totals[cell] = table[cell] - floor + best

    @inline
    def finish_node(chain: Chain, line: _Line, node: int, table: Pointer) -> None:
        grid, pixel = line.grid, line.first + node * chain.step
        least = vectors.load(table, chain.end + vectors.lanes(table))
        if not line.turn.is_last:
            floor, unary = vectors.first_lane(least), vectors.at(chain.unaries, node * chain.size)
            residual = vectors.at(grid.residual, pixel * grid.labels)
            for label in range(place(), grid.labels, team):
                residual[label] = unary[label] - (table[label] - floor)
        if line.turn.is_last or line.turn.number & 1:
            read_out(chain, line, pixel, table, least)
        upcoming = pixel + (1 if line.turn.number & 1 else grid.width)  # of the next chain
        for label in range(0, grid.labels, _CACHE_LINE):
            vectors.prefetch(vectors.at(grid.costs, 0), upcoming * grid.pitch + label)
            vectors.prefetch(vectors.at(grid.residual, 0), upcoming * grid.labels + label)

    minorant = minorant_for(vectors, inline, finish_node)

    @inline
    def load_unaries(chain: Chain, line: _Line) -> None:
        grid, last = line.grid, chain.end - vectors.lanes(chain.barred)
        for cell in range(place(), chain.end, team):
            chain.barred[cell] = np.float32(0) if cell < grid.labels else BARRED
        for node in range(chain.nodes):
            pixel, unary = line.first + node * chain.step, vectors.at(chain.unaries, node * chain.size)
            costs, residual = vectors.at(grid.costs, pixel * grid.pitch), vectors.at(grid.residual, pixel * grid.labels)
            vectors.store(unary, last, vectors.splat(FAR, unary))
            if line.turn.number:
                for label in range(place(), grid.labels, team):
                    unary[label] = product(np.float32(costs[label]), grid.factor) - residual[label]
            else:
                for label in range(place(), grid.labels, team):
                    unary[label] = product(np.float32(costs[label]), grid.factor)

    @inline
    def solve_chain(grid: Grid, turn: Pass, index: int, scratch: Scratch, worker: int) -> None:
        is_column, nodes = turn.number & 1, chain_count(grid, turn.number + 1)
        line = _Line(grid, turn, index if is_column else index * grid.width)
        barred = vectors.at(scratch.slots, worker * scratch.per_worker)
        end = _slot_end(grid.labels, vectors.lanes(barred))
        size = end + 2 * vectors.lanes(barred)
        chain = Chain(
            nodes,
            vectors.at(grid.weights, is_column * grid.height * grid.width + line.first),
            grid.width if is_column else 1,
            grid.p1,
            grid.p2,
            end,
            size,
            vectors.at(barred, (1 + stack_slots(nodes)) * size),
            barred,
            vectors.at(barred, size),
            vectors.at(scratch.pending, (worker * team + place()) * DEEPEST),
        )
        load_unaries(chain, line)
        turn.minima[turn.number * max(grid.height, grid.width) + index] = minorant(chain, line)

    @inline
    def edge_energy(grid: Grid, edge: int, pixel: int, other: int) -> float:
        step = abs(np.int64(grid.winners.label[pixel]) - np.int64(grid.winners.label[other]))
        return float(product(grid.weights[edge], grid.p1 if step == 1 else grid.p2)) if step else 0.0

    @inline
    def row_energy(grid: Grid, y: int, out: Pointer) -> None:
        """Each thread's part of it."""
        energy, plane = 0.0, grid.height * grid.width
        for x in range(place(), grid.width, team):
            pixel = y * grid.width + x
            energy += np.float64(grid.winners.best[pixel])
            energy += edge_energy(grid, pixel, pixel, pixel + 1) if x + 1 < grid.width else 0.0
            energy += edge_energy(grid, plane + pixel, pixel, pixel + grid.width) if y + 1 < grid.height else 0.0
        out[place()] = energy

    return solve_chain, row_energy


class Solver(NamedTuple):
    """What a back end adds."""

    array: Callable[..., Any]  # as a workspace's
    flat: Callable[[Any], Any]
    lanes: int
    team: int
    workers: Callable[[int], int]  # for so many chains
    run_pass: Callable[[Grid, Pass, Scratch], None]
    add_energy: Callable[[Grid, int, Any], None]  # of the winners, to that iteration's H x `team` terms

    def solve(
        self, volume: Any, factor: np.float32, spec: CostSpec, edges: EdgeWeights, passes: int, keeps_volume: bool
    ) -> Labelling:
        (height, width, labels), flat = spec.shape, self.flat
        residual = self.array("residual", spec.shape, np.float32)
        kinds = zip(Winners._fields, (np.uint16, *[np.float32] * 4), strict=True)
        winners = Winners(*(self.array(f"crf {name}", (height, width), kind) for name, kind in kinds))
        prices = flat(edges.weights), np.float32(edges.p1), np.float32(edges.p2)
        by_columns = self.array("column labels", (height, width), np.uint16) if passes & 1 else winners.label
        outputs = flat(residual), Winners(*map(flat, winners))
        grid = Grid(flat(volume), volume.shape[2], factor, *prices, height, width, labels, *outputs)
        minima = self.array("minima", (passes, max(height, width)), np.float64)
        terms = self.array("energies", (passes // 2, height, self.team), np.float64)
        for number in range(passes):
            workers, nodes = self.workers(chain_count(grid, number)), chain_count(grid, number + 1)
            floats = (1 + stack_slots(nodes) + nodes) * (_slot_end(labels, self.lanes) + 2 * self.lanes)
            slots = self.array(f"slots {number & 1}", (workers * floats,), np.float32)
            pending = self.array(f"pending {number & 1}", (workers * self.team * DEEPEST,), np.int64)
            turn = Pass(number, number == passes - 1, keeps_volume, flat(minima))
            grid = grid._replace(winners=grid.winners._replace(label=flat(by_columns if number & 1 else winners.label)))
            self.run_pass(grid, turn, Scratch(slots, floats, pending))
            if number & 1:
                self.add_energy(grid, number // 2, flat(terms))
        by_pass: Array = np.asarray(minima)
        bounds = by_pass[: passes - 1 : 2, :height].sum(1) + by_pass[1::2, :width].sum(1)
        return Labelling(winners, by_columns, np.asarray(terms).sum((1, 2)), bounds, residual if keeps_volume else None)
