"""How MC-CNN learns: each labelled pixel is compared with its match, and with a pixel a little beside that."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from stereoline.networks.running import map_pieces
from stereoline.training.job import Count, Positive, Strength, TrainingJob
from stereoline.training.library import Library
from stereoline.training.loop import DescentSettings, Lesson
from stereoline.training.patches import SEARCH, Crops, draw_crops, patch_library

Offset = Annotated[float, Field(ge=0.5, le=2 * SEARCH - 2)]

_CROPS_PER_PIECE, _VALIDATION_STEPS, _SOFTMAX_SHARPNESS = 8, 16, 20.0


class PatchSettings(DescentSettings):
    rate: Positive = 1e-3
    batch: Count = 32
    augmentation: Strength = 0.7
    positive: Offset = 0.5
    nearest_negative: Offset = 1.5
    farthest_negative: Offset = 6.0


class FastSettings(PatchSettings):
    rate: Positive = 1e-2
    loss: Literal["softmax", "hinge"] = "softmax"
    margin: Positive = 0.2


class _Piece(NamedTuple):
    left: Tensor
    right: Tensor
    pixels: Tensor  # flat indices into the left crops
    rows: Tensor  # theirs, among all rows of the crops
    matches: Tensor
    positives: Tensor
    negatives: Tensor
    costs: list[Tensor]  # `loss` notes the mean cost of its negatives here


class _PatchLesson(Lesson):
    usual_steps = 4000
    pixels_per_crop: int | None = None  # that take part, at most

    def __init__(self, job: TrainingJob, network: Any, settings: PatchSettings) -> None:
        super().__init__(job, network, settings)
        self._library, held_out = (patch_library(scenes, job.disparities) for scenes in (job.training, job.validation))
        self._library.fill(job.show)
        rng = np.random.default_rng(job.seed)
        self._validation = [piece for _ in range(_VALIDATION_STEPS) for piece in self._pieces(held_out, 0, 0, rng)]

    def _piece(self, crops: Crops, rng: Generator) -> _Piece:
        settings, columns = self.settings, crops.matches.shape[2]
        pixels = np.flatnonzero(~np.isnan(crops.matches))
        if self.pixels_per_crop:
            pixels = rng.permutation(pixels)[: self.pixels_per_crop * len(crops.matches)]
        matches, last = crops.matches.ravel()[pixels], columns + 2 * SEARCH - 1
        # Rounding adds the last half pixel to a positive's offset.
        positives = matches + rng.uniform(-1, 1, len(pixels)) * (settings.positive - 0.5)
        nearest, farthest = sorted((settings.nearest_negative, settings.farthest_negative))
        offsets = rng.uniform(nearest, farthest, len(pixels))
        offsets *= rng.choice([-1, 1], len(pixels))
        negatives = matches + np.where(abs(matches + offsets - last / 2) <= last / 2, offsets, -offsets)
        whole = (np.rint(column).clip(0, last).astype(np.int64) for column in (positives, negatives))
        arrays = crops.left, crops.right, pixels, pixels // columns, matches, *whole
        return _Piece._make([*(torch.from_numpy(array).to(self.device) for array in arrays), []])

    def _pieces(self, library: Library[Any], step: int, strength: float, rng: Generator) -> list[_Piece]:
        batch, most = self.settings.batch, _CROPS_PER_PIECE if self.device.type == "cpu" else self.settings.batch
        counts = [min(most, batch - done) for done in range(0, batch, most)]
        return [
            self._piece(draw_crops(library, step, count, self.network.reach, strength, rng), rng) for count in counts
        ]

    def batch(self, step: int, rng: Generator) -> list[_Piece]:
        return self._pieces(self._library, step, self.settings.augmentation, rng)

    def features(self, piece: _Piece) -> tuple[Tensor, Tensor]:
        """Rows x columns x C."""
        with self.low_precision():
            left, right = self.network.features(piece.left, False), self.network.features(piece.right, True)
        return left.flatten(0, 1), right.flatten(0, 1)

    def row_scores(self, piece: _Piece) -> Tensor:
        """Of each pixel, at each column of the right crop."""
        raise NotImplementedError

    def note_costs(self, piece: _Piece, negative: Tensor) -> None:
        if len(negative):
            piece.costs.append(self.network.cost(negative.detach()).mean())

    def after_step(self, pieces: Sequence[_Piece]) -> None:
        if costs := [cost for piece in pieces for cost in piece.costs]:
            self.network.neutral.lerp_(torch.stack(costs).mean(), 0.02 if self.network.neutral else 1.0)

    def validation_error(self) -> float:
        @torch.no_grad()
        def misses(piece: _Piece) -> Tensor:
            return (self.row_scores(piece).argmax(1) - piece.matches).abs().gt(self.settings.threshold)

        return 100 * float(
            torch.cat(map_pieces(misses, self._validation, self.job.threads, self.device)).float().mean()
        )


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(len(values), 1)


def cross_entropy(scores: Tensor, truth: Tensor) -> Tensor:
    """Of each row. Every column is a negative, and the truth is shared between the two around it."""
    shares = (1 - (torch.arange(scores.shape[1], device=scores.device) - truth[:, None]).abs()).relu()
    return functional.cross_entropy(scores, shares, reduction="none")


class FastLesson(_PatchLesson):
    settings_type = FastSettings

    def row_scores(self, piece: _Piece) -> Tensor:
        left, right = self.features(piece)
        return (left @ right.mT).flatten(0, 1).index_select(0, piece.pixels)

    def loss(self, piece: _Piece, threads: int) -> Tensor:
        scores = self.row_scores(piece)
        positive, negative = scores.gather(1, torch.stack([piece.positives, piece.negatives], 1)).T
        self.note_costs(piece, negative)
        if self.settings.loss == "hinge":
            return _mean((self.settings.margin + negative - positive).relu())
        return _mean(cross_entropy(scores * _SOFTMAX_SHARPNESS, piece.matches))


class AccurateLesson(_PatchLesson):
    settings_type, pixels_per_crop = PatchSettings, 64

    def _scores(self, piece: _Piece, columns: Tensor) -> Tensor:
        left, right = self.features(piece)
        others = (piece.rows[:, None] * right.shape[1] + columns).flatten()
        left = left.flatten(0, 1).index_select(0, piece.pixels)[:, None]
        right = right.flatten(0, 1).index_select(0, others).view(len(left), columns.shape[-1], right.shape[2])
        with self.low_precision():
            return self.network.score(left, right)  # type: ignore[no-any-return]

    def row_scores(self, piece: _Piece) -> Tensor:
        return self._scores(piece, torch.arange(piece.right.shape[2] - 2 * self.network.reach, device=self.device))

    def loss(self, piece: _Piece, threads: int) -> Tensor:
        positive, negative = self._scores(piece, torch.stack([piece.positives, piece.negatives], 1)).T
        self.note_costs(piece, negative)
        return _mean(functional.softplus(-positive) + functional.softplus(negative)) / 2  # the binary cross-entropy
