"""`stereoline DATASET`: match every pair."""

import sys
import time
from pathlib import Path
from typing import Any

import typer

from stereoline.cli.progress import Show, pace, showing
from stereoline.jobs.dataset import Progress, match_dataset
from stereoline.jobs.manifest import Outcome

_SECONDS_BETWEEN_LINES, _NAMED_STRAYS, _INTERRUPTED = 10, 5, 130


def _pairs(count: int) -> str:
    return f"{count:,} pair{'s' * (count != 1)}"


def _say(text: str) -> None:
    print(*text.splitlines(), file=sys.stderr)  # which a progress bar redirects


class _Printing(Progress):
    def __init__(self, show: Show) -> None:
        self._show, self.done = show, 0

    def note(self, text: str) -> None:
        _say(f"note: {text}")

    def begin(self, pending: int, total: int, strays: list[str]) -> None:
        self._pending, self.started = pending, time.perf_counter()
        _say(_pairs(total) + (f", of which {total - pending:,} are done already" if pending < total else ""))
        for stray in strays[:_NAMED_STRAYS]:
            self.note(f"{stray!r} has no partner")
        if len(strays) > _NAMED_STRAYS:
            self.note(f"nor have {len(strays) - _NAMED_STRAYS:,} more")

    def finished(self, outcome: Outcome) -> None:
        self.done += 1
        if outcome.error:
            _say(f"failed: {outcome.name}: {outcome.error}")
        self._show(pace(self.done, self._pending, time.perf_counter() - self.started), self.done / self._pending)


def match_all(dataset: Path, output: str, **options: Any) -> None:
    with showing(_SECONDS_BETWEEN_LINES) as show:
        try:
            report = match_dataset(dataset, output, progress=(progress := _Printing(show)), **options)
        except KeyboardInterrupt:
            _say(f"stopped after {_pairs(progress.done)}; the same command goes on from there")
            raise typer.Exit(_INTERRUPTED) from None
    if noted := [outcome for outcome in report.outcomes if outcome.notes]:
        progress.note(f"notes on {_pairs(len(noted))}, such as {noted[0].name}: {noted[0].notes[0]}")
    failed, seconds = len(report.failed), time.perf_counter() - progress.started
    typer.echo(
        f"{_pairs(len(report.outcomes) - failed)} done, {failed:,} failed; {report.new:,} in {seconds:.1f} s; "
        + (f"see {typer.format_filename(report.page)}" if report.page else "the stages are in the cache")
    )
    if failed:
        raise typer.Exit(1)
