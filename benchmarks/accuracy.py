"""Five error rates beside OpenCV's, what the confidence is worth, and how well the range is estimated."""

import argparse
import collections
import statistics
from functools import partial
from pathlib import Path

import numpy as np

import stereoline
from stereoline.data.datasets import find_scenes
from stereoline.data.scenes import ALL, ETH3D, KITTI_2012, MIDDLEBURY_2014, VISIBLE
from stereoline.evaluation.scoring import RULES, combine, score

from peers import grey_pair, opencv_disparity, print_heading, print_row

SETS = {
    "kitti2015": ["D1"],
    "kitti2012": ["bad-3"],
    "middeval3/MiddEval3/trainingQ": ["bad-2", "bad-0.5"],
    "eth3d": ["bad-1"],
}
PEER = "OpenCV HH4"
REPEATS_OF_OLDER_SCENES = ("ArtL", "Teddy")


def label_count(scene, truth):
    if scene.dataset == MIDDLEBURY_2014:
        return -(-(scene.disparity_range[1] + 1) // 16) * 16
    if scene.dataset == ETH3D:
        return 64
    return 256 if scene.dataset == KITTI_2012 and np.nanmax(truth) >= 127 else 128


def ours(settings, left, right, count, preset="census"):
    return stereoline.match(left, right, preset=preset, disparity_range=(0, count - 1), settings=settings)


METHODS = {
    PEER: partial(opencv_disparity, "HH4"),
    "OpenCV 3WAY": partial(opencv_disparity, "3WAY"),
    "OpenCV HH": partial(opencv_disparity, "HH"),
    "`fast`": partial(ours, {}, preset="fast"),
    "`balanced`": partial(ours, {}, preset="balanced"),
    "`accurate`": partial(ours, {}, preset="accurate"),
    "`census`": partial(ours, {}),
    "`census`, range estimated": lambda left, right, count: stereoline.match(left, right, preset="census"),
    "`census`, `sgm.paths=8`": partial(ours, {"sgm.paths": 8}),
    "`census`, `penalty.method=dynamic`": partial(ours, {"penalty.method": "dynamic"}),
    "`census`, `cost.method=zncc`": partial(ours, {"cost.method": "zncc"}),
    "`census`, `crf` for `sgm`": partial(ours, {"steps": ["rectify", "cost", "penalty", "crf", "refine"]}),
    "`mc-cnn`": partial(ours, {}, preset="mc-cnn"),
    "`sgm-net`": partial(ours, {}, preset="sgm-net"),
    "`cnn-crf`": partial(ours, {}, preset="cnn-crf"),
    "`swnet`": partial(ours, {}, preset="swnet"),
}


def errors_removed(result, truth, threshold):
    """With the least confident fifth of the pixels that have truth, in percent; ties fall at random."""
    known = ~np.isnan(truth)
    is_bad = ~(abs(result.disparity - truth) <= np.maximum(threshold.pixels, threshold.share * truth))[known]
    order = np.lexsort([np.random.default_rng(0).random(len(is_bad)), result.confidence[known]])
    return 100 * is_bad[order[: len(order) // 5]].sum() / max(is_bad.sum(), 1)


def measure(folder, figures, names):
    """For each method, its error rates; and the errors that its confidence removes, if it has one."""
    scores, removed = {name: [] for name in names}, collections.defaultdict(list)
    for scene in find_scenes(folder):
        rule = RULES[scene.dataset]._replace(fills_gaps=True, half_weight=frozenset())
        truth = scene.truth().get(VISIBLE)
        if truth is not None and scene.path.name not in REPEATS_OF_OLDER_SCENES:
            pair, count = grey_pair(scene), label_count(scene, truth)
            threshold = next(threshold for threshold in rule.thresholds if threshold.name == figures[0])
            for name in names:
                made = METHODS[name](*pair, count)
                if isinstance(made, stereoline.Result):
                    removed[name].append(errors_removed(made, truth, threshold))
                    made = made.disparity
                scores[name].append((scene.path.name, score(made, truth, rule)))
    rates = {name: [combine(scored, rule)[figure] for figure in figures] for name, scored in scores.items()}
    return rates, {name: statistics.fmean(shares) for name, shares in removed.items()}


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds kitti2015, kitti2012, middeval3 and eth3d")
    parser.add_argument("rows", nargs="*", help="only these, as named in the table")
    arguments = parser.parse_args()
    names = [name for name in METHODS if name == PEER or not arguments.rows or name.replace("`", "") in arguments.rows]
    by_set = [measure(arguments.data / folder, figures, names) for folder, figures in SETS.items()]
    rates = {name: np.concatenate([found[name] for found, _ in by_set]) for name in names}
    columns = "KITTI 2015 D1", "KITTI 2012 bad-3", "Middlebury bad-2", "Middlebury bad-0.5", "ETH3D bad-1"
    print_heading("", *columns, "Error ratio", "Errors in the least confident fifth, %")
    for name, row in rates.items():
        removed = f"{statistics.fmean(found[name] for _, found in by_set):.0f}" if name in by_set[0][1] else ""
        print_row(name, *row, statistics.geometric_mean(row / rates[PEER]), removed)
    if not arguments.rows:
        print_range_estimates(arguments.data)


if __name__ == "__main__":
    main()
