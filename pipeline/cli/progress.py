"""Progress: a bar on a terminal, and else a plain line now and then."""

import contextlib
import datetime
import time
from collections.abc import Callable, Iterator

import typer

Show = Callable[[str, float], None]  # what is being done, and the share of it that is done


@contextlib.contextmanager
def showing(seconds_between_lines: float) -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console, printed = Console(stderr=True), time.monotonic()

    def print_line(doing: str, share: float) -> None:
        nonlocal printed
        if time.monotonic() - printed > seconds_between_lines:
            printed = time.monotonic()
            typer.echo(f"{share:4.0%} {doing}", err=True)

    if not console.is_terminal:
        yield print_line
        return
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda doing, share: bar.update(task, description=doing, completed=share)


def pace(done: int, count: int, seconds: float) -> str:
    left = datetime.timedelta(seconds=round(seconds / done * (count - done)))
    return f"{done:,} of {count:,} pairs, {done / seconds:.3g} a second, {left} left"
