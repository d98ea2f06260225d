"""ZNCC, as the correlation of windows. Each sum runs in the CPU's order, so that the two agree to the last bit."""

import math
from typing import Any

import numpy as np

from stereoline.kernels.cuda.compiling import inline, kernel
from stereoline.kernels.cuda.correlation import Features, correlation_costs
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import product
from stereoline.kernels.types import ZNCC_UNITS, Costs, CostSpec, Pointer, Views


@inline
def _value(image: Pointer, shape: tuple[int, int], y: int, x: int) -> Any:
    return np.float32(image[min(max(y, 0), shape[0] - 1) * shape[1] + min(max(x, 0), shape[1] - 1)])


@kernel
def _describe(image: Pointer, shape: tuple[int, int], size: tuple[int, int], less_mean: bool, out: Features) -> None:
    """If one window sums to zero, any constant may be taken from the other: its centre, which keeps it exact."""
    pixel, pixels = thread_index(), shape[0] * shape[1]
    if pixel >= pixels:
        return
    y, x = place(pixel, shape[1])
    top, left, centre = y - (size[1] >> 1), x - (size[0] >> 1), np.float32(image[pixel])
    total = squares = np.float32(0)
    for row in range(size[1]):
        for column in range(size[0]):
            total += _value(image, shape, top + row, left + column) - centre
    mean = total / np.float32(size[0] * size[1])
    for row in range(size[1]):
        for column in range(size[0]):
            offset = _value(image, shape, top + row, left + column) - centre
            squares += product(offset - mean, offset - mean)
            out.values[(row * size[0] + column) * pixels + pixel] = offset - mean if less_mean else offset
    out.inverse_norms[pixel] = np.float32(1) / np.float32(math.sqrt(squares)) if squares > 0 else np.float32(0)


def zncc_costs(workspace: CudaWorkspace, views: Views, disparities: range, size: tuple[int, int], dtype: type) -> Costs:
    views = workspace.views_on_card(views)
    height, width = shape = views.left.shape

    def describe(name: str, image: Any, void: Any) -> Features:
        features = Features(
            workspace.array(f"{name} windows", (math.prod(size), height, width), np.float32),
            workspace.array(f"{name} norms", shape, np.float32),
            void,
        )
        workspace.launch(_describe, height * width, image, shape, size, name == "left", features)
        return features

    left, right = describe("left", views.left, views.left_void), describe("right", views.right, views.right_void)
    return correlation_costs(workspace, left, right, CostSpec(height, width, disparities, ZNCC_UNITS), dtype)
