"""A calibration, and the rigs that it makes of a pair's size. Matrices are flat tuples, so that all is hashable."""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from stereoline.cameras.geometry import METRES, Intrinsics
from stereoline.errors import StereolineError
from stereoline.kernels.types import Array, Floats

type Numbers = tuple[float, ...]
type Size = tuple[int, int]  # width, height

IDENTITY: Numbers = (1, 0, 0, 0, 1, 0, 0, 0, 1)
_MOST_OFF_CENTRE = 0.2  # of a side, for the principal point of a calibration that states no size


def flat(matrix: Array | Iterable[float]) -> Numbers:
    return tuple(np.asarray(matrix, float).ravel().tolist())


def rows_of(numbers: Numbers) -> Array:
    return np.reshape(np.array(numbers, float), (3, -1))


def _in_words(size: Size) -> str:
    return f"{size[0]} x {size[1]}"


class Lens(NamedTuple):
    """One camera. A calibration of rectified images has no `matrix`, and one with a pose no `projection`."""

    matrix: Numbers = ()
    distortion: Numbers = ()
    is_fisheye: bool = False
    rotation: Numbers = IDENTITY
    projection: Numbers = ()


class Rig(NamedTuple):
    """One way to take a pair."""

    lenses: tuple[Lens, Lens]
    size: Size  # of the rectified images
    is_raw: bool  # whether the images have yet to be rectified
    unit: str | None
    starts_at_zero: bool  # whether no disparity is negative, whatever doffs allows
    source: str
    implied_size: Size | None  # by its principal point, if the calibration states none
    is_stated: bool  # else the rectification is ours, and says nothing of images that another has rectified

    @property
    def intrinsics(self) -> Intrinsics:
        first, second = (rows_of(lens.projection).tolist() for lens in self.lenses)
        axis = int(abs(first[1][3] - second[1][3]) > abs(first[0][3] - second[0][3]))
        baseline, doffs = (first[axis][3] - second[axis][3]) / first[axis][axis], second[axis][2] - first[axis][2]
        camera = first[0][0], first[1][1], first[0][2], first[1][2]
        return Intrinsics(*self.size, *camera, baseline, doffs, bool(axis), self.unit, self.lenses[0].rotation)

    def stacked(self) -> Self:
        """With the second camera below the first, where it was beside it."""
        first, second = (rows_of(lens.projection) for lens in self.lenses)
        moved = Lens(projection=flat(first + (second - first)[[1, 0, 2]]))
        return self._replace(lenses=(self.lenses[0], moved))

    def exchanged(self) -> Self:
        return self._replace(lenses=(self.lenses[1], self.lenses[0]))


@functools.lru_cache(4)
def raw_places(lens: Lens, size: Size) -> Floats:
    """(x, y) x H x W: where each rectified pixel lies in the raw image."""
    import cv2

    undistortion = cv2.fisheye.initUndistortRectifyMap if lens.is_fisheye else cv2.initUndistortRectifyMap
    camera = rows_of(lens.matrix), np.array(lens.distortion or [0.0] * 4), rows_of(lens.rotation)
    places: Floats = np.array(undistortion(*camera, rows_of(lens.projection)[:, :3].copy(), size, cv2.CV_32FC1))
    if min(size) > 1:
        # Far from its axis a lens's polynomial turns back, and would show the image a second time.
        with np.errstate(all="ignore"):
            (x_down, y_down), (x_across, y_across) = np.array(np.gradient(places, axis=(1, 2)))
            regions = cv2.connectedComponents((x_across * y_down > x_down * y_across).view(np.uint8), connectivity=4)[1]
        axis = rows_of(lens.projection)[:, :3] @ rows_of(lens.rotation)[:, 2]
        x, y = np.clip(axis[:2] / max(axis[2], 1e-9), 0, np.array(size) - 1).astype(int)
        places[:, regions != regions[y, x]] = np.nan
    return places


