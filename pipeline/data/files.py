"""The file system: walking folders, and writing so that no file is ever half there and no input is lost."""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from stereoline.errors import StereolineError

type AnyPath = str | os.PathLike[str]

_PARTIAL = re.compile(r"\.stereoline-[0-9a-f]{32}\.part")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def check_targets(targets: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    sources = [source for source in inputs if source and source.exists()]
    for target in targets:
        real = _real(target)
        nearest = next(path for path in (real, *real.parents) if path.exists())
        if nearest != real and not nearest.is_dir():
            raise StereolineError(
                f"cannot write {str(target)!r}: {str(nearest)!r} is not a folder; choose another output path"
            )
        if nearest == real and any(real.samefile(source) for source in sources):
            raise StereolineError(f"the output {str(target)!r} is one of the inputs; choose another output path")
        if nearest == real and not real.is_file():
            raise StereolineError(
                f"the output {str(target)!r} exists and is not a plain file; choose another output path"
            )


def write_files(contents: Mapping[Path, bytes]) -> None:
    """All are written under temporary names before any takes its own. A file that is replaced keeps its permissions."""
    partials: dict[Path, Path] = {}
    try:
        for target, content in contents.items():
            partial = partials[target] = _real(target).with_name(f".stereoline-{uuid.uuid4().hex}.part")
            partial.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(content)
            with contextlib.suppress(OSError):
                shutil.copymode(_real(target), partial)
        for target, partial in partials.items():
            partial.replace(_real(target))
    except OSError as error:
        raise StereolineError(f"cannot write {str(target)!r}: {error.strerror}; choose another output path") from None
    finally:
        for partial in partials.values():
            with contextlib.suppress(OSError):
                partial.unlink()


def remove_partial_files(root: Path) -> None:
    """Those that a killed `write_files` has left."""
    for folder, _, names in os.walk(root):
        for name in filter(_PARTIAL.fullmatch, names):
            Path(folder, name).unlink(missing_ok=True)


def _refuse(error: OSError) -> None:
    if Path(error.filename).name != "lost+found":
        raise StereolineError(
            f"cannot read {error.filename!r}: {error.strerror}; allow it, or give a folder without it"
        )


def walk(root: Path, is_skipped: Callable[[Path], bool] = lambda _: False) -> Iterator[tuple[Path, list[str]]]:
    """Each folder at or below `root` once, in order, through links too, with the names of its files."""
    if not root.is_dir():
        raise StereolineError(f"{str(root)!r} is not a folder; check the path")
    visited = set()
    for name, children, files in os.walk(os.path.normpath(root.absolute()), onerror=_refuse, followlinks=True):
        folder = Path(name)
        visited.add(_real(folder))
        children[:] = sorted(
            child for child in children if _real(folder / child) not in visited and not is_skipped(folder / child)
        )
        yield folder, sorted(files)
