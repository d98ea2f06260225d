"""The `depth` stage: from the disparities that were measured to distances ahead."""

from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from stereoline.cache import Stored, Writer
from stereoline.kernels.types import Floats
from stereoline.stages.method import MAP_AXES, Job, Method, Pair, register


@register
class Triangulated(Method):
    stage, method = "depth", "triangulate"
    needs, arrays = ("refine",), ("depth",)

    filled: bool = False
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        usual = getattr(earlier["refine"], "least_confidence", 0.0)
        return self if self.confidence is not None else self.model_copy(update={"confidence": usual})

    def run(self, job: Job, entry: Writer | None) -> Floats:
        disparity, confidence, status = map(np.asarray, job.inputs["refine"])
        rig, turn = job.pair.framing[:2]
        assert rig and self.confidence is not None
        depth = rig.intrinsics.depth(turn.sign * disparity)
        if not self.filled:
            depth[(status != 0) | (confidence < self.confidence)] = np.nan
        if entry:
            entry.describe(unit=rig.unit or "")
            entry.put({"depth": depth}, MAP_AXES)
        return depth

    def restore(self, pair: Pair, stored: Stored) -> Floats:
        return stored.arrays["depth"]

    def bytes_per_pixel(self, labels: int) -> int:
        return 4
