import pickle

import numpy as np
import pytest

from stereoline import Calibration, Matcher, Status, StereolineError, match, read_calibration

import rigs
from rigs import FISHEYE, PLAIN, STACKED, SWAPPED, distances, raw_pair, rectified_pair, saved

ONE_FILE = rigs.opencv_lenses(PLAIN) | rigs.opencv_pose(PLAIN)
FORMATS = {
    "Middlebury": (14.5, [rigs.MIDDLEBURY]),
    "KITTI odometry": (0, [rigs.KITTI_ODOMETRY]),
    "KITTI raw": (PLAIN, [rigs.kitti(PLAIN)]),
    "OpenCV": (PLAIN, [rigs.opencv(**ONE_FILE)]),
    "OpenCV XML": (PLAIN, [rigs.opencv(".xml", **rigs.opencv_lenses(PLAIN, "K"), **rigs.opencv_pose(PLAIN))]),
    "OpenCV JSON": (PLAIN, [rigs.opencv(".json", **ONE_FILE)]),
    "OpenCV, two files": (PLAIN, rigs.opencv_files(PLAIN, flags=0)),
    "OpenCV, swapped": (SWAPPED, rigs.opencv_files(SWAPPED, flags=0)),
    "OpenCV, stacked": (STACKED, rigs.opencv_files(STACKED, flags=0)),
    "ROS": (PLAIN, rigs.ros_files(PLAIN)),
    "ROS, right first": (PLAIN, rigs.ros_files(PLAIN)[::-1]),
    "ROS ost.txt": (PLAIN, [rigs.ros_ini(PLAIN)]),
    "EuRoC": (PLAIN, rigs.euroc_files(PLAIN)),
    "Kalibr": (PLAIN, [rigs.kalibr(PLAIN)]),
    "Kalibr, fisheye": (FISHEYE, [rigs.kalibr(FISHEYE)]),
    "Kalibr, stacked": (STACKED, [rigs.kalibr(STACKED)]),
    "ZED": (PLAIN, [rigs.zed(PLAIN)]),
}


def pair_for(rig):
    return raw_pair(rig) if isinstance(rig, rigs.Rig) else rectified_pair(rig)


def assert_plane(result, share=0.5):
    found = distances(result)
    assert found.size > share * result.depth.size
    assert abs(found.mean() - 1) < 0.005 and np.median(abs(found - 1)) < 0.005  # that is a quarter of a pixel
    assert np.quantile(abs(found - 1), 0.95) < 0.01


@pytest.mark.parametrize("name", FORMATS)
def test_a_plane_lies_at_its_distance(tmp_path, name):
    rig, texts = FORMATS[name]
    result = match(*pair_for(rig), calibration=saved(tmp_path, texts))
    assert_plane(result)
    assert result.intrinsics.unit == (None if "OpenCV" in name else "m")
    assert [any(word in note for note in result.notes) for word in ("swapped", "unit", "corrected")] == [
        rig is SWAPPED,
        "OpenCV" in name,
        False,
    ]


@pytest.mark.parametrize("name", ["Middlebury", "ROS", "Kalibr, stacked"])
@pytest.mark.parametrize("depth_range", [None, (0.8, 1.5)])
def test_views_in_the_wrong_order_are_reported_and_lie_in_front(tmp_path, name, depth_range):
    rig, texts = FORMATS[name]
    result = match(*pair_for(rig)[::-1], calibration=saved(tmp_path, texts), depth_range=depth_range)
    assert "swapped" in result.notes[0] and np.nanmedian(result.disparity) < 0 and np.nanmin(result.depth) > 0
    assert np.nanmedian(result.depth) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("name", FORMATS)
