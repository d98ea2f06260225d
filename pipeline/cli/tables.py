"""Tables for the terminal."""

from collections.abc import Sequence

import typer


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> None:
    """The first columns hold text, the others numbers. No cell is cut short or read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(heading, justify="left" if i < text_columns else "right") for i, heading in enumerate(headings))
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(typer.format_filename(cell)) for cell in row))
    Console(width=1000).print(table)
