"""Cross-based aggregation, as an option of the stages that make a volume."""

from typing import Annotated

import numpy as np
from pydantic import Field

from stereoline.intensities import standardised
from stereoline.kernels.cpu.crosses import aggregate
from stereoline.kernels.types import Floats
from stereoline.kernels.workspace import Workspace
from stereoline.stages.method import Method, Pair


class Aggregating(Method):
    aggregations: Annotated[int, Field(ge=0, le=64)] = 0
    arm: Annotated[int, Field(ge=2, le=64)] = 5
    arm_tau: Annotated[float, Field(ge=0, le=1e6)] = 0.13

    def aggregating_bytes(self, labels: int) -> int:
        """For each pixel."""
        return 12 * labels if self.aggregations else 0

    def aggregated(self, volume: Floats, pair: Pair, workspace: Workspace) -> Floats:
        """The volume itself, changed."""
        left, right, left_void, right_void = map(np.asarray, pair.views)
        images = standardised(left, left_void), standardised(right, right_void)
        aggregate(workspace.host, volume, images, pair.disparities[0], self.arm, self.arm_tau, self.aggregations)
        return volume
