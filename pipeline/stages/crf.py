"""The `crf` stage: a 4-connected CRF, solved by Shekhovtsov et al.'s Dual MM."""

import math
from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PrivateAttr

from stereoline.cache import Stored, Writer
from stereoline.errors import StereolineError
from stereoline.kernels.cpu.dual_mm import dual_mm
from stereoline.kernels.types import Array, ConstantPenalties, EdgeWeights, Winners, strided
from stereoline.stages.cost import cost_before
from stereoline.stages.edge_weights import Contrast, Weighting
from stereoline.stages.method import VOLUME_AXES, Iteration, Job, Method, Pair, register
from stereoline.stages.penalty import Fixed, HandSetPenalties
from stereoline.stages.regulariser import Regularised, Regulariser
from stereoline.stages.volumes import describe_volume

MAX_ITERATIONS = 1000


def iterations_from(energies: Array, bounds: Array) -> tuple[Iteration, ...]:
    return tuple(map(Iteration, energies.tolist(), bounds.tolist(), strict=True))


@register
class DualMm(Regulariser):
    stage, method = "crf", "dual-mm"
    arrays, brings = (*Winners._fields, *Iteration._fields), ("penalty", Contrast.method)

    iterations: Annotated[int, Field(ge=1, le=MAX_ITERATIONS)] = 5

    _cost_type: type = PrivateAttr(np.float32)

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        penalty = earlier["penalty"]
        if not isinstance(penalty, Fixed | Weighting):
            raise StereolineError(
                f"crf needs one weight for each edge, which {penalty.method} does not give; "
                "set penalty.method to contrast, pairwise-cnn or fixed"
            )
        if isinstance(penalty, HandSetPenalties):
            penalty.require_order("crf")
        fitted = self.model_copy()
        fitted._cost_type, fitted._stride = cost_before(earlier).dtype, cost_before(earlier).stride
        return fitted

    def solve(self, job: Job, entry: Writer | None) -> Regularised:
        costs, edges = job.inputs["cost"](job.workspace, self._cost_type), job.inputs["penalty"]
        if isinstance(edges, ConstantPenalties):
            edges = EdgeWeights(np.ones((2, *costs.spec.shape[:2]), np.float32), *edges)
        found = job.workspace.run(dual_mm, costs, edges, 2 * self.iterations, self._cost_type, entry is not None)
        if entry:
            describe_volume(entry, costs.spec)
            entry.put({"volume": found.volume}, VOLUME_AXES)
            entry.put({"energy": found.energies, "bound": found.bounds}, ("iteration",))
        return Regularised(found.winners, iterations_from(found.energies, found.bounds))

    def restore(self, pair: Pair, stored: Stored) -> Regularised:
        *winners, energies, bounds = (stored.arrays[name] for name in self.arrays)
        return Regularised(Winners(*winners), iterations_from(energies, bounds))

    def working_bytes(self, shape: tuple[int, int], labels: int, is_cached: bool, band_bytes: int) -> float:
        return math.prod(strided(shape, self._stride)) * (
            labels * (7 + np.dtype(self._cost_type).itemsize + 4 * is_cached) + 40
        )

    def bytes_per_pixel(self, labels: int) -> int:
        return 4 * (labels + len(Winners._fields)) // self._stride**2
