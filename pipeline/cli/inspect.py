"""`stereoline inspect`: look at the cached stages of a run, or of two."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from stereoline.cli import options
from stereoline.cli.camera_options import parse_two
from stereoline.data.files import check_targets, write_files
from stereoline.errors import StereolineError
from stereoline.inspection.run import Inspection, inspect

app = options.new_app()


def _opened(path: Path, truth: Path | None) -> Inspection:
    try:
        return inspect(path, truth)
    except StereolineError as error:
        raise StereolineError(str(error) if str(path) in str(error) else f"{str(path)!r}: {error}") from None


def _serve(runs: dict[str, Inspection], port: int) -> None:
    from stereoline.inspection.viewer import Viewer

    with Viewer(runs, port) as viewer, contextlib.suppress(KeyboardInterrupt):
        typer.echo(f"open {viewer.address} and click a pixel; Ctrl-C stops")
        viewer.serve_forever()


def _slices(run: Inspection, pixel: tuple[int, int] | None, row: int) -> bytes:
    from stereoline.inspection.drawing import draw_slices
    from stereoline.pages import encoded

    if pixel and run.why_no_paths:
        typer.echo(f"note: {run.why_no_paths}", err=True)
    return encoded(draw_slices(run, run.slices(*pixel) if pixel else [run.row(row)], bool(pixel), True), "png")


@app.command()
def inspect_runs(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[RUN] [OTHER]", help="The -o of a match with --stages.", show_default="out/"),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="An .html, or a .png.", show_default="beside the run"),
    ] = None,
    truth: Annotated[Path | None, typer.Option(metavar="FILE", help="The true disparities.")] = None,
    pixel: Annotated[str | None, typer.Option(metavar="X,Y", help="Draw its cost curves, slices and paths.")] = None,
    row: Annotated[int | None, typer.Option(metavar="Y", help="Draw its cost slices.")] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Serve the report on loopback, to click pixels.")] = False,
    port: Annotated[int, typer.Option(metavar="N", help="For --serve.", show_default="any free one")] = 0,
) -> None:
    """Write a report of a run's cached stages, or of two runs side by side; or look at a pixel or a row."""
    paths, place = paths or [Path("out")], parse_two(pixel, ",", int, "--pixel", "320,240")
    is_picture = place is not None or row is not None
    if (place is not None) + (row is not None) + serve > 1 or (serve and output):
        raise StereolineError("--pixel, --row and --serve each do a job of their own, the last without -o; give one")
    if len(paths) > (1 if is_picture else 2):
        raise StereolineError("there are too many runs; give one for a pixel or a row, and at most two for a report")
    if port and not serve:
        raise StereolineError("--port is the viewer's; add --serve")
    runs = {typer.format_filename(path): _opened(path, truth) for path in paths}
    if serve:
        return _serve(runs, port)
    name = "pixel-{}-{}.png".format(*place) if place else f"row-{row}.png" if is_picture else "report.html"
    output = output or (paths[0] / name if paths[0].is_dir() else paths[0].with_name(f"{paths[0].name}.{name}"))
    if output.suffix.lower() != Path(name).suffix:
        raise StereolineError(f"the output cannot be {str(output)!r}; give a name that ends in {Path(name).suffix}")
    check_targets(
        [output],
        [truth, *paths, *(Path(file) for run in runs.values() for file in run.record.images + run.record.outputs)],
    )
    if is_picture:
        write_files({output: _slices(next(iter(runs.values())), place, row or 0)})
    else:
        from stereoline.inspection.report import report

        write_files({output: report(runs)})
    typer.echo(f"wrote {typer.format_filename(output)}")
