"""A network's layer, as the kernels of both back ends take it."""

from typing import NamedTuple

import numpy as np

from stereoline.kernels.types import Array, Floats

CHANNEL_BLOCK = 16  # a convolution makes so many channels at a time

# Lavin and Gray's G for F(4, 3): a filter's polynomial at 0, 1, -1, 2, -2 and infinity, with the scales of the inverse.
_AT_POINTS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


class Convolution(NamedTuple):
    """A square one, on H x W x C floats. Its result is `max(sum, floor)`."""

    weights: Floats  # blocks x rows x columns x inputs x `CHANNEL_BLOCK`
    transformed: Floats  # blocks x 36 x inputs x `CHANNEL_BLOCK`, for Winograd's method; empty if that does not apply
    biases: Floats
    stride: int
    repeats: int  # each pixel of the result becomes a square with this side
    padding: int  # zeros on each side
    floor: np.float32

    @classmethod
    def of(cls, weights: Array, biases: Array, scale: float, padding: int, floor: float) -> Convolution:
        """From weights in torch's order: outputs x inputs x rows x columns. `scale` is 1/2, 1 or 2."""
        (_, inputs, size, _), stride = weights.shape, max(round(1 / scale), 1)
        blocks = np.array(
            weights.reshape(-1, CHANNEL_BLOCK, inputs, size, size).transpose(0, 3, 4, 2, 1), np.float32, order="C"
        )
        transformed = np.empty((0, 0, 0, 0), np.float32)
        if (size, scale, inputs % CHANNEL_BLOCK) == (3, 1, 0):
            taps = blocks.reshape(len(blocks), 9, inputs, CHANNEL_BLOCK).swapaxes(1, 2)
            transformed = np.array((np.kron(_AT_POINTS, _AT_POINTS) @ taps).swapaxes(1, 2), np.float32, order="C")
        return cls(
            blocks, transformed, biases.astype(np.float32), stride, max(int(scale), 1), padding, np.float32(floor)
        )

    def shape_from(self, image: Floats) -> tuple[int, ...]:
        spare = 2 * self.padding - self.weights.shape[1]
        return *(((side + spare) // self.stride + 1) * self.repeats for side in image.shape[:2]), len(self.biases)
