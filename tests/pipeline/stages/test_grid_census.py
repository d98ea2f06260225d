import numpy as np
import pytest

import stereoline
from stereoline import Matcher, StereolineError, match

from learning import write_dataset
from scenes import assert_same_maps, box_scene

LEFT, RIGHT, TRUTH = (image[:95, :159] for image in box_scene(foreground=13))
FAST = {"preset": "fast", "disparity_range": (-2, 20)}


@pytest.mark.parametrize("stages", [None, "sgm"])
def test_finds_odd_and_even_disparities(stages):
    assert np.mean(abs(match(LEFT, RIGHT, **FAST, stages=stages).disparity - TRUTH) < 0.5) > 0.93


@pytest.mark.parametrize("column", [60, 61])
def test_finds_a_pole_three_pixels_wide(column):
    rng = np.random.default_rng(0)
    left, right = np.round(rng.normal(150, 2, (2, 60, 120))).astype(np.uint8)
    left[:, column : column + 3] = right[:, column - 11 : column - 8] = rng.integers(40, 80, (60, 3))
    assert np.mean(abs(match(left, right, **FAST).disparity[:, column : column + 3] - 11) <= 1) > 0.95


def test_is_cached_and_inspected_like_any_cost(tmp_path):
    for _ in range(2):
        result = match(LEFT, RIGHT, **FAST, stages="all", cache_dir=tmp_path)
        assert_same_maps(result, match(LEFT, RIGHT, **FAST))
    run = stereoline.inspect(result)
    dense = match(
        LEFT, RIGHT, **FAST | {"preset": "census"}, settings={"cost.window": "9x3"}, stages="cost", cache_dir=tmp_path
    )
    np.testing.assert_array_equal(
        run.entries["cost"]["volume"], stereoline.inspect(dense).entries["cost"]["volume"][::2, ::2]
    )
    assert run.disparity("cost").shape == run.disparity("sgm").shape == LEFT.shape
    np.testing.assert_array_equal(run.map("sgm", "label") - 2.0, run.disparity("sgm"))
    for x, y in ((81, 47), (0, 0), (158, 94)):
        slices = run.slices(x, y)
        totals = sum(costs for line in slices for costs in line.path_costs.values())
        np.testing.assert_array_equal(totals, run.curves(x, y)["sgm"])
        assert all(path[line.at] == run.disparity("sgm")[y, x] for line in slices for path in line.paths.values())


@pytest.mark.parametrize(
    "settings",
    [{"penalty.method": method} for method in ("dynamic", "contrast", "sgm-net-signed", "pairwise-cnn")]
    + [{"cost.aggregations": 1}, {"sgm.aggregations": 1}],
    ids=str,
)
def test_refuses_what_needs_every_pixel(settings):
    with pytest.raises(StereolineError, match="needs a cost for every pixel"):
        Matcher("fast", settings=settings)


def test_a_search_for_its_penalties_writes_a_file_that_is_still_fast(tmp_path):
    folder = write_dataset(tmp_path / "pairs", 2)
    found = stereoline.train("fixed", folder, tmp_path, preset="fast", steps=3, cache_dir=tmp_path / "cache")
    methods = [step.method for step in match(LEFT, RIGHT, config=found.path).steps]
    assert methods == ["auto", "grid-census", "fixed", "sgm", "standard"]
