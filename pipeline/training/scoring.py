"""The error of penalties on frozen volumes, before any refinement."""

from collections.abc import Callable, Iterable

import numpy as np

from stereoline.kernels.types import Array, Penalties
from stereoline.kernels.workspace import Workspace
from stereoline.stages.method import Job, Pair
from stereoline.stages.regulariser import Regulariser
from stereoline.training.volumes import Volumes


def error_rate(
    volumes: Volumes,
    chosen: Iterable[tuple[int, Array]],
    penalties_of: Callable[[Pair], Penalties],
    regulariser: Regulariser,
    threshold: float,
    workspace: Workspace,
) -> float:
    """In percent of the visible pixels of the chosen volumes, each given with its index."""
    errors = pixels = 0
    for index, volume in chosen:
        example = volumes.examples[index]
        with workspace.serving(None):
            inputs = {"cost": volumes.cost.held(volume, example.pair), "penalty": penalties_of(example.pair)}
            winners = regulariser.solve(Job(example.pair, workspace, inputs), None).winners
            errors += example.errors(np.asarray(winners.label), threshold)
        pixels += int(example.rows[-1])
    return 100 * errors / pixels
