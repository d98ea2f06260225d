"""Where networks run, and on which threads."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from stereoline.kernels.cpu.threads import run_together
from stereoline.kernels.cpu.tiling import even_part
from stereoline.kernels.types import Window
from stereoline.kernels.workspace import Workspace

# On a CPU, a tile's activations should stay in its cache. On a card, they should fill it.
_TILE_SIDE = {"cpu": 1, "cuda": 8}
_LEAST_BFLOAT_SIDE = 4


def device_of(workspace: Workspace) -> torch.device:
    """The workspace's card, unless torch was built without CUDA."""
    return torch.device(workspace.torch_device if torch.cuda.is_available() else "cpu")


def spans(length: int, most: int, device: torch.device) -> list[slice]:
    """Parts of an axis, of nearly one size: `most` at most on a CPU. They do not depend on the number of threads."""
    size = even_part(length, most * _TILE_SIDE[device.type])
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def with_margin(padded: Any, rows: slice, columns: slice, margin: int) -> Any:
    """What a network needs for those pixels, of an image that is `margin` larger each way."""
    return padded[rows.start : rows.stop + margin, columns.start : columns.stop + margin]


def window_of(padded: Any, window: Window | None, margin: int) -> Any:
    """Like `with_margin`, but as a copy that lets the rest go. None is the whole."""
    return padded if window is None else np.ascontiguousarray(with_margin(padded, *window, margin))


def map_pieces[Piece, Result](
    work: Callable[[Piece], Result], pieces: Sequence[Piece], threads: int, device: torch.device, threads_each: int = 1
) -> list[Result]:
    """Share the pieces out among our own threads. Torch's are slower on small work, and do not survive a fork."""
    if device.type != "cpu":
        return [work(piece) for piece in pieces]
    pending, results, torch_threads = list(enumerate(pieces))[::-1], {}, torch.get_num_threads()

    def serve() -> None:
        torch.get_num_threads()  # a thread's first call would otherwise undo the next line
        torch.set_num_threads(threads_each)
        try:
            for index, piece in iter(functools.partial(_next_of, pending), None):
                results[index] = work(piece)
        finally:
            pending.clear()

    try:
        run_together([serve] * max(min(threads, len(pieces)), 1))
    finally:
        torch.set_num_threads(torch_threads)
    return [results[index] for index in range(len(pieces))]


def _next_of[Piece](pending: list[Piece]) -> Piece | None:
    try:
        return pending.pop()
    except IndexError:
        return None


@contextlib.contextmanager
def one_torch_thread() -> Iterator[None]:
    """Between the pieces, torch's idle threads would spin on the cores that ours need."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextlib.contextmanager
def inferring(device: torch.device) -> Iterator[None]:
    """In float32 and without gradients, whatever the caller has set."""
    with torch.inference_mode(), torch.autocast(device.type, enabled=False):
        yield


def convolved_safely(convolve: Callable[[torch.Tensor], torch.Tensor], values: torch.Tensor) -> torch.Tensor:
    """On thin inputs, strided or 3D convolutions in a CPU's bfloat16 give wrong gradients or crash (torch 2.13)."""
    if min(values.shape[2:]) >= _LEAST_BFLOAT_SIDE or not torch.is_autocast_enabled("cpu"):
        return convolve(values)
    with torch.autocast("cpu", enabled=False):
        return convolve(values.float())


def new_tensor(shape: tuple[int, ...], dtype: type, device: torch.device) -> torch.Tensor:
    """Uninitialised. NumPy asks for huge pages, which saves most of the faults of a fresh volume."""
    if device.type == "cpu":
        return torch.from_numpy(np.empty(shape, dtype))
    return torch.empty(shape, dtype=getattr(torch, np.dtype(dtype).name), device=device)


def for_kernels(tensor: torch.Tensor) -> Any:
    """A finished tensor, as the kernels' stream may read it."""
    if not tensor.is_cuda:
        return tensor.numpy()
    torch.cuda.current_stream(tensor.device).synchronize()
    return tensor.contiguous()
