"""`stereoline cache`: list or clear the cached stages."""

import json
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from stereoline.cache import Entry, Store
from stereoline.cli import options
from stereoline.cli.tables import print_table

app = options.new_app()


def _summary(entries: Sequence[Entry], store: Store) -> str:
    count, megabytes = len(entries), sum(entry.size for entry in entries) / 1e6
    return (
        f"{count} {'entry' if count == 1 else 'entries'}, {megabytes:,.1f} MB, in {typer.format_filename(store.folder)}"
    )


def _settings(attributes: dict[str, Any]) -> str:
    """The entry's own parameters, then those of its inputs."""
    inputs = json.loads(attributes.get("inputs", "{}"))
    tables = {"": json.loads(attributes.get("parameters", "{}"))}
    tables |= {f"{stage}.": source["parameters"] for stage, source in inputs.items()}
    return " ".join(f"{prefix}{key}={value}" for prefix, table in tables.items() for key, value in table.items())


def _row(entry: Entry, store: Store) -> list[str]:
    attributes = None if entry.is_partial else store.attributes(entry.key)
    if attributes is None:
        what = ["unfinished" if entry.is_partial else "unreadable", ""]
    else:
        what = [str(attributes.get("method", "")), _settings(attributes)]
    return [
        entry.path.name,
        *what,
        f"{datetime.fromtimestamp(entry.last_used):%Y-%m-%d %H:%M}",
        f"{entry.size / 1e6:,.1f}",
    ]


@app.command()
def cache(
    action: Annotated[Literal["list", "clear"], typer.Argument(metavar="[list|clear]")] = "list",
    cache_dir: options.CacheDir = options.DEFAULT_CACHE_DIR,
) -> None:
    """List the cached stages, least recently used first, or delete them. No other file is touched."""
    store = Store(Path(os.path.expanduser(cache_dir)))
    if action == "clear":
        return typer.echo(f"deleted {_summary(store.clear(), store)}")
    if entries := store.entries():
        print_table(["file", "method", "parameters", "last used", "MB"], [_row(entry, store) for entry in entries], 4)
    typer.echo(_summary(entries, store))
