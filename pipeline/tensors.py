"""Torch tensors on a card, as inputs and results. Torch is imported by then, since the caller made one."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.workspace import Borrowed


def is_on_card(array: object) -> bool:
    return getattr(array, "is_cuda", False) is True


def _torch_type(dtype: DTypeLike) -> Any:
    import torch

    return getattr(torch, np.dtype(dtype).name)


def is_bytes(array: Any) -> bool:
    return bool(array.dtype == (_torch_type(np.uint8) if is_on_card(array) else np.uint8))


def converted(array: Any, dtype: DTypeLike) -> Any:
    """Of that type, and where it was. Only another type makes a copy."""
    if is_on_card(array):
        return array.to(_torch_type(dtype))
    with np.errstate(over="ignore"):
        return np.asarray(array, dtype)


def on_host(array: Any) -> Any:
    return array.cpu().numpy() if is_on_card(array) else array


def beside(tensor: Any, array: Any) -> Any:
    """The array, on the tensor's card."""
    return array.to(tensor.device) if is_on_card(array) else tensor.new_tensor(array, dtype=_torch_type(array.dtype))


def borrow(tensor: Any) -> Borrowed:
    """Torch's current stream on the tensor's card, and its allocator."""
    import torch

    stream = torch.cuda.current_stream(tensor.device).cuda_stream
    return Borrowed(stream, lambda shape, dtype: tensor.new_empty(shape, dtype=_torch_type(dtype)))
