"""Whole datasets and huge pairs: the pace beside OpenCV's, reruns, kills, the memory limit, and seams."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from skimage.data import stereo_motorcycle
from speed import PEERS, median_milliseconds

import stereoline
from stereoline.data.datasets import find_scenes

from peers import grey_pair, kitti_scene, opencv, print_heading, print_machine, print_row

PROGRAM = [sys.executable, "-c", "from stereoline.cli import run_program; run_program()"]
RANGE = "--disparity-range", "0:127"
CENSUS = "--preset", "census"


def command(*words):
    """Its seconds, and its peak memory in bytes."""
    started = time.perf_counter()
    process = subprocess.Popen([*PROGRAM, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, words
    return time.perf_counter() - started, usage.ru_maxrss * 1024


def write_pairs(data, folder, count, window=np.s_[:]):
    """KITTI's frames, made distinct by their brightness."""
    scenes = find_scenes(data / "kitti2015") + find_scenes(data / "kitti2012")
    for index, scene in enumerate(scenes[:count]):
        for side, file in (("left", scene.left), ("right", scene.right)):
            (folder / side).mkdir(parents=True, exist_ok=True)
            image = cv2.imread(str(file), cv2.IMREAD_UNCHANGED)[window]
            for turn, number in enumerate(range(index, count, len(scenes))):
                cv2.imwrite(f"{folder}/{side}/{number:05}.png", image - np.minimum(image, turn))
    return folder


def opencv_loop(folder, output, mode):
    matcher, started = opencv(mode, 128), time.perf_counter()
    output.mkdir()
    for file in sorted((folder / "left").iterdir()):
        pair = (cv2.imread(f"{folder}/{side}/{file.name}", cv2.IMREAD_GRAYSCALE) for side in ("left", "right"))
        cv2.imwrite(str(output / file.name), matcher.compute(*pair).clip(0).astype(np.uint16) * 16)
    return time.perf_counter() - started


def print_pace(data, work):
    print_heading("Preset", "Pairs", "Ours, a second", "OpenCV", "Its loop", "Times as fast", "Peak MB")
    folders = {count: write_pairs(data, work / str(count), count) for count in (2, 70, 700)}
    for preset, mode in PEERS.items():
        options = "--format", "png", "--preset", preset, *RANGE
        command(folders[2], "-o", work / f"{preset} warm", *options)
        for count in (70, 700):
            seconds, peak = command(folders[count], "-o", work / f"{preset} {count} ours", *options)
            theirs = opencv_loop(folders[count], work / f"{preset} {count} theirs", mode)
            rates = f"{count / seconds:.1f}", mode, f"{count / theirs:.1f}"
            print_row(f"`{preset}`", count, *rates, theirs / seconds, round(peak / 1e6))


def print_rerun(data, work):
    words = (
        write_pairs(data, work / "pairs", 10_000, np.s_[200:232, 500:564]),
        "-o",
        work / "out",
        "--disparity-range",
        "0:31",
        *CENSUS,
    )
    print(
        "10,000 pairs of 64 x 32: {:.1f} s at first, and {:.1f} s again".format(*(command(*words)[0] for _ in range(2)))
    )


def print_kills(data, work):
    def maps(folder):
        return {
            file.relative_to(folder): file.read_bytes()
            for file in folder.rglob("*")
            if file.is_file() and file.parent != folder
        }

    folder, rng, equal = write_pairs(data, work / "pairs", 24), random.Random(0), []
    seconds = command(folder, "-o", work / "whole", *CENSUS, *RANGE)[0]
    for turn in range(20):
        options = [*CENSUS, *RANGE, *(("--workers", "2") if turn % 2 else ())]
        output = work / str(turn)
        process = subprocess.Popen(
            [*PROGRAM, folder, "-o", output, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while not (output / "manifest.jsonl").exists():
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.6 * seconds))
        process.kill()
        was_running, before = process.wait() < 0, len((output / "manifest.jsonl").read_bytes().splitlines()) - 1
        command(folder, "-o", output, *options)
        if was_running:
            equal.append(maps(output) == maps(work / "whole"))
        print(f"killed after {before} pairs" if was_running else "finished first", file=sys.stderr)
    print(f"{sum(equal)} of {len(equal)} runs that were killed and repeated equal an undisturbed one")


def print_huge(data, work):
    frame, files = grey_pair(kitti_scene(data)), [work / "left.png", work / "right.png"]
    for view, file in zip(stereo_motorcycle()[:2], files, strict=True):
        cv2.imwrite(str(file), np.tile(cv2.resize(view, (3000, 2000), interpolation=cv2.INTER_CUBIC), (2, 2, 1)))
    matcher = stereoline.Matcher("census", disparity_range=(0, 127))
    usual = median_milliseconds(21, lambda: matcher(*frame))[0] / 1e3 / (frame[0].size * 128)
    print_heading(
        "`--memory`", "Pieces", "Peak GB", "Seconds", "Of those, matching", "A cell's time, over a KITTI frame's"
    )
    for memory in ("2GB", "16GB"):
        options = *CENSUS, "--disparity-range", "0:319", "--memory", memory, "--write", "disparity"
        seconds, peak = command(*files, "-o", work / memory, *options)
        record = json.loads((work / memory / "run.json").read_text())
        matching = sum(step["seconds"] for step in record["steps"])
        print_row(memory, record["pieces"], peak / 1e9, seconds, matching, matching / (6000 * 4000 * 320) / usual)
    first, second = (stereoline.read_disparity(work / memory / "disparity.pfm") for memory in ("2GB", "16GB"))
    print(f"\n{np.mean(abs(first - second) <= 0.5):.3%} of the two maps' pixels are within 0.5 px")


def print_seams(data, work):
    files = [work / "left.png", work / "right.png"]
    for view, file in zip(stereo_motorcycle()[:2], files, strict=True):
        cv2.imwrite(str(file), cv2.resize(view, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))
    print_heading("Preset", "`--memory`", "Pieces", "Peak MB", "Whole", "Within 0.5 px, %")
    for preset, memory in (
        ("fast", "400MB"),
        ("balanced", "700MB"),
        ("accurate", "1650MB"),
        ("census", "490MB"),
        ("mc-cnn", "1500MB"),
        ("sgm-net", "1600MB"),
        ("cnn-crf", "2350MB"),
        ("swnet", "1650MB"),
    ):
        peaks, options = [], ("--preset", preset, *RANGE, "--cache-limit", 0)
        for name, limit in (("pieces", memory), ("whole", "20GB")):
            peaks.append(round(command(*files, "-o", work / name, *options, "--memory", limit)[1] / 1e6))
        first, second = (stereoline.read_disparity(work / name / "disparity.pfm") for name in ("pieces", "whole"))
        pieces = json.loads((work / "pieces/run.json").read_text())["pieces"]
        print_row(f"`{preset}`", memory, pieces, *peaks, f"{100 * np.mean(abs(first - second) <= 0.5):.3f}")


def main():
    tables = {"pace": print_pace, "rerun": print_rerun, "kills": print_kills, "huge": print_huge, "seams": print_seams}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path, help="holds kitti2015 and kitti2012")
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as work:
        tables[arguments.table](arguments.data, Path(work))


if __name__ == "__main__":
    main()
