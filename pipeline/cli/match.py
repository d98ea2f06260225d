"""`stereoline LEFT RIGHT`: match one pair."""

import difflib
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from stereoline.cli import camera_options as cameras
from stereoline.cli import options
from stereoline.cli.dataset import match_all
from stereoline.data.files import check_targets, write_files
from stereoline.data.pairs import is_dataset
from stereoline.data.scenes import MIDDLEBURY_2014
from stereoline.errors import StereolineError
from stereoline.evaluation.scoring import MEAN_ERROR, RULES, score
from stereoline.jobs.layouts import SUBMISSIONS
from stereoline.kernels.types import Array
from stereoline.matcher import DEFAULT_CACHE_LIMIT, Matcher
from stereoline.outputs import PRODUCTS, RIGHT_DISPARITY, encode_outputs, left_over, plan_outputs, tags_for
from stereoline.result import Result
from stereoline.version import VERSION

app = options.new_app()

_COMMANDS = ("calibrate", "inspect", "eval", "train", "cache")


def _of_datasets(metavar: str | None, help: str, *names: str) -> object:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Datasets")


def _print_steps(result: Result, notes: list[str]) -> None:
    for step in result.steps:
        source = "cached" if step.cached else "computed, stored" if step.entry else "computed"
        typer.echo(f"{step.name:<9} {step.method:<15} {step.seconds * 1e3:8.1f} ms  {source}")
        for number, made in enumerate(step.iterations, 1):
            typer.echo(f"  iteration {number}: energy {made.energy:.1f}, bound {made.bound:.1f}, gap {made.gap:.1f}")
    typer.echo("disparity range {}:{}".format(*result.disparity_range))
    if result.depth is not None and (measured := result.depth[~np.isnan(result.depth)]).size:
        assert result.intrinsics
        near, median, far = np.percentile(measured[:: max(measured.size >> 16, 1)], [1, 50, 99])
        unit = "m" if result.intrinsics.unit else "in the calibration's unit"
        typer.echo(
            f"depth at {measured.size / result.depth.size:.0%} of the pixels, mostly {near:.4g} to {far:.4g}, "
            f"median {median:.4g} {unit}; by {result.framing.rig and result.framing.rig.source}"
        )
    for note in (*result.notes, *notes):
        typer.echo(f"note: {note}", err=True)


def _print_error(result: Result, truth: Array) -> None:
    figures = score(result.disparity, np.where(np.isfinite(truth), truth, np.nan), RULES[MIDDLEBURY_2014])
    typer.echo(
        f"error on Motorcycle, all labelled pixels: {figures['bad-2']:.2f} % off by over 2 px, "
        f"{figures['bad-0.5']:.2f} % by over 0.5 px, mean {figures[MEAN_ERROR]:.2f} px"
    )


