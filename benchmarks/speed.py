"""Time Stereoline beside OpenCV: in one process, in turn, from grey arrays to the finished disparity."""

import statistics
import time
from functools import partial

import cv2

import stereoline

from peers import data_folder, grey_pair, kitti_scene, opencv, print_heading, print_machine, print_row

RUNS, SLOW_RUNS = 21, 11
SIZES = [(1242, 375, 128), (640, 480, 64), (1920, 1080, 256), (1242, 375, 100), (320, 240, 32)]
VARIANTS = [
    {"penalty.method": "dynamic"},
    {"sgm.form": "float32"},
    {"cost.window": "9x7", "cost.sparse": False},
    {"cost.method": "zncc"},
]


def median_milliseconds(count, *runs):
    times = [[] for _ in runs]
    for _ in range(1 + count):
        for run, taken in zip(runs, times, strict=True):
            started = time.perf_counter()
            run()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[1:]) * 1e3 for taken in times]


def compare(name, pair, count, matcher, mode, is_slower=False):
    ours, theirs = median_milliseconds(
        SLOW_RUNS if is_slower else RUNS, partial(matcher, *pair), partial(opencv(mode, count).compute, *pair)
    )
    height, width = pair[0].shape
    ratio = ours / theirs if is_slower else theirs / ours
    print_row(f"{width} x {height} x {count}", name, f"{ours:.1f}", mode, f"{theirs:.1f}", ratio)


def main():
    frame = grey_pair(kitti_scene(data_folder(__doc__)))
    print_machine()
    print_heading("Work", "`census`", "ms", "OpenCV", "ms", "Times as fast")
    works = [
        ([cv2.resize(view, size, interpolation=cv2.INTER_AREA) for view in frame], count) for *size, count in SIZES
    ]
    for pair, count in works:
        for paths, mode in ((4, "3WAY"), (8, "HH")):
            matcher = stereoline.Matcher("census", disparity_range=(0, count - 1), settings={"sgm.paths": paths})
            compare(f"{paths} paths", pair, count, matcher, mode)
    compare("range estimated", frame, 128, stereoline.Matcher("census"), "3WAY")
    compare("through `match()`", frame, 128, partial(stereoline.match, disparity_range=(0, 127)), "3WAY")
    for settings in VARIANTS:
        name = ", ".join(f"`{key}={str(value).lower()}`" for key, value in settings.items())
        compare(name, frame, 128, stereoline.Matcher("census", disparity_range=(0, 127), settings=settings), "3WAY")
    print()
    print_heading("Work", "Preset", "ms", "OpenCV", "ms", "Times as long")
    for pair, count in works[:2]:
        matcher = stereoline.Matcher("census", disparity_range=(0, count - 1), stages="crf,refine")
        compare("`census`, with `crf`", pair, count, matcher, "HH", is_slower=True)
        for preset in ("mc-cnn", "sgm-net", "cnn-crf", "swnet"):
            matcher = stereoline.Matcher(preset, disparity_range=(0, count - 1))
            compare(f"`{preset}`", pair, count, matcher, "HH4", is_slower=True)


if __name__ == "__main__":
    main()
