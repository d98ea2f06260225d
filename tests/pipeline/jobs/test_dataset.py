import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from stereoline import StereolineError, match, match_dataset, read_disparity, train
from stereoline.cli import main
from stereoline.jobs.dataset import Progress
from stereoline.stages.cost import Census

import rigs
from learning import write_dataset
from scenes import box_scene

# A background job, as these tests may be, inherits an ignored Ctrl-C.
HEEDING = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
PROGRAM = [sys.executable, "-c", f"{HEEDING}; from stereoline.cli import run_program; run_program()"]
RANGE = {"disparity_range": (0, 15)}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = write_dataset(tmp_path_factory.mktemp("pairs"), 4)
    match(folder / "left/0.png", folder / "right/0.png")  # so that no other process compiles
    return folder


@pytest.fixture(autouse=True)
def pairs(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEREOLINE_CACHE_DIR", "cache")
    return shutil.copytree(originals, Path("pairs"))


def maps(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).glob("*/**/*") if file.is_file()}


def manifest(folder="out"):
    return [json.loads(line) for line in Path(folder, "manifest.jsonl").read_text().splitlines()]


def test_outputs_mirror_the_names_and_equal_a_single_match(capfd):
    assert main(["pairs", "--write", "disparity,status", "--format", "npy", "--disparity-range", "0:15"]) == 0
    assert sorted(maps("out")) == [*(f"disparity/{n}.npy" for n in range(4)), *(f"status/{n}.png" for n in range(4))]
    result = match("pairs/left/2.png", "pairs/right/2.png", **RANGE)
    np.testing.assert_array_equal(np.load("out/disparity/2.npy"), result.disparity)
    header, *rows = manifest()
    assert (header["format"], header["version"], header["steps"]["penalty"]["p2"]) == (1, "0.1.0", 70)
    error = np.nanmean(abs(result.disparity - read_disparity("pairs/disparity/2.png")))
    assert rows[2]["figures"]["mean error"] == pytest.approx(error, abs=1e-3) and rows[2]["seconds"] > 0
    assert "4 pairs done, 0 failed" in capfd.readouterr().out and not Path("cache").exists()
    assert main(["eval", "pairs", "--maps", "out/disparity"]) == 0


def test_a_rerun_does_only_what_is_missing_or_changed():
    assert [match_dataset("pairs", **RANGE).new for _ in range(2)] == [4, 0]
    before = maps("out")
    Path("out/disparity/0.pfm").unlink()
    os.truncate("out/disparity/1.pfm", 9)
    with Path("out/manifest.jsonl").open("a") as file:
        file.write('{"name": "2", "sta')
    assert match_dataset("pairs", **RANGE).new == 2 and maps("out") == before
    assert match_dataset("pairs", write="confidence", **RANGE).new == 4 and match_dataset("pairs", **RANGE).new == 0
    for side in ("left", "right"):
        shutil.copyfile(f"pairs/{side}/0.png", f"pairs/{side}/3.png")
    assert match_dataset("pairs", **RANGE).new == 1 and maps("out")["disparity/3.pfm"] == before["disparity/0.pfm"]
    assert not Path("out/confidence/3.pfm").exists() and Path("out/confidence/2.pfm").exists()


def test_other_results_are_neither_mixed_in_nor_overwritten():
    match_dataset("pairs", write="disparity,preview", **RANGE)
    Path("out/status").mkdir()
    Path("out/status/1.png").write_text("mine")
    before = maps("out")
    shutil.copytree("pairs", "others")
    for dataset, options, message in (
        ("pairs", RANGE | {"settings": {"penalty.p2": 60}}, r"steps\.penalty\.p2 was 70\.0, and is 60\.0"),
        ("pairs", {}, "disparity_range was"),
        ("others", RANGE, "dataset was"),
        ("pairs", RANGE | {"output": "pairs"}, "holds the dataset"),
        ("pairs", RANGE | {"output": "others", "format": "png"}, r"disparity/0\.png' exists"),
        ("pairs", RANGE | {"output": "one.pfm"}, "need a folder"),
        ("pairs", {"overwrite": True, "scheduler": "foo://x"}, "cannot reach"),
        ("pairs", {"overwrite": True, "stages": "all", "cache_dir": "cache", "cache_limit": 9}, "need about"),
        ("pairs", RANGE | {"write": "status"}, r"status/1\.png' exists"),
        ("pairs", {"write": "depth"}, "no calibration"),
        ("pairs", {"submission": "kitti2015"}, "000000_10"),
    ):
        with pytest.raises(StereolineError, match=message):
            match_dataset(dataset, **options)
    assert maps("out") == before and maps("others") == maps("pairs")
    assert match_dataset("pairs", overwrite=True).new == 4 and sorted(maps("out")) == [
        *sorted(before)[:4],
        "status/1.png",
    ]


def test_a_bad_pair_is_reported_and_the_rest_go_on(capfd):
    match_dataset("pairs")
    os.truncate("pairs/right/1.png", 99)
    shutil.copy("pairs/left/0.png", "pairs/left/<b>alone.png")
    assert main(["pairs"]) == 1
    printed, page = capfd.readouterr(), Path("out/summary.html").read_text()
    assert "failed: 1: cannot decode" in printed.err and "alone.png' has no partner" in printed.err
    assert [row["status"] for row in manifest()[1:]] == ["done", "failed", "done", "done"] and len(maps("out")) == 3
    assert "3 of 4 pairs done, 1 failed" in page and "&lt;b&gt;alone" in page and page.count("<img") == 3


