"""One pair, from its files to its outputs. This is all that threads, processes and a cluster's workers run."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stereoline.cameras.formats import read_calibration
from stereoline.cameras.rigs import Calibration
from stereoline.data.files import write_files
from stereoline.data.images import image_shape
from stereoline.data.pairs import Item
from stereoline.data.scenes import ALL, VISIBLE, Scene
from stereoline.errors import StereolineError
from stereoline.evaluation.scoring import PIXELS, RULES, score
from stereoline.jobs.layouts import SUBMISSIONS, TIME, Layout
from stereoline.jobs.manifest import DONE, FAILED, Outcome, stamps
from stereoline.jobs.matcher import JobMatcher
from stereoline.kernels.types import Status
from stereoline.outputs import RIGHT_DISPARITY, Plan, encode_outputs, tags_for
from stereoline.result import Result

UNMATCHED = "unmatched"


class Order(NamedTuple):
    """What all pairs of a job share."""

    token: str
    matcher: JobMatcher
    layout: Layout | None  # None only fills the cache
    folder: Path
    lanes: int  # how many pairs a process works on at once
    threads: int  # of that process


class _Gate:
    """Admits pairs while their estimates fit the memory together, and always one."""

    def __init__(self) -> None:
        self._held, self._changed = 0.0, threading.Condition()

    @contextlib.contextmanager
    def admitting(self, share: float) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._held < 1e-9 or self._held + share <= 1)
            self._held += share
        try:
            yield
        finally:
            with self._changed:
                self._held -= share
                self._changed.notify_all()


_gate = _Gate()
_matchers: dict[str, JobMatcher] = {}  # the job's, which keeps its buffers: a task from afar brings a fresh copy


@functools.lru_cache(64)
def _calibration(files: tuple[str, ...], cameras: tuple[int, int] | None, stamp: str) -> Calibration:
    return read_calibration(*files, cameras=cameras)


def matcher_for(matcher: JobMatcher, item: Item, threads: int | None = None) -> JobMatcher:
    own = _calibration(item.calibration, item.cameras, str(stamps(item.calibration))) if item.calibration else None
    return matcher.for_pair(own, item.disparity_range, threads)


def _figures(result: Result, scene: Scene | None, notes: list[str]) -> dict[str, float]:
    """In percent, but for the mean error."""
    if not result.status.size:
        return {}
    sample = result.status[::2]
    figures = {UNMATCHED: 100 * np.count_nonzero(sample & Status.MISMATCHED) / sample.size}
    if scene and result.framing.keeps_grid:
        try:
            truth = scene.truth()
            figures |= score(result.disparity, truth[VISIBLE if VISIBLE in truth else ALL], RULES[scene.dataset])
        except StereolineError as error:
            notes.append(f"it was not scored: {error}")
    return {name: round(float(value), 4) for name, value in figures.items() if name != PIXELS}


def _done(order: Order, matcher: JobMatcher, item: Item, scene: Scene | None, outcome: Outcome) -> Outcome:
    layout = order.layout
    files = layout.files(item, matcher.has_calibration) if layout else {}
    products, time_file, started = list(files.values()), files.pop(TIME, None), time.perf_counter()
    plan = Plan({product: order.folder / file for product, file in files.items()}, bool(layout and layout.products))
    result = matcher(item.left, item.right, right_view=RIGHT_DISPARITY in files, rectified=plan.needs_images)
    seconds = time.perf_counter() - started
    contents, notes = encode_outputs(result, plan, tags_for(result, item.left, item.right), {})
    if time_file and layout and layout.submission:
        contents[order.folder / time_file] = SUBMISSIONS[layout.submission].time_text.format(seconds).encode()
    figures = _figures(result, scene, notes)
    write_files(contents)
    return outcome._replace(
        status=DONE,
        outputs={path.relative_to(order.folder).as_posix(): len(content) for path, content in contents.items()},
        products=products,
        notes=[*result.notes, *notes],
        figures=figures,
        disparity_range=list(result.disparity_range),
        entries=[str(step.entry) for step in result.steps if step.entry and matcher.names_stages],
    )


def failure(item: Item, reason: str) -> Outcome:
    return Outcome(item.name, FAILED, stamps(item.files), {}, error=reason)


def process(order: Order, item: Item, scene: Scene | None) -> Outcome:
    """It raises nothing: a fault is the outcome."""
    if (matcher := _matchers.get(order.token)) is None:
        _matchers.clear()
        matcher = _matchers[order.token] = order.matcher
    outcome, started = failure(item, "")._replace(error=None), time.perf_counter()
    try:
        shape = image_shape(Path(item.left))
        share = min(matcher.share_of_memory(shape, item.disparity_range), 1) if shape else 0
        threads = max(order.threads // order.lanes, math.floor(order.threads * share), 1)
        with _gate.admitting(share):
            started = time.perf_counter()
            outcome = _done(order, matcher_for(matcher, item, threads), item, scene, outcome)
    except StereolineError as error:
        outcome = outcome._replace(error=str(error))
    except Exception as error:
        outcome = outcome._replace(error=repr(error))
    return outcome._replace(seconds=round(time.perf_counter() - started, 4))