@app.command(
    epilog="Other commands: 'stereoline calibrate' calibrates a rig, 'stereoline inspect' shows a run's stages, "
    "'stereoline eval' scores datasets, 'stereoline train' learns from your pairs, "
    "'stereoline cache' lists and clears the cache."
)
def match(
    left: Annotated[
        Path | None,
        typer.Argument(metavar="[LEFT]", help="PNG, JPEG, TIFF, PGM or PPM; or a dataset: a folder, or a CSV list."),
    ] = None,
    right: Annotated[
        Path | None, typer.Argument(metavar="[RIGHT]", help="The same size as LEFT; absent if LEFT holds both views.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .pfm, .png, .tif, .npy or .ply file, or a folder.",
            show_default="out/",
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
    calibration: cameras.Files = None,
    calibration_unit: cameras.Unit = None,
    numbers: cameras.Cameras = None,
    focal: cameras.Focal = None,
    baseline: cameras.Baseline = None,
    principal_point: cameras.PrincipalPoint = None,
    doffs: cameras.Doffs = None,
    depth_range: cameras.DepthRange = None,
    vertical: cameras.Vertical = False,
    split: cameras.Split = None,
    cache_dir: options.CacheDir = options.DEFAULT_CACHE_DIR,
    cache_limit: options.CacheLimit = DEFAULT_CACHE_LIMIT,
    device: options.Device = "auto",
    threads: options.Threads = None,
    memory: options.Memory = None,
    workers: Annotated[int | None, _of_datasets("N", "Local processes; without it, threads do the work.")] = None,
    scheduler: Annotated[str | None, _of_datasets("ADDRESS", "Of a Dask cluster that sees the same files.")] = None,
    submission: Annotated[str | None, _of_datasets("NAME", f"A benchmark's layout: {', '.join(SUBMISSIONS)}.")] = None,
    no_calibration: Annotated[bool, _of_datasets(None, "Ignore the dataset's own.", "--no-calibration")] = False,
    overwrite: Annotated[bool, _of_datasets(None, "Do all pairs again, whatever is there.", "--overwrite")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version, and stop.")] = False,
) -> None:
    """Compute a pair's disparity and depth. Without one, match and score scikit-image's Motorcycle pair."""
    if version:
        return typer.echo(f"stereoline {VERSION}")
    if left and not left.exists() and (meant := difflib.get_close_matches(str(left), _COMMANDS)):
        raise StereolineError(f"no file {str(left)!r}; to run a command, start with 'stereoline {meant[0]}'")
    rig = cameras.calibration_from(calibration, calibration_unit, numbers, focal, baseline, principal_point, doffs)
    choices: dict[str, Any] = {
        "preset": preset,
        "disparity_range": options.parse_range(disparity_range),
        "calibration": rig,
        "depth_range": cameras.parse_two(depth_range, ":", float, "the depth range", "0.5:20"),
        "vertical": vertical,
        "split": split,
        "config": config,
        "settings": options.parse_settings(settings),
        "stages": stages,
        "cache_dir": cache_dir,
        "cache_limit": cache_limit,
        "device": device,
        "threads": threads,
        "memory": memory,
    }
    of_jobs = {"submission": submission, "workers": workers, "scheduler": scheduler, "overwrite": overwrite}
    if left and not right and is_dataset(left):
        if left_mask or right_mask:
            raise StereolineError("masks are for one pair; drop them, or mark no data in the images as NaN")
        of_jobs |= {"write": write, "format": format_, "own_calibrations": not no_calibration}
        return match_all(left, output or "out/", **of_jobs, **choices)
    if submission or workers is not None or scheduler or no_calibration:
        raise StereolineError("--workers, --scheduler, --submission and --no-calibration are for a dataset; give one")
    matcher = Matcher(**choices)
    plan = plan_outputs(output or "out/", write, format_, rig is not None, stages is not None)
    inputs = (left, right, left_mask, right_mask, config, *(calibration or ()))
    check_targets(plan.files.values(), inputs)
    pair: list[Any]
    origin: dict[str, Any]
    if left:
        pair, truth, origin = (
            [left, right],
            None,
            {"images": [str(image.absolute()) for image in (left, right) if image]},
        )
    else:
        from skimage.data import stereo_motorcycle

        (*pair, truth), origin = stereo_motorcycle(), {"is_demo": True}
    extras = {"right_view": RIGHT_DISPARITY in plan.files, "rectified": plan.needs_images}
    result = matcher(*pair, left_mask=left_mask, right_mask=right_mask, **extras)
    contents, notes = encode_outputs(result, plan, tags_for(result, left, right), origin)
    check_targets(contents, inputs)
    write_files(contents)
    if earlier := left_over(plan, contents):
        notes.append(f"the folder also holds {', '.join(earlier)}, from an earlier run")
    _print_steps(result, notes)
    typer.echo(f"wrote {', '.join(map(typer.format_filename, contents))}")
    if truth is not None and result.disparity.shape == truth.shape:
        _print_error(result, truth)
