"""The `refine` stage: from winning labels to a dense sub-pixel map, with a confidence and a status."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from stereoline.cache import Stored, Writer
from stereoline.kernels.cpu.refine import refine
from stereoline.kernels.types import Maps, Refinement
from stereoline.kernels.workspace import Workspace
from stereoline.stages.method import MAP_AXES, REGULARISER, Job, Method, Pair, register
from stereoline.stages.regulariser import Regulariser

Labels = Annotated[int, Field(ge=0, le=1 << 14)]


@register
class Standard(Method):
    stage, method = "refine", "standard"
    needs = (REGULARISER,)
    arrays = Maps._fields
    least_confidence: ClassVar[float] = 0.05  # that `depth` takes by default

    subpixel: Literal["equiangular", "parabola", "none"] = "equiangular"
    check: bool = True
    check_tolerance: Labels = 1
    speckle_size: Annotated[int, Field(ge=0, le=1 << 30)] = 100
    speckle_step: Labels = 2
    fill: bool = True
    median: Literal[1, 3, 5] = 5
    rays: Literal[4, 16] = 4
    bilateral: Annotated[float, Field(ge=0, le=32)] = 0.0
    bilateral_step: Annotated[float, Field(ge=1e-3, le=1e6)] = 2.0

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        regulariser = earlier[REGULARISER]
        assert isinstance(regulariser, Regulariser)
        if regulariser.own_fit and self.subpixel != "none":
            return self.model_copy(update={"subpixel": regulariser.own_fit})
        return self

    def refinement(self) -> Refinement:
        return Refinement(*(getattr(self, name) for name in Refinement._fields))

    def standard_maps(self, job: Job, how: Refinement) -> Maps:
        return job.workspace.run(refine, job.inputs[REGULARISER].winners, job.pair.views, job.pair.disparities, how)

    def finished_maps(self, job: Job) -> Maps:
        return self.standard_maps(job, self.refinement())

    def run(self, job: Job, entry: Writer | None) -> Maps:
        maps = self.finished_maps(job)
        if entry:
            entry.put(maps._asdict(), MAP_AXES)
        return maps

    def restore(self, pair: Pair, stored: Stored) -> Maps:
        return Maps(**stored.arrays)

    def bytes_per_pixel(self, labels: int) -> int:
        return 9

    def working_bytes(self, shape: tuple[int, int], labels: int, is_cached: bool, band_bytes: int) -> float:
        return 36 * math.prod(shape)

    def maps(self, product: Maps, pair: Pair, workspace: Workspace) -> Maps:
        return product
