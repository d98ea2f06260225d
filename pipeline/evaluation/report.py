"""Scores of many scenes, gathered by dataset and region."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stereoline.data.scenes import Scene
from stereoline.errors import StereolineError
from stereoline.evaluation.scoring import RULES, Score, combine, score
from stereoline.kernels.types import Floats

FORMAT_VERSION = 1


def _scores(scene: Scene, disparity: Floats) -> dict[str, Score]:
    try:
        return {region: score(disparity, truth, RULES[scene.dataset]) for region, truth in scene.truth().items()}
    except StereolineError as error:
        raise StereolineError(f"{scene.path.name}: {error}") from None


def evaluate(results: Iterable[tuple[Scene, Floats]], root: Path) -> dict[str, Any]:
    """The report, ready for JSON. Scenes are named by their path below `root`."""
    by_dataset: dict[str, dict[Path, dict[str, Score]]] = {}
    for scene, disparity in results:
        by_dataset.setdefault(scene.dataset, {})[scene.path] = _scores(scene, disparity)
    datasets = {}
    for dataset, scenes in by_dataset.items():
        rule = RULES[dataset]
        regions = dict.fromkeys(region for scores in scenes.values() for region in scores)
        totals = {}
        for region in regions:
            scored = [(path.name, scores[region]) for path, scores in scenes.items() if region in scores]
            totals[region] = {"scenes": len(scored), **combine(scored, rule)}
        names = (Path(os.path.relpath(path, root)).as_posix() for path in scenes)
        named = {path.name if name == "." else name: scenes[path] for name, path in zip(names, scenes, strict=True)}
        datasets[dataset] = {"rule": rule.description, "totals": totals, "scenes": named}
    return {"format": FORMAT_VERSION, "datasets": datasets}
