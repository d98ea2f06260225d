"""Finding the pairs in a folder or a list, by their names. Paths are strings here: `Path` is slow for 100,000."""

import collections
import csv
import io
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stereoline.data.files import walk
from stereoline.data.images import IMAGE_SUFFIXES, read_text
from stereoline.errors import StereolineError

_MOST_CHARACTERS = 1 << 30

_SIDE = re.compile(r"(?<![A-Za-z])(?:left|right)(?![a-z])|(?:Left|Right)(?![a-z])|(?<![A-Z])(?:LEFT|RIGHT)(?![A-Z])")
_NO_VIEW = re.compile(r"(?<![a-z])(?:disp|disparity|disparities|motion_boundaries|occlusions?)(?![a-z])", re.IGNORECASE)
_VIEW_FOLDER = re.compile(r"(?:^|/)(?:((?:image|colored)_0?[0-3]|cam[01])(?:/data)?)/[^/]+$")
_RIGHT_FOLDERS = {f"{stem}{first}": f"{stem}{first + 1}" for stem in ("image_", "image_0") for first in (0, 2)}
_RIGHT_FOLDERS |= {"colored_0": "colored_1", "cam0": "cam1"}
# Of a scene's folder, the first of these that it has. Middlebury 2001 has nine views, and truth for two.
_SCENE_FILES = (
    ("im2", "im6"),
    ("view1", "view5"),
    ("im0", "im1"),
    ("imL", "imR"),
    ("scene1.row3.col3", "scene1.row3.col4"),
)


class Item(NamedTuple):
    name: str  # of its outputs: the left image's path in the dataset, without the suffix and the folder of its side
    left: str
    right: str | None
    calibration: tuple[str, ...] = ()
    cameras: tuple[int, int] | None = None


class Found(NamedTuple):
    items: list[Item]
    strays: list[str]  # views without a partner


def _images(root: Path, skipped: Path | None) -> dict[str, list[str]]:
    """By the path below `root` without the suffix."""
    images, top = collections.defaultdict(list), os.path.normpath(root.absolute())
    for folder, names in walk(root, skipped):
        prefix = (
            folder.relative_to(top).as_posix().removeprefix(".")
            if folder == Path(top)
            else f"{folder.relative_to(top).as_posix()}/"
        )
        for name in () if "/." in f"/{prefix}" else names:
            stem, _, suffix = name.rpartition(".")
            if suffix.lower() in IMAGE_SUFFIXES and stem[:1] not in ("", "."):
                images[prefix + stem].append(f"{folder}{os.sep}{name}")
    return images


class _Reading(NamedTuple):
    """Of a left image's path."""

    name: str
    partners: Sequence[str]
    home: str = ""  # the folder that holds both views
    view_folder: str = ""


def _as_right(word: re.Match[str]) -> str:
    return {"left": "right", "Left": "Right", "LEFT": "RIGHT"}.get(word[0], word[0])


def _reading(stem: str, stems: dict[str, list[str]]) -> _Reading | bool:
    """For any but a left view, whether it is a right one."""
    folder, slash, file = stem.rpartition("/")
    if found := _VIEW_FOLDER.search(stem):
        home, view = stem[: found.start(1)], found[1]
        if view in _RIGHT_FOLDERS:
            return _Reading(home + file, [home + _RIGHT_FOLDERS[view] + stem[found.end(1) :]], home, view)
        return view in _RIGHT_FOLDERS.values()
    if any(file in names for names in _SCENE_FILES):
        present = (names for names in _SCENE_FILES if all(folder + slash + name in stems for name in names))
        left, right = next(present, None) or next(names for names in _SCENE_FILES if file in names)
        return _Reading(folder, [folder + slash + right], folder + slash, left) if file == left else file == right
    if not (words := list(_SIDE.finditer(stem))) or _NO_VIEW.search(stem):
        return False
    if words[-1][0].lower() == "right":
        return True
    # Earlier words may name the side too, as in left/left7, or not, as in turn_left/left7.
    partners = [stem[: word.start()] + _SIDE.sub(_as_right, stem[word.start() :]) for word in reversed(words)]
    return _Reading("/".join(part for part in stem.split("/") if part.lower() != "left"), partners)


def _calibrations(top: str, reading: _Reading) -> Iterator[tuple[str, ...]]:
    """Where each layout keeps them."""
    home, view = f"{top}/{reading.home}", reading.view_folder
    if view == "cam0":
        yield f"{home}cam0/sensor.yaml", f"{home}cam1/sensor.yaml"
    elif view:
        frame = posixpath.basename(reading.name).partition("_")[0]
        places = f"calib_cam_to_cam/{frame}.txt", f"calib/{frame}.txt", "calib.txt", "calib_cam_to_cam.txt"
        yield from ((home + place,) for place in (["calib.txt"] if view == "im0" else [*places, f"../{places[-1]}"]))


