import numpy as np
import pytest

from stereoline import StereolineError, solve_crf
from stereoline.kernels.types import EdgeWeights

import reference

RNG = np.random.default_rng(0)
UNARIES, WEIGHTS = RNG.normal(0, 1, (6, 9, 5)), RNG.random((2, 6, 9), np.float32)


def test_equals_the_reference_whatever_the_layout():
    edges = EdgeWeights(WEIGHTS, 0.5, 1.5)
    found = solve_crf(
        np.asfortranarray(UNARIES), WEIGHTS[0, :, :-1], WEIGHTS[1, :-1].tolist(), p1=0.5, p2=1.5, iterations=3
    )
    table = reference.dual_mm(UNARIES, edges, 6)[-1]
    np.testing.assert_array_equal(found.labels, table.argmin(2))
    expected = reference.crf_energy(UNARIES, edges, found.labels), table.min(2).sum()
    np.testing.assert_allclose([found.energy, found.bound, found.gap], [*expected, np.subtract(*expected)], atol=1e-4)
    assert len(found.iterations) == 3


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, bool])
def test_a_potts_model_removes_specks(dtype):
    clean = np.tile(np.arange(20) // 7, (12, 1))
    noisy = clean.copy()
    noisy[2::4, 3::7] = (clean[2::4, 3::7] + 1) % 3
    unaries = (noisy[..., None] != np.arange(3)).astype(dtype)
    found = solve_crf(unaries, 0.5, 0.5, iterations=20)
    np.testing.assert_array_equal(found.labels, clean)
    assert found.energy == 9 + 12 and found.gap < 1e-3
    np.testing.assert_array_equal(unaries, noisy[..., None] != np.arange(3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"unaries": UNARIES[0]}, "give H x W x D"),
        ({"unaries": UNARIES[:0]}, "give H x W x D"),
        ({"unaries": UNARIES * np.inf}, "must lie between"),
        ({"unaries": UNARIES * np.nan}, "and NaN"),
        ({"unaries": "costs.npy"}, "real numbers"),
        ({"unaries": [[[1], [1, 2]]]}, "real numbers"),
        ({"unaries": np.ma.masked_less(UNARIES, 0)}, "plain NumPy array"),
        ({"horizontal": WEIGHTS[0]}, r"give \(6, 8\)"),
        ({"vertical": -1}, "between 0 and"),
        ({"p1": 2}, "p1 <= p2"),
        ({"p2": None}, "real numbers"),
        ({"iterations": 0}, "from 1 to"),
        ({"iterations": 2.5}, "whole number"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(StereolineError, match=message):
        solve_crf(**{"unaries": UNARIES} | change)


def test_an_offset_changes_only_the_energy():
    plain, raised = solve_crf(UNARIES, 0.2, 0.2), solve_crf(UNARIES + 1e9, 0.2, 0.2)
    np.testing.assert_array_equal(raised.labels, plain.labels)
    np.testing.assert_allclose(np.array(raised[1:3]) - 54e9, plain[1:3], atol=1e-3)
