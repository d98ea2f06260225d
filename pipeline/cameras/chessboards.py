"""A calibration from pairs of pictures of a chessboard, by OpenCV."""

import json
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stereoline.cameras.geometry import FORMAT_VERSION, METRES
from stereoline.cameras.rigs import Calibration, Lens, Setup, flat, rows_of
from stereoline.data.files import write_files
from stereoline.data.preview import as_bytes
from stereoline.errors import StereolineError
from stereoline.inputs import Image, grey_views, read_pair
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array

_FEWEST_PAIRS, _MOST_PAIRS = 3, 60  # OpenCV's time grows with the cube of the number
_SEARCHED_SIDE = 1600
_STRAY, _HARMLESS = 3, 0.5  # a pair is left out at so many times the median error, if that is over so many pixels
_USELESS_ERROR = 3  # pixels
_LEAST_TILT = math.radians(10)


class Calibrated(NamedTuple):
    """Errors are in pixels. The pairs are counted from 0, in the order in which they were given."""

    calibration: Calibration
    error: float  # of reprojection, as a root mean square
    vertical_error: float  # the median between the rows of a corner, once rectified
    pair_errors: dict[int, float]  # of those that were used
    left_out: dict[int, str]  # and why

    def encode(self) -> bytes:
        """OpenCV's YAML."""
        (setup,) = self.calibration.setups
        assert setup.size
        facts = {"format": FORMAT_VERSION, "image_width": setup.size[0], "image_height": setup.size[1]}
        facts |= ({"unit": setup.unit} if setup.unit else {}) | {"reprojection_error": round(self.error, 4)}  # type: ignore[arg-type]
        matrices = {"R": rows_of(setup.pose)[:, :3], "T": rows_of(setup.pose)[:, 3:]}
        for side, lens in enumerate(setup.lenses, 1):
            matrices |= {f"M{side}": rows_of(lens.matrix), f"D{side}": np.array([lens.distortion])}
        lines = ["%YAML:1.0", "---", *(f"{key}: {value}" for key, value in facts.items())]
        for key, matrix in matrices.items():
            lines += [f"{key}: !!opencv-matrix", f"  rows: {matrix.shape[0]}", f"  cols: {matrix.shape[1]}", "  dt: d"]
            lines.append(f"  data: {json.dumps(flat(matrix))}")
        return "\n".join([*lines, ""]).encode()

    def save(self, path: str | os.PathLike[str]) -> None:
        write_files({Path(path): self.encode()})


def _corners(image: Array, board: tuple[int, int]) -> Array | None:
    """Rows x columns x (x, y)."""
    import cv2

    scale = min(_SEARCHED_SIDE / max(image.shape), 1)
    small = cv2.resize(as_bytes(image), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
    is_found, found = cv2.findChessboardCorners(small, board, flags=flags)
    if not is_found:
        return None
    grid = ((found + 0.5) / scale - 0.5).astype(np.float32).reshape(board[1], board[0], 2)
    spacing = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
    reach, until = max(int(spacing / 4), 2), (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 40, 1e-3)
    refined = cv2.cornerSubPix(image.astype(np.float32), grid.reshape(-1, 1, 2), (reach, reach), (-1, -1), until)
    return np.reshape(refined, grid.shape)


def _ordered_alike(first: Array, second: Array) -> Array:
    """A board looks the same when turned, so the two views may count its corners from different ends."""
    turns = (turned for count in range(4) if (turned := np.rot90(second, count)).shape == first.shape)
    return min(turns, key=lambda turned: float((turned - first).var((0, 1)).sum()))


def _fit(found: dict[int, list[Array]], board: Array, size: tuple[int, int]) -> tuple[Setup, dict[int, float]]:
    import cv2

    boards, views = [board] * len(found), [list(side) for side in zip(*found.values(), strict=True)]
    alone = [cv2.calibrateCamera(boards, corners, size, None, None) for corners in views]
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in alone[0][3]])
    if abs(normals @ normals.T).min() > math.cos(_LEAST_TILT):
        raise StereolineError(
            "the board faces the same way in all pairs, which leaves the focal length open; add pairs with it tilted"
        )
    lenses = (*alone[0][1:3], *alone[1][1:3])
    fitted = cv2.stereoCalibrateExtended(  # type: ignore[call-overload]
        boards, *views, *lenses, size, np.eye(3), np.zeros((3, 1)), flags=cv2.CALIB_USE_INTRINSIC_GUESS
    )
    left, right = (Lens(flat(fitted[index]), flat(fitted[index + 1])) for index in (1, 3))
    setup = Setup("the chessboards' calibration", (left, right), None, size, pose=flat(np.hstack(fitted[5:7])))
    return setup, dict(zip(found, np.sqrt(np.square(fitted[-1]).mean(1)).tolist(), strict=True))


