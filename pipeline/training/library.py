"""The scenes that a cost's training draws from."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator, default_rng

from stereoline.data.scenes import Scene
from stereoline.training.examples import Example, load_example
from stereoline.training.job import TrainingJob

_HELD_PIXELS = 1 << 28  # about 2.4 GB, before `prepare`
_STEPS_PER_SCENE = 4


class Library[Source]:
    """All that fit in memory, as a window that slides over the others."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        disparities: range,
        prepare: Callable[[Example], Source],
        in_colour: bool = False,
        bulk: int = 1,
    ) -> None:
        """`bulk` is about how many times larger `prepare` makes an example."""
        self._count, pixels = len(scenes), load_example(scenes[0], disparities).truth.size
        self._held = min(max(_HELD_PIXELS // (bulk * pixels), 2), len(scenes))
        self._source = functools.lru_cache(self._held + self._held // 8)(
            lambda index: prepare(load_example(scenes[index], disparities, in_colour))
        )

    def fill(self, show: Callable[[str, float], None]) -> None:
        for index in range(self._held):
            show("reading scenes", index / self._held)
            self._source(index)

    def __len__(self) -> int:
        return self._count

    def at(self, index: int) -> Source:
        return self._source(index)

    def in_turn(self, turn: int, seed: int) -> Source:
        """Each epoch has every scene once, in an order of its own."""
        epoch, place = divmod(turn, self._count)
        return self._source(int(default_rng([seed, epoch]).permutation(self._count)[place]))

    def draw(self, step: int, rng: Generator) -> Source:
        return self._source((step // _STEPS_PER_SCENE + int(rng.integers(self._held))) % self._count)


class Libraries:
    """One for each dataset. A `power` under 1 draws from a small one more often than its size would have it."""

    def __init__(self, job: TrainingJob, power: float, in_colour: bool = False) -> None:
        datasets = dict.fromkeys(scene.dataset for scene in job.training)
        groups = [[scene for scene in job.training if scene.dataset == name] for name in datasets]
        self._libraries = [plain_library(scenes, job.disparities, in_colour) for scenes in groups]
        self._shares = np.power(list(map(len, groups)), power)
        for library in self._libraries:
            library.fill(job.show)

    def draw(self, step: int, count: int, rng: Generator) -> list[Example]:
        chosen = rng.choice(len(self._shares), count, p=self._shares / self._shares.sum())
        return [self._libraries[index].draw(step, rng) for index in chosen]


def plain_library(scenes: Sequence[Scene], disparities: range, in_colour: bool) -> Library[Example]:
    return Library(scenes, disparities, lambda example: example, in_colour, 3 if in_colour else 1)
