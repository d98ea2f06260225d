"""Dual MM on a card. A warp takes a chain."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.cuda import ptx, vectors
from stereoline.kernels.cuda.compiling import WARP, inline, kernel
from stereoline.kernels.cuda.costs import dense_costs
from stereoline.kernels.cuda.warps import lane_index, warp_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.dual_mm import Grid, Pass, Scratch, Solver, chain_count, solver_for
from stereoline.kernels.types import Costs, EdgeWeights, Labelling, Pointer

_solve_chain, _row_energy = solver_for(vectors, inline, WARP, lane_index)


@kernel
def _run_pass(grid: Grid, turn: Pass, scratch: Scratch) -> None:
    if warp_index() < chain_count(grid, turn.number):
        _solve_chain(grid, turn, warp_index(), scratch, warp_index())


@kernel
def _add_energy(grid: Grid, iteration: int, terms: Pointer) -> None:
    if warp_index() < grid.height:
        _row_energy(grid, warp_index(), ptx.at(terms, (iteration * grid.height + warp_index()) * WARP))


def dual_mm(
    workspace: CudaWorkspace,
    costs: Costs,
    edges: EdgeWeights,
    passes: int,
    dtype: DTypeLike,
    keeps_volume: bool = False,
) -> Labelling:
    def run_pass(grid: Grid, turn: Pass, scratch: Scratch) -> None:
        workspace.launch(_run_pass, chain_count(grid, turn.number) * WARP, grid, turn, scratch)

    def add_energy(grid: Grid, *where: Any) -> None:
        workspace.launch(_add_energy, grid.height * WARP, grid, *where)

    solver = Solver(workspace.array, lambda array: array, WARP, WARP, lambda chains: chains, run_pass, add_energy)
    edges = edges._replace(weights=workspace.on_card("edge weights", edges.weights))
    factor = costs.spec.units.conversion(dtype, np.float32)[0]
    return solver.solve(dense_costs(workspace, costs, dtype), factor, costs.spec, edges, passes, keeps_volume)