class Setup(NamedTuple):
    """What a calibration says of one pair of cameras at one resolution."""

    source: str
    lenses: tuple[Lens, Lens]
    unit: str | None = METRES
    size: Size | None = None  # of the raw images, or of the rectified ones if there are no others
    rectified_size: Size | None = None
    pose: Numbers = ()  # 3 x 4, from the first camera's frame to the second's
    is_colour: bool | None = None
    starts_at_zero: bool = False
    has_any_size: bool = False
    is_centred: bool = False  # the principal points are counted from the image's centre

    def _rectified(self, size: Size) -> tuple[Lens, Lens]:
        import cv2

        # OpenCV's own choice of a view for a fisheye is often empty. As a pinhole it keeps the centre's resolution.
        bends = (np.array(() if lens.is_fisheye else lens.distortion, float) for lens in self.lenses)
        first, second = (
            (rows_of(lens.matrix), bend if bend.size else np.zeros(4))
            for lens, bend in zip(self.lenses, bends, strict=True)
        )
        pose = rows_of(self.pose)
        found = cv2.stereoRectify(*first, *second, size, pose[:, :3].copy(), pose[:, 3:].copy())
        if not all(np.isfinite(matrix).all() for matrix in found[:4]) or found[2][0, 0] <= 0:
            raise StereolineError(f"{self.source} cannot be rectified; check its distortion, rotation and translation")
        left, right = (
            lens._replace(rotation=flat(found[side]), projection=flat(found[2 + side]))
            for side, lens in enumerate(self.lenses)
        )
        return left, right

    def _implied_size(self, size: Size) -> Size:
        """Raises if the images' is far from it."""
        centre = rows_of(self.lenses[0].matrix or self.lenses[0].projection)[:2, 2]
        implied = round(2 * centre[0]), round(2 * centre[1])
        if (abs(centre / size - 0.5) > _MOST_OFF_CENTRE).any():
            raise StereolineError(
                f"by its principal point, {self.source} is for images of about {_in_words(implied)}, and these are "
                f"{_in_words(size)}; calibrate at this size, or state image_width and image_height in the file"
            )
        return implied

    def rigs(self, size: Size) -> list[Rig]:
        """For raw images first, then for rectified ones."""
        lenses, made_for = self.lenses, self.size or size
        if self.is_centred:
            to_corner = np.array([[0, 0, (size[0] - 1) / 2, 0], [0, 0, (size[1] - 1) / 2, 0], [0, 0, 0, 0]])
            left, right = (Lens(projection=flat(rows_of(lens.projection) + to_corner)) for lens in lenses)
            lenses = left, right
        implied = None if self.size or self.has_any_size else self._implied_size(size)
        rectified_size = self.rectified_size or made_for
        if self.pose and size == made_for:
            lenses = self._rectified(size)
        fits = {True: size == made_for and lenses[0].matrix, False: size == rectified_size}
        facts = self.unit, self.starts_at_zero, self.source, implied, not self.pose
        return [Rig(lenses, rectified_size, is_raw, *facts) for is_raw in fits if fits[is_raw]]


class Calibration(NamedTuple):
    """What `read_calibration` and `from_focal` give."""

    setups: tuple[Setup, ...]

    @classmethod
    def from_focal(
        cls, focal: float, baseline: float, principal_point: tuple[float, float] | None = None, doffs: float = 0.0
    ) -> Self:
        """For a rectified pair. The baseline is in metres, and the rest in pixels; the point defaults to the centre."""
        try:
            (x, y), numbers = map(float, principal_point or (0, 0)), [float(focal), float(baseline), float(doffs)]
        except TypeError, ValueError:
            x = y = math.nan
            numbers = [x] * 3
        focal, baseline, doffs = numbers
        if not (all(abs(number) < 1e9 for number in (x, y, *numbers)) and focal > 0 and baseline > 0):
            raise StereolineError(
                "the focal length and the baseline must be numbers above 0, and the principal point and doffs finite; "
                "give the baseline in metres, and the others in pixels"
            )
        left, right = (
            Lens(projection=(focal, 0, x + side * doffs, -side * focal * baseline, 0, focal, y, 0, 0, 0, 1, 0))
            for side in (0, 1)
        )
        source = "the given focal length"
        return cls((Setup(source, (left, right), has_any_size=True, is_centred=principal_point is None),))


@functools.lru_cache(16)
def rigs_for(calibration: Calibration, size: Size, is_colour: bool, vertical: bool) -> tuple[Rig, ...]:
    """The likeliest first, each followed by its views in the other order."""
    for setup in sorted(calibration.setups, key=lambda setup: setup.is_colour is (not is_colour)):
        if rigs := setup.rigs(size):
            if vertical and setup.has_any_size:
                rigs = [rig.stacked() for rig in rigs]
            elif vertical and not rigs[0].intrinsics.vertical:
                raise StereolineError(f"{setup.source} is of cameras side by side; drop the option vertical")
            return tuple(either for rig in rigs for either in (rig, rig.exchanged()))
    sizes = (made_for for setup in calibration.setups for made_for in (setup.size, setup.rectified_size) if made_for)
    raise StereolineError(
        f"{calibration.setups[0].source} is for images of {' or '.join(dict.fromkeys(map(_in_words, sizes)))}, "
        f"and these are {_in_words(size)}; give the images at that size, or a calibration made for theirs"
    )
