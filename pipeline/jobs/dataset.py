"""`stereoline.match_dataset`: every pair of a dataset, from where an earlier call stopped."""

import contextlib
import logging
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stereoline.data.datasets import find_scenes
from stereoline.data.files import AnyPath, check_targets, write_files
from stereoline.data.pairs import Found, Item, find_pairs
from stereoline.errors import StereolineError
from stereoline.jobs.disk import cache_needed, make_way
from stereoline.jobs.layouts import Layout, checked_layout
from stereoline.jobs.manifest import DONE, SUMMARY, Manifest, Outcome, stamps
from stereoline.jobs.matcher import JobMatcher
from stereoline.jobs.pools import Task, opened_pool, run_tasks
from stereoline.jobs.summary import summary
from stereoline.jobs.worker import Order
from stereoline.matcher import MAX_THREADS, checked_threads
from stereoline.memory import in_words, memory_limit
from stereoline.version import VERSION


class Progress:
    """Is told how a job goes. Override what you want to hear."""

    def note(self, text: str) -> None:
        logging.getLogger("stereoline").info(text)

    def begin(self, pending: int, total: int, strays: list[str]) -> None:
        pass

    def finished(self, outcome: Outcome) -> None:
        pass


class Report(NamedTuple):
    outcomes: list[Outcome]  # of every pair, also of those that an earlier call finished
    new: int  # how many of them this call made
    strays: list[str]  # views without a partner
    page: Path | None  # None if the job only filled the cache

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status != DONE]


def _tasks(dataset: Path, items: Sequence[Item]) -> list[Task]:
    """Each with its truth and its stated range, where the dataset has them."""
    scenes = {}
    with contextlib.suppress(StereolineError):
        scenes = {str(scene.left): scene for scene in find_scenes(dataset)} if items else {}
    return [(item, scenes.get(item.left)) for item in items]


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        with FileLock(folder / ".lock", blocking=False):
            yield
    except Timeout:
        raise StereolineError(
            f"another job is writing into {str(folder)!r}; wait for it, or choose another output"
        ) from None


def _wanted(order: Order, item: Item) -> dict[str, str]:
    assert order.layout
    return order.layout.files(item, order.matcher.has_calibration or bool(item.calibration))


def _planned(order: Order, items: Sequence[Item]) -> list[str]:
    owners: dict[str, Item] = {}
    for item in items:
        for file in _wanted(order, item).values():
            if (other := owners.setdefault(file, item)) is not item:
                raise StereolineError(f"both {other.name!r} and {item.name!r} would make {file!r}; give one at a time")
    return [*owners, SUMMARY]


def _is_current(manifest: Manifest, order: Order, item: Item) -> bool:
    outcome = manifest.outcomes.get(item.name)
    if not outcome or outcome.status != DONE or not outcome.is_of(stamps(item.files)):
        return False
    return set(_wanted(order, item).values()) <= set(outcome.products) and manifest.is_whole(outcome)


class _Job(NamedTuple):
    dataset: Path
    found: Found
    order: Order
    workers: int | None
    scheduler: str | None
    progress: Progress

    @contextlib.contextmanager
    def _ready_for(self, items: Sequence[Item]) -> Iterator[Callable[[Callable[[Outcome], None]], None]]:
        """Gives what does the work. All that can refuse it has been asked by then."""
        matcher, tasks = self.order.matcher, _tasks(self.dataset, items)
        store = matcher.store if tasks and matcher.names_stages else None
        if store:
            size = cache_needed(matcher, tasks) * len(self.found.items) / len(tasks)
            make_way(store, size)
            self.progress.note(f"these stages take about {in_words(size)} in {str(store.folder)!r}")
        # Pairs that are fewer than the lanes get the idle ones' threads.
        order = self.order._replace(matcher=matcher.for_job(), lanes=min(self.order.lanes, max(len(tasks), 1)))

        def work(keep: Callable[[Outcome], None]) -> None:
            def take(outcome: Outcome) -> None:
                keep(outcome)
                self.progress.finished(outcome)

            self.progress.begin(len(tasks), len(self.found.items), self.found.strays)
            run_tasks(pool, order, tasks, take)

        with opened_pool(order.lanes, self.workers, self.scheduler if tasks else None) as pool:
            try:
                yield work
            finally:
                if store:
                    store.make_room(0)

    def fill_cache(self) -> Report:
        outcomes: list[Outcome] = []
        with self._ready_for(self.found.items) as work:
            work(outcomes.append)
        return Report(outcomes, len(outcomes), self.found.strays, None)

    def write_outputs(self, description: dict[str, Any], overwrite: bool) -> Report:
        (items, strays), folder = self.found, self.order.folder
        manifest, planned = Manifest(folder, description, overwrite), _planned(self.order, items)
        if file := manifest.foreign(planned):
            raise StereolineError(f"{str(folder / file)!r} exists; choose another output, or add --overwrite")
        pending = [item for item in items if overwrite or not _is_current(manifest, self.order, item)]
        waiting = {item.name for item in pending}

        def keep(outcome: Outcome) -> None:
            manifest.add(outcome)
            waiting.remove(outcome.name)

        def outcomes() -> list[Outcome]:
            return [manifest.outcomes[item.name] for item in items if item.name not in waiting]

        with self._ready_for(pending) as work, manifest.opened(planned):
            try:
                work(keep)
            finally:
                write_files({folder / SUMMARY: summary(folder, manifest.header, outcomes(), len(items), strays)})
        if gone := len(manifest.outcomes) - len(items):
            self.progress.note(f"the output also holds {gone:,} pairs that the dataset no longer has")
        return Report(outcomes(), len(pending), strays, folder / SUMMARY)


