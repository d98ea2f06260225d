"""How much cache a job's named stages take, and whether that fits."""

import contextlib
import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

from stereoline.cache import Store
from stereoline.data.images import image_shape
from stereoline.errors import StereolineError, cache_too_small
from stereoline.jobs.matcher import JobMatcher
from stereoline.jobs.pools import Task
from stereoline.jobs.worker import matcher_for
from stereoline.memory import in_words

_MEASURED, _SIZED = 6, 500  # pairs whose range is found, and pairs whose size is read


def _spread(tasks: Sequence[Task], count: int) -> Sequence[Task]:
    return tasks[:: -(-len(tasks) // count)]


def _pixels(task: Task) -> int:
    height, width = image_shape(Path(task[0].left)) or (0, 0)
    return height * width


def cache_needed(matcher: JobMatcher, tasks: Sequence[Task]) -> float:
    rates = []
    for task in _spread(tasks, _MEASURED):
        with contextlib.suppress(StereolineError, ZeroDivisionError):  # such a pair is reported in its turn
            rates.append(matcher_for(matcher, task[0]).entry_bytes(task[0].left, task[0].right) / _pixels(task))
    return statistics.fmean(rates or [0]) * statistics.fmean(map(_pixels, _spread(tasks, _SIZED))) * len(tasks)


def make_way(store: Store, size: float) -> None:
    """Raises if it cannot fit. What is cached already may be part of it."""
    if size > store.limit:
        raise cache_too_small(size, store.limit)
    free = shutil.disk_usage(
        next(path for path in (store.folder, *store.folder.absolute().parents) if path.exists())
    ).free
    if size > free + (held := sum(entry.size for entry in store.entries())):
        raise StereolineError(
            f"these stages need about {in_words(size)} of cache, and the disk of {str(store.folder)!r} has "
            f"{in_words(free + held)} for it; free some, choose another --cache-dir, or name fewer stages"
        )
    if size > free:
        Store(store.folder, free + held).make_room(int(size))
