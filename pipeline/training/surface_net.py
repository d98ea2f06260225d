"""How SurfaceNet learns: the pipeline matches a crop, and each pass should bring its disparities to the truth."""

import functools
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from stereoline.configuration import Step
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.surfaces import Opinions
from stereoline.networks.architectures import SURFACE_NET
from stereoline.networks.building import tensors_of
from stereoline.networks.surface_net.inference import fitted_surfaces
from stereoline.networks.surface_net.network import SurfaceNet
from stereoline.networks.weights import Weights
from stereoline.stages.method import Job
from stereoline.stages.surface_net import Surfaces
from stereoline.training.examples import Example, load_example
from stereoline.training.hardships import hard_crop
from stereoline.training.job import Count, Positive, Side, Strength, TrainingJob
from stereoline.training.library import Libraries
from stereoline.training.loop import DescentSettings, Lesson

_HIDDEN, _EARLIER_PASSES, _CONFIDENCE = 0.25, 0.4, 0.2  # their weights in the loss
_TRUSTED = 1.5  # pixels: the confidence is the chance of a smaller error
_DEAR_REUSE = 6
_REUSED_PIXELS = 1 << 24  # about 500 MB


class SurfaceSettings(DescentSettings):
    fine_tuning: ClassVar[dict[str, Any]] = {"rate": 5e-4, "augmentation": 0.3}

    optimizer: Literal["adam", "muon", "sgd"] = "muon"
    rate: Positive = 2e-3
    threshold: Positive = 1.0
    batch: Count = 2
    crop_height: Side = 160
    crop_width: Side = 320
    augmentation: Strength = 1.0
    reuse: Annotated[int, Field(ge=1, le=1024)] | None = None


class Matched(NamedTuple):
    opinions: Opinions
    example: Example


class SurfaceLesson(Lesson):
    settings_type, usual_steps = SurfaceSettings, 4000
    betas = 0.9, 0.99
    network: SurfaceNet

    def __init__(self, job: TrainingJob, network: SurfaceNet, settings: SurfaceSettings, steps: Sequence[Step]) -> None:
        super().__init__(job, network, settings)
        *self._earlier, last = (step.method for step in steps[1:])
        assert isinstance(last, Surfaces)
        self._method, self._workspace, self._libraries = last, CpuWorkspace(1), Libraries(job, 1 / 8)
        self._reuse = settings.reuse or (_DEAR_REUSE if any(method.is_dear for method in self._earlier) else 1)
        self._held = max(_REUSED_PIXELS // (settings.crop_height * settings.crop_width), 1) * (self._reuse > 1)
        self._crop = functools.lru_cache(2 * self._held)(self._new_crop)
        self._validation = []
        for done, scene in enumerate(job.validation):
            job.show("matching the validation scenes", done / len(job.validation))
            self._validation.append(self._matched(load_example(scene, job.disparities), CpuWorkspace(job.threads)))

    def _matched(self, example: Example, workspace: CpuWorkspace) -> Matched:
        products: dict[str, Any] = {}
        for method in self._earlier:
            products[method.role] = method.run(Job(example.pair, workspace, products), None)
        opinions = self._method.opinions(Job(example.pair, workspace, products))
        return Matched(opinions._replace(textures=opinions.textures.copy()), example)

    def _new_crop(self, number: int) -> Matched:
        settings, rng = self.settings, np.random.default_rng([self.job.seed, number, 1])
        (example,) = self._libraries.draw(number // settings.batch, 1, rng)
        crop = hard_crop(example, (settings.crop_height, settings.crop_width), settings.augmentation, rng)
        return self._matched(crop, self._workspace)

    def batch(self, step: int, rng: Generator) -> list[Matched]:
        """With `reuse`, most crops are drawn again from the latest: a learned cost takes longer than the step."""
        turns = (divmod(step * self.settings.batch + index, self._reuse) for index in range(self.settings.batch))
        return [self._crop(new - int(rng.integers(min(self._held, new) + 1) if again else 0)) for new, again in turns]

    def rate(self, step: int, progress: float) -> float:
        return float(self.settings.rate * min((step + 1) / 30, 1, (1 - progress) / 0.7))

    def loss(self, piece: Matched, threads: int) -> Tensor:
        known, (_, truth, visible, _) = np.isfinite(piece.example.truth), piece.example
        shares = known * np.where(visible, 1, _HIDDEN) / max(known.sum(), known.size / 8)
        weights, target = (
            torch.tensor(part, dtype=torch.float32, device=self.device) for part in (shares, np.nan_to_num(truth))
        )
        with self.low_precision():
            passes = list(self.network(piece.opinions))
        loss, is_on_offer = weights.new_zeros(()), target < piece.example.pair.disparities.stop
        for disparity, confidence in passes:
            # Each halving of an error is worth as much, so that a pixel in doubt takes a side, and not the middle.
            error = ((disparity - target) ** 2 + 0.01).sqrt()
            doubt = functional.binary_cross_entropy(confidence, (error < _TRUSTED).float(), reduction="none")
            loss = _EARLIER_PASSES * loss + (weights * (is_on_offer * (2 * error).log1p() + _CONFIDENCE * doubt)).sum()
        return loss

    def validation_error(self) -> float:
        """In the kernels, which take a fraction of torch's time and memory on a whole pair."""
        weights = Weights("these", SURFACE_NET, self.network.architecture, None, tensors_of(self.network), {})
        workspace, rates = CpuWorkspace(self.job.threads), []
        for opinions, example in self._validation:
            errors = abs(fitted_surfaces(workspace, weights, opinions, 0).disparity - example.truth)[example.visible]
            rates.append(np.mean(errors > self.settings.threshold))
        return 100 * float(np.mean(rates))
