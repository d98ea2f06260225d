import importlib
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from stereoline import Calibration, StereolineError, inspect, match
from stereoline.inspection.report import report
from stereoline.runner import Run
from stereoline.stages import METHODS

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
    assert report({"run": seen}).count(b"<figure>") == 11


def test_the_hourglass_and_the_crf(run):
    result = run(preset="swnet", stages="cost,hourglass", settings={"cost.weights": random_swnet()})
    seen = inspect(result)
    np.testing.assert_allclose(seen.disparity(), result.disparity, atol=1e-5)
    assert np.diff(seen.curves(70, 50)["hourglass"])[2:-2].all()  # no stairs
    assert seen.row(3).costs["hourglass"].shape == (130, 23) and b"left features" in report({"run": seen})
    page = report({"run": inspect(run(stages="penalty,crf"))})
    assert b"energy and bound" in page and b"edge weight" in page


def test_what_is_not_cached_is_named(run, tmp_path):
    with pytest.raises(StereolineError, match="kept no stages"):
        inspect(run(stages=None))
    result = run(stages="sgm")
    assert "need cost and penalty in the cache" in inspect(result).why_no_paths
    with pytest.raises(StereolineError, match="outside the image"):
        inspect(result).curves(130, 0)
    for file in tmp_path.iterdir():
        file.unlink()
    with pytest.raises(StereolineError, match="no longer in the cache"):
        inspect(result)


def test_the_documented_own_cost_as_a_plug_in(tmp_path, monkeypatch, run):
    page = (Path(__file__).parents[3] / "docs/inspect.md").read_text()
    example = next(code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "OwnCost" in code)
    definition = example.partition("left, right, truth")[0]
    (tmp_path / "own-1.dist-info").mkdir()
    (tmp_path / "own-1.dist-info/METADATA").write_text("Name: own")
    (tmp_path / "own-1.dist-info/entry_points.txt").write_text("[stereoline.methods]\nsad = own\nlost = nowhere")
    (tmp_path / "own.py").write_text(definition)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(METHODS, "cost", dict(METHODS["cost"]))

    def errors(pair=(LEFT, RIGHT)):
        result = run(pair, settings={"cost.method": "sad"})
        return bool(np.mean(abs(result.disparity - TRUTH) > 1) > 0.1), result.steps[1].cached

    assert [errors(), errors(), errors((LEFT * 257.0, RIGHT * 257.0))] == [
        (False, False),
        (False, True),
        (False, False),
    ]
    (tmp_path / "own.py").write_text(definition.replace("return ", "return 1 - "))
    importlib.reload(sys.modules["own"])
    assert errors() == (True, False)
    with pytest.raises(StereolineError, match="'lost' in nowhere fails to load"):
        run(settings={"cost.method": "lost"})
    (tmp_path / "whole.py").write_text(example)
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path("whole.py")["run"].disparity()[250, 370] == pytest.approx(49, abs=0.5)
