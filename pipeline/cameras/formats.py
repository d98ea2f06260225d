"""What the tables of each calibration format mean."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stereoline.cameras.geometry import FORMAT_VERSION, METRES, NO_UNIT
from stereoline.cameras.rigs import IDENTITY, Calibration, Lens, Numbers, Setup, flat, rows_of
from stereoline.cameras.tables import Table, read_tables
from stereoline.data.files import AnyPath
from stereoline.errors import StereolineError, unknown
from stereoline.kernels.types import Array

type AnyCalibration = Calibration | AnyPath | Sequence[AnyPath]
type Cameras = tuple[int, int] | None

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}

_FISHEYES = ("equidistant", "equi", "fisheye")
_POLYNOMIALS = ("radtan", "radial-tangential", "plumb_bob", "rational_polynomial", "none", "")
_ZED_SIZES = {"2K": (2208, 1242), "FHD": (1920, 1080), "HD": (1280, 720), "VGA": (672, 376)}
_ZED_SIZES |= {"FHD1200": (1920, 1200), "SVGA": (960, 600)}
_OPENCV_MATRIX, _OPENCV_DISTORTION = "M{0}|K{0}|cameraMatrix{0}|cameraMatrix{1}", "D{0}|distCoeffs{0}|distCoeffs{1}"
_OPENCV_SIDES = ((1, "Left"), (2, "Right"))


def _camera_matrix(table: Table, numbers: Numbers) -> Numbers:
    """3 x 3 or 3 x 4."""
    matrix = rows_of(numbers)
    if min(matrix[0, 0], matrix[1, 1]) <= 0 or not np.allclose(matrix[2, :3], (0, 0, 1)):
        raise table.fault("has a camera matrix without positive focal lengths and a last row of 0 0 1")
    return numbers


def _pinhole(table: Table, fx: float, fy: float, cx: float, cy: float) -> Numbers:
    return _camera_matrix(table, (fx, 0, cx, 0, fy, cy, 0, 0, 1))


def _rotation(table: Table, numbers: Numbers) -> Array:
    import cv2

    matrix = rows_of(numbers) if len(numbers) > 3 else cv2.Rodrigues(np.array(numbers))[0]
    if not np.allclose(matrix @ matrix.T, np.eye(3), atol=5e-3) or np.linalg.det(matrix) < 0:
        raise table.fault("has a rotation matrix that is no rotation")
    return np.asarray(matrix)


def _transform(table: Table, key: str) -> Array:
    matrix = np.eye(4)
    matrix[:3] = rows_of(table.numbers(key, [12, 16])[:12])
    _rotation(table, flat(matrix[:3, :3]))
    return matrix


def _lens(table: Table, matrix: Numbers, distortion_keys: str) -> Lens:
    model = table.word("distortion_model", "")
    if model not in (*_FISHEYES, *_POLYNOMIALS):
        raise table.fault(f"has the distortion model {model!r}", "calibrate with radtan, plumb_bob or equidistant")
    distortion = table.numbers(distortion_keys, [4] if model in _FISHEYES else [0, 4, 5, 8, 12, 14])
    return Lens(_camera_matrix(table, matrix), distortion, model in _FISHEYES)


def _projecting(table: Table, lens: Lens, rotation_keys: str, projection_keys: str) -> Lens:
    rotation = flat(_rotation(table, table.numbers(rotation_keys, [9]))) if lens.matrix else IDENTITY
    return lens._replace(rotation=rotation, projection=_camera_matrix(table, table.numbers(projection_keys, [12])))


def _middlebury(table: Table) -> Setup:
    first, second = (
        np.pad(rows_of(_camera_matrix(table, table.numbers(f"cam{i}", [9]))), ((0, 0), (0, 1))) for i in (0, 1)
    )
    second[0, 2] = first[0, 2] + table.number("doffs", second[0, 2] - first[0, 2])
    second[0, 3] = -first[0, 0] * table.number("baseline") * UNITS["mm"]
    lenses = Lens(projection=flat(first)), Lens(projection=flat(second))
    return Setup(table.name, lenses, size=table.size(), starts_at_zero=True)


def _kitti(table: Table, cameras: Cameras) -> list[Setup]:
    def lens(camera: int) -> Lens:
        suffix = f"_0{camera}"
        raw = _lens(table, table.numbers(f"K{suffix}", [9]), f"D{suffix}") if f"K{suffix}" in table else Lens()
        return _projecting(table, raw, f"R_rect{suffix}", f"P_rect{suffix}|P{camera}")

    def setup(first: int, second: int) -> Setup:
        rectified = table.size(f"S_rect_0{first}")
        source, size = f"{table.name} (cameras {first} and {second})", table.size(f"S_0{first}") or rectified
        return Setup(source, (lens(first), lens(second)), METRES, size, rectified, is_colour=first >= 2)

    present = [pair for pair in ((0, 1), (2, 3)) if f"P_rect_0{pair[0]}|P{pair[0]}" in table]
    return [setup(*pair) for pair in ([cameras] if cameras else present or [(2, 3)])]


def _zed(table: Table) -> list[Setup]:
    def lens(part: Table) -> Lens:
        terms = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
        matrix = _pinhole(part, *(part.number(key) for key in ("fx", "fy", "cx", "cy")))
        return Lens(matrix, tuple(part.number(key, None if key in terms[:2] else 0) for key in terms))

    def setup(name: str) -> Setup:
        stereo = table.part("STEREO")
        rotation = _rotation(stereo, tuple(stereo.number(f"{axis}_{name}") for axis in ("RX", "CV", "RZ")))
        shift = [-stereo.number("Baseline"), *(stereo.number(f"{axis}_{name}|{axis}", 0) for axis in ("TY", "TZ"))]
        lenses = lens(table.part(f"LEFT_CAM_{name}")), lens(table.part(f"RIGHT_CAM_{name}"))
        pose = flat(np.column_stack([rotation, np.array(shift) * UNITS["mm"]]))
        return Setup(table.name, lenses, size=_ZED_SIZES[name], pose=pose)

    return [setup(name) for name in [name for name in _ZED_SIZES if f"LEFT_CAM_{name}" in table] or ["HD"]]


def _common_size(first: Table, second: Table) -> tuple[int, int] | None:
    if first.size() != second.size():
        raise first.fault(f"and {second.name} are for images of different sizes", "give the files of one rig")
    return first.size()


def _posed(source: str, first: Table, second: Table, pose: Array) -> Setup:
    """Of EuRoC's and Kalibr's cameras."""

    def lens(table: Table) -> Lens:
        if (model := table.word("camera_model", "pinhole")) != "pinhole":
            raise table.fault(f"has the camera model {model!r}", "calibrate it as pinhole, with radtan or equidistant")
        matrix = _pinhole(table, *table.numbers("intrinsics", [4]))
        return _lens(table, matrix, "distortion_coeffs|distortion_coefficients")

    return Setup(source, (lens(first), lens(second)), size=_common_size(first, second), pose=flat(pose[:3]))


def _kalibr(table: Table, cameras: Cameras) -> Setup:
    first, second = cameras or (0, 1)
    links = (_transform(table.part(f"cam{index + 1}"), "T_cn_cnm1") for index in range(max(first, second)))
    poses = list(itertools.accumulate(links, lambda pose, link: link @ pose, initial=np.eye(4)))
    pose = poses[second] @ np.linalg.inv(poses[first])
    return _posed(table.name, table.part(f"cam{first}"), table.part(f"cam{second}"), pose)


def _euroc(source: str, first: Table, second: Table) -> Setup:
    return _posed(source, first, second, np.linalg.inv(_transform(second, "T_BS")) @ _transform(first, "T_BS"))


def _ros(source: str, first: Table, second: Table) -> Setup:
    def lens(table: Table) -> Lens:
        raw = _lens(table, table.numbers("camera_matrix|K", [9]), "distortion_coefficients|distortion|D")
        return _projecting(table, raw, "rectification_matrix|rectification|R", "projection_matrix|projection|P")

    # The first camera is the one without a translation, in whichever order the files come.
    left, right = sorted(map(lens, (first, second)), key=lambda lens: abs(rows_of(lens.projection)[:, 3]).sum())
    return Setup(source, (left, right), size=_common_size(first, second))


def _opencv(table: Table) -> Setup:
    def lens(side: tuple[int, str]) -> Lens:
        if is_rectified:
            return Lens()
        found = _lens(table, table.numbers(_OPENCV_MATRIX.format(*side), [9]), _OPENCV_DISTORTION.format(*side))
        if len(found.distortion) == 4 and any(found.distortion) and "distortion_model" not in table:
            raise table.fault(
                "has four distortion terms, which may be a fisheye's or not",
                "add a line with distortion_model: equidistant, or distortion_model: radtan",
            )
        return found

    if (version := table.word("format", str(FORMAT_VERSION))) != str(FORMAT_VERSION):
        raise table.fault(f"has format {version!r}, not {FORMAT_VERSION}", "upgrade")
    is_rectified = "P1" in table and "R|R1|" + _OPENCV_MATRIX.format(1, "Left") not in table
    left, right = map(lens, _OPENCV_SIDES)
    setup = Setup(table.name, (left, right), None, table.size())
    if is_rectified or ("R1" in table and "P1" in table):
        setup = setup._replace(lenses=(_projecting(table, left, "R1", "P1"), _projecting(table, right, "R2", "P2")))
    else:
        rotation = _rotation(table, table.numbers("R", [9, 3]))
        setup = setup._replace(pose=flat(np.column_stack([rotation, table.numbers("T", [3])])))
    if (unit := table.word("unit", NO_UNIT)) not in (*UNITS, NO_UNIT):
        raise table.fault(f"has the unit {unit!r}", "write m, cm or mm")
    return setup if unit == NO_UNIT else _in_unit(setup, unit)


def _in_unit(setup: Setup, unit: str) -> Setup:
    def scaled(numbers: Numbers) -> Numbers:
        return numbers and flat(rows_of(numbers) * (1, 1, 1, UNITS[unit]))

    left, right = (lens._replace(projection=scaled(lens.projection)) for lens in setup.lenses)
    return setup._replace(lenses=(left, right), pose=scaled(setup.pose), unit=METRES)


def _checked(setup: Setup) -> Setup:
    if setup.pose:
        has_baseline = rows_of(setup.pose)[:2, 3].any()
    else:
        first, second = (rows_of(lens.projection) for lens in setup.lenses)
        has_baseline = (first[:2, 3] != second[:2, 3]).any()
        if not np.allclose(first[:2, :2], second[:2, :2], rtol=1e-4):
            raise StereolineError(
                f"{setup.source} gives the rectified views different focal lengths; calibrate as a pair"
            )
    if not has_baseline:
        raise StereolineError(f"{setup.source} puts no baseline between the cameras; give a calibration of the pair")
    return setup


def _format_of(table: Table) -> str:
    if "cam0" in table:
        return "Middlebury" if isinstance(table.values["cam0"], str) else "Kalibr"
    telling = {
        "KITTI": "P_rect_00|P_rect_02|P0|P3",
        "ZED": "STEREO|" + "|".join(f"LEFT_CAM_{name}" for name in _ZED_SIZES),
        "EuRoC": "T_BS",
        "ROS": "projection_matrix|projection|P",
        "OpenCV": "T|P1|" + "|".join(_OPENCV_MATRIX.format(*side) for side in _OPENCV_SIDES),
    }
    for name, keys in telling.items():
        if keys in table:
            return name
    raise table.fault("is no calibration", "give one of Middlebury, KITTI, OpenCV, ROS, EuRoC, Kalibr or ZED")


def _setups(tables: Sequence[Table], cameras: Cameras) -> list[Setup]:
    (kind, *others), first = map(_format_of, tables), tables[0]
    source = " with ".join(dict.fromkeys(table.name for table in tables))
    if set(others) - {kind}:
        raise StereolineError(f"{source} are of different formats; give the files of one calibration")
    if cameras and kind not in ("KITTI", "Kalibr"):
        raise first.fault("has only two cameras", "drop the choice of cameras")
    if kind == "OpenCV":
        return [
            _opencv(Table(source, (item for table in tables for item in table.values.items())) if others else first)
        ]
    if kind in ("ROS", "EuRoC"):
        if len(tables) != 2:
            raise StereolineError(f"{source} must describe 2 cameras, not {len(tables)}; give the {kind} file of each")
        return [(_ros if kind == "ROS" else _euroc)(source, *tables)]
    if others:
        raise StereolineError(f"{source} are each a whole calibration; give one")
    if kind in ("KITTI", "ZED"):
        return _kitti(first, cameras) if kind == "KITTI" else _zed(first)
    return [_middlebury(first) if kind == "Middlebury" else _kalibr(first, cameras)]


def read_calibration(*files: AnyPath, unit: str | None = None, cameras: Cameras = None) -> Calibration:
    """Read a Middlebury, KITTI, OpenCV, ROS, EuRoC, Kalibr or ZED calibration, from its one or two files.

    Args:
        unit: "m", "cm" or "mm", for a file that states none, as OpenCV's do not. Depths are then in metres.
        cameras: the numbers of the two cameras, of KITTI or Kalibr.
    """
    if unit is not None and unit not in UNITS:
        raise unknown("unit", unit, UNITS)
    if cameras is not None and (len(set(cameras)) != 2 or len(cameras) != 2 or not set(cameras) <= set(range(100))):
        raise StereolineError(f"the cameras cannot be {cameras!r}; give two different numbers, as in 2,3")
    if not 1 <= len(files) <= 4 or not all(isinstance(file, str | os.PathLike) for file in files):
        raise StereolineError("a calibration is one or two files; give their paths")
    setups = _setups([table for file in files for table in read_tables(Path(os.path.expanduser(file)))], cameras)
    if unit and setups[0].unit:
        raise StereolineError(f"{setups[0].source} has a unit of its own; drop the one that you gave")
    return Calibration(tuple(_checked(_in_unit(setup, unit) if unit else setup) for setup in setups))


def as_calibration(given: AnyCalibration | None) -> Calibration | None:
    if given is None or isinstance(given, Calibration):
        return given
    return read_calibration(*(given if isinstance(given, list | tuple) else [given]))
