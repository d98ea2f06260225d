"""What every method of every stage has in common."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from stereoline.cache import Stored, Writer
from stereoline.fingerprints import code_fingerprint
from stereoline.kernels.types import Maps, Views
from stereoline.kernels.workspace import Workspace
from stereoline.parameters import Parameters

MAP_AXES = ("y", "x")
VOLUME_AXES = ("y", "x", "disparity")


class Pair(NamedTuple):
    """The views, and the disparities to search. Before `rectify`, an empty range asks for an estimate."""

    views: Views
    disparities: range


@dataclass(frozen=True)
class Job:
    """What a step works with."""

    pair: Pair
    workspace: Workspace
    inputs: Mapping[str, Any]  # the product of each stage in `Method.needs`


class Method(Parameters):
    """A way to do a stage. Its fields are the parameters that users set."""

    stage: ClassVar[str]
    method: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ()
    arrays: ClassVar[tuple[str, ...]] = ()  # those of its cache entry that `restore` reads
    is_dear: ClassVar[bool] = False  # dearer to compute than to read, and so cached even if no stage is named
    code: ClassVar[str]

    def fitted_to(self, earlier: Mapping[str, "Method"]) -> Self:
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

    def maps(self, product: Any, pair: Pair, workspace: Workspace) -> Maps | None:
        """The disparity that the product stands for, if the pipeline stops here."""
        return None


METHODS: dict[str, dict[str, type[Method]]] = {stage: {} for stage in ("rectify", "cost", "penalty", "sgm", "refine")}

MethodType = TypeVar("MethodType", bound=type[Method])


def register(method: MethodType) -> MethodType:
    # The source is read now: an edit made while this process runs must not be credited with its results.
    method.code = code_fingerprint(method.__module__)
    METHODS[method.stage][method.method] = method
    return method
