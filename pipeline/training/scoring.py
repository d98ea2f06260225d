"""The error of penalties on frozen volumes, before any refinement."""

from collections.abc import Callable, Iterable

import numpy as np

from stereoline.kernels.cpu.costs import stored_costs
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.types import Array, Penalties
from stereoline.kernels.workspace import Workspace
from stereoline.stages.method import Pair
from stereoline.stages.sgm import Sgm
from stereoline.training.volumes import Volumes


def error_rate(
    volumes: Volumes,
    chosen: Iterable[tuple[int, Array]],
    penalties_of: Callable[[Pair], Penalties],
    sgm: Sgm,
    threshold: float,
    workspace: Workspace,
) -> float:
    """In percent of the visible pixels of the chosen volumes, each given with its index."""
    errors = pixels = 0
    for index, volume in chosen:
        example = volumes.examples[index]
        with workspace.serving(None):
            costs = workspace.run(stored_costs, volume, volumes.spec(index), sgm.dtype)
            winners = workspace.run(semi_global_match, costs, penalties_of(example.pair), sgm.paths, sgm.dtype)
            errors += example.errors(np.asarray(winners.label), threshold)
        pixels += int(example.rows[-1])
    return 100 * errors / pixels
