"""The per-pixel rules of SurfaceNet: what the network is shown, and how its advice becomes a disparity.

Each pixel offers a disparity with a weight. Weights spread along rows and columns, as far as the links between
neighbours let them, and each pixel takes the plane that fits best all that reached it.
"""

from typing import Any, NamedTuple

import numpy as np

from stereoline.kernels.rules import MISMATCHED, NO_DATA, rule
from stereoline.kernels.types import REJECTED, Floats, Maps, Pointer, Status

PROBES, EVIDENCE, ADVICE, MOMENTS = 10, 20, 8, 9  # channels for each pixel
LINKS, TRUST = 5, 7  # channels of the advice
TEXTURE_REACH, BEHIND_REACH = 2, 3
NO_WEIGHT = np.float32(1e-12)

_OCCLUDED, _FILLED = int(Status.OCCLUDED), int(Status.FILLED)
RIDGE = 1.0  # square pixels: a plane on a smaller patch than that stays level
_FARTHEST_LEVEL = np.float32(1000)  # deviations from the mean
_ALMOST_ONE = np.float32(1 - 2**-23)
_PROBE = np.float32(0.7)  # pixels either side of a match


class Opinions(NamedTuple):
    """What is known before the network runs. Inside kernels, the maps are flat."""

    fine: Maps
    coarse: Maps  # of the pair at half its size
    textures: Floats  # 2 x 2 x H x W: each view's texture, then each view standardised
    shape: tuple[int, int]
    coarse_shape: tuple[int, int]
    ends: tuple[np.float32, np.float32]  # of the range


@rule
def _level(value: Any, scaling: Any) -> Any:
    """Bounded, since a float image may hold anything."""
    return min(max((np.float32(value) - scaling[0]) * scaling[1], -_FARTHEST_LEVEL), _FARTHEST_LEVEL)


@rule
def write_texture(image: Pointer, rows: Any, columns: Any, scaling: Any, texture: Pointer, level: Pointer) -> None:
    """A pixel against the mean and the spread of nine. `scaling` is the image's mean, and 1 over its deviation."""
    total = spread = np.float32(0)
    for row in (0, 1, 2):
        for column in (0, 1, 2):
            total += _level(image[rows[row] + columns[column]], scaling)
    mean, pixel = total * np.float32(1 / 9), rows[1] + columns[1]
    for row in (0, 1, 2):
        for column in (0, 1, 2):
            spread += abs(_level(image[rows[row] + columns[column]], scaling) - mean)
    level[pixel] = own = _level(image[pixel], scaling)
    texture[pixel] = (own - mean) / (spread * np.float32(1 / 9) + np.float32(0.02))


@rule
def taps_around(place: int, length: int, pitch: int, reach: int) -> tuple[int, int, int]:
    return max(place - reach, 0) * pitch, place * pitch, min(place + reach, length - 1) * pitch


@rule
def room_beside(x: int, width: int) -> tuple[int, int]:
    """How far a pixel may look to its left and right. Loops in which it stays the same become vector code."""
    return min(x, BEHIND_REACH), min(width - 1 - x, BEHIND_REACH)


@rule
def _known(disparity: np.float32, otherwise: np.float32) -> np.float32:
    return disparity if disparity == disparity else otherwise


@rule
def _coarse_pixel(opinions: Opinions, y: int, x: int) -> int:
    rows, columns = opinions.coarse_shape
    return min(y >> 1, rows - 1) * columns + min(x >> 1, columns - 1)


@rule
def offers_at(opinions: Opinions, current: Pointer, y: int, x: int, room: tuple[int, int]) -> tuple[Any, Any, Any, Any]:
    """The fine, the coarse and the current disparity, and the farthest one nearby: windows make near things fat."""
    height, width = opinions.shape
    fine = _known(opinions.fine.disparity[y * width + x], opinions.ends[0])
    coarse = opinions.coarse.disparity[_coarse_pixel(opinions, y, x)]
    own = behind = _known(current[y * width + x], fine)
    rows, columns = taps_around(y, height, width, BEHIND_REACH), (x - room[0], x, x + room[1])
    for row in (0, 1, 2):
        for column in (0, 1, 2):
            other = current[rows[row] + columns[column]]
            behind = other if other < behind else behind
    return fine, _known(coarse + coarse, fine), own, behind


