import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import stereoline
from stereoline import StereolineError, match
from stereoline.kernels.types import ConstantPenalties, EdgePenalties
from stereoline.stages import METHODS

import reference
from scenes import box_scene, plain_views

LEFT, RIGHT, _ = box_scene()
EVERY_STAGE = "rectify,cost,penalty,sgm,refine"


@pytest.fixture
def run(tmp_path):
    def run(stages="cost,sgm", left=LEFT, **options):
        return match(left, RIGHT, **{"disparity_range": (-2, 20), "stages": stages, "cache_dir": tmp_path} | options)

    return run


def cached(result):
    return {step.name for step in result.steps[1:] if step.cached}


def test_a_penalty_reruns_sgm_and_not_cost(run):
    assert cached(run()) == set()
    assert cached(run()) == {"cost", "sgm"}
    assert cached(run(settings={"penalty.p2": 60})) == {"cost"}
    assert cached(run("sgm,refine")) == {"sgm"}


def test_any_change_to_the_input_misses(run):
    run()
    left = LEFT.copy()
    left[50, 50] ^= 1
    for change in (
        {"left": left},
        {"right_mask": left > 0},
        {"disparity_range": (-1, 21)},
        {"settings": {"cost.smooth": False}},
    ):
        assert cached(run(**change)) == set()


def test_changed_code_misses(run, monkeypatch):
    run()
    monkeypatch.setattr(METHODS["sgm"]["sgm"], "code", "edited")
    assert cached(run()) == {"cost"}


def test_the_right_view_evicts_nothing(run):
    assert [cached(run(cache_limit="1.6MB", right_view=True)) for _ in range(2)] == [set(), {"cost", "sgm"}]


def test_two_steps_of_one_stage_keep_their_products_apart(run):
    settings = {"steps": ["rectify", "cost", "penalty", "sgm", "b.cost", "refine"], "b.cost.smooth": False}
    np.testing.assert_array_equal(run("cost,refine", settings=settings).disparity, run(None).disparity)


def test_settings_reach_the_kernels(run):
    settings = {"cost": {"method": "zncc", "window": "7x3"}, "sgm": {"paths": 8, "form": "float32"}}
    settings["penalty"] = {"method": "dynamic", "tau": 0.9}
    files = {
        step.name: h5py.File(step.entry) for step in run("cost,penalty,sgm", settings=settings).steps if step.entry
    }
    views, disparities = plain_views(LEFT, RIGHT), range(-2, 21)
    costs, edges = (
        reference.zncc(views, disparities, (7, 3)),
        [reference.edges(view, views.left_void, 0.9) for view in views[:2]],
    )
    totals = reference.sgm_totals(costs, EdgePenalties(*edges, files["penalty"]["table"][:]), 8, disparities)
    np.testing.assert_allclose(files["cost"]["volume"], costs, atol=1e-5)
    np.testing.assert_allclose(files["sgm"]["volume"], totals, atol=1e-3)


def test_changed_code_changes_the_stages_that_use_it(tmp_path):
    package = shutil.copytree(Path(stereoline.__file__).parent, tmp_path / "stereoline")
    for part in (stereoline.kernels, stereoline.cache):
        shutil.copytree(Path(part.__file__).parent, package / part.__name__.split(".")[1], dirs_exist_ok=True)
    (package / "heavy.py").touch()
    with (package / "stages/refine.py").open("a") as source:
        source.write("def later():\n    from stereoline.heavy import network\n")
    program = "from stereoline.stages import *; print(cost.Census.code, sgm.Sgm.code, refine.Standard.code)"

    def codes():
        return np.array(subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path).split())

    for file, expected in (
        ("kernels/cpu/simd.py", [1, 1, 1]),
        ("stages/sgm.py", [0, 1, 0]),
        ("kernels/cuda/words.py", [1, 1, 1]),
        ("kernels/cuda/edges.py", [0, 1, 0]),
        ("heavy.py", [0, 0, 1]),
        ("cli/match.py", [0, 0, 0]),
    ):
        before = codes()
        with (package / file).open("a") as source:
            source.write("# changed\n")
        np.testing.assert_array_equal(codes() != before, expected)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cost.method": "zncc"},
        {"penalty.method": "dynamic", "sgm.form": "float32"},
        {"cost.method": "zncc", "cost.form": "byte", "sgm.form": "float32"},
        {"cost.aggregations": 1, "sgm.aggregations": 2},
        {"cost.method": "mc-cnn-fast", "penalty.method": "sgm-net-signed"},
    ],
    ids=str,
)
def test_fused_staged_and_cached_runs_are_equal(run, settings):
    fused = run(None, settings=settings)
    for stages in ("cost,penalty", "sgm"):
        run(stages, settings=settings)
    for expected in ({"cost", "penalty", "sgm"}, set(EVERY_STAGE.split(",")[1:])):
        staged = run(EVERY_STAGE, settings=settings)
        assert cached(staged) == expected
        for name in ("disparity", "confidence", "status", "disparity_range"):
            np.testing.assert_array_equal(getattr(staged, name), getattr(fused, name))


def test_entries_hold_the_volumes_and_their_meaning(run):
    result = run(preset="census", settings={"penalty.p1": 7, "penalty.p2": 30})
    costs = reference.census(plain_views(LEFT, RIGHT), range(-2, 21), (9, 5), True, True)
    totals = reference.sgm_totals(costs, ConstantPenalties(7, 30), 4, range(-2, 21))
    for step, volume in zip((step for step in result.steps[1:] if step.entry), (costs, totals), strict=True):
        with h5py.File(step.entry) as file:
            np.testing.assert_array_equal(file["volume"], volume)
            assert (file.attrs["stage"].decode(), file.attrs["first_disparity"], file.attrs["largest_cost"]) == (
                step.name,
                -2,
                22,
            )
            assert json.loads(file.attrs["parameters"])
    np.testing.assert_array_equal(result.disparity, totals.argmin(axis=2) - 2)
    np.testing.assert_array_equal(run("cost").disparity, costs.argmin(axis=2) - 2)


def test_later_stages_do_not_run(run):
    assert [step.name for step in run("cost").steps] == ["rectify", "cost"]
    assert run("penalty").disparity.size == 0


def test_a_truncated_entry_is_recomputed_and_replaced(run):
    first = run()
    for step in first.steps:
        if step.entry:
            os.truncate(step.entry, step.entry.stat().st_size // 2)
    again = run()
    assert (cached(again), cached(run())) == (set(), {"cost", "sgm"})
    np.testing.assert_array_equal(again.disparity, first.disparity)


def test_the_cache_stays_within_its_limit(run, tmp_path):
    for p2 in range(40, 45):
        assert cached(run(settings={"penalty.p2": p2}, cache_limit="2.5MB")) == ({"cost"} if p2 > 40 else set())
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 2_500_000


def test_refuses_beforehand_what_cannot_fit(run, tmp_path):
    with pytest.raises(StereolineError, match=r"need about 1\.4 MB"):
        run(cache_limit="1MB")
    assert not list(tmp_path.glob("cost*"))


def test_an_unusable_cache_costs_nothing_but_a_warning(run, tmp_path, caplog):
    (tmp_path / "file").touch()
    np.testing.assert_array_equal(run(cache_dir=tmp_path / "file").disparity, run(cache_dir=None).disparity)
    assert "Could not cache" in caplog.text