def test_a_list_whose_sides_are_exchanged_is_done_again_and_bad_truth_loses_no_map():
    for row in ("pairs/left/0.png,pairs/right/0.png", "pairs/right/0.png,pairs/left/0.png"):
        Path("list.csv").write_text(f"{row},,one")
        assert match_dataset("list.csv", "listed").new == 1
    os.truncate("pairs/disparity/0.png", 50)
    assert "not scored" in match_dataset("pairs").outcomes[0].notes[-1] and len(maps("out")) == 4


def test_one_job_at_a_time():
    class Nested(Progress):
        def begin(self, *_):
            match_dataset("pairs")

    with pytest.raises(StereolineError, match="another job is writing"):
        match_dataset("pairs", progress=Nested())


@pytest.mark.parametrize(
    ("submission", "files"),
    [
        (None, ["depth/Q/Wall_10.pfm", "disparity/Q/Wall_10.pfm", "intrinsics/Q/Wall_10.json"]),
        ("kitti2015", ["disp_0/Wall_10.png"]),
        ("middlebury", ["Q/Wall_10/disp0Stereoline.pfm", "Q/Wall_10/timeStereoline.txt"]),
        ("eth3d", ["low_res_two_view/Wall_10.pfm", "low_res_two_view/Wall_10.txt"]),
    ],
)
def test_calibrations_and_submissions(submission, files):
    (scene := Path("set/Q/Wall_10")).mkdir(parents=True)
    (scene / "calib.txt").write_text(rigs.MIDDLEBURY + "ndisp=70")
    for side, view in enumerate(rigs.rectified_pair(14.5)):
        cv2.imwrite(str(scene / f"im{side}.png"), view)
    assert not match_dataset("set", submission=submission).failed and sorted(maps("out")) == files
    assert manifest()[1]["disparity_range"] == [0, 69]
    assert np.nanmedian(read_disparity(f"out/{files[0]}")) == pytest.approx(33.5 if submission else 1, rel=0.01)
    (scene / "calib.txt").write_text(rigs.MIDDLEBURY.replace("=120", "=240"))
    assert match_dataset("set", submission=submission).new == 1


def test_the_cost_stage_fills_the_cache_for_runs_and_training(capfd, monkeypatch):
    words = ["pairs", "--stages", "cost", "--disparity-range", "0:15"]
    assert main([*words, "--cache-limit", "0.5MB"]) == 1 and not Path("cache").exists()
    assert main(words) == 0 and not Path("out").exists()
    assert "need about 1.0 MB" in (error := capfd.readouterr().err) and "take about 1.0 MB" in error
    assert 0.6e6 < sum(file.stat().st_size for file in Path("cache").iterdir()) < 1e6
    monkeypatch.setattr(Census, "costs", None)
    assert not match_dataset("pairs", stages="sgm", cache_dir="cache", **RANGE).failed
    train("fixed", "pairs", "trained/", cache_dir="cache", steps=1, **RANGE)


@pytest.fixture
def many():
    for side, view in zip(("left", "right"), box_scene(200, 300), strict=False):
        Path("many", side).mkdir(parents=True)
        for number in range(60):
            cv2.imwrite(f"many/{side}/{number}.png", np.roll(view, number, 0))
    match_dataset("many", "whole")
    return maps("whole")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize(
    ("stop", "options"), [(signal.SIGKILL, []), (signal.SIGINT, []), (signal.SIGINT, ["--workers", "2"])]
)
def test_a_stopped_job_goes_on_to_the_same_maps(many, stop, options):
    with subprocess.Popen(
        [*PROGRAM, "many", *options], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        wait_until(lambda: len(list(Path("out").glob("*/*.pfm"))) > 2)
        os.killpg(process.pid, stop)
        error = process.communicate()[1]
    assert stop == signal.SIGKILL or (
        process.returncode == 130 and "stopped after" in error and "Traceback" not in error
    )
    Path(f"out/disparity/.stereoline-{'0' * 32}.part").touch()
    assert 0 < match_dataset("many").new < 60 and maps("out") == many


class Killing(Progress):
    """A worker, after the third pair."""

    def __init__(self, kill):
        self.kill, self.count = kill, 0

    def finished(self, outcome):
        self.count += 1
        if self.count == 3:
            self.kill()


def test_a_worker_process_that_dies_loses_nothing(many):
    import multiprocessing

    progress = Killing(lambda: multiprocessing.active_children()[0].kill())
    assert not match_dataset("many", workers=1, progress=progress).failed and maps("out") == many


def test_a_cluster_whose_worker_dies_loses_nothing(many):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, silence_logs=50) as cluster:
        words = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--host", "127.0.0.1"]
        words += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--local-directory", "dask"]
        workers = [subprocess.Popen(words, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            wait_until(lambda: len(cluster.scheduler.workers) == 2)
            report = match_dataset("many", scheduler=cluster.scheduler_address, progress=Killing(workers[0].kill))
            assert [worker.poll() for worker in workers] == [-signal.SIGKILL, None]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert not report.failed and maps("out") == many
