import numpy as np

from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import DIRECTIONS
from stereoline.stages.method import Job, Pair
from stereoline.stages.penalty import Dynamic

from scenes import box_scene, plain_views


def test_the_dynamic_rule_divides_at_edges_and_favours_the_ground():
    job = Job(Pair(plain_views(*box_scene()[:2]), range(5)), CpuWorkspace(), {})
    table = Dynamic(p1=12, p2=60, q1=3, q2=2, alpha=2).run(job, None).table
    np.testing.assert_array_equal(table[DIRECTIONS.index((0, 1))], [[12, 12, 60], [4, 4, 20], [2, 2, 10]])
    np.testing.assert_array_equal(table[DIRECTIONS.index((1, 0)), 0], [6, 12, 60])
    np.testing.assert_array_equal(table[DIRECTIONS.index((-1, 0)), 0], [12, 6, 60])
