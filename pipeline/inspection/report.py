"""The report: one HTML page that holds its pictures, and needs no network."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from stereoline.configuration import REGULARISERS
from stereoline.data.preview import preview, usual_span
from stereoline.data.scenes import PLAIN
from stereoline.evaluation.scoring import MEAN_ERROR, RULES, score
from stereoline.inspection.pictures import Picture, Span, error_picture, pictures_of
from stereoline.inspection.run import Inspection
from stereoline.inspection.stored import StepRecord
from stereoline.pages import render
from stereoline.stages.method import METHODS, REGULARISER

_RULE = RULES[PLAIN]


def _figures(run: Inspection, step: StepRecord) -> list[str]:
    if run.truth is None or step.name not in run.entries or (disparity := run.disparity(step.name)) is None:
        return []
    figures = score(disparity, run.truth, _RULE)
    rates = [f"{rate.name} {figures[rate.name]:.2f} %" for rate in _RULE.thresholds if rate.name in figures]
    return rates + ([f"{MEAN_ERROR} {figures[MEAN_ERROR]:.2f} px"] if MEAN_ERROR in figures else [])


def _section(run: Inspection, step: StepRecord, span: Span) -> dict[str, Any]:
    entry = run.entries.get(step.name)
    pictures = None if entry is None else list(pictures_of(run, entry, span))
    return {"step": step, "figures": _figures(run, step), "pictures": pictures}


def _kind(stage: str) -> str:
    return REGULARISER if stage in REGULARISERS else stage


def _rows(runs: list[Inspection], span: Span) -> list[tuple[Any, ...]]:
    """Steps of one kind side by side, and the three regularisers too."""
    kinds = dict.fromkeys(map(_kind, METHODS))
    columns = (
        [[_section(run, step, span) for step in run.steps if _kind(step.stage) == kind] for run in runs]
        for kind in kinds
    )
    return [row for sections in columns for row in itertools.zip_longest(*sections)]


def _difference(runs: list[Inspection]) -> list[Picture]:
    maps = [disparity for run in runs if (disparity := run.disparity()) is not None]
    if len(maps) != 2 or maps[0].shape != maps[1].shape:
        return []
    share = np.mean(abs(maps[0] - maps[1]) > 1)
    pictures = [
        error_picture(f"between {runs[0].last} and {runs[1].last}, in pixels: {share:.2%} differ by over 1", *maps)
    ]
    if (truth := runs[0].truth) is not None:
        gain = abs(maps[0] - truth) - abs(maps[1] - truth)
        pictures.append(Picture("the first run's error less the second's", preview(gain, (-2, 2)), (-2, 2)))
    return pictures


def report(named_runs: Mapping[str, Inspection], nonce: str | None = None) -> bytes:
    """Of one run, or of two side by side. With a `nonce`, the page is the viewer's, and may run its script."""
    runs = list(named_runs.values())
    known = [values for run in runs for values in (run.disparity(), run.truth) if values is not None]
    span = usual_span(np.concatenate([values.ravel() for values in known] or [np.zeros(1, np.float32)]))
    return render(
        "report.html",
        runs=named_runs,
        rows=_rows(runs, span),
        difference=_difference(runs),
        scale=preview(np.linspace(0, 1, 64, dtype=np.float32)[None], (0, 1)),
        rule=_RULE.description,
        nonce=nonce,
    )
