"""The Python API. The command line is built on it."""

import contextlib
import logging
import math
import operator
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stereoline.cache import Store
from stereoline.cameras.formats import AnyCalibration, as_calibration
from stereoline.cameras.framing import Request
from stereoline.cameras.rigs import rigs_for
from stereoline.cameras.rows import LEAST_SIDE
from stereoline.cameras.verdicts import NoPairError
from stereoline.configuration import Step, build_steps
from stereoline.devices import new_workspace, uses_card
from stereoline.errors import StereolineError, unknown
from stereoline.inputs import Image, Picture, colours_of, grey_views, read_pair, seen_from_the_right
from stereoline.kernels.cpu.images import mirrored
from stereoline.kernels.cpu.workspace import DEFAULT_THREADS
from stereoline.kernels.types import Array, Maps, Views
from stereoline.kernels.workspace import DeviceError, Workspace
from stereoline.memory import byte_count, memory_limit
from stereoline.pieces import refuse_if_too_large
from stereoline.result import Result
from stereoline.runner import Run
from stereoline.stages.method import METHODS, Pair
from stereoline.tensors import beside, borrow, is_on_card

DEFAULT_CACHE_LIMIT = "10GB"
MAX_THREADS = 1024

_ALL = "all"  # as a stage

# `match` hands its buffers to the next call, unless they are large: fresh ones would cost a quarter of the time.
_spare: list[tuple[int | None, Workspace]] = []

_NO_MAPS = Maps(np.empty((0, 0), np.float32), np.empty((0, 0), np.float32), np.empty((0, 0), np.uint8))


def checked_range(ends: Sequence[int] | None) -> range:
    if ends is None:
        return range(0)
    try:
        first, last = map(operator.index, ends)
    except TypeError, ValueError:
        raise StereolineError(
            f"the disparity range cannot be {ends!r}; give two whole numbers, as in (0, 127)"
        ) from None
    if first > last:
        raise StereolineError(f"the disparity range {first}:{last} is empty; give the smaller end first")
    return range(first, last + 1)


def _checked_depths(ends: Sequence[float] | None) -> tuple[float, float] | None:
    if ends is None:
        return None
    try:
        near, far = map(float, ends)
    except TypeError, ValueError:
        near = far = math.nan
    if not 1e-9 < near < far:
        raise StereolineError(f"the depth range cannot be {ends!r}; give a near end above 0, then a farther one")
    return near, far


def checked_threads(threads: int | None) -> int:
    if threads is not None and threads not in range(1, MAX_THREADS + 1):
        raise StereolineError(f"threads cannot be {threads!r}; give a number from 1 to {MAX_THREADS}")
    return int(threads or DEFAULT_THREADS)


def _selected(steps: list[Step], names: Sequence[str]) -> set[str]:
    """With `rectify`, without whose pair the others could not be looked at."""
    known = dict.fromkeys([*(name for step in steps for name in (step.method.stage, step.name)), _ALL])
    for name in names or [""]:
        if name not in known and name in METHODS:
            raise StereolineError(f"these steps have no {name}; add it to steps, or drop it from the stages")
        if name not in known:
            raise unknown("stage", name, known)
    return {"rectify", *(step.name for step in steps if {step.name, step.method.stage, _ALL} & set(names))}


def _as_matched(pictures: Sequence[Picture], given: Views, run: Run) -> tuple[Array, Array]:
    """With black, or NaN, where there is no data."""
    framing, images = run.pair.framing, []
    for side, picture in enumerate(pictures):
        void = np.asarray(given[2 + side]) != 0
        pixels = np.where(void[..., None], np.atleast_3d(given[side]), np.atleast_3d(picture.on_host().pixels))
        image, void = framing.image(run.workspace.host, side, pixels, void)
        image[void] = 0 if image.dtype == np.uint8 else np.nan
        images.append(np.ascontiguousarray(framing.turn.undone(image if image.shape[2] > 1 else image[..., 0])))
    return images[0], images[1]


def _right_disparity(run: Run) -> Any:
    """It is not cached, so that its entries cannot evict the left view's."""
    views, disparities, colours, *_ = run.pair
    swapped = colours and (colours[1][:, ::-1], colours[0][:, ::-1])
    maps = run.of_framed(Pair(seen_from_the_right(run.workspace, views), disparities, swapped)).finish()
    return run.workspace.run(mirrored, maps.disparity) if maps else _NO_MAPS.disparity


