"""The hybrid CNN-CRF's networks, as a `cost` and a `penalty` method."""

from typing import Any

import numpy as np

from stereoline.kernels.types import ConstantPenalties
from stereoline.networks.architectures import PAIRWISE_CNN, UNARY_CNN
from stereoline.stages.cost import ContrastRule, Form
from stereoline.stages.edge_weights import Weighting
from stereoline.stages.learned import LearnedCost, LearnedForCost
from stereoline.stages.method import Job, register


@register
class UnaryCost(LearnedCost):
    method, trains_as = UNARY_CNN, "float32"  # bytes would lose the small probabilities of blank regions

    form: Form = "float32"

    def usual_penalties(self) -> ConstantPenalties:
        return ConstantPenalties(1.1, 3.4)

    def usual_contrast(self) -> ContrastRule:
        return ContrastRule(0.2, 3.2, 40, 0.9)


@register
class PairwiseWeights(LearnedForCost, Weighting):
    method = PAIRWISE_CNN

    def remedy(self) -> str:
        return "set penalty.method=contrast; for unary-cnn, 'stereoline train pairwise-cnn' can start from that"

    def constants(self) -> ConstantPenalties:
        return ConstantPenalties(*self.weights.tensors["penalties"].tolist())

    def edge_weights(self, job: Job) -> Any:
        from stereoline.networks.cnn_crf import learned_weights

        whole, window = job.pair.context
        image, void = whole.images(self.reads_colour)[0], np.asarray(whole.views.left_void)
        return learned_weights(self.network(job.workspace), image, void, job.workspace.threads, window)
