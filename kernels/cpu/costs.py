"""Cost sources: what lets SGM compute costs as it goes, or read them from a volume, with the same code.

Costs come in *blocks*: one vector of neighbouring pixels for each label. A source is a named tuple that implements
`costs_at`. It exists twice, once for pixels along a row and once for pixels down a column.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.compiling import implements, kernel
from stereoline.kernels.cpu.simd import Vector, at, claim, lanes, load, splat, store
from stereoline.kernels.cpu.transpose import transpose
from stereoline.kernels.cpu.workspace import CpuWorkspace, lane_count
from stereoline.kernels.types import Array, Costs, CostSpec, Pointer


class Sources(NamedTuple):
    along_rows: Any
    down_columns: Any


def costs_at(source: Any, y: int, x: int, labels: int, block: Pointer) -> Any:
    """A *reader* for the pixels from (y, x) on: a named tuple that implements `cost_of`. It may use `block`.

    A pixel outside the image must get one cost for all labels: that leaves a path as if it had not begun.
    """
    raise NotImplementedError


def cost_of(reader: Any, label: int, like: Pointer) -> Vector:
    raise NotImplementedError


class Block(NamedTuple):
    """The reader of costs that have been written out."""

    costs: Pointer


@implements(cost_of, Block)
def _written_cost(reader: Block, label: int, like: Pointer) -> Vector:
    return load(reader.costs, label * lanes(like))


class _Stored(NamedTuple):
    volume: Array
    down_columns: bool


class _Widened(NamedTuple):
    """A source of bytes for paths of floats, or its reader."""

    inner: Any
    factor: np.float32


@implements(costs_at, _Stored)
def _read_block(source: _Stored, y: int, x: int, labels: int, block: Pointer) -> Block:
    height, width, _ = source.volume.shape
    if source.down_columns:
        skipped, pixels, pitch = 0, min(lanes(block), height - y), width * labels
    else:
        skipped, pixels, pitch = max(-x, 0), min(x + lanes(block), width) - max(x, 0), labels
    if pixels < lanes(block):
        for cell in range(labels * lanes(block)):
            block[cell] = 0
    transpose(at(source.volume, y, x + skipped), pitch, at(block, skipped), lanes(block), pixels, labels)
    return Block(block)


@implements(costs_at, _Widened)
def _widen_block(source: _Widened, y: int, x: int, labels: int, block: Pointer) -> _Widened:
    return _Widened(costs_at(source.inner, y, x, labels, block), source.factor)


@implements(cost_of, _Widened)
def _widened_cost(reader: _Widened, label: int, like: Pointer) -> Vector:
    return cost_of(reader.inner, label, like) * splat(reader.factor, like)


def stored_costs(workspace: CpuWorkspace, volume: Array, spec: CostSpec, dtype: DTypeLike) -> Costs:
    """The costs in an H x W x D volume, for paths of `dtype`."""
    if volume.dtype not in (dtype, np.uint8):
        converted = np.empty(volume.shape, dtype)
        for row, out in zip(volume, converted, strict=True):
            out[:] = spec.units.quantised(row, dtype)
        volume = converted
    volume = np.ascontiguousarray(volume)
    sources = Sources(_Stored(volume, False), _Stored(volume, True))
    if volume.dtype != dtype:
        sources = Sources(*(_Widened(source, spec.units.conversion(np.uint8, dtype)[0]) for source in sources))
    return Costs(spec, sources)


@kernel
def _write_rows(counter: Array, rows: int, thread: int, source: Any, top: int, blocks: Array, out: Array) -> None:
    (_, width, labels), block = out.shape, at(blocks, thread)
    row = claim(counter)
    while row < rows:
        for x in range(0, width, lanes(block)):
            reader = costs_at(source, top + row, x, labels, block)
            for label in range(labels):
                store(block, label * lanes(block), cost_of(reader, label, block))
            transpose(block, lanes(block), at(out, row, x), labels, labels, min(lanes(block), width - x))
        row = claim(counter)


def cost_rows(workspace: CpuWorkspace, costs: Costs, rows: range, dtype: DTypeLike) -> Array:
    """Those rows of the H x W x D volume, valid until the next call."""
    labels = len(costs.spec.disparities)
    out = workspace.array("cost rows", (len(rows), costs.spec.width, labels), dtype)
    blocks = workspace.array("cost blocks", (workspace.threads, labels * lane_count(dtype)), dtype)
    workspace.share(_write_rows, len(rows), costs.source.along_rows, rows.start, blocks, out)
    return out


def dense_costs(workspace: CpuWorkspace, costs: Costs, dtype: DTypeLike) -> Array:
    """The whole volume: a stored one in place, and any other written out."""
    source = costs.source.along_rows
    return (
        source.volume if isinstance(source, _Stored) else cost_rows(workspace, costs, range(costs.spec.height), dtype)
    )
