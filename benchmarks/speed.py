"""Time Stereoline beside OpenCV: in one process, in turn, from grey arrays to the finished disparity."""

import statistics
import time
from functools import partial

import cv2

import stereoline

from peers import data_folder, grey_pair, kitti_scene, opencv, print_heading, print_machine, print_row

RUNS, SLOW_RUNS = 21, 11
SIZES = [(1242, 375, 128), (640, 480, 64), (1920, 1080, 256), (1242, 375, 100), (320, 240, 32)]
PEERS = {"fast": "3WAY", "census": "3WAY", "balanced": "HH4"}  # the mode that each is to replace
SLOW_PRESETS = "accurate", "mc-cnn", "sgm-net", "cnn-crf", "swnet"
VARIANTS = [
    ({"penalty.method": "dynamic"}, "3WAY"),
    ({"sgm.form": "float32"}, "3WAY"),
    ({"cost.method": "zncc"}, "3WAY"),
    ({"sgm.paths": 8}, "HH"),
]


def median_milliseconds(count, *runs):
    times = [[] for _ in runs]
    for _ in range(1 + count):
        for run, taken in zip(runs, times, strict=True):
            started = time.perf_counter()
            run()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[1:]) * 1e3 for taken in times]


def compare(name, pair, count, matcher, mode, runs=RUNS):
    ours, theirs = median_milliseconds(runs, partial(matcher, *pair), partial(opencv(mode, count).compute, *pair))
    height, width = pair[0].shape
    ratio = f"{theirs / ours:.2f}" if ours < 2 * theirs else f"1 / {ours / theirs:.1f}"
    print_row(f"{width} x {height} x {count}", name, f"{ours:.1f}", mode, f"{theirs:.1f}", ratio)


def main():
    frame = grey_pair(kitti_scene(data_folder(__doc__)))
    print_machine()
    print_heading("Work", "Pipeline", "ms", "OpenCV", "ms", "Times as fast")
    for *size, count in SIZES:
        pair = [cv2.resize(view, size, interpolation=cv2.INTER_AREA) for view in frame]
        for preset, mode in PEERS.items():
            compare(f"`{preset}`", pair, count, stereoline.Matcher(preset, disparity_range=(0, count - 1)), mode)
    matcher = partial(stereoline.Matcher, disparity_range=(0, 127))
    for preset in SLOW_PRESETS:
        compare(f"`{preset}`", frame, 128, matcher(preset), "HH4", SLOW_RUNS)
    for preset, mode in PEERS.items():
        compare(f"`{preset}`, range estimated", frame, 128, stereoline.Matcher(preset), mode)
    compare("`balanced`, through `match()`", frame, 128, partial(stereoline.match, disparity_range=(0, 127)), "HH4")
    for settings, mode in VARIANTS:
        name = ", ".join(f"`{key}={value}`" for key, value in settings.items())
        compare(f"`census`, {name}", frame, 128, matcher("census", settings=settings), mode)
    compare("`census`, `crf` for `sgm`", frame, 128, matcher("census", stages="crf,refine"), "HH", SLOW_RUNS)


if __name__ == "__main__":
    main()
