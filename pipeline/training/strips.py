"""Crops for the hybrid CNN-CRF: a part of the left view, with all of the right view that it can match."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from stereoline.data.scenes import Scene
from stereoline.kernels.types import Array, Floats
from stereoline.networks.cnn_crf import UnaryCnn
from stereoline.networks.cost_volume import partners
from stereoline.networks.running import with_margin
from stereoline.training.examples import Example, span_around
from stereoline.training.library import Library
from stereoline.training.patches import lightings


class Strip(NamedTuple):
    left: Tensor  # prepared, with the network's margin
    right: Tensor
    columns: Tensor  # of the right features, as `Siamese.block_of_costs` wants them
    missing: Tensor | None
    labels: Tensor  # H x W, not rounded; NaN where the truth is unknown, hidden or out of range
    guide: Tensor  # what the edge weights are made from

    def scores(self, network: UnaryCnn, low_precision: Any) -> Tensor:
        """H x W x D."""
        with low_precision:
            left, right = network.features(self.left[None], False)[0], network.features(self.right[None], True)[0]
        return network.scores(left, right.index_select(1, self.columns), self.missing)


class _Source(NamedTuple):
    example: Example
    views: list[Floats]
    guide: Array


class Strips:
    """`guide_of` gives H x W x anything for an example, perhaps with a margin."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        disparities: range,
        network: UnaryCnn,
        in_colour: bool,
        guide_of: Callable[[Example], Array],
    ) -> None:
        def prepare(example: Example) -> _Source:
            images = example.pair.images(network.architecture.colour)
            return _Source(
                example, list(map(network.prepared, images, example.pair.views[2:], strict=True)), guide_of(example)
            )

        self.library, self._network = Library(scenes, disparities, prepare, in_colour, 6 if in_colour else 3), network

    def draw(self, step: int, size: tuple[int, int], at_edges: bool, strength: float, rng: Generator) -> Strip:
        """`strength` scales the changes of brightness and contrast, which the guide does not get."""
        (example, views, guide), device = self.library.draw(step, rng), next(self._network.parameters()).device
        centre = example.draw_near_edge(rng, size[0] // 2) if at_edges else example.draw_pixel(rng)
        rows, block = map(span_around, centre, size, example.truth.shape, strict=True)
        disparities, voids = (
            example.pair.disparities,
            [torch.from_numpy(void[rows] != 0) for void in example.pair.views[2:]],
        )
        columns, missing = partners(block, disparities, voids, device)
        reached, crops = slice(int(columns[-1]), int(columns[0]) + 1), []
        for view, span, (gain, offset) in zip(views, (block, reached), lightings(strength, rng), strict=True):
            crops.append(with_margin(view, rows, span, 2 * self._network.reach).copy())
            light = crops[-1][..., : self._network.architecture.image_channels]
            light[:] = light * gain + offset
        labels = np.where(example.visible[rows, block], example.truth[rows, block] - disparities[0], np.nan)
        parts = (
            *crops,
            labels.clip(0, len(disparities) - 1),
            with_margin(guide, rows, block, len(guide) - len(example.truth)),
        )
        left, right, truth, guide_part = (torch.tensor(part, device=device) for part in parts)
        return Strip(left, right, columns - reached.start, missing, truth, guide_part)
