"""What `sgm`, `crf` and `hourglass` have in common: they give each pixel's winner."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

from pydantic import PrivateAttr

from stereoline.cache import Stored, Writer
from stereoline.kernels.types import Maps, Winners
from stereoline.kernels.workspace import Workspace
from stereoline.stages.method import MAP_AXES, REGULARISER, Iteration, Job, Method, Pair
from stereoline.stages.volumes import unrefined_maps


class Regularised(NamedTuple):
    winners: Winners
    iterations: tuple[Iteration, ...] = ()


class Regulariser(Method):
    needs: ClassVar[tuple[str, ...]] = ("cost", "penalty")
    brings: ClassVar[tuple[str, str]]  # a stage and its method, when it replaces a preset's regulariser
    own_fit: ClassVar[str | None] = None  # the sub-pixel fit that its winners are made for, if only one will do

    _stride: int = PrivateAttr(1)  # of its cost

    @property
    def role(self) -> str:
        return REGULARISER

    @abstractmethod
    def solve(self, job: Job, entry: Writer | None) -> Regularised:
        """It writes all but the winners to the entry."""

    def run(self, job: Job, entry: Writer | None) -> Regularised:
        product = self.solve(job, entry)
        if entry:
            entry.put(product.winners._asdict(), MAP_AXES)
        return product

    def restore(self, pair: Pair, stored: Stored) -> Regularised:
        return Regularised(Winners(**stored.arrays))

    def iterations_of(self, product: Regularised) -> tuple[Iteration, ...]:
        return product.iterations

    def maps(self, product: Regularised, pair: Pair, workspace: Workspace) -> Maps:
        return unrefined_maps(product.winners, pair, workspace)
