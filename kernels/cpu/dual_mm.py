"""Dual MM on the CPU. A vector holds neighbouring labels, and a thread takes whole chains."""

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu import simd
from stereoline.kernels.cpu.costs import dense_costs
from stereoline.kernels.cpu.simd import at, claim
from stereoline.kernels.cpu.workspace import CpuWorkspace, lane_count
from stereoline.kernels.dual_mm import Grid, Pass, Scratch, Solver, chain_count, solver_for
from stereoline.kernels.types import Array, Costs, EdgeWeights, Labelling

_BUNDLE = 16  # neighbouring chains that one thread takes, so that each can prefetch the next
_LEAST_BUNDLES = 8  # for each thread

_solve_chain, _row_energy = solver_for(simd, inline, 1, inline(lambda: 0))


@kernel
def _run_pass(counter: Array, bundles: int, thread: int, grid: Grid, turn: Pass, scratch: Scratch) -> None:
    chains, bundle = chain_count(grid, turn.number), claim(counter)
    while bundle < bundles:
        for index in range(chains * bundle // bundles, chains * (bundle + 1) // bundles):
            _solve_chain(grid, turn, index, scratch, thread)
        bundle = claim(counter)


@kernel
def _add_energy(top: int, bottom: int, grid: Grid, iteration: int, terms: Array) -> None:
    for y in range(top, bottom):
        _row_energy(grid, y, at(terms, iteration * grid.height + y))


def dual_mm(
    workspace: CpuWorkspace, costs: Costs, edges: EdgeWeights, passes: int, dtype: DTypeLike, keeps_volume: bool = False
) -> Labelling:
    """Valid until the next call. An iteration is two passes; `dtype` is that of the costs."""

    def run_pass(grid: Grid, turn: Pass, scratch: Scratch) -> None:
        chains = chain_count(grid, turn.number)
        bundles = min(max(chains // _BUNDLE, _LEAST_BUNDLES * workspace.threads), chains)
        workspace.share(_run_pass, bundles, grid, turn, scratch)

    solver = Solver(
        workspace.array,
        np.ravel,
        lane_count(np.float32),
        1,
        lambda chains: min(workspace.threads, chains),
        run_pass,
        lambda grid, *where: workspace.split(_add_energy, grid.height, grid, *where),
    )
    factor = costs.spec.units.conversion(dtype, np.float32)[0]
    return solver.solve(dense_costs(workspace, costs, dtype), factor, costs.spec, edges, passes, keeps_volume)
