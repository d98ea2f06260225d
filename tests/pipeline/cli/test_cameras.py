import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

import stereoline
from stereoline import Calibration, match

import rigs

PAIR, CAMERAS = "left.png right.png", "--focal 100 --baseline 0.5 --disparity-range 0:20"


def expected(**options):
    return match(
        "left.png", "right.png", calibration=Calibration.from_focal(100, 0.5), disparity_range=(0, 20), **options
    )


def read_cloud(path):
    header, _, body = Path(path).read_bytes().partition(b"end_header\n")
    return header.decode().splitlines(), np.frombuffer(body, [("place", "<f4", 3), ("colour", "u1", 3)])


def test_depth_holds_only_what_was_measured_unless_asked(command):
    result, everything = expected(), expected(settings={"depth.filled": True})
    known = ~np.isnan(result.depth)
    assert known.mean() > 0.8 and not result.status[known].any() and result.confidence[known].min() >= 0.05
    assert np.isnan(result.depth[48, 52:58]).all() and not np.isnan(everything.depth).any()  # hidden by the box
    assert (result.depth[48, 90], result.depth[10, 90]) == pytest.approx((50 / 14, 50 / 4), rel=0.03)


def test_a_folder_gets_depth_a_cloud_and_the_intrinsics(command):
    for side in ("left", "right"):
        cv2.imwrite(
            f"{side}.png", cv2.imread(f"{side}.png") * np.array([0, 0.5, 1]).astype(np.float32).round().astype(np.uint8)
        )
    status, printed, _ = command(f"{PAIR} {CAMERAS} --format tif")
    result = expected(rectified=True)
    known = ~np.isnan(result.depth)
    np.testing.assert_array_equal(tifffile.imread("out/depth.tif"), result.depth)
    header, vertices = read_cloud("out/cloud.ply")
    assert header[:2] == ["ply", "format binary_little_endian 1.0"] and header[3] == f"element vertex {known.sum()}"
    assert [line.split()[-1] for line in header[4:]] == ["x", "y", "z", "red", "green", "blue"]
    np.testing.assert_array_equal(vertices["place"], result.points[known])
    np.testing.assert_array_equal(vertices["colour"], cv2.imread("left.png")[known][:, ::-1])
    intrinsics = json.loads(Path("out/intrinsics.json").read_text())
    assert [intrinsics[key] for key in ("fx", "cx", "cy", "baseline", "unit")] == [100, 79.5, 47.5, 0.5, "m"]
    assert status == 0 and " m; by" in printed
    command(f"{PAIR} {CAMERAS} -o one.ply")
    stereoline.write_cloud("own.ply", result)
    assert Path("one.ply").read_bytes() == Path("out/cloud.ply").read_bytes() == Path("own.ply").read_bytes()
    assert Path("one.ply.intrinsics.json").exists()
    assert "also holds cloud.ply, depth.tif, disparity.tif, intrinsics.json, from" in command(PAIR)[2]


def test_a_png_holds_millimetres_and_counts_what_is_too_far(command):
    error = command(f"{PAIR} --focal 100 --baseline 5 --disparity-range 0:20 --write depth -o depth.png")[2]
    depth, stored = 10 * expected().depth, cv2.imread("depth.png", -1)
    np.testing.assert_allclose(stored, np.where(depth < 65.5, depth * 1000, 0), atol=0.51)
    assert stored.dtype == np.uint16 and f"{np.count_nonzero(depth > 65.5):,} points lie beyond" in error


