"""Gradient descent for any network. A step's data and chance depend only on the seed and the step's number."""

import collections
import contextlib
import itertools
import math
import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from stereoline.errors import StereolineError
from stereoline.kernels.types import Array
from stereoline.kernels.workspace import Workspace
from stereoline.networks.building import tensors_of
from stereoline.networks.running import map_pieces, one_torch_thread
from stereoline.networks.weights import Weights
from stereoline.training.checkpoints import Checkpoint
from stereoline.training.job import History, Point, Positive, Settings, TrainingJob
from stereoline.training.muon import Muon

_STEPS_AHEAD, _LARGEST_GRADIENT = 4, 10.0


class DescentSettings(Settings):
    fine_tuning: ClassVar[dict[str, Any]] = {}  # other defaults, when starting from trained weights

    optimizer: Literal["adam", "muon", "sgd"] = "adam"
    rate: Positive = 1e-3
    precision: Literal["auto", "float32"] = "auto"


class Lesson(ABC):
    """How one kind of network learns."""

    settings_type: ClassVar[type[DescentSettings]]
    usual_steps: int
    betas: ClassVar[tuple[float, float]] = 0.9, 0.999  # Adam's
    validations: ClassVar[int] = 10

    def __init__(self, job: TrainingJob, network: Any, settings: Any) -> None:
        self.job, self.network, self.settings = job, network, settings
        self.device = next(network.parameters()).device
        self._idle: list[Workspace] = []

    @contextlib.contextmanager
    def workspace(self, threads: int) -> Iterator[Workspace]:
        """One that no other piece is using."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self.job.new_workspace()
        workspace.threads = threads
        yield workspace
        self._idle.append(workspace)

    def groups(self) -> list[tuple[Iterable[nn.Parameter], float]]:
        """The parameters, and how many times `train.rate` each group gets."""
        return [(self.network.parameters(), 1.0)]

    def rate(self, step: int, progress: float) -> float:
        rate: float = self.settings.rate
        if self.settings.optimizer == "sgd":  # MC-CNN's: a tenth for the last 3 of 14 epochs
            return rate / (10 if progress >= 11 / 14 else 1)
        return rate * min((step + 1) / 20, 1) * (1 + math.cos(math.pi * progress)) / 2

    def low_precision(self) -> contextlib.AbstractContextManager[Any]:
        """bfloat16, where the hardware has it."""
        if self.device.type == "cuda":
            is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            is_native = torch.cpu._is_avx512_bf16_supported()
        is_wanted = is_native and self.settings.precision == "auto"
        # All threads share the cache of cast weights, and each clears it, so a run would not repeat.
        return torch.autocast(self.device.type, torch.bfloat16, is_wanted, cache_enabled=False)

    @abstractmethod
    def batch(self, step: int, rng: Generator) -> Sequence[Any]:
        """A step's data, as pieces that can be worked on side by side. It runs ahead, on a thread of its own."""

    @abstractmethod
    def loss(self, piece: Any, threads: int) -> Tensor: ...

    def after_step(self, pieces: Sequence[Any]) -> None:  # noqa: B027
        """Update what no gradient reaches."""

    @abstractmethod
    def validation_error(self) -> float:
        """In percent."""


def _prefetched(lesson: Lesson, first: int, pool: ThreadPoolExecutor) -> Iterator[Sequence[Any]]:
    futures = (
        pool.submit(lesson.batch, step, np.random.default_rng([lesson.job.seed, step]))
        for step in itertools.count(first)
    )
    ahead = collections.deque(itertools.islice(futures, _STEPS_AHEAD))
    for future in futures:
        ahead.append(future)
        yield ahead.popleft().result()


