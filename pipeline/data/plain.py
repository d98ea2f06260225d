"""Users' own datasets: files whose paths differ only in the words left, right and disparity."""

import itertools
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from stereoline.data.files import walk
from stereoline.data.maps import FORMATS, format_name
from stereoline.data.scenes import ALL, PLAIN, Scene, Truth, whole_truth
from stereoline.errors import StereolineError

_FILLER = r"(?:gt|maps?|images?|imgs?)"
_ROLE = re.compile(
    rf"(?<![a-z])(?:(?:gt|left)[_-](?=disp))?(left|right|disp)(?:arity|arities)?(?:[_-](?:left|{_FILLER}))*(?![a-z])",
    re.IGNORECASE,
)
_IMAGES = {"png", "jpg", "jpeg", "tif", "tiff", "pgm", "ppm", "bmp", "webp"}
_MOST_WORDS, _SIDES = 8, ("left", "right")

Words = tuple[str, ...]


def _truth(path: Path) -> Truth:
    """Sparse maps often mark their gaps with 0, or with one negative number such as -1."""
    values = whole_truth(path)[ALL]
    negatives = values[values < 0]
    values[values <= 0 if negatives.size and negatives.min() == negatives.max() else values == 0] = np.nan
    return {ALL: values}


def _images_for(words: Words, side: str, files: dict[Words, list[Path]]) -> list[Path]:
    """A `left` in a map's path may name its view, as in disparity/left_7, or not, as in turn_left/disparity/7."""
    choices = [(side,) if word == "disp" else (word, side) if word == "left" else (word,) for word in words]
    return next((files[chosen] for chosen in itertools.product(*choices) if chosen in files), [])


def _scene(words: Words, files: dict[Words, list[Path]]) -> Scene | None:
    """None if neither image is there."""
    truth = files[words][0]
    found = {f"{side} image": _images_for(words, side, files) for side in _SIDES}
    if not any(found.values()):
        return None
    for noun, paths in (found | {"disparity map": files[words]}).items():
        if not paths:
            raise StereolineError(
                f"{str(truth)!r} has no {noun}; add one whose path has '{noun.split()[0]}' in place of 'disparity'"
            )
        if len(paths) > 1:
            raise StereolineError(f"both {str(paths[0])!r} and {str(paths[1])!r} are a pair's {noun}; keep one")
    (left,), (right,) = found.values()
    return Scene(PLAIN, left.with_suffix(""), left, right, partial(_truth, truth))


def _visible_files(root: Path) -> Iterator[tuple[Path, str]]:
    """Each with its path below `root`, less the suffix."""
    folders = list(walk(root))
    for file in (folder / name for folder, names in folders for name in names):
        relative = file.relative_to(folders[0][0])
        if not any(part.startswith(".") for part in relative.parts):
            yield file, relative.with_suffix("").as_posix()


def _alike_files(root: Path) -> dict[str, dict[Words, list[Path]]]:
    """By the rest of the path, then by its words."""
    alike: dict[str, dict[Words, list[Path]]] = defaultdict(dict)
    for file, name in _visible_files(root):
        words = tuple(word.lower() for word in _ROLE.findall(name))
        if 0 < len(words) <= _MOST_WORDS and format_name(file) in (FORMATS if "disp" in words else _IMAGES):
            alike[_ROLE.sub("*", name)].setdefault(words, []).append(file)
    return alike


def image_pairs(root: Path, hold_both_views: bool) -> tuple[list[tuple[Path, ...]], list[Path]]:
    """The pairs, and the views without a partner."""
    pairs: list[tuple[Path, ...]] = []
    strays = []
    if hold_both_views:
        pairs += ((file,) for file, _ in _visible_files(root) if format_name(file) in _IMAGES)
    for _, files in () if hold_both_views else sorted(_alike_files(root).items()):
        left, right = ([file for words in files if set(words) == {side} for file in files[words]] for side in _SIDES)
        if len(left) == len(right) == 1:
            pairs.append((*left, *right))
        else:
            strays += left + right
    if not pairs:
        raise StereolineError(
            f"no pairs in {str(root)!r}; name them as in left01.png and right01.png, or left/1.png and right/1.png, "
            "or give --split for images that hold both views"
        )
    return pairs, strays


def plain_scenes(root: Path) -> list[Scene]:
    """As in left/7.png, right/7.png and disparity/7.pfm; or 7_left.png and its like; or 7/left.png and its like."""
    alike = _alike_files(root)
    scenes, strays = [], []
    for _, files in sorted(alike.items()):
        for words in sorted(words for words in files if "disp" in words):
            if scene := _scene(words, files):
                scenes.append(scene)
            elif "right" not in words:  # else the right view's map
                strays.append(files[words][0])
    if strays:
        fault = f"{str(strays[0])!r} has no images at its own path with 'left' and 'right' for 'disparity'"
        if not scenes:
            raise StereolineError(f"{fault}; rename them")
        logging.getLogger("stereoline").warning("Skipping %d of the maps: %s.", len(strays), fault)
    return scenes
