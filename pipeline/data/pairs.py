"""Finding the pairs in a folder or a list, by their names. Paths are strings here: `Path` is slow for 100,000."""

import collections
import contextlib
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
from stereoline.data.public import stated_range
from stereoline.errors import StereolineError

MANIFEST = "manifest.jsonl"

_MOST_CHARACTERS = 1 << 30

_SIDE = re.compile(r"(?<![A-Za-z])(?:left|right)(?![a-z])|(?:Left|Right)(?![a-z])|(?<![A-Z])(?:LEFT|RIGHT)(?![A-Z])")
_SIDE_FOLDER = re.compile(r"(?<![^/])(?:left|right)(?=/)", re.IGNORECASE)
_NO_VIEW = re.compile(
    r"(?<![^/])(?:disp(?:arity|arities)?|motion_boundaries|occlusions?)/|(?<![a-z])disp(?:arity)?(?![a-z])[^/]*$",
    re.IGNORECASE,
)
_VIEW_FOLDER = re.compile(r"(?:^|/)(?:((?:image|colored)_0?[0-3]|cam[01])(?:/data)?)/[^/]+$")
_RIGHT_FOLDERS = {f"{stem}{first}": f"{stem}{first + 1}" for stem in ("image_", "image_0") for first in (0, 2)}
_RIGHT_FOLDERS |= {"colored_0": "colored_1", "cam0": "cam1"}
_GREY_FOLDERS = ("image_0", "image_00")  # KITTI's, which serve only where it has no colour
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
    disparity_range: tuple[int, int] | None = None  # where the set states one

    @property
    def files(self) -> list[str]:
        return [file for file in (self.left, self.right, *self.calibration) if file]


class Found(NamedTuple):
    items: list[Item]
    strays: list[str]  # views without a partner


def _holds_outputs(folder: Path) -> bool:
    with contextlib.suppress(OSError), (folder / MANIFEST).open("rb") as file:
        return bool(re.match(rb'{"format": \d+, "version": .*, "dataset": ', file.readline(1 << 12)))
    return False


def _images(root: Path) -> dict[str, list[str]]:
    """By the path below `root` without the suffix."""
    images, top = collections.defaultdict(list), os.path.normpath(root.absolute())
    for folder, names in walk(root, _holds_outputs):
        prefix = "".join(f"{part}/" for part in folder.relative_to(top).parts)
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


def _without_left(stem: str) -> str:
    return "/".join(part for part in stem.split("/") if part.lower() != "left")


def _by_words(stem: str, telling: re.Match[str]) -> _Reading | bool:
    """Other words may name the side too, as in left/left7, or not, as in turn_left/left7 and left/turn_left."""
    if telling[0].lower() == "right":
        return True
    alone = stem[: telling.start()] + _as_right(telling) + stem[telling.end() :]
    starts = [word.start() for word in _SIDE.finditer(stem) if word.start() <= telling.start()]
    return _Reading(_without_left(stem), [alone, *(stem[:at] + _SIDE.sub(_as_right, stem[at:]) for at in starts[::-1])])


def _reading(stem: str, stems: dict[str, list[str]]) -> _Reading | bool:
    """For any but a left view, whether it is a right one."""
    (folder, slash, file), words = stem.rpartition("/"), list(_SIDE.finditer(stem))
    if _NO_VIEW.search(stem):
        return False
    if (found := _VIEW_FOLDER.search(stem)) and not _SIDE.search(file):
        home, view = stem[: found.start(1)], found[1]
        if view in _RIGHT_FOLDERS:
            return _Reading(home + file, [home + _RIGHT_FOLDERS[view] + stem[found.end(1) :]], home, view)
        return view in _RIGHT_FOLDERS.values()
    if side_folders := list(_SIDE_FOLDER.finditer(stem)):
        return _by_words(stem, side_folders[-1])
    if any(file in names for names in _SCENE_FILES):
        present = (names for names in _SCENE_FILES if all(folder + slash + name in stems for name in names))
        left, right = next(present, None) or next(names for names in _SCENE_FILES if file in names)
        return _Reading(folder, [folder + slash + right], folder + slash, left) if file == left else file == right
    return _by_words(stem, words[-1]) if words else False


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
    view, name = reading.view_folder, reading.name or Path(top).name or "pair"
    files = next((files for files in _calibrations(top, reading) if all(map(os.path.isfile, files))), ())
    item = Item(name, left, right, tuple(map(os.path.normpath, files)))
    if files and view.startswith(("image_", "colored_")):
        return item._replace(cameras=(0, 1) if view in _GREY_FOLDERS else (2, 3))
    return item._replace(disparity_range=stated_range(Path(left).parent)) if view == "im0" else item