def _set_gradients(lesson: Lesson, pieces: Sequence[Any]) -> float:
    """To those of the pieces' mean loss, which is returned."""
    parameters, threads_each = list(lesson.network.parameters()), max(lesson.job.threads // len(pieces), 1)

    @torch.enable_grad()
    def differentiate(piece: Any) -> tuple[Tensor, ...]:
        loss = lesson.loss(piece, threads_each) / len(pieces)
        return loss.detach(), *torch.autograd.grad(loss, parameters, materialize_grads=True)

    results = map_pieces(differentiate, pieces, lesson.job.threads, lesson.device, threads_each)
    loss, *gradients = (sum(terms[1:], terms[0]) for terms in zip(*results, strict=True))
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    if not math.isfinite(loss + torch.nn.utils.clip_grad_norm_(parameters, _LARGEST_GRADIENT)):
        raise StereolineError("the training diverged; delete its checkpoint, and lower train.rate")
    return float(loss)


class _State:
    """The tensors of a checkpoint."""

    def __init__(self, lesson: Lesson) -> None:
        self.network, parameters = (
            lesson.network,
            [{"params": members, "times": times} for members, times in lesson.groups()],
        )
        adaptive = {"adam": torch.optim.Adam, "muon": Muon}.get(lesson.settings.optimizer)
        self.optimizer = (
            adaptive(parameters, betas=lesson.betas) if adaptive else torch.optim.SGD(parameters, momentum=0.9)
        )
        self.best = tensors_of(self.network)
        self.losses: list[float] = []  # since the last validation

    def tensors(self) -> dict[str, Array]:
        groups = {"network": tensors_of(self.network), "best": self.best, "recent": {"losses": np.array(self.losses)}}
        for index, moments in self.optimizer.state_dict()["state"].items():
            groups[str(index)] = {name: tensor.cpu().numpy() for name, tensor in moments.items()}
        return {f"{group}/{name}": tensor for group, members in groups.items() for name, tensor in members.items()}

    def restore(self, tensors: dict[str, Array]) -> None:
        groups: dict[str, dict[str, Tensor]] = collections.defaultdict(dict)
        for path, tensor in tensors.items():
            group, name = path.split("/")
            groups[group][name] = torch.tensor(tensor)
        self.network.load_state_dict(groups.pop("network"))
        self.best = {name: tensor.numpy() for name, tensor in groups.pop("best").items()}
        self.losses = groups.pop("recent")["losses"].tolist()
        moments = {int(index): members for index, members in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})


def _validate(lesson: Lesson, state: _State, history: History, may_be_kept: bool) -> None:
    point = Point(history.step, statistics.fmean(state.losses) if state.losses else None, lesson.validation_error())
    history.points.append(point)
    state.losses.clear()
    if may_be_kept and (history.best is None or point.error <= history.best.error):
        history.best, state.best = point, tensors_of(lesson.network)


def descend(
    lesson: Lesson, checkpoint: Checkpoint, history: History, saved: dict[str, Array], is_trained: bool
) -> dict[str, Array]:
    """The weights with the least validation error. The starting ones compete only if they are trained."""
    job, state, update_clock = lesson.job, _State(lesson), history.clock()
    if saved:
        state.restore(saved)
    else:
        _validate(lesson, state, history, is_trained)
    with ThreadPoolExecutor(1) as pool, one_torch_thread():
        batches = _prefetched(lesson, history.step, pool)
        progress = job.progress(history.step, lesson.usual_steps, history.seconds)
        while progress < 1:
            started = time.perf_counter()
            pieces = next(batches)
            history.waiting += time.perf_counter() - started
            for group in state.optimizer.param_groups:
                group["lr"] = group["times"] * lesson.rate(history.step, progress)
            state.losses.append(_set_gradients(lesson, pieces))
            state.optimizer.step()
            lesson.after_step(pieces)
            history.step += 1
            update_clock()
            before, progress = progress, job.progress(history.step, lesson.usual_steps, history.seconds)
            if is_milestone := int(progress * lesson.validations) > int(before * lesson.validations):
                _validate(lesson, state, history, True)
            if is_milestone or checkpoint.is_due:
                checkpoint.write(history, state.tensors())
            job.show(f"step {history.step}, validation error {history.points[-1].error:.2f} %", progress)
    if state.losses:  # resumed with a budget that was already spent
        _validate(lesson, state, history, True)
    update_clock()
    return state.best


def training_record(
    job: TrainingJob, settings: Settings, starts: Sequence[Weights], history: History
) -> dict[str, Any]:
    """How weights came about. They have also seen the datasets of those that they started from."""
    assert history.best
    inherited = (name for weights in starts for name in weights.training.get("datasets", ()))
    return {
        "settings": settings.model_dump(),
        "start": starts[0].digest if starts else None,
        "seed": job.seed,
        "steps": history.step,
        "pairs": len(job.training),
        "datasets": sorted({*inherited, *(scene.dataset for scene in job.training)}),
        "validation_error": history.best.error,
    }
