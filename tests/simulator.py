"""A card for machines without one: the kernels that ship, run by Numba's CUDA simulator.

Two things are added. The instructions of `ptx` get stand-ins, which check bounds and alignment. And the simulator's
threads, which take milliseconds to meet at a barrier, become greenlets that run in a random order.
"""

import contextlib
import contextvars
import ctypes
import functools
import sys
import threading
from types import SimpleNamespace
from unittest import mock

import numpy as np
from greenlet import getcurrent, greenlet
from numba.cuda.simulator import kernel as numba_simulator
from numba.cuda.simulator.kernelapi import Dim3, swapped_cuda_module

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.arrays import CardArray
from stereoline.kernels.cuda.compiling import THREADS, WARP, type_of


class Pointer:
    def __init__(self, cells, offset=0):
        self.cells, self.offset = cells, offset

    def _index(self, index):
        index = self.offset + int(index)
        assert 0 <= index < len(self.cells), f"element {index} of {len(self.cells)}"
        return index

    def __getitem__(self, index):
        return self.cells[self._index(index)]

    def __setitem__(self, index, value):
        self.cells[self._index(index)] = value

    def words(self, first, dtype, count):
        start = self.offset * self.cells.itemsize + 4 * int(first)
        assert 0 <= start <= self.cells.nbytes - 4 * count and (self.cells.ctypes.data + start) % (4 * count) == 0
        return self.cells.view(np.uint8)[start : start + 4 * count].view(dtype)


def _meet(width, value=None):
    """Wait for the warp or the block; the values that its threads brought."""
    caller = sys._getframe(2)
    return getcurrent().parent.switch((width, (caller.f_code, caller.f_lineno), value))


def _lane():
    return threading.current_thread().thread_id % WARP


def _shuffle(source_of):
    def shuffle(value, argument):
        assert type(value) in (np.int32, np.float32), "anything wider takes two shuffles"
        values, source = _meet(WARP, value), source_of(_lane(), argument)
        return values[source] if 0 <= source < WARP else value

    return shuffle


@functools.lru_cache(1 << 16)  # most lanes hold the same few words
def _permute(low, high, selector):
    source, picked = int(low) & 0xFFFFFFFF | int(high) << 32, 0
    for place in range(4):
        nibble = selector >> 4 * place
        byte = source >> 8 * (nibble & 7) & 255
        picked |= (255 * (byte >> 7) if nibble & 8 else byte) << 8 * place
    return np.int32(picked - (picked >> 31 << 32))


def _pairwise_minimum(dtype):
    @functools.lru_cache(1 << 16)
    def minimum(a, b):
        return np.minimum(*np.array([[a], [b]], np.int32).view(dtype)).view(np.int32)[0]

    return minimum


def _load_wide(memory, first, words, count):
    for i, word in enumerate(memory.words(first, words.cells.dtype, count)):
        words[i] = word


def _store_wide(memory, first, words, count):
    memory.words(first, words.cells.dtype, count)[:] = [words[i] for i in range(count)]


def _atomic(update):
    def atomic(pointer, index, *operands):
        _meet(1)  # lets other threads in between a read and the atomic that relies on it
        old = pointer[index]
        pointer[index] = update(old, *operands)
        return old

    return atomic


_STAND_INS = {
    "registers": lambda count, like: Pointer(np.full(count, np.nan if type(like) is np.float32 else 0x777, type(like))),
    "at": lambda pointer, offset: Pointer(pointer.cells, pointer.offset + int(offset)),
    "load_wide": _load_wide,
    "store_wide": _store_wide,
    "atomic_add": _atomic(lambda old, value: old + value),
    "atomic_unsigned_min": _atomic(lambda old, value: min(old, value, key=lambda bits: int(bits) % 2**64)),
    "compare_and_swap": _atomic(lambda old, expected, value: value if old == expected else old),
    "wide_product": lambda a, b: np.int64(int(a) % 2**32 * (int(b) % 2**32)),
    "permute": _permute,
    "min_u16x2": _pairwise_minimum(np.uint16),
    "min_f16x2": _pairwise_minimum(np.float16),
    "redux_min": lambda value: min(_meet(WARP, value)),
    "shuffle_up": _shuffle(lambda lane, lanes: lane - lanes),
    "shuffle_down": _shuffle(lambda lane, lanes: lane + lanes),
    "shuffle_across": _shuffle(lambda lane, bit: lane ^ bit),
    "shuffle_from": _shuffle(lambda lane, source: source),
    "ballot": lambda vote: np.packbits(np.array(_meet(WARP, vote), bool), bitorder="little").view(np.int32)[0],
    "fused_multiply_add": lambda a, b, c: np.float32(float(a) * float(b) + float(c)),
}


