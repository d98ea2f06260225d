"""Users' own datasets: files whose paths differ only in the words left, right and disparity."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

from stereoline.data.files import walk
from stereoline.data.maps import FORMATS, format_name
from stereoline.data.scenes import PLAIN, Scene, whole_truth
from stereoline.errors import StereolineError

_ROLE = re.compile(
    r"(?<![a-z])(?:left[_-](?=disp))?(left|right|disp)(?:arity|arities)?(?:[_-]left)?(?![a-z])", re.IGNORECASE
)
_IMAGES = {"png", "jpg", "jpeg", "tif", "tiff", "pgm", "ppm", "bmp", "webp"}
_ROLES = {"left": ("left image", _IMAGES), "right": ("right image", _IMAGES), "disp": ("disparity map", FORMATS)}


def plain_scenes(root: Path) -> list[Scene]:
    """As in left/7.png, right/7.png and disparity/7.pfm; or 7_left.png and its like; or 7/left.png and its like."""
    found: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    folders = list(walk(root))
    for folder, names in folders:
        for file in (folder / name for name in names):
            relative = file.relative_to(folders[0][0])
            name = relative.with_suffix("").as_posix()
            roles = {word.lower() for word in _ROLE.findall(name)}
            roles -= {"left"} if "disp" in roles else set()  # the left view's map
            is_hidden = any(part.startswith(".") for part in relative.parts)
            if len(roles) == 1 and not is_hidden and format_name(file) in _ROLES[role := roles.pop()][1]:
                found[_ROLE.sub("*", name)][role].append(file)
    scenes = []
    for files in (files for _, files in sorted(found.items())):
        if "disp" not in files:
            continue
        for role, (noun, _) in _ROLES.items():
            if not files[role]:
                raise StereolineError(
                    f"{str(files['disp'][0])!r} has no {noun}; add one whose path has '{role}' in place of 'disparity'"
                )
            if len(files[role]) > 1:
                raise StereolineError(
                    f"both {str(files[role][0])!r} and {str(files[role][1])!r} are a pair's {noun}; keep one"
                )
        left, right, truth = (files[role][0] for role in _ROLES)
        scenes.append(Scene(PLAIN, left.with_suffix(""), left, right, partial(whole_truth, truth)))
    return scenes
