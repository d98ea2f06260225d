from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest

from stereoline import StereolineError, match
from stereoline.data import scenes
from stereoline.data.datasets import find_scenes
from stereoline.data.maps import FORMATS
from stereoline.data.scenes import ALL, VISIBLE


def write_tree(root, files, width):
    """Every map holds 12; every image 48 as stored."""
    for name in files.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".pfm") or "disp_" in name:
            (root / name).write_bytes(FORMATS[name[-3:]].encode(np.full((2, width), 12, np.float32)))
        else:
            cv2.imwrite(str(root / name), np.full((2, width, 3 if name.endswith("ppm") else 1), 48, np.uint8))


@pytest.mark.parametrize(
    ("files", "width", "dataset", "disparity"),
    [
        ("colored_0/0_10.png colored_1/0_10.png colored_0/0_11.png disp_occ/0_10.png", 9, scenes.KITTI_2012, 12),
        ("image_2/0_10.png image_3/0_10.png disp_occ_0/0_10.png obj_map/0_10.png", 9, scenes.KITTI_2015, 12),
        ("Piano-perfect/im0.png Piano-perfect/im1.png Piano-perfect/disp0.pfm", 9, scenes.MIDDLEBURY_2014, 12),
        (
            "two_view_training/a/im0.png two_view_training/a/im1.png two_view_training_gt/a/disp0GT.pfm",
            9,
            scenes.ETH3D,
            12,
        ),
        ("bull/im2.ppm bull/im6.ppm bull/disp2.pgm", 433, scenes.MIDDLEBURY_CLASSIC, 6),
        ("cones/im2.png cones/im6.png cones/disp2.png", 450, scenes.MIDDLEBURY_CLASSIC, 12),
        ("conesH/im2.ppm conesH/im6.ppm conesH/disp2.pgm", 900, scenes.MIDDLEBURY_CLASSIC, 24),
        ("Art/view1.png Art/view5.png Art/disp1.png", 463, scenes.MIDDLEBURY_CLASSIC, 16),
        ("Art/view1.png Art/view5.png Art/disp1.png", 620, scenes.MIDDLEBURY_CLASSIC, 24),
        ("Art/view1.png Art/view5.png Art/disp1.png", 1390, scenes.MIDDLEBURY_CLASSIC, 48),
        (
            "frames_finalpass/A/left/6.png frames_finalpass/A/right/6.png disparity/A/left/6.pfm",
            9,
            scenes.SCENE_FLOW,
            12,
        ),
    ],
)
def test_layouts(tmp_path, files, width, dataset, disparity):
    write_tree(tmp_path, files, width)
    (tmp_path / "loop").symlink_to(tmp_path)
    (scene,) = find_scenes(tmp_path)
    assert (scene.dataset, scene.left, scene.right) == (dataset, *(tmp_path / name for name in files.split()[:2]))
    np.testing.assert_array_equal(scene.truth()[ALL], disparity)


def test_every_public_set_is_found_and_its_truth_has_the_right_scale(data):
    found = find_scenes(data)
    assert set(Counter(scene.dataset for scene in found)) == {
        *(scenes.KITTI_2012, scenes.KITTI_2015, scenes.ETH3D, scenes.SCENE_FLOW),
        *(scenes.MIDDLEBURY_CLASSIC, scenes.MIDDLEBURY_2014),
    }
    for scene in found:
        truth = scene.truth()
        errors = abs(match(scene.left, scene.right, preset="census").disparity - truth.get(VISIBLE, truth.get(ALL)))
        assert np.nanmedian(errors) < 1, scene.path


@pytest.mark.parametrize(
    "files",
    [
        "left/7.png right/7.png disparity/7.pfm left/8.png right/8.png left/._7.png disparity/notes.jpg",
        "a/Left/7.JPG a/RIGHT/7.tif a/Disparities/7.pfm",
        "7_left.png 7_right.png 7_disp.pfm",
        "left07.png right07.png disparity07.pfm",
        "bright/left.png bright/right.png bright/disparity.pfm bright/disparity_right.pfm",
        "left/left_7.png right/right_7.png disp/disp_7.png",
        "left/7.png right/7.png disp_left/7.png",
        "7_left.png 7_right.png 7_left_disparity.pfm 7_right_disparity.pfm",
    ],
)
def test_plain_folders_pair_by_name(tmp_path, files):
    write_tree(tmp_path, files, 9)
    (scene,) = find_scenes(tmp_path)
    assert (scene.dataset, *scene.pair()) == (scenes.PLAIN, *(tmp_path / name for name in files.split()[:2]))
    np.testing.assert_array_equal(scene.truth()[ALL], 12)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("left/7.png right/8.png disparity/7.pfm", "7.pfm' has no right image"),
        ("left/7.png left/7.jpg right/7.png disparity/7.pfm", "both .*7.jpg.*7.png"),
        ("left/left_7.png right/right_7.png disparity/7.pfm", "has no images .* rename"),
        ("left/7.png right/7.png", "no pairs with truth"),
    ],
)
def test_a_plain_folder_that_does_not_pair(tmp_path, files, message):
    write_tree(tmp_path, files, 9)
    with pytest.raises(StereolineError, match=message):
        find_scenes(tmp_path)


def test_synthetic_scenes_by_count_and_first_seed():
    assert [scene.path.name for scene in find_scenes(Path("synthetic:2:40"))] == ["synthetic-40", "synthetic-41"]
    for name in ("synthetic", "synthetic:0", "synthetic:-3", "synthetic:2000000"):
        with pytest.raises(StereolineError, match="give synthetic:COUNT"):
            find_scenes(Path(name))


def test_left_and_right_may_also_name_sequences_and_our_own_output_is_skipped(tmp_path, caplog):
    drives = ("straight", "turn_left", "turn_right")
    for drive in drives:
        write_tree(tmp_path / drive, "left/7.png right/7.png disparity/7.pfm disp_right/7.pfm", 9)
    write_tree(tmp_path, "out/disparity.pfm", 9)
    pairs = {tuple(tmp_path / drive / side / "7.png" for side in ("left", "right")) for drive in drives}
    assert {tuple(scene.pair()) for scene in find_scenes(tmp_path)} == pairs
    assert "Skipping 1 of the maps" in caplog.text


@pytest.mark.parametrize(
    ("stored", "known"), [([0, 3], [3]), ([-1, -1, 0, 3], [3]), ([-9999, 3], [3]), ([-2, -1, 3], [-2, -1, 3])]
)
def test_fill_values_are_no_truth(tmp_path, stored, known):
    write_tree(tmp_path, "left.png right.png", 9)
    np.save(tmp_path / "disparity.npy", [stored])
    truth = find_scenes(tmp_path)[0].truth()[ALL]
    assert truth[~np.isnan(truth)].tolist() == known
