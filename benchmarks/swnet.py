"""SWNet: its speed at full width, the shipped weights on unseen synthetic scenes, or the ablation of its context."""

import argparse
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from experiments import Experiment
from speed import median_milliseconds

import stereoline
from stereoline.data.datasets import find_scenes
from stereoline.data.scenes import ALL, VISIBLE
from stereoline.networks.architectures import SwNetShape
from stereoline.networks.building import loaded_network, new_network, tensors_of
from stereoline.networks.weights import Weights

from peers import kitti_scene, print_heading, print_machine, print_row

RUNS, DISPARITIES = 11, range(192)
UNSEEN = Path("synthetic:40:500000")
ABLATION_STEPS, CONTEXTS = 600, ("aspp", "spp-average", "none")


def untrained(**shape):
    architecture = SwNetShape(**shape)
    return Weights("untrained", "swnet", architecture, None, tensors_of(new_network("swnet", architecture)), {})


def pipeline(weights, images):
    settings = {"cost.weights": weights, "hourglass.window": 0}
    matcher = stereoline.Matcher("swnet", disparity_range=(0, DISPARITIES[-1]), settings=settings, device="cpu")
    return partial(matcher, *images)


@torch.inference_mode()
def plain_pass(network, images):
    return network(*(network.prepared(image, np.zeros(image.shape[:2], np.uint8)) for image in images), DISPARITIES)


def contenders(images):
    return {
        "SWNet": pipeline(untrained(), images),
        "PSMNet, with the same optimisations": pipeline(untrained(backbone="resnet50"), images),
        "SWNet's plain forward pass": partial(plain_pass, loaded_network(untrained()).eval(), images),
    }


def peak_gigabytes(name, images):
    contenders(images)[name]()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def print_speed(data):
    images = [picture.pixels for picture in stereoline.inputs.read_pair(*kitti_scene(data).pair())]
    runs = contenders(images)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        peaks = list(pool.map(partial(peak_gigabytes, images=images), runs))
    times = median_milliseconds(RUNS, *runs.values())
    print_machine()
    print_heading("", "Seconds", "SWNet's share of that", "Peak GB")
    for name, taken, peak in zip(runs, times, peaks, strict=True):
        print_row(name, taken / 1e3, times[0] / taken, peak)


def unseen_scenes():
    return [(scene.pair(), scene.truth()) for scene in find_scenes(UNSEEN)]


def synthetic_errors(scenes, **options):
    """The mean error of all pixels and of the non-occluded ones, and the percentage of those off by over 1 px."""
    matcher = stereoline.Matcher(disparity_range=(0, 95), **options)
    errors = np.array([abs(matcher(*pair).disparity - truth[ALL]) for pair, truth in scenes])
    visible = errors[np.array([~np.isnan(truth[VISIBLE]) for _, truth in scenes])]
    return float(errors.mean()), float(visible.mean()), 100 * float((visible > 1).mean())


def print_shipped():
    scenes = unseen_scenes()
    print_heading("", "End-point error", "Non-occluded", "Non-occluded bad-1")
    print_row("`census`", *synthetic_errors(scenes, preset="census"))
    print_row("`swnet`", *synthetic_errors(scenes, preset="swnet"))
    raw = {"stages": "hourglass", "settings": {"hourglass.window": 0}}
    print_row("the paper's soft argmin, unrefined", *synthetic_errors(scenes, preset="swnet", **raw))


def print_ablation(data, folder):
    experiment, scenes = Experiment(folder, "synthetic:100", data / "kitti2015", (0, 127), "D1"), unseen_scenes()
    print_heading("`network.context`", "End-point error", "Non-occluded", "Non-occluded bad-1", "KITTI 2015 D1")
    for context in CONTEXTS:
        shape = {"network": {"context": context, "width": 0.25, "colour": False}}
        weights = experiment.train(context, "swnet", shape, steps=ABLATION_STEPS)["file"]
        raw = {"preset": "swnet", "stages": "hourglass", "settings": {"cost.weights": weights, "hourglass.window": 0}}
        print_row(f"`{context}`", *synthetic_errors(scenes, **raw), experiment.error(**raw))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["speed", "shipped", "ablation"])
    parser.add_argument("data", type=Path, help="holds kitti2015")
    parser.add_argument("--work", type=Path, default=Path("out/experiments"), help="a run resumes from what is there")
    arguments = parser.parse_args()
    if arguments.table == "speed":
        print_speed(arguments.data)
    elif arguments.table == "shipped":
        print_shipped()
    else:
        print_ablation(arguments.data, arguments.work / "swnet")


if __name__ == "__main__":
    main()
