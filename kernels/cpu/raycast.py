"""A ray caster for synthetic stereo scenes. x runs right, y down and z ahead. A ray's z is 1: it measures depth."""

import math
from typing import NamedTuple

import numpy as np

from stereoline.kernels.compiling import inline, kernel, subroutine
from stereoline.kernels.cpu.simd import claim
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Floats

type Triple = tuple[float, float, float]

# Each fills the cube from -1 to 1. The cylinder stands along y, and the sheet lies at z = 0.
BOX, SPHERE, CYLINDER, SHEET = range(4)
TEXTURE_SIDE, TEXTURE_LEVELS = 256, 8

SOLID = np.dtype(
    [
        ("shape", np.int64),
        ("to_unit", float, (3, 4)),  # from the left camera's frame to the unit shape's
        ("half_size", float, 3),
        ("albedo", float),
        ("texture", np.int64, 3),  # two that multiply the albedo, and one that cuts holes in a sheet
        ("placement", float, (3, 2, 3)),  # for each, from lengths on the surface to texels
        ("contrast", float, 2),
        ("hole_level", float),  # a sheet is open where its third texture lies below this
        ("highlight", float),
        ("shininess", float),
        ("mirror", float),
    ]
)

_SUBSAMPLES = ((-0.125, -0.375), (0.375, -0.125), (0.125, 0.375), (-0.375, 0.125))
_GRAZING = 0.3  # the cosine below which one sample would blur a surface along its horizon


class World(NamedTuple):
    solids: Array  # of `SOLID`; they must leave no ray without a hit
    textures: Floats  # textures x levels x side x side; each level fills a corner half as wide as the last one's
    light: Triple  # a unit vector, towards it
    ambient: float


class Camera(NamedTuple):
    x: float
    focal: float
    sag: tuple[float, float]  # how many pixels too low it looks at the image's centre, and more for each column


class Rendering(NamedTuple):
    radiance: Floats
    disparity: Floats
    occluded: Array  # bool: hidden from the other camera, or outside its image


class _Eye(NamedTuple):
    camera: Camera
    origins: Array  # solids x 3: the camera, as each unit shape sees it
    bounds: Array  # solids x (least x, least y, most x, most y) of the rays that can hit


@inline
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _along(start: Triple, step: Triple, length: float) -> Triple:
    return start[0] + length * step[0], start[1] + length * step[1], start[2] + length * step[2]


@inline
def _unit(vector: Triple) -> Triple:
    return _along((0.0, 0.0, 0.0), vector, 1 / math.sqrt(_dot(vector, vector)))


@inline
def _local_ray(world: World, eye: _Eye, index: int, x: float, y: float) -> tuple[Triple, Triple]:
    m, start = world.solids[index]["to_unit"], eye.origins[index]
    step = m[0, 0] * x + m[0, 1] * y + m[0, 2], m[1, 0] * x + m[1, 1] * y + m[1, 2], m[2, 0] * x + m[2, 1] * y + m[2, 2]
    return (start[0], start[1], start[2]), step


@inline
def _texel(textures: Floats, texture: int, level: int, u: float, v: float) -> float:
    last, scale = (TEXTURE_SIDE >> level) - 1, (TEXTURE_SIDE >> level) / TEXTURE_SIDE
    u, v = u * scale - 0.5, v * scale - 0.5
    x, y, image = math.floor(u), math.floor(v), textures[texture, level]
    upper = image[y & last, x & last] * (x + 1 - u) + image[y & last, x + 1 & last] * (u - x)
    lower = image[y + 1 & last, x & last] * (x + 1 - u) + image[y + 1 & last, x + 1 & last] * (u - x)
    return float(upper + (lower - upper) * (v - y))


@subroutine
def _pattern(world: World, index: int, layer: int, u: float, v: float, footprint: float) -> float:
    """One of a solid's textures, averaged over a footprint on its surface."""
    texture, m = world.solids[index]["texture"][layer], world.solids[index]["placement"][layer]
    u, v = m[0, 0] * u + m[0, 1] * v + m[0, 2], m[1, 0] * u + m[1, 1] * v + m[1, 2]
    squared_texels = footprint * footprint * (m[0, 0] ** 2 + m[0, 1] ** 2)
    if squared_texels <= 1:
        return _texel(world.textures, texture, 0, u, v)
    level = min(0.5 * math.log2(squared_texels), TEXTURE_LEVELS - 1.001)
    fine = _texel(world.textures, texture, int(level), u, v)
    return fine + (_texel(world.textures, texture, int(level) + 1, u, v) - fine) * (level - int(level))


