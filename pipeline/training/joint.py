"""Training the hybrid CNN-CRF end to end, with contrast weights or with the Pairwise-CNN."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stereoline.configuration import checked_steps, encode_configuration
from stereoline.errors import StereolineError
from stereoline.kernels.types import Array, ConstantPenalties
from stereoline.networks.architectures import PAIRWISE_CNN, UNARY_CNN, PairwiseTower
from stereoline.networks.building import loaded_network, new_network
from stereoline.networks.cnn_crf import PairwiseCnn, UnaryCnn, probabilities
from stereoline.networks.running import device_of, one_torch_thread, with_margin
from stereoline.networks.weights import Weights
from stereoline.stages.cnn_crf import PairwiseWeights, UnaryCost
from stereoline.stages.crf import DualMm
from stereoline.stages.edge_weights import Contrast, contrast_weights
from stereoline.training.checkpoints import Checkpoint
from stereoline.training.examples import Example, span_around
from stereoline.training.job import Count, History, Positive, Side, TrainingJob, Weight
from stereoline.training.loop import descend, training_record
from stereoline.training.strips import Strip
from stereoline.training.structured_svm import Crf, hinge
from stereoline.training.unary_cnn import StripLesson, StripSettings

_IMITATION_STEPS, _IMITATION_CROPS, _IMITATION_SIDE, _IMITATION_RATE = 200, 4, 24, 2e-3
_LEAST_PENALTY, _LARGEST_LOGARITHM = 1e-4, 13.0  # so that P2 stays one that a configuration may hold


class JointSettings(StripSettings):
    rate: Positive = 5e-5
    batch: Count = 2
    crop_height: Side = 64
    crop_width: Side = 128
    pairwise_rate: Positive = 16.0
    penalty_rate: Positive = 60.0
    gamma: Positive = 0.1
    tau: Positive = 3.0
    slack: Weight = 1.0


def _penalties(logarithms: Tensor) -> Tensor:
    """P1, and P2 as P1 and an excess: so no step can leave 0 <= P1 <= P2."""
    return logarithms.clamp(max=_LARGEST_LOGARITHM).exp().cumsum(0)


class _Hybrid(nn.Module):
    def __init__(self, unary: UnaryCnn, pairwise: PairwiseCnn | None, start: ConstantPenalties) -> None:
        super().__init__()
        self.unary, self.pairwise = unary, pairwise
        self.logarithms = nn.Parameter(torch.tensor([start.p1, start.p2 - start.p1]).clamp(_LEAST_PENALTY).log())


class JointLesson(StripLesson):
    settings_type, usual_steps = JointSettings, 1000
    # A CRF can get a whole crop wrong at once, so few crops would make a noisy error.
    favours_edges, validations, validation_strips = False, 3, 160

    def __init__(self, job: TrainingJob, network: _Hybrid, settings: JointSettings, rule: Any, iterations: int) -> None:
        super().__init__(job, network, settings)
        self._rule, self._iterations = rule, iterations
        in_colour = any(part.architecture.colour for part in (network.unary, network.pairwise) if part)
        self.load(network.unary, in_colour, self._prepared_left if network.pairwise else self._contrast)

    def _prepared_left(self, example: Example) -> Array:
        pairwise: PairwiseCnn = self.network.pairwise
        return pairwise.prepared(example.pair.images(pairwise.architecture.colour)[0], example.pair.views.left_void)

    def _contrast(self, example: Example) -> Array:
        views = example.pair.views
        return np.moveaxis(contrast_weights(views.left, views.left_void, self._rule.alpha, self._rule.beta), 0, 2)

    @torch.enable_grad()
    @one_torch_thread()
    def imitate_contrast(self) -> None:
        """Start a new Pairwise-CNN from the weights that the penalties were tuned for."""
        pairwise, rng = self.network.pairwise, np.random.default_rng(self.job.seed)
        optimizer, margin = torch.optim.Adam(pairwise.parameters()), 2 * pairwise.reach
        for step in range(_IMITATION_STEPS):
            self.job.show("imitating the contrast weights", step / _IMITATION_STEPS)
            example, _, guide = self.strips.library.draw(0, rng)
            wanted = self._contrast(example)
            optimizer.zero_grad()
            for _ in range(_IMITATION_CROPS):
                rows, columns = (
                    span_around(int(rng.integers(side)), _IMITATION_SIDE, side) for side in wanted.shape[:2]
                )
                part = with_margin(guide, rows, columns, margin)
                made = pairwise(torch.tensor(part, device=self.device)).permute(1, 2, 0)
                (made - made.new_tensor(wanted[rows, columns])).square().mean().backward()
            optimizer.param_groups[0]["lr"] = _IMITATION_RATE * (1 - step / _IMITATION_STEPS)
            optimizer.step()

    def groups(self) -> list[tuple[Iterable[nn.Parameter], float]]:
        hybrid, settings = self.network, self.settings
        pairwise = [(hybrid.pairwise.parameters(), settings.pairwise_rate)] if hybrid.pairwise else []
        return [(hybrid.unary.parameters(), 1.0), ([hybrid.logarithms], settings.penalty_rate), *pairwise]

    def _crf(self, strip: Strip) -> Crf:
        hybrid = self.network
        with self.low_precision():
            weights = hybrid.pairwise(strip.guide) if hybrid.pairwise else strip.guide.permute(2, 0, 1)
        unaries = 1 - probabilities(strip.scores(hybrid.unary, self.low_precision()))
        return Crf(unaries, weights, _penalties(hybrid.logarithms))

    def labels(self, strip: Strip) -> Tensor:
        with self.workspace(1) as workspace:
            return self._crf(strip).labels(2 * self._iterations, workspace)[0]

    def loss(self, piece: Strip, threads: int) -> Tensor:
        how = self.settings
        with self.workspace(threads) as workspace:
            total = hinge(self._crf(piece), piece.labels, how.gamma, how.tau, how.slack, self._iterations, workspace)
        return total / piece.labels.numel()


def _new_pairwise(architecture: PairwiseTower, seed: int) -> PairwiseCnn:
    """Its outputs start positive, since training cannot carry one across the absolute value's fold."""
    network: PairwiseCnn = new_network(PAIRWISE_CNN, architecture, seed)
    with torch.no_grad():
        network.get_parameter("tower.1.bias")[0], network.output.weight[:] = 3, network.output.weight / 10
        network.output.weight[:, 0] = 0.7
    return network


