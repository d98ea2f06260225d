import numpy as np
import pytest

from stereoline.kernels.cpu.refine import refine
from stereoline.kernels.types import REJECTED, Refinement, Winners, strided

import reference
from backends import on_every_backend
from scenes import plain_views, random_range, random_views


def patchy_labels(rng, shape, count):
    side = int(rng.choice([1, 3, 9, 50]))
    labels = rng.integers(0, count, shape).repeat(side, 0)[: shape[0]].repeat(side, 1)[:, : shape[1]]
    return np.where(rng.random(shape) < 0.1, rng.integers(0, count, shape), labels)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize(("median", "stride"), [(1, 1), (3, 1), (5, 1), (3, 2)])
@on_every_backend
def test_equals_reference(median, stride, dtype, case):
    rng = case.rng
    shape, disparities = case.shape(80, 100, simulated=1200), random_range(rng)
    views, count = random_views(rng, shape), len(disparities)
    shape = strided(shape, stride)
    favoured = np.arange(count) == patchy_labels(rng, shape, count)[..., None]
    found = reference.winners((rng.random((*shape, count)) * 9 + 8 * ~favoured).astype(dtype))
    how = Refinement(
        str(rng.choice(["equiangular", "parabola", "none"])),
        check=bool(rng.integers(4)),
        check_tolerance=int(rng.integers(3)),
        speckle_size=int(rng.choice([0, 3, 30])),
        speckle_step=int(rng.integers(3)),
        fill=bool(rng.integers(4)),
        median=median,
    )
    maps = case.run(refine, found, views, disparities, how)
    for actual, expected in zip(maps, reference.refine(found, views, disparities, how), strict=True):
        np.testing.assert_array_equal(actual, expected)


@on_every_backend
def test_rays_and_the_bilateral_filter_equal_reference(case):
    rng, shape, disparities = case.rng, case.shape(40, 70), random_range(case.rng)
    views, count = random_views(rng, shape), len(disparities)
    favoured = np.arange(count) == patchy_labels(rng, shape, count)[..., None]
    found = reference.winners((rng.random((*shape, count)) * 9 + 8 * ~favoured).astype(np.float32))
    how = Refinement("parabola", True, 1, int(rng.choice([0, 30])), 1, bool(rng.integers(4)), 3, rays=16)
    expected = reference.refine(found, views, disparities, how)
    for actual, wanted in zip(case.run(refine, found, views, disparities, how), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)
    how = how._replace(bilateral=rng.uniform(0.2, 3), bilateral_step=rng.uniform(0.5, 5))
    smoothed = reference.bilateral(expected[0], how.bilateral, how.bilateral_step)
    np.testing.assert_allclose(case.run(refine, found, views, disparities, how).disparity, smoothed, atol=1e-4)


@on_every_backend
def test_speckles_equal_flood_fill(case):
    rng = case.rng
    shape, largest, step = case.shape(simulated=3000), int(rng.choice([1, 10, 100, 1000])), int(rng.integers(3))
    labels, kept = patchy_labels(rng, shape, 6), rng.random(shape) > rng.choice([0, 0.1, 0.4])
    found = Winners(labels.astype(np.uint16), *np.ones((4, *shape), np.uint16))
    views = plain_views(kept, kept)._replace(left_void=~kept * np.uint8(255))
    how = Refinement("none", False, 0, speckle_size=largest, speckle_step=step, fill=True, median=1)
    status = np.asarray(case.run(refine, found, views, range(6), how).status)
    np.testing.assert_array_equal(kept & (status & REJECTED != 0), reference.speckles(labels, kept, largest, step))
