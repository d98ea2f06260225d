"""The layers and their order, for torch and for the kernels alike: a small U-Net at half the image's size."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from stereoline.kernels.surfaces import ADVICE, EVIDENCE
from stereoline.networks.architectures import SurfaceNetShape

HALVING, KEEPING, DOUBLING = 0.5, 1, 2
AXES = (0, 1, 0, 1)  # along which the offers spread, in turn

_PASSES = "first", "later"


class Layer(NamedTuple):
    inputs: int
    outputs: int
    size: int
    scale: float
    buffer: str  # for its result; a level needs two
    is_last: bool = False  # and so has no ReLU


# Takes a layer's name, its input, and what to add to its result, or None.
Apply = Callable[[str, Any, Any], Any]


def _layers_of_pass(channels: tuple[int, ...]) -> Iterator[tuple[str, Layer]]:
    yield "entry", Layer(4 * EVIDENCE, channels[0], 1, KEEPING, "a0")
    for level, (fine, coarse) in enumerate(itertools.pairwise(channels)):
        yield f"halve{level}", Layer(fine, coarse, 3, HALVING, f"b{level + 1}")
        yield f"down{level}", Layer(coarse, coarse, 3, KEEPING, f"a{level + 1}")
        yield f"double{level}", Layer(coarse, fine, 1, DOUBLING, f"a{level}")
        yield f"up{level}", Layer(fine, fine, 3, KEEPING, f"b{level}")
    yield "advice", Layer(channels[0], 4 * ADVICE, 1, KEEPING, "a0", True)


def layers_of(shape: SurfaceNetShape) -> dict[str, Layer]:
    layers = {f"{turn}_{name}": layer for turn in _PASSES for name, layer in _layers_of_pass(shape.channels)}
    return layers | {"memory": Layer(shape.channels[0], shape.channels[0], 1, KEEPING, "a0")}


def advise(shape: SurfaceNetShape, apply: Apply, evidence: Any, memory: Any) -> tuple[Any, Any]:
    """One pass: the advice, and the memory for the next. The first has no memory, and weights of its own."""
    turn, levels, skips = _PASSES[memory is not None], range(len(shape.channels) - 1), []
    features = apply(f"{turn}_entry", evidence, None if memory is None else apply("memory", memory, None))
    for level in levels:
        skips.append(features)
        features = apply(f"{turn}_halve{level}", features, None)
        features = apply(f"{turn}_down{level}", features, features)
    for level in reversed(levels):
        features = apply(f"{turn}_double{level}", features, skips[level])
        features = apply(f"{turn}_up{level}", features, features)
    return apply(f"{turn}_advice", features, None), features
