"""SGM-Net as `penalty` methods."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import PrivateAttr

from stereoline.cache import Stored, Writer
from stereoline.kernels.types import PenaltyMaps
from stereoline.networks.architectures import SGM_NET, SGM_NET_SIGNED
from stereoline.stages.cost import cost_before
from stereoline.stages.learned import LearnedForCost
from stereoline.stages.method import MAP_AXES, Job, Method, Pair, register


class LearnedPenalties(LearnedForCost):
    stage = "penalty"
    arrays = PenaltyMaps._fields

    _largest_cost: float = PrivateAttr(1.0)

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        fitted = super().fitted_to(earlier).model_copy()
        fitted._largest_cost = cost_before(earlier).units().largest
        return fitted

    def run(self, job: Job, entry: Writer | None) -> PenaltyMaps:
        from stereoline.networks.sgm_net import penalty_maps
        from stereoline.tensors import on_host

        network, ((views, *_), window) = self.network(job.workspace), job.pair.context
        image, void = np.asarray(views.left), np.asarray(views.left_void)
        maps = penalty_maps(network, image, void, self._largest_cost, job.workspace.threads, window)
        if entry:
            entry.put({"maps": on_host(maps)}, ("direction", *MAP_AXES, "penalty"))
        return PenaltyMaps(maps)

    def restore(self, pair: Pair, stored: Stored) -> PenaltyMaps:
        return PenaltyMaps(**stored.arrays)

    def bytes_per_pixel(self, labels: int) -> int:
        return 64


@register
class StandardSgmNet(LearnedPenalties):
    """P1 and P2 for each pixel and direction."""

    method = SGM_NET


@register
class SignedSgmNet(LearnedPenalties):
    """P1 and P2 for each pixel, direction and sign of the step."""

    method = SGM_NET_SIGNED
