"""Checkpoints, from which a training that was stopped goes on as if it had not been."""

import dataclasses
import json
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from stereoline.data.files import write_files
from stereoline.data.scenes import Scene
from stereoline.errors import StereolineError
from stereoline.fingerprints import fingerprint
from stereoline.kernels.types import Array
from stereoline.networks.weights import encode_tensors, read_tensors
from stereoline.training.examples import load_example
from stereoline.training.job import History, TrainingJob, beside

SECONDS_APART = 15


def _content(scene: Scene, disparities: range) -> str:
    example = load_example(scene, disparities)
    return fingerprint(*example.pair.views, np.ascontiguousarray(example.truth))


def _digest(tensors: Mapping[str, Array], record: Mapping[str, Any]) -> str:
    parts = (part for name in sorted(tensors) for part in (name, tensors[name].tobytes()))
    return fingerprint(json.dumps([record.get("recipe"), record.get("history")]), *parts)


class Checkpoint:
    def __init__(self, job: TrainingJob, recipe: Mapping[str, Any]) -> None:
        """`recipe` names what else a resumed run must share with the first. The budget may change."""
        scenes = [repr(scene.path) for scene in (*job.training, *job.validation)]
        common = {"method": job.method, "seed": job.seed, "data": fingerprint(*scenes), "range": repr(job.disparities)}
        common["validation pairs"] = fingerprint(*(_content(scene, job.disparities) for scene in job.validation))
        self._path, self._recipe = beside(job.output, "checkpoint"), json.loads(json.dumps({**common, **recipe}))
        self._saved = time.perf_counter()

    def read(self) -> tuple[History, dict[str, Array]]:
        """A fresh history if there is none."""
        if not self._path.exists():
            return History(), {}
        try:
            tensors, record = read_tensors("a checkpoint", self._path)
        except StereolineError as error:
            raise StereolineError(f"{str(error).rpartition(';')[0]}; delete it to start again") from None
        if record.get("digest") != _digest(tensors, record):
            raise StereolineError(f"{str(self._path)!r} is damaged: it fails its checksum; delete it to start again")
        if changed := [key for key, value in self._recipe.items() if record["recipe"].get(key) != value]:
            raise StereolineError(
                f"{str(self._path)!r} holds an unfinished training that differs in {changed[0]}; "
                "repeat its command to finish it, delete it, or choose another output"
            )
        return History.restored(record["history"]), tensors

    @property
    def is_due(self) -> bool:
        return time.perf_counter() - self._saved > SECONDS_APART

    def write(self, history: History, tensors: Mapping[str, Array]) -> None:
        record = {"recipe": self._recipe, "history": dataclasses.asdict(history)}
        write_files(
            {self._path: encode_tensors("a checkpoint", tensors, record | {"digest": _digest(tensors, record)})}
        )
        self._saved = time.perf_counter()
