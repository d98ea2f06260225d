"""The Python API. The command line is built on it."""

import contextlib
import functools
import logging
import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ByteSize, TypeAdapter, ValidationError

from stereoline.advice import notes_on
from stereoline.cache import Store
from stereoline.configuration import Step, build_steps
from stereoline.devices import new_workspace, uses_card
from stereoline.errors import StereolineError, unknown
from stereoline.inputs import Image, Picture, colours_of, grey_views, read_pair, seen_from_the_right
from stereoline.kernels.cpu.images import mirrored
from stereoline.kernels.cpu.workspace import DEFAULT_THREADS
from stereoline.kernels.types import Maps
from stereoline.kernels.workspace import DeviceError, Workspace
from stereoline.runner import Run, StepReport
from stereoline.stages.method import METHODS, Pair
from stereoline.tensors import beside, borrow, is_on_card

DEFAULT_CACHE_LIMIT = "10GB"
MAX_THREADS = 1024

# `match` hands its buffers to the next call, unless they are large: fresh ones would cost a quarter of the time.
_spare: list[tuple[int | None, Workspace]] = []

_NO_MAPS = Maps(np.empty((0, 0), np.float32), np.empty((0, 0), np.float32), np.empty((0, 0), np.uint8))


@dataclass(frozen=True)
class Result:
    """The maps of the left view, each H x W; empty if the stages that were named make no disparity.

    They are NumPy arrays, or tensors on the card if the images were.

    Attributes:
        disparity: float32 pixels, with x_right = x_left - d. NaN only where the input has no data, unless
            `refine.fill` is off.
        confidence: float32 from 0 to 1; 0 where the disparity was filled in.
        status: uint8 flags of `Status`; 0 is a plain measurement.
        disparity_range: the range that was searched, both ends included.
        right_disparity: on request, the right view's map, with x_left = x_right + d.
        steps: each step's time, whether it came from the cache, and the energies and bounds of `crf`.
        device: where it ran, "cpu" or "cuda".
    """

    disparity: Any
    confidence: Any
    status: Any
    disparity_range: tuple[int, int]
    right_disparity: Any
    steps: tuple[StepReport, ...]
    device: str
    _range_was_given: bool = field(repr=False)

    def __post_init__(self) -> None:
        if not is_on_card(self.status):
            _ = self.notes  # before the caller can change the maps

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """Advice, such as that the range seems too narrow. For tensors, it waits for the card when first read."""
        first, last = self.disparity_range
        return notes_on(self.disparity, self.status, range(first, last + 1), self._range_was_given)


def checked_range(ends: Sequence[int] | None) -> range:
    if ends is None:
        return range(0)
    try:
        first, last = map(operator.index, ends)
    except (TypeError, ValueError):
        raise StereolineError(
            f"the disparity range cannot be {ends!r}; give two whole numbers, as in (0, 127)"
        ) from None
    if first > last:
        raise StereolineError(f"the disparity range {first}:{last} is empty; give the smaller end first")
    return range(first, last + 1)


def checked_threads(threads: int | None) -> int:
    if threads is not None and threads not in range(1, MAX_THREADS + 1):
        raise StereolineError(f"threads cannot be {threads!r}; give a number from 1 to {MAX_THREADS}")
    return int(threads or DEFAULT_THREADS)


def _selected(steps: list[Step], names: Sequence[str]) -> set[str]:
    known = dict.fromkeys(name for step in steps for name in (step.method.stage, step.name))
    for name in names or [""]:
        if name not in known and name in METHODS:
            raise StereolineError(f"these steps have no {name}; add it to steps, or drop it from the stages")
        if name not in known:
            raise unknown("stage", name, known)
    return {step.name for step in steps if step.name in names or step.method.stage in names}


@functools.lru_cache
def cache_bytes(limit: int | str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(limit))
    except ValidationError:
        raise StereolineError(f"the cache limit cannot be {limit!r}; give a size such as 500MB or 10GB") from None


