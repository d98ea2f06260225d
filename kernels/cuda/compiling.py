"""From Python to a card's machine code, which is kept on disk.

Kernels go through `cuda.compile`, not `cuda.jit`, whose dispatcher types every argument anew at each launch: a frame
is some fifteen launches in a fraction of a millisecond.
"""

import contextlib
import functools
import numbers
import re
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numba
import numba_cuda
import numpy as np
import xxhash
from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import cuda
from numba.cuda import types
from numba.cuda.extending import overload, register_jitable

from stereoline.kernels.compiling import announce_compiling, machine_code_folder
from stereoline.kernels.cuda.arrays import CardArray
from stereoline.kernels.rules import product, register_rules

THREADS = 128  # in every block
WARP = 32


class Constant(int):
    """An argument whose value is compiled into the kernel."""


class Kernel(NamedTuple):
    function: Callable[..., None]


class MachineCode(NamedTuple):
    entry: bytes
    cubin: bytes


def kernel(function: Callable[..., None]) -> Kernel:
    """An entry point, for `CudaWorkspace.launch`. Its arguments are numbers, arrays, and named tuples of those."""
    return Kernel(function)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A piece of a kernel, to be merged into its callers. To Python, and so to the simulator, it stays a function."""
    return cast(Function, register_jitable(forceinline=True)(function))


def generic[Function: Callable[..., Any]](function: Function) -> Function:
    """A piece of a kernel that depends on the type of its first argument."""
    return cast(Function, functools.singledispatch(function))


def implements[Function: Callable[..., Any]](piece: Any, owner: type) -> Callable[[Function], Function]:
    """Make a `generic` piece run the decorated function for `int`, `float` or a named tuple."""
    number = {int: (types.Integer, numbers.Integral), float: (types.Float, np.floating)}.get(owner)

    def register(function: Function) -> Function:
        def select(first: Any, *_: Any) -> Function | None:
            fits = isinstance(first, number[0]) if number else getattr(first, "instance_class", None) is owner
            return function if fits else None

        overload(piece, jit_options={"forceinline": True}, strict=False)(select)
        piece.register(number[1] if number else owner, function)
        return function

    return register


@overload(product, jit_options={"forceinline": True})
def _unfused_product(a, b):  # type: ignore[no-untyped-def]
    return lambda a, b: cuda.libdevice.fmul_rn(a, b)


register_rules(lambda rule: rule is product or inline(rule))


def type_of(argument: Any) -> Any:
    if isinstance(argument, CardArray):
        return types.CPointer(types.uint8 if argument.dtype == bool else numba.from_dtype(argument.dtype))
    if isinstance(argument, tuple):
        members = [type_of(member) for member in argument]
        return types.Tuple(members) if type(argument) is tuple else types.NamedTuple(members, type(argument))
    return types.IntegerLiteral(int(argument)) if isinstance(argument, Constant) else numba.typeof(argument)


def to_ptx(launched: Kernel, signature: tuple[Any, ...], capability: tuple[int, int]) -> str:
    ptx, _ = cuda.compile(launched.function, signature, device=False, abi="numba", cc=capability, launch_bounds=THREADS)
    return str(ptx)


def assemble(ptx: str, capability: tuple[int, int]) -> tuple[bytes, str]:
    """The cubin, and a report of its registers and spills. A driver takes that from a newer toolkit, but not PTX."""
    options = LinkerOptions(arch="sm_{}{}".format(*capability), ptxas_options=["-v"], verbose=True)
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
    return bytes(linker.link("cubin").code), str(linker.get_info_log())


def machine_code(launched: Kernel, signature: tuple[Any, ...], capability: tuple[int, int]) -> MachineCode:
    name = f"{launched.function.__module__}.{launched.function.__name__}"
    key = xxhash.xxh3_128_hexdigest(f"{signature} {capability} {numba.__version__} {numba_cuda.__version__}".encode())
    path = machine_code_folder() / f"{name}-{key}.cubin"
    with contextlib.suppress(OSError, ValueError):
        checksum, entry, cubin = path.read_bytes().split(b"\n", 2)
        if checksum.decode() == xxhash.xxh3_64_hexdigest(entry + cubin):
            return MachineCode(entry, cubin)
    announce_compiling("card")
    ptx = to_ptx(launched, signature, capability)
    entry, cubin = re.findall(r"\.entry (\w+)", ptx)[0].encode(), assemble(ptx, capability)[0]
    with contextlib.suppress(OSError):  # a full disk, or two writers at once, only cost a recompile
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"\n".join([xxhash.xxh3_64_hexdigest(entry + cubin).encode(), entry, cubin]))
    return MachineCode(entry, cubin)
