"""The `penalty` stage: what a path pays for changing its disparity, in the cost's units."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from stereoline.cache import Stored, Writer
from stereoline.errors import StereolineError
from stereoline.kernels.cpu.edges import find_edges
from stereoline.kernels.types import DIRECTIONS, ConstantPenalties, EdgePenalties
from stereoline.stages.cost import cost_before
from stereoline.stages.method import MAP_AXES, Job, Method, Pair, register

# Far beyond any cost, and small enough that float32 sums keep the cost's digits.
Penalty = Annotated[float, Field(ge=0, le=1e6)]
Divisor = Annotated[float, Field(ge=1)]


class HandSetPenalties(Method):
    stage = "penalty"
    times_usual: ClassVar[tuple[float, float]] = (1, 1)

    p1: Penalty | None = None
    p2: Penalty | None = None

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        cost = cost_before(earlier)
        limit = cost.units().byte_limit() if cost.usual_form == "byte" else math.inf
        p1, p2 = (
            min(usual * times, limit) for usual, times in zip(cost.usual_penalties(), self.times_usual, strict=True)
        )
        return self.model_copy(
            update={"p1": float(p1 if self.p1 is None else self.p1), "p2": float(p2 if self.p2 is None else self.p2)}
        )

    def constants(self) -> ConstantPenalties:
        assert self.p1 is not None and self.p2 is not None
        return ConstantPenalties(self.p1, self.p2)

    def require_order(self, user: str) -> None:
        p1, p2 = self.constants()
        if p1 > p2:
            raise StereolineError(
                f"{user} needs p1 <= p2, not {p1:g} and {p2:g}; lower penalty.p1, or raise penalty.p2"
            )


@register
class Fixed(HandSetPenalties):
    """One P1 and one P2 everywhere."""

    method = "fixed"

    def run(self, job: Job, entry: Writer | None) -> ConstantPenalties:
        return self.constants()

    def restore(self, pair: Pair, stored: Stored) -> ConstantPenalties:
        return self.constants()

    def bytes_per_pixel(self, labels: int) -> int:
        return 0


@register
class Dynamic(HandSetPenalties):
    """Žbontar and LeCun's rule: penalties fall where a step crosses an image edge, in one view or in both."""

    method, times_usual = "dynamic", (1.6, 2.0)
    arrays = EdgePenalties._fields

    q1: Divisor = 2.0
    q2: Divisor = 2.0
    alpha: Divisor = 1.0
    tau: Annotated[float, Field(gt=0, le=1e6)] = 0.2

    def fitted_to(self, earlier: Mapping[str, Method]) -> Self:
        cost_before(earlier, "the dynamic rule")
        fitted = super().fitted_to(earlier)
        fitted.require_order("the dynamic rule")
        return fitted

    def run(self, job: Job, entry: Writer | None) -> EdgePenalties:
        p1, p2 = self.constants()
        table = np.tile([p1, p1, p2], (len(DIRECTIONS), 3, 1)) / np.array([[1], [self.q1], [self.q1 * self.q2]])
        table[DIRECTIONS.index((1, 0)), :, 0] /= self.alpha  # the ground comes nearer going down
        table[DIRECTIONS.index((-1, 0)), :, 1] /= self.alpha
        left, right = job.workspace.run(find_edges, job.pair.context[0].views, self.tau)
        if job.pair.source:
            left, right = (np.asarray(edges)[job.pair.source[1]].copy() for edges in (left, right))
        if entry:
            entry.put({"left": left, "right": right}, MAP_AXES)
            entry.put({"table": table}, ("direction", "edges", "penalty"))
        return EdgePenalties(left, right, table)

    def restore(self, pair: Pair, stored: Stored) -> EdgePenalties:
        return EdgePenalties(**stored.arrays)

    def bytes_per_pixel(self, labels: int) -> int:
        return 2