class Matcher:
    """Matches pair after pair with one configuration, and keeps its buffers between them.

    Several threads may call one matcher at once, and so may a forked child.

    Args:
        preset: the name of a preset; `balanced` unless the configuration file names one.
        disparity_range: (min, max), both included. Estimated for each pair when absent.
        calibration: one or two files, or what `read_calibration` or `Calibration.from_focal` gives.
        depth_range: (near, far) in metres, in place of a disparity range.
        vertical: the second camera is below the first. A calibration file says so itself.
        split: how one image holds both views: "side-by-side" or "top-bottom".
        config: a TOML file that changes the preset.
        settings: changes that overrule both, such as `{"penalty.p2": 60}`.
        stages: run only as far as these stages, or "all", and keep their products if there is a `cache_dir`.
        cache_dir: the folder of the HDF5 cache. Without one, no product is written to disk.
        cache_limit: its size, in bytes or as in "500MB".
        device: "auto", "cpu" or "cuda".
        threads: how many to use for one pair; by default, all usable cores.
        memory: a pair that would take more is matched in pieces; by default, half of all there is.

    Example:
        >>> import skimage.data, stereoline
        >>> left, right, _ = skimage.data.stereo_motorcycle()
        >>> matcher = stereoline.Matcher(preset="census", disparity_range=(0, 63))
        >>> matcher(left, right).disparity.shape
        (500, 741)
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        disparity_range: Sequence[int] | None = None,
        calibration: AnyCalibration | None = None,
        depth_range: Sequence[float] | None = None,
        vertical: bool = False,
        split: str | None = None,
        config: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        stages: str | Sequence[str] | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_limit: int | str = DEFAULT_CACHE_LIMIT,
        device: str = "auto",
        threads: int | None = None,
        memory: int | str | None = None,
    ) -> None:
        self._memory = None if memory is None else byte_count(memory, "memory")
        self._threads = checked_threads(threads)
        named = stages.replace(",", " ").split() if isinstance(stages, str) else list(stages or ())
        self._steps = build_steps(preset, None if config is None else Path(config), settings or {}, named)
        self._range = checked_range(disparity_range)
        self._calibration, self._split = as_calibration(calibration), split
        self._request = Request((), bool(vertical), _checked_depths(depth_range))
        if self._request.depths and self._range:
            raise StereolineError("a depth range sets the disparity range; give one of the two")
        self._needs_cameras = bool(self._request.depths) or "depth" in named
        self._check_cameras()
        self._kept = set() if stages is None else _selected(self._steps, named)
        limit = byte_count(cache_limit, "cache limit")
        self._store = Store(Path(os.path.expanduser(cache_dir)), limit) if cache_dir else None
        self._uses_card, self._needs_card = uses_card(device), device == "cuda"
        self._idle: dict[int | None, list[Workspace]] = {}  # by card; None is the CPU

    def _check_cameras(self) -> None:
        if self._needs_cameras and not self._calibration:
            raise StereolineError("depth needs the cameras; give a calibration, or a focal length and a baseline")

    def _steps_to_run(self) -> list[Step]:
        return [step for step in self._steps if self._calibration or step.method.stage != "depth"]

    def _is_worth_keeping(self, workspace: Workspace) -> bool:
        return True

    def __call__(
        self,
        left: Image,
        right: Image | None = None,
        *,
        left_mask: Image | None = None,
        right_mask: Image | None = None,
        right_view: bool = False,
        rectified: bool = False,
    ) -> Result:
        """Match a pair: a rectified one, unless there is a calibration.

        Args:
            left, right: paths, arrays or CUDA tensors of H x W (grey), H x W x 3 (RGB) or H x W x 4. NaN is no data.
                Without `right`, `left` holds both views.
            left_mask, right_mask: paths or arrays, 0 where there is no data.
            right_view: whether to compute the right view's map too, which doubles the time.
            rectified: whether the result should hold the images as they were matched.
        """
        for image in (left, right):
            refuse_if_too_large(image)
        pictures = read_pair(left, right, left_mask, right_mask, self._split)
        is_guess = right is None and not self._split
        try:
            if is_guess and min(pictures[0].pixels.shape[:2]) < LEAST_SIDE:
                raise NoPairError("too small to tell")
            return self._match_anywhere(pictures, right_view, rectified)
        except NoPairError:
            if not is_guess:
                raise
        raise StereolineError("one image alone is no pair, unless it holds both views; give a left and a right image")

    def _match_anywhere(self, pictures: Sequence[Picture], *extras: bool) -> Result:
        tensor = pictures[0].pixels if is_on_card(pictures[0].pixels) else None
        if self._uses_card:
            card = 0 if tensor is None else tensor.get_device()
            try:
                return self._match(card, pictures, tensor, *extras)
            except DeviceError as error:
                fault = str(error)  # and not the error, whose frames would hold on to the card's memory
            if self._needs_card:
                raise StereolineError(fault)
            logging.getLogger("stereoline").warning("Matching on the CPU: %s.", fault.partition(";")[0])
        return self._match(None, [picture.on_host() for picture in pictures], tensor, *extras)

    def _given(self, workspace: Workspace, left: Picture, right: Picture) -> Pair:
        request, (height, width, *channels) = self._request, left.pixels.shape
        if self._calibration:
            rigs = rigs_for(self._calibration, (width, height), bool(channels), request.vertical)
            request = request._replace(rigs=rigs)
        views, reads_colour = grey_views(workspace, left, right), any(step.method.reads_colour for step in self._steps)
        return Pair(views, self._range, colours_of(left, right, views) if reads_colour else None, request)

    def _match(
        self, card: int | None, pictures: Sequence[Picture], tensor: Any, right_view: bool, rectified: bool
    ) -> Result:
        idle = self._idle.setdefault(card, [])
        try:
            workspace = idle.pop()
        except IndexError:
            workspace = new_workspace(card)
        workspace.threads = self._threads

        def delivered(array: Any) -> Any:
            return workspace.deliver(array) if tensor is None else beside(tensor, workspace.deliver(array))

        with workspace.serving(None if tensor is None else borrow(tensor)):
            given = self._given(workspace, *pictures)
            run = Run(self._steps_to_run(), given, workspace, self._store, self._kept, memory_limit(self._memory))
            maps, depth, framing = run.finish() or _NO_MAPS, run.made("depth"), run.pair.framing
            framing = framing._replace(notes=framing.notes + run.notes)
            turn, searched = framing.turn, framing.turn.range(run.pair.disparities)
            disparity = delivered(turn.disparity(maps.disparity))
            confidence, status = (delivered(turn.undone(values)) for values in maps[1:])
            depth = None if depth is None else delivered(turn.undone(depth))
            images = _as_matched(pictures, given.views, run) if rectified else None
            right_disparity = delivered(turn.disparity(_right_disparity(run))) if right_view else None
        if self._is_worth_keeping(workspace):
            idle.append(workspace)  # not after an error or an interrupt: workers may still be writing to it
        ends, device = (searched[0], searched[-1]), "cpu" if card is None else "cuda"
        is_given = bool(self._range or self._request.depths)
        return Result(
            disparity,
            confidence,
            status,
            depth,
            ends,
            right_disparity,
            images,
            run.reports,
            device,
            framing,
            run.record(),
            is_given,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_idle": {}}


def match(
    left: Image,
    right: Image | None = None,
    *,
    left_mask: Image | None = None,
    right_mask: Image | None = None,
    right_view: bool = False,
    rectified: bool = False,
    **options: Any,
) -> Result:
    """Match one pair. `options` are those of `Matcher`.

    Example:
        >>> import skimage.data, stereoline
        >>> left, right, _ = skimage.data.stereo_motorcycle()
        >>> result = stereoline.match(left, right, preset="census")
        >>> round(float(result.disparity[250, 370]))
        49
    """
    matcher = Matcher(**options)
    with contextlib.suppress(IndexError):
        card, workspace = _spare.pop()
        matcher._idle[card] = [workspace]
    result = matcher(
        left, right, left_mask=left_mask, right_mask=right_mask, right_view=right_view, rectified=rectified
    )
    _spare[:] = [(card, kept) for card, idle in matcher._idle.items() for kept in idle if kept.size <= kept.spare_bytes]
    return result
