"""`stereoline calibrate`: a calibration from pairs that show a chessboard."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from stereoline.cameras.chessboards import calibrate
from stereoline.cli import camera_options, options
from stereoline.data.files import check_targets
from stereoline.data.pairs import find_pairs
from stereoline.errors import StereolineError

app = options.new_app()

_GOOD_ERROR = 1  # pixels


@app.command()
def calibrate_rig(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Of images whose paths say left and right.")],
    board: Annotated[str, typer.Option(metavar="COLUMNSxROWS", help="The number of inner corners, as in 9x6.")],
    square: Annotated[
        float | None, typer.Option(metavar="METRES", help="A square's side; without it, depths are in squares.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.yml")] = Path("calibration.yml"),
    split: camera_options.Split = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")] = False,
) -> None:
    """Calibrate a stereo rig from pairs that show a chessboard, tilted this way and that."""
    corners = camera_options.parse_two(board, "x", int, "--board", "9x6")
    assert corners
    items, strays = find_pairs(folder, split is not None)
    pairs = [[Path(file) for file in (item.left, item.right) if file] for item in items]
    check_targets([output], (file for pair in pairs for file in pair))
    if output.suffix.lower() not in (".yml", ".yaml"):
        raise StereolineError(f"the output cannot be {str(output)!r}; give a name that ends in .yml")
    if output.exists() and not overwrite:
        raise StereolineError(f"{str(output)!r} exists; choose another output, or add --overwrite")
    made = calibrate(pairs, corners, square, split=split)
    reasons = dict.fromkeys(strays, "it has no partner") | {items[at].left: why for at, why in made.left_out.items()}
    for file, reason in sorted(reasons.items()):
        typer.echo(f"note: left out {typer.format_filename(file)}: {reason}", err=True)
    made.save(output)
    (setup,) = made.calibration.setups
    assert setup.size
    intrinsics, name = setup.rigs(setup.size)[0].intrinsics, typer.format_filename(output)
    worst, baseline = max(made.pair_errors.values()), abs(intrinsics.baseline)
    typer.echo(
        f"{len(made.pair_errors)} pairs: reprojection error {made.error:.2f} px, {worst:.2f} px in the worst; "
        f"rectified rows differ by a median of {made.vertical_error:.2f} px\n"
        f"rectified focal length {intrinsics.focal:.1f} px, baseline {baseline:.4g} {setup.unit or 'squares'}"
    )
    if made.error > _GOOD_ERROR:
        typer.echo("note: that error is high; use a flat, still board, in sharp pictures", err=True)
    if intrinsics.baseline < 0:
        typer.echo("note: the views are swapped: the second camera is left of the first, or above it", err=True)
    typer.echo(f"wrote {name}\nuse it with: stereoline LEFT RIGHT --calibration {shlex.quote(name)}")
