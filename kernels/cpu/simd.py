"""Vectors for Numba kernels, as target-neutral LLVM: x86-64 and aarch64 both map them to their own registers.

A vector fills `VECTOR_BYTES` unless it is made `like` another. Nothing checks bounds.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from stereoline.kernels.types import DOT_CHAINS

type Vector = Any  # exists only inside compiled code

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
VECTOR_BYTES = 64 if "+avx512bw" in _FEATURES else 32

_I32 = ir.IntType(32)
_Emit = Callable[..., Any]


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"Vector({dtype}, {count})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _vector_of(like: Any) -> _VectorType:
    return like if isinstance(like, _VectorType) else _VectorType(like.dtype, VECTOR_BYTES * 8 // like.dtype.bitwidth)


def _intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(define))


def _is_float(value: Any) -> bool:
    return not isinstance(value.type.element, ir.IntType)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    vector = values[0].type
    signature = ir.FunctionType(result, [value.type for value in values])
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), values)


def _shuffle(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    picks = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def _address(context: Any, builder: Any, pointer: Any, offset: Any, vector: _VectorType) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), context.get_value_type(vector).as_pointer())


@_intrinsic
def at(_: Any, base: Any, *indices: Any) -> Any:
    """A pointer to `base[indices]` of an array (missing indices are 0), or `base` moved along if it is a pointer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, values[1]), indices, strict=True)
        steps = [context.cast(builder, value, kind, types.intp) for value, kind in given]
        if isinstance(base, types.CPointer):
            return builder.gep(values[0], steps)
        steps += [context.get_constant(types.intp, 0)] * (base.ndim - len(steps))
        return cgutils.get_item_pointer(
            context, builder, base, context.make_array(base)(context, builder, values[0]), steps
        )

    return types.CPointer(base.dtype)(base, types.StarArgTuple.from_types(indices)), emit


@_intrinsic
def lanes(_: Any, like: Any) -> Any:
    """How many elements a vector of `like`'s type has."""
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, _vector_of(like).count)


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, values[0], values[1], signature.return_type), align=1)


@_intrinsic
def load(_: Any, pointer: Any, offset: Any) -> Any:
    return _vector_of(pointer)(pointer, types.intp), _emit_load


@_intrinsic
def load_like(_: Any, pointer: Any, offset: Any, like: Any) -> Any:
    """Load as many elements as `like` has lanes, keeping their own type."""
    return _VectorType(pointer.dtype, _vector_of(like).count)(pointer, types.intp, like), _emit_load


def loader(count: int) -> Callable[..., Any]:
    """A `load` of so many elements, in as many registers as they need."""
    return _intrinsic(lambda _, pointer, offset: (_VectorType(pointer.dtype, count)(pointer, types.intp), _emit_load))


def on_stack(count: int) -> Callable[..., Any]:
    """Gives room for so many floats. LLVM knows that nothing else points there, so it vectorises more loops."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.FloatType(), size=count)
        room.align = VECTOR_BYTES
        return room

    return _intrinsic(lambda _: (types.CPointer(types.float32)(), emit))


@_intrinsic
def load_each(_: Any, pointer: Any, offsets: Any, like: Any) -> Any:
    """`load_like` for a tuple of offsets: a tuple of vectors, which can stay in registers."""
    vector = _VectorType(pointer.dtype, _vector_of(like).count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = (
            _address(context, builder, values[0], at, vector) for at in cgutils.unpack_tuple(builder, values[1])
        )
        return context.make_tuple(builder, signature.return_type, [builder.load(at, align=1) for at in addresses])

    return types.UniTuple(vector, len(offsets))(pointer, offsets, like), emit


@_intrinsic
def prefetch(_: Any, pointer: Any, offset: Any) -> Any:
    """Start to bring that element towards the core. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(builder.gep(values[0], [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        for_reading, keep, data = _I32(0), _I32(2), _I32(1)
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, for_reading, keep, data]
        )

    return types.void(pointer, types.intp), emit


@_intrinsic
def keep_rolled(_: Any) -> Any:
    """Forbid unrolling the loop that this stands in: LLVM would give each copy its own pointers, and spill them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True).attributes.add("convergent")

    return types.void(), emit


@_intrinsic
def store(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, values[0], values[1], vector), align=1)

    return (types.void(pointer, types.intp, vector), emit) if pointer.dtype == vector.dtype else None


@_intrinsic
def stream(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    """Store to an aligned address, past the caches: the line is not read first, and evicts nothing."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        instruction = builder.store(
            values[2], _address(context, builder, values[0], values[1], vector), align=VECTOR_BYTES
        )
        instruction.set_metadata("nontemporal", builder.module.add_metadata([_I32(1)]))

    return (types.void(pointer, types.intp, vector), emit) if pointer.dtype == vector.dtype else None


