"""Options that several commands share."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import platformdirs
import typer

from stereoline.configuration import DEFAULT_PRESET
from stereoline.errors import StereolineError

DEFAULT_CACHE_DIR = platformdirs.user_cache_path("stereoline") / "stages"

Preset = Annotated[str | None, typer.Option(metavar="NAME", help="The pipeline to run.", show_default=DEFAULT_PRESET)]
Range = Annotated[
    str | None,
    typer.Option(
        "--disparity-range", metavar="MIN:MAX", help="Both ends included, any sign.", show_default="estimated"
    ),
]
Config = Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Changes to the preset.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="STAGE.KEY=VALUE", help="Change one parameter. Repeatable.")
]
Stages = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Run as far as these, and cache them: cost, sgm, refine and so on, or all."),
]
CacheDir = Annotated[
    Path, typer.Option(metavar="FOLDER", envvar="STEREOLINE_CACHE_DIR", help="Where stages are cached.")
]
CacheLimit = Annotated[
    str,
    typer.Option(
        metavar="SIZE", envvar="STEREOLINE_CACHE_LIMIT", help="Beyond it, the least recently used entries go."
    ),
]
Memory = Annotated[
    str | None, typer.Option(metavar="SIZE", help="A larger pair is matched in pieces.", show_default="half of all")
]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="Where the kernels run.")]
Threads = Annotated[int | None, typer.Option(metavar="N", help="Threads for one pair.", show_default="all cores")]


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})


def parse_range(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (ends := re.fullmatch(r"\s*([-+]?\d{1,18})\s*:\s*([-+]?\d{1,18})\s*", text)):
        raise StereolineError(f"the disparity range cannot be {text!r}; give MIN:MAX in whole pixels, as in 0:127")
    return int(ends[1]), int(ends[2])


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    settings = {}
    for assignment in assignments or ():
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise StereolineError(f"--set cannot be {assignment!r}; give STAGE.KEY=VALUE, as in penalty.p2=60")
        try:
            settings[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = value  # a word needs no quotes here
    return settings
