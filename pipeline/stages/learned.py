"""What the methods that run a network share: their weights."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainSerializer

from stereoline.errors import StereolineError
from stereoline.networks.weights import Weights, read_weights, shipped_weights
from stereoline.stages.method import Method


def _read(given: object) -> Weights:
    return given if isinstance(given, Weights) else read_weights(Path(os.path.expanduser(str(given))))


class Learned(Method):
    # Read once, and keyed by content: a file that changes later cannot be credited with these results.
    weights: Annotated[Any, BeforeValidator(_read), PlainSerializer(lambda found: found and found.digest)] = None

    def misfit(self, weights: Weights, earlier: Mapping[str, Method]) -> str | None:
        """Why those weights cannot serve, as the end of a sentence about them."""
        return None if weights.method == self.method else f"are for {weights.method}, not {self.method}"

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        remedy = f"run 'stereoline train {self.method}' with these settings, and set {self.stage}.weights to its file"
        if self.weights:
            if reason := self.misfit(self.weights, earlier):
                raise StereolineError(f"the weights {self.weights!r} {reason}; {remedy}")
            return self
        shipped = shipped_weights(self.method)
        for weights in shipped:
            if not self.misfit(weights, earlier):
                return self.model_copy(update={"weights": weights})
        if not shipped:
            raise StereolineError(f"no weights ship for {self.method}; {remedy}")
        raise StereolineError(f"the shipped weights of {self.method} {self.misfit(shipped[0], earlier)}; {remedy}")
