import numpy as np
import pytest

from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import ConstantPenalties

from scenes import random_views


@pytest.mark.parametrize("threads", [2, 16])
def test_a_kitti_frame_keeps_the_threads_busy(threads):
    busy = {}

    class Counting(CpuWorkspace):
        def share(self, kernel, pieces, *arguments):
            rounds = -(-pieces // threads)
            busy[kernel.__name__] = pieces / (rounds * threads)
            super().share(kernel, pieces, *arguments)

    workspace, views = Counting(threads), random_views(np.random.default_rng(0), (375, 1242))
    costs = census_costs(workspace, views, range(128), census_offsets((9, 5), True), True)
    semi_global_match(workspace, costs, ConstantPenalties(11, 35), 4, np.uint8)
    assert len(busy) == 3
    assert min(busy.values()) > 0.6
