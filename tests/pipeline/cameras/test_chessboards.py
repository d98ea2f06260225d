import cv2
import numpy as np
import pytest

from stereoline import StereolineError, calibrate, match, read_calibration

from rigs import MATRICES, PLAIN, Rig, distances, photograph, raw_pair

SQUARE = 0.04
BOARD = np.pad(np.indices((7, 9)).sum(0) % 2 * 200.0 + 30, 1, constant_values=230).repeat(20, 0).repeat(20, 1)
TILTS = [(0.5, 0, 0), (-0.5, 0.1, 0.1), (0, 0.5, 1.5), (0.1, -0.5, 0), (0.4, 0.4, -0.2), (-0.3, -0.4, 0)]
PLACES = [
    (0.05, 0, 0.6),
    (-0.1, 0.05, 0.6),
    (0.3, 0, 0.75),
    (0.25, -0.05, 0.6),
    (-0.15, -0.05, 0.65),
    (0.1, 0.05, 0.55),
]


def board_pair(tilt, place):
    to_board, texture = (
        np.linalg.inv(Rig(turn=np.array(tilt, float), shift=place).pose),
        cv2.GaussianBlur(BOARD, (0, 0), 1),
    )
    cameras = zip(MATRICES, PLAIN.distortions, (np.eye(4), np.linalg.inv(PLAIN.pose)), strict=True)
    return [photograph(matrix, bend, to_board @ pose, False, texture, 20 / SQUARE) for matrix, bend, pose in cameras]


@pytest.fixture(scope="module")
def pairs():
    return list(map(board_pair, TILTS, PLACES, strict=True))


def test_a_calibration_gives_the_planes_distance_and_leaves_out_bad_pairs(pairs, tmp_path):
    late = pairs[0][0], np.roll(pairs[0][1], 9, 0)
    made = calibrate([*pairs, (pairs[0][0], pairs[0][1] * 0), late], (8, 6), SQUARE)
    assert made.error < 0.2 and made.vertical_error < 0.1 and set(made.left_out) == {6, 7}
    made.save(tmp_path / "rig.yml")
    assert read_calibration(tmp_path / "rig.yml").setups[0][1:] == made.calibration.setups[0][1:]
    assert np.median(distances(match(*raw_pair(PLAIN), calibration=tmp_path / "rig.yml"))) == pytest.approx(
        1, abs=0.005
    )
    stored = cv2.FileStorage(str(tmp_path / "rig.yml"), cv2.FILE_STORAGE_READ)
    np.testing.assert_allclose(stored.getNode("T").mat().ravel(), PLAIN.shift, atol=1e-3)


def test_what_cannot_give_a_calibration(pairs):
    for given, board, square, message in (
        (pairs[:3], (9, 7), None, "0 of 3 pairs"),
        (pairs[:1] * 4, (8, 6), None, "faces the same way"),
        ([pairs[0], [view[1:] for view in pairs[1]]], (8, 6), None, "pair 2 is 672 x 375"),
        ([(left, left) for left, _ in pairs], (8, 6), None, "from one place"),
        (pairs, (8, 6), 25, "in metres"),
    ):
        with pytest.raises(StereolineError, match=message):
            calibrate(given, board, square)