class Matcher:
    """Matches pair after pair with one configuration, and keeps its buffers between them.

    Several threads may call one matcher at once, and so may a forked child.

    Args:
        preset: the name of a preset; `census` unless the configuration file names one.
        disparity_range: (min, max), both included. Estimated for each pair when absent.
        config: a TOML file that changes the preset.
        settings: changes that overrule both, such as `{"penalty.p2": 60}`.
        stages: run only as far as these stages, and keep their products if there is a `cache_dir`.
        cache_dir: the folder of the HDF5 cache. Without one, no product is written to disk.
        cache_limit: its size, in bytes or as in "500MB".
        device: "auto", "cpu" or "cuda".
        threads: how many to use for one pair; by default, all usable cores.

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
        config: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        stages: str | Sequence[str] | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_limit: int | str = DEFAULT_CACHE_LIMIT,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        self._threads = checked_threads(threads)
        named = stages.replace(",", " ").split() if isinstance(stages, str) else list(stages or ())
        self._steps = build_steps(preset, None if config is None else Path(config), settings or {}, named)
        self._range = checked_range(disparity_range)
        self._kept = set() if stages is None else _selected(self._steps, named)
        limit = cache_bytes(cache_limit)
        self._store = Store(Path(os.path.expanduser(cache_dir)), limit) if cache_dir else None
        self._uses_card, self._needs_card = uses_card(device), device == "cuda"
        self._idle: dict[int | None, list[Workspace]] = {}  # by card; None is the CPU

    def __call__(
        self,
        left: Image,
        right: Image,
        *,
        left_mask: Image | None = None,
        right_mask: Image | None = None,
        right_view: bool = False,
    ) -> Result:
        """Match a rectified pair.

        Args:
            left, right: paths, arrays or CUDA tensors of H x W (grey), H x W x 3 (RGB) or H x W x 4. NaN is no data.
            left_mask, right_mask: paths or arrays, 0 where there is no data.
            right_view: whether to compute the right view's map too, which doubles the time.
        """
        pictures = read_pair(left, right, left_mask, right_mask)
        tensor = pictures[0].pixels if is_on_card(pictures[0].pixels) else None
        if self._uses_card:
            card = 0 if tensor is None else tensor.get_device()
            try:
                return self._match(card, pictures, tensor, right_view)
            except DeviceError as error:
                fault = str(error)  # and not the error, whose frames would hold on to the card's memory
            if self._needs_card:
                raise StereolineError(fault)
            logging.getLogger("stereoline").warning("Matching on the CPU: %s.", fault.partition(";")[0])
        return self._match(None, [picture.on_host() for picture in pictures], tensor, right_view)

    def _match(self, card: int | None, pictures: Sequence[Picture], tensor: Any, right_view: bool) -> Result:
        idle = self._idle.setdefault(card, [])
        try:
            workspace = idle.pop()
        except IndexError:
            workspace = new_workspace(card)
        workspace.threads = self._threads

        def delivered(array: Any) -> Any:
            return workspace.deliver(array) if tensor is None else beside(tensor, workspace.deliver(array))

        with workspace.serving(None if tensor is None else borrow(tensor)):
            views = grey_views(workspace, *pictures)
            colours = (
                colours_of(pictures[0], pictures[1], views)
                if any(step.method.reads_colour for step in self._steps)
                else None
            )
            run = Run(self._steps, Pair(views, self._range, colours), workspace, self._store, self._kept)
            disparity, confidence, status = map(delivered, run.finish() or _NO_MAPS)
            searched, right_disparity = run.pair.disparities, None
            if right_view:  # not cached, so that its entries cannot evict the left view's
                swapped = colours and (colours[1][:, ::-1], colours[0][:, ::-1])
                pair = Pair(seen_from_the_right(workspace, views), searched, swapped)
                maps = Run(self._steps, pair, workspace, None, self._kept).finish()
                right_disparity = delivered(workspace.run(mirrored, maps.disparity) if maps else _NO_MAPS.disparity)
        idle.append(workspace)  # not after an error or an interrupt: workers may still be writing to it
        ends, device = (searched[0], searched[-1]), "cpu" if card is None else "cuda"
        return Result(disparity, confidence, status, ends, right_disparity, run.reports, device, bool(self._range))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_idle": {}}


def match(
    left: Image,
    right: Image,
    *,
    left_mask: Image | None = None,
    right_mask: Image | None = None,
    right_view: bool = False,
    **options: Any,
) -> Result:
    """Match one rectified pair. `options` are those of `Matcher`.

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
    result = matcher(left, right, left_mask=left_mask, right_mask=right_mask, right_view=right_view)
    _spare[:] = [(card, kept) for card, idle in matcher._idle.items() for kept in idle if kept.size <= kept.spare_bytes]
    return result
