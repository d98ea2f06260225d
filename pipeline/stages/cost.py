"""The `cost` stage: how badly each left pixel matches at each disparity."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator

from stereoline.cache import Stored, Writer
from stereoline.errors import StereolineError
from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.costs import cost_rows, stored_costs
from stereoline.kernels.cpu.tiling import even_part
from stereoline.kernels.cpu.zncc import zncc_costs
from stereoline.kernels.types import ZNCC_UNITS, Array, ConstantPenalties, Costs, CostSpec, CostUnits, Maps, strided
from stereoline.kernels.workspace import Workspace
from stereoline.stages.aggregation import Aggregating
from stereoline.stages.method import VOLUME_AXES, Job, Method, Pair, register
from stereoline.stages.volumes import cheapest_labels, describe_volume, unrefined_maps
from stereoline.tensors import on_host

# Gives the costs for paths of a type. They need not be stored: `sgm` can compute them as it goes.
type CostProduct = Callable[[Workspace, type], Costs]

_BAND_CELLS, _CHUNK_SIDE = 1 << 23, 32
_CODE_BYTES = 48  # for each pixel: census codes, or ZNCC's moments, along the rows and down the columns


def _window_size(window: str) -> tuple[int, int]:
    width, height = map(int, window.split("x"))
    return width, height


def _check_window(window: object) -> object:
    if not re.fullmatch(r"([3579]|11)x([3579]|11)", str(window)):
        raise ValueError("a window is WIDTHxHEIGHT, each odd and from 3 to 11, as in 9x7")
    return window


Window = Annotated[str, BeforeValidator(_check_window)]


Form = Literal["byte", "float32"]
FORMS = {"byte": np.uint8, "float32": np.float32}


def _chunk_shape(spec: CostSpec) -> tuple[int, int, int]:
    """Tiles with all labels, so that training reads a crop without the rest."""
    height, width, labels = spec.shape
    rows = min(_CHUNK_SIDE, max(_BAND_CELLS // (width * labels), 1))
    return even_part(height, rows), even_part(width, 2 * _CHUNK_SIDE), labels


def _bands(workspace: Workspace, costs: Costs, dtype: type) -> Iterator[tuple[int, Array]]:
    height, rows = costs.spec.height, _chunk_shape(costs.spec)[0]
    for top in range(0, height, rows):
        yield top, workspace.run(cost_rows, costs, range(top, min(top + rows, height)), dtype)


def whole_volume(workspace: Workspace, costs: Costs, dtype: type) -> Array:
    volume: Array = np.empty(costs.spec.shape, dtype)
    for top, band in _bands(workspace, costs, dtype):
        volume[top : top + len(band)] = band
    return volume


class ContrastRule(NamedTuple):
    p1: float
    p2: float
    alpha: float
    beta: float


class CostMethod(Aggregating):
    stage = "cost"
    arrays = ("volume",)
    usual_form: ClassVar[Form] = "byte"  # of SGM
    trains_as: ClassVar[Form] = "byte"  # of the volumes that penalties are trained on
    stride: ClassVar[int] = 1

    form: Form = "byte"

    @property
    def dtype(self) -> type:
        return FORMS[self.form]

    @abstractmethod
    def units(self) -> CostUnits: ...

    @abstractmethod
    def usual_penalties(self) -> ConstantPenalties:
        """The defaults for this cost, in its units."""

    @abstractmethod
    def usual_contrast(self) -> ContrastRule:
        """Likewise, for `crf`."""

    @abstractmethod
    def costs(self, pair: Pair, workspace: Workspace, dtype: type) -> Costs:
        """Before any aggregation."""

    def volume(self, pair: Pair, workspace: Workspace, dtype: type) -> Any:
        """`costs`, written out."""
        return whole_volume(workspace, self.costs(pair, workspace, dtype), dtype)

    def spec(self, pair: Pair) -> CostSpec:
        return CostSpec(*strided(pair.views.left.shape, self.stride), pair.disparities, self.units(), self.stride)

    def require_every_pixel(self, user: str) -> None:
        if self.stride > 1:
            raise StereolineError(
                f"{user} needs a cost for every pixel, which {self.method} does not give; "
                "use another preset, or penalty.method=fixed and no aggregation"
            )

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        if self.aggregations:
            self.require_every_pixel("aggregation")
        return self

    def identity(self) -> dict[str, Any]:
        """What penalties are trained for."""
        unused = set() if self.aggregations else {"arm", "arm_tau"}
        return {"method": self.method, **self.model_dump(mode="json", exclude={"form", *unused})}

    def difference_from(self, identity: Mapping[str, Any]) -> str | None:
        """In words. A parameter that `identity` does not know has its default there."""
        for key, own in self.identity().items():
            other = identity.get(key, getattr(type(self).model_fields.get(key), "default", None))
            if other != own:
                return "other cost.weights" if key == "weights" else f"cost.{key}={other}, not {own}"
        return None

    def held(self, volume: Any, pair: Pair) -> CostProduct:
        return lambda workspace, dtype: workspace.run(stored_costs, volume, self.spec(pair), dtype)

    def _product(self, pair: Pair, workspace: Workspace) -> CostProduct:
        if self.aggregations:
            volume = self.aggregated(on_host(self.volume(pair, workspace, np.float32)), pair, workspace)
            return self.held(self.units().quantised(volume, self.dtype), pair)
        is_rounded = self.form == "byte" and self.units().byte_scale != 1  # even for paths of floats
        if self.is_dear or is_rounded:
            return self.held(self.volume(pair, workspace, self.dtype), pair)
        return partial(self.costs, pair)

    def run(self, job: Job, entry: Writer | None) -> CostProduct:
        product = self._product(job.pair, job.workspace)
        if entry:
            costs = product(job.workspace, self.dtype)
            describe_volume(entry, costs.spec)
            append = entry.begin("volume", costs.spec.shape, self.dtype, VOLUME_AXES, _chunk_shape(costs.spec))
            for _, band in _bands(job.workspace, costs, self.dtype):
                append(band)
        return product

    def restore(self, pair: Pair, stored: Stored) -> CostProduct:
        return self.held(stored.arrays["volume"], pair)

    def bytes_per_pixel(self, labels: int) -> int:
        return -(-labels * np.dtype(self.dtype).itemsize // self.stride**2)

    def working_bytes(self, shape: tuple[int, int], labels: int, is_cached: bool, band_bytes: int) -> float:
        is_held = is_cached or self.is_dear or (self.form == "byte" and self.units().byte_scale != 1)
        volumes = self.bytes_per_pixel(labels) * is_held + self.aggregating_bytes(labels)
        return math.prod(shape) * (_CODE_BYTES + volumes)

    def maps(self, product: CostProduct, pair: Pair, workspace: Workspace) -> Maps:
        return unrefined_maps(cheapest_labels(workspace, product(workspace, self.dtype), self.dtype), pair, workspace)


class VolumeCost(CostMethod):
    """Costs from 0 to 1 that are made whole, and not inside the regulariser."""

    is_dear, usual_form = True, "float32"

    def units(self) -> CostUnits:
        return CostUnits(1.0, 128.0)

    @abstractmethod
    def volume(self, pair: Pair, workspace: Workspace, dtype: type) -> Any: ...

    def costs(self, pair: Pair, workspace: Workspace, dtype: type) -> Costs:
        return workspace.run(stored_costs, self.volume(pair, workspace, dtype), self.spec(pair), dtype)


def cost_before(earlier: Mapping[str, Method], dense_for: str | None = None) -> CostMethod:
    """`dense_for` names what needs a cost for every pixel."""
    cost = earlier.get("cost")
    if cost is None:
        raise StereolineError("a penalty is in the units of a cost; put a cost step before it")
    if not isinstance(cost, CostMethod):
        raise StereolineError(
            f"{cost.method} makes features for hourglass, not costs for sgm or crf; "
            f"use the preset {cost.method} with its own stages, or another cost"
        )
    if dense_for:
        cost.require_every_pixel(dense_for)
    return cost


@register
class Census(CostMethod):
    method = "census"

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

    def usual_contrast(self) -> ContrastRule:
        bits = self.units().largest
        return ContrastRule(bits * 0.25, bits * 1.4, 7, 0.9)

    def costs(self, pair: Pair, workspace: Workspace, dtype: type) -> Costs:
        return workspace.run(census_costs, pair.views, pair.disparities, self._offsets(), self.smooth, self.stride)


@register
class GridCensus(Census):
    """The census costs of every second pixel of every second row, at every disparity."""

    method, stride = "grid-census", 2

    window: Window = "9x3"  # its code fits two bytes

    def usual_penalties(self) -> ConstantPenalties:
        """A low P2 keeps thin things, which have half as many pixels to pay for it."""
        bits = self.units().largest
        return ConstantPenalties(round(bits * 0.4), bits)


@register
class Zncc(CostMethod):
    method = "zncc"

    form: Form = "float32"
    window: Window = "5x5"

    def units(self) -> CostUnits:
        return ZNCC_UNITS

    def usual_penalties(self) -> ConstantPenalties:
        return ConstantPenalties(0.2, 0.9)

    def usual_contrast(self) -> ContrastRule:
        return ContrastRule(0.2, 2, 40, 0.9)

    def costs(self, pair: Pair, workspace: Workspace, dtype: type) -> Costs:
        return workspace.run(zncc_costs, pair.views, pair.disparities, _window_size(self.window), dtype)
