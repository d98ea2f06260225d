"""Finding the pairs of public datasets, and their truth, in the folders as they are distributed."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereoline.data.images import read_bytes, read_image
from stereoline.data.maps import read_disparity
from stereoline.data.scenes import (
    ALL,
    ETH3D,
    KITTI_2012,
    KITTI_2015,
    MIDDLEBURY_2014,
    MIDDLEBURY_CLASSIC,
    SCENE_FLOW,
    VISIBLE,
    Scene,
    Truth,
    whole_truth,
)
from stereoline.errors import StereolineError
from stereoline.kernels.types import Array, Floats


def _within(disparity: Floats, region: NDArray[np.bool_]) -> Floats:
    if region.shape != disparity.shape:
        raise StereolineError("a mask of the truth differs from it in size; unpack the dataset again")
    return np.where(region, disparity, np.float32(np.nan))


def _one_channel(path: Path) -> Array:
    image = read_image(path)
    return image if image.ndim == 2 else image[..., 0]


def _kitti_truth(files: dict[str, Path], objects: Path) -> Truth:
    truth = {region: read_disparity(path) for region, path in files.items()}
    if objects.is_file():
        foreground = _one_channel(objects) > 0
        for region in files:
            truth[f"{region} background"] = _within(truth[region], ~foreground)
            truth[f"{region} foreground"] = _within(truth[region], foreground)
    return truth


def _kitti(folder: Path) -> Iterator[Scene]:
    for dataset, suffix, views in (
        (KITTI_2015, "_0", [("image_2", "image_3")]),
        (KITTI_2012, "", [("colored_0", "colored_1"), ("image_0", "image_1")]),
    ):
        left, right = next((pair for pair in views if (folder / pair[0]).is_dir()), views[0])
        for image in sorted((folder / left).glob("*_10.png")):
            maps = {VISIBLE: folder / f"disp_noc{suffix}" / image.name, ALL: folder / f"disp_occ{suffix}" / image.name}
            if files := {region: path for region, path in maps.items() if path.is_file()}:
                truth = partial(_kitti_truth, files, folder / "obj_map" / image.name)
                yield Scene(dataset, folder / image.stem, image, folder / right / image.name, truth)


def _with_mask(disparity: Floats, mask: Path) -> Truth:
    visible = {VISIBLE: _within(disparity, _one_channel(mask) == 255)} if mask.is_file() else {}
    return {**visible, ALL: disparity}


def _masked_truth(path: Path) -> Truth:
    return _with_mask(read_disparity(path), path.with_name("mask0nocc.png"))


def _is_eth3d(folder: Path) -> bool:
    return (folder / "cameras.txt").is_file() or folder.parent.name.startswith("two_view")


def stated_range(folder: Path) -> tuple[int, int] | None:
    """Of a Middlebury scene. ETH3D's ndisp is just the image's width."""
    file = folder / "calib.txt"
    count = not _is_eth3d(folder) and file.is_file() and re.search(rb"ndisp\s*=\s*(\d+)", read_bytes(file))
    return (0, int(count[1]) - 1) if count else None


def _middlebury_2014_or_eth3d(folder: Path) -> Iterator[Scene]:
    beside = folder.parent.parent / f"{folder.parent.name}_gt" / folder.name
    found = [path for path in (folder / "disp0GT.pfm", folder / "disp0.pfm", beside / "disp0GT.pfm") if path.is_file()]
    if not found or not (folder / "im0.png").is_file():
        return
    yield Scene(
        ETH3D if _is_eth3d(folder) else MIDDLEBURY_2014,
        folder,
        folder / "im0.png",
        folder / "im1.png",
        partial(_masked_truth, found[0]),
        stated_range(folder),
    )


class _ClassicLayout(NamedTuple):
    left: str
    right: str
    truth: str
    right_truth: str
    mask: str
    scale: Callable[[Path, int], float]  # from the folder and the image's width


def _stated_scale(folder: Path, width: int) -> float:
    stated = re.search(rb"[1-9]\d*", read_bytes(folder / "info.txt"))
    if not stated:
        raise StereolineError(
            f"{str(folder / 'info.txt')!r} does not state the truth's scale; unpack the dataset again"
        )
    return int(stated[0])


def _scale_2001_or_2003(folder: Path, width: int) -> float:
    return 1800 / width if width in (450, 900, 1800) else 8


def _scale_2005_or_2006(folder: Path, width: int) -> float:
    return max(round(1330 / width), 1)


def _scale_of_tsukuba(folder: Path, width: int) -> float:
    return 16


# In 2003, 2005 and 2006 the stored values are full-size disparities, whatever the images' size.
_CLASSIC_LAYOUTS = (
    _ClassicLayout("imL.png", "imR.png", "groundtruth.png", "", "nonocc.png", _stated_scale),
    _ClassicLayout("im2.ppm", "im6.ppm", "disp2.pgm", "disp6.pgm", "occl.png", _scale_2001_or_2003),
    _ClassicLayout("im2.png", "im6.png", "disp2.png", "disp6.png", "occl.png", _scale_2001_or_2003),
    _ClassicLayout("view1.png", "view5.png", "disp1.png", "disp5.png", "", _scale_2005_or_2006),
    _ClassicLayout("scene1.row3.col3.ppm", "scene1.row3.col4.ppm", "truedisp.row3.col3.pgm", "", "", _scale_of_tsukuba),
)


def _classic_truth(folder: Path, layout: _ClassicLayout) -> Truth:
    def read(name: str) -> Floats:
        stored = _one_channel(folder / name)
        return _within((stored / layout.scale(folder, stored.shape[1])).astype(np.float32), stored > 0)

    disparity = read(layout.truth)
    if (folder / "all.png").is_file():  # the second evaluation leaves some scenes' borders out
        disparity = _within(disparity, _one_channel(folder / "all.png") == 255)
    if (folder / layout.mask).is_file() or not (folder / layout.right_truth).is_file():
        return _with_mask(disparity, folder / layout.mask)
    match = np.rint(np.arange(disparity.shape[1]) - np.nan_to_num(disparity)).astype(int)
    agrees = np.abs(np.take_along_axis(read(layout.right_truth), match.clip(0), axis=1) - disparity) <= 1
    return {VISIBLE: _within(disparity, agrees & (match >= 0)), ALL: disparity}


def _middlebury_classic(folder: Path) -> Iterator[Scene]:
    for layout in _CLASSIC_LAYOUTS:
        if (folder / layout.left).is_file() and (folder / layout.truth).is_file():
            truth = partial(_classic_truth, folder, layout)
            yield Scene(MIDDLEBURY_CLASSIC, folder, folder / layout.left, folder / layout.right, truth)
            return


def _scene_flow(folder: Path) -> Iterator[Scene]:
    passes = [part for part in folder.parents if re.fullmatch(r"(frames|RGB)_(clean|final)pass", part.name)]
    if folder.name != "left" or not passes:
        return
    maps = passes[0].with_name("disparity") / folder.relative_to(passes[0])
    maps = maps if maps.is_dir() else maps.parent  # the sampler has no `left` folder there
    for image in sorted(folder.glob("*.png")):
        if (truth := maps / f"{image.stem}.pfm").is_file():
            right = folder.with_name("right") / image.name
            yield Scene(SCENE_FLOW, folder / image.stem, image, right, partial(whole_truth, truth))


LAYOUTS = (_kitti, _middlebury_2014_or_eth3d, _middlebury_classic, _scene_flow)
