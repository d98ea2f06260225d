"""Writing files so that none is ever half there, and no input is lost."""

import contextlib
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path

from stereoline.errors import StereolineError


def check_targets(targets: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    sources = [source for source in inputs if source and source.exists()]
    for target in filter(Path.exists, targets):
        if any(target.samefile(source) for source in sources):
            raise StereolineError(f"the output {str(target)!r} is one of the inputs; choose another output path")
        if not target.is_file():
            raise StereolineError(
                f"the output {str(target)!r} exists and is not a plain file; choose another output path"
            )


def write_files(contents: Mapping[Path, bytes]) -> None:
    """All are written under temporary names before any takes its own."""
    partials: dict[Path, Path] = {}
    try:
        for target, content in contents.items():
            partials[target] = target.resolve().with_name(f".stereoline-{uuid.uuid4().hex}.part")
            partials[target].parent.mkdir(parents=True, exist_ok=True)
            partials[target].write_bytes(content)
        for target, partial in partials.items():
            partial.replace(target.resolve())
    except OSError as error:
        raise StereolineError(f"cannot write {str(target)!r}: {error.strerror}; choose another output path") from None
    finally:
        for partial in partials.values():
            with contextlib.suppress(OSError):
                partial.unlink()
