"""MC-CNN as `cost` methods."""

from typing import Any

import numpy as np

from stereoline.kernels.cpu.costs import stored_costs
from stereoline.kernels.types import ConstantPenalties, Costs, CostUnits, Views
from stereoline.kernels.workspace import Workspace
from stereoline.networks.architectures import MC_CNN_ACCURATE, MC_CNN_FAST
from stereoline.stages.cost import CostMethod
from stereoline.stages.learned import Learned
from stereoline.stages.method import Pair, register


class McCnnCost(Learned, CostMethod):
    is_dear, usual_form = True, "float32"

    def units(self) -> CostUnits:
        return CostUnits(1.0, 128.0)

    def volume(self, pair: Pair, workspace: Workspace, dtype: type) -> Any:
        from stereoline.networks.building import trained_network
        from stereoline.networks.cost_volume import cost_volume
        from stereoline.networks.running import device_of

        network, views = trained_network(self.weights, device_of(workspace)), Views(*map(np.asarray, pair.views))
        return cost_volume(network, views, self.spec(pair), dtype, workspace.threads)

    def costs(self, pair: Pair, workspace: Workspace, dtype: type) -> Costs:
        return workspace.run(stored_costs, self.volume(pair, workspace, dtype), self.spec(pair), dtype)


@register
class McCnnFast(McCnnCost):
    method = MC_CNN_FAST

    def usual_penalties(self) -> ConstantPenalties:
        return ConstantPenalties(0.19, 0.8)


@register
class McCnnAccurate(McCnnCost):
    method = MC_CNN_ACCURATE

    def usual_penalties(self) -> ConstantPenalties:
        return ConstantPenalties(0.5, 4.0)
