"""Every preset, stage and subcommand, on a tiny, a usual and a ten times larger pair that nothing was tuned to."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import cv2
from datasets import command

import stereoline
from stereoline.data.maps import FORMATS
from stereoline.synthetic import synthetic_pair

from peers import print_heading, print_machine, print_row

SIZES = {"tiny": (88, 120, 20), "usual": (404, 650, 72), "large": (1278, 2055, 144)}  # and the disparities
PRESETS = "fast", "census", "balanced", "accurate", "mc-cnn", "sgm-net", "cnn-crf", "swnet"
SEED, PAIRS = 700_000, 2


def write_dataset(folder, height, width, count):
    for number in range(PAIRS):
        pair = synthetic_pair(SEED + number, shape=(height, width), largest_disparity=count - 1)
        for role in ("left", "right", "disparity"):
            (folder / role).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(f"{folder}/left/{number}.png", pair.left)
        cv2.imwrite(f"{folder}/right/{number}.png", pair.right)
        (folder / f"disparity/{number}.pfm").write_bytes(FORMATS["pfm"].encode(pair.disparity))


def files_of(folder):
    return [folder / side / "0.png" for side in ("left", "right")]


def timed(matcher, pair):
    """The quickest of at least two calls, and of as many as fit in a second; and its steps."""
    runs = []
    while len(runs) < 2 or sum(seconds for seconds, _ in runs) < 1:
        started = time.perf_counter()
        steps = matcher(*pair).steps
        runs.append((time.perf_counter() - started, steps))
    return min(runs, key=lambda run: run[0])


def print_presets(work, presets):
    print_heading("Preset", "Pair", "API, ms", "Range estimated", "Command, s", "Range estimated", "Dearest steps, ms")
    for preset in presets:
        for name, (*_, count) in SIZES.items():
            files, given = files_of(work / name), ("--disparity-range", f"0:{count - 1}")
            pair = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
            if name == "tiny":  # imports and compiling
                stereoline.match(*pair, preset=preset)
            calls = [timed(stereoline.Matcher(preset, disparity_range=ends), pair) for ends in ((0, count - 1), None)]
            words = *files, "-o", work / "map.pfm", "--preset", preset
            commands = [command(*words, *ends, "--cache-dir", tempfile.mkdtemp(dir=work))[0] for ends in (given, ())]
            steps = ", ".join(
                f"{step.name} {step.seconds * 1e3:.1f}" for step in calls[0][1] if step.seconds > calls[0][0] / 10
            )
            print_row(f"`{preset}`", name, *(f"{seconds * 1e3:.1f}" for seconds, _ in calls), *commands, steps)


def subcommands(folder, given):
    out, pair = folder.with_name(f"{folder.name} out"), files_of(folder)
    cache, staged = ("--cache-dir", out / "cache"), (*pair, "-o", out / "staged", *given)
    yield "`--stages rectify`", (*pair, "-o", out / "rectified", "--write", "rectified", "--stages", "rectify", *cache)
    yield "`--stages cost,sgm`", (*staged, "--stages", "cost,sgm", *cache)
    yield "then `--stages all`", (*staged, "--stages", "all", *cache)
    yield "the same, all cached", (*staged, "--stages", "all", *cache)
    yield "`inspect`", ("inspect", out / "staged")
    yield "`cache list`", ("cache", "list", *cache)
    yield "`cache clear`", ("cache", "clear", *cache)
    yield "depth and a cloud", (*pair, "-o", out / "cloud", "--focal", 700, "--baseline", 0.1, *given)
    yield "a dataset of 2", (folder, "-o", out / "dataset", *given)
    yield "`eval` of it", ("eval", folder, *given)
    yield "`train surface-net --steps 5` on it", ("train", "surface-net", folder, "--steps", 5, "-o", out / "trained")


def print_subcommands(work, boards):
    for _, words in subcommands(work / "warm", ()):
        command(*words)
    rows = zip(
        *(subcommands(work / name, ("--disparity-range", f"0:{size[2] - 1}")) for name, size in SIZES.items()),
        strict=True,
    )
    print_heading("Command, s", *SIZES)
    for row in rows:
        print_row(row[0][0], *(command(*words)[0] for _, words in row))
    seconds = []
    for scale in (0.5, 1, 3.2):
        (folder := work / f"boards {scale}").mkdir()
        for file in boards.glob("*.jpg"):
            cv2.imwrite(str(folder / file.name), cv2.resize(cv2.imread(str(file)), None, fx=scale, fy=scale))
        seconds.append(command("calibrate", folder, "--board", "9x6", "-o", folder / "rig.yml")[0])
    print_row("`calibrate`", *seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds wild/opencv_chessboard")
    parser.add_argument("parts", nargs="*", default=[*PRESETS, "commands"], help="presets, or commands")
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as work:
        os.environ["STEREOLINE_CACHE_DIR"] = f"{work}/cache"
        for name, size in (*SIZES.items(), ("warm", SIZES["tiny"])):
            write_dataset(Path(work, name), *size)
        print_presets(Path(work), [preset for preset in arguments.parts if preset != "commands"])
        if "commands" in arguments.parts:
            print()
            print_subcommands(Path(work), arguments.data / "wild/opencv_chessboard")


if __name__ == "__main__":
    main()
