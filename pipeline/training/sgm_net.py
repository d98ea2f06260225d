"""How SGM-Net learns: SGM runs on crops of frozen volumes, and hinges on its paths are traced back to the penalties."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from stereoline.configuration import Step
from stereoline.errors import StereolineError
from stereoline.kernels.types import DIRECTIONS, Array, PenaltyMaps
from stereoline.networks.sgm_net import PATHS, Guide, penalty_maps
from stereoline.stages.method import Pair
from stereoline.stages.sgm import Sgm
from stereoline.training.examples import span_around
from stereoline.training.job import Count, Positive, Side, TrainingJob, Weight
from stereoline.training.loop import DescentSettings, Lesson
from stereoline.training.path_costs import path_costs
from stereoline.training.path_losses import decision_loss, neighbour_loss, path_loss
from stereoline.training.scoring import error_rate
from stereoline.training.volumes import Volumes

_CANDIDATES = 2  # pairs drawn for each one wanted, since not all meet the necessary condition


class PathSettings(DescentSettings):
    rate: Positive = 1e-2
    batch: Count = 6
    crop_height: Side = 96
    crop_width: Side = 128
    samples: Count = 256
    margin: Positive = 1.0
    neighbour: Weight = 0.0
    path: Weight = 0.0
    decision: Weight = 1.0
    decision_samples: Annotated[int, Field(ge=1, le=1 << 20)] = 1024
    softness: Positive = 0.35
    invariance: Annotated[float, Field(ge=0, le=1)] = 0.5
    tolerance: Positive = 2.0


class _Piece(NamedTuple):
    costs: Tensor
    guide: Guide
    labels: Tensor  # the crop's truth, flat, not rounded
    pixels: Tensor  # visible ones
    pairs: list[Tensor]  # for each direction and class, candidates for the first pixel, as cells of 4 x H x W
    seed: int


def _candidate_pairs(labels: Array, count: int, rng: Generator) -> list[Array]:
    """Flat, slant and border pairs, for each direction in turn. `labels` are whole numbers, or NaN."""
    pairs, padded = [], np.pad(labels, 1, constant_values=np.nan)
    for direction, (dy, dx) in enumerate(DIRECTIONS[:PATHS]):
        steps = abs(padded[1 + dy :, 1 + dx :][: labels.shape[0], : labels.shape[1]] - labels)
        for members in map(np.flatnonzero, (steps == 0, steps == 1, steps > 1)):
            pairs.append(direction * labels.size + rng.choice(members, min(count, len(members)), replace=False))
    return pairs


class PathLesson(Lesson):
    settings_type, usual_steps = PathSettings, 2000

    def __init__(self, job: TrainingJob, network: Any, settings: PathSettings, steps: Sequence[Step]) -> None:
        super().__init__(job, network, settings)
        if not (settings.decision or settings.path or settings.neighbour):
            raise StereolineError("there is no loss; raise train.decision, train.path or train.neighbour above 0")
        self._volumes = Volumes(job, steps)
        self._volumes.add([*job.training, *job.validation])
        views = (example.pair.views for example in self._volumes.examples[: len(job.training)])
        self._guides = [Guide.of(view.left, view.left_void, self.device) for view in views]
        units = self._volumes.cost.units()
        self._largest, self._largest_held = (
            units.largest,
            units.largest * float(units.scaling(self._volumes.cost.dtype)[0]),
        )
        self._workspace = job.new_workspace()

    def _piece(self, rng: Generator) -> _Piece:
        settings, index = self.settings, int(rng.integers(len(self._guides)))
        example = self._volumes.examples[index]
        sizes = settings.crop_height, settings.crop_width
        crop = tuple(map(span_around, example.draw_pixel(rng), sizes, example.truth.shape, strict=True))
        costs, labels = self._volumes.read(index, *crop), example.truth[crop] - example.pair.disparities[0]
        labels[~((labels > -0.5) & (labels < costs.shape[2] - 0.5))] = np.nan
        count = max(settings.samples, settings.decision_samples if settings.decision else 0)
        pixels = rng.choice(np.flatnonzero(example.visible[crop]), count)
        pairs = _candidate_pairs(np.rint(labels), _CANDIDATES * settings.samples, rng) if settings.neighbour else []
        tensors = [torch.from_numpy(array).to(self.device) for array in (costs, labels.ravel(), pixels, *pairs)]
        guide = self._guides[index].crop(*crop)
        return _Piece(tensors[0], guide, tensors[1], tensors[2], tensors[3:], int(rng.integers(1 << 62)))

    def batch(self, step: int, rng: Generator) -> list[_Piece]:
        return [self._piece(rng) for _ in range(self.settings.batch)]

    def _neighbour_loss(self, piece: _Piece, paths: Tensor, penalties: Tensor) -> Tensor:
        (height, width), samples = penalties.shape[1:3], self.settings.samples
        cells, rng = torch.cat(piece.pairs), np.random.default_rng(piece.seed)
        pixels, strides = cells % (height * width), cells.new_tensor([dy * width + dx for dy, dx in DIRECTIONS[:PATHS]])
        truth, next_truth = (
            piece.labels[at].round().long() for at in (pixels, pixels + strides[cells // (height * width)])
        )
        is_eligible = (paths.detach().argmin(1) == truth).cpu().numpy()
        # How often each pair is drawn: as many from each class, with replacement from a small one.
        draws = np.zeros(len(cells), np.float32)
        for members in np.split(np.arange(len(cells)), np.cumsum([len(pairs) for pairs in piece.pairs])):
            if len(eligible := members[is_eligible[members]]):
                np.add.at(draws, rng.choice(eligible, samples, replace=len(eligible) < samples), 1)
        drawn = torch.from_numpy(np.flatnonzero(draws)).to(self.device)
        paid = penalties.reshape(-1, 4).index_select(0, cells[drawn])
        losses = neighbour_loss(
            paths.index_select(0, drawn), paid, truth[drawn], next_truth[drawn], self.settings.margin
        )
        return losses.dot(losses.new_tensor(draws[draws > 0] / samples))

    def loss(self, piece: _Piece, threads: int) -> Tensor:
        settings, workspace = self.settings, self.job.new_workspace() if self.device.type == "cpu" else self._workspace
        workspace.threads = threads
        with self.low_precision():
            penalties = self.network(piece.guide).contiguous()
        in_each_direction = piece.pixels + torch.arange(PATHS, device=self.device)[:, None] * len(piece.labels)
        cells = torch.cat([in_each_direction.flatten(), *piece.pairs])
        paths = path_costs(piece.costs, penalties * self._largest_held, cells, workspace) / self._largest_held
        at_pixels, at_pairs = paths.tensor_split([in_each_direction.numel()])
        at_pixels, truth = at_pixels.view(PATHS, len(piece.pixels), -1), piece.labels[piece.pixels]
        loss: Tensor = penalties.new_zeros(())
        if settings.path:
            some, labels = at_pixels[:, : settings.samples].flatten(0, 1), truth[: settings.samples].round().long()
            losses = path_loss(some, labels.repeat(PATHS), settings.margin)
            loss = loss + settings.path * losses.sum() / settings.samples
        if settings.neighbour:
            loss = loss + settings.neighbour * self._neighbour_loss(piece, at_pairs, penalties)
        if settings.decision:
            losses = decision_loss(at_pixels.sum(0), truth, settings.tolerance, settings.softness, settings.invariance)
            loss = loss + settings.decision * losses.mean()
        return loss

    def validation_error(self) -> float:
        def penalties_of(pair: Pair) -> PenaltyMaps:
            views = pair.views
            return PenaltyMaps(penalty_maps(self.network, views.left, views.left_void, self._largest, self.job.threads))

        held_out = range(len(self._guides), len(self._volumes.examples))
        chosen, self._workspace.threads = ((index, self._volumes.read(index)) for index in held_out), self.job.threads
        return error_rate(
            self._volumes, chosen, penalties_of, Sgm(form="float32"), self.settings.threshold, self._workspace
        )
