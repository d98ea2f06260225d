"""Seki and Pollefeys's SGM-Net: each pixel's penalties, from the 5 x 5 patch around it and its position."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stereoline.intensities import in_unit_range
from stereoline.kernels.types import Array, Bytes, Window
from stereoline.networks.architectures import PenaltyNetwork
from stereoline.networks.running import for_kernels, inferring, map_pieces, new_tensor, spans, with_margin

PATHS = 4

_SIDE, _CHANNELS, _HIDDEN = 5, 16, 128
GAIN = 16  # on the first layer, whose input is faint: it would learn that much more slowly than the others
_TILE_ROWS, _TILE_COLUMNS = 16, 320


class Guide(NamedTuple):
    """What the network sees of a part of the left image."""

    padded: Tensor
    rows: Tensor  # v / height
    columns: Tensor  # u / width

    @classmethod
    def of(cls, image: Array, void: Bytes, device: torch.device) -> Self:
        padded = np.pad(in_unit_range(image, void), _SIDE // 2, "edge")
        rows, columns = (np.arange(side, dtype=np.float32) / side for side in image.shape)
        return cls(*(torch.from_numpy(array).to(device) for array in (padded, rows, columns)))

    def crop(self, rows: slice, columns: slice) -> Guide:
        padded = with_margin(self.padded, rows, columns, _SIDE - 1)
        return Guide(padded, self.rows[rows], self.columns[columns])


class SgmNet(nn.Module):
    def __init__(self, architecture: PenaltyNetwork, signed: bool) -> None:
        super().__init__()
        self.position, self.signed = architecture.position, signed
        self.first, self.second = nn.Conv2d(1, _CHANNELS, 3), nn.Conv2d(_CHANNELS, _CHANNELS, 3)
        self.hidden = nn.Linear(_CHANNELS + 2 * self.position, _HIDDEN)
        self.output = nn.Linear(_HIDDEN, PATHS * (4 if signed else 2))

    def _matrices(self) -> tuple[Tensor, Tensor]:
        """The two convolutions of one patch. The first also takes off the patch's mean."""
        moved = [functional.pad(self.first.weight, (x, 2 - x, y, 2 - y)) for y in range(3) for x in range(3)]
        first = torch.cat(moved, 1).reshape(-1, _SIDE**2)
        return GAIN * (first - first.mean(1, keepdim=True)), self.second.weight.flatten(1)

    def forward(self, guide: Guide) -> Tensor:
        """4 x H x W x (P1+, P1-, P2+, P2-), as shares of the largest cost. In memory, each penalty is a plane."""
        height, width = len(guide.rows), len(guide.columns)
        patches = guide.padded.unfold(0, height, 1).unfold(1, width, 1).reshape(_SIDE**2, -1)
        (first, second), first_bias, second_bias = self._matrices(), self.first.bias, self.second.bias
        assert first_bias is not None and second_bias is not None
        # Without its centre a patch is small, so that low precision loses little of it.
        values = torch.addmm(first_bias.repeat_interleave(9)[:, None], first, patches - patches[_SIDE**2 // 2]).relu_()
        values = torch.addmm(second_bias[:, None], second, values).relu_()
        if self.position:
            places = torch.stack([guide.columns.repeat(height), guide.rows.repeat_interleave(width)])
            values = torch.cat([values, places.to(values.dtype)])
        values = torch.addmm(self.hidden.bias[:, None], self.hidden.weight, values).relu_()
        values = torch.addmm(self.output.bias[:, None], self.output.weight, values).float()
        # The paper's ELU + 1, moved so that usual penalties lie on its exponential part: P1 and P2 then learn alike.
        values = (8 * (functional.elu(values / 2 - 2) + 1)).reshape(PATHS, -1, height, width)
        return (values if self.signed else values.repeat_interleave(2, 1)).permute(0, 2, 3, 1)


def penalty_maps(
    network: SgmNet, image: Array, void: Bytes, largest_cost: float, threads: int, window: Window | None = None
) -> Any:
    """The maps of `PenaltyMaps`, where the network is, from an image on the host."""
    device = network.output.weight.device
    guide = Guide.of(image, void, device).crop(*window or (slice(0, side) for side in image.shape))
    height, width = len(guide.rows), len(guide.columns)
    maps = new_tensor((PATHS, 4, height, width), np.float32, device).permute(0, 2, 3, 1)

    @inferring(device)
    def fill(tile: tuple[slice, slice]) -> None:
        torch.mul(network(guide.crop(*tile)), largest_cost, out=maps[:, tile[0], tile[1]])

    rows, columns = spans(height, _TILE_ROWS, device), spans(width, _TILE_COLUMNS, device)
    map_pieces(fill, [(band, span) for band in rows for span in columns], threads, device)
    return for_kernels(maps)
