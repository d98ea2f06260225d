"""`stereoline train`: learn costs, penalties or a refinement from pairs with truth."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from stereoline.cli import options
from stereoline.cli.progress import showing
from stereoline.matcher import DEFAULT_CACHE_LIMIT
from stereoline.networks.architectures import SURFACE_NET, SWNET, UNARY_CNN
from stereoline.networks.weights import read_weights
from stereoline.stages import METHODS
from stereoline.training.session import CONFIGURING, TRAINABLE, train

app = options.new_app()

_SECONDS_BETWEEN_LINES = 30


def _options_to_use(method: str, made: Path, preset: str | None, config: Path | None, settings: list[str]) -> list[str]:
    path = typer.format_filename(made)
    if method in CONFIGURING:
        return ["--config", path]
    if method in METHODS["cost"]:
        usual = {UNARY_CNN: ["cnn-crf", "--set", "penalty.method=contrast"], SWNET: [SWNET]}
        return ["--preset", *usual.get(method, ["mc-cnn"]), "--set", f"cost.weights={path}"]
    given = [setting for setting in settings if not setting.strip().startswith(("train.", "network."))]
    if method == SURFACE_NET:
        given.append(f"refine.weights={path}")
    else:
        if not preset and not config:
            preset = "sgm-net"
        elif not preset and (cost := read_weights(made).cost):
            given.append(f"cost.method={cost['method']}")
        given.append(f"penalty.weights={path}")
    words = (["--preset", preset] if preset else []) + (["--config", typer.format_filename(config)] if config else [])
    return words + [word for setting in given for word in ("--set", setting)]


@app.command()
def train_method(
    method: Annotated[str, typer.Argument(metavar="METHOD", help=f"{', '.join(TRAINABLE)}.")],
    data: Annotated[
        list[Path], typer.Argument(metavar="DATA...", help="Folders of pairs with truth, or synthetic:COUNT.")
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A folder, or a .safetensors file (a search or a joint training: .toml).",
        ),
    ] = "out/",
    start: Annotated[
        str | None, typer.Option("--from", metavar="FILE|shipped", help="Fine-tune these weights.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(metavar="N", help="Train for so long.")] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Train for so many steps; repeats exactly.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the split, the first weights and the batches.")] = 0,
    scenes: Annotated[int | None, typer.Option(metavar="N", help="Use at most so many pairs.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")] = False,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The pipeline that it is for.", show_default="by the method"),
    ] = None,
    disparity_range: Annotated[
        str | None, typer.Option(metavar="MIN:MAX", help="Both ends included.", show_default="around the truth")
    ] = None,
    config: options.Config = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="cost.KEY, train.KEY or network.KEY. Repeatable."),
    ] = None,
    cache_dir: options.CacheDir = options.DEFAULT_CACHE_DIR,
    cache_limit: options.CacheLimit = DEFAULT_CACHE_LIMIT,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Train a network, or search for the best hand-set penalties. The same command resumes one that was stopped."""
    changes = options.parse_settings(settings)
    with showing(_SECONDS_BETWEEN_LINES) as show:
        trained = train(
            method,
            data,
            output,
            start=start,
            steps=steps,
            minutes=minutes,
            seed=seed,
            scenes=scenes,
            preset=preset,
            config=config,
            settings=changes,
            disparity_range=options.parse_range(disparity_range),
            cache_dir=cache_dir,
            cache_limit=cache_limit,
            device=device,
            threads=threads,
            overwrite=overwrite,
            show=show,
        )
    history = trained.history
    assert history.best
    typer.echo(
        f"{history.step} steps in {history.seconds:.0f} s, "
        f"{history.waiting / history.seconds:.1%} of it waiting for data"
    )
    typer.echo(
        f"validation error {history.points[0].error:.2f} % at the start, "
        f"{history.best.error:.2f} % at step {history.best.step}, which is kept"
    )
    typer.echo(f"wrote {typer.format_filename(trained.path)}, {typer.format_filename(trained.plot)}")
    words = _options_to_use(method, trained.path, preset, config, settings or [])
    typer.echo(f"use it with: stereoline LEFT RIGHT {shlex.join(words)}")
