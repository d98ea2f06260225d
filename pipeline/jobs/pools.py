"""Where pairs are worked on. Threads, processes and a cluster are all a `concurrent.futures.Executor`."""

import contextlib
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from typing import NamedTuple

from stereoline.data.pairs import Item
from stereoline.data.scenes import Scene
from stereoline.errors import StereolineError
from stereoline.jobs.manifest import Outcome
from stereoline.jobs.worker import Order, failure, process

Task = tuple[Item, Scene | None]

_CONNECTING_SECONDS = 20


class Pool(NamedTuple):
    start: Callable[[], Executor]
    slots: Callable[[], int]  # how many pairs it can work on at once


def _serve_parent() -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive it."""

    def follow() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@contextlib.contextmanager
def opened_pool(lanes: int, workers: int | None, scheduler: str | None) -> Iterator[Pool]:
    if workers:
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        yield Pool(lambda: ProcessPoolExecutor(workers, context, _serve_parent), lambda: workers)
    elif not scheduler:
        yield Pool(lambda: ThreadPoolExecutor(lanes), lambda: lanes)
    else:
        try:
            from distributed import Client, comm

            comm.get_address_host_port(scheduler)
            client = Client(scheduler, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except ImportError:
            raise StereolineError("a scheduler needs Dask; run pip install 'stereoline[cluster]'") from None
        except (OSError, ValueError) as error:
            raise StereolineError(f"cannot reach the scheduler {scheduler!r}: {error}; check its address") from None
        with client:
            if not client.nthreads():
                logging.getLogger("stereoline").warning("The scheduler has no workers yet; waiting for one.")
            yield Pool(lambda: client.get_executor(pure=False), lambda: max(sum(client.nthreads().values()), 1))


def _until_broken(
    pool: Pool, order: Order, tasks: Iterator[Task], ahead: int, take: Callable[[Outcome], None]
) -> list[Task]:
    """The tasks that were lost with a worker process, if one died. With `ahead` 0 they go one by one."""
    running: dict[Future[Outcome], Task] = {}
    lost: list[Task] = []

    def collect(futures: Iterable[Future[Outcome]]) -> None:
        for future in futures:
            if future.cancelled():
                raise StereolineError("the scheduler has gone; start it again, and repeat the command to go on")
            task, error = running.pop(future), future.exception()
            if isinstance(error, BrokenExecutor):
                lost.append(task)
            else:
                take(failure(task[0], f"its worker failed: {error!r}") if error else future.result())

    executor, most = pool.start(), 1
    try:
        for count, task in enumerate(tasks):
            most = most if count % 16 else ahead * pool.slots() or 1
            try:
                running[executor.submit(process, order, *task)] = task
            except BrokenExecutor:
                lost.append(task)
            while len(running) >= most:
                collect(wait(running, return_when=FIRST_COMPLETED).done)
            if lost:
                break
        while running:
            collect(wait(running, return_when=FIRST_COMPLETED).done)
    except KeyboardInterrupt:
        can_cancel = isinstance(executor, ThreadPoolExecutor)  # the others cannot tell what has begun
        begun = [future for future in running if not (can_cancel and future.cancel())]
        collect(wait(begun).done)
        raise
    finally:
        executor.shutdown(wait=not any(not future.done() for future in running))
    return lost


def run_tasks(pool: Pool, order: Order, tasks: Iterable[Task], take: Callable[[Outcome], None]) -> None:
    """A dead process takes its pool down. Its tasks then run alone, so that only one that kills it fails."""
    remaining = iter(tasks)
    while lost := _until_broken(pool, order, remaining, 2, take):
        for task in lost:
            if _until_broken(pool, order, iter([task]), 0, take):
                take(failure(task[0], "its worker process died, perhaps for lack of memory; lower --memory"))
