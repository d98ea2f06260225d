"""What a run of CUDA kernels needs besides its arguments: a card, a stream, and buffers that outlive a call."""

import contextlib
import functools
import importlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.cuda.arrays import CardArray
from stereoline.kernels.cuda.card import Card
from stereoline.kernels.cuda.compiling import THREADS, Kernel
from stereoline.kernels.types import Array, Views
from stereoline.kernels.workspace import Borrowed, DeviceError, Workspace, twin_module


class _Memory:
    def __init__(self, card: Card, size: int) -> None:
        address = card.allocate(size, self)
        if address is None:
            raise DeviceError(
                f"this pair needs another {size / 1e6:,.0f} MB on the {card.name}, which has "
                f"{card.free_bytes() / 1e6:,.0f} MB free; "
                "narrow the disparity range, scale the images down, or use the device cpu"
            )
        self.address, self.size = address, size


@functools.cache
def _twin(algorithm: Callable[..., Any]) -> Any:
    return getattr(importlib.import_module(twin_module(algorithm.__module__)), algorithm.__name__)


class CudaWorkspace(Workspace):
    """Its arrays are typed as `Any`, since they stand in for NumPy's in the named tuples of `kernels.types`."""

    spare_bytes = 1 << 30

    def __init__(self, card: Card) -> None:
        super().__init__(threads=1)
        self.card = card
        self._borrowed: Borrowed | None = None
        self._tables: dict[str, tuple[bytes, Any]] = {}
        with card.active():
            self._stream = self._own_stream = card.new_stream(self)
            self._finished = card.new_event(self)

    @property
    def host(self) -> CpuWorkspace:
        return CpuWorkspace(self.threads)

    @property
    def torch_device(self) -> str:
        return f"cuda:{self.card.index}"

    @contextlib.contextmanager
    def serving(self, borrowed: Borrowed | None) -> Iterator[None]:
        self._borrowed, self._stream = borrowed, borrowed.stream if borrowed else self._own_stream
        with self.card.active():
            self.card.follow(self._finished, self._stream)  # the last call may still use the buffers, on another stream
            yield
            self.card.record(self._finished, self._stream)
        self._borrowed = None

    def run[Product](self, algorithm: Callable[..., Product], *arguments: Any, **options: Any) -> Product:
        product: Product = _twin(algorithm)(self, *arguments, **options)
        return product

    def settle(self) -> None:
        if not self._borrowed:
            self.card.wait(self._stream)

    def deliver(self, array: Any) -> Any:
        return array.owner if self._borrowed and isinstance(array, CardArray) else np.asarray(array)

    def _allocate(self, size: int) -> _Memory:
        return _Memory(self.card, size)

    def _wrap(self, address: int, shape: tuple[int, ...], dtype: DTypeLike, owner: Any) -> CardArray:
        # No array refers to the workspace: in a cycle, the card's memory would have to wait for the collector.
        return CardArray(address, shape, dtype, owner, functools.partial(self.card.download, stream=self._stream))

    def array(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        """An uninitialised, aligned array, valid until `name` is asked for again."""
        memory = self._buffer(name, max(math.prod(shape) * np.dtype(dtype).itemsize, 1))
        return self._wrap(memory.address, shape, dtype, memory)

    def result(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        """An array that can be delivered: the caller's own kind, if the stream is the caller's."""
        if self._borrowed:
            return self.on_card(name, self._borrowed.new_array(shape, np.dtype(dtype)))
        return self.array(name, shape, dtype)

    def filled(self, name: str, shape: tuple[int, ...], dtype: DTypeLike, byte: int) -> Any:
        array = self.array(name, shape, dtype)
        self.card.fill(array.address, byte, array.size * array.dtype.itemsize, self._stream)
        return array

    def strided(self, name: str, source: Any) -> tuple[Any, tuple[int, ...]]:
        """Like `on_card`, for any layout: the memory that the array spans, and its strides in elements."""
        interface = getattr(source, "__cuda_array_interface__", {})
        if not interface.get("strides"):
            array = self.on_card(name, source)
            return array, tuple(math.prod(array.shape[axis + 1 :]) for axis in range(len(array.shape)))
        dtype = np.dtype(interface["typestr"])
        strides = tuple(stride // dtype.itemsize for stride in interface["strides"])
        span = 1 + sum((length - 1) * stride for length, stride in zip(interface["shape"], strides, strict=True))
        return self._wrap(interface["data"][0], (span,), dtype, source), strides

    def on_card(self, name: str, source: Any) -> Any:
        """A host array uploaded, or the very memory of a contiguous array on the card, such as a torch tensor."""
        if isinstance(source, CardArray):
            return source
        if isinstance(source, np.ndarray):
            array = self.array(name, source.shape, source.dtype)
            self.card.upload(array.address, np.ascontiguousarray(source), self._stream)
            return array
        interface = source.__cuda_array_interface__
        if interface.get("strides"):
            raise ValueError(f"the {name} must be contiguous")
        return self._wrap(interface["data"][0], tuple(interface["shape"]), interface["typestr"], source)

    def views_on_card(self, views: Views) -> Views:
        return Views(*map(self.on_card, Views._fields, views, strict=True))

    def table(self, name: str, values: Array) -> Any:
        """A small array that is uploaded only when it changes."""
        key, content = self._prefix + name, values.tobytes()
        if self._tables.get(key, (None,))[0] != content:
            self._tables[key] = content, self.on_card(name, values)
        return self._tables[key][1]

    def launch(self, launched: Kernel, threads: int, *arguments: Any, layers: int = 1) -> None:
        """Queue a kernel on at least that many threads, in each of `layers` along the grid's y."""
        self.card.launch(launched, (-(-threads // THREADS), layers), arguments, self._stream)
