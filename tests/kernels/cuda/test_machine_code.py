"""What the simulator cannot show: that each kernel compiles, and to what."""

import functools
import importlib
import pkgutil
import re
from types import SimpleNamespace

import numpy as np
import pytest
from numba.cuda import dispatcher

from stereoline.kernels import cuda as package
from stereoline.kernels.convolution import Convolution
from stereoline.kernels.cpu.backtracking import follow_lines, sweep_back
from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.convolution import convolve
from stereoline.kernels.cpu.costs import cost_rows, stored_costs
from stereoline.kernels.cpu.dual_mm import dual_mm
from stereoline.kernels.cpu.edges import find_edges
from stereoline.kernels.cpu.evidence import gather_evidence, textures_of
from stereoline.kernels.cpu.images import box_sums, grey_view, mirrored
from stereoline.kernels.cpu.refine import refine
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.cpu.surfaces import fit_planes
from stereoline.kernels.cpu.zncc import zncc_costs
from stereoline.kernels.cuda import compiling
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.surfaces import Opinions
from stereoline.kernels.types import ConstantPenalties, EdgePenalties, EdgeWeights, Refinement

from scenes import plain_views
from simulator import SimulatedCard

FIXED, SIGNED = ConstantPenalties(0.1, 0.2), ConstantPenalties(0.2, 0.1)


@pytest.fixture(autouse=True)
def no_card_needed(monkeypatch):
    """Numba asks the current card for its capability, though only that of the whole kernel counts."""
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(7, 5)))


def launches_of(job):
    card = SimulatedCard(np.random.default_rng(0))
    card.simulate = lambda *_: None
    job(CudaWorkspace(card).run)
    return list(dict.fromkeys(launch for action, _, launch in card.log if action == "launch"))


def sgm(run, labels=128, penalties=FIXED, paths=4, dtype=np.uint8, window=(9, 5)):
    costs = run(
        census_costs,
        plain_views(*np.zeros((2, 1, 1), np.uint8)),
        range(labels),
        census_offsets(window, window == (9, 5)),
        True,
    )
    return run(semi_global_match, costs, penalties, paths, dtype)


def every_kernel(run):
    for dtype, median in ((np.uint8, 5), (np.float32, 3)):
        image = np.zeros((1, 1), dtype)
        views = plain_views(run(grey_view, image, image == 0)[0], image)
        run(mirrored, image)
        run(box_sums, image, 1, 1)
        edges = EdgePenalties(*run(find_edges, views, 1), np.zeros((8, 3, 3)))
        census = run(census_costs, views, range(128), census_offsets((9, 5), True), True)
        stored = run(zncc_costs, views, range(128), (5, 5), dtype)
        run(stored_costs, np.zeros((1, 1, 128), np.float32 if dtype == np.uint8 else np.uint8), census.spec, dtype)
        run(cost_rows, census if dtype == np.uint8 else stored, range(1), dtype)
        for costs, penalties in ((census, FIXED), (census, edges), (stored, FIXED), (stored, SIGNED)):
            winners = run(semi_global_match, costs, penalties, 4, dtype, len)
        run(dual_mm, stored, EdgeWeights(np.zeros((2, 1, 1), np.float32), 1, 2), 2, dtype)
        run(refine, winners, views, range(128), Refinement("none", True, 1, 1, 1, True, median))
    thinned = run(census_costs, plain_views(*np.zeros((2, 2, 2), np.uint8)), range(128), [(0, 1)], True, 2)
    winners = run(semi_global_match, thinned, FIXED, 4, np.uint8)
    maps = run(
        refine,
        winners,
        plain_views(*np.zeros((2, 2, 2), np.uint8)),
        range(128),
        Refinement("none", True, 1, 1, 1, True, 3),
    )
    opinions = Opinions(
        maps, maps, run(textures_of, views, np.ones((2, 2), np.float32)), (1, 1), (1, 1), (np.float32(0),) * 2
    )
    layer = Convolution.of(np.zeros((32, 80, 1, 1)), np.zeros(32), 1, 0, 0)
    advice = run(convolve, "layer", layer, run(gather_evidence, opinions, maps.disparity), None, "out")
    run(fit_planes, opinions, maps.disparity, advice, [0], 0)
    taps = np.zeros((4, 1, 1), np.int32)
    tapped, back = run(follow_lines, np.zeros((1, 1, 1), np.uint8), np.zeros((4, 1, 1, 4), np.float32), taps, 1)
    run(sweep_back, back, taps, tapped, False)
    # The most that stays in registers.
    sgm(run, 512, edges, 8, np.uint8, (11, 11))
    sgm(run, 512, SIGNED, 8, np.float32)
    sgm(run, 256)


