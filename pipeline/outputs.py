"""What `-o`, `--write` and `--format` ask for."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stereoline.data.maps import FORMATS, encode_png, encode_tiff, format_name, geo_tags, map_format
from stereoline.data.metric import FARTHEST_IN_PNG, encode_cloud, in_millimetres
from stereoline.data.preview import preview
from stereoline.errors import StereolineError, unknown
from stereoline.kernels.types import Floats
from stereoline.result import Result
from stereoline.runner import RECORD_FILE

RIGHT_DISPARITY, DEPTH, CLOUD, RECTIFIED = "right-disparity", "depth", "cloud", "rectified"
INTRINSICS = "intrinsics.json"

_MAPS = ("disparity", "confidence", RIGHT_DISPARITY, DEPTH)
_SUFFIXES = {"preview": "png", "status": "png", CLOUD: "ply", RECTIFIED: "png"}
PRODUCTS, METRIC = (*_MAPS, *_SUFFIXES), (DEPTH, CLOUD)


def listed_products(write: str | None) -> list[str]:
    products = [] if write is None else write.replace(",", " ").split() or [""]
    for product in products:
        if product not in PRODUCTS:
            raise unknown("product", product, PRODUCTS)
    return products


def suffix_of(product: str, format_: str | None) -> str:
    return _SUFFIXES.get(product, format_ or "pfm")


def tags_for(result: Result, left: str | Path | None, right: str | Path | None) -> list[Any]:
    """A GeoTIFF's, if the maps lie on its pixels."""
    is_placed = left and right and result.framing.keeps_grid and format_name(Path(left)) in ("tif", "tiff")
    return geo_tags(Path(left)) if left and is_placed else []


class Plan(NamedTuple):
    files: dict[str, Path]  # by product; also the record's and the intrinsics', if they are wanted
    is_asked: bool  # else products that the stages do not make are left out

    @property
    def needs_images(self) -> bool:
        return CLOUD in self.files or RECTIFIED in self.files


def _one_file(path: Path, products: list[str], format_: str | None) -> dict[str, Path]:
    suffix = format_name(path)
    if suffix not in (*FORMATS, "ply"):
        raise StereolineError(
            f"the suffix of {str(path)!r} names no map format; "
            "use .pfm, .png, .tif, .npy or .ply, or end a folder's name with /"
        )
    if not products and suffix != "ply" and DEPTH in path.stem.lower():
        raise StereolineError(f"{str(path)!r} would get the disparity; add --write depth, or --write disparity")
    possible = (CLOUD,) if suffix == "ply" else _MAPS
    product, *others = products or possible[:1]
    if others or product not in possible or (format_ and map_format(format_) != FORMATS.get(suffix)):
        raise StereolineError(f"{str(path)!r} is one file; give a folder to use that --write or --format")
    return {product: path}


def plan_outputs(
    output: str, write: str | None, format_: str | None, has_calibration: bool, names_stages: bool
) -> Plan:
    if output == "-":
        raise StereolineError("maps cannot be written to standard output; give -o a file or a folder")
    path, products = Path(output), listed_products(write)
    if is_file := path.suffix and not output.endswith(("/", os.sep)) and not path.is_dir():
        files = _one_file(path, products, format_)
    else:
        map_format(format_ or "pfm")
        products = products or ["disparity", "preview", *METRIC * has_calibration]
        files = {product: path / f"{product}.{suffix_of(product, format_)}" for product in products}
    if not has_calibration and (metric := next((product for product in METRIC if product in files), None)):
        raise StereolineError(f"a {metric} needs the cameras; give a --calibration, or --focal and --baseline")
    extras = {
        name: path.with_name(f"{path.name}.{name}") if is_file else path / name for name in (INTRINSICS, RECORD_FILE)
    }
    wanted = {INTRINSICS: has_calibration, RECORD_FILE: names_stages or not is_file or extras[RECORD_FILE].exists()}
    return Plan(files | {name: file for name, file in extras.items() if wanted[name]}, bool(is_file or write))


class Encoded(NamedTuple):
    contents: dict[Path, bytes]
    notes: list[str]


def _depth_png(depth: Floats, unit: str | None, notes: list[str]) -> bytes:
    steps, too_far = in_millimetres(depth)
    if not unit and too_far > np.count_nonzero(steps):
        raise StereolineError(
            "a depth PNG holds millimetres, and the calibration states no unit; give --calibration-unit, or write tif"
        )
    if too_far:
        notes.append(
            f"{too_far:,} points lie beyond the PNG's {FARTHEST_IN_PNG} {unit or 'units'}, and are no data in it"
        )
    return encode_png(steps)


def _rectified(result: Result, path: Path, tags: list[Any]) -> dict[Path, bytes]:
    assert result.rectified
    left, right = (path.with_stem(f"{path.stem}-{side}") for side in ("left", "right"))
    if result.rectified[0].dtype == np.uint8:
        return {left: encode_png(result.rectified[0]), right: encode_png(result.rectified[1])}
    return {
        left.with_suffix(".tif"): encode_tiff(result.rectified[0], tags),
        right.with_suffix(".tif"): encode_tiff(result.rectified[1]),
    }


def _encode(result: Result, product: str, path: Path, tags: list[Any], notes: list[str]) -> bytes:
    unit, suffix = result.intrinsics and result.intrinsics.unit, format_name(path)
    if product == CLOUD:
        assert result.rectified
        return encode_cloud(result.points, result.rectified[0], unit)
    if product not in _MAPS:
        return encode_png(
            preview(result.framing.turn.sign * result.disparity) if product == "preview" else result.status
        )
    values = getattr(result, product.replace("-", "_"))
    if product == DEPTH and suffix == "png":
        return _depth_png(values, unit, notes)
    if suffix in ("tif", "tiff") and product != RIGHT_DISPARITY:
        return encode_tiff(values, tags)
    return map_format(suffix).encode(values)


def _is_made(result: Result, product: str) -> bool:
    return product == RECTIFIED or (result.depth is not None if product in METRIC else bool(result.disparity.size))


def left_over(plan: Plan, written: Collection[Path]) -> list[str]:
    """What an earlier run wrote into the folder, and this one has not replaced."""
    if (record := plan.files.get(RECORD_FILE)) is None or record.name != RECORD_FILE:
        return []
    stems = {*PRODUCTS, "rectified-left", "rectified-right", "intrinsics", "report"}
    return sorted(file.name for file in record.parent.iterdir() if file.stem in stems and file not in written)


def encode_outputs(result: Result, plan: Plan, tags: list[Any], inputs: dict[str, Any]) -> Encoded:
    """`tags` are a GeoTIFF's, and `inputs` go into the record."""
    encoded = Encoded({}, [])
    for product, path in plan.files.items():
        if product in METRIC and not result.intrinsics:
            raise StereolineError(f"a {product} needs the cameras, and this pair has no calibration; give one")
        if product == RECORD_FILE:
            record = result.record | inputs | {"outputs": [str(file.absolute()) for file in encoded.contents]}
            encoded.contents[path] = json.dumps(record, indent=1).encode() + b"\n"
        elif product == INTRINSICS:
            assert result.intrinsics
            encoded.contents[path] = result.intrinsics.encode()
        elif not _is_made(result, product):
            if plan.is_asked:
                missing = "depth" if product in METRIC else "disparity"
                raise StereolineError(f"these stages make no {missing} to write; add a later one, or write less")
        elif product == RECTIFIED:
            encoded.contents.update(_rectified(result, path, tags))
        else:
            encoded.contents[path] = _encode(result, product, path, tags, encoded.notes)
    return encoded
