"""Edge maps for the dynamic penalty rule."""

from typing import Any

import numpy as np

from stereoline.kernels.cuda.compiling import kernel
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import edge_threshold, is_flat
from stereoline.kernels.types import DIRECTIONS, Pointer, Views


@kernel
def _column_moments(image: Pointer, void: Pointer, height: int, width: int, moments: Pointer) -> None:
    """In the CPU's order, which keeps the threshold equal to the last bit."""
    x, count, total, squares = thread_index(), 0.0, 0.0, 0.0
    if x < width:
        for y in range(height):
            value, weight = np.float64(image[y * width + x]), 0.0 if void[y * width + x] else 1.0
            count, total, squares = count + weight, total + weight * value, squares + weight * value * value
        moments[x], moments[width + x], moments[2 * width + x] = count, total, squares


@kernel
def _find_threshold(moments: Pointer, width: int, tau: float, threshold: Pointer) -> None:
    if thread_index() == 0:
        threshold[0] = edge_threshold(moments, width, tau)


@kernel
def _mark_edges(image: Pointer, height: int, width: int, threshold: Pointer, edges: Pointer) -> None:
    pixel = thread_index()
    if pixel < height * width:
        (y, x), bits = place(pixel, width), 255
        for direction in range(len(DIRECTIONS)):
            dy, dx = DIRECTIONS[direction]
            is_inside = 0 <= y - dy < height and 0 <= x - dx < width
            if is_inside and is_flat(image[pixel], image[pixel - dy * width - dx], threshold[0]):
                bits ^= 1 << direction
        edges[pixel] = bits


def find_edges(workspace: CudaWorkspace, views: Views, tau: float) -> list[Any]:
    views = workspace.views_on_card(views)
    height, width = views.left.shape
    moments, threshold = (
        workspace.array("moments", (3, width), np.float64),
        workspace.array("threshold", (1,), np.float32),
    )

    def edges_of(name: str, image: Any, void: Any) -> Any:
        edges = workspace.array(f"{name} edges", (height, width), np.uint8)
        workspace.launch(_column_moments, width, image, void, height, width, moments)
        workspace.launch(_find_threshold, 1, moments, width, float(tau), threshold)
        workspace.launch(_mark_edges, height * width, image, height, width, threshold, edges)
        return edges

    return [edges_of("left", views.left, views.left_void), edges_of("right", views.right, views.right_void)]