@functools.cache
def compiled(launch, capability):
    ptx = compiling.to_ptx(*launch, capability)
    report = compiling.assemble(ptx, capability)[1]
    return ptx, [
        int(size) for size in re.search(r"(\d+) bytes stack.* (\d+) bytes spill.* (\d+) bytes spill", report).groups()
    ]


LAUNCHES = launches_of(every_kernel)


def test_no_kernel_is_left_out():
    modules = (
        importlib.import_module(found.name) for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    )
    kernels = {value for module in modules for value in vars(module).values() if isinstance(value, compiling.Kernel)}
    assert kernels == {kernel for kernel, _ in LAUNCHES}


@pytest.mark.parametrize("capability", [(7, 5), (9, 0)], ids=["sm_75", "sm_90"])
@pytest.mark.parametrize("launch", LAUNCHES, ids=lambda launch: launch[0].function.__name__)
def test_stays_in_registers_and_rounds_as_the_cpu_does(launch, capability):
    ptx, stack_and_spills = compiled(launch, capability)
    assert stack_and_spills == [0, 0, 0]
    assert not re.search(r"\bcall\b|\.approx|div\.full", ptx)
    if not launch[0].function.__module__.endswith(("convolution", "evidence", "surfaces")):  # those have a tolerance
        assert not re.search(r"\bmul\.f32", ptx)
        assert ("fma.rn.f32" in ptx) == (launch[0].function.__name__ == "_correlate")


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_widest_range_takes_local_memory_but_spills_nothing(dtype):
    for launch in launches_of(lambda run: sgm(run, 1 << 14, SIGNED, 4, dtype))[-2:]:
        stack, *spills = compiled(launch, (9, 0))[1]
        assert 0 < stack <= 16 << 10 and spills == [0, 0]


@pytest.mark.parametrize(
    ("capability", "instructions"),
    [((7, 5), ["shfl.sync.bfly"]), ((8, 6), ["min.f16x2", "redux.sync"]), ((9, 0), ["min.u16x2", "redux.sync"])],
)
def test_paths_use_what_each_card_has(capability, instructions):
    ptx, _ = compiled(launches_of(lambda run: sgm(run, 256))[-2], capability)
    assert all(instruction in ptx for instruction in [*instructions, "st.global.v2"])


def test_machine_code_is_kept_and_damage_costs_a_recompile(tmp_path, monkeypatch):
    assembled, assemble = [], compiling.assemble
    monkeypatch.setattr(compiling, "machine_code_folder", lambda: tmp_path)
    monkeypatch.setattr(compiling, "assemble", lambda *given: assembled.append(given[1]) or assemble(*given))
    (launch,) = launches_of(lambda run: run(mirrored, np.zeros((1, 1), np.uint8)))
    first = compiling.machine_code(*launch, (9, 0))
    assert compiling.machine_code(*launch, (9, 0)) == first and first.entry in first.cubin
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    for capability in ((9, 0), (9, 0), (7, 5)):
        compiling.machine_code(*launch, capability)
    assert assembled == [(9, 0), (9, 0), (7, 5)]
