import numpy as np

from stereoline.kernels.cpu.evidence import gather_evidence, textures_of
from stereoline.kernels.cpu.surface_gradients import fit_with_gradients
from stereoline.kernels.cpu.surfaces import fit_planes
from stereoline.kernels.surfaces import ADVICE, LINKS, NO_WEIGHT, TRUST, Opinions, offer_of, share_of
from stereoline.kernels.types import REJECTED, Maps, Status

import reference
from backends import on_cpu, on_every_backend
from scenes import random_views


def random_maps(rng, shape):
    disparity, confidence = rng.random((2, *shape), np.float32)
    status = rng.choice(np.uint8([0, 0, 0, 5, 6, 8, 16]), shape)
    return Maps(np.where(status == Status.NO_DATA, np.float32(np.nan), disparity * 12 - 3), confidence, status)


def random_opinions(rng, shape):
    small, textures = tuple(max(side // 2, 1) for side in shape), rng.standard_normal((2, 2, *shape), np.float32)
    return Opinions(
        random_maps(rng, shape), random_maps(rng, small), textures, shape, small, tuple(np.float32([-3, 9]))
    )


def by_pixels(squares):
    rows, columns, _ = squares.shape
    return np.asarray(squares).reshape(rows, columns, 2, 2, -1).swapaxes(1, 2).reshape(2 * rows, 2 * columns, -1)


@on_every_backend
def test_textures_equal_reference(case):
    views, scalings = random_views(case.rng, case.shape(simulated=200)), np.float32([[100, 1 / 40], [90, 1 / 30]])
    np.testing.assert_allclose(
        case.run(textures_of, views, scalings), reference.textures(views, [(100, 40), (90, 30)]), atol=1e-3
    )


@on_every_backend
def test_evidence_equals_reference(case):
    shape = case.shape(20, 160, simulated=150)
    opinions, current = random_opinions(case.rng, shape), random_maps(case.rng, shape).disparity
    expected = np.pad(reference.evidence(opinions, current), [(0, shape[0] % 2), (0, shape[1] % 2), (0, 0)], "edge")
    np.testing.assert_allclose(by_pixels(case.run(gather_evidence, opinions, current)), expected, atol=1e-3)


@on_every_backend
def test_planes_equal_least_squares(case):
    rng, blanked = case.rng, int(case.rng.choice([0, Status.NO_DATA, REJECTED]))
    height, width = shape = [(3, 27), (9, 8), (1, 5), (4, 1), (1, 1), (1, 101), (99, 1)][rng.integers(7)]
    opinions, current, axes = random_opinions(rng, shape), random_maps(rng, shape).disparity, rng.integers(2, size=3)
    squares = rng.standard_normal((-(-height // 2), -(-width // 2), 4 * ADVICE), np.float32)
    advice, status = np.moveaxis(by_pixels(squares)[:height, :width], 2, 0), opinions.fine.status
    weights, offered = offer_of(advice, reference.offers(opinions, current))
    weights[status == Status.NO_DATA] = NO_WEIGHT
    expected = reference.fitted_planes(weights, offered, np.dstack(share_of(advice[LINKS : LINKS + 2])), axes).clip(
        -3, 9
    )
    status = np.where((status & REJECTED == 0) & (abs(expected - opinions.fine.disparity) > 1), 6, status)
    is_blank = status & blanked != 0
    maps = case.run(fit_planes, opinions, current, squares, axes.tolist(), blanked)
    np.testing.assert_allclose(maps.disparity, np.where(is_blank, np.nan, expected), atol=1e-3)
    np.testing.assert_allclose(maps.confidence, ~is_blank * share_of(advice[TRUST]), atol=1e-5)
    np.testing.assert_array_equal(maps.status, np.where(is_blank, status & 0xFB, status))


def test_a_slanted_plane_is_carried_into_a_hole_and_not_across_a_cut_link():
    y, x = np.indices((60, 3000), np.float32)
    truth, weights, links = 200 + 0.3 * y - 0.05 * x, np.ones_like(x), np.full((*x.shape, 2), 0.97, np.float32)
    truth[:, 2900:], links[:, 2899, 1], weights[20:40, 2800:2900] = 5, 0, 1e-9
    fitted, _ = fit_with_gradients(weights, np.where(weights < 1, 0, truth), links, (0, 1, 0, 1))
    np.testing.assert_allclose(fitted, truth, atol=0.05)


@on_cpu
def test_gradients_equal_finite_differences(case):
    rng, shape, axes = case.rng, tuple(case.rng.integers(1, 5, 2)), (0, 1, 0, 1)
    given = [rng.uniform(0.1, 1, part).astype(np.float32) for part in (shape, shape, (*shape, 2))]
    gradient = rng.standard_normal(shape, np.float32)
    for index, found in enumerate(fit_with_gradients(*given, axes)[1](gradient)):
        step = 1e-5 * rng.standard_normal(found.shape)
        up, down = (
            reference.fitted_planes(*given[:index], given[index] + way, *given[index + 1 :], axes)
            for way in (step, -step)
        )
        np.testing.assert_allclose((found * step).sum(), ((up - down) / 2 * gradient).sum(), rtol=1e-3, atol=1e-10)
