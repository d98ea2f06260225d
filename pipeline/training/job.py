"""What every kind of training is given, and what it gives back."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from stereoline.cache import Store
from stereoline.data.scenes import Scene
from stereoline.devices import new_workspace
from stereoline.kernels.workspace import Workspace
from stereoline.networks.weights import SUFFIX
from stereoline.parameters import Parameters

Count = Annotated[int, Field(ge=1, le=4096)]
Positive = Annotated[float, Field(gt=0, le=1e6)]
Side = Annotated[int, Field(ge=2, le=1 << 14)]
Strength = Annotated[float, Field(ge=0, le=2)]
Weight = Annotated[float, Field(ge=0, le=1e6)]


class Settings(Parameters):
    """The keys of `train.`."""

    validation: Annotated[float, Field(gt=0, lt=1)] = 0.1
    threshold: Positive = 3.0

    @property
    def most_validation_scenes(self) -> int:
        return 24


def beside(output: Path, kind: str) -> Path:
    return output.with_name(f"{output.name}.{kind}")


def weights_beside(configuration: Path, method: str) -> Path:
    return configuration.with_suffix(f".{method}{SUFFIX}")


@dataclass(frozen=True)
class TrainingJob:
    method: str
    training: Sequence[Scene]
    validation: Sequence[Scene]
    disparities: range  # empty for each scene's own
    seed: int
    steps: int | None
    seconds: float | None
    store: Store
    card: int | None
    threads: int
    output: Path
    show: Callable[[str, float], None]  # what is being done, and the share of it that is done

    def weights_file(self, method: str) -> Path:
        return weights_beside(self.output, method)

    def new_workspace(self) -> Workspace:
        workspace = new_workspace(self.card)
        workspace.threads = self.threads
        return workspace

    def progress(self, step: int, usual_steps: int, seconds: float) -> float:
        """From 0 to 1: whichever of the two budgets is further spent."""
        steps = self.steps or (None if self.seconds else usual_steps)
        return min(max(step / steps if steps else 0, seconds / self.seconds if self.seconds else 0), 1)


class Point(NamedTuple):
    step: int
    loss: float | None  # the mean since the last point
    error: float  # on the validation scenes, in percent


@dataclass
class History:
    """It goes on across a resume."""

    step: int = 0
    seconds: float = 0.0
    waiting: float = 0.0  # of those, for data
    points: list[Point] = field(default_factory=list)
    best: Point | None = None  # that of the result

    @classmethod
    def restored(cls, values: dict[str, Any]) -> History:
        points, best = [Point(*point) for point in values["points"]], values["best"] and Point(*values["best"])
        return cls(values["step"], values["seconds"], values["waiting"], points, best)

    def clock(self) -> Callable[[], None]:
        """A function that brings `seconds` up to date, counting from now."""
        origin = time.perf_counter() - self.seconds
        return lambda: setattr(self, "seconds", time.perf_counter() - origin)
