"""What the methods that run a network share: their weights."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, PlainSerializer

from stereoline.errors import StereolineError
from stereoline.kernels.workspace import Workspace
from stereoline.networks.weights import Weights, read_weights, shipped_weights
from stereoline.stages.cost import VolumeCost, cost_before
from stereoline.stages.method import Method, Pair


def as_weights(given: object) -> Weights:
    return given if isinstance(given, Weights) else read_weights(Path(os.path.expanduser(str(given))))


class Learned(Method):
    context_bytes, needs_torch = 16, True

    # Read once, and keyed by content: a file that changes later cannot be credited with these results.
    weights: Annotated[Any, BeforeValidator(as_weights), PlainSerializer(lambda found: found and found.digest)] = None

    @property
    def reads_colour(self) -> bool:
        return bool(self.weights.architecture.image_channels > 1)

    def network(self, workspace: Workspace) -> Any:
        from stereoline.networks.building import trained_network
        from stereoline.networks.running import device_of

        return trained_network(self.weights, device_of(workspace))

    def misfit(self, weights: Weights, earlier: Mapping[str, Method]) -> str | None:
        """Why those weights cannot serve, as the end of a sentence about them."""
        return None if weights.method == self.method else f"are for {weights.method}, not {self.method}"

    def shipped(self, earlier: Mapping[str, Method]) -> list[Weights]:
        return shipped_weights(self.method)

    def remedy(self) -> str:
        return f"run 'stereoline train {self.method}' with these settings, and use its result"

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        remedy = self.remedy()
        if self.weights:
            if reason := self.misfit(self.weights, earlier):
                raise StereolineError(f"the weights {self.weights!r} {reason}; {remedy}")
            return self
        shipped = self.shipped(earlier)
        for weights in shipped:
            if not self.misfit(weights, earlier):
                return self.model_copy(update={"weights": weights})
        if not shipped:
            raise StereolineError(f"no weights ship for {self.method}; {remedy}")
        raise StereolineError(f"the shipped weights of {self.method} {self.misfit(shipped[0], earlier)}; {remedy}")


class LearnedCost(Learned, VolumeCost):
    def volume(self, pair: Pair, workspace: Workspace, dtype: type) -> Any:
        from stereoline.networks.cost_volume import cost_volume

        whole, window = pair.context
        images, voids = whole.images(self.reads_colour), [np.asarray(void) for void in whole.views[2:]]
        return cost_volume(self.network(workspace), images, voids, self.spec(pair), dtype, workspace.threads, window)


class LearnedForCost(Learned):
    """Penalties, which fit only the cost that they were trained for."""

    def misfit(self, weights: Weights, earlier: Mapping[str, Method]) -> str | None:
        difference = cost_before(earlier, self.method).difference_from(weights.cost or {})
        return super().misfit(weights, earlier) or (difference and f"were trained for {difference}")
