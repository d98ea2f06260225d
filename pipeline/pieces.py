"""How much memory a pair takes, and how one that would take too much is cut into overlapping pieces."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stereoline.configuration import Step
from stereoline.data.images import MAX_PIXELS, image_shape
from stereoline.errors import StereolineError
from stereoline.memory import in_words, total_memory

MARGIN = 128  # pixels of context on each side that is cut
PIXEL_BYTES = 36  # whatever the pieces: the images, the maps, and their files' content

_PROCESS_BYTES, _TORCH_BYTES = 300e6, 700e6  # torch as PyPI builds it, with CUDA
_STEP = 16  # pieces start at multiples of it, as SWNet's grid does
_LEAST_CORE = 96


class Piece(NamedTuple):
    window: tuple[slice, slice]  # what is matched
    core: tuple[slice, slice]  # what is kept

    @property
    def core_in_window(self) -> tuple[slice, ...]:
        return tuple(
            slice(part.start - at.start, part.stop - at.start) for part, at in zip(self.core, self.window, strict=True)
        )


class Plan(NamedTuple):
    pieces: list[Piece]
    size: float  # the whole process's bytes


def band_bytes(limit: float) -> int:
    """For SGM's bands, whose size changes no result."""
    return int(min(limit / 16, 512 << 20))


def process_bytes(steps: Sequence[Step]) -> float:
    return _PROCESS_BYTES + _TORCH_BYTES * any(step.method.needs_torch for step in steps)


def working_bytes(steps: Sequence[Step], shape: tuple[int, int], labels: int, is_cached: bool, limit: float) -> float:
    return sum(step.method.working_bytes(shape, labels, is_cached, band_bytes(limit)) for step in steps)


def refuse_if_too_large(image: object) -> None:
    """Before it is decoded. A small file can hold a huge image."""
    if isinstance(image, str | os.PathLike) and (shape := image_shape(Path(image))):
        size = PIXEL_BYTES * shape[0] * shape[1]
        if size > total_memory() and shape[0] * shape[1] <= MAX_PIXELS:
            raise StereolineError(
                f"{str(image)!r} is {shape[1]} x {shape[0]}, which needs {in_words(size)} even in pieces, and there "
                f"are {in_words(total_memory())}; crop it or scale it down"
            )


def _cuts(length: int, count: int, before: int, after: int, from_end: bool) -> list[tuple[slice, slice]]:
    """Each part's window and core."""
    phase = length % _STEP if from_end else 0
    ends = sorted({0, length, *(length * index // count // _STEP * _STEP + phase for index in range(1, count))})
    before, after = (-(-margin // _STEP) * _STEP for margin in (before, after))
    return [(slice(max(a - before, 0), min(b + after, length)), slice(a, b)) for a, b in itertools.pairwise(ends)]


def _lengths(cuts: list[tuple[slice, slice]]) -> list[int]:
    return [window.stop - window.start for window, _ in cuts]


def plan_pieces(
    steps: Sequence[Step], shape: tuple[int, int], disparities: range, is_cached: bool, limit: float
) -> Plan:
    """The least work that fits; or else the smallest pieces, if the machine can hold those."""
    height, width = shape
    fixed = process_bytes(steps) + PIXEL_BYTES * height * width
    whole = fixed + working_bytes(steps, shape, len(disparities), is_cached, limit)
    if whole <= limit or not steps:
        return Plan([Piece(*[(slice(0, height), slice(0, width))] * 2)], whole)
    fixed += max(step.method.context_bytes for step in steps) * height * width
    # A piece's partners lie beside it, and so do the left pixels that compete with its own for them.
    spread = len(disparities) // 2
    before, after = (MARGIN + max(end, spread) for end in (disparities[-1], -disparities[0]))
    down = [_cuts(height, count, MARGIN, MARGIN, True) for count in range(1, max(height // _LEAST_CORE, 1) + 1)]
    across = [_cuts(width, count, before, after, False) for count in range(1, max(width // max(before, after), 1) + 1)]

    def judged(cuts: tuple[list[tuple[slice, slice]], ...]) -> tuple[float, int]:
        rows, columns = map(_lengths, cuts)
        size = fixed + working_bytes(steps, (max(rows), max(columns)), len(disparities), is_cached, limit)
        return size, sum(rows) * sum(columns)

    choices = [(*judged(cuts), cuts) for cuts in itertools.product(down, across)]
    # Where the limit is out of reach, a tenth more memory is not worth many times the work.
    allowed = limit if (least := min(size for size, *_ in choices)) <= limit else 1.1 * least
    size, _, (rows, columns) = min((choice for choice in choices if choice[0] <= allowed), key=lambda choice: choice[1])
    if size > max(limit, total_memory()):
        raise StereolineError(
            f"{width} x {height} pixels at {len(disparities)} disparities need {in_words(size)} even in pieces, "
            f"and there are {in_words(total_memory())}; narrow the disparity range, or scale the images down"
        )
    return Plan([Piece(*zip(*cut, strict=True)) for cut in itertools.product(rows, columns)], size)