@rule
def _match_of(x: int, disparity: np.float32, width: int) -> Any:
    """Short of the last column, since `_difference` also reads the next. AVX2 converts only 32-bit integers."""
    return min(max(np.float32(np.int32(x)) - disparity, np.float32(0)), np.float32(width - 1) * _ALMOST_ONE)


@rule
def write_probes(
    opinions: Opinions, current: Pointer, y: int, x: int, room: tuple[int, int], out: Pointer, pitch: int
) -> None:
    """For `write_evidence`: the four offers, their columns in the right view, and two beside the current one's."""
    offers, width = offers_at(opinions, current, y, x, room), opinions.shape[1]
    for index in (0, 1, 2, 3):
        out[index * pitch], out[(4 + index) * pitch] = offers[index], _match_of(x, offers[index], width)
    out[8 * pitch], out[9 * pitch] = _match_of(x, offers[2] - _PROBE, width), _match_of(x, offers[2] + _PROBE, width)


@rule
def _difference(opinions: Opinions, kind: int, y: int, x: int, match: np.float32) -> Any:
    """Between a pixel and its match, in their textures (0) or their levels (1)."""
    height, width = opinions.shape
    column, left = np.int32(match), (2 * kind * height + y) * width
    right = left + height * width
    before, after = opinions.textures[right + column], opinions.textures[right + min(width - 1, 1) + column]
    return opinions.textures[left + x] - before - (match - np.float32(column)) * (after - before)


@rule
def _mismatch(opinions: Opinions, y: int, x: int, match: np.float32) -> Any:
    return abs(_difference(opinions, 0, y, x, match))


@rule
def write_evidence(
    opinions: Opinions,
    current: Pointer,
    y: int,
    x: int,
    room: tuple[int, int],
    probes: Pointer,
    out: Pointer,
    pitch: int,
) -> None:
    """Yet to be `squashed`. No disparity is shown but against another, so that the network fits any range."""
    (height, width), textures, f = opinions.shape, opinions.textures, np.float32
    pixel, right, down = y * width + x, min(room[1], 1), width if y + 1 < height else 0
    fine, coarse, own, behind = probes[0], probes[pitch], probes[2 * pitch], probes[3 * pitch]
    level, at_own, at_behind = 2 * height * width + pixel, probes[6 * pitch], probes[7 * pitch]
    out[0] = f(0.5) * textures[level]
    out[pitch] = f(10) * (textures[level + right] - textures[level])
    out[2 * pitch] = f(10) * (textures[level + down] - textures[level])
    out[3 * pitch] = _known(current[pixel + right], own) - own
    out[4 * pitch] = _known(current[pixel + down], own) - own
    out[5 * pitch] = fine - own
    out[6 * pitch] = coarse - own
    out[7 * pitch] = f(6) * opinions.fine.confidence[pixel] - f(1)
    out[8 * pitch] = f(6) * opinions.coarse.confidence[_coarse_pixel(opinions, y, x)] - f(1)
    is_outside = (f(np.int32(x)) < own) | (f(np.int32(x)) - own > f(width - 1))
    out[9 * pitch] = (f(1) if opinions.fine.status[pixel] & _OCCLUDED else f(0)) + (f(2) if is_outside else f(0))
    here = _mismatch(opinions, y, x, at_own)
    farther, nearer = _mismatch(opinions, y, x, probes[8 * pitch]), _mismatch(opinions, y, x, probes[9 * pitch])
    out[10 * pitch] = f(3) * here - f(1.5)
    out[11 * pitch] = f(2) * (farther - nearer)
    out[12 * pitch] = f(2) * (farther + nearer - here - here)
    out[13 * pitch] = f(3) * (_mismatch(opinions, y, x, probes[4 * pitch]) - here)
    out[14 * pitch] = f(3) * (_mismatch(opinions, y, x, probes[5 * pitch]) - here)
    out[15 * pitch] = textures[pixel]
    out[16 * pitch] = f(0.5) * (behind - own)
    out[17 * pitch] = f(3) * (_mismatch(opinions, y, x, at_behind) - here)
    brighter = _difference(opinions, 1, y, x, at_own)
    out[18 * pitch] = f(10) * brighter
    out[19 * pitch] = f(10) * (abs(_difference(opinions, 1, y, x, at_behind)) - abs(brighter))


@rule
def squashed(value: np.float32) -> np.float32:
    return (value + value) / (abs(value) + np.float32(1.5))