def _checked_folder(output: AnyPath, dataset: Path) -> Path:
    folder = Path(os.path.expanduser(output)).absolute()
    if folder.suffix and not str(output).endswith(("/", os.sep)) and not folder.is_dir():
        raise StereolineError(f"a dataset's outputs need a folder, not {str(output)!r}; end its name with /")
    check_targets([folder / SUMMARY], [dataset])
    return folder


def _check_apart(folder: Path, items: Sequence[Item]) -> None:
    homes, real = {os.path.dirname(file) for item in items for file in item.files}, folder.resolve()  # noqa: PTH120
    if inside := next((home for home in homes if Path(home).resolve().is_relative_to(real)), None):
        raise StereolineError(f"the output holds the dataset's files in {inside!r}; choose another folder")


def _selected(found: Found, layout: Layout, matcher: JobMatcher, own_calibrations: bool) -> Found:
    items = [item for item in found.items if layout.takes(item)]
    if not items:
        raise StereolineError(f"no pair is named as {layout.submission} wants it, as in 000000_10; drop --submission")
    if matcher.has_calibration or not own_calibrations:
        items = [item._replace(calibration=(), cameras=None) for item in items]
    if (
        (layout.is_metric or matcher.needs_calibration)
        and not matcher.has_calibration
        and not any(item.calibration for item in items)
    ):
        raise StereolineError("depth needs the cameras, and the dataset has no calibration; give a --calibration")
    return Found(items, found.strays)


def match_dataset(
    dataset: AnyPath,
    output: AnyPath = "out/",
    *,
    write: str | None = None,
    format: str | None = None,
    submission: str | None = None,
    own_calibrations: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    **options: Any,
) -> Report:
    """Match each pair that has no current outputs yet. A pair that fails is reported, and the others go on.

    Args:
        dataset: a folder, or a CSV list of pairs.
        write, format: the products, as in "disparity,depth", and the maps' format.
        submission: kitti2015, kitti2012, middlebury or eth3d, for that benchmark's layout.
        own_calibrations: whether to use those that the dataset has.
        workers: the number of local processes. Without it, and without a `scheduler`, threads do the work.
        scheduler: the address of a Dask scheduler, whose workers see the same files.
        overwrite: do all pairs again, and replace the results of another configuration.
        threads, memory: for all local workers together; for each of a cluster's.
        options: those of `Matcher`.
    """
    root, layout = Path(os.path.expanduser(dataset)), checked_layout(write, format, submission)
    if workers is not None and (scheduler or workers not in range(1, MAX_THREADS + 1)):
        raise StereolineError(f"workers cannot be {workers!r}; give 1 to {MAX_THREADS}, and no scheduler with them")
    cores = checked_threads(threads or (1 if scheduler else None))
    share = memory if scheduler else memory_limit(memory) // (workers or 1)
    matcher, folder = JobMatcher(memory=share, threads=cores, **options), _checked_folder(output, root)
    found = _selected(find_pairs(root, bool(options.get("split"))), layout, matcher, own_calibrations)
    # One lane more than there are cores keeps them busy while a pair waits for the disk.
    lanes, each = (1, max(cores // (workers or 1), 1)) if workers or scheduler else (cores + 1, cores)
    fills_cache = not matcher.regularises and not write and not submission
    order = Order(uuid.uuid4().hex, matcher, None if fills_cache else layout, folder, lanes, each)
    job = _Job(root, found, order, workers and min(workers, len(found.items)), scheduler, progress or Progress())
    if fills_cache:
        return job.fill_cache()
    _check_apart(folder, found.items)
    description = {"version": VERSION, "dataset": str(root.resolve()), "own_calibrations": own_calibrations}
    with _locked(folder):
        return job.write_outputs(description | {"submission": submission} | matcher.configuration, overwrite)
