"""What the network starts from: the standard refinement's maps, and those of the pair at half its size."""

import numpy as np

from stereoline.intensities import robust_moments
from stereoline.kernels.cpu.evidence import textures_of
from stereoline.kernels.surfaces import Opinions
from stereoline.kernels.types import Maps
from stereoline.kernels.workspace import Workspace
from stereoline.stages.method import Pair
from stereoline.stages.small_match import small_match, small_views


def opinions_of(workspace: Workspace, pair: Pair, fine: Maps) -> Opinions:
    """The smaller pair sees through noise and faint texture that the full size does not."""
    (height, width), first, last = pair.views.left.shape, pair.disparities[0], pair.disparities[-1]
    small = small_views(workspace, pair.views, min(height, 2), min(width, 2))
    coarse = small_match(workspace.scoped("half size "), small, range(first // 2, -(-last // 2) + 1), median=3)
    whole = list(map(np.asarray, pair.context[0].views))
    scalings = np.array(
        [(mean, 1 / spread) for mean, spread in map(robust_moments, whole[:2], whole[2:], strict=True)], np.float32
    )
    textures = workspace.run(textures_of, pair.views, scalings)
    return Opinions(fine, coarse, textures, (height, width), small.left.shape, (np.float32(first), np.float32(last)))