def _part(tensors: Mapping[str, Array], owner: str) -> dict[str, Array]:
    return {name.removeprefix(f"{owner}."): tensor for name, tensor in tensors.items() if name.startswith(f"{owner}.")}


def train_jointly(
    job: TrainingJob, parameters: dict[str, dict[str, Any]], settings: Any, shape: Mapping[str, Any]
) -> tuple[dict[Path, bytes], History]:
    """From the networks and penalties that the configuration has, to new ones and a configuration that names them."""
    methods = {step.name: step.method for step in checked_steps(parameters)}
    cost, rule, crf = methods.get("cost"), methods.get("penalty"), methods.get("crf")
    if not (isinstance(cost, UnaryCost) and isinstance(rule, Contrast | PairwiseWeights) and isinstance(crf, DualMm)):
        raise StereolineError(
            f"{job.method} needs the steps cost (unary-cnn), penalty (contrast or pairwise-cnn) and crf; "
            "start from the preset cnn-crf, or from the configuration of 'stereoline train contrast'"
        )
    if cost.aggregations:
        raise StereolineError("no gradient passes cross-based aggregation; set cost.aggregations=0")
    is_new = job.method == PAIRWISE_CNN and isinstance(rule, Contrast)
    if shape and not is_new:
        raise StereolineError("the networks keep the architecture of their weights; drop the network. settings")
    pairwise = loaded_network(rule.weights) if isinstance(rule, PairwiseWeights) else None
    if is_new:
        pairwise = _new_pairwise(PairwiseTower.checked("network", shape), job.seed)
    checkpoint = Checkpoint(
        job, {**settings.model_dump(), **shape, **{name: step.model_dump_json() for name, step in methods.items()}}
    )
    history, saved = checkpoint.read()
    hybrid = _Hybrid(loaded_network(cost.weights), pairwise, rule.constants()).to(device_of(job.new_workspace()))
    lesson = JointLesson(job, hybrid, settings, rule, crf.iterations)
    if is_new and not saved:
        lesson.imitate_contrast()
    tensors = descend(lesson, checkpoint, history, saved, True)

    starts = [cost.weights, *([rule.weights] if isinstance(rule, PairwiseWeights) else [])]
    record, penalties = (
        training_record(job, settings, starts, history),
        _penalties(torch.tensor(tensors["logarithms"])),
    )
    made = [Weights("", UNARY_CNN, cost.weights.architecture, None, _part(tensors, "unary"), record)]
    parameters["cost"] |= {"weights": job.weights_file(UNARY_CNN)}
    parameters["penalty"] = {
        "method": Contrast.method,
        **rule.model_dump(),
        **dict(zip(("p1", "p2"), penalties.tolist(), strict=True)),
    }
    if pairwise:
        identity, own = cost.model_copy(update={"weights": made[0]}).identity(), _part(tensors, "pairwise")
        made.append(
            Weights("", PAIRWISE_CNN, pairwise.architecture, identity, own | {"penalties": penalties.numpy()}, record)
        )
        parameters["penalty"] = {"method": PAIRWISE_CNN, "weights": job.weights_file(PAIRWISE_CNN)}
    files = {job.weights_file(weights.method): weights.encode() for weights in made}
    return files | {job.output: encode_configuration(parameters, job.output.parent)}, history
