"""`stereoline.solve_crf`: Dual MM on its own, for any labelling problem on a grid."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stereoline.devices import new_workspace, uses_card
from stereoline.errors import StereolineError
from stereoline.kernels.cpu.costs import stored_costs
from stereoline.kernels.cpu.dual_mm import dual_mm
from stereoline.kernels.types import Array, CostSpec, CostUnits, EdgeWeights
from stereoline.kernels.workspace import DeviceError
from stereoline.matcher import checked_threads
from stereoline.stages.crf import MAX_ITERATIONS, iterations_from
from stereoline.stages.method import Iteration
from stereoline.stages.rectify import MAX_LABELS

_LARGEST = 1e12  # far below what stands for "no such label" in the kernels


class Solution(NamedTuple):
    """`labels` is int64, H x W. The other three describe the last of the `iterations`."""

    labels: Array
    energy: float
    bound: float
    gap: float
    iterations: tuple[Iteration, ...]


def _numbers(given: Any, name: str, least: float) -> Array:
    try:
        values = np.asarray(given)
    except TypeError, ValueError, RuntimeError:
        values = np.asarray(None)
    if values.dtype.kind not in "buif" or np.ma.is_masked(given):
        raise StereolineError(f"the {name} must be real numbers; give a plain NumPy array")
    if values.size and not least <= float(values.min()) <= float(values.max()) <= _LARGEST:
        raise StereolineError(f"the {name} must lie between {least:g} and {_LARGEST:g}; replace the others, and NaN")
    return values


def _edge_weights(horizontal: ArrayLike, vertical: ArrayLike, height: int, width: int) -> Array:
    weights = np.zeros((2, height, width), np.float32)
    for name, given, out in (("horizontal", horizontal, weights[0, :, :-1]), ("vertical", vertical, weights[1, :-1])):
        values = _numbers(given, f"{name} weights", 0)
        if values.shape not in ((), out.shape):
            raise StereolineError(f"the {name} weights have the shape {values.shape}; give {out.shape}, or one number")
        out[:] = values
    return weights


def _above_least(costs: Array) -> tuple[Array, float]:
    """And the sum of what was taken off. Else float32 would round small differences of large costs away."""
    if costs.dtype == np.uint8:
        return costs, 0.0
    held, offset = np.empty(costs.shape, np.float32), 0.0
    for row, out in zip(costs, held, strict=True):
        least = row.min(1, keepdims=True).astype(np.float64)
        np.subtract(row, least, out=out)
        offset += float(least.sum())
    return held, offset


def solve_crf(
    unaries: ArrayLike,
    horizontal: ArrayLike = 1.0,
    vertical: ArrayLike = 1.0,
    *,
    p1: float = 1.0,
    p2: float = 1.0,
    iterations: int = 5,
    device: str = "auto",
    threads: int | None = None,
) -> Solution:
    """Seek the labels x with the least sum of f_i(x_i) over the pixels and w_ij rho(|x_i - x_j|) over the edges.

    Args:
        unaries: f, H x W x D, of any sign.
        horizontal, vertical: w, H x (W - 1) and (H - 1) x W, or one number for all edges; not negative.
        p1, p2: rho(1), and rho of any larger step, with 0 <= p1 <= p2. Equal ones give the Potts model.

    Example:
        >>> import stereoline
        >>> solution = stereoline.solve_crf([[[0, 3], [1, 0], [0, 3]]])
        >>> solution.labels.tolist(), solution.energy, solution.gap
        ([[0, 0, 0]], 1.0, 0.0)
    """
    costs = _numbers(unaries, "unaries", -_LARGEST)
    if costs.ndim != 3 or not costs.size or costs.shape[2] > MAX_LABELS:
        raise StereolineError(f"the unaries have the shape {costs.shape}; give H x W x D, with D up to {MAX_LABELS}")
    (height, width, labels), penalties = costs.shape, _numbers([p1, p2], "penalties", 0)
    weights = _edge_weights(horizontal, vertical, height, width)
    if penalties.shape != (2,) or p1 > p2 or float(weights.max()) * p2 > _LARGEST:
        raise StereolineError(f"p1 and p2 cannot be {p1} and {p2}; give p1 <= p2, and weight x p2 up to {_LARGEST:g}")
    if not isinstance(iterations, int | np.integer) or not 1 <= iterations <= MAX_ITERATIONS:
        raise StereolineError(f"iterations cannot be {iterations!r}; give a whole number from 1 to {MAX_ITERATIONS}")
    costs, offset = _above_least(costs)
    dtype, spec = costs.dtype.type, CostSpec(height, width, range(labels), CostUnits(1))
    try:
        workspace = new_workspace(0 if uses_card(device) else None)
        workspace.threads = checked_threads(threads)
        with workspace.serving(None):
            held = workspace.run(stored_costs, costs, spec, dtype)
            found = workspace.run(dual_mm, held, EdgeWeights(weights, p1, p2), 2 * operator.index(iterations), dtype)
            winners = np.asarray(found.winners.label).astype(np.int64)
    except DeviceError as error:
        raise StereolineError(str(error)) from None
    steps = iterations_from(found.energies + offset, found.bounds + offset)
    return Solution(winners, steps[-1].energy, steps[-1].bound, steps[-1].gap, steps)
