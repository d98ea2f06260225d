"""The network for inference: each layer is one convolution with a bias, in bands of rows that stay in the cache."""

import copy
import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stereoline.networks.running import inferring, map_pieces, new_tensor, spans
from stereoline.networks.swnet.entry import Entry, convolved_concatenation, terms_of_cells
from stereoline.networks.swnet.layers import Layer
from stereoline.networks.swnet.network import SwNet

_BAND_VALUES = 1 << 21
_FEWEST_VALUES = 20481  # with fewer channels x rows x columns, torch takes a convolution that is 3 to 20 times slower

# Winograd's F(4, 3): four rows of output from six products, where the plain way takes twelve.
_OF_KERNEL = ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 24))  # in 24ths
_OF_INPUT = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_OF_OUTPUT = ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1))
_WINOGRAD_CHANNELS = 16  # with fewer, the transforms cost more than they save


def _rows(values: Tensor, start: int, stop: int) -> Tensor:
    """With zeros beyond the edges."""
    height = values.shape[2]
    if start >= 0 and stop <= height:
        return values[:, :, start:stop]
    part = values.new_zeros(1, stop - start, *values.shape[3:], values.shape[1]).movedim(-1, 1)
    first, last = min(max(start, 0), height), min(stop, height)
    part[:, :, first - start : last - start] = values[:, :, first:last]
    return part


def _flat_rows(values: Tensor) -> Tensor:
    return values[0].movedim(0, -1).flatten(1)


class _Folded(nn.Module):
    """For a batch of one."""

    def __init__(self, layer: Layer, threads: int) -> None:
        super().__init__()
        self.layer, self.threads, self.kernel = layer, threads, layer.kernel().detach()
        self.bias = self.kernel.new_zeros(layer.made)
        if (norm := layer.norm) is not None:
            assert norm.running_mean is not None and norm.running_var is not None
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            self.kernel = (self.kernel.movedim(int(layer.up), -1) * gain).movedim(-1, int(layer.up))
            self.bias = norm.bias - norm.running_mean * gain

    def _assembled(self, sides: list[int], bands: list[slice], fill: Callable[[slice, Tensor], object]) -> Tensor:
        device = self.kernel.device
        out = new_tensor((1, *sides, self.layer.made), np.float32, device).movedim(-1, 1)

        @inferring(device)
        def finish(rows: slice) -> None:
            fill(rows, out[:, :, rows])
            if self.layer.relu:
                out[:, :, rows].relu_()

        map_pieces(finish, bands, self.threads, device)
        return out

    def _input_of(self, values: Tensor, rows: slice) -> Tensor:
        stride, padding = self.layer.stride, self.layer.padding
        return _rows(values, rows.start * stride - padding, (rows.stop - 1) * stride + padding + 1)

    def _bands(self, values: Tensor, height: int) -> list[slice]:
        least = max(2 * _FEWEST_VALUES // (values.shape[1] * values.shape[3]) + 2, 4)
        most = max(_BAND_VALUES // values[:, :, 0].numel(), least) * (2 if self.layer.up else 1)
        return spans(height, most, values.device)

    def _convolved(self, values: Tensor, rows: slice) -> Tensor:
        if not self.layer.up:
            return self.layer.convolved(self._input_of(values, rows), self.kernel, self.bias, pads_rows=False)
        part = _rows(values, rows.start // 2, rows.stop // 2 + 1)
        made = self.layer.convolved(part, self.kernel, self.bias, pads_rows=False)
        return made.narrow(2, rows.start % 2, rows.stop - rows.start)

    def _fill(self, values: Tensor, skip: Tensor | None, rows: slice, out: Tensor) -> None:
        made = self._convolved(values, rows)
        if skip is None:
            out.copy_(made)
        else:
            torch.add(made, skip[:, :, rows], out=out)

    def forward(self, values: Tensor, skip: Tensor | None = None) -> Tensor:
        sides = [2 * side if self.layer.up else -(-side // self.layer.stride) for side in values.shape[2:]]
        return self._assembled(sides, self._bands(values, sides[0]), functools.partial(self._fill, values, skip))


class _FoldedWinograd(_Folded):
    def __init__(self, layer: Layer, threads: int) -> None:
        super().__init__(layer, threads)
        of_kernel, self.of_input, self.of_output = map(self.kernel.new_tensor, (_OF_KERNEL, _OF_INPUT, _OF_OUTPUT))
        kernels = torch.einsum("ty,oiyxd->toixd", of_kernel / 24, self.kernel)
        self.kernels = [kernel.contiguous(memory_format=torch.channels_last) for kernel in kernels]

    def _bands(self, values: Tensor, height: int) -> list[slice]:
        return [slice(top, min(top + 4, height)) for top in range(0, height, 4)]

    def _fill(self, values: Tensor, skip: Tensor | None, rows: slice, out: Tensor) -> None:
        mixed = self.of_input @ _flat_rows(_rows(values, rows.start - 1, rows.start + 5))
        for index, (row, kernel) in enumerate(zip(mixed, self.kernels, strict=True)):
            plane = row.view(1, *values.shape[3:], -1).movedim(-1, 1)
            plane.copy_(functional.conv2d(plane, kernel, self.bias if index == 1 else None, padding=1))
        of_output = self.of_output[: out.shape[2]]
        if skip is None:
            torch.mm(of_output, mixed, out=_flat_rows(out))
        else:
            torch.addmm(_flat_rows(skip[:, :, rows]), of_output, mixed, out=_flat_rows(out))


class _FoldedHead(_Folded):
    """One channel of output would leave most of a vector idle, so the kernel's three rows become three."""

    def _convolved(self, values: Tensor, rows: slice) -> Tensor:
        planes = self._input_of(values, rows)[0].transpose(0, 1)
        made = functional.conv2d(planes, self.kernel[0].transpose(0, 1), padding=1)
        return (made[:-2, 0] + made[1:-1, 1] + made[2:, 2])[None, None]


class _FoldedEntry(_Folded):
    def forward(self, left: Tensor, right: Tensor, shifts: range) -> Tensor:  # type: ignore[override]
        stride = self.layer.stride
        terms = terms_of_cells((left.shape[3], right.shape[3]), shifts, stride).to(left.device)

        def fill(rows: slice, out: Tensor) -> None:
            made = convolved_concatenation(
                self._input_of(left, rows), self._input_of(right, rows), self.kernel, terms, stride
            )
            torch.add(made, self.bias[:, None, None, None], out=out)

        height = left.shape[2] // stride
        return self._assembled([height, *terms.shape[:2]], spans(height, 4, left.device), fill)


def _kind_for(layer: Layer) -> type[_Folded]:
    if isinstance(layer, Entry):
        return _FoldedEntry
    if layer.weight.ndim < 5 or layer.up or layer.stride > 1 or layer.weight.is_cuda:
        return _Folded
    return _FoldedHead if layer.made == 1 else _FoldedWinograd if layer.made >= _WINOGRAD_CHANNELS else _Folded


@functools.lru_cache(4)
def folded(network: SwNet, threads: int) -> SwNet:
    """The same wiring, with other layers."""
    with inferring(network.entry.weight.device):
        lean = copy.deepcopy(network)
        for parent in list(lean.modules()):
            for name, child in parent.named_children():
                if isinstance(child, Layer):
                    setattr(parent, name, _kind_for(child)(child, threads))
    return lean.eval()