@inline
def _through_slab(span: tuple[float, float], start: float, step: float) -> tuple[float, float]:
    middle, half = -start / step, abs(1 / step)
    return max(span[0], middle - half), min(span[1], middle + half)


@inline
def _through_ball(start: Triple, step: Triple) -> tuple[float, float]:
    a, b = _dot(step, step), _dot(start, step)
    square = b * b - a * (_dot(start, start) - 1)
    return ((-b - math.sqrt(square)) / a, (-b + math.sqrt(square)) / a) if square > 0 else (1.0, 0.0)


@inline
def _depth_of_hit(world: World, index: int, start: Triple, step: Triple) -> float:
    solid = world.solids[index]
    if solid["shape"] == SHEET:
        depth = -start[2] / step[2]
        u, v, _ = _along(start, step, depth)
        if not (depth > 0 and abs(u) <= 1 and abs(v) <= 1):
            return math.inf
        u, v, level = u * solid["half_size"][0], v * solid["half_size"][1], solid["hole_level"]
        return math.inf if level > -math.inf and _pattern(world, index, 2, u, v, 0.0) < level else depth
    if solid["shape"] == SPHERE:
        span = _through_ball(start, step)
    elif solid["shape"] == CYLINDER:
        span = _through_slab(_through_ball((start[0], 0.0, start[2]), (step[0], 0.0, step[2])), start[1], step[1])
    else:
        span = (0.0, math.inf)
        for axis in range(3):
            span = _through_slab(span, start[axis], step[axis])
    return span[0] if 0 < span[0] <= span[1] else math.inf


@subroutine
def _trace(world: World, eye: _Eye, candidates: Array, x: float, y: float) -> tuple[int, float]:
    nearest, least = 0, math.inf
    for index in candidates:
        if eye.bounds[index, 0] <= x <= eye.bounds[index, 2]:
            start, step = _local_ray(world, eye, index, x, y)
            depth = _depth_of_hit(world, index, start, step)
            if depth < least:
                nearest, least = index, depth
    return nearest, least


@inline
def _surface(shape: int, size: Array, point: Triple) -> tuple[Triple, float, float]:
    """A unit shape's normal at a point, and the point's place on the solid's surface."""
    x, y, z = point
    if shape == SPHERE or (shape == CYLINDER and abs(y) < 1 - 1e-9):
        return (x, y if shape == SPHERE else 0.0, z), math.atan2(x, -z) * size[0], y * size[1]
    if shape == SHEET or (shape == BOX and abs(z) >= max(abs(x), abs(y))):
        return (0.0, 0.0, 1.0), x * size[0], y * size[1]
    if abs(y) >= abs(x):
        return (0.0, 1.0, 0.0), x * size[0], z * size[2]
    return (1.0, 0.0, 0.0), z * size[2], y * size[1]


@subroutine
def _shade(world: World, eye: _Eye, hit: tuple[int, float], x: float, y: float, pixels: float) -> tuple[float, float]:
    """The radiance of a sample so many pixels wide, and the cosine at which its ray meets the surface."""
    (index, depth), solid = hit, world.solids[hit[0]]
    start, step = _local_ray(world, eye, index, x, y)
    local, u, v = _surface(solid["shape"], solid["half_size"], _along(start, step, depth))
    m, ray, normal = solid["to_unit"], _unit((x, y, 1.0)), (0.0, 0.0, 0.0)
    for axis in range(3):
        normal = _along(normal, (m[axis, 0], m[axis, 1], m[axis, 2]), local[axis])
    normal = _unit(_along((0.0, 0.0, 0.0), normal, -_dot(normal, ray)))
    cosine = -_dot(normal, ray)
    footprint = pixels * depth / (eye.camera.focal * math.sqrt(cosine))
    pattern = solid["contrast"][0] * _pattern(world, index, 0, u, v, footprint)
    pattern += solid["contrast"][1] * _pattern(world, index, 1, u, v, footprint)
    radiance = solid["albedo"] * math.exp(pattern) * (world.ambient + max(_dot(normal, world.light), 0.0))
    if solid["highlight"] > 0:
        bounce = _along(ray, normal, 2 * cosine)
        radiance += solid["highlight"] * math.exp(solid["shininess"] * (_dot(bounce, world.light) - 1))
        surroundings = _texel(world.textures, solid["texture"][2], 2, 90 * bounce[0], 90 * bounce[1])
        radiance += solid["mirror"] * math.exp(0.7 * surroundings)
    return radiance, cosine


