"""Transposing, which turns paths along rows into paths down columns."""

from stereoline.kernels.compiling import subroutine
from stereoline.kernels.cpu.simd import at, lanes, transpose_square
from stereoline.kernels.types import Pointer


@subroutine
def transpose(source: Pointer, source_pitch: int, target: Pointer, target_pitch: int, rows: int, columns: int) -> None:
    """Copy `rows` x `columns` elements, touching no others."""
    side = lanes(target)
    if rows < side or columns < side:
        for row in range(rows):
            for column in range(columns):
                target[column * target_pitch + row] = source[row * source_pitch + column]
        return
    for row in range(0, rows, side):
        for column in range(0, columns, side):
            y, x = min(row, rows - side), min(column, columns - side)  # the last squares overlap their neighbours
            transpose_square(
                at(source, y * source_pitch + x), source_pitch, at(target, x * target_pitch + y), target_pitch
            )
