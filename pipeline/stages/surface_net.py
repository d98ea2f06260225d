"""SurfaceNet as a `refine` method. It goes on from the standard one, and has its parameters."""

import math
from collections.abc import Mapping
from typing import Literal, Self

from stereoline.kernels.surfaces import Opinions
from stereoline.kernels.types import Maps
from stereoline.networks.architectures import SURFACE_NET
from stereoline.networks.surface_net.inference import fitted_surfaces
from stereoline.networks.surface_net.opinions import opinions_of
from stereoline.networks.weights import Weights, nearest_to
from stereoline.stages.learned import Learned
from stereoline.stages.method import Job, Method, register
from stereoline.stages.refine import Standard


@register
class Surfaces(Learned, Standard):
    method, needs_torch, least_confidence = SURFACE_NET, False, 0.5

    median: Literal[1, 3, 5] = 3

    def shipped(self, earlier: Mapping[str, Method]) -> list[Weights]:
        """Any of them works behind any cost."""
        choices, cost = super().shipped(earlier), {"method": earlier["cost"].method}
        return choices and [nearest_to(cost, choices)]

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        return Standard.fitted_to(super().fitted_to(earlier), earlier)

    def opinions(self, job: Job) -> Opinions:
        return opinions_of(job.workspace, job.pair, self.standard_maps(job, self.refinement()._replace(fill=True)))

    def finished_maps(self, job: Job) -> Maps:
        return fitted_surfaces(job.workspace, self.weights, self.opinions(job), self.refinement().blanked)

    def working_bytes(self, shape: tuple[int, int], labels: int, is_cached: bool, band_bytes: int) -> float:
        features = sum(8 * count / 4**level for level, count in enumerate(self.weights.architecture.channels, 1))
        half_size = min(band_bytes, math.prod(shape) * labels / 8)
        return (
            super().working_bytes(shape, labels, is_cached, band_bytes)
            + half_size
            + (150 + features) * math.prod(shape)
        )
