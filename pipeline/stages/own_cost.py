"""Costs that users write, outside the package."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from stereoline.errors import StereolineError
from stereoline.intensities import in_unit_range
from stereoline.kernels.types import NEUTRAL_ZNCC, Array, ConstantPenalties, Floats
from stereoline.kernels.workspace import Workspace
from stereoline.stages.cost import ContrastRule, Form, VolumeCost
from stereoline.stages.method import Pair


class OwnCost(VolumeCost):
    """Subclass it, name it in `method`, write `compare`, and decorate it with `register`. Fields become parameters."""

    penalties: ClassVar[tuple[float, float]] = 0.1, 0.8  # the default P1 and P2

    form: Form = "float32"

    @abstractmethod
    def compare(self, left: Floats, right: Floats) -> Array:
        """H x W costs from 0 to 1, of the left grey view and the right one, moved by a disparity to lie on it.

        Both are scaled alike, so that the pair's values run from 0 to 1.
        """

    def usual_penalties(self) -> ConstantPenalties:
        return ConstantPenalties(*self.penalties)

    def usual_contrast(self) -> ContrastRule:
        return ContrastRule(self.penalties[0], 2 * self.penalties[1], 20, 0.9)

    def volume(self, pair: Pair, workspace: Workspace, dtype: type) -> Any:
        whole, window = pair.context
        images, voids = (np.stack([np.asarray(view) for view in part]) for part in (whole.views[:2], whole.views[2:]))
        (left, right), (left_void, right_void) = in_unit_range(images, voids)[:, *window], voids[:, *window]
        volume: Array = np.empty((len(pair.disparities), *left.shape), dtype)
        columns = np.arange(left.shape[1])
        for label, disparity in enumerate(pair.disparities):
            partners = (columns - disparity).clip(0, columns[-1])
            costs = np.asarray(self.compare(left.copy(), right.take(partners, 1)))
            if costs.shape != left.shape or not (costs.min() > -1e-3 and costs.max() < 1 + 1e-3):
                raise StereolineError(
                    f"{self.method} must give H x W costs from 0 to 1, without NaN; correct its compare method"
                )
            is_missing = (partners != columns - disparity) | (left_void | right_void.take(partners, 1) != 0)
            volume[label] = self.units().quantised(np.where(is_missing, NEUTRAL_ZNCC, costs.clip(0, 1)), dtype)
        return np.ascontiguousarray(np.moveaxis(volume, 0, 2))
