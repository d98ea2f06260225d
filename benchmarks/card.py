"""Everything that needs a real card, as one table: parity, memory and race checks, and times."""

import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
from skimage.data import stereo_motorcycle

import stereoline
from stereoline.networks.architectures import ARCHITECTURES
from stereoline.networks.building import new_network, tensors_of
from stereoline.networks.weights import Weights
from stereoline.stages.cnn_crf import UnaryCost

from peers import print_heading, print_row

RUNS = 101
CHECK_SECONDS = 400
TARGET_MS = 0.5
PRESETS = "fast", "census", "balanced", "accurate", "sgm-net", "swnet"
# What libSGM's published time includes: the sub-pixel fit and the left-right check.
AS_LIBSGM = {"refine.speckle_size": 0, "refine.fill": False, "refine.median": 1}
WITH_CRF = {"steps": ["rectify", "cost", "penalty", "crf", "refine"]}
CNN_CRF = WITH_CRF | {"cost.method": "unary-cnn", "penalty.method": "pairwise-cnn"}


def full_model():
    """The paper's 3 layers of 100 channels. Its weights are random, which does not change the time."""

    def untrained(method, cost=None, **tensors):
        shape = ARCHITECTURES[method]()
        return Weights("", method, shape, cost, tensors_of(new_network(method, shape)) | tensors, {})

    unary = untrained("unary-cnn")
    pairwise = untrained("pairwise-cnn", UnaryCost(weights=unary).identity(), penalties=np.float32([0.2, 3]))
    return WITH_CRF | {"cost.weights": unary, "penalty.weights": pairwise}


FULL_MODEL = full_model()
WORK = [
    ((1024, 440, 128), "fit and check only", AS_LIBSGM),
    ((1024, 440, 128), "`census`", {}),
    ((1024, 440, 128), "8 paths", {"sgm.paths": 8}),
    ((1024, 440, 128), "dynamic penalties", {"penalty.method": "dynamic"}),
    ((1024, 440, 128), "float32", {"sgm.form": "float32"}),
    ((1024, 440, 128), "ZNCC", {"cost.method": "zncc"}),
    *(((1242, 375, 128), f"`{preset}`", {"preset": preset}) for preset in PRESETS),
    ((1242, 375, 100), "`census`", {}),
    ((640, 480, 64), "`census`", {}),
    ((1920, 1080, 256), "`census`", {}),
    ((640, 480, 128), "census and `crf`", WITH_CRF),
    ((640, 480, 128), "`cnn-crf`", CNN_CRF),
    ((640, 480, 128), "the 3-layer CNN-CRF", FULL_MODEL),
]
CHECKS = {
    "equal to the reference": (None, "tests/kernels", 25),
    "equal to the CPU, at real sizes": (None, "tests/pipeline", 25),
    "memory check": ("memcheck", "tests/kernels", 3),
    "race check": ("racecheck", "tests/kernels", 2),
}


def check(tool, tests, examples):
    """Whether it passed, and a summary. The whole output of a failure goes to stderr."""
    command = [sys.executable, "-m", "pytest", "-q", "-m", "card", "-p", "no:cacheprovider", tests]
    if tool:
        if not shutil.which("compute-sanitizer"):
            return False, "not run: put the CUDA toolkit's compute-sanitizer on the PATH"
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no", *command]
    else:
        command += ["--numprocesses", "4"]
    environment, root = os.environ | {"STEREOLINE_EXAMPLES": str(examples)}, Path(__file__).parents[1]
    process = subprocess.Popen(
        command,
        cwd=root,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    try:
        output, _ = process.communicate(timeout=CHECK_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)  # a sanitizer's child too, which would disturb the times
        return False, f"FAILED: not done in {CHECK_SECONDS} s"
    counts = re.findall(r"\d+ (?:passed|failed|skipped|errors?|hazards?)\b", output)
    if process.returncode or "passed" not in "".join(counts):
        print(output, file=sys.stderr)
        return False, f"FAILED: {', '.join(counts)}"
    return True, ", ".join(counts)


def median_milliseconds(matcher, pair):
    """From an idle card to the finished maps, the time in Python included."""
    times = []
    for _ in range(1 + RUNS):
        torch.cuda.synchronize()
        started = time.perf_counter()
        matcher(*pair)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]) * 1e3


def main():
    try:
        stereoline.Matcher(device="cuda")
    except stereoline.StereolineError as error:
        sys.exit(str(error))
    if not torch.cuda.is_available():
        sys.exit("this torch has no CUDA; install a build that has")
    started = time.perf_counter()
    with ThreadPoolExecutor(len(CHECKS)) as pool:
        outcomes = list(pool.map(check, *zip(*CHECKS.values(), strict=True)))

    print(f"{torch.cuda.get_device_name()}\n")
    print_heading("What", "Data on the card", "With transfers")
    for name, (_, summary) in zip(CHECKS, outcomes, strict=True):
        print_row(name, summary, "")
    frame = [cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in stereo_motorcycle()[:2]]
    for (width, height, count), name, settings in WORK:
        pair = [cv2.resize(view, (width, height)) for view in frame]
        unchecked = settings | {"rectify.method": "none"}  # as libSGM takes its pairs
        preset = unchecked.pop("preset", "census")
        matcher = stereoline.Matcher(preset, disparity_range=(0, count - 1), settings=unchecked, device="cuda")
        on_card = median_milliseconds(matcher, [torch.from_numpy(view).cuda() for view in pair])
        target = (
            f" (target {TARGET_MS})" if settings is AS_LIBSGM else " (target 16.7)" if settings is FULL_MODEL else ""
        )
        print_row(
            f"{width} x {height} x {count}, {name}",
            f"{on_card:.3f} ms{target}",
            f"{median_milliseconds(matcher, pair):.3f} ms",
        )
    print(f"\n{time.perf_counter() - started:.0f} s in all")
    sys.exit(not all(passed for passed, _ in outcomes))


if __name__ == "__main__":
    main()
