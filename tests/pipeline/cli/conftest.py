from pathlib import Path

import cv2
import pytest

from stereoline import match
from stereoline.cli import main

from scenes import box_scene


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs the program in a folder that holds left.png and right.png; gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEREOLINE_CACHE_DIR", "cache")
    left, right, _ = box_scene()
    match(left, right)  # so that no test sees the notice about compiling
    cv2.imwrite("left.png", left)
    cv2.imwrite("right.png", right)

    def command(line):
        capfd.readouterr()
        return main(line.split()), *capfd.readouterr()

    return command


@pytest.fixture
def refused(command):
    """Checks that a command fails with one line that holds `message`, and changes no file."""

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def refused(line, message):
        before = files()
        status, _, error = command(line)
        assert status != 0
        assert error.count("\n") == 1 and message in error, error
        assert files() == before

    return refused
