import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stereoline.networks.weights import SHIPPED

from learning import write_dataset


@pytest.fixture(autouse=True)
def dataset(command):
    write_dataset(Path("data"), 3)


@pytest.mark.parametrize(
    "line",
    [
        "sgm-net --set cost.method=zncc --set train.batch=1",
        "sgm-net-signed --from shipped",
        "mc-cnn-fast --set network.layers=1 -o mine.safetensors",
        "dynamic --preset mc-cnn --set cost.weights=cost.safetensors",
        "unary-cnn --set network.channels=4",
        "contrast --preset census -o new",
        "sgm-net --config my.toml",
    ],
)
def test_the_advice_that_ends_a_training_works(command, line):
    shutil.copy(SHIPPED / "mc-cnn-fast.safetensors", "cost.safetensors")
    Path("my.toml").write_text("[refine]\nmedian = 3")
    status, output, _ = command(f"train {line} data --steps 2")
    assert status == 0 and "validation error" in output
    status, output, _ = command(output.split("stereoline LEFT RIGHT")[1] + "left.png right.png")
    assert status == 0 and f" {line.split()[0]} " in output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sgmnet data", "did you mean 'sgm-net'"),
        ("sgm-net nowhere", "not a folder"),
        ("sgm-net data --scenes 1", "at least 2 pairs"),
        ("sgm-net data --set penalty.weights=mine.safetensors", "fine-tune with --from"),
        ("sgm-net data --steps 0", "steps cannot be 0"),
        ("sgm-net data --minutes nan", "minutes cannot be nan"),
        ("sgm-net data --seed -1", "seed cannot be -1"),
        ("sgm-net data -o weights.pt", "ends in .safetensors"),
        ("sgm-net data -o left.png/", "not a folder"),
        ("sgm-net data --set train.rat=1", "did you mean 'train.rate'"),
        ("sgm-net data --set train.decision=0 --set train.path=0 --set train.neighbour=0", "no loss"),
        ("sgm-net data --cache-limit 200kB", "raise --cache-limit"),
        ("sgm-net data --disparity-range 90:99", "no true disparity"),
        ("sgm-net data --from left.png", "not from 'stereoline train'"),
        ("mc-cnn-fast data --set cost.window=3x3", "only train. and network."),
        ("mc-cnn-fast data --from shipped --set network.layers=5", "layers=4"),
        ("mc-cnn-accurate data --from shipped", "no weights ship"),
        ("fixed data --from shipped", "no network"),
        ("unary-cnn data --set network.layers=4", "should be odd"),
        ("joint data --preset census", "needs the steps cost (unary-cnn)"),
        ("joint data --from shipped", "use --config"),
        ("pairwise-cnn data --set network.channels=3", "keep the architecture"),
    ],
)
def test_bad_input(refused, line, message):
    refused(f"train {line}", message)


def test_weights_are_not_replaced_unasked(command, refused):
    line = "train fixed data --steps 1"
    assert command(line)[0] == 0
    refused(line, "add --overwrite")
    assert command(f"{line} --overwrite")[0] == 0


def test_the_program_ends_without_a_report_of_leaks():
    program = [sys.executable, "-c", "from stereoline.cli import run_program; run_program()"]
    words = ["train", "mc-cnn-fast", "data", "--steps", "1", "--set", "network.layers=1"]
    assert "leaked" not in subprocess.run([*program, *words], capture_output=True, text=True, check=True).stderr
