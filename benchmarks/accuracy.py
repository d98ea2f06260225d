"""Five error rates on non-occluded pixels, beside OpenCV's, and how well the range is estimated."""

import statistics
from functools import partial

import numpy as np

import stereoline
from stereoline.data.datasets import find_scenes
from stereoline.data.scenes import ALL, ETH3D, KITTI_2012, MIDDLEBURY_2014, VISIBLE
from stereoline.evaluation.scoring import RULES, combine, score

from peers import data_folder, grey_pair, opencv_disparity, print_heading, print_row

SETS = {
    "kitti2015": ["D1"],
    "kitti2012": ["bad-3"],
    "middeval3/MiddEval3/trainingQ": ["bad-2", "bad-0.5"],
    "eth3d": ["bad-1"],
}
REPEATS_OF_OLDER_SCENES = ("ArtL", "Teddy")


def label_count(scene, truth):
    if scene.dataset == MIDDLEBURY_2014:
        return -(-(scene.disparity_range[1] + 1) // 16) * 16
    if scene.dataset == ETH3D:
        return 64
    return 256 if scene.dataset == KITTI_2012 and np.nanmax(truth) >= 127 else 128


def ours(settings, left, right, count, preset="census"):
    return stereoline.match(left, right, preset=preset, disparity_range=(0, count - 1), settings=settings).disparity


METHODS = {
    "OpenCV HH4": partial(opencv_disparity, "HH4"),
    "OpenCV 3WAY": partial(opencv_disparity, "3WAY"),
    "`census`": partial(ours, {}),
    "range estimated": lambda left, right, count: stereoline.match(left, right, preset="census").disparity,
    "`sgm.paths=8`": partial(ours, {"sgm.paths": 8}),
    "`penalty.method=dynamic`": partial(ours, {"penalty.method": "dynamic"}),
    "`cost.method=zncc`": partial(ours, {"cost.method": "zncc"}),
    "`crf` for `sgm`": partial(ours, {"steps": ["rectify", "cost", "penalty", "crf", "refine"]}),
    "`mc-cnn`": partial(ours, {}, preset="mc-cnn"),
    "`sgm-net`": partial(ours, {}, preset="sgm-net"),
    "`cnn-crf`": partial(ours, {}, preset="cnn-crf"),
    "`swnet`": partial(ours, {}, preset="swnet"),
}


def error_rates(folder, figures):
    scores = {name: [] for name in METHODS}
    for scene in find_scenes(folder):
        rule = RULES[scene.dataset]._replace(fills_gaps=True, half_weight=frozenset())
        truth = scene.truth().get(VISIBLE)
        if truth is not None and scene.path.name not in REPEATS_OF_OLDER_SCENES:
            pair, count = grey_pair(scene), label_count(scene, truth)
            for name, method in METHODS.items():
                scores[name].append((scene.path.name, score(method(*pair, count), truth, rule)))
    return {name: [combine(scored, rule)[figure] for figure in figures] for name, scored in scores.items()}


def print_range_estimates(data):
    coverages, widths, matcher = [], [], stereoline.Matcher(stages="rectify")
    for scene in find_scenes(data):
        truth = scene.truth()
        truth = truth.get(ALL, truth.get(VISIBLE))
        known = truth[~np.isnan(truth)]
        first, last = matcher(*scene.pair()).disparity_range
        coverages.append(np.mean((first <= known) & (known <= last)))
        widths.append((last - first) / np.ptp(known))
    print(
        f"\nEstimated range, {len(widths)} pairs: covers at least {min(coverages):.2%} of a pair's labelled pixels; "
        f"median {statistics.median(widths):.2f} times as wide as the true one, "
        f"under twice in {sum(w < 2 for w in widths)}"
    )


def main():
    data = data_folder(__doc__)
    by_set = [error_rates(data / folder, figures) for folder, figures in SETS.items()]
    rates = {name: np.concatenate([results[name] for results in by_set]) for name in METHODS}
    print_heading(
        "", "KITTI 2015 D1", "KITTI 2012 bad-3", "Middlebury bad-2", "Middlebury bad-0.5", "ETH3D bad-1", "Error ratio"
    )
    for name, row in rates.items():
        print_row(name, *row, statistics.geometric_mean(row / rates["OpenCV HH4"]))
    print_range_estimates(data)


if __name__ == "__main__":
    main()
