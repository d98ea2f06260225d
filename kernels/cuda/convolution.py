"""A network's layer: a thread makes one block of channels for one pixel."""

from typing import Any

import numpy as np
from numba import cuda

from stereoline.kernels.convolution import CHANNEL_BLOCK, Convolution
from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import kernel
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.types import Pointer

Shape = tuple[int, int, int]


@kernel
def _convolve(
    layer: Convolution, size: int, image: Pointer, given: Shape, addend: Pointer, adds: bool, out: Pointer, made: Shape
) -> None:
    pixel, first = thread_index(), cuda.blockIdx.y * CHANNEL_BLOCK
    sums = ptx.registers(CHANNEL_BLOCK, np.float32(0))
    if pixel >= made[0] * made[1]:
        return
    y, x = place(pixel, made[1])
    top, left = y // layer.repeats * layer.stride - layer.padding, x // layer.repeats * layer.stride - layer.padding
    for i in range(CHANNEL_BLOCK):
        sums[i] = layer.biases[first + i]
    for row in range(max(top, 0), min(top + size, given[0])):
        for column in range(max(left, 0), min(left + size, given[1])):
            tap = (cuda.blockIdx.y * size + row - top) * size + column - left
            for channel in range(given[2]):
                value = image[(row * given[1] + column) * given[2] + channel]
                factors = ptx.at(layer.weights, (tap * given[2] + channel) * CHANNEL_BLOCK)
                for i in range(CHANNEL_BLOCK):
                    sums[i] = ptx.fused_multiply_add(value, factors[i], sums[i])
    for i in range(CHANNEL_BLOCK):
        cell = np.int64(pixel) * made[2] + first + i
        out[cell] = max(sums[i], layer.floor) + (addend[cell] if adds else np.float32(0))


def convolve(workspace: CudaWorkspace, name: str, layer: Convolution, image: Any, addend: Any, buffer: str) -> Any:
    shape = layer.shape_from(image) if addend is None else addend.shape
    image, out = workspace.on_card("convolved", image), workspace.array(buffer, shape, np.float32)
    weights, biases = (workspace.table(f"{name} {part}", getattr(layer, part)) for part in ("weights", "biases"))
    held = layer._replace(weights=weights, transformed=weights, biases=biases)  # a card sums directly
    added = out if addend is None else workspace.on_card("addend", addend)
    arguments = held, layer.weights.shape[1], image, image.shape, added, addend is not None, out, shape
    workspace.launch(_convolve, shape[0] * shape[1], *arguments, layers=len(layer.weights))
    return out