def _item(top: str, reading: _Reading, left: str, right: str) -> Item:
    view, name = reading.view_folder, reading.name or os.path.basename(top) or "pair"  # noqa: PTH119
    files = next((files for files in _calibrations(top, reading) if all(map(os.path.isfile, files))), ())
    is_kitti, first = (
        view.startswith(("image_", "colored_")),
        2 if view.startswith("colored") or view[-1:] == "2" else 0,
    )
    return Item(
        name, left, right, tuple(map(os.path.normpath, files)), (first, first + 1) if files and is_kitti else None
    )


def _in_folder(root: Path, skipped: Path | None, hold_both_views: bool) -> Found:
    stems, top = _images(root, skipped), os.path.normpath(root.absolute())
    if hold_both_views:
        return Found([Item(stem, file, None) for stem, files in stems.items() for file in files], [])
    readings = {stem: reading for stem in stems if (reading := _reading(stem, stems))}
    unclaimed, items = set(readings), dict[tuple[str, str], list[Item]]()
    for stem, reading in readings.items():
        if not isinstance(reading, bool) and (partner := next((at for at in reading.partners if at in stems), None)):
            unclaimed -= {stem, partner}
            pairs = [_item(top, reading, left, right) for left in stems[stem] for right in stems[partner]]
            if reading.view_folder in ("image_0", "image_00"):  # KITTI's grey views, unless it has them in colour
                items.setdefault((reading.home, reading.name), pairs)
            else:
                items[reading.home if reading.view_folder else stem, reading.name] = pairs
    return Found(
        [item for pairs in items.values() for item in pairs], sorted(file for stem in unclaimed for file in stems[stem])
    )


def _listed(path: Path) -> Found:
    """Relative paths start at the list's folder."""
    text, folder = read_text(path, _MOST_CHARACTERS), path.absolute().parent
    first_line = next((line for line in io.StringIO(text) if line.strip() and not line.startswith("#")), "")
    reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=first_line.count), skipinitialspace=True)
    columns, rows = ["left", "right", "calibration", "name"], list[dict[str, str]]()
    try:
        for cells in ([cell.strip() for cell in cells] for cells in reader):
            if not rows and {"left", "right"} <= set(map(str.lower, cells)):
                columns = list(map(str.lower, cells))
            elif any(cells) and not cells[0].startswith("#"):
                rows.append(dict(zip(columns, cells, strict=False)))
                if not all(map(rows[-1].get, ("left", "right"))) or "\0" in "".join(cells):
                    raise csv.Error("it lacks a left or a right image")
                if {"", ".", ".."} & set((rows[-1].get("name") or "-").replace("\\", "/").split("/")):
                    raise csv.Error("its name is no plain relative path")
    except csv.Error as error:
        raise StereolineError(f"line {reader.line_num} of {str(path)!r}: {error}; give rows of left,right") from None

    def located(cell: str) -> str:
        return os.path.normpath(folder / os.path.expanduser(cell.replace("\\", "/")))

    lefts = [located(row["left"]) for row in rows]
    common = os.path.commonpath([os.path.dirname(left) for left in lefts] or ["."])  # noqa: PTH120
    items = (
        Item(
            row.get("name") or os.path.splitext(left[len(common) :].lstrip(os.sep))[0].replace(os.sep, "/"),  # noqa: PTH122
            left,
            located(row["right"]),
            tuple(located(file.strip()) for file in row.get("calibration", "").split("|") if file),
        )
        for row, left in zip(rows, lefts, strict=True)
    )
    return Found(list(dict.fromkeys(items)), [])


def is_dataset(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".csv", ".tsv")


def find_pairs(dataset: Path, hold_both_views: bool = False, skipped: Path | None = None) -> Found:
    """In the order of their names. The folder `skipped` is not looked into."""
    items, strays = (
        _listed(dataset)
        if is_dataset(dataset) and not dataset.is_dir()
        else _in_folder(dataset, skipped, hold_both_views)
    )
    if not items:
        lone = f" ({strays[0]!r} has no partner)" if strays else ""
        raise StereolineError(
            f"no pairs in {str(dataset)!r}{lone}; name them as in left01.png and right01.png, or left/1.png and "
            "right/1.png, list them in a CSV file, or give --split for images that hold both views"
        )
    by_name: dict[str, Item] = {}
    for item in items:
        if (other := by_name.setdefault(item.name.casefold(), item)) is not item:
            first, second = (other.left, item.left) if other.left != item.left else (other.right, item.right)
            raise StereolineError(f"{first!r} and {second!r} both make the pair {item.name!r}; rename or remove one")
    return Found(sorted(items, key=lambda item: item.name), strays)
