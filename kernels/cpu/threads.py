"""Worker threads that are safe to use from several threads, after a fork, and after the main thread has ended.

Numba's `parallel=True` layer kills a forked child under GNU OpenMP, and `concurrent.futures` refuses work once the
main thread is done.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")
_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _serve_one(inbox: _Inbox) -> None:
    task, future = inbox.get()
    try:
        result = task()
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(result)
    _idle.append(inbox)


def _serve(inbox: _Inbox) -> None:
    while True:
        _serve_one(inbox)  # in a frame of its own, so that an idle worker holds on to no arrays


def _start(task: Callable[[], Result]) -> Future[Result]:
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="stereoline", daemon=True).start()
    future: Future[Result] = Future()
    inbox.put((task, future))
    return future


def run_together(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run the first task on this thread, and each other on a worker."""
    others = [_start(task) for task in tasks[1:]]
    return [tasks[0](), *(other.result() for other in others)]