def _partners(lefts: dict[str, _Reading], stems: dict[str, list[str]]) -> dict[str, str]:
    """A right view goes to the left one whose likeliest partner it is."""
    claims = sorted(
        (rank, stem, at) for stem, left in lefts.items() for rank, at in enumerate(left.partners) if at in stems
    )
    partners, taken = {}, set()
    for _, stem, partner in claims:
        if stem not in partners and partner not in taken:
            partners[stem] = partner
            taken.add(partner)
    return partners


def _in_folder(root: Path, hold_both_views: bool) -> Found:
    stems, top = _images(root), os.path.normpath(root.absolute())
    if hold_both_views:
        return Found([Item(stem, file, None) for stem, files in stems.items() for file in files], [])
    views = {stem: reading for stem in stems if (reading := _reading(stem, stems))}
    lefts = {stem: reading for stem, reading in views.items() if not isinstance(reading, bool)}
    in_colour = {left.name for left in lefts.values() if left.view_folder not in ("", *_GREY_FOLDERS)}
    partners, items = _partners(lefts, stems), list[Item]()
    for stem, partner in partners.items():
        if lefts[stem].view_folder not in _GREY_FOLDERS or lefts[stem].name not in in_colour:
            items += (_item(top, lefts[stem], left, right) for left in stems[stem] for right in stems[partner])
    return Found(items, sorted(file for stem in views.keys() - {*partners, *partners.values()} for file in stems[stem]))


def _listed(path: Path) -> Found:
    """Relative paths start at the list's folder."""
    text, folder = read_text(path, _MOST_CHARACTERS), path.absolute().parent
    first_line = next((line for line in io.StringIO(text) if line.strip() and not line.startswith("#")), "")
    reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=first_line.count), skipinitialspace=True)
    columns, rows = ["left", "right", "calibration", "name"], list[dict[str, str]]()
    try:
        for cells in ([cell.strip() for cell in cells] for cells in reader):
            if not rows and {"left", "right"} <= set(map(str.lower, cells)):
                columns = ["calibration" if cell.startswith("calib") else cell for cell in map(str.lower, cells)]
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

    def name_of(cell: str) -> str:
        """Whatever the other rows are."""
        path = posixpath.normpath(cell.replace("\\", "/").removeprefix(f"{folder.as_posix()}/"))
        parts = posixpath.splitext(path)[0].split("/")
        return _without_left("/".join(part for part in parts if part.strip(".") and ":" not in part)) or "pair"

    items = (
        Item(
            row.get("name") or name_of(row["left"]),
            located(row["left"]),
            located(row["right"]),
            tuple(located(file.strip()) for file in row.get("calibration", "").split("|") if file),
        )
        for row in rows
    )
    return Found(list(dict.fromkeys(items)), [])


def is_dataset(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".csv", ".tsv")


def find_pairs(dataset: Path, hold_both_views: bool = False) -> Found:
    """In the order of their names. The outputs of earlier jobs are not looked into."""
    is_list = is_dataset(dataset) and not dataset.is_dir()
    items, strays = _listed(dataset) if is_list else _in_folder(dataset, hold_both_views)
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
