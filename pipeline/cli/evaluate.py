"""`stereoline eval`: score a preset, or existing maps, on datasets."""

import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from stereoline.cli import options
from stereoline.cli.tables import print_table
from stereoline.data.datasets import find_scenes
from stereoline.data.files import check_targets, write_files
from stereoline.data.maps import read_disparity
from stereoline.data.scenes import Scene
from stereoline.errors import StereolineError, cache_too_small
from stereoline.evaluation.report import evaluate
from stereoline.evaluation.scoring import COVERAGE, MEAN_ERROR, RULES
from stereoline.evaluation.submissions import find_maps
from stereoline.kernels.types import Floats
from stereoline.matcher import DEFAULT_CACHE_LIMIT, Matcher
from stereoline.memory import byte_count
from stereoline.result import Result

app = options.new_app()


def _refuse_if_cache_too_small(first: Result, pairs: int, limit: int) -> None:
    """Cycling through a smaller cache would never hit."""
    size = pairs * sum(step.entry.stat().st_size for step in first.steps if step.entry and step.entry.exists())
    if size > limit:
        raise cache_too_small(size, limit)


def _matched(scenes: Sequence[Scene], given: tuple[int, int] | None, **choices: Any) -> Iterator[Floats]:
    matcher_for = functools.lru_cache(1)(lambda ends: Matcher(disparity_range=ends, **choices))
    for scene in scenes:
        result = matcher_for(given or scene.disparity_range)(*scene.pair())
        if not result.disparity.size:
            raise StereolineError("these stages make no disparity to score; add a later one, such as refine")
        if scene is scenes[0] and choices["stages"]:
            _refuse_if_cache_too_small(result, len(scenes), byte_count(choices["cache_limit"], "cache limit"))
        yield result.disparity


def _print_report(report: dict[str, Any], per_scene: bool) -> None:
    for dataset, results in report["datasets"].items():
        rates = [threshold.name for threshold in RULES[dataset].thresholds]
        rows = [(name, *item) for name, regions in results["scenes"].items() for item in regions.items() if per_scene]
        rows += [(f"{total['scenes']} in all", region, total) for region, total in results["totals"].items()]
        typer.echo(f"{dataset} ({results['rule']})")
        print_table(
            ["scenes", "region", *(f"{rate} %" for rate in rates), f"{MEAN_ERROR} px", f"{COVERAGE} %"],
            [
                [
                    name,
                    region,
                    *(f"{figures[key]:.2f}" if key in figures else "-" for key in (*rates, MEAN_ERROR, COVERAGE)),
                ]
                for name, region, figures in rows
            ],
            text_columns=2,
        )


@app.command()
def score_datasets(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A KITTI, Middlebury, ETH3D or Scene Flow folder.")
    ],
    maps: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Score the maps in it; match nothing.")] = None,
    json_file: Annotated[
        Path | None,
        typer.Option("--json", metavar="FILE.json", help="Write every figure there; - prints them instead."),
    ] = None,
    per_scene: Annotated[bool, typer.Option("--per-scene", help="List each scene in the table.")] = False,
    preset: options.Preset = None,
    disparity_range: options.Range = None,
    stages: options.Stages = None,
    config: options.Config = None,
    settings: options.Settings = None,
    cache_dir: options.CacheDir = options.DEFAULT_CACHE_DIR,
    cache_limit: options.CacheLimit = DEFAULT_CACHE_LIMIT,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Score a preset, or existing maps, against the truth, by each dataset's own rule."""
    from rich.console import Console
    from rich.progress import track

    prints_json = json_file == Path("-")
    if json_file and not prints_json:
        if json_file.suffix.lower() != ".json":
            raise StereolineError(f"--json cannot be {str(json_file)!r}; give a name that ends in .json, or -")
        check_targets([json_file], [config])
    if maps and (preset or disparity_range or stages or config or settings):
        raise StereolineError("--maps scores existing maps, and matches nothing; drop it, or the options for matching")
    scenes = find_scenes(dataset)
    if maps:
        disparities: Iterator[Floats] = map(read_disparity, find_maps(maps, scenes))
    else:
        disparities = _matched(
            scenes,
            options.parse_range(disparity_range),
            preset=preset,
            config=config,
            settings=options.parse_settings(settings),
            stages=stages,
            cache_dir=cache_dir,
            cache_limit=cache_limit,
            device=device,
            threads=threads,
        )
    console = Console(stderr=True)
    progress = track(scenes, "Scoring", console=console, transient=True) if console.is_terminal else scenes
    report = evaluate(zip(progress, disparities, strict=True), dataset)
    if prints_json:
        return typer.echo(json.dumps(report, indent=2))
    _print_report(report, per_scene)
    if json_file:
        write_files({json_file: json.dumps(report, indent=2).encode() + b"\n"})
