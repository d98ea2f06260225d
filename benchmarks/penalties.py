"""Learned penalties against the best hand-set ones, unrefined: on KITTI, or the ablation on synthetic scenes."""

import argparse
import json
from pathlib import Path

import stereoline
from stereoline.data.datasets import find_scenes
from stereoline.data.scenes import VISIBLE
from stereoline.evaluation.scoring import RULES, combine, score

from peers import print_heading, print_row

UNREFINED = {"steps": ["rectify", "cost", "penalty", "sgm"], "sgm.form": "float32"}
ZNCC = {"cost.method": "zncc"}

PAPERS = {"train.decision": 0, "train.path": 0.1, "train.neighbour": 1}
NEIGHBOUR_ONLY, PATH_ONLY = PAPERS | {"train.path": 0}, PAPERS | {"train.neighbour": 0}

HAND_SET = {"Fixed": ("fixed", {}), "Dynamic": ("dynamic", {})}
ON_KITTI = {"Signed, both of the paper's losses": ("sgm-net-signed", PAPERS), "Signed": ("sgm-net-signed", {})}
ABLATION = {
    "Standard, neighbour loss": ("sgm-net", NEIGHBOUR_ONLY),
    "Standard, path loss": ("sgm-net", PATH_ONLY),
    "Standard, both": ("sgm-net", PAPERS),
    "Standard, both, no position": ("sgm-net", PAPERS | {"network.position": False}),
    "Signed, neighbour loss": ("sgm-net-signed", NEIGHBOUR_ONLY),
    "Signed, path loss": ("sgm-net-signed", PATH_ONLY),
    "Signed, both": ("sgm-net-signed", PAPERS),
    "Standard": ("sgm-net", {}),
    "Signed": ("sgm-net-signed", {}),
}
AS_SHIPPED = {"Signed, as shipped": ("sgm-net-signed", {"train.invariance": 1, "train.softness": 0.2})}
STEPS, ABLATION_STEPS = 1200, 300


class Experiment:
    def __init__(self, folder, training, testing, disparity_range, figure):
        self.folder, self.training, self.figure = folder, training, figure
        self.options = {"disparity_range": disparity_range, "cache_dir": folder / "cache", "cache_limit": "20GB"}
        scenes = ((scene, scene.truth().get(VISIBLE), scene.pair()) for scene in find_scenes(testing))
        self.tests = [test for test in scenes if test[1] is not None]

    def train(self, name, method, settings, **budget):
        """A finished training is not repeated."""
        record = self.folder / name / "record.json"
        if not record.exists():
            made = stereoline.train(
                method, self.training, f"{record.parent}/", settings=settings, overwrite=True, **self.options, **budget
            )
            facts = {
                "file": made.path.name,
                "minutes": made.seconds / 60,
                "waiting": made.history.waiting / made.seconds,
            }
            record.write_text(json.dumps(facts))
        facts = json.loads(record.read_text())
        return facts | {"file": record.with_name(facts["file"])}

    def error(self, **choices):
        matcher, rule = stereoline.Matcher(**self.options, **choices), RULES[self.tests[0][0].dataset]
        scores = [(scene.path.name, score(matcher(*pair).disparity, truth, rule)) for scene, truth, pair in self.tests]
        return combine(scores, rule)[self.figure]

    def trial(self, name, cost, method, settings, steps):
        name = f"{cost['cost.method']} {name}"
        if method in ("fixed", "dynamic"):
            facts = self.train(name, method, cost | UNREFINED)
            return facts | {"error": self.error(config=facts["file"])}
        facts = self.train(name, method, cost | settings, steps=steps)
        learned = {"penalty.method": method, "penalty.weights": facts["file"]}
        return facts | {"error": self.error(settings=cost | UNREFINED | learned)}

    def print_table(self, rows, mc_cnn, short=()):
        """Each error comes with its change from the better of the hand-set ones."""
        print_heading("Penalties", "ZNCC", "", "MC-CNN fast", "")
        costs, results = (ZNCC, {"cost.method": "mc-cnn-fast"} | mc_cnn), {}
        for name, (method, settings) in (HAND_SET | rows).items():
            steps = ABLATION_STEPS if name in short else STEPS
            results[name] = [self.trial(name, cost, method, settings, steps) for cost in costs]
            cells = []
            for column, result in enumerate(results[name]):
                best = None if name in HAND_SET else min(results[other][column]["error"] for other in HAND_SET)
                cells += [result["error"], f"{100 * (result['error'] / best - 1):+.0f} %" if best else ""]
            print_row(name, *cells)
        return results


def on_kitti(data, folder):
    experiment = Experiment(folder, data / "kitti2012", data / "kitti2015", (0, 127), "D1")
    network = experiment.train("network", "mc-cnn-fast", {}, steps=STEPS)
    results = experiment.print_table(ON_KITTI, {"cost.weights": network["file"]})
    print(f"\nMC-CNN fast: {network['minutes']:.1f} minutes")
    for name in ON_KITTI:
        print(f"{name}:", "; ".join(f"{r['minutes']:.1f} minutes, {r['waiting']:.1%} waiting" for r in results[name]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kitti", type=Path, metavar="DATA", help="holds kitti2012 and kitti2015; else the ablation")
    parser.add_argument("--work", type=Path, default=Path("out/penalties"), help="a run resumes from what is there")
    arguments = parser.parse_args()
    if arguments.kitti:
        return on_kitti(arguments.kitti, arguments.work / "kitti")
    sets = "synthetic:60:100000", Path("synthetic:60:1000000")  # the shipped network has seen neither
    Experiment(arguments.work / "synthetic", *sets, (0, 95), "bad-3").print_table(ABLATION | AS_SHIPPED, {}, ABLATION)


if __name__ == "__main__":
    main()