def test_files_as_people_save_them(tmp_path, name):
    texts = FORMATS[name][1]
    clean = read_calibration(*saved(tmp_path, texts))
    changes = [lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.replace("\n", "  \n\n") + "\n"]
    if "XML" not in name:
        changes.append(lambda text: "# my rig: cam0=[1], P0: 2\n" + text.replace("\n", " # checked\n"))
    for change in changes:
        assert read_calibration(*saved(tmp_path, [change(text) for text in texts])) == clean


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([""], "is no calibration"),
        ([rigs.MIDDLEBURY.encode("utf-16")], "save it as UTF-8"),
        (["#" * (2 << 20)], "over the limit"),
        (["[" * 5000], "not valid YAML"),
        (["<opencv_storage>"], "not valid XML"),
        ([rigs.MIDDLEBURY.replace("14.5", "14,5")], "'14,5' in doffs"),
        ([rigs.MIDDLEBURY.replace("=120", "=nan")], "'nan' in baseline"),
        ([rigs.MIDDLEBURY.replace("=120", "=0")], "no baseline"),
        ([rigs.MIDDLEBURY + "baseline=60"], "baseline twice"),
        ([rigs.MIDDLEBURY.replace("[400 0 320", "[0 320")], "8 numbers in cam0, not 9"),
        ([rigs.MIDDLEBURY.replace("[400 0 320", "[-400 0 320")], "positive focal"),
        ([rigs.MIDDLEBURY, rigs.zed(PLAIN)], "different formats"),
        ([rigs.MIDDLEBURY] * 2, "give one"),
        (rigs.ros_files(PLAIN)[:1], "2 cameras, not 1"),
        (rigs.ros_files(PLAIN)[:1] * 2, "no baseline"),
        (rigs.opencv_files(PLAIN)[:1], "has no R"),
        (rigs.opencv_files(PLAIN)[1:], "has no M1"),
        ([rigs.opencv(**ONE_FILE | {"R": np.ones((3, 3))})], "no rotation"),
        ([rigs.opencv(**rigs.opencv_lenses(FISHEYE), **rigs.opencv_pose(FISHEYE))], "may be a fisheye's"),
        ([rigs.kalibr(PLAIN).replace("pinhole", "omni")], "camera model 'omni'"),
        ([rigs.kalibr(PLAIN).replace("radtan", "fov")], "distortion model 'fov'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(tmp_path, texts, message):
    with pytest.raises(StereolineError, match=message) as caught:
        read_calibration(*saved(tmp_path, texts))
    assert "calibration 0" in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "made_for"), [("ROS", "672 x 376"), ("KITTI raw", "672 x 376 or 650 x 360"), ("OpenCV", "about 681 x 360")]
)
def test_another_size_is_refused_with_both(tmp_path, name, made_for):
    with pytest.raises(StereolineError, match=f"images of {made_for}, and these are 336 x 188"):
        match(*(view[::2, ::2] for view in raw_pair(PLAIN)), calibration=saved(tmp_path, FORMATS[name][1]))


def test_another_rigs_calibration_is_refused(tmp_path):
    with pytest.raises(StereolineError, match="does not fit these images"):
        match(*raw_pair(PLAIN), calibration=saved(tmp_path, [rigs.kalibr(PLAIN._replace(turn=(0.1, 0, 0)))]))


def test_kitti_takes_its_colour_cameras_for_colour_unless_told(tmp_path):
    files, colour = saved(tmp_path, FORMATS["KITTI raw"][1]), [np.dstack([view] * 3) for view in raw_pair(PLAIN)]
    assert np.median(distances(match(*colour, calibration=files))) == pytest.approx(2, rel=0.005)
    assert_plane(match(*colour, calibration=read_calibration(*files, cameras=(0, 1))))


def test_a_unit_makes_metres(tmp_path):
    files = saved(tmp_path, [rigs.opencv(**ONE_FILE | {"T": ONE_FILE["T"] * 1000})])
    assert np.median(distances(match(*raw_pair(PLAIN), calibration=files))) == pytest.approx(1000, rel=0.005)
    assert_plane(match(*raw_pair(PLAIN), calibration=read_calibration(*files, unit="mm")))


def test_the_border_is_no_data_and_rectified_images_are_recognised(tmp_path):
    files = saved(tmp_path, rigs.ros_files(PLAIN))
    raw = match(*raw_pair(PLAIN), calibration=files, rectified=True)
    blank = raw.status == Status.NO_DATA
    assert 0 < blank.mean() < 0.2 and np.isnan(raw.disparity[blank]).all() and not raw.rectified[0][blank].any()
    (tmp_path / "own.json").write_bytes(raw.intrinsics.encode())
    for calibration, notes in ((files, 1), (tmp_path / "own.json", 0)):
        again = match(*raw.rectified, calibration=calibration)
        assert len(again.notes) == notes and np.nanmedian(abs(again.depth - raw.depth)) < 1e-4


