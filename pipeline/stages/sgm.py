"""The `sgm` stage: Hirschmüller's semi-global matching."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np

from stereoline.cache import Stored, Writer
from stereoline.errors import StereolineError
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.types import Maps, Winners, total_type
from stereoline.kernels.workspace import Workspace
from stereoline.stages.cost import CostMethod
from stereoline.stages.method import MAP_AXES, VOLUME_AXES, Job, Method, Pair, register
from stereoline.stages.penalty import HandSetPenalties
from stereoline.stages.volumes import describe_volume, unrefined_maps


@register
class Sgm(Method):
    stage, method = "sgm", "sgm"
    needs = ("cost", "penalty")
    arrays = Winners._fields

    paths: Literal[4, 8] = 4
    form: Literal["byte", "float32"] = "byte"

    def _dtype(self) -> type:
        return np.uint8 if self.form == "byte" else np.float32

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        cost, penalty = earlier["cost"], earlier["penalty"]
        if self.form == "byte" and isinstance(cost, CostMethod) and isinstance(penalty, HandSetPenalties):
            largest, limit = max(penalty.constants()), cost.units().byte_limit()
            if largest > limit:
                raise StereolineError(
                    f"a penalty of {largest:g} would overflow SGM's bytes, which hold up to {limit:g} with this cost; "
                    "lower it, or set sgm.form=float32"
                )
        return self

    def run(self, job: Job, entry: Writer | None) -> Winners:
        dtype = self._dtype()
        costs, take_totals = job.inputs["cost"](job.workspace, dtype), None
        if entry:
            describe_volume(entry, costs.spec)
            take_totals = entry.begin("volume", costs.spec.shape, total_type(dtype), VOLUME_AXES)
        winners = job.workspace.run(semi_global_match, costs, job.inputs["penalty"], self.paths, dtype, take_totals)
        if entry:
            entry.put(winners._asdict(), MAP_AXES)
        return winners

    def restore(self, pair: Pair, stored: Stored) -> Winners:
        return Winners(**stored.arrays)

    def bytes_per_pixel(self, labels: int) -> int:
        return (labels + len(Winners._fields)) * np.dtype(total_type(self._dtype())).itemsize

    def maps(self, product: Winners, pair: Pair, workspace: Workspace) -> Maps:
        return unrefined_maps(product, pair, workspace)
