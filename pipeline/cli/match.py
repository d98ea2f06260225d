"""`stereoline LEFT RIGHT`: match one pair."""

import difflib
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from stereoline import __version__
from stereoline.cli import options
from stereoline.cli.outputs import PRODUCTS, RIGHT_DISPARITY, encode, plan_outputs
from stereoline.data.files import check_targets, write_files
from stereoline.data.scenes import MIDDLEBURY_2014
from stereoline.errors import StereolineError
from stereoline.evaluation.scoring import MEAN_ERROR, RULES, score
from stereoline.kernels.types import Array
from stereoline.matcher import DEFAULT_CACHE_LIMIT, Matcher, Result

app = options.new_app()


def _print_steps(result: Result) -> None:
    for step in result.steps:
        source = "cached" if step.cached else "computed, stored" if step.entry else "computed"
        typer.echo(f"{step.name:<8} {step.method:<15} {step.seconds * 1e3:8.1f} ms  {source}")
        for number, made in enumerate(step.iterations, 1):
            typer.echo(f"  iteration {number}: energy {made.energy:.1f}, bound {made.bound:.1f}, gap {made.gap:.1f}")
    typer.echo("disparity range {}:{}".format(*result.disparity_range))
    for note in result.notes:
        typer.echo(f"note: {note}", err=True)


def _print_error(result: Result, truth: Array) -> None:
    figures = score(result.disparity, np.where(np.isfinite(truth), truth, np.nan), RULES[MIDDLEBURY_2014])
    typer.echo(
        f"error on Motorcycle, all labelled pixels: {figures['bad-2']:.2f} % off by over 2 px, "
        f"{figures['bad-0.5']:.2f} % by over 0.5 px, mean {figures[MEAN_ERROR]:.2f} px"
    )


@app.command(
    epilog="Other commands: 'stereoline eval' scores datasets, 'stereoline train' learns costs and penalties, "
    "'stereoline cache' lists and clears the cache."
)
def match(
    left: Annotated[Path | None, typer.Argument(metavar="[LEFT]", help="PNG, JPEG, TIFF, PGM or PPM.")] = None,
    right: Annotated[Path | None, typer.Argument(metavar="[RIGHT]", help="The same size as LEFT.")] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A .pfm, .png, .tif or .npy file, or a folder.", show_default="out/"
        ),
    ] = None,
    write: Annotated[
        str | None,
        typer.Option(metavar="A,B", help=f"Into the folder: {', '.join(PRODUCTS)}.", show_default="disparity,preview"),
    ] = None,
    format_: Annotated[
        str | None,
        typer.Option("--format", metavar="pfm|png|tif|npy", help="Of the folder's maps.", show_default="pfm"),
    ] = None,
    preset: options.Preset = None,
    disparity_range: options.Range = None,
    stages: options.Stages = None,
    config: options.Config = None,
    settings: options.Settings = None,
    left_mask: Annotated[Path | None, typer.Option(metavar="FILE", help="0 where LEFT has no data.")] = None,
    right_mask: Annotated[Path | None, typer.Option(metavar="FILE", help="0 where RIGHT has no data.")] = None,
    cache_dir: options.CacheDir = options.DEFAULT_CACHE_DIR,
    cache_limit: options.CacheLimit = DEFAULT_CACHE_LIMIT,
    device: options.Device = "auto",
    threads: options.Threads = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version, and stop.")] = False,
) -> None:
    """Compute the disparity of a rectified pair. Without one, match and score scikit-image's Motorcycle pair."""
    if version:
        return typer.echo(f"stereoline {__version__}")
    if left and not left.exists() and (meant := difflib.get_close_matches(str(left), ["eval", "train", "cache"])):
        raise StereolineError(f"no file {str(left)!r}; to run a command, start with 'stereoline {meant[0]}'")
    if left and not right:
        raise StereolineError(
            f"{str(left)!r} alone is no pair; give a left and a right image, or the command eval, train or cache"
        )
    matcher = Matcher(
        preset,
        disparity_range=options.parse_range(disparity_range),
        config=config,
        settings=options.parse_settings(settings),
        stages=stages,
        cache_dir=cache_dir,
        cache_limit=cache_limit,
        device=device,
        threads=threads,
    )
    files = plan_outputs(output or "out/", write, format_)
    check_targets(files.values(), (left, right, left_mask, right_mask, config))
    if left and right:
        pair, truth = (left, right), None
    else:
        from skimage.data import stereo_motorcycle

        *pair, truth = stereo_motorcycle()
    result = matcher(*pair, left_mask=left_mask, right_mask=right_mask, right_view=RIGHT_DISPARITY in files)
    if not result.disparity.size and (output or write):
        raise StereolineError("these stages make no disparity to write; add a later one, such as refine, or drop -o")
    if result.disparity.size:
        write_files({path: encode(result, product, path) for product, path in files.items()})
    _print_steps(result)
    if result.disparity.size:
        typer.echo(f"wrote {', '.join(map(typer.format_filename, files.values()))}")
        if truth is not None:
            _print_error(result, truth)
