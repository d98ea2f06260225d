"""What the stages that make a volume share."""

from stereoline.cache import Writer
from stereoline.kernels.cpu.refine import refine
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.types import ConstantPenalties, Costs, CostSpec, Maps, Refinement, Winners
from stereoline.kernels.workspace import Workspace
from stereoline.stages.method import Pair

_NO_REFINEMENT = Refinement("none", check=False, check_tolerance=0, speckle_size=0, speckle_step=0, fill=True, median=1)


def describe_volume(entry: Writer, spec: CostSpec) -> None:
    """Record what the volume means, for readers that have only the file."""
    entry.describe(
        image_scale=1 / spec.stride,
        stride=spec.stride,
        first_disparity=spec.disparities[0],
        largest_cost=float(spec.units.largest),
        byte_scale=spec.units.byte_scale,
    )


def cheapest_labels(workspace: Workspace, costs: Costs, dtype: type) -> Winners:
    """Which SGM picks if there are no penalties."""
    return workspace.run(semi_global_match, costs, ConstantPenalties(0, 0), 4, dtype)


def unrefined_maps(winners: Winners, pair: Pair, workspace: Workspace) -> Maps:
    return workspace.run(refine, winners, pair.views, pair.disparities, _NO_REFINEMENT)
