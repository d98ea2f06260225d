"""What every method of every stage has in common."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from stereoline.cache import Stored, Writer
from stereoline.cameras.framing import Framing, Request
from stereoline.errors import StereolineError
from stereoline.fingerprints import code_fingerprint
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Maps, Views, Window
from stereoline.kernels.workspace import Workspace
from stereoline.parameters import Parameters

REGULARISER = "regulariser"  # the role of `sgm`, `crf` and `hourglass`
MAP_AXES = ("y", "x")
VOLUME_AXES = ("y", "x", "disparity")


class Pair(NamedTuple):
    """The views, and the disparities to search. Before `rectify`, an empty range asks for an estimate."""

    views: Views
    disparities: range
    colours: tuple[Array, Array] | None = None  # H x W x RGB, on the host; only if both have it, and a step reads it
    request: Request = Request()
    framing: Framing = Framing()
    source: tuple[Any, Window] | None = None  # of a piece: the whole pair, and its place there

    def cut(self, window: Window) -> Self:
        views = Views(*(np.ascontiguousarray(np.asarray(view)[window]) for view in self.views))
        colours = self.colours and (self.colours[0][window], self.colours[1][window])
        return self._replace(views=views, colours=colours, source=(self, window))

    @property
    def context(self) -> tuple[Self, Window]:
        """What is scaled by the whole image must be cut from it, or pieces would differ at their seams."""
        height, width = self.views.left.shape
        return self.source or (self, (slice(0, height), slice(0, width)))

    def framed(self, framing: Framing, views: Views, disparities: range, workspace: CpuWorkspace | None = None) -> Self:
        def colour(side: int, image: Array) -> Array:
            image, void = framing.image(workspace or CpuWorkspace(), side, image, np.asarray(self.views[2 + side]))
            return np.ascontiguousarray(np.where(void[..., None], np.asarray(views[side])[..., None], image))

        colours = self.colours and (colour(0, self.colours[0]), colour(1, self.colours[1]))
        return self._replace(views=views, disparities=disparities, colours=colours, framing=framing)

    def images(self, in_colour: bool) -> tuple[Array, Array]:
        """On the host. They are grey if there is no colour."""
        return self.colours if in_colour and self.colours else (np.asarray(self.views[0]), np.asarray(self.views[1]))


class Iteration(NamedTuple):
    """The energy of a labelling, and a lower bound on that of any other."""

    energy: float
    bound: float

    @property
    def gap(self) -> float:
        """0 proves the labelling optimal, but for rounding."""
        return max(self.energy - self.bound, 0.0)


@dataclass(frozen=True)
class Job:
    """What a step works with."""

    pair: Pair
    workspace: Workspace
    inputs: Mapping[str, Any]  # the product of each role in `Method.needs`


class Method(Parameters):
    """A way to do a stage. Its fields are the parameters that users set."""

    stage: ClassVar[str]
    method: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ()
    arrays: ClassVar[tuple[str, ...]] = ()  # those of its cache entry that `restore` reads
    is_dear: ClassVar[bool] = False  # dearer to compute than to read, and so cached even if no stage is named
    context_bytes: ClassVar[int] = 0  # what a piece needs for each pixel of the whole pair
    needs_torch: ClassVar[bool] = False
    code: ClassVar[str]

    @property
    def role(self) -> str:
        """What later steps know it by, in their `needs`."""
        return self.stage

    @property
    def reads_colour(self) -> bool:
        return False

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        """The method with the defaults that depend on the earlier stages filled in. Raises if it cannot follow them."""
        return self

    @abstractmethod
    def run(self, job: Job, entry: Writer | None) -> Any:
        """Make the product, and write it to the entry if there is one."""

    @abstractmethod
    def restore(self, pair: Pair, stored: Stored) -> Any:
        """The product, from its cache entry."""

    @abstractmethod
    def bytes_per_pixel(self, labels: int) -> int:
        """The size of its cache entry."""

    def working_bytes(self, shape: tuple[int, int], labels: int, is_cached: bool, band_bytes: int) -> float:
        """The memory that it takes, at most."""
        return 2 * math.prod(shape) * self.bytes_per_pixel(labels)

    def iterations_of(self, product: Any) -> tuple[Iteration, ...]:
        return ()

    def maps(self, product: Any, pair: Pair, workspace: Workspace) -> Maps | None:
        """The disparity that the product stands for, if the pipeline stops here."""
        return None


METHODS: dict[str, dict[str, type[Method]]] = {
    stage: {} for stage in ("rectify", "cost", "penalty", "sgm", "crf", "hourglass", "refine", "depth")
}


def register[MethodType: type[Method]](method: MethodType) -> MethodType:
    # The source is read now: an edit made while this process runs must not be credited with its results.
    if not isinstance(getattr(method, "method", None), str):
        raise StereolineError(f"{method.__name__} has no name; give it one, as in method = 'sad'")
    modules = {kind.__module__ for kind in method.__mro__ if issubclass(kind, Method)}
    method.code = code_fingerprint(*modules)
    METHODS[method.stage][method.method] = method
    return method
