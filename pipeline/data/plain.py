"""Users' own datasets: files whose paths differ only in the words left, right and disparity."""

import itertools
import logging
import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from stereoline.data.files import walk
from stereoline.data.images import IMAGE_SUFFIXES
from stereoline.data.maps import FORMATS, format_name
from stereoline.data.scenes import ALL, PLAIN, Scene, Truth, whole_truth
from stereoline.errors import StereolineError

_FILLER = r"(?:gt|maps?|images?|imgs?)"
_ROLE = re.compile(
    rf"(?<![a-z])(?:(?:gt|left)[_-](?=disp))?(left|right|disp)(?:arity|arities)?(?:[_-](?:left|{_FILLER}))*(?![a-z])",
    re.IGNORECASE,
)
_MOST_WORDS = 8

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
    found = {f"{side} image": _images_for(words, side, files) for side in ("left", "right")}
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


def plain_scenes(root: Path) -> list[Scene]:
    """As in left/7.png, right/7.png and disparity/7.pfm; or 7_left.png and its like; or 7/left.png and its like."""
    alike: dict[str, dict[Words, list[Path]]] = defaultdict(dict)  # by the rest of the path, then by its words
    folders = list(walk(root))
    if not any("disp" in f"{folder.relative_to(folders[0][0])}{names}".lower() for folder, names in folders):
        return []
    for file in (folder / name for folder, names in folders for name in names):
        relative = file.relative_to(folders[0][0])
        name = relative.with_suffix("").as_posix()
        words = tuple(word.lower() for word in _ROLE.findall(name))
        is_hidden = any(part.startswith(".") for part in relative.parts)
        suffixes = FORMATS if "disp" in words else IMAGE_SUFFIXES
        if 0 < len(words) <= _MOST_WORDS and not is_hidden and format_name(file) in suffixes:
            alike[_ROLE.sub("*", name)].setdefault(words, []).append(file)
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
