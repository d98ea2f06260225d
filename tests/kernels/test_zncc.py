import numpy as np
import pytest
from hypothesis import given

from stereoline.kernels.cpu import zncc
from stereoline.kernels.cpu.costs import cost_rows, stored_costs
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import ZNCC_UNITS, ConstantPenalties

import reference
from backends import dirty_workspace, on_every_backend
from scenes import generators, random_range, random_shape, random_views


def volume(workspace, views, disparities, size, dtype):
    costs = workspace.run(zncc.zncc_costs, views, disparities, size, dtype)
    return workspace.run(cost_rows, costs, range(len(views.left)), dtype).copy()


@pytest.mark.parametrize("size", [(5, 5), (7, 3)])
@on_every_backend
def test_equals_reference_however_bright(size, case):
    rng = case.rng
    views, disparities = random_views(rng, case.shape(height=40, simulated=30), np.float32), random_range(rng, 200)
    views = views._replace(left=views.left + np.float32(rng.choice([0, 65000])), right=views.right + np.float32(65000))
    floats = volume(case.workspace, views, disparities, size, np.float32)
    np.testing.assert_allclose(floats, reference.zncc(views, disparities, size), atol=1e-5)
    if case.backend != "cpu":  # equal to the last bit, or else the bytes could differ
        np.testing.assert_array_equal(floats, volume(CpuWorkspace(), views, disparities, size, np.float32))
        rounded = volume(case.workspace, views, disparities, size, np.uint8)
        np.testing.assert_array_equal(rounded, ZNCC_UNITS.quantised(floats, np.uint8))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@given(generators)
def test_fused_equals_stored_exactly_on_the_cpu(dtype, monkeypatch, rng):
    monkeypatch.setattr(zncc, "_HELD_CELLS", rng.choice([0, 1 << 30]))
    views, disparities, workspace = random_views(rng, random_shape(rng)), random_range(rng), dirty_workspace(rng)
    direct = zncc.zncc_costs(workspace, views, disparities, (5, 5), dtype)
    stored = stored_costs(workspace, volume(workspace, views, disparities, (5, 5), np.float32), direct.spec, dtype)
    fused, from_volume = (
        np.array(semi_global_match(workspace, costs, ConstantPenalties(0.2, 0.9), 4, dtype))
        for costs in (direct, stored)
    )
    np.testing.assert_array_equal(fused, from_volume)
