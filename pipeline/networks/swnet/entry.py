"""The first 3D layer, whose input is the concatenation of the two views' features at each shift."""

import torch
from torch import Tensor
from torch.nn import functional

from stereoline.networks.swnet.layers import Layer

_TAPS = 9  # of a kernel, along the columns and the planes


def concatenation(left: Tensor, right: Tensor, shifts: range) -> Tensor:
    """B x 2C x H x W x D: at [x, k], left[x] and right[x - shifts[k]]; or zeros, where there is no such column."""
    batch, channels, height, width = left.shape
    volume = left.new_zeros(batch, height, width, len(shifts), 2 * channels).permute(0, 4, 1, 2, 3)
    for plane, shift in enumerate(shifts):
        start, stop = max(shift, 0), min(right.shape[3] + shift, width)
        if start < stop:
            volume[:, :channels, :, start:stop, plane] = left[..., start:stop]
            volume[:, channels:, :, start:stop, plane] = right[..., start - shift : stop - shift]
    return volume


def terms_of_cells(widths: tuple[int, int], shifts: range, stride: int) -> Tensor:
    """W x D x 18: for each cell of the output, the rows of `convolved_concatenation`'s table that add up to it."""
    steps = torch.arange(-1, 2)
    x = torch.arange(0, widths[0], stride)[:, None, None, None] + steps[:, None]
    plane = torch.arange(0, len(shifts), stride)[:, None, None] + steps
    partner, tap = x - plane - shifts[0], torch.arange(_TAPS).view(3, 3)
    exists = (x >= 0) & (x < widths[0]) & (plane >= 0) & (plane < len(shifts)) & (partner >= 0) & (partner < widths[1])
    rows = (torch.where(exists, column * _TAPS + tap, _TAPS * sum(widths)) for column in (x, widths[0] + partner))
    return torch.cat([part.flatten(2) for part in rows], 2)


def convolved_concatenation(left: Tensor, right: Tensor, kernel: Tensor, terms: Tensor, stride: int) -> Tensor:
    """Without building the concatenation. The rows are not padded.

    Each tap of the kernel meets each column of features once, not once for each plane. A cell adds up 18 products.
    """
    products = [
        functional.conv2d(view, half.permute(3, 4, 0, 1, 2).flatten(0, 2)[..., None], stride=(stride, 1))
        for view, half in zip((left, right), kernel.chunk(2, 1), strict=True)
    ]
    parts = [
        torch.unflatten(part, 1, (_TAPS, -1)).permute(4, 1, 0, 3, 2) for part in products
    ]  # x, tap, batch, y, channel
    table = torch.cat([*parts, torch.zeros_like(parts[0][:1])]).flatten(0, 1).float()
    cells = functional.embedding_bag(terms.flatten(0, 1), table.flatten(1), mode="sum")
    return cells.view(*terms.shape[:2], *table.shape[1:]).permute(2, 4, 3, 0, 1)


class Entry(Layer):
    def forward(self, left: Tensor, right: Tensor, shifts: range) -> Tensor:  # type: ignore[override]
        terms = terms_of_cells((left.shape[3], right.shape[3]), shifts, self.stride).to(left.device)
        left, right = (functional.pad(view, (0, 0, 1, 1)) for view in (left, right))
        values = convolved_concatenation(left, right, self.kernel(), terms, self.stride)
        return self.finished(values.contiguous(memory_format=torch.channels_last_3d))

    def plainly(self, left: Tensor, right: Tensor, shifts: range) -> Tensor:
        """As the paper has it."""
        return super().forward(concatenation(left, right, shifts))