@rule
def cell_of(y: int, x: int, width: int) -> int:
    """A pixel's place in the network's input and output, where each square of four is one."""
    return ((y >> 1) * (width + 1 >> 1) + (x >> 1)) * 4 + (y & 1) * 2 + (x & 1)


@rule
def growth(value: Any) -> Any:
    """Near exp(3 value), but in plain arithmetic, for numbers and tensors alike. It stays finite in float32."""
    reach = abs(value) * np.float32(1.15) + np.float32(10)
    root = (reach + value) / (reach - value)
    root = root * root
    root = root * root
    root = root * root
    return root * root


@rule
def offer_of(advice: Any, offers: Any) -> tuple[Any, Any]:
    """A pixel's weight and disparity. Four channels weigh the `offers`, and the next moves their mean."""
    half = np.float32(0.5)
    fine, coarse, own = growth(advice[0]), growth(advice[1] - half), growth(advice[2] - half)
    behind = growth(advice[3] - np.float32(1))
    weight = fine + coarse + own + behind
    share = np.float32(1) / weight
    mean = fine * share * offers[0] + coarse * share * offers[1] + own * share * offers[2] + behind * share * offers[3]
    return weight, mean + half * advice[4]


@rule
def share_of(advice: Any) -> Any:
    """From 0 to 1: a link, or a confidence."""
    return np.float32(1) / (np.float32(1) + growth(np.float32(-1.5) * advice - np.float32(0.3)))


@rule
def write_moments(weight: float, disparity: float, y: int, x: int, out: Pointer) -> None:
    """In float64, since the variances are small differences of large sums."""
    out[0], out[1], out[2] = weight, weight * x, weight * y
    out[3], out[4], out[5] = weight * x * x, weight * x * y, weight * y * y
    out[6], out[7], out[8] = weight * disparity, weight * disparity * x, weight * disparity * y


class Plane(NamedTuple):
    centre: tuple[float, float, float]  # x, y, disparity
    slopes: tuple[float, float]
    inverse: tuple[float, float, float]  # of the covariance: xx, xy, yy


@rule
def solved(inverse: tuple[float, float, float], x: float, y: float) -> tuple[float, float]:
    return inverse[0] * x + inverse[1] * y, inverse[1] * x + inverse[2] * y


@rule
def plane_of(moments: Pointer) -> Plane:
    """By least squares."""
    share = 1 / moments[0]
    x, y, disparity = moments[1] * share, moments[2] * share, moments[6] * share
    xx, xy, yy = moments[3] * share - x * x + RIDGE, moments[4] * share - x * y, moments[5] * share - y * y + RIDGE
    scale = 1 / (xx * yy - xy * xy)
    inverse = yy * scale, -xy * scale, xx * scale
    slopes = solved(inverse, moments[7] * share - disparity * x, moments[8] * share - disparity * y)
    return Plane((x, y, disparity), slopes, inverse)


@rule
def height_of(plane: Plane, y: int, x: int | np.int32) -> float:
    return plane.centre[2] + plane.slopes[0] * (x - plane.centre[0]) + plane.slopes[1] * (y - plane.centre[1])


@rule
def write_result(
    opinions: Opinions, fitted: np.float32, trust: np.float32, pixel: int, blanked: int, out: Maps
) -> None:
    """A measurement that moved by over a pixel counts as mismatched and filled."""
    disparity, status = min(max(fitted, opinions.ends[0]), opinions.ends[1]), np.int64(opinions.fine.status[pixel])
    if not status & REJECTED and abs(disparity - opinions.fine.disparity[pixel]) > 1:
        status = np.int64(MISMATCHED | _FILLED)
    is_blank = status & blanked != 0
    out.disparity[pixel] = np.float32(np.nan) if is_blank else disparity
    out.confidence[pixel] = np.float32(0) if is_blank else share_of(trust)
    out.status[pixel] = status & ~_FILLED if is_blank else status


@rule
def weighed_offer(opinions: Opinions, current: Pointer, advice: Any, y: int, x: int, room: tuple[int, int]) -> Any:
    """A pixel's weight and disparity, and its links: to the pixel below, and to the one on the right."""
    weight, disparity = offer_of(advice, offers_at(opinions, current, y, x, room))
    is_void = opinions.fine.status[y * opinions.shape[1] + x] == NO_DATA
    return NO_WEIGHT if is_void else weight, disparity, share_of(advice[LINKS]), share_of(advice[LINKS + 1])
