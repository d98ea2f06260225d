"""The syntax of calibration files: each becomes a table of text, from which checked numbers are taken."""

import configparser
import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from stereoline.cameras.rigs import Numbers, Size
from stereoline.data.images import read_text
from stereoline.errors import StereolineError

MAX_BYTES = 1 << 20

_MOST_NUMBERS, _LARGEST_SIDE = 16, 1 << 15
_ROS_INI_HEADINGS = r"width|height|camera matrix|distortion|rectification|projection"


def _plain(key: object) -> str:
    return re.sub(r"[\s_]", "", str(key)).lower()


def _words(value: Any, depth: int = 0) -> list[str]:
    if isinstance(value, Mapping) and not depth:
        return _words(value.get("data", "?"), 1)
    if isinstance(value, list) and depth < 3:
        return [word for part in value[: _MOST_NUMBERS + 1] for word in _words(part, depth + 1)[: _MOST_NUMBERS + 1]]
    return re.sub(r"[\[\];]|,(?=\s)", " ", value).split() if isinstance(value, str) else ["?"]


class Table:
    """Keys match whatever their case and underscores. A key may be given as alternatives: "M1|K1"."""

    def __init__(self, name: str, items: Iterable[tuple[Any, Any]]) -> None:
        self.name, self.values = name, dict[str, Any]()
        self._twice: set[str] = set()
        for key, value in items:
            if (earlier := self.values.setdefault(_plain(key), value)) is not value and _words(earlier) != _words(
                value
            ):
                self._twice.add(_plain(key))

    def fault(self, what: str, remedy: str = "correct the file") -> StereolineError:
        return StereolineError(f"{self.name} {what}; {remedy}")

    def __contains__(self, keys: str) -> bool:
        return any(_plain(key) in self.values for key in keys.split("|"))

    def _found(self, keys: str) -> tuple[str, Any]:
        for key in keys.split("|"):
            if _plain(key) in self._twice:
                raise self.fault(f"gives {key} twice, with different values", "keep one")
            if key in self:
                return key, self.values[_plain(key)]
        raise self.fault(f"has no {keys.partition('|')[0]}", "add it, or give the file that has it too")

    def part(self, key: str) -> Table:
        value = self._found(key)[1]
        if not isinstance(value, Mapping):
            raise self.fault(f"has no table under {key}")
        return Table(f"{key} of {self.name}", value.items())

    def word(self, keys: str, default: str) -> str:
        return " ".join(_words(self._found(keys)[1])).lower() if keys in self else default

    def numbers(self, keys: str, counts: Collection[int]) -> Numbers:
        key, value = self._found(keys)
        words = _words(value)
        for word in words:
            if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word) or abs(float(word)) > 1e12:
                raise self.fault(f"has {word[:40]!r} in {key}, which is no usable number", "write numbers as in -0.25")
        if len(words) not in counts:
            raise self.fault(f"has {len(words)} numbers in {key}, not {' or '.join(map(str, counts))}")
        return tuple(map(float, words))

    def number(self, keys: str, default: float | None = None) -> float:
        return default if default is not None and keys not in self else self.numbers(keys, [1])[0]

    def size(self, keys: str = "resolution|image_size") -> Size | None:
        if keys in self:
            sides = self.numbers(keys, [2])
        elif "image_width|width" in self:
            sides = self.number("image_width|width"), self.number("image_height|height")
        else:
            return None
        if not all(side.is_integer() and 0 < side < _LARGEST_SIDE for side in sides):
            raise self.fault(f"states an image size of {sides[0]:g} x {sides[1]:g}", "give sides from 1 to 32767")
        return int(sides[0]), int(sides[1])


@contextlib.contextmanager
def _parsing(name: str, syntax: str, fault: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (fault, RecursionError) as error:
        reason = " ".join(str(error).split())[:200]
        raise StereolineError(
            f"{name} is not valid {syntax}: {reason}; correct it, or give a calibration file"
        ) from None


def _ini(name: str, text: str) -> Table:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=";")
    with _parsing(name, "INI", configparser.Error):
        parser.read_string(text, "it")
    return Table(name, ((section, dict(parser[section])) for section in parser.sections()))


def _ros_ini(name: str, text: str) -> list[Table]:
    """Each camera's part starts with its own [image]."""
    parts = (re.sub(r"\[.*\]", "", part) for part in text.split("[image]") if part.strip())
    pieces = (re.split(rf"^({_ROS_INI_HEADINGS})$", part, flags=re.MULTILINE)[1:] for part in parts)
    return [Table(name, zip(piece[::2], piece[1::2], strict=True)) for piece in pieces]


def _xml(name: str, text: str) -> Table:
    with _parsing(name, "XML", ElementTree.ParseError):
        root = ElementTree.fromstring(text.strip())
    return Table(name, ((node.tag, node.findtext("data") or node.text or "") for node in root))


def _yaml(name: str, text: str) -> Table:
    """JSON too. The base loader ignores OpenCV's tags, and leaves 1e-05 for us to read as a number."""
    import yaml

    with _parsing(name, "YAML", yaml.YAMLError):
        documents = yaml.load_all(
            re.sub(r"^(%YAML|[ \t]*//).*", "", text, flags=re.MULTILINE).expandtabs(4), yaml.BaseLoader
        )
        document = next(documents, None)
    return Table(name, document.items() if isinstance(document, Mapping) else ())


def read_tables(path: Path) -> list[Table]:
    """One, but for a file that holds two cameras one after the other."""
    name, text = repr(str(path)), read_text(path, MAX_BYTES)
    if text.lstrip().startswith("<"):
        return [_xml(name, text)]
    bare = "\n".join(line.partition("#")[0].strip() for line in text.splitlines())
    if re.search(r"^\[LEFT_CAM_\w+\]", bare, re.MULTILINE | re.IGNORECASE):
        return [_ini(name, bare)]
    if re.search(r"^camera matrix$", bare, re.MULTILINE):
        return _ros_ini(name, bare)
    if re.search(r"^(cam0[ \t]*=|(P_rect_0\d|P[0-3])[ \t]*:[ \t]*[-+.\d])", bare, re.MULTILINE):
        return [Table(name, re.findall(r"^(\w+)[ \t]*[=:](.*)", bare, re.MULTILINE))]
    return [_yaml(name, text)]
