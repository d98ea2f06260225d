import numpy as np
import pytest
from hypothesis import given

from stereoline.kernels.cpu.refine import refine
from stereoline.kernels.cpu.speckles import reject_speckles
from stereoline.kernels.types import Refinement, Status

import reference
from scenes import dirty_workspace, generators, random_range, random_shape, random_views


def patchy_labels(rng, shape, count):
    side = int(rng.choice([1, 3, 9, 50]))
    labels = rng.integers(0, count, shape).repeat(side, 0)[: shape[0]].repeat(side, 1)[:, : shape[1]]
    return np.where(rng.random(shape) < 0.1, rng.integers(0, count, shape), labels)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("median", [1, 3, 5])
@given(generators)
def test_equals_reference(median, dtype, rng):
    shape, disparities = random_shape(rng, 80, 100), random_range(rng)
    views, count = random_views(rng, shape), len(disparities)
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
    maps = refine(found, views, disparities, how, dirty_workspace(rng))
    for actual, expected in zip(maps, reference.refine(found, views, disparities, how), strict=True):
        np.testing.assert_array_equal(actual, expected)


@given(generators)
def test_speckles_equal_flood_fill(rng):
    shape, largest, step = random_shape(rng), int(rng.choice([1, 10, 100, 1000])), int(rng.integers(3))
    labels, kept = patchy_labels(rng, shape, 6), rng.random(shape) > rng.choice([0, 0.1, 0.4])
    status = np.where(kept, 0, Status.NO_DATA).astype(np.uint8)
    reject_speckles(labels.astype(np.uint16), status, largest, step, dirty_workspace(rng))
    np.testing.assert_array_equal(status & Status.MISMATCHED != 0, reference.speckles(labels, kept, largest, step))
