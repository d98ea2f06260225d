"""The `sgm` stage: Hirschmüller's semi-global matching."""

from collections.abc import Callable, Mapping
from typing import Literal, Self

import numpy as np

from stereoline.cache import Writer
from stereoline.errors import StereolineError
from stereoline.kernels.cpu.costs import stored_costs
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.types import Array, Costs, EdgeWeights, Winners, strided, total_type
from stereoline.stages.aggregation import Aggregating
from stereoline.stages.cost import FORMS, Form, cost_before
from stereoline.stages.edge_weights import Weighting, as_maps
from stereoline.stages.method import VOLUME_AXES, Job, Method, register
from stereoline.stages.penalty import Fixed, HandSetPenalties
from stereoline.stages.regulariser import Regularised, Regulariser
from stereoline.stages.sgm_net import LearnedPenalties
from stereoline.stages.volumes import cheapest_labels, describe_volume


@register
class Sgm(Regulariser, Aggregating):
    stage, method = "sgm", "sgm"
    arrays, brings = Winners._fields, ("penalty", Fixed.method)

    paths: Literal[4, 8] = 4
    form: Form | None = None

    @property
    def dtype(self) -> type:
        assert self.form
        return FORMS[self.form]

    def _total_type(self) -> type:
        return np.float32 if self.aggregations else total_type(self.dtype)

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        cost, penalty = cost_before(earlier, "aggregation" if self.aggregations else None), earlier["penalty"]
        if isinstance(penalty, LearnedPenalties | Weighting):
            if self.paths != 4:
                raise StereolineError(f"{penalty.method} has penalties for 4 paths, not {self.paths}; set sgm.paths=4")
            if self.form == "byte":
                raise StereolineError(f"{penalty.method}'s penalties would overflow SGM's bytes; set sgm.form=float32")
            return self.model_copy(update={"form": "float32"})
        form = self.form or cost.usual_form
        if form == "byte" and isinstance(penalty, HandSetPenalties):
            largest, limit = max(penalty.constants()), cost.units().byte_limit()
            if largest > limit:
                raise StereolineError(
                    f"a penalty of {largest:g} would overflow SGM's bytes, which hold up to {limit:g} with this cost; "
                    "lower it, or set sgm.form=float32"
                )
        fitted = self.model_copy(update={"form": form})
        fitted._stride = cost.stride
        return fitted

    def _winners(self, job: Job, costs: Costs, take_totals: Callable[[Array], None] | None) -> Winners:
        penalties = job.inputs["penalty"]
        penalties = as_maps(penalties) if isinstance(penalties, EdgeWeights) else penalties

        def match(take: Callable[[Array], None] | None) -> Winners:
            return job.workspace.run(semi_global_match, costs, penalties, self.paths, self.dtype, take)

        if not self.aggregations:
            return match(take_totals)
        bands: list[Array] = []
        match(lambda band: bands.append(band.astype(np.float32)))
        totals = self.aggregated(np.concatenate(bands), job.pair, job.workspace)
        if take_totals:
            take_totals(totals)
        return cheapest_labels(
            job.workspace, job.workspace.run(stored_costs, totals, costs.spec, np.float32), np.float32
        )

    def solve(self, job: Job, entry: Writer | None) -> Regularised:
        costs, take_totals = job.inputs["cost"](job.workspace, self.dtype), None
        if entry:
            describe_volume(entry, costs.spec)
            take_totals = entry.begin("volume", costs.spec.shape, self._total_type(), VOLUME_AXES)
        return Regularised(self._winners(job, costs, take_totals))

    def working_bytes(self, shape: tuple[int, int], labels: int, is_cached: bool, band_bytes: int) -> float:
        (height, width), size = strided(shape, self._stride), np.dtype(self.dtype).itemsize
        row = (self.paths // 2 - 1) * width * labels * size
        band = min(max(band_bytes, 64 // size * row), (height + 64) * row) + 64 * width * labels * 4 * is_cached
        states = labels * size**2 * self.paths / 32 + self.aggregating_bytes(labels)
        return band + height * width * (states + 10 * size)

    def bytes_per_pixel(self, labels: int) -> int:
        return -(-(labels + len(Winners._fields)) * np.dtype(self._total_type()).itemsize // self._stride**2)
