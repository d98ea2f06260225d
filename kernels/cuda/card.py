"""A card, through the CUDA driver. Streams and addresses are plain integers, which any library can share."""

import contextlib
import ctypes
import functools
import os
import struct
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from cuda.bindings import driver

from stereoline.kernels.cuda.arrays import CardArray
from stereoline.kernels.cuda.compiling import THREADS, Constant, Kernel, machine_code, type_of
from stereoline.kernels.types import Array
from stereoline.kernels.workspace import DeviceError

_OLDEST = (7, 5)
_OLDEST_DRIVER = 13000
_SLOTS = {bool: "?7x", np.int32: "i4x", np.float32: "f4x", float: "d"}  # eight bytes each; all else is an int64


class DriverError(DeviceError):
    def __init__(self, function: str, status: Any) -> None:
        super().__init__(f"the card failed in {function} with {status.name}; use the device cpu")
        self.status = status


def call(function: Callable[..., tuple[Any, ...]], *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DriverError(function.__name__, status)
    return results[0] if results else None


def _flatten(arguments: tuple[Any, ...], values: list[Any], kinds: list[Any], slots: list[Any]) -> None:
    """Add the kernel's parameters, all that their types depend on, and their classes."""
    for argument in arguments:
        kind = type(argument)
        if isinstance(argument, tuple):
            kinds.append(kind)
            _flatten(argument, values, kinds, slots)
        else:
            values.append(argument.address if kind is CardArray else argument)
            kinds.append(argument.dtype.char if kind is CardArray else argument if kind is Constant else kind)
            slots.append(kind)


class _Launcher:
    def __init__(self, function: Any, slots: list[Any]) -> None:
        self._function, self._lock = function, threading.Lock()
        self._layout = struct.Struct("=" + "".join(_SLOTS.get(kind, "q") for kind in slots))
        self._values = (ctypes.c_int64 * len(slots))()
        self._pointers = (ctypes.c_void_p * len(slots))(
            *(ctypes.addressof(self._values) + 8 * i for i in range(len(slots)))
        )

    def __call__(self, grid: tuple[int, int], stream: int, values: list[Any]) -> None:
        with self._lock:
            self._layout.pack_into(self._values, 0, *values)
            parameters = ctypes.addressof(self._pointers)
            call(driver.cuLaunchKernel, self._function, *grid, 1, THREADS, 1, 1, 0, stream, parameters, 0)


class Card:
    """Its primary context, which torch uses too. All methods but `active` need that to be active."""

    def __init__(self, index: int) -> None:
        self.index = index
        try:
            call(driver.cuInit, 0)
            device = call(driver.cuDeviceGet, index)
        except (RuntimeError, DriverError) as error:
            cause = error.status.name if isinstance(error, DriverError) else "no NVIDIA driver"
            raise DeviceError(f"no CUDA card can be used ({cause}); check nvidia-smi, or use the device cpu") from None
        if (version := call(driver.cuDriverGetVersion)) < _OLDEST_DRIVER:
            raise DeviceError(
                f"the NVIDIA driver is for CUDA {version // 1000}, not 13; update it, or use the device cpu"
            )
        self.name = call(driver.cuDeviceGetName, 256, device).partition(b"\0")[0].decode()
        attributes = driver.CUdevice_attribute
        major = call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
        minor = call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
        self.capability = major, minor
        if self.capability < _OLDEST:
            raise DeviceError(f"the {self.name} has compute capability {major}.{minor}, under 7.5; use the device cpu")
        self._device, self._process = device, os.getpid()
        self._launchers: dict[tuple[Any, ...], _Launcher] = {}

    @functools.cached_property
    def _context(self) -> Any:
        """Made on first use, since it takes hundreds of megabytes of the card."""
        return call(driver.cuDevicePrimaryCtxRetain, self._device)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        if os.getpid() != self._process:
            raise DeviceError("CUDA does not survive a fork; start workers by 'spawn', or use the device cpu")
        call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()

    def _release(self, destroy: Callable[..., Any], handle: Any) -> None:
        with contextlib.suppress(DeviceError), self.active():
            call(driver.cuCtxSynchronize)  # queued kernels may still use it
            call(destroy, handle)

    def _owned_by(self, owner: object, destroy: Callable[..., Any], handle: Any) -> int:
        weakref.finalize(owner, self._release, destroy, handle).atexit = False
        return int(handle)

    def free_bytes(self) -> int:
        return int(call(driver.cuMemGetInfo))

    def allocate(self, size: int, owner: object) -> int | None:
        """The address of memory that lives as long as `owner`, if there is room."""
        try:
            return self._owned_by(owner, driver.cuMemFree, call(driver.cuMemAlloc, size))
        except DriverError as error:
            if error.status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
                return None
            raise

    def new_stream(self, owner: object) -> int:
        stream = call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
        return self._owned_by(owner, driver.cuStreamDestroy, stream)

    def new_event(self, owner: object) -> int:
        event = call(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        return self._owned_by(owner, driver.cuEventDestroy, event)

    def record(self, event: int, stream: int) -> None:
        call(driver.cuEventRecord, event, stream)

    def follow(self, event: int, stream: int) -> None:
        """Hold the stream's later work back until the event."""
        call(driver.cuStreamWaitEvent, stream, event, 0)

    def wait(self, stream: int) -> None:
        call(driver.cuStreamSynchronize, stream)

    def upload(self, address: int, array: Array, stream: int) -> None:
        call(driver.cuMemcpyHtoDAsync, address, array.ctypes.data, array.nbytes, stream)

    def download(self, address: int, array: Array, stream: int) -> None:
        call(driver.cuMemcpyDtoHAsync, array.ctypes.data, address, array.nbytes, stream)
        self.wait(stream)

    def fill(self, address: int, byte: int, size: int, stream: int) -> None:
        call(driver.cuMemsetD8Async, address, byte, size, stream)

    def launch(self, launched: Kernel, grid: tuple[int, int], arguments: tuple[Any, ...], stream: int) -> None:
        values: list[Any] = []
        kinds: list[Any] = [launched]
        slots: list[Any] = []
        _flatten(arguments, values, kinds, slots)
        if not (launcher := self._launchers.get(key := tuple(kinds))):
            code = machine_code(launched, tuple(map(type_of, arguments)), self.capability)
            function = call(driver.cuModuleGetFunction, call(driver.cuModuleLoadData, code.cubin), code.entry)
            launcher = self._launchers[key] = _Launcher(function, slots)
        launcher(grid, stream, values)


@functools.cache
def open_card(index: int) -> Card:
    return Card(index)
