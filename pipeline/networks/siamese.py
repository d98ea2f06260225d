"""What the networks that make a cost have in common: one tower for both views, and a comparison of their features."""

from abc import abstractmethod

from torch import Tensor, nn

from stereoline.kernels.types import Array, Bytes, Floats


class Siamese(nn.Module):
    """Costs run from 0 to 1."""

    reach: int  # how many pixels a feature sees to each side

    @abstractmethod
    def prepared(self, image: Array, void: Bytes) -> Floats:
        """A view as the tower takes it, with a margin of `reach` pixels."""

    @abstractmethod
    def features(self, images: Tensor, is_right: bool) -> Tensor:
        """B x H x W x C, of prepared images or parts of them."""

    @abstractmethod
    def block_of_costs(
        self, left: Tensor, right: Tensor, missing: Tensor | None, scaling: tuple[float, float]
    ) -> Tensor:
        """H x W x D, times a factor and plus an addend. Label d compares left[:, x] with right[:, W - 1 - x + d].

        `missing` marks the cells at which either view has no pixel.
        """


def diagonals(products: Tensor) -> Tensor:
    """Of H x W x (W + D - 1) values, those at [y, x, W - 1 - x + d], as a view."""
    (height, width, span), (row, pixel, cell) = products.shape, products.stride()
    offset = int(products.storage_offset()) + (width - 1) * cell
    return products.as_strided((height, width, span - width + 1), (row, pixel - cell, cell), offset)
