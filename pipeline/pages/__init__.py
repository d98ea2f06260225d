"""HTML pages that hold their pictures, and need no network. All that goes into them is escaped."""

import base64
import io
from typing import Any

import jinja2
from PIL import Image

from stereoline.kernels.types import Bytes

_LONGEST_SIDE = 2048  # of a picture in a page


def encoded(image: Image.Image, format_: str) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format_, compress_level=3)
    return buffer.getvalue()


def _address(pixels: Bytes) -> str:
    image = Image.fromarray(pixels)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.NEAREST)
    return "data:image/png;base64," + base64.b64encode(encoded(image, "png")).decode()


def render(template: str, **values: Any) -> bytes:
    loader = jinja2.PackageLoader(__name__, ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters["address"] = _address
    return pages.get_template(template).render(values).encode(errors="replace")
