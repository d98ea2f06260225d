"""Training one network, from fresh or given weights to the file's content."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stereoline.configuration import Step
from stereoline.errors import StereolineError
from stereoline.networks.architectures import (
    ARCHITECTURES,
    MC_CNN_ACCURATE,
    MC_CNN_FAST,
    SGM_NET,
    SGM_NET_SIGNED,
    SURFACE_NET,
    SWNET,
    UNARY_CNN,
)
from stereoline.networks.building import loaded_network, new_network
from stereoline.networks.running import device_of
from stereoline.networks.weights import Weights, nearest_to, shipped_weights
from stereoline.stages.cost import CostMethod
from stereoline.stages.learned import as_weights
from stereoline.training.checkpoints import Checkpoint
from stereoline.training.job import History, TrainingJob
from stereoline.training.loop import Lesson, descend, training_record
from stereoline.training.mc_cnn import AccurateLesson, FastLesson
from stereoline.training.sgm_net import PathLesson
from stereoline.training.surface_net import SurfaceLesson
from stereoline.training.swnet import SwNetLesson
from stereoline.training.unary_cnn import UnaryLesson

LESSONS: dict[str, type[Lesson]] = {
    MC_CNN_FAST: FastLesson,
    MC_CNN_ACCURATE: AccurateLesson,
    SGM_NET: PathLesson,
    SGM_NET_SIGNED: PathLesson,
    UNARY_CNN: UnaryLesson,
    SWNET: SwNetLesson,
    SURFACE_NET: SurfaceLesson,
}


def _starting_weights(method: str, start: str | os.PathLike[str], cost: Mapping[str, Any] | None) -> Weights:
    if start != "shipped":
        weights = as_weights(start)
        if weights.method != method:
            raise StereolineError(f"the weights {weights!r} are for {weights.method}, not {method}; start from others")
        return weights
    if not (shipped := shipped_weights(method)):
        raise StereolineError(f"no weights ship for {method}; train it without --from")
    return nearest_to(cost, shipped)


def train_network(
    job: TrainingJob,
    steps: list[Step],
    settings: Any,
    shape: Mapping[str, Any],
    start: str | os.PathLike[str] | None,
) -> tuple[dict[Path, bytes], History]:
    """`steps` make what the network learns from; they are empty for a cost's own training."""
    cost = next((step.method.identity() for step in reversed(steps) if isinstance(step.method, CostMethod)), None)
    initial = None if start is None else _starting_weights(job.method, start, cost)
    inherited = initial.architecture.model_dump() if initial else {}
    architecture = ARCHITECTURES[job.method].checked("network", {**inherited, **shape})
    if initial and any(value != inherited[key] for key, value in architecture if key not in architecture.free):
        raise StereolineError(
            f"the weights {initial!r} have {initial.architecture}; drop the network settings, or --from"
        )
    recipe = {**settings.model_dump(), **architecture.model_dump(), "cost": cost, "start": initial and initial.digest}
    checkpoint = Checkpoint(
        job, recipe | {step.name: step.method.model_dump_json(exclude={"weights"}) for step in steps[2:]}
    )
    history, saved = checkpoint.read()
    network = (
        loaded_network(dataclasses.replace(initial, architecture=architecture))
        if initial
        else new_network(job.method, architecture, job.seed)
    )
    lesson = LESSONS[job.method](job, network.to(device_of(job.new_workspace())), settings, *([steps] if steps else []))
    tensors = descend(lesson, checkpoint, history, saved, initial is not None)
    record = training_record(job, settings, [initial] if initial else [], history)
    return {job.output: Weights("", job.method, architecture, cost, tensors, record).encode()}, history
