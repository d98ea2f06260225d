"""What `-o`, `--write` and `--format` ask for."""

import os
from collections.abc import Callable
from pathlib import Path

from stereoline.data.maps import FORMATS, encode_png, format_name, map_format
from stereoline.data.preview import preview
from stereoline.errors import StereolineError, unknown
from stereoline.kernels.types import Bytes, Floats
from stereoline.matcher import Result

RIGHT_DISPARITY = "right-disparity"

_MAPS: dict[str, Callable[[Result], Floats | None]] = {
    "disparity": lambda result: result.disparity,
    "confidence": lambda result: result.confidence,
    RIGHT_DISPARITY: lambda result: result.right_disparity,
}
_PICTURES: dict[str, Callable[[Result], Bytes]] = {
    "preview": lambda result: preview(result.disparity),
    "status": lambda result: result.status,
}
PRODUCTS = (*_MAPS, *_PICTURES)


def plan_outputs(output: str, write: str | None, format_: str | None) -> dict[str, Path]:
    """The file for each product."""
    if output == "-":
        raise StereolineError("maps cannot be written to standard output; give -o a file or a folder")
    path = Path(output)
    if path.suffix and not output.endswith(("/", os.sep)) and not path.is_dir():
        if format_name(path) not in FORMATS:
            raise StereolineError(
                f"the suffix of {output!r} names no map format; "
                "use .pfm, .png, .tif or .npy, or end a folder's name with /"
            )
        if write not in (None, "disparity") or (format_ and map_format(format_) != map_format(format_name(path))):
            raise StereolineError(f"{output!r} is one disparity file; give a folder to use --write or --format")
        return {"disparity": path}
    suffix = format_ or "pfm"
    map_format(suffix)
    products = (write or "disparity,preview").replace(",", " ").split()
    for product in products or [""]:
        if product not in PRODUCTS:
            raise unknown("product", product, PRODUCTS)
    return {product: path / f"{product}.{suffix if product in _MAPS else 'png'}" for product in products}


def encode(result: Result, product: str, path: Path) -> bytes:
    if product in _PICTURES:
        return encode_png(_PICTURES[product](result))
    values = _MAPS[product](result)
    assert values is not None
    return map_format(format_name(path)).encode(values)
