"""SWNet: its extractor as a `cost`, whose product is the two views' features, and its 3D network as `hourglass`."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, PrivateAttr

from stereoline.cache import Stored, Writer
from stereoline.errors import StereolineError
from stereoline.kernels.types import Floats, Maps, Winners
from stereoline.kernels.workspace import Workspace
from stereoline.networks.architectures import SWNET, SwNetShape
from stereoline.stages.learned import Learned
from stereoline.stages.method import VOLUME_AXES, Job, Method, Pair, register
from stereoline.stages.regulariser import Regularised, Regulariser
from stereoline.tensors import on_host


class Features(NamedTuple):
    """H x W x C each, of the image padded at the top and the right."""

    left: Any
    right: Any


@register
class SwNetFeatures(Learned):
    stage, method = "cost", SWNET
    arrays, is_dear = Features._fields, True

    def run(self, job: Job, entry: Writer | None) -> Features:
        from stereoline.networks.swnet.inference import features_of

        whole, window = job.pair.context
        images, voids = whole.images(self.reads_colour), [np.asarray(void) for void in whole.views[2:]]
        features = Features(*features_of(self.network(job.workspace), images, voids, window, job.workspace.threads))
        if entry:
            entry.describe(image_scale=1 / self.weights.architecture.feature_scale)
            entry.put(
                {name: np.asarray(on_host(view)) for name, view in features._asdict().items()}, ("y", "x", "channel")
            )
        return features

    def restore(self, pair: Pair, stored: Stored) -> Features:
        return Features(**stored.arrays)

    def working_bytes(self, shape: tuple[int, int], labels: int, is_cached: bool, band_bytes: int) -> float:
        network: SwNetShape = self.weights.architecture
        return math.prod(shape) * network.channels(640) * 4 / network.scale**2

    def bytes_per_pixel(self, labels: int) -> int:
        shape = self.weights.architecture
        return int(-(-8 * shape.feature_channels // shape.feature_scale**2))


def _as_winners(labels: Floats, confidence: Floats) -> Winners:
    """Costs in the shape of a V, from which `refine` gets both maps back."""
    nearest, best = np.rint(labels), 1 - confidence
    offset = labels - nearest
    level = best + 1 - abs(offset)
    return Winners(nearest.astype(np.uint16), best, level + offset, level - offset, np.ones_like(best))


def fraction_of(below: Floats, above: Floats) -> Floats:
    """What such winners add to their labels."""
    return (below - above) / np.float32(2)


@register
class Hourglass(Regulariser):
    stage, method = "hourglass", "hourglass"
    needs, arrays, is_dear = ("cost",), Winners._fields, True
    brings, own_fit = ("cost", SWNET), "equiangular"

    window: Annotated[int, Field(ge=0, le=64)] = 8

    _cost: SwNetFeatures = PrivateAttr()

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        if not isinstance(cost := earlier["cost"], SwNetFeatures):
            raise StereolineError(f"hourglass needs the features of swnet, not {cost.method}'s costs; use sgm or crf")
        fitted = self.model_copy()
        fitted._cost = cost
        return fitted

    def solve(self, job: Job, entry: Writer | None) -> Regularised:
        from stereoline.networks.swnet.inference import regress

        network, (views, disparities) = self._cost.network(job.workspace), job.pair[:2]
        found = regress(network, job.inputs["cost"], views.left.shape, disparities, self.window, job.workspace.threads)
        if entry:
            entry.describe(image_scale=1 / network.architecture.volume_scale, first_disparity=found.first_disparity)
            entry.put({"volume": found.volume}, VOLUME_AXES)
        return Regularised(_as_winners(found.labels, found.confidence))

    def bytes_per_pixel(self, labels: int) -> int:
        return int(4 * (len(Winners._fields) + labels // self._cost.weights.architecture.volume_scale**3 + 1))

    def working_bytes(self, shape: tuple[int, int], labels: int, is_cached: bool, band_bytes: int) -> float:
        network: SwNetShape = self._cost.weights.architecture
        return math.prod(shape) * (18 * network.feature_channels * (labels + 16) / network.volume_scale**3 + 60)

    def maps(self, product: Regularised, pair: Pair, workspace: Workspace) -> Maps:
        maps, winners = super().maps(product, pair, workspace), product.winners
        return maps._replace(disparity=np.asarray(maps.disparity) + fraction_of(winners.below, winners.above))
