"""Train on one set and score on another, in a folder from which a stopped run goes on."""

import json

import stereoline
from stereoline.data.datasets import find_scenes
from stereoline.data.scenes import VISIBLE
from stereoline.evaluation.scoring import RULES, combine, score

from peers import grey_pair

MC_CNN_STEPS = 1200


class Experiment:
    def __init__(self, folder, training, testing, disparity_range, figure):
        self.folder, self.training, self.figure = folder, training, figure
        self.options = {"disparity_range": disparity_range, "cache_dir": folder / "cache", "cache_limit": "20GB"}
        scenes = ((scene, scene.truth().get(VISIBLE), scene.pair()) for scene in find_scenes(testing))
        self.tests = [test for test in scenes if test[1] is not None]

    def train(self, name, method, settings, **options):
        """A finished training is not repeated."""
        record = self.folder / name / "record.json"
        if not record.exists():
            made = stereoline.train(
                method, self.training, f"{record.parent}/", settings=settings, overwrite=True, **self.options, **options
            )
            facts = {
                "file": made.path.name,
                "minutes": made.seconds / 60,
                "waiting": made.history.waiting / made.seconds,
            }
            record.write_text(json.dumps(facts))
        facts = json.loads(record.read_text())
        return facts | {"file": record.with_name(facts["file"])}

    def mc_cnn(self):
        return self.train("network", "mc-cnn-fast", {}, steps=MC_CNN_STEPS)

    def error_of(self, disparity_of, grey=False):
        rule = RULES[self.tests[0][0].dataset]._replace(fills_gaps=True)
        scores = [
            (scene.path.name, score(disparity_of(*(grey_pair(scene) if grey else pair)), truth, rule))
            for scene, truth, pair in self.tests
        ]
        return combine(scores, rule)[self.figure]

    def error(self, **choices):
        matcher = stereoline.Matcher(**{"preset": "census"} | self.options | choices)
        return self.error_of(lambda *pair: matcher(*pair).disparity)
