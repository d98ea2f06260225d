"""Learned penalties against the best hand-set ones, unrefined: on KITTI, or the ablation on synthetic scenes."""

import argparse
from pathlib import Path

from experiments import Experiment

from peers import print_heading, print_row

UNREFINED = {"steps": ["rectify", "cost", "penalty", "sgm"], "sgm.form": "float32"}
ZNCC, MC_CNN = {"ZNCC": {"cost.method": "zncc"}}, {"cost.method": "mc-cnn-fast"}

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
ON_SYNTHETIC = {"Signed, `invariance` 1": ("sgm-net-signed", {"train.invariance": 1, "train.softness": 0.2})}
STEPS, SYNTHETIC_STEPS, ABLATION_STEPS = 1200, 600, 200


class Comparison(Experiment):
    def trial(self, name, cost, method, settings, steps):
        name = f"{cost['cost.method']} {name}"
        if method in ("fixed", "dynamic"):
            facts = self.train(name, method, cost | UNREFINED)
            return facts | {"error": self.error(config=facts["file"])}
        facts = self.train(name, method, cost | settings, steps=steps)
        learned = {"penalty.method": method, "penalty.weights": facts["file"]}
        return facts | {"error": self.error(settings=cost | UNREFINED | learned)}

    def print_table(self, rows, costs, steps):
        """Each error comes with its change from the better of the hand-set ones."""
        print_heading("Penalties", *(cell for name in costs for cell in (name, "")))
        results = {}
        for name, (method, settings) in (HAND_SET | rows).items():
            results[name] = [self.trial(name, cost, method, settings, steps) for cost in costs.values()]
            cells = []
            for column, result in enumerate(results[name]):
                best = None if name in HAND_SET else min(results[other][column]["error"] for other in HAND_SET)
                cells += [result["error"], f"{100 * (result['error'] / best - 1):+.0f} %" if best else ""]
            print_row(name, *cells)
        print()
        return results


def on_kitti(data, folder):
    experiment = Comparison(folder, data / "kitti2012", data / "kitti2015", (0, 127), "D1")
    network = experiment.mc_cnn()
    results = experiment.print_table(
        ON_KITTI, ZNCC | {"MC-CNN fast": MC_CNN | {"cost.weights": network["file"]}}, STEPS
    )
    print(f"MC-CNN fast: {network['minutes']:.1f} minutes")
    for name in ON_KITTI:
        print(f"{name}:", "; ".join(f"{r['minutes']:.1f} minutes, {r['waiting']:.1%} waiting" for r in results[name]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kitti", type=Path, metavar="DATA", help="holds kitti2012 and kitti2015; else the ablation")
    parser.add_argument("--work", type=Path, default=Path("out/experiments"), help="a run resumes from what is there")
    arguments = parser.parse_args()
    if arguments.kitti:
        return on_kitti(arguments.kitti, arguments.work / "kitti")
    sets = "synthetic:60:100000", Path("synthetic:60:1000000")  # the shipped network has seen neither
    experiment = Comparison(arguments.work / "synthetic", *sets, (0, 95), "bad-3")
    experiment.print_table(ON_SYNTHETIC, ZNCC | {"MC-CNN fast": MC_CNN}, SYNTHETIC_STEPS)
    experiment.print_table(ABLATION, ZNCC, ABLATION_STEPS)


if __name__ == "__main__":
    main()
