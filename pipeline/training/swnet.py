"""How SWNet learns: each hourglass's soft argmin should be the truth."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field, ValidationInfo, field_validator, model_validator
from torch import Tensor
from torch.nn import functional

from stereoline.networks.running import map_pieces
from stereoline.networks.swnet.layers import KEEPS_STATISTICS
from stereoline.networks.swnet.network import MULTIPLE, SwNet, planes_for
from stereoline.networks.swnet.regression import between_planes, pixel_costs, soft_argmin
from stereoline.training.job import Count, Positive, Strength, TrainingJob, Weight
from stereoline.training.library import Libraries, plain_library
from stereoline.training.loop import DescentSettings, Lesson
from stereoline.training.mc_cnn import cross_entropy
from stereoline.training.windows import Frame, Window, same_window, varied_window

OUTPUT_WEIGHTS = (0.5, 0.7, 1.0)

# Epochs, and the share of `train.rate` that they get.
_EPOCHS = {"sceneflow": ((10, 1.0),), "kitti": ((200, 1.0), (100, 0.1))}
_PAPER = {
    "rate": 1e-3,
    "batch": 3,
    "batches": 1,
    "crop_height": 256,
    "crop_width": 512,
    "band": 192,
    "pixels": 1,
    "sharpness": 0,
    "augmentation": 0,
}
_VALIDATION_BATCHES = 24

Side = Annotated[int, Field(ge=MULTIPLE, le=1 << 14, multiple_of=MULTIPLE)]


class SwNetSettings(DescentSettings):
    schedule: Literal["cosine", "sceneflow", "kitti"] = "cosine"
    rate: Positive = 3e-3
    batch: Annotated[Count, Field(ge=2)] = 2  # batch normalisation needs two values of a pooled map
    batches: Count = 2
    crop_height: Side = 64
    crop_width: Side = 160
    band: Side = 64
    augmentation: Strength = 1.0
    pixels: Annotated[float, Field(gt=0, le=1)] = 0.25
    sharpness: Weight = 2.0

    @model_validator(mode="before")
    @classmethod
    def _with_the_papers_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        schedule = str(given.get("schedule"))
        return (_PAPER if schedule in _EPOCHS else {}) | ({"validation": 0.2} if schedule == "kitti" else {}) | given

    @field_validator("augmentation")
    @classmethod
    def _is_used(cls, strength: float, known: ValidationInfo) -> float:
        if strength and known.data.get("schedule") in _EPOCHS:
            raise ValueError("the paper's schedules have none")
        return strength

    @property
    def most_validation_scenes(self) -> int:
        return 40


class Batch(NamedTuple):
    left: Tensor  # B x C x H x W
    right: Tensor
    labels: Tensor  # B x H x W
    disparities: range


def supervision(costs: Sequence[Tensor], labels: Tensor, sharpness: float) -> Tensor:
    """The loss of each hourglass's N x D costs. The cross-entropy, weighted by `sharpness`, is not the paper's."""
    loss = labels.new_zeros(())
    for weight, cost in zip(OUTPUT_WEIGHTS, costs, strict=True):
        loss = loss + weight * functional.smooth_l1_loss(soft_argmin(cost), labels, reduction="sum")
        if sharpness:
            loss = loss + weight * sharpness * cross_entropy(-cost, labels.clamp(max=cost.shape[1] - 1)).sum()
    return loss / max(len(labels), 1)


class SwNetLesson(Lesson):
    settings_type, usual_steps = SwNetSettings, 4000
    betas = 0.9, 0.99
    network: SwNet

    def __init__(self, job: TrainingJob, network: SwNet, settings: SwNetSettings) -> None:
        super().__init__(job, network, settings)
        self._epochs, self._channels = _EPOCHS.get(settings.schedule), network.architecture.image_channels
        self._crops = settings.batch * settings.batches
        in_colour = self._channels > 1
        if self._epochs:
            self._library = plain_library(job.training, job.disparities, in_colour)
            self.usual_steps = math.ceil(sum(count for count, _ in self._epochs) * len(job.training) / self._crops)
        else:
            self._libraries = Libraries(job, 1 / 2, in_colour)
        held_out, rng = plain_library(job.validation, job.disparities, in_colour), np.random.default_rng(job.seed)
        examples = map(held_out.at, itertools.cycle(range(len(held_out))))
        self._validation = [
            self._batch(list(itertools.islice(examples, settings.batch)), 0, 1, rng) for _ in range(_VALIDATION_BATCHES)
        ]

    def rate(self, step: int, progress: float) -> float:
        if not self._epochs:
            return super().rate(step, progress)
        shares = [share for count, share in self._epochs for _ in range(count)]
        return float(self.settings.rate * shares[int(progress * len(shares))])

    def _batch(self, examples: Sequence[Any], strength: float, pixels: float, rng: Generator) -> Batch:
        settings, windows = self.settings, list[Window]()
        if self._epochs:
            frame = Frame(settings.crop_height, settings.crop_width, self.job.disparities or range(settings.band))
            windows += (same_window(example, frame, self._channels, rng) for example in examples)
        else:
            # With less of a margin than the band, some pixels have no partner, as at an image's left edge.
            margin = settings.band if rng.random() < 0.7 else MULTIPLE * int(rng.integers(settings.band // MULTIPLE))
            frame = Frame(settings.crop_height, settings.crop_width, range(-margin, settings.band - margin))
            windows += (varied_window(example, frame, self._channels, strength, rng) for example in examples)
        left, right, labels = map(np.stack, zip(*windows, strict=True))
        labels[rng.random(labels.shape) >= pixels] = np.nan
        first, second = (torch.from_numpy(view).permute(0, 3, 1, 2) for view in (left, right))
        return Batch(first, second, torch.from_numpy(labels), frame.disparities)

    def batch(self, step: int, rng: Generator) -> list[tuple[int, Batch]]:
        settings, size = self.settings, self._crops
        if self._epochs:
            examples = [self._library.in_turn(step * size + index, self.job.seed) for index in range(size)]
        else:
            examples = self._libraries.draw(step, size, rng)
        groups = (examples[index :: settings.batches] for index in range(settings.batches))
        return list(enumerate(self._batch(group, settings.augmentation, settings.pixels, rng) for group in groups))

    def _costs(self, batch: Batch) -> tuple[Iterator[Tensor], Tensor]:
        """Of the pixels with a label: each hourglass's N x D costs, and the labels."""
        shape, (left, right, labels) = self.network.architecture, (part.to(self.device) for part in batch[:3])
        shifts, own = planes_for(batch.disparities, shape.feature_scale)
        with self.low_precision():
            # Joined, the views share the statistics of batch normalisation, as they do in inference.
            axis = 0 if left.shape == right.shape else 3
            features = self.network.extractor(torch.cat([right, left], axis))
            right, left = features.tensor_split([right.shape[axis] // (shape.feature_scale if axis else 1)], axis)
            costs = list(self.network.costs(left, right, shifts))
        known = (~labels.isnan()).flatten().nonzero()[:, 0]
        at_known = (pixel_costs(cost, shape.volume_scale).flatten(0, 2).index_select(0, known) for cost in costs)
        return (between_planes(cost, shape.volume_scale, own) for cost in at_known), labels.flatten()[known]

    def loss(self, piece: tuple[int, Batch], threads: int) -> Tensor:
        index, batch = piece
        keeping = KEEPS_STATISTICS.set(index == 0)
        try:
            costs, labels = self._costs(batch)
        finally:
            KEEPS_STATISTICS.reset(keeping)
        return supervision(list(costs), labels, self.settings.sharpness)

    def validation_error(self) -> float:
        @torch.no_grad()
        def misses(batch: Batch) -> Tensor:
            (*_, cost), labels = self._costs(batch)
            return (soft_argmin(cost) - labels).abs().gt(self.settings.threshold)

        self.network.eval()
        missed = torch.cat(map_pieces(misses, self._validation, self.job.threads, self.device))
        self.network.train()
        return 100 * float(missed.sum()) / max(len(missed), 1)
