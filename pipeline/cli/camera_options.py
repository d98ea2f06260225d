"""The options that describe the cameras."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from stereoline.cameras.formats import read_calibration
from stereoline.cameras.rigs import Calibration
from stereoline.errors import StereolineError

_PANEL = "Cameras"


def _option(*names: str, metavar: str | None, help: str) -> object:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=_PANEL)


Files = Annotated[
    list[Path] | None,
    _option("--calibration", metavar="FILE", help="Middlebury, KITTI, OpenCV, ROS, EuRoC, Kalibr or ZED. Repeatable."),
]
Unit = Annotated[str | None, _option("--calibration-unit", metavar="m|cm|mm", help="For a file that states none.")]
Cameras = Annotated[str | None, _option("--cameras", metavar="A,B", help="Which two of a KITTI or Kalibr file.")]
Focal = Annotated[float | None, _option(metavar="PIXELS", help="Of a rectified pair, in place of a file.")]
Baseline = Annotated[float | None, _option(metavar="METRES", help="With --focal.")]
PrincipalPoint = Annotated[str | None, _option(metavar="X,Y", help="With --focal; else the image's centre.")]
Doffs = Annotated[float | None, _option(metavar="PIXELS", help="With --focal: the right cx less the left.")]
DepthRange = Annotated[str | None, _option(metavar="NEAR:FAR", help="In metres, in place of --disparity-range.")]
Vertical = Annotated[bool, _option("--vertical", metavar=None, help="RIGHT's camera is below LEFT's.")]
Split = Annotated[str | None, _option(metavar="side-by-side|top-bottom", help="How one image holds both views.")]


def parse_two[Number](
    text: str | None, separator: str, kind: Callable[[str], Number], name: str, example: str
) -> tuple[Number, Number] | None:
    if text is None:
        return None
    try:
        first, second = map(kind, text.lower().split(separator))
    except ValueError:
        raise StereolineError(f"{name} cannot be {text!r}; give two numbers, as in {example}") from None
    return first, second


def calibration_from(
    files: list[Path] | None,
    unit: str | None,
    cameras: str | None,
    focal: float | None,
    baseline: float | None,
    principal_point: str | None,
    doffs: float | None,
) -> Calibration | None:
    has_numbers = (focal, baseline, principal_point, doffs) != (None,) * 4
    if files and has_numbers:
        raise StereolineError("a calibration file has its own focal length and baseline; drop it, or those options")
    if files:
        return read_calibration(*files, unit=unit, cameras=parse_two(cameras, ",", int, "--cameras", "2,3"))
    if unit or cameras:
        raise StereolineError("--calibration-unit and --cameras are for a file; give a --calibration, or drop them")
    if not has_numbers:
        return None
    if focal is None or baseline is None:
        raise StereolineError("depth needs both --focal and --baseline; give the two, or a --calibration")
    centre = parse_two(principal_point, ",", float, "--principal-point", "320.5,240")
    return Calibration.from_focal(focal, baseline, centre, doffs or 0)
