"""Frozen cost volumes for training, in the cache, and mostly as bytes. They are the `cost` stage's own entries."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from stereoline.configuration import Step
from stereoline.data.scenes import Scene
from stereoline.errors import StereolineError
from stereoline.kernels.types import Array, CostSpec
from stereoline.runner import Run
from stereoline.stages.cost import CostMethod
from stereoline.training.examples import Example, load_example
from stereoline.training.job import TrainingJob

_PADDING = 1.05  # of the chunks at a volume's edges


class Volumes:
    def __init__(self, job: TrainingJob, steps: Sequence[Step]) -> None:
        self._job, cost = job, steps[-1]
        assert isinstance(cost.method, CostMethod)
        self.cost = cost.method.model_copy(update={"form": cost.method.trains_as})
        self._steps = [*steps[:-1], dataclasses.replace(cost, method=self.cost)]
        self.examples: list[Example] = []
        self._keys: list[str] = []

    def _bytes(self, first: int) -> int:
        return sum(
            math.prod(self.spec(index).shape) for index in range(first, len(self.examples))
        ) * self.cost.bytes_per_pixel(1)

    def add(self, scenes: Sequence[Scene], enough_bytes: float = math.inf) -> range:
        """Make the volumes that the cache lacks, and check the others. Gives their indices."""
        job, first, held, added_bytes = self._job, len(self.examples), self._bytes(0), 0
        for done, scene in enumerate(scenes):
            job.show("reading scenes", done / len(scenes))
            example = load_example(scene, job.disparities, self.cost.reads_colour)
            run = self._run(example)
            with run.workspace.serving(None):
                self._keys.append(run.key(self._steps[-1]))
                self.examples.append(example._replace(pair=run.pair))
            added_bytes += self._bytes(first + done)
            if (held + added_bytes) * _PADDING > job.store.limit:
                size = (held + min(added_bytes * len(scenes) / (done + 1), max(enough_bytes, added_bytes))) * _PADDING
                raise StereolineError(
                    f"the cost volumes need about {size / 1e6:,.1f} MB of cache, and its limit is "
                    f"{job.store.limit / 1e6:,.1f} MB; raise --cache-limit, or use fewer pairs with --scenes"
                )
            if added_bytes >= enough_bytes:
                break
        added = range(first, len(self.examples))
        # Those that are there go first, so that the others do not evict them.
        for done, index in enumerate(sorted(added, key=lambda i: not job.store.path(self._keys[i]).exists())):
            job.show("preparing cost volumes", done / len(added))
            self._make(index)
        return added

    def _run(self, example: Example) -> Run:
        return Run(self._steps, example.pair, self._job.new_workspace(), self._job.store, [self._steps[-1].name])

    def _make(self, index: int) -> None:
        run = self._run(self.examples[index])
        with run.workspace.serving(None):
            run.product(self._steps[-1])
        self._keys[index] = run.key(self._steps[-1])

    def spec(self, index: int) -> CostSpec:
        return self.cost.spec(self.examples[index].pair)

    def read(self, index: int, *part: Any) -> Array:
        """A volume, or a crop of it. One that another run has evicted is made again."""
        for _ in range(2):
            if (volume := self._job.store.read_part(self._keys[index], "volume", part)) is not None:
                return volume
            self._make(index)
        raise StereolineError(
            f"cannot keep cost volumes in {str(self._job.store.folder)!r}; "
            "free some space, or choose another --cache-dir"
        )