def test_a_lens_that_folds_back_shows_nothing_twice(tmp_path):
    made = dict(zip(("R1", "R2", "P1", "P2"), PLAIN.rectification(), strict=True))
    for key in ("P1", "P2"):
        made[key][[0, 1, 0], [0, 1, 3]] /= 3
    files = saved(tmp_path, [rigs.opencv(**ONE_FILE | made | {"D1": [-0.3, 0, 0, 0, 0], "D2": [-0.3, 0, 0, 0, 0]})])
    blank = np.full(rigs.SIZE[::-1], 9, np.uint8)
    shown = match(blank, blank, calibration=files, rectified=True, disparity_range=(0, 1)).rectified[0] > 0
    assert shown[188, 336] and not shown[:, :150].any() and not shown[:, -150:].any()


@pytest.mark.parametrize("vertical", [False, True])
def test_a_focal_length_and_a_baseline(vertical):
    pair, centre = (
        ([view.T for view in rectified_pair(14.5)], (190, 320)) if vertical else (rectified_pair(14.5), (320, 190))
    )
    matcher = Matcher(
        calibration=Calibration.from_focal(400, 0.12, centre, 14.5), vertical=vertical, depth_range=(0.5, 2)
    )
    result = pickle.loads(pickle.dumps(matcher))(*pair)
    assert_plane(result, 0.85)
    assert result.disparity_range == (8, 83)
    np.testing.assert_allclose(result.points[centre[1] + 40, centre[0] - 80], (-0.2, 0.1, 1), rtol=0.01)


def test_the_cache_gives_the_same_and_knows_the_calibration(tmp_path):
    def run(rig, **options):
        files = saved(tmp_path, rigs.opencv_files(rig))
        return match(*raw_pair(SWAPPED), calibration=files, right_view=True, rectified=True, **options)

    fresh, _, cached = run(SWAPPED), *(run(SWAPPED, stages="depth", cache_dir=tmp_path) for _ in range(2))
    for name in ("disparity", "depth", "right_disparity", "rectified", "notes", "disparity_range"):
        np.testing.assert_array_equal(getattr(cached, name), getattr(fresh, name))
    assert np.nanmedian(fresh.right_disparity) == pytest.approx(np.nanmedian(fresh.disparity), abs=0.5)
    other = run(SWAPPED._replace(shift=(0.24, 0.004, 0.002)), stages="depth", cache_dir=tmp_path)
    assert cached.steps[-1].cached and np.nanmedian(other.depth / fresh.depth) == pytest.approx(2)


def test_rectified_images_are_not_rectified_again_unseen(tmp_path):
    with pytest.raises(StereolineError, match=r"rectified already, and .* describes only raw ones"):
        match(*rectified_pair(0), calibration=saved(tmp_path, [rigs.zed(PLAIN)]))
    first = np.array([[400.0, 0, 320], [0, 400, 190], [0, 0, 1]])
    ideal = rigs.opencv(M1=first, M2=first, D1=[0] * 5, D2=[0] * 5, R=np.eye(3), T=[-0.12, 0, 0], unit="m")
    notes = (
        match(*rectified_pair(0), calibration=saved(tmp_path, [ideal]), settings={"rectify.images": images}).notes
        for images in ("either", "raw")
    )
    assert "would pass as rectified" in next(notes)[0] and not next(notes)


def test_rectifying_without_the_check(tmp_path):
    assert_plane(
        match(*raw_pair(PLAIN), calibration=saved(tmp_path, rigs.ros_files(PLAIN)), settings={"rectify.check": False})
    )


def test_what_the_matches_cast_doubt_on_gets_a_note():
    wide, pair = Calibration.from_focal(400, 0.12, doffs=60), rectified_pair(14.5)
    assert "if the views are swapped instead" in match(*pair[::-1], calibration=wide).notes[0]
    narrow = Calibration.from_focal(400, 0.12, doffs=14.5)
    assert "a depth of 1," in match(*pair, calibration=narrow, depth_range=(500, 2000)).notes[0]
