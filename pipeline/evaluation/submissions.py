"""Finding each scene's map in a folder of results, whichever benchmark's layout it has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from stereoline.data.files import walk
from stereoline.data.maps import FORMATS, format_name
from stereoline.data.scenes import Scene
from stereoline.errors import StereolineError

_KITTI_FOLDERS = ("image_", "colored_", "disp_noc", "disp_occ", "disp_refl", "obj_map", "flow_", "viz_")


def _scene_named_by(file: Path) -> Path:
    """`Scene.pfm` names a scene, and so do `Scene/disp0NAME.pfm` and `Scene/disparity.pfm`."""
    return file.parent if file.stem.startswith("disp0") or file.stem == "disparity" else file.with_suffix("")


def _candidates(root: Path, scenes: Sequence[Scene]) -> Iterator[Path]:
    """Results may lie inside the dataset. Its own images and truth are none, unless `root` is their very folder."""
    homes = {scene.path for scene in scenes} | {scene.path.parent for scene in scenes}
    for index, (folder, names) in enumerate(walk(root)):
        if index and folder.parent in homes and folder.name.startswith(_KITTI_FOLDERS):
            continue
        for file in (folder / name for name in names):
            if format_name(file) in FORMATS and not (folder in homes and file.stem in ("disp0GT", "disp0")):
                yield file


def _shared_ending(one: Path, other: Path) -> int:
    pairs = list(zip(reversed(one.parts), reversed(other.parts), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))


def find_maps(folder: Path, scenes: Sequence[Scene]) -> list[Path]:
    """For each scene the file of its name; of several, the one whose folders are named most like the scene's."""
    by_name = defaultdict(list)
    for file in _candidates(folder, scenes):
        named = _scene_named_by(file)
        by_name[named.name].append((named, file))
    owners: dict[Path, Scene] = {}
    for scene in scenes:
        fits = {file: _shared_ending(named, scene.path) for named, file in by_name[scene.path.name]}
        closest = max(fits.values(), default=0)
        best = [file for file, fit in fits.items() if fit == closest]
        if not best:
            raise StereolineError(f"no map for {scene.path.name!r} in {str(folder)!r}; name each map after its scene")
        if len(best) > 1:
            raise StereolineError(
                f"both {str(best[0])!r} and {str(best[1])!r} fit {scene.path.name!r}; keep one of them there"
            )
        if owners.setdefault(best[0], scene) is not scene:
            raise StereolineError(
                f"{str(best[0])!r} fits both {str(owners[best[0]].path)!r} and {str(scene.path)!r}; "
                "score one set at a time, or mirror the dataset's folders"
            )
    return list(owners)