@_intrinsic
def claim(_: Any, counter: Any) -> Any:
    """Return `counter[0]` and raise it by one, atomically. Earlier stores, streamed ones too, become visible."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", pointer, context.get_constant(counter.dtype, 1), "seq_cst")

    return counter.dtype(counter), emit


@_intrinsic
def splat(_: Any, value: Any, like: Any) -> Any:
    """`value` in every lane of a vector of `like`'s type."""
    vector = _vector_of(like)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.cast(builder, values[0], value, vector.dtype)
        first = builder.insert_element(ir.Constant(context.get_value_type(vector), None), element, _I32(0))
        return _shuffle(builder, first, first, [0] * vector.count)

    return vector(value, like), emit


def _constant(values_for: Callable[[_VectorType], Iterable[float]]) -> Callable[..., Any]:
    def define(_: Any, like: Any) -> Any:
        vector = _vector_of(like)
        return vector(like), lambda context, *_: ir.Constant(context.get_value_type(vector), list(values_for(vector)))

    return _intrinsic(define)


lane_numbers = _constant(lambda vector: range(vector.count))
ceiling = _constant(lambda vector: [getattr(vector.dtype, "maxval", float("inf"))] * vector.count)


@_intrinsic
def convert(_: Any, vector: Any, like: Any) -> Any:
    """Each lane as `like`'s element type. Floats are truncated and must fit; integers are unsigned."""
    result = _VectorType(like.dtype, vector.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, target = values[0], context.get_value_type(result)
        if vector == result:
            return value
        if isinstance(result.dtype, types.Float):
            return builder.uitofp(value, target)
        if _is_float(value):
            return builder.trunc(builder.fptosi(value, ir.VectorType(_I32, vector.count)), target)
        return (builder.zext if result.dtype.bitwidth > vector.dtype.bitwidth else builder.trunc)(value, target)

    return result(vector, like), emit


def _compare(symbol: str) -> _Emit:
    return lambda b, p, q: b.fcmp_ordered(symbol, p, q) if _is_float(p) else b.icmp_unsigned(symbol, p, q)


def _emit_minimum(builder: Any, p: Any, q: Any) -> Any:
    return builder.select(_compare("<")(builder, p, q), p, q)


def _emit_maximum(builder: Any, p: Any, q: Any) -> Any:
    return builder.select(_compare(">")(builder, p, q), p, q)


def _define_operator(symbol: Any, emit: _Emit, *, gives_mask: bool = False) -> None:
    def result(p: Any, q: Any) -> Any:
        if isinstance(p, _VectorType) and p == q:
            return _VectorType(types.boolean, p.count) if gives_mask else p
        return None

    type_callable(symbol)(lambda _: result)
    lower_builtin(symbol, _VectorType, _VectorType)(lambda context, builder, signature, values: emit(builder, *values))


_define_operator(operator.add, lambda b, p, q: b.fadd(p, q) if _is_float(p) else b.add(p, q))
_define_operator(operator.sub, lambda b, p, q: b.fsub(p, q) if _is_float(p) else b.sub(p, q))
_define_operator(operator.mul, lambda b, p, q: b.fmul(p, q) if _is_float(p) else b.mul(p, q))
_define_operator(operator.truediv, lambda b, p, q: b.fdiv(p, q))
_define_operator(operator.and_, lambda b, p, q: b.and_(p, q))
_define_operator(operator.or_, lambda b, p, q: b.or_(p, q))
_define_operator(operator.lt, _compare("<"), gives_mask=True)
_define_operator(operator.eq, _compare("=="), gives_mask=True)


def _binary(emit: _Emit) -> Callable[..., Any]:
    def define(_: Any, p: Any, q: Any) -> Any:
        return p(p, p), lambda context, builder, signature, values: emit(builder, *values)

    return _intrinsic(define)


def _moved(vector: Any, first: int) -> range:
    return range(first, first + vector.type.count)


minimum = _binary(_emit_minimum)
maximum = _binary(_emit_maximum)
times = _binary(lambda b, p, q: b.fmul(p, q))
one_lane_down = _binary(lambda b, before, here: _shuffle(b, before, here, _moved(here, here.type.count - 1)))
one_lane_up = _binary(lambda b, here, after: _shuffle(b, here, after, _moved(here, 1)))
capped_sum = _binary(lambda b, p, q: b.fadd(p, q) if _is_float(p) else _call(b, "uadd.sat", p.type, p, q))
differing_bits = _binary(lambda b, p, q: _call(b, "ctpop", p.type, b.xor(p, q)))


@_intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return chosen(mask, chosen, chosen), lambda context, builder, signature, values: builder.select(*values)


@_intrinsic
def least_lane(_: Any, vector: Any) -> Any:
    """Its least value, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        least = values[0]
        for level in range(vector.count.bit_length() - 1):
            swapped = _shuffle(builder, least, least, (lane ^ 1 << level for lane in range(vector.count)))
            least = _emit_minimum(builder, least, swapped)
        return least

    return vector(vector), emit


@_intrinsic
def first_lane(_: Any, vector: Any) -> Any:
    return vector.dtype(vector), lambda context, builder, signature, values: builder.extract_element(values[0], _I32(0))


@_intrinsic
def square_root(_: Any, vector: Any) -> Any:
    return vector(vector), lambda context, builder, signature, values: _call(builder, "sqrt", values[0].type, *values)


@_intrinsic
def each_minus(_: Any, vectors: Any, vector: Any) -> Any:
    """A tuple of float vectors, each less `vector`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        differences = [builder.fsub(each, values[1]) for each in cgutils.unpack_tuple(builder, values[0])]
        return context.make_tuple(builder, vectors, differences)

    return vectors(vectors, vector), emit


@_intrinsic
def dot(_: Any, first: Any, second: Any) -> Any:
    """Lane by lane, of two tuples of float vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero = ir.Constant(context.get_value_type(first.dtype), None)
        sums = [zero] * DOT_CHAINS
        for i, (p, q) in enumerate(zip(*(cgutils.unpack_tuple(builder, value) for value in values), strict=True)):
            sums[i % DOT_CHAINS] = _call(builder, "fmuladd", zero.type, p, q, sums[i % DOT_CHAINS])
        return functools.reduce(builder.fadd, sums)

    return first.dtype(first, first), emit


@_intrinsic
def each_plus_product(_: Any, sums: Any, pointers: Any, index: Any, vector: Any) -> Any:
    """A tuple of float vectors, each plus `vector` times the element at `index` of its own pointer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        results, nothing = [], ir.Constant(values[3].type, None)
        for total, pointer in zip(*(cgutils.unpack_tuple(builder, value) for value in values[:2]), strict=True):
            first = builder.insert_element(nothing, builder.load(builder.gep(pointer, [values[2]])), _I32(0))
            factor = _shuffle(builder, first, first, [0] * vector.count)
            results.append(_call(builder, "fmuladd", total.type, factor, values[3], total))
        return context.make_tuple(builder, sums, results)

    return sums(sums, pointers, types.intp, vector), emit


def _merge_exchange(count: int) -> Iterator[tuple[int, int]]:
    """The comparisons of Batcher's sorting network."""
    for span in (1 << level for level in range((count - 1).bit_length())):
        for gap in (span >> level for level in range(span.bit_length())):
            for start in range(gap % span, count - gap, 2 * gap):
                for i in range(start, min(start + gap, count - gap)):
                    if i // (2 * span) == (i + gap) // (2 * span):
                        yield i, i + gap


@_intrinsic
def median_of(_: Any, vectors: Any) -> Any:
    """Lane by lane, of a tuple of vectors. The compiler drops the comparisons that the middle does not need."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = cgutils.unpack_tuple(builder, values[0])
        for i, j in _merge_exchange(len(order)):
            order[i], order[j] = _emit_minimum(builder, order[i], order[j]), _emit_maximum(builder, order[i], order[j])
        return order[len(order) // 2]

    return vectors.dtype(vectors), emit


def _interleave(builder: Any, rows: list[Any], unit: int, span: int) -> list[Any]:
    """Transpose a square of `unit`-lane items within every `span` lanes of the rows, by repeated zipping."""
    count, half = rows[0].type.count, len(rows) // 2
    zips = [
        [
            start + (item + upper) * unit + lane + side
            for start in range(0, count, span)
            for item in range(half)
            for side in (0, count)
            for lane in range(unit)
        ]
        for upper in (0, half)
    ]
    for _ in range(half.bit_length()):
        rows = [_shuffle(builder, rows[i], rows[i + half], picks) for i in range(half) for picks in zips]
    return rows


@_intrinsic
def transpose_square(_: Any, source: Any, source_pitch: Any, target: Any, target_pitch: Any) -> Any:
    """Transpose as many rows as a vector has lanes. Pitches count elements. Bytes may become floats on the way."""
    vector = _vector_of(target)
    piece = 128 // vector.dtype.bitwidth  # shuffles within 128 bits are cheap on every CPU

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row(pointer: Any, pitch: Any, index: int, kind: _VectorType = vector) -> Any:
            return _address(context, builder, pointer, builder.mul(pitch, pitch.type(index)), kind)

        def read(index: int) -> Any:
            value = builder.load(row(values[0], values[1], index, _VectorType(source.dtype, vector.count)), align=1)
            return value if source == target else builder.uitofp(value, context.get_value_type(vector))

        groups = [
            _interleave(builder, [read(top + i) for i in range(piece)], 1, piece)
            for top in range(0, vector.count, piece)
        ]
        for i, pieces in enumerate(zip(*groups, strict=True)):
            for j, column in enumerate(_interleave(builder, list(pieces), piece, vector.count)):
                builder.store(column, row(values[2], values[3], j * piece + i), align=1)

    return types.void(source, types.intp, target, types.intp), emit
