import struct
import subprocess
import sys
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given

from stereoline import Calibration, Matcher, StereolineError, inspect, match, pieces
from stereoline.configuration import build_steps
from stereoline.synthetic import synthetic_pair

from scenes import generators

PAIR = synthetic_pair(5, shape=(230, 260), largest_disparity=20, aligned=True)
RANGE = {"disparity_range": (-2, 21)}


@pytest.fixture
def small_pieces(monkeypatch):
    for name, value in (("MARGIN", 48), ("_PROCESS_BYTES", 0), ("_TORCH_BYTES", 0)):
        monkeypatch.setattr(pieces, name, value)


@given(generators)
def test_pieces_cover_the_pair_once_and_fit(rng):
    shape, first, limit = tuple(rng.integers(1, 2500, 2).tolist()), int(rng.integers(-99, 99)), rng.integers(0, 3e9)
    disparities, steps = range(first, first + int(rng.integers(1, 300))), build_steps("cnn-crf", None, {})[1:]
    plan, covered = pieces.plan_pieces(steps, shape, disparities, False, limit), np.zeros(shape, np.uint8)
    for piece in plan.pieces:
        covered[piece.window][piece.core_in_window] += 1
        (_, columns), (_, core) = piece
        assert columns.start <= max(core.start - disparities[-1], 0) and columns.stop >= min(
            core.stop - first, shape[1]
        )
    assert (covered == 1).all()
    assert plan.size <= limit or plan.size <= pieces.plan_pieces(steps, shape, disparities, False, 0).size


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"preset": "census"}, 0.999),
        ({"preset": "fast"}, 0.99),
        ({"preset": "balanced"}, 0.97),
        ({"preset": "census", "settings": {"penalty.method": "dynamic", "sgm.paths": 8}}, 0.999),
        ({"preset": "sgm-net"}, 0.995),
        ({"preset": "census", "stages": "crf,refine"}, 0.99),
        ({"preset": "cnn-crf"}, 0.98),
        ({"preset": "swnet"}, 0.9),
    ],
    ids=str,
)
def test_pieces_agree_with_the_whole(small_pieces, options, share):
    whole, cut = (match(*PAIR[:2], **RANGE, **options, memory=memory) for memory in (None, 1))
    assert "4 pieces" in cut.notes[0] and not whole.notes
    assert np.mean(abs(whole.disparity - cut.disparity) <= 0.5) >= share
    assert [step.name for step in cut.steps] == [step.name for step in whole.steps]


def test_pieces_have_depth_a_right_view_and_their_own_entries(small_pieces, tmp_path):
    options = RANGE | {"calibration": Calibration.from_focal(99, 1), "right_view": True, "left_mask": PAIR.left > 9}
    options["preset"] = "census"
    whole, cut = (match(*PAIR[:2], **options, memory=memory) for memory in (None, 1))
    for name in ("depth", "right_disparity"):
        assert np.isclose(getattr(whole, name), getattr(cut, name), 0.05, equal_nan=True).mean() > 0.99
    options |= {"stages": "all", "cache_dir": tmp_path}
    match(*PAIR[:2], **options)
    first, second = (match(*PAIR[:2], **options, memory=1) for _ in range(2))
    np.testing.assert_array_equal(second.depth, cut.depth)
    assert not first.steps[1].cached and all(step.cached for step in second.steps)
    with pytest.raises(StereolineError, match="in pieces"):
        inspect(second)


@pytest.mark.parametrize(("stages", "limit"), [(None, 50e6), ("crf", 110e6), ("cost,sgm", 110e6)])
def test_the_limit_holds(small_pieces, tmp_path, stages, limit):
    options = {
        "disparity_range": (0, 63),
        "stages": stages,
        "cache_dir": tmp_path,
        "settings": {"cost.form": "float32"},
    }
    pair = [np.tile(view, (3, 3)) for view in PAIR[:2]]
    match(*PAIR[:2], **options)  # so that compiling does not count
    matcher = Matcher(**options, memory=int(limit))
    tracemalloc.start()
    result = matcher(*pair)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < limit and "pieces" in str(result.notes)


@pytest.mark.parametrize("preset", ["balanced", "accurate", "swnet"])
def test_the_process_takes_no_more_than_is_set_aside_for_it(preset):
    program = (
        "import numpy, stereoline; image = numpy.random.default_rng(0).integers(0, 256, (32, 48), numpy.uint8); "
        f"stereoline.match(image, image, preset={preset!r})"
    )
    exec(program)  # so that compiling does not count
    status = subprocess.check_output([sys.executable, "-c", f"{program}; print(open('/proc/self/status').read())"])
    assert 1024 * int(status.split(b"VmHWM:")[1].split()[0]) < pieces.process_bytes(build_steps(preset, None, {}, []))


def test_what_no_pieces_can_hold_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "total_memory", lambda: 10**8)
    chunks = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 20_000, 8, 0, 0, 0, 0), b"IDAT"
    body = b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    with pytest.raises(StereolineError, match=r"30000 x 20000, which needs 21\.6 GB"):
        match(tmp_path / "huge.png", tmp_path / "huge.png")
    with pytest.raises(StereolineError, match="even in pieces"):
        match(*PAIR[:2], memory="50MB")
