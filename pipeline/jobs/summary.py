"""The summary page of a job: its totals, and its worst pairs."""

import collections
import contextlib
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stereoline.data.maps import read_disparity
from stereoline.data.preview import preview
from stereoline.errors import StereolineError
from stereoline.evaluation.scoring import COVERAGE, MEAN_ERROR
from stereoline.jobs.manifest import DONE, Outcome
from stereoline.jobs.worker import UNMATCHED
from stereoline.kernels.types import Bytes

_WORST, _LISTED, _THUMBNAIL = 12, 200, 420


def _picture(folder: Path, outcome: Outcome) -> Bytes | None:
    for file in outcome.outputs:
        if file.startswith("disp") or len(outcome.outputs) <= 2:
            with contextlib.suppress(StereolineError):
                disparity = read_disparity(folder / file)
                step = -(-max(disparity.shape) // _THUMBNAIL)
                return preview(disparity[::step, ::step])
    return None


def mean_figures(outcomes: Sequence[Outcome]) -> dict[str, tuple[float, int]]:
    """And of how many pairs."""
    values = collections.defaultdict(list)
    for outcome in outcomes:
        for name, value in outcome.figures.items():
            values[name].append(value)
    return {name: (statistics.fmean(found), len(found)) for name, found in values.items() if name != COVERAGE}


def summary(
    folder: Path, header: Mapping[str, Any], outcomes: Sequence[Outcome], total: int, strays: list[str]
) -> bytes:
    from stereoline.pages import render

    done = [outcome for outcome in outcomes if outcome.status == DONE]
    measure = MEAN_ERROR if any(MEAN_ERROR in outcome.figures for outcome in done) else UNMATCHED
    worst = sorted((pair for pair in done if measure in pair.figures), key=lambda pair: -pair.figures[measure])[:_WORST]
    return render(
        "summary.html",
        header=header,
        total=total,
        done=done,
        failed=[outcome for outcome in outcomes if outcome.status != DONE],
        noted=[outcome for outcome in done if outcome.notes],
        strays=strays,
        means=mean_figures(done),
        measure=measure,
        worst=[(outcome, _picture(folder, outcome)) for outcome in worst],
        listed=_LISTED,
        mean_error=MEAN_ERROR,
    )
