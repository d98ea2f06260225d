"""From what users name as a dataset to its scenes."""

import functools
import re
from pathlib import Path
from typing import Any

import numpy as np

from stereoline.data.files import walk
from stereoline.data.plain import plain_scenes
from stereoline.data.public import LAYOUTS
from stereoline.data.scenes import ALL, SYNTHETIC, VISIBLE, Scene, Truth
from stereoline.errors import StereolineError

MAX_SYNTHETIC = 1_000_000


def _synthetic_scenes(name: str) -> list[Scene]:
    from stereoline.synthetic.photographs import LARGEST_DISPARITY, synthetic_pair

    given = re.fullmatch(r"synthetic:(\d{1,9})(?::(\d{1,18}))?", name)
    if not given or not 1 <= int(given[1]) <= MAX_SYNTHETIC:
        raise StereolineError(
            f"a dataset cannot be {name!r}; give synthetic:COUNT or synthetic:COUNT:FIRST_SEED, "
            f"with 1 to {MAX_SYNTHETIC:,} scenes"
        )
    first, render = int(given[2] or 0), functools.lru_cache(4)(synthetic_pair)

    def view(seed: int, index: int) -> Any:
        return render(seed)[index]

    def truth(seed: int) -> Truth:
        pair = render(seed)
        return {VISIBLE: np.where(pair.occluded, np.float32(np.nan), pair.disparity), ALL: pair.disparity}

    def scene(seed: int) -> Scene:
        left, right = (functools.partial(view, seed, index) for index in (0, 1))
        return Scene(
            SYNTHETIC, Path(f"synthetic-{seed}"), left, right, functools.partial(truth, seed), (0, LARGEST_DISPARITY)
        )

    return [scene(seed) for seed in range(first, first + int(given[1]))]


def find_scenes(root: Path) -> list[Scene]:
    """Every pair with truth at or below `root`, in the order of their paths; or those of `synthetic:COUNT`."""
    if str(root).partition(":")[0] == "synthetic" and not root.is_dir():
        return _synthetic_scenes(str(root))
    scenes = [scene for folder, _ in walk(root) for layout in LAYOUTS for scene in layout(folder)] or plain_scenes(root)
    if not scenes:
        raise StereolineError(
            f"no pairs with truth in {str(root)!r}; give a KITTI, Middlebury, ETH3D or Scene Flow folder as "
            "distributed, or one with folders named left, right and disparity"
        )
    return scenes