@inline
def _ray(camera: Camera, shape: tuple[int, int], row: float, column: float) -> tuple[float, float]:
    x = column - (shape[1] - 1) / 2
    return x / camera.focal, (row - (shape[0] - 1) / 2 + camera.sag[0] + camera.sag[1] * x) / camera.focal


@inline
def _count_candidates(eye: _Eye, shape: tuple[int, int], row: int, room: Array) -> int:
    """List the solids near a row. Both cameras stand at one height, so the list serves either."""
    first, last = _ray(eye.camera, shape, row, 0.0)[1], _ray(eye.camera, shape, row, shape[1])[1]
    top, bottom, count = min(first, last) - 1 / eye.camera.focal, max(first, last) + 1 / eye.camera.focal, 0
    for index in range(len(room)):
        if eye.bounds[index, 1] <= bottom and top <= eye.bounds[index, 3]:
            room[count] = index
            count += 1
    return count


@kernel
def _find_hits(
    counter: Array,
    rows: int,
    thread: int,
    world: World,
    eyes: tuple[_Eye, _Eye],
    room: Array,
    hits: Array,
    out: Rendering,
) -> None:
    (eye, other), row = eyes, claim(counter)
    baseline = other.camera.x - eye.camera.x
    while row < rows:
        candidates = room[thread, : _count_candidates(eye, hits.shape, row, room[thread])]
        for column in range(hits.shape[1]):
            x, y = _ray(eye.camera, hits.shape, row, column)
            hits[row, column], depth = _trace(world, eye, candidates, x, y)
            out.disparity[row, column] = abs(baseline) * eye.camera.focal / depth
            x -= baseline / depth
            is_outside = abs(x) * eye.camera.focal > hits.shape[1] / 2
            out.occluded[row, column] = is_outside or _trace(world, other, candidates, x, y)[1] < depth * (1 - 1e-6)
        row = claim(counter)


@kernel
def _shade_hits(
    counter: Array, rows: int, thread: int, world: World, eye: _Eye, room: Array, hits: Array, radiance: Floats
) -> None:
    row, last = claim(counter), hits.shape[1] - 1
    while row < rows:
        candidates = room[thread, : _count_candidates(eye, hits.shape, row, room[thread])]
        for column in range(last + 1):
            index, (x, y) = hits[row, column], _ray(eye.camera, hits.shape, row, column)
            start, step = _local_ray(world, eye, index, x, y)
            value, cosine = _shade(world, eye, (index, _depth_of_hit(world, index, start, step)), x, y, 1.0)
            is_inner = hits[row, max(column - 1, 0)] == index == hits[row, min(column + 1, last)]
            is_inner &= hits[max(row - 1, 0), column] == index == hits[min(row + 1, rows - 1), column]
            if cosine < _GRAZING or not is_inner:
                value = 0.0
                for dx, dy in _SUBSAMPLES:
                    x, y = _ray(eye.camera, hits.shape, row + dy, column + dx)
                    value += _shade(world, eye, _trace(world, eye, candidates, x, y), x, y, 0.7)[0] / len(_SUBSAMPLES)
            radiance[row, column] = value
        row = claim(counter)


def _eye(solids: Array, camera: Camera) -> _Eye:
    position, linear, offset = np.array([camera.x, 0, 0]), solids["to_unit"][..., :3], solids["to_unit"][..., 3]
    corners = (
        np.linalg.solve(linear, np.indices((2, 2, 2)).reshape(3, 8) * 2 - 1 - offset[..., None]) - position[:, None]
    )
    rays, is_ahead = corners[:, :2] / corners[:, 2:], (corners[:, 2:] > 0).all(axis=2)
    bounds = np.where(is_ahead, rays.min(axis=2), -np.inf), np.where(is_ahead, rays.max(axis=2), np.inf)
    return _Eye(camera, linear @ position + offset, np.hstack(bounds))


def render(workspace: CpuWorkspace, world: World, camera: Camera, other: Camera, shape: tuple[int, int]) -> Rendering:
    """What `camera` sees, with the exact disparity towards `other` at each pixel's centre."""
    eyes = _eye(world.solids, camera), _eye(world.solids, other)
    out = Rendering(np.empty(shape, np.float32), np.empty(shape, np.float32), np.empty(shape, bool))
    room, hits = np.empty((workspace.threads, len(world.solids)), np.int64), np.empty(shape, np.int64)
    workspace.share(_find_hits, shape[0], world, eyes, room, hits, out)
    workspace.share(_shade_hits, shape[0], world, eyes[0], room, hits, out.radiance)
    return out
