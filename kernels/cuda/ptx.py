"""The card's own instructions, and pointers. The simulator has none of these, so tests put stand-ins here.

Call them as `ptx.name`, for that reason. Nothing checks bounds.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import cuda
from numba.cuda import cgutils, extending, types

from stereoline.kernels.cuda.compiling import inline

_EVERY_LANE = -1
_I32 = ir.IntType(32)


def _intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], extending.intrinsic(define))


def _instruction(builder: Any, text: str, values: Any, waits: bool = False) -> Any:
    kind, constraints = ir.FunctionType(_I32, [_I32] * len(values)), "=r" + ",r" * len(values)
    return builder.asm(kind, text, constraints, values, side_effect=waits)


@_intrinsic
def architecture(_: Any) -> Any:
    """The compute capability as a constant: 750 for sm_75."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = context.insert_string_const_addrspace(builder, "__CUDA_ARCH")
        reflect = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_I32, [name.type]), "__nvvm_reflect")
        return builder.call(reflect, [name])

    return types.int32(), emit


@_intrinsic
def registers(_: Any, count: Any, like: Any) -> Any:
    """A thread's own array, of a `Constant` count. It stays in registers if each index is constant once unrolled."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(context.get_value_type(like), count.literal_value))
        return builder.gep(room, [_I32(0), _I32(0)])

    return types.CPointer(like)(count, like), emit


@_intrinsic
def at(_: Any, pointer: Any, offset: Any) -> Any:
    return pointer(pointer, types.int64), lambda context, builder, signature, values: builder.gep(values[0], values[1:])


def _wide(builder: Any, values: Any, count: int) -> Any:
    memory, first, words, _ = values
    start = builder.gep(builder.bitcast(memory, words.type), [first])
    return builder.bitcast(start, ir.VectorType(words.type.pointee, count).as_pointer())


@_intrinsic
def load_wide(_: Any, memory: Any, first: Any, words: Any, count: Any) -> Any:
    """Copy 1, 2 or 4 aligned 32-bit words from word `first` of `memory` to `words`, in one instruction."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = builder.load(_wide(builder, values, count.literal_value), align=4 * count.literal_value)
        for i in range(count.literal_value):
            builder.store(builder.extract_element(vector, _I32(i)), builder.gep(values[2], [_I32(i)]))

    return types.void(memory, types.int64, words, count), emit


@_intrinsic
def store_wide(_: Any, memory: Any, first: Any, words: Any, count: Any) -> Any:
    """The reverse of `load_wide`."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = _wide(builder, values, count.literal_value)
        vector = ir.Constant(target.type.pointee, None)
        for i in range(count.literal_value):
            vector = builder.insert_element(vector, builder.load(builder.gep(values[2], [_I32(i)])), _I32(i))
        builder.store(vector, target, align=4 * count.literal_value)

    return types.void(memory, types.int64, words, count), emit


def _atomic(operation: str) -> Callable[..., Any]:
    def define(_: Any, pointer: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            builder.atomic_rmw(operation, builder.gep(values[0], [values[1]]), values[2], "monotonic")

        return types.void(pointer, types.int64, pointer.dtype), emit

    return _intrinsic(define)


atomic_add, atomic_unsigned_min = _atomic("add"), _atomic("umin")


@_intrinsic
def compare_and_swap(_: Any, pointer: Any, index: Any, expected: Any, value: Any) -> Any:
    """Gives what was there."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        outcome = builder.cmpxchg(builder.gep(values[0], [values[1]]), *values[2:], "monotonic", "monotonic")
        return builder.extract_value(outcome, 0)

    return pointer.dtype(pointer, types.int64, pointer.dtype, pointer.dtype), emit


@_intrinsic
def permute(_: Any, low: Any, high: Any, selector: Any) -> Any:
    """Each nibble of `selector` picks a byte: 0 to 3 of `low`, 4 to 7 of `high`; with 8 added, that byte's sign."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _instruction(builder, "prmt.b32 $0, $1, $2, $3;", values)

    return types.int32(types.int32, types.int32, types.int32), emit


@_intrinsic
def wide_product(_: Any, a: Any, b: Any) -> Any:
    """Of two uint32, as an int64 offset. LLVM would merge a plain product with others, into slow 64-bit ones."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [_I32, _I32])
        return builder.asm(kind, "mul.wide.u32 $0, $1, $2;", "=l,r,r", values, side_effect=False)

    return types.int64(types.uint32, types.uint32), emit


def _pairwise(name: str) -> Callable[..., Any]:
    def define(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _instruction(builder, f"{name} $0, $1, $2;", values)

        return types.int32(types.int32, types.int32), emit

    return _intrinsic(define)


min_u16x2, min_f16x2 = _pairwise("min.u16x2"), _pairwise("min.f16x2")  # from sm_90 on, and from sm_80 on


@_intrinsic
def redux_min(_: Any, value: Any) -> Any:
    """The warp's least int32, from sm_80 on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _instruction(builder, "redux.sync.min.s32 $0, $1, 0xffffffff;", values, waits=True)

    return types.int32(types.int32), emit


@inline
def shuffle_up(value: Any, lanes: int) -> Any:
    """The value of the lane so many below, or else the lane's own. Shuffles take an int32 or a float32."""
    return cuda.shfl_up_sync(_EVERY_LANE, value, lanes)


@inline
def shuffle_down(value: Any, lanes: int) -> Any:
    return cuda.shfl_down_sync(_EVERY_LANE, value, lanes)


@inline
def shuffle_across(value: Any, bit: int) -> Any:
    return cuda.shfl_xor_sync(_EVERY_LANE, value, bit)


@inline
def shuffle_from(value: Any, lane: int) -> Any:
    return cuda.shfl_sync(_EVERY_LANE, value, lane)


@inline
def ballot(vote: bool) -> Any:
    """Bit i is lane i's vote."""
    return cuda.ballot_sync(_EVERY_LANE, vote)


@inline
def fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    return cuda.fma(a, b, c)
