import json
import shutil
from pathlib import Path

import pytest

from stereoline.data.maps import FORMATS

from scenes import box_scene

TRUTH = box_scene()[2]


def write_map(name, values):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(FORMATS[name[-3:]].encode(values))


@pytest.fixture(autouse=True)
def dataset(command):
    write_map("set/[b]Box/disp0GT.pfm", TRUTH)
    shutil.copy("left.png", "set/[b]Box/im0.png")
    shutil.copy("right.png", "set/[b]Box/im1.png")


def test_runs_a_preset_and_gives_a_table_and_json(command):
    status, table, _ = command("eval set --preset census --per-scene --json scores.json")
    figures = json.loads(Path("scores.json").read_text())["datasets"]["Middlebury 2014"]["scenes"]["[b]Box"]["all"]
    assert status == 0 and 0 < figures["bad-2"] < 4
    assert "[b]Box" in table and f"{figures['bad-2']:.2f}" in table and "off by over n px" in table


@pytest.mark.parametrize(
    "name",
    [
        "image_results/[b]Box.png",
        "maps/[b]Box/disp0.pfm",
        "maps/Q/[b]Box/disp0SGM.pfm",
        "maps/[b]Box/disparity.npy",
        "set/[b]Box/disp0X.pfm",
    ],
)
def test_scores_existing_maps(command, name):
    write_map(name, TRUTH + 1.5)
    report = json.loads(command(f"eval set --maps {name.split('/')[0]} --json -")[1])
    total = report["datasets"]["Middlebury 2014"]["totals"]["all"]
    assert (total["bad-1"], total["bad-2"], total["mean error"]) == (100, 0, 1.5)


def test_refuses_to_cycle_through_a_small_cache(command):
    for copy in "abc":
        shutil.copytree("set/[b]Box", f"set/{copy}")
    status, _, error = command("eval set --stages cost --cache-limit 1MB --disparity-range 0:19")
    assert status == 1 and "need about 1.5 MB" in error


def test_kitti_results_inside_the_dataset_and_its_truth_against_itself(command):
    for folder in ("image_2", "image_3", "disp_noc_0", "disp_0"):
        write_map(f"kitti/{folder}/000000_10.png", TRUTH + 4 * (folder == "disp_0"))
    for maps, expected in (("kitti", 100), ("kitti/disp_noc_0", 0)):
        report = json.loads(command(f"eval kitti --maps {maps} --json -")[1])
        assert report["datasets"]["KITTI 2015"]["totals"]["non-occluded"]["D1"] == expected


def test_bad_input(refused):
    write_map("small/[b]Box.pfm", TRUTH[1:])
    write_map("twice/[b]Box.pfm", TRUTH)
    write_map("twice/[b]Box.npy", TRUTH)
    refused("eval small", "no pairs with truth")
    refused("eval set --maps set", "no map for '[b]Box'")
    refused("eval set --maps small", "160 x 95")
    refused("eval set --maps twice", "keep one")
    refused("eval set --stages sgm --cache-limit 1kB", "raise the cache limit")
    refused("eval set --json left.png", "ends in .json")


@pytest.mark.parametrize(
    ("preset", "folder", "dataset", "figure", "bound"),
    [
        ("census", "kitti2015", "KITTI 2015", "D1", 6.4),
        ("census", "kitti2012", "KITTI 2012", "bad-3", 5.1),
        ("census", "middeval3/MiddEval3/trainingQ", "Middlebury 2014", "bad-2", 8.2),
        ("census", "eth3d", "ETH3D", "bad-1", 10.2),
        ("fast", "kitti2015", "KITTI 2015", "D1", 6.9),
        ("balanced", "eth3d", "ETH3D", "bad-1", 3.4),
    ],
)
def test_presets_stay_as_accurate_on_public_sets(command, data, preset, folder, dataset, figure, bound):
    Path("public").symlink_to(data / folder)
    report = json.loads(command(f"eval public --preset {preset} --json -")[1])
    assert report["datasets"][dataset]["totals"]["non-occluded"][figure] < bound
