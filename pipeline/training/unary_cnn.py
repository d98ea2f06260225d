"""How the Unary-CNN learns on its own: each pixel's softmax over the range should pick the truth."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from stereoline.kernels.types import Array
from stereoline.networks.cnn_crf import UnaryCnn
from stereoline.networks.running import map_pieces
from stereoline.training.examples import Example
from stereoline.training.job import Count, Positive, Side, Strength, TrainingJob
from stereoline.training.loop import DescentSettings, Lesson
from stereoline.training.mc_cnn import cross_entropy
from stereoline.training.strips import Strip, Strips


class StripSettings(DescentSettings):
    rate: Positive = 5e-3
    batch: Count = 6
    crop_height: Side = 12
    crop_width: Side = 96
    augmentation: Strength = 0.7


class StripLesson(Lesson):
    """Its subclasses differ in the loss, and in how they pick labels."""

    favours_edges: bool
    validation_strips: int

    def load(self, unary: UnaryCnn, in_colour: bool, guide_of: Callable[[Example], Array]) -> None:
        job, self._size = self.job, (self.settings.crop_height, self.settings.crop_width)
        self.strips, held_out = (
            Strips(scenes, job.disparities, unary, in_colour, guide_of) for scenes in (job.training, job.validation)
        )
        self.strips.library.fill(job.show)
        rng = np.random.default_rng(job.seed)
        self._validation = [held_out.draw(0, self._size, False, 0, rng) for _ in range(self.validation_strips)]

    def batch(self, step: int, rng: Generator) -> list[Strip]:
        strength = self.settings.augmentation
        return [
            self.strips.draw(step, self._size, self.favours_edges, strength, rng) for _ in range(self.settings.batch)
        ]

    def labels(self, strip: Strip) -> Tensor:
        raise NotImplementedError

    def validation_error(self) -> float:
        @torch.no_grad()
        def misses(strip: Strip) -> Tensor:
            return (self.labels(strip) - strip.labels)[~strip.labels.isnan()].abs().gt(self.settings.threshold)

        return 100 * float(
            torch.cat(map_pieces(misses, self._validation, self.job.threads, self.device)).float().mean()
        )


class UnaryLesson(StripLesson):
    settings_type, usual_steps = StripSettings, 2000
    favours_edges, validation_strips = True, 96

    def __init__(self, job: TrainingJob, network: Any, settings: StripSettings) -> None:
        super().__init__(job, network, settings)
        self.load(network, network.architecture.colour, lambda example: example.visible)

    def labels(self, strip: Strip) -> Tensor:
        return strip.scores(self.network, self.low_precision()).argmax(2)

    def loss(self, piece: Strip, threads: int) -> Tensor:
        known = (~piece.labels.isnan()).flatten().nonzero()[:, 0]
        scores = piece.scores(self.network, self.low_precision()).flatten(0, 1).index_select(0, known)
        # As in `probabilities`, but the gradient still reaches a truth that is far behind.
        scores = scores + (scores.detach().amax(1, keepdim=True) - 40 - scores.detach()).relu()
        return cross_entropy(scores, piece.labels.flatten()[known]).mean()
