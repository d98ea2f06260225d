"""What SurfaceNet is shown."""

from typing import Any

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at, loader, on_stack, store
from stereoline.kernels.cpu.transpose import transpose
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.surfaces import (
    BEHIND_REACH,
    EVIDENCE,
    TEXTURE_REACH,
    Opinions,
    cell_of,
    room_beside,
    squashed,
    taps_around,
    write_evidence,
    write_probes,
    write_texture,
)
from stereoline.kernels.types import Array, Floats, Maps, Views, strided

RUN = 64  # pixels at a time, whose channels wait in planes on the stack
new_planes = on_stack(EVIDENCE * RUN)
_load_evidence = loader(EVIDENCE)


@inline
def run_from(x: int, width: int) -> int:
    """How many pixels have this one's `room_beside`."""
    return max(min(width - BEHIND_REACH - x, RUN), 1) if x >= BEHIND_REACH else 1


@inline
def flat_maps(maps: Maps) -> Maps:
    return Maps(at(maps.disparity, 0), at(maps.confidence, 0), at(maps.status, 0))


@inline
def flat(opinions: Opinions) -> Opinions:
    fine, coarse, textures, shape, coarse_shape, ends = opinions
    return Opinions(flat_maps(fine), flat_maps(coarse), at(textures, 0), shape, coarse_shape, ends)


@kernel
def _texture_rows(top: int, bottom: int, view: Array, scaling: Any, textures: Floats, levels: Floats) -> None:
    (height, width), image, texture, level = view.shape, at(view, 0), at(textures, 0), at(levels, 0)
    for y in range(top, bottom):
        rows = taps_around(y, height, width, TEXTURE_REACH)
        for x in range(TEXTURE_REACH, width - TEXTURE_REACH):
            write_texture(image, rows, (x - TEXTURE_REACH, x, x + TEXTURE_REACH), scaling, texture, level)
        for step in range(min(2 * TEXTURE_REACH, width)):
            x = width - 1 - step // 2 if step & 1 else step // 2
            write_texture(image, rows, taps_around(x, width, 1, TEXTURE_REACH), scaling, texture, level)


def textures_of(workspace: CpuWorkspace, views: Views, scalings: Floats) -> Floats:
    """As in `Opinions`. `scalings` are each view's mean, and 1 over its deviation."""
    textures = workspace.array("textures", (2, 2, *views.left.shape), np.float32)
    for side in (0, 1):
        workspace.split(_texture_rows, len(views.left), views[side], tuple(scalings[side]), *textures[:, side])
    return textures


@kernel
def _evidence_rows(top: int, bottom: int, given: Opinions, current: Floats, out: Floats) -> None:
    opinions, (height, width), disparities = flat(given), given.shape, at(current, 0)
    probes, planes, pixels = new_planes(), new_planes(), new_planes()
    for y in range(2 * top, 2 * bottom):
        x, row = 0, min(y, height - 1)
        while x < 2 * out.shape[1]:
            first = min(x, width - 1)
            count, room = run_from(first, width), room_beside(first, width)
            for i in range(count):  # in one loop with the next, the columns would be worked out lane by lane
                write_probes(opinions, disparities, row, first + i, room, at(probes, i), RUN)
            for i in range(count):
                write_evidence(opinions, disparities, row, first + i, room, at(probes, i), at(planes, i), RUN)
            transpose(planes, RUN, pixels, EVIDENCE, EVIDENCE, count)
            for i in range(count):
                store(at(out, 0), cell_of(y, x + i, width) * EVIDENCE, _load_evidence(pixels, i * EVIDENCE))
            x += count
        if y & 1:
            values = at(out, y >> 1)
            for i in range(out.shape[1] * out.shape[2]):
                values[i] = squashed(values[i])


def gather_evidence(workspace: CpuWorkspace, opinions: Opinions, current: Floats) -> Floats:
    """For each square of four pixels, valid until planes are fitted: the two share a buffer."""
    out = workspace.array("evidence or moments", (*strided(opinions.shape, 2), 4 * EVIDENCE), np.float32)
    workspace.split(_evidence_rows, len(out), opinions, current, out)
    return out
