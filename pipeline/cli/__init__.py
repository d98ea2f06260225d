"""The command line: `stereoline LEFT RIGHT` and its subcommands."""

import contextlib
import gc
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from typing import NoReturn

import typer

from stereoline.cli import cache, calibrate, evaluate, inspect, match, train
from stereoline.errors import StereolineError

_SUBCOMMANDS = {
    "calibrate": calibrate.app,
    "inspect": inspect.app,
    "eval": evaluate.app,
    "train": train.app,
    "cache": cache.app,
}


@contextlib.contextmanager
def _without_native_messages() -> Iterator[None]:
    """Image libraries complain straight to file descriptor 2. Only Python's own messages get through."""
    with os.fdopen(os.dup(2), "w", 1, errors="backslashreplace") as stderr, open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
        try:
            with contextlib.redirect_stderr(stderr):
                yield
        finally:
            os.dup2(stderr.fileno(), 2)


def _fail(message: str, status: int = 1) -> int:
    print("stereoline: error:", *message.splitlines(), file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the program, and return its exit status."""
    words, app, name = list(sys.argv[1:] if arguments is None else arguments), match.app, "stereoline"
    if words and words[0] in _SUBCOMMANDS:
        app, name = _SUBCOMMANDS[words[0]], f"{name} {words.pop(0)}"
    try:
        with _without_native_messages():
            return int(app(words, prog_name=name, standalone_mode=False) or 0)
    except typer.TyperException as error:
        return _fail(f"{error.format_message().rstrip('.')}; see '{name} --help'", 2)
    except StereolineError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error}; check the path and its permissions")
    except MemoryError:
        return _fail("out of memory; narrow the disparity range, or scale the images down")


def run_program() -> NoReturn:
    logging.getLogger("tifffile").disabled = True  # a damaged file gets one line, ours
    status = main()
    if "triton" not in sys.modules:  # which torch's optimisers load, and which reports frozen objects as leaks
        gc.freeze()  # the collector would spend 0.2 s on Numba's objects just before the process ends
    raise SystemExit(status)
