"""MC-CNN as `cost` methods."""

from stereoline.kernels.types import ConstantPenalties
from stereoline.networks.architectures import MC_CNN_ACCURATE, MC_CNN_FAST
from stereoline.stages.cost import ContrastRule
from stereoline.stages.learned import LearnedCost
from stereoline.stages.method import register


@register
class McCnnFast(LearnedCost):
    method = MC_CNN_FAST

    def usual_penalties(self) -> ConstantPenalties:
        return ConstantPenalties(0.19, 0.8)

    def usual_contrast(self) -> ContrastRule:
        return ContrastRule(0.1, 0.5, 20, 0.9)


@register
class McCnnAccurate(LearnedCost):
    method = MC_CNN_ACCURATE

    def usual_penalties(self) -> ConstantPenalties:
        return ConstantPenalties(0.5, 4.0)

    def usual_contrast(self) -> ContrastRule:
        return ContrastRule(0.5, 4.0, 20, 0.9)
