from collections import Counter

import cv2
import numpy as np
import pytest

from stereoline import match
from stereoline.data import datasets
from stereoline.data.datasets import ALL, VISIBLE, find_scenes
from stereoline.data.maps import FORMATS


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
        ("colored_0/0_10.png colored_1/0_10.png colored_0/0_11.png disp_occ/0_10.png", 9, datasets.KITTI_2012, 12),
        ("image_2/0_10.png image_3/0_10.png disp_occ_0/0_10.png obj_map/0_10.png", 9, datasets.KITTI_2015, 12),
        ("Piano-perfect/im0.png Piano-perfect/im1.png Piano-perfect/disp0.pfm", 9, datasets.MIDDLEBURY_2014, 12),
        (
            "two_view_training/a/im0.png two_view_training/a/im1.png two_view_training_gt/a/disp0GT.pfm",
            9,
            datasets.ETH3D,
            12,
        ),
        ("bull/im2.ppm bull/im6.ppm bull/disp2.pgm", 433, datasets.MIDDLEBURY_CLASSIC, 6),
        ("cones/im2.png cones/im6.png cones/disp2.png", 450, datasets.MIDDLEBURY_CLASSIC, 12),
        ("conesH/im2.ppm conesH/im6.ppm conesH/disp2.pgm", 900, datasets.MIDDLEBURY_CLASSIC, 24),
        ("Art/view1.png Art/view5.png Art/disp1.png", 463, datasets.MIDDLEBURY_CLASSIC, 16),
        ("Art/view1.png Art/view5.png Art/disp1.png", 620, datasets.MIDDLEBURY_CLASSIC, 24),
        ("Art/view1.png Art/view5.png Art/disp1.png", 1390, datasets.MIDDLEBURY_CLASSIC, 48),
        (
            "frames_finalpass/A/left/6.png frames_finalpass/A/right/6.png disparity/A/left/6.pfm",
            9,
            datasets.SCENE_FLOW,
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
    scenes = find_scenes(data)
    assert set(Counter(scene.dataset for scene in scenes)) == {
        *(datasets.KITTI_2012, datasets.KITTI_2015, datasets.ETH3D, datasets.SCENE_FLOW),
        *(datasets.MIDDLEBURY_CLASSIC, datasets.MIDDLEBURY_2014),
    }
    for scene in scenes:
        truth = scene.truth()
        errors = abs(match(scene.left, scene.right).disparity - truth.get(VISIBLE, truth.get(ALL)))
        assert np.nanmedian(errors) < 1, scene.path
