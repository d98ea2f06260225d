"""Worker threads that are safe to use from several threads, after a fork, and after the main thread has ended.

Numba's `parallel=True` layer kills a forked child under GNU OpenMP, and `concurrent.futures` refuses work once the
main thread is done.
"""

import os
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any

_Outcome = tuple[Any, BaseException | None]
_Inbox = SimpleQueue[tuple[Callable[[], Any], SimpleQueue[_Outcome]]]

_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _serve_one(inbox: _Inbox) -> None:
    task, outbox = inbox.get()
    try:
        outcome: _Outcome = task(), None
    except BaseException as error:
        outcome = None, error
    _idle.append(inbox)
    outbox.put(outcome)


def _serve(inbox: _Inbox) -> None:
    while True:
        _serve_one(inbox)  # in a frame of its own, so that an idle worker holds on to no arrays


def _start(task: Callable[[], Any]) -> SimpleQueue[_Outcome]:
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="stereoline", daemon=True).start()
    outbox: SimpleQueue[_Outcome] = SimpleQueue()
    inbox.put((task, outbox))
    return outbox


def run_together[Result](tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run the first task on this thread, and each other on a worker."""
    outboxes = [_start(task) for task in tasks[1:]]
    results = [tasks[0]()]
    for outbox in outboxes:
        result, error = outbox.get()
        if error:
            raise error
        results.append(result)
    return results
