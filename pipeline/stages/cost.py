"""The `cost` stage: how badly each left pixel matches at each disparity."""

import re
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Annotated, ClassVar, TypeAlias

import numpy as np
from pydantic import BeforeValidator

from stereoline.cache import Stored, Writer
from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.costs import cost_rows, stored_costs
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.cpu.zncc import zncc_costs
from stereoline.kernels.types import ZNCC_UNITS, ConstantPenalties, Costs, CostSpec, CostUnits, Maps
from stereoline.kernels.workspace import Workspace
from stereoline.stages.method import VOLUME_AXES, Job, Method, Pair, register
from stereoline.stages.volumes import describe_volume, unrefined_maps

# Gives the costs for paths of a type. They need not be stored: `sgm` can compute them as it goes.
CostProduct: TypeAlias = Callable[[Workspace, type], Costs]

_STORED_BAND_CELLS = 1 << 21


def _window_size(window: str) -> tuple[int, int]:
    width, height = map(int, window.split("x"))
    return width, height


def _check_window(window: object) -> object:
    if not re.fullmatch(r"([3579]|11)x([3579]|11)", str(window)):
        raise ValueError("a window is WIDTHxHEIGHT, each odd and from 3 to 11, as in 9x7")
    return window


Window = Annotated[str, BeforeValidator(_check_window)]


class CostMethod(Method):
    stage = "cost"
    arrays = ("volume",)
    dtype: ClassVar[type]

    @abstractmethod
    def units(self) -> CostUnits: ...

    @abstractmethod
    def usual_penalties(self) -> ConstantPenalties:
        """The defaults for this cost, in its units."""

    @abstractmethod
    def costs(self, pair: Pair, workspace: Workspace, dtype: type) -> Costs: ...

    def run(self, job: Job, entry: Writer | None) -> CostProduct:
        product = partial(self.costs, job.pair)
        if entry:
            costs = product(job.workspace, self.dtype)
            height, width, labels = costs.spec.shape
            describe_volume(entry, costs.spec)
            append = entry.begin("volume", costs.spec.shape, self.dtype, VOLUME_AXES)
            rows = max(_STORED_BAND_CELLS // (width * labels), job.workspace.threads)
            for top in range(0, height, rows):
                append(job.workspace.run(cost_rows, costs, range(top, min(top + rows, height)), self.dtype))
        return product

    def restore(self, pair: Pair, stored: Stored) -> CostProduct:
        height, width = pair.views.left.shape
        spec = CostSpec(height, width, pair.disparities, self.units())
        return lambda workspace, dtype: workspace.run(stored_costs, stored.arrays["volume"], spec, dtype)

    def bytes_per_pixel(self, labels: int) -> int:
        return labels * np.dtype(self.dtype).itemsize

    def maps(self, product: CostProduct, pair: Pair, workspace: Workspace) -> Maps:
        # Without penalties, SGM picks each pixel's cheapest label.
        costs = product(workspace, self.dtype)
        winners = workspace.run(semi_global_match, costs, ConstantPenalties(0, 0), 4, self.dtype)
        return unrefined_maps(winners, pair, workspace)


@register
class Census(CostMethod):
    method, dtype = "census", np.uint8

    window: Window = "9x5"
    sparse: bool = True
    smooth: bool = True

    def _offsets(self) -> list[tuple[int, int]]:
        return census_offsets(_window_size(self.window), self.sparse)

    def units(self) -> CostUnits:
        return CostUnits(len(self._offsets()))

    def usual_penalties(self) -> ConstantPenalties:
        bits = self.units().largest
        return ConstantPenalties(round(bits * 0.5), round(bits * 1.6))

    def costs(self, pair: Pair, workspace: Workspace, dtype: type) -> Costs:
        return workspace.run(census_costs, *pair, self._offsets(), self.smooth)


@register
class Zncc(CostMethod):
    method, dtype = "zncc", np.float32

    window: Window = "5x5"

    def units(self) -> CostUnits:
        return ZNCC_UNITS

    def usual_penalties(self) -> ConstantPenalties:
        return ConstantPenalties(0.2, 0.9)

    def costs(self, pair: Pair, workspace: Workspace, dtype: type) -> Costs:
        return workspace.run(zncc_costs, *pair, _window_size(self.window), dtype)
