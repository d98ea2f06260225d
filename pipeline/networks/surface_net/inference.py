"""SurfaceNet in the kernels, without torch."""

import functools
from typing import Any

import numpy as np

from stereoline.kernels.convolution import Convolution
from stereoline.kernels.cpu.convolution import convolve
from stereoline.kernels.cpu.evidence import gather_evidence
from stereoline.kernels.cpu.surfaces import fit_planes
from stereoline.kernels.surfaces import Opinions
from stereoline.kernels.types import Maps
from stereoline.kernels.workspace import Workspace
from stereoline.networks.architectures import SurfaceNetShape
from stereoline.networks.surface_net.layout import AXES, advise, layers_of
from stereoline.networks.weights import Weights


@functools.lru_cache(8)
def _convolutions(weights: Weights, shape: SurfaceNetShape) -> dict[str, tuple[Convolution, str]]:
    layers, shapes, convolutions = layers_of(shape), dict[str, tuple[int, ...]](), {}
    for name, (inputs, outputs, size, *_) in layers.items():
        shapes |= {f"{name}.weight": (outputs, inputs, size, size), f"{name}.bias": (outputs,)}
    weights.require_shapes(shapes)
    for name, layer in layers.items():
        taps, biases = weights.tensors[f"{name}.weight"], weights.tensors[f"{name}.bias"]
        floor = -np.inf if layer.is_last else 0
        convolutions[name] = Convolution.of(taps, biases, layer.scale, layer.size // 2, floor), layer.buffer
    return convolutions


def fitted_surfaces(workspace: Workspace, weights: Weights, opinions: Opinions, blanked: int) -> Maps:
    """Each pass sees how well the last one's disparities match."""
    shape, maps, memory = weights.architecture, opinions.fine, None
    assert isinstance(shape, SurfaceNetShape)
    convolutions = _convolutions(weights, shape)

    def apply(name: str, features: Any, addend: Any) -> Any:
        return workspace.run(convolve, name, convolutions[name][0], features, addend, convolutions[name][1])

    for left in reversed(range(shape.passes)):
        advice, memory = advise(shape, apply, workspace.run(gather_evidence, opinions, maps.disparity), memory)
        maps = workspace.run(fit_planes, opinions, maps.disparity, advice, AXES, 0 if left else blanked)
    return maps