def test_a_geotiffs_tags_carry_over(command):
    tags = [(33550, "d", 3, (0.5, 0.5, 0)), (34735, "H", 4, (1, 1, 0, 0)), (34737, "s", 0, "WGS 84|")]
    for side in ("left", "right"):
        tifffile.imwrite(f"{side}.tif", cv2.imread(f"{side}.png", 0).astype(np.float32), extratags=tags)
    command(f"left.tif right.tif {CAMERAS} --format tif --write disparity,depth,rectified")
    for name in ("disparity", "depth", "rectified-left"):
        with tifffile.TiffFile(f"out/{name}.tif") as file:
            assert [file.pages[0].tags[code].value for code, *_ in tags] == [tag[3] for tag in tags]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{PAIR} -o cloud.ply", "needs the cameras"),
        (f"{PAIR} --depth-range 1:9", "needs the cameras"),
        (f"{PAIR} --stages depth", "needs the cameras"),
        (f"{PAIR} --focal 100", "both --focal and --baseline"),
        (f"{PAIR} --focal 100 --baseline -1", "above 0"),
        (f"{PAIR} {CAMERAS} --depth-range 1:9", "one of the two"),
        (f"{PAIR} --focal 100 --baseline 1 --depth-range 9:1", "near end above 0"),
        (f"{PAIR} --focal 100 --baseline 1 --depth-range 0,5:9", "as in 0.5:20"),
        (f"{PAIR} --focal 100 --baseline 1 --depth-range 0.01:0.1", "nothing in common"),
        (f"{PAIR} {CAMERAS} --calibration rig", "drop it, or those options"),
        (f"{PAIR} {CAMERAS} --stages sgm -o cloud.ply --cache-dir ../elsewhere", "no depth"),
        (f"{PAIR} --calibration gone", "No such file"),
        (f"{PAIR} --calibration left.png", "UTF-8"),
        (f"{PAIR} --calibration rig --format png", "give --calibration-unit"),
        (f"{PAIR} --calibration rig --calibration-unit inch", "unknown unit"),
        (f"{PAIR} --calibration intrinsics.json -o .", "one of the inputs"),
        ("rectified-left.png right.png -o . --write rectified", "one of the inputs"),
        ("calibrate . --board 9x6", "0 of 1 pairs"),
        ("calibrate . --board 9", "as in 9x6"),
        ("calibrate . --board 9x6 -o rig.yml", "add --overwrite"),
        ("calibrate . --board 9x6 -o rig.xml", "ends in .yml"),
        (f"{PAIR} {CAMERAS} -o depth.png", "add --write depth"),
    ],
)
def test_bad_input(refused, line, message):
    first = np.array([[100.0, 0, 80, 0], [0, 100, 48, 0], [0, 0, 1, 0]])
    for name in ("rig", "rig.yml", "intrinsics.json"):
        Path(name).write_text(rigs.opencv(P1=first, P2=first - np.eye(3, 4, 3) * 12000))
    Path("rectified-left.png").write_bytes(Path("left.png").read_bytes())
    refused(line, message)


WILD = {
    "euroc": ("mav0/cam?/data/*", ["mav0/cam?/sensor.yaml", "cam*.yaml"], 2.25),
    "ros_camera_info": ("*.png", ["*.yaml", "ost.txt"], 2.2),
    "opencv_yaml_rig": ("*.jpg", ["*.yml"], 580),
}


@pytest.mark.parametrize("name", WILD)
def test_raw_pairs_from_the_wild(data, name):
    images, calibrations, depth = WILD[name]
    pair = sorted((data / "wild" / name).glob(images))
    for pattern in calibrations:
        result = match(*pair, calibration=sorted((data / "wild" / name).glob(pattern)))
        assert np.nanmedian(result.depth) == pytest.approx(depth, rel=0.05) and result.framing.offset is None
    with pytest.raises(stereoline.StereolineError, match="not rectified"):
        match(*pair)


@pytest.mark.parametrize("scale", [0.8, 0.9, 1.25])
def test_a_calibration_without_a_size_is_refused_at_another(data, scale):
    folder = data / "wild/opencv_yaml_rig"
    pair = (cv2.resize(cv2.imread(str(file), 0), None, fx=scale, fy=scale) for file in sorted(folder.glob("*.jpg")))
    with pytest.raises(stereoline.StereolineError, match=f"628 x 499, and these are {round(640 * scale)} x"):
        match(*pair, calibration=list(folder.glob("*.yml")))


def test_chessboards_from_the_wild(data, command):
    Path("boards").symlink_to(data / "wild/opencv_chessboard")
    status, printed, _ = command("calibrate boards --board 9x6 --square 0.025")
    assert status == 0 and "13 pairs: reprojection error 0.2" in printed and "baseline 0.083" in printed
    assert command("boards/left01.jpg boards/right01.jpg --calibration calibration.yml")[0] == 0


def test_calibrations_from_the_wild(data):
    blank = np.zeros((376, 672), np.uint8)
    for file in (data / "wild/calib_only/zed").iterdir():
        intrinsics = match(blank, blank, calibration=file, stages="rectify", disparity_range=(0, 1)).intrinsics
        assert intrinsics.baseline == pytest.approx(0.12) and 300 < intrinsics.fx < 360
    pair = (data / f"kitti2015/training/image_{camera}/000009_10.png" for camera in (2, 3))
    result = match(*pair, calibration=data / "wild/calib_only/kitti_raw/calib_cam_to_cam.txt")
    assert result.intrinsics.baseline == pytest.approx(0.5327, abs=1e-4) and np.mean(result.depth > 0) > 0.6
