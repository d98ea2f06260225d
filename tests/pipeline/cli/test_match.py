import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest

from stereoline import match, read_disparity

PAIR = "left.png right.png"


def test_the_demo_from_another_directory(tmp_path):
    program = [
        sys.executable,
        Path(__file__).parents[3] / "run_pipeline.py",
        "--stages",
        "cost,sgm",
        "--cache-dir",
        "c",
    ]
    first, second = (subprocess.check_output(program, cwd=tmp_path, text=True) for _ in range(2))
    assert re.search(r"cost .* ms  computed, stored", first) and re.search(r"sgm .* ms  cached", second)
    assert float(re.search(r"([\d.]+) % off by over 2 px", first)[1]) < 11
    assert read_disparity(tmp_path / "out/disparity.pfm").shape == (500, 741)
    assert cv2.imread(str(tmp_path / "out/preview.png")).std(axis=2).mean() > 20


@pytest.mark.parametrize("suffix", ["pfm", "PNG", "tif", "npy"])
def test_equals_the_api(command, suffix):
    assert command(f"{PAIR} -o new/é.{suffix} --disparity-range 1:20 --set penalty.p2=60")[0] == 0
    expected = match("left.png", "right.png", disparity_range=(1, 20), settings={"penalty.p2": 60}).disparity
    np.testing.assert_allclose(
        read_disparity(f"new/é.{suffix}"), expected, rtol=0, atol=1 / 512 if suffix == "PNG" else 0
    )
    assert not Path("cache").exists()


def test_a_folder_gets_the_products_asked_for(command):
    command(f"{PAIR} -o v1.0/ --format npy --write confidence,status,right-disparity --disparity-range -3:20")
    expected = match("left.png", "right.png", disparity_range=(-3, 20), right_view=True)
    assert len(list(Path("v1.0").iterdir())) == 4
    np.testing.assert_array_equal(np.load("v1.0/confidence.npy"), expected.confidence)
    np.testing.assert_array_equal(np.load("v1.0/right-disparity.npy"), expected.right_disparity)
    np.testing.assert_array_equal(cv2.imread("v1.0/status.png", -1), expected.status)


def test_says_when_pixels_crowd_an_end(command):
    status, _, error = command(f"{PAIR} --disparity-range 0:14")
    assert status == 0 and "try a wider range" in error
    status, _, error = command(f"{PAIR} --disparity-range 0:14 --stages cost")
    assert status == 0 and "range" not in error  # a cost's own winners say nothing of it


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("left.png", "alone is no pair"),
        ("left.png gone.png", "No such file"),
        ("left.png small.png", "160 x 96 and the right one 5 x 4"),
        ("left.png cut.png", "damaged"),
        ("left.png huge.png", "over 2^30 pixels"),
        (f"{PAIR} --disparity-range 9:3", "is empty"),
        (f"{PAIR} --disparity-range 64", "MIN:MAX"),
        (f"{PAIR} --stages cost,smg", "did you mean 'sgm'"),
        (f"{PAIR} --stages penalty -o d.pfm --cache-dir ../elsewhere", "no disparity"),
        (f"{PAIR} --set penalty.p3=1", "unknown key"),
        (f"{PAIR} --set penalty.p2", "STAGE.KEY=VALUE"),
        (f"{PAIR} --set penalty.p2=300", "overflow"),
        (f"{PAIR} --stage cost", "--stages"),
        ("right.png left.png -o out/ --format png --write preview,disparity", "write pfm, tif or npy"),
        (f"{PAIR} -o ./left.png", "is one of the inputs"),
        (f"{PAIR} -o new/../left.png", "is one of the inputs"),
        (f"{PAIR} -o -", "standard output"),
        (f"{PAIR} --write ,", "unknown product"),
        ("--cache-dir c cache clear", "start with 'stereoline cache'"),
        (f"{PAIR} -o link.png", "is one of the inputs"),
        (f"{PAIR} -o small.png --left-mask small.png", "is one of the inputs"),
        (f"{PAIR} -o map.jpg", "names no map format"),
        (f"{PAIR} -o map.pfm --write status", "give a folder"),
        (f"{PAIR} -o left.png/map.pfm", "is not a folder"),
    ],
)
def test_bad_input(refused, line, message):
    whole = Path("left.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 90_000, 90_000) + whole[24:29]
    Path("huge.png").write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    Path("cut.png").write_bytes(whole[:5000])
    Path("link.png").symlink_to("right.png")
    cv2.imwrite("small.png", np.zeros((4, 5), np.uint8))
    refused(line, message)
