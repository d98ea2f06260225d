"""Time the whole command on a KITTI pair, from the first run ever on. For Linux."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers import data_folder, kitti_scene, print_heading, print_machine, print_row

RUNS = 11
PROGRAM = Path(__file__).parent.parent / "run_pipeline.py"

# A child's peak memory starts from its parent's, so a bare interpreter stands between this one and the command.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def measure(folder, *arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": folder, "STEREOLINE_CACHE_DIR": folder}
    command = [sys.executable, "-S", "-c", MEASURE, sys.executable, PROGRAM, *arguments]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - started, int(done.stdout) / 1e6, "Compiling" in done.stderr


def report(name, runs):
    seconds, megabytes, compiled = zip(*runs, strict=True)
    print_row(name, statistics.median(seconds), round(max(megabytes)), "yes" if any(compiled) else "no")


def main():
    scene = kitti_scene(data_folder(__doc__))
    pair = (scene.left, scene.right, "-o", "disparity.pfm")
    given = (*pair, "--disparity-range", "0:127")
    staged = (*given, "--stages", "cost,sgm")
    print_machine()
    print_heading("Command", "Seconds", "Peak MB", "Compiles")
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "fast").mkdir()
        report("first run ever, `fast`", [measure(f"{folder}/fast", *pair, "--preset", "fast")])
        report("first run ever", [measure(folder, *pair)])
        report("another size and range", [measure(folder, "--disparity-range", "-5:77")])
        report("range estimated", [measure(folder, *pair) for _ in range(RUNS)])
        report("range 0:127", [measure(folder, *given) for _ in range(RUNS)])
        report("the same, `fast`", [measure(folder, *given, "--preset", "fast") for _ in range(1 + RUNS)][1:])
        measure(folder, *staged)
        report(
            "`--stages cost,sgm`, empty cache", [measure(folder, *staged, "--cache-dir", f"{n}") for n in range(RUNS)]
        )
        report("the same, both cached", [measure(folder, *staged) for _ in range(RUNS)])
        report("the same, new penalty, first time", [measure(folder, *staged, "--set", "penalty.p2=60")])
        report(
            "the same, new penalty", [measure(folder, *staged, "--set", f"penalty.p2={40 + n}") for n in range(RUNS)]
        )


if __name__ == "__main__":
    main()
