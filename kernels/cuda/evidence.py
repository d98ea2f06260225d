"""What SurfaceNet is shown."""

from typing import Any

import numpy as np

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import kernel
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.surfaces import (
    EVIDENCE,
    PROBES,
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
from stereoline.kernels.types import Floats, Maps, Pointer, Views, strided


def opinions_on_card(workspace: CudaWorkspace, opinions: Opinions) -> Opinions:
    fine, coarse = (
        Maps(*(workspace.on_card(f"{name} {field}", values) for field, values in maps._asdict().items()))
        for name, maps in (("fine", opinions.fine), ("coarse", opinions.coarse))
    )
    return opinions._replace(fine=fine, coarse=coarse, textures=workspace.on_card("textures", opinions.textures))


@kernel
def _texture(image: Pointer, height: int, width: int, scaling: Any, side: int, out: Pointer) -> None:
    pixel, pixels = thread_index(), height * width
    if pixel < pixels:
        y, x = place(pixel, width)
        rows, columns = (
            taps_around(y, height, width, TEXTURE_REACH),
            taps_around(x, width, 1, TEXTURE_REACH),
        )
        write_texture(image, rows, columns, scaling, ptx.at(out, side * pixels), ptx.at(out, (2 + side) * pixels))


def textures_of(workspace: CudaWorkspace, views: Views, scalings: Floats) -> Any:
    textures = workspace.array("textures", (2, 2, *views.left.shape), np.float32)
    for side in (0, 1):
        image = workspace.on_card(Views._fields[side], views[side])
        workspace.launch(_texture, image.size, image, *image.shape, tuple(scalings[side]), side, textures)
    return textures


@kernel
def _gather(opinions: Opinions, current: Pointer, rows: int, columns: int, out: Pointer) -> None:
    pixel, (height, width), raw = thread_index(), opinions.shape, ptx.registers(EVIDENCE, np.float32(0))
    if pixel < rows * columns:
        y, x = place(pixel, columns)
        row, column, probes = min(y, height - 1), min(x, width - 1), ptx.registers(PROBES, np.float32(0))
        write_probes(opinions, current, row, column, room_beside(column, width), probes, 1)
        write_evidence(opinions, current, row, column, room_beside(column, width), probes, raw, 1)
        for channel in range(EVIDENCE):
            out[cell_of(y, x, width) * EVIDENCE + channel] = squashed(raw[channel])


def gather_evidence(workspace: CudaWorkspace, opinions: Opinions, current: Any) -> Any:
    rows, columns = strided(opinions.shape, 2)
    out = workspace.array("evidence", (rows, columns, 4 * EVIDENCE), np.float32)
    given = opinions_on_card(workspace, opinions), workspace.on_card("current", current)
    workspace.launch(_gather, 4 * rows * columns, *given, 2 * rows, 2 * columns, out)
    return out
