"""The one kind of layer that the network is wired from."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from stereoline.networks.cnn_crf import GAIN
from stereoline.networks.running import convolved_safely

# Of several batches that train side by side, only one may update the statistics, or the result would not repeat.
KEEPS_STATISTICS = ContextVar("keeps_statistics", default=True)
_MOMENTUM = 0.02  # those of a few small crops are noisy


class Layer(nn.Module):
    """A convolution that keeps the size, but for its stride; then batch normalisation, a skip and a ReLU."""

    def __init__(
        self,
        axes: int,
        given: int,
        made: int,
        *,
        size: int = 3,
        stride: int = 1,
        dilation: int = 1,
        up: bool = False,
        norm: bool = True,
        relu: bool = True,
    ) -> None:
        super().__init__()
        self.stride, self.dilation, self.padding = stride, dilation, size // 2 * dilation
        self.up, self.relu, self.made = up, relu, made
        self.weight = nn.Parameter(torch.empty(*((given, made) if up else (made, given)), *[size] * axes))
        self.norm = (nn.BatchNorm2d if axes == 2 else nn.BatchNorm3d)(made, momentum=_MOMENTUM) if norm else None

    def kernel(self) -> Tensor:
        return self.weight

    def convolved(self, values: Tensor, kernel: Tensor, bias: Tensor | None = None, pads_rows: bool = True) -> Tensor:
        # With one channel, only the kernel can ask for the fast layout.
        kernel = kernel.to(memory_format=torch.channels_last if kernel.ndim == 4 else torch.channels_last_3d)
        if self.up:
            return functional.conv_transpose3d(values, kernel, bias, 2, 1, (int(pads_rows), 1, 1))
        convolve: Callable[..., Tensor] = functional.conv2d if kernel.ndim == 4 else functional.conv3d
        padding = self.padding * pads_rows, *[self.padding] * (kernel.ndim - 3)
        return convolve(values, kernel, bias, self.stride, padding, self.dilation)

    def finished(self, values: Tensor, skip: Tensor | None = None) -> Tensor:
        if self.norm is not None and self.training and not KEEPS_STATISTICS.get():
            values = functional.batch_norm(values, None, None, self.norm.weight, self.norm.bias, training=True)
        elif self.norm is not None:
            values = self.norm(values)
        values = values if skip is None else values + skip
        return values.relu_() if self.relu else values

    def forward(self, values: Tensor, skip: Tensor | None = None) -> Tensor:
        return self.finished(convolved_safely(partial(self.convolved, kernel=self.kernel()), values), skip)


class FirstLayer(Layer):
    """Its filters see less of brightness, beside which texture is faint and would be learned slowly."""

    def kernel(self) -> Tensor:
        return self.weight - (1 - 1 / GAIN) * self.weight.mean((2, 3), keepdim=True)
