"""Arrays in a card's memory."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.types import Array


class CardArray:
    """A contiguous array. A kernel gets it as a pointer to its first element; `np.asarray` fetches a copy."""

    __slots__ = ("_download", "address", "dtype", "owner", "shape")

    def __init__(
        self, address: int, shape: tuple[int, ...], dtype: DTypeLike, owner: Any, download: Callable[[int, Array], None]
    ) -> None:
        self.address, self.shape, self.dtype = address, shape, np.dtype(dtype)
        self.owner = owner  # keeps the memory alive
        self._download = download

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        fetched = np.empty(self.shape, self.dtype)
        self._download(self.address, fetched)
        return np.asarray(fetched, dtype)