def _vertical_error(setup: Setup, found: Iterable[list[Array]]) -> float:
    import cv2

    assert setup.size
    rig = setup.rigs(setup.size)[0]
    first, second = (
        cv2.undistortPoints(
            np.concatenate(corners),
            rows_of(lens.matrix),
            np.array(lens.distortion),
            R=rows_of(lens.rotation),
            P=rows_of(lens.projection),
        )
        for lens, corners in zip(rig.lenses, zip(*found, strict=True), strict=True)
    )
    return float(np.median(abs(first - second)[..., 0 if rig.intrinsics.vertical else 1]))


def _find_boards(
    pairs: Iterable[Sequence[Image]], board: tuple[int, int], split: str | None
) -> tuple[dict[int, list[Array]], dict[int, str], tuple[int, int]]:
    found, left_out, size = {}, {}, (0, 0)
    for index, pair in enumerate(pairs):
        views = grey_views(CpuWorkspace(), *read_pair(pair[0], pair[1] if len(pair) > 1 else None, split=split))
        height, width = views.left.shape
        if index and size != (width, height):
            raise StereolineError(
                f"pair {index + 1} is {width} x {height}, and the first {size[0]} x {size[1]}; give pairs of one size"
            )
        size, (left, right) = (width, height), (_corners(view, board) for view in views[:2])
        if left is None or right is None:
            left_out[index] = f"no board in the {'left' if left is None else 'right'} view"
        else:
            found[index] = [
                np.ascontiguousarray(grid).reshape(-1, 1, 2) for grid in (left, _ordered_alike(left, right))
            ]
    return found, left_out, size


def calibrate(
    pairs: Iterable[Sequence[Image]], board: tuple[int, int], square: float | None = None, *, split: str | None = None
) -> Calibrated:
    """Calibrate a rig from pairs that show a chessboard, tilted this way and that.

    Args:
        pairs: each a left and a right image, as `match` takes them; or one image with both, and `split`.
        board: the number of inner corners, across and down.
        square: a square's side in metres. Without it, depths are in squares.
    """
    if len(board) != 2 or not all(isinstance(count, int) and 3 <= count <= 100 for count in board):
        raise StereolineError(f"the board cannot be {board!r}; give its inner corners, 3 to 100 each way, as in 9x6")
    if square is not None and not 1e-5 <= square <= 2:
        raise StereolineError(f"a square cannot be {square} m wide; give its side in metres, as in 0.025")
    found, left_out, size = _find_boards(pairs, board, split)
    if len(found) < _FEWEST_PAIRS:
        raise StereolineError(
            f"{len(found)} of {len(found) + len(left_out)} pairs show a whole board of {board[0]} x {board[1]} inner "
            f"corners, and at least {_FEWEST_PAIRS} must; count the corners where four squares meet, or add pairs"
        )
    spread = {list(found)[place] for place in np.linspace(0, len(found) - 1, _MOST_PAIRS).astype(int)}
    left_out |= dict.fromkeys(found.keys() - spread, f"{_MOST_PAIRS} others are enough")
    found = {index: corners for index, corners in found.items() if index in spread}
    points = np.indices((1, *board[::-1]), np.float32).reshape(3, -1)[::-1].T.copy() * np.float32(square or 1)
    while True:
        setup, errors = _fit(found, points, size)
        worst = max(errors, key=errors.__getitem__)
        if errors[worst] < max(_STRAY * np.median(list(errors.values())), _HARMLESS) or len(found) == _FEWEST_PAIRS:
            break
        left_out[worst] = f"it is off by {errors[worst]:.1f} px"
        del found[worst]
    setup, error = setup._replace(unit=METRES if square else None), math.hypot(*errors.values()) / len(errors) ** 0.5
    if not error < _USELESS_ERROR:
        raise StereolineError(
            f"the best fit is off by {error:.1f} px; use a flat board, and views taken at one instant"
        )
    if np.linalg.norm(rows_of(setup.pose)[:, 3]) < 0.01 * (square or 1):
        raise StereolineError("the two views are from one place; give each camera's own images")
    return Calibrated(Calibration((setup,)), error, _vertical_error(setup, found.values()), errors, left_out)
