"""The search for the best hand-set penalties: the baseline that learning must beat."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stereoline.configuration import checked_steps, encode_configuration
from stereoline.errors import StereolineError
from stereoline.kernels.types import Array
from stereoline.stages.method import Job
from stereoline.stages.regulariser import Regulariser
from stereoline.training.checkpoints import Checkpoint
from stereoline.training.job import History, Point, Positive, Settings, TrainingJob
from stereoline.training.scoring import error_rate
from stereoline.training.volumes import Volumes

Values = dict[str, float]

_USUAL_TRIALS = 200
_FACTORS = (2, 2**0.5, 2**0.25)
# Besides each parameter alone, those that mostly want to move together.
_GROUPS = (("p1", "p2"), ("p1", "p2", "q1"), ("p1", "p2", "q2"), ("p1", "alpha"))


class SearchSettings(Settings):
    gigabytes: Positive = 1.0  # of training volumes, which a trial is scored on; they are held in memory


def _trials(start: Values, is_better: Callable[[Values], bool]) -> Iterator[None]:
    """A compass search on the logarithms, with ever smaller steps. It pauses after each trial."""
    best, groups = start, [group for group in (*_GROUPS, *zip(start)) if set(group) <= set(start)]
    for factor in _FACTORS:
        before = None
        while best != before:
            before = best
            for group in groups:
                for step in (factor, 1 / factor):
                    origin = best
                    while is_better(trial := best | {key: float(f"{best[key] * step:.3g}") for key in group}):
                        best = trial
                        yield
                    yield
                    if best != origin:
                        break


def search_penalties(
    job: TrainingJob, parameters: dict[str, dict[str, Any]], settings: SearchSettings
) -> tuple[dict[Path, bytes], History]:
    """A configuration file with the penalties that make the fewest errors on the training scenes."""
    steps = checked_steps(parameters)
    regulariser = next((step for step in reversed(steps) if isinstance(step.method, Regulariser)), None)
    if regulariser is None:
        raise StereolineError("the search needs an sgm or a crf step; add one to steps")
    cost, penalty = regulariser.inputs["cost"], regulariser.inputs["penalty"]
    start = {key: value or 1e-3 for key, value in penalty.method.model_dump().items()}
    checkpoint = Checkpoint(
        job, {**settings.model_dump(), **{step.name: step.method.model_dump_json() for step in steps}}
    )
    history, saved = checkpoint.read()
    known = {tuple(row[:-1]): row[-1] for row in saved["trials"].tolist()} if saved else {}

    volumes, workspace = Volumes(job, [steps[0], cost]), job.new_workspace()
    held_out = volumes.add(job.validation)
    tuning = [(index, volumes.read(index)) for index in volumes.add(job.training, settings.gigabytes * 1e9)]
    update_clock, best, least = history.clock(), start, math.inf

    def with_values(values: Values) -> dict[str, dict[str, Any]]:
        return parameters | {penalty.name: {"method": job.method, **values}}

    def error(values: Values, chosen: Iterable[tuple[int, Array]]) -> float:
        try:
            methods = {step.name: step.method for step in checked_steps(with_values(values))}
        except StereolineError:  # out of bounds
            return math.inf
        solver, rule = methods[regulariser.name], methods[penalty.name]
        assert isinstance(solver, Regulariser)
        return error_rate(
            volumes,
            chosen,
            lambda pair: rule.run(Job(pair, workspace, {}), None),
            solver,
            settings.threshold,
            workspace,
        )

    def is_better(values: Values) -> bool:
        nonlocal best, least
        trial = tuple(values.values())
        if trial not in known and (not known or job.progress(history.step, _USUAL_TRIALS, history.seconds) < 1):
            known[trial], history.step = error(values, tuning), history.step + 1
        if improves := known.get(trial, math.inf) < least:
            best, least = values, known[trial]
            if not history.best or least < (history.best.loss or 0):
                history.best = Point(history.step, least, error(values, ((i, volumes.read(i)) for i in held_out)))
                history.points.append(history.best)
        update_clock()
        if checkpoint.is_due:
            checkpoint.write(history, {"trials": np.array([[*tried, rate] for tried, rate in known.items()])})
        return bool(improves)

    is_better(start)
    for _ in _trials(start, is_better):
        job.show(
            f"trial {history.step}, error {least:.2f} %", job.progress(history.step, _USUAL_TRIALS, history.seconds)
        )
    return {job.output: encode_configuration(with_values(best), job.output.parent)}, history
