"""Rectification and its cost, or the viewer's time for a click."""

import argparse
import shutil
import statistics
import tempfile
import threading
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from accuracy import REPEATS_OF_OLDER_SCENES, SETS
from speed import median_milliseconds

import stereoline
from stereoline.data.datasets import find_scenes
from stereoline.data.pairs import find_pairs
from stereoline.data.preview import as_bytes
from stereoline.data.scenes import VISIBLE
from stereoline.inspection.viewer import Viewer

from peers import grey_pair, kitti_scene, print_heading, print_row

CLICK = """async () => {
  const map = document.querySelector(".map"), slices = document.getElementById("slices");
  const box = map.getBoundingClientRect();
  const place = { clientX: box.left + Math.random() * box.width, clientY: box.top + Math.random() * box.height };
  const started = performance.now();
  map.dispatchEvent(new MouseEvent("click", place));
  await slices.decode();
  return performance.now() - started;
}"""


def vertical_error(left, right):
    """The median over SIFT's matches, which share nothing with our own."""
    features = [
        cv2.SIFT_create(contrastThreshold=0.01).detectAndCompute(as_bytes(view), None) for view in (left, right)
    ]
    (first, of_first), (second, of_second) = features
    pairs = cv2.BFMatcher().knnMatch(of_first, of_second, 2)
    clear = [best for best, rival in pairs if best.distance < 0.6 * rival.distance]
    return float(np.median([abs(first[at.queryIdx].pt[1] - second[at.trainIdx].pt[1]) for at in clear]))


def wild_pairs(wild):
    def files(pattern):
        return sorted(wild.glob(pattern))

    boards = [item[1:3] for item in find_pairs(wild / "opencv_chessboard").items]
    yield "EuRoC", files("euroc/mav0/*/data/*"), files("euroc/mav0/*/sensor.yaml")
    yield "EuRoC, by Kalibr", files("euroc/mav0/*/data/*"), files("euroc/*.yaml")
    yield "ROS", files("ros_camera_info/*.png"), files("ros_camera_info/*.yaml")
    yield "OpenCV, swapped", files("opencv_yaml_rig/*.jpg"), files("opencv_yaml_rig/*.yml")
    yield "OpenCV's chessboards, by `calibrate`", boards[0], stereoline.calibrate(boards, (9, 6)).calibration
    yield "StereoPi, side by side", files("side_by_side_stereopi/photo.png"), None
    yield "RealSense infrared", files("realsense_ir_simsense/*"), None
    yield "Satellite", files("satellite_rectified/*"), None


def print_wild(data):
    print_heading("Pair", "Vertical error as given", "Once rectified")
    for name, images, calibration in wild_pairs(data / "wild"):
        choices = {"settings": {"rectify.method": "none"}}, {"calibration": calibration}
        results = (stereoline.match(*images, stages="rectify", rectified=True, **choice) for choice in choices)
        print_row(name, *(vertical_error(*result.rectified) for result in results))


def print_offsets(data):
    scenes = [s for s in find_scenes(data / list(SETS)[2]) if s.path.name not in REPEATS_OF_OLDER_SCENES]
    print_heading("Right view", "bad-2, `none`", "bad-2, `auto`", "Over the clean pair's, at worst")
    clean = None
    for name, down, degrees in (("as given", 0, 0), ("3 px down", 3, 0), ("rolled by 0.5 degrees", 0, 0.5)):
        rates = []
        for scene in scenes:
            (left, right), truth = grey_pair(scene), scene.truth()[VISIBLE]
            matrix = cv2.getRotationMatrix2D(((left.shape[1] - 1) / 2, (len(left) - 1) / 2), degrees, 1)
            moved = cv2.warpAffine(
                right, matrix + np.array([[0, 0, 0], [0, 0, down]]), left.shape[::-1], flags=cv2.INTER_CUBIC
            )
            options = (
                {"disparity_range": scene.disparity_range, "settings": {"rectify.method": m}} for m in ("none", "auto")
            )
            errors = (
                abs(stereoline.match(left, moved, preset="census", **chosen).disparity - truth) for chosen in options
            )
            rates.append([100 * np.mean(error[~np.isnan(truth)] > 2) for error in errors])
        clean = np.array(rates)[:, 0] if clean is None else clean
        print_row(name, *np.mean(rates, 0).tolist(), float((np.array(rates)[:, 1] / clean).max()))


def print_times(data):
    left, right = grey_pair(kitti_scene(data))
    raw = [cv2.imread(str(file), 0) for file in sorted(data.glob("wild/euroc/mav0/*/data/*"))]
    matcher, as_given = (
        partial(stereoline.Matcher, "census", disparity_range=(0, 127)),
        {"settings": {"rectify.method": "none"}},
    )
    runs = {
        "KITTI, `rectify.method=none`": partial(matcher(**as_given), left, right),
        "KITTI, checked": partial(matcher(), left, right),
        "KITTI, 3 px off and corrected": partial(matcher(), left, np.roll(right, 3, 0)),
        "KITTI, with depth": partial(matcher(calibration=stereoline.Calibration.from_focal(721, 0.54)), left, right),
        "EuRoC, `rectify.method=none`": partial(matcher(**as_given), *raw),
        "EuRoC, rectified, with depth": partial(matcher(calibration=list(data.glob("wild/euroc/*.yaml"))), *raw),
    }
    print_heading("`census` at 128 disparities", "ms")
    for name, taken in zip(runs, median_milliseconds(41, *runs.values()), strict=True):
        print_row(name, f"{taken:.1f}")


def print_clicks(data):
    from playwright.sync_api import sync_playwright

    print_heading("Run", "Median ms", "Slowest ms")
    for name, options in (
        ("census", {}),
        ("sgm-net", {}),
        ("cnn-crf", {}),
        ("census", {"penalty.method": "dynamic", "sgm.paths": 8}),
    ):
        with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
            choices = {"preset": name, "settings": options, "stages": "all", "cache_dir": folder}
            result = stereoline.match(*grey_pair(kitti_scene(data)), disparity_range=(0, 127), **choices)
            with Viewer({name: stereoline.inspect(result)}) as viewer:
                threading.Thread(target=viewer.serve_forever, daemon=True).start()
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(viewer.address)
                page.wait_for_timeout(1000)  # as a person would, while the browser draws the page
                times = [page.evaluate(CLICK) for _ in range(21)]
                viewer.shutdown()
        print_row(f"`{name}` {options or ''}", round(statistics.median(times)), round(max(times)))


def main():
    tables = {"wild": print_wild, "offsets": print_offsets, "times": print_times, "clicks": print_clicks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path, help="holds kitti2015, middeval3 and wild")
    arguments = parser.parse_args()
    tables[arguments.table](arguments.data)


if __name__ == "__main__":
    main()
