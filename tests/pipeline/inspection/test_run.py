import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from stereoline import Calibration, StereolineError, inspect, match
from stereoline.inspection.report import report
from stereoline.runner import Run

from learning import random_swnet
from scenes import box_scene

LEFT, RIGHT, TRUTH = box_scene(100, 130)


@pytest.fixture
def run(tmp_path):
    def run(pair=(LEFT, RIGHT), **options):
        return match(*pair, **{"disparity_range": (-2, 20), "stages": "all", "cache_dir": tmp_path} | options)

    return run


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"penalty.method": "dynamic", "penalty.alpha": 2, "penalty.tau": 1, "sgm.paths": 8},
        {"cost.method": "zncc"},
        {"cost.method": "zncc", "cost.form": "byte", "sgm.form": "float32"},
        {"penalty.method": "contrast", "penalty.alpha": 2},
        {"cost.method": "mc-cnn-fast", "penalty.method": "sgm-net-signed"},
    ],
    ids=str,
)
def test_the_traced_paths_are_sgms_own(run, settings):
    seen = inspect(run(settings=settings))
    for x, y in ((0, 0), (129, 99), (47, 50), (97, 26)):
        slices = seen.slices(x, y)
        totals = sum(costs for cut in slices for costs in cut.path_costs.values())
        np.testing.assert_allclose(totals, seen.curves(x, y)["sgm"], rtol=1e-4, atol=1e-3)
        assert all(path[cut.at] == seen.disparity("sgm")[y, x] for cut in slices for path in cut.paths.values())


def test_a_path_follows_the_scene_up_to_its_pixel(run):
    row, column = inspect(run(), TRUTH).slices(70, 50)
    assert np.mean(row.paths[-1, 0][70:] == row.truth[70:]) > 0.9 and np.isnan(row.paths[-1, 0][:70]).all()
    assert np.mean(column.paths[0, 1][:51] == TRUTH[:51, 70]) > 0.9 and np.isnan(column.paths[0, 1][51:]).all()


@pytest.mark.parametrize("kind", ["plain", "swapped", "stacked"])
def test_arrays_are_the_results_and_nothing_is_recomputed(run, monkeypatch, kind):
    pair = {"plain": (LEFT, RIGHT), "swapped": (RIGHT, LEFT), "stacked": (LEFT.T, RIGHT.T)}[kind]
    result = run(pair, calibration=Calibration.from_focal(100, 1), vertical=kind == "stacked", disparity_range=None)
    monkeypatch.setattr(Run, "product", None)
    seen = inspect(result)
    for step, name in (("refine", "disparity"), ("refine", "status"), ("depth", "depth")):
        np.testing.assert_array_equal(seen.map(step, name), getattr(result, name))
    np.testing.assert_array_equal(seen.map("rectify", "left"), pair[0])
    for x, y in ((60, 70), (20, 12)):
        assert seen.disparities[seen.curves(x, y)["sgm"].argmin()] == round(result.disparity[y, x])
        assert all((cut.xs[cut.at], cut.ys[cut.at]) == (x, y) for cut in seen.slices(x, y))
    assert report({"run": seen}).count(b"<figure>") == 9


def test_the_hourglass_and_the_crf(run):
    result = run(preset="swnet", stages="cost,hourglass", settings={"cost.weights": random_swnet()})
    seen = inspect(result)
    np.testing.assert_allclose(seen.disparity(), result.disparity, atol=1e-5)
    assert seen.row(3).costs["hourglass"].shape == (130, 23) and b"left features" in report({"run": seen})
    page = report({"run": inspect(run(stages="penalty,crf"))})
    assert b"energy and bound" in page and b"edge weight" in page


def test_what_is_not_cached_is_named(run, tmp_path):
    with pytest.raises(StereolineError, match="kept no stages"):
        inspect(run(stages=None))
    result = run(stages="sgm")
    assert "need cost among" in inspect(result).why_no_paths
    with pytest.raises(StereolineError, match="outside the image"):
        inspect(result).curves(130, 0)
    for file in tmp_path.iterdir():
        file.unlink()
    with pytest.raises(StereolineError, match="no longer in the cache"):
        inspect(result)


def test_the_documented_own_cost(tmp_path):
    page = (Path(__file__).parents[3] / "docs/inspect.md").read_text()
    example = next(code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "OwnCost" in code)
    (tmp_path / "own.py").write_text(example + "print(result.steps[1].cached)")

    def printed():
        return subprocess.check_output([sys.executable, "own.py"], cwd=tmp_path, text=True).split()

    assert [printed(), printed()] == [["49", "False"], ["49", "True"]]
    (tmp_path / "own.py").write_text(example + "print(result.steps[1].cached)  # changed")
    assert printed() == ["49", "False"]
