"""The hybrid CNN-CRF's four training steps on KITTI, unrefined; or Dual MM's memory and energies beside SGM's."""

import argparse
import statistics
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import torch
from experiments import Experiment

import stereoline
from stereoline.data.datasets import find_scenes
from stereoline.data.scenes import VISIBLE
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.stages.cost import Census, whole_volume
from stereoline.stages.crf import DualMm
from stereoline.stages.edge_weights import Contrast
from stereoline.stages.method import Job, Pair
from stereoline.stages.sgm import Sgm
from stereoline.training.examples import load_example
from stereoline.training.structured_svm import Crf

from peers import grey_pair, kitti_scene, opencv_disparity, print_heading, print_row

UNREFINED = {"steps": ["rectify", "cost", "penalty", "crf"]}
UNARY_STEPS, TRIALS, JOINT_STEPS = 1000, 24, 400
PAIRS_OF_A_SET = 5


def print_ladder(data, folder):
    experiment = Experiment(folder, data / "kitti2012", data / "kitti2015", (0, 127), "D1")
    peer = experiment.error_of(partial(opencv_disparity, "HH4", count=128), grey=True)
    print_heading("Model", "D1", "Of HH4's")
    print_row("OpenCV HH4", peer, 1.0)

    def print_step(name, facts, **choices):
        error = experiment.error(**choices or {"config": facts["file"]})
        print_row(name, error, error / peer)
        return facts["file"]

    facts = experiment.train("unary", "unary-cnn", {}, steps=UNARY_STEPS)
    cost = {"cost.method": "unary-cnn", "cost.weights": facts["file"]}
    print_step("CNN", facts, settings=cost | {"steps": ["rectify", "cost"]})
    file = searched = print_step("+CRF", experiment.train("contrast", "contrast", cost | UNREFINED, steps=TRIALS))
    for name, method in (("+Joint", "joint"), ("+PW", "pairwise-cnn")):
        file = print_step(name, experiment.train(method, method, {}, config=file, steps=JOINT_STEPS))
    deeper = experiment.train("deeper", "unary-cnn", {"network": {"layers": 7, "channels": 48}}, steps=UNARY_STEPS)
    cost = {"cost.weights": deeper["file"]}
    facts = experiment.train("deeper pairwise-cnn", "pairwise-cnn", cost, config=searched, steps=JOINT_STEPS)
    print_step("7 layers of 48 channels, +PW", facts)
    cost = {"cost.method": "mc-cnn-fast", "cost.weights": experiment.mc_cnn()["file"]}
    cost["train.gigabytes"] = 0.25  # as many pairs as the Unary-CNN's floats make
    print_step(
        "MC-CNN fast + CRF", experiment.train("mc-cnn-fast contrast", "contrast", cost | UNREFINED, steps=TRIALS)
    )


def print_memory(data):
    pair = grey_pair(kitti_scene(data))
    print_heading("Cost", "Peak, in float volumes")
    for cost in ("census", "zncc", "mc-cnn-fast", "unary-cnn"):
        options = {"preset": "census", "stages": "crf", "disparity_range": (0, 127), "settings": {"cost.method": cost}}
        stereoline.Matcher(**options)(*(view[:9] for view in pair))  # so that no import or compiling counts
        tracemalloc.start()
        stereoline.Matcher(**options)(*pair)
        print_row(cost, tracemalloc.get_traced_memory()[1] / (pair[0].size * 128 * 4))
        tracemalloc.stop()


def energies(pair: Pair):
    """Dual MM's and SGM's, over the lower bound."""
    workspace, methods = CpuWorkspace(), {"cost": Census()}
    methods["penalty"] = Contrast().fitted_to(methods)
    job = Job(pair, workspace, {name: step.run(Job(pair, workspace, {}), None) for name, step in methods.items()})
    costs, edges = whole_volume(workspace, job.inputs["cost"](workspace, np.uint8), np.uint8), job.inputs["penalty"]
    crf = Crf(torch.from_numpy(costs), torch.from_numpy(edges.weights).double(), torch.tensor(edges[1:]))
    found = [solver.fitted_to(methods).solve(job, None) for solver in (DualMm(), Sgm())]
    labellings = (torch.from_numpy(made.winners.label.astype(np.int64)) for made in found)
    return [float(crf.energy(labels, labels, labels >= 0)) / found[0].iterations[-1].bound for labels in labellings]


def print_energies(data):
    print_heading("Set", "Pairs", "Dual MM", "SGM", "Dual MM is lower on")
    for name in ("kitti2015", "kitti2012", "middeval3/MiddEval3/trainingQ", "eth3d"):
        scenes = [scene for scene in find_scenes(data / name) if VISIBLE in scene.truth()][:PAIRS_OF_A_SET]
        results = [energies(load_example(scene, range(0)).pair) for scene in scenes]
        means = map(statistics.fmean, zip(*results, strict=True))
        print_row(name, len(results), *means, sum(ours < sgm for ours, sgm in results))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds kitti2015, kitti2012, middeval3 and eth3d")
    parser.add_argument("--ladder", action="store_true", help="train and score the four steps")
    parser.add_argument("--work", type=Path, default=Path("out/experiments"), help="a run resumes from what is there")
    arguments = parser.parse_args()
    if arguments.ladder:
        return print_ladder(arguments.data, arguments.work / "kitti")
    print_memory(arguments.data)
    print()
    print_energies(arguments.data)


if __name__ == "__main__":
    main()
