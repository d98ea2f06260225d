"""Random streets, rooms and heaps of things. Lengths are in metres, and the camera stands at the origin."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from stereoline.kernels.cpu.raycast import BOX, CYLINDER, SHEET, SOLID, SPHERE, TEXTURE_SIDE, World
from stereoline.kernels.types import Array
from stereoline.synthetic.textures import BLOTCHES, CLOUDS, LATTICES, LEAVES, MARKS, texture_bank

_UPRIGHT, _LYING, _SIDEWAYS = (0.0, 0.0, 0.0), (math.pi / 2, 0.0, 0.0), (0.0, math.pi / 2, 0.0)


def log_uniform(rng: Generator, least: float, most: float, size: int | None = None) -> Any:
    return np.exp(rng.uniform(math.log(least), math.log(most), size))


def _rotation(vector: ArrayLike) -> Array:
    return cv2.Rodrigues(np.asarray(vector, float))[0]


class _Builder:
    def __init__(self, rng: Generator, focal: float, spread: tuple[float, float]) -> None:
        self.rng, self.focal, self.spread = rng, focal, spread
        self.to_camera = np.eye(3)
        self.solids: list[Array] = []

    def look(self, down: float, aside: float) -> None:
        self.to_camera = (
            _rotation((0, 0, self.rng.normal(0, 0.03))) @ _rotation((down, 0, 0)) @ _rotation((0, aside, 0))
        )

    def in_view(self, depth: float) -> Array:
        return np.asarray(self.to_camera.T @ np.append(self.rng.uniform(-1, 1, 2) * self.spread, 1) * depth)

    def add(self, shape: int, centre: ArrayLike, half_size: ArrayLike, turn: ArrayLike, distance: float = 0) -> Array:
        """A solid of a random material, whose textures have fine detail when seen from `distance`."""
        rng, solid = self.rng, np.zeros((), SOLID)
        linear = _rotation(turn).T / np.reshape(half_size, (3, 1))
        solid["shape"], solid["half_size"] = shape, half_size
        solid["to_unit"] = np.column_stack([linear @ self.to_camera.T, -linear @ centre])
        solid["albedo"], solid["hole_level"] = log_uniform(rng, 0.06, 0.8), -np.inf
        coarse = (CLOUDS, BLOTCHES, LEAVES, LEAVES, MARKS, LATTICES)[rng.integers(6)]
        solid["texture"] = rng.choice(coarse), rng.choice([*CLOUDS, *CLOUDS, *LEAVES]), rng.choice(BLOTCHES)
        solid["contrast"] = log_uniform(rng, 0.03, 0.7), log_uniform(rng, 0.015, 0.3)
        if rng.random() < 0.2:  # blank
            solid["contrast"] *= rng.uniform(0, 0.2)
        texels = self.focal / (distance or np.linalg.norm(centre)) * log_uniform(rng, 0.15, 1.2, 3) * (1, 2, 0.7)
        for placement, scale in zip(solid["placement"], texels, strict=True):
            angle = rng.choice([0, math.pi / 2, rng.uniform(0, math.pi)])
            placement[:, :2] = _rotation((0, 0, angle))[:2, :2] * [[scale], [scale * log_uniform(rng, 0.4, 1)]]
            placement[:, 2] = rng.uniform(0, TEXTURE_SIDE, 2)
        if rng.random() < 0.2:
            self.polish(solid)
        self.solids.append(solid)
        return solid

    def polish(self, solid: Array) -> None:
        solid["highlight"], solid["shininess"] = log_uniform(self.rng, 0.2, 3), log_uniform(self.rng, 8, 300)
        solid["mirror"] = log_uniform(self.rng, 0.003, 0.08)

    def wall(self, centre: ArrayLike, turn: ArrayLike, distance: float) -> Array:
        return self.add(SHEET, centre, (1e4, 1e4, 1), turn, distance)

    def screen(self, centre: ArrayLike, half_size: ArrayLike, turn: ArrayLike) -> None:
        """Foliage, or a fence."""
        solid, is_fence = self.add(SHEET, centre, half_size, turn), self.rng.random() < 0.25
        solid["texture"][2] = self.rng.choice(LATTICES if is_fence else [*BLOTCHES, *LEAVES])
        solid["hole_level"], solid["highlight"] = self.rng.uniform(-0.3, 0.6), 0
        solid["contrast"][1] = log_uniform(self.rng, 0.1, 0.5)

    def things(self, count: int, near: float, far: float, floor: float | None = None) -> None:
        """Anywhere in view, or standing on a floor."""
        rng = self.rng
        for depth in log_uniform(rng, near, far, count):
            centre, size = self.in_view(depth), depth * log_uniform(rng, 0.02, 0.13) * log_uniform(rng, 0.5, 1.6, 3)
            turn = rng.normal(0, 0.7, 3) if floor is None else np.array([0, rng.uniform(0, math.pi), 0])
            if is_rod := rng.random() < 0.25:
                size[[0, 2]], size[1] = depth / self.focal * log_uniform(rng, 0.8, 6), 2.5 * size[1]
            if floor is not None:
                centre[1] = floor - size[1]
            if not is_rod and rng.random() < 0.15:
                self.screen(centre, size * 1.3, turn / 4)
            else:
                self.add(
                    CYLINDER if is_rod else int(rng.choice([BOX, BOX, SPHERE, CYLINDER, SHEET])), centre, size, turn
                )


def _street(scene: _Builder) -> None:
    rng, ground = scene.rng, scene.rng.uniform(0.8, 2.2)
    scene.look(rng.normal(0.03, 0.06), rng.normal(0, 0.15))
    sky = scene.wall((0, 0, rng.uniform(80, 400)), _UPRIGHT, 200)
    sky["albedo"], sky["contrast"] = rng.uniform(0.8, 2.5), sky["contrast"] / 4
    road = scene.wall((0, ground, 0), _LYING, 7)
    road["contrast"] = log_uniform(rng, 0.03, 0.4), log_uniform(rng, 0.02, 0.2)
    for side in (-1, 1):
        kerb, depth = rng.uniform(3, 10), rng.uniform(2, 20)
        scene.add(BOX, (side * (kerb + 19), ground, 50), (20, rng.uniform(0.02, 0.15), 60), _UPRIGHT, 10)
        while depth < 70:
            size = rng.uniform((2, 1, 2), (6, 7, 9))
            centre = np.array([side * (kerb + size[0] + rng.uniform(0, 4)), ground - size[1], depth + size[2]])
            if rng.random() < 0.6:
                scene.add(BOX, centre, size, (0, rng.normal(0, 0.05), 0))
            else:
                for _ in range(3):
                    scene.screen(centre + rng.normal(0, 1, 3), size, rng.normal(0, 0.3, 3))
            depth += 2 * size[2] + rng.uniform(0, 5)
    for depth in log_uniform(rng, 7, 45, int(rng.integers(1, 8))):
        x, turn = rng.choice([-1, 1]) * rng.uniform(1.5 if depth < 12 else 0, 6), (0, rng.normal(0, 0.3), 0)
        for shape, height, part in (
            (rng.choice([BOX, SPHERE]), 0.55, (0.9, 0.45, 2)),
            (SPHERE, 0.95, (0.8, 0.55, 1.4)),
        ):
            body = scene.add(shape, (x, ground - height, depth), part, turn)
            body["contrast"] *= rng.uniform(0.1, 0.8)
            scene.polish(body)
    scene.things(int(rng.integers(4, 20)), 7, 50, ground)


def _room(scene: _Builder) -> None:
    rng, floor, back = scene.rng, scene.rng.uniform(0.6, 1.7), scene.rng.uniform(3, 9)
    scene.look(rng.uniform(-0.1, 0.5), rng.uniform(-0.7, 0.7))
    for height in (floor, floor - rng.uniform(2.4, 4)):
        scene.wall((0, height, 0), _LYING, 3)
    for x, z, turn in ((0, back, _UPRIGHT), (-rng.uniform(1.5, 5), 0, _SIDEWAYS), (rng.uniform(1.5, 5), 0, _SIDEWAYS)):
        scene.wall((x, 0, z), turn, 4)["contrast"] *= rng.choice([0.15, 1])
        for _ in range(rng.integers(5)):  # pictures, doors and shelves
            centre = x or rng.uniform(-4, 4), rng.uniform(-1.2, floor), z or rng.uniform(2, back)
            scene.add(BOX, centre, log_uniform(rng, 0.3, 1.2, 3) * (0.7, 0.7, rng.choice([0.02, 0.3])), turn)
    scene.things(int(rng.integers(5, 25)), 1.7, back, floor)
    scene.things(int(rng.integers(10)), 1.7, back)


def _heap(scene: _Builder) -> None:
    rng, back = scene.rng, scene.rng.uniform(1.6, 5)
    scene.wall((0, 0, back), rng.uniform(-0.35, 0.35, 3), back)
    if rng.random() < 0.5:
        scene.wall((0, rng.uniform(0.3, 0.7), 1), (-rng.uniform(0.8, 1.5), 0, 0), 1.5)
    scene.things(int(rng.integers(15, 60)), 1, back)


def random_world(rng: Generator, focal: float, shape: tuple[int, int]) -> World:
    """For a camera of that focal length and image size, in pixels."""
    scene = _Builder(rng, focal, (shape[1] / 2 / focal, shape[0] / 2 / focal))
    (_street, _street, _room, _room, _heap)[rng.integers(5)](scene)
    scene.to_camera = np.eye(3)
    scene.wall((0, 0, 500), _UPRIGHT, 500)  # no ray may miss
    light = rng.normal((0, -1, -0.4), 0.6)
    x, y, z = light / np.linalg.norm(light)
    return World(np.stack(scene.solids), texture_bank(), (x, y, z), rng.uniform(0.2, 1))