def _run_block(function, block, arguments, rng):
    host, threads = threading.current_thread(), [greenlet(lambda _: function(*arguments)) for _ in range(THREADS)]
    for thread in threads:
        thread.gr_context = contextvars.copy_context()
    indices = [Dim3(np.int32(index), 0, 0) for index in range(THREADS)]
    host.blockIdx, host.syncthreads = Dim3(*map(np.int32, block)), lambda: _meet(THREADS)
    ready, waiting = dict.fromkeys(range(THREADS)), {}
    while ready:
        for index in rng.permutation(list(ready)).tolist():
            host.threadIdx, host.thread_id = indices[index], index
            if request := threads[index].switch(ready.pop(index)):
                width, place, value = request
                waiting.setdefault((width, index // width, place), {})[index] = value
        for group in [group for group, values in waiting.items() if len(values) == group[0]]:
            values = waiting.pop(group)
            ready |= dict.fromkeys(values, tuple(values[index] for index in sorted(values)))
    assert not waiting, f"some threads never came to {list(waiting)}"


def _host_view(address, count, dtype):
    return np.frombuffer((ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(address), dtype)


def _as_parameter(argument):
    if isinstance(argument, CardArray):
        return Pointer(_host_view(argument.address, argument.size, argument.dtype))
    if isinstance(argument, tuple):
        return tuple.__new__(type(argument), map(_as_parameter, argument))
    return argument


class SimulatedCard:
    """Stands in for `Card`. Its memory is the host's, and starts out dirty. `log` lists what was asked of it."""

    name, index = "simulator", 0

    def __init__(self, rng):
        self.log, self._rng, self.memory = [], rng, 1 << 40
        self._architecture = int(rng.choice([750, 860, 900]))
        self._dirt = rng.choice([0, 255, 77])

    active = staticmethod(contextlib.nullcontext)

    def free_bytes(self):
        return self.memory

    def allocate(self, size, owner):
        if size > self.memory:
            return None
        self.log.append(("allocate", None, size))
        owner.simulated = np.full(size + 255, self._dirt, np.uint8)
        return -(-owner.simulated.ctypes.data // 256) * 256

    def new_stream(self, owner):
        return id(owner)

    new_event = new_stream

    def record(self, event, stream):
        self.log.append(("record", stream, event))

    def follow(self, event, stream):
        self.log.append(("follow", stream, event))

    def wait(self, stream):
        self.log.append(("wait", stream, None))

    def upload(self, address, array, stream):
        self.log.append(("upload", stream, array.nbytes))
        ctypes.memmove(address, array.ctypes.data, array.nbytes)

    def download(self, address, array, stream):
        self.log.append(("download", stream, array.nbytes))
        ctypes.memmove(array.ctypes.data, address, array.nbytes)

    def fill(self, address, byte, size, stream):
        self.log.append(("fill", stream, size))
        ctypes.memset(address, byte, size)

    def launch(self, launched, grid, arguments, stream):
        self.log.append(("launch", stream, (launched, tuple(map(type_of, arguments)))))
        self.simulate(launched.function, grid, _as_parameter(arguments))

    def simulate(self, function, grid, parameters):
        rng = self._rng

        class Blocks(numba_simulator.BlockManager):
            def run(self, block, *arguments):
                with contextlib.ExitStack() as stack:
                    for name, module in list(sys.modules.items()):
                        if name.startswith("stereoline.kernels.cuda."):
                            context = numba_simulator._get_kernel_context()
                            stack.enter_context(swapped_cuda_module(SimpleNamespace(__globals__=vars(module)), context))
                    _run_block(function, block, arguments, rng)

        with (
            mock.patch.multiple(ptx, architecture=lambda: self._architecture, **_STAND_INS),
            mock.patch.object(numba_simulator, "BlockManager", Blocks),
            np.errstate(invalid="ignore"),  # NaN is an ordinary value on a card
        ):
            numba_simulator.FakeCUDAKernel(function, device=False)[grid, THREADS](*parameters)
