"""The `penalty` methods that weigh each edge of the grid: made for `crf`, and taken by `sgm` too."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from stereoline.cache import Stored, Writer
from stereoline.intensities import in_unit_range
from stereoline.kernels.types import Array, Bytes, ConstantPenalties, EdgeWeights, Floats, PenaltyMaps, Window
from stereoline.stages.cost import cost_before
from stereoline.stages.method import MAP_AXES, Job, Method, Pair, register
from stereoline.stages.penalty import HandSetPenalties
from stereoline.tensors import on_host

_BLUR, _LEAST_WEIGHT = 0.7, 1e-6


class Weighting(Method):
    stage = "penalty"
    arrays = ("weights",)

    @abstractmethod
    def constants(self) -> ConstantPenalties: ...

    @abstractmethod
    def edge_weights(self, job: Job) -> Any: ...

    def run(self, job: Job, entry: Writer | None) -> EdgeWeights:
        edges = EdgeWeights(self.edge_weights(job), *self.constants())
        if entry:
            entry.describe(p1=edges.p1, p2=edges.p2)
            entry.put({"weights": on_host(edges.weights)}, ("direction", *MAP_AXES))
        return edges

    def restore(self, pair: Pair, stored: Stored) -> EdgeWeights:
        return EdgeWeights(stored.arrays["weights"], *self.constants())

    def working_bytes(self, shape: tuple[int, int], labels: int, is_cached: bool, band_bytes: int) -> float:
        return 160 * math.prod(shape)  # as the maps of SGM

    def bytes_per_pixel(self, labels: int) -> int:
        return 8


def as_maps(edges: EdgeWeights) -> PenaltyMaps:
    """The same prices, for SGM's four paths."""
    right, down = on_host(edges.weights)
    leaving = np.stack([right, np.roll(right, 1, 1), down, np.roll(down, 1, 0)])
    return PenaltyMaps(np.moveaxis(leaving[:, None] * np.array(edges[1:], np.float32).repeat(2)[:, None, None], 1, 3))


def contrast_weights(image: Array, void: Bytes, alpha: float, beta: float, window: Window = np.s_[:, :]) -> Floats:
    import cv2

    blurred = cv2.GaussianBlur(in_unit_range(image, void)[window], (0, 0), _BLUR)
    steps = np.stack([np.diff(blurred, axis=1, append=blurred[:, -1:]), np.diff(blurred, axis=0, append=blurred[-1:])])
    weights: Floats = np.exp(np.maximum(-alpha * abs(steps) ** beta, np.float32(np.log(_LEAST_WEIGHT))))
    return weights


@register
class Contrast(HandSetPenalties, Weighting):
    """An edge is weak where the left image changes: exp(-alpha |step|^beta)."""

    method, context_bytes = "contrast", 12

    alpha: Annotated[float, Field(ge=0, le=1e6)] | None = None
    beta: Annotated[float, Field(gt=0, le=16)] | None = None

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        usual = cost_before(earlier, self.method).usual_contrast()._asdict()
        return self.model_copy(update={key: float(usual[key]) for key, value in self if value is None})

    def edge_weights(self, job: Job) -> Floats:
        assert self.alpha is not None and self.beta is not None
        (views, *_), window = job.pair.context
        return contrast_weights(np.asarray(views.left), np.asarray(views.left_void), self.alpha, self.beta, window)
