"""Slices and curves as one picture. Pillow draws it within a click's time, as matplotlib would not."""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from stereoline.data.preview import as_bytes
from stereoline.errors import StereolineError
from stereoline.inspection.run import Inspection, Slice
from stereoline.kernels.types import Array

_WIDTH, _HEIGHT, _MARGIN, _HEADING, _FOOT = 1120, 170, 50, 24, 20
_PAPER, _INK, _FAINT = "#16181d", "#e6e6e6", "#555a63"
_CHOSEN, _TRUTH, _PATHS, _CURVES = "#ffd60a", "#30d158", ("#ff453a", "#40c8ff"), ("#b0b6c0", "#ff9f0a", "#bf5af2")
_ORIGINS = {(1, 0): "left", (-1, 0): "right", (0, 1): "top", (0, -1): "bottom"}
_ORIGINS |= {(1, 1): "top left", (-1, -1): "bottom right", (-1, 1): "top right", (1, -1): "bottom left"}


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(13)


@functools.lru_cache(1024)
def _lettering(text: str) -> Image.Image:
    mask = Image.new("L", (round(_font().getlength(text)) + 1, 17))
    ImageDraw.Draw(mask).text((0, 0), text, 255, _font())
    return mask


def _ticks(first: float, last: float) -> Array:
    least = abs(last - first) / 6 or 1
    step = next(step for step in 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10]) if step >= least)
    return np.multiply(range(math.ceil(min(first, last) / step), math.floor(max(first, last) / step) + 1), float(step))


class _Axes(NamedTuple):
    """A panel, and the values at its left and right edges, and at its lower and upper ones."""

    sheet: Image.Image
    top: int
    across: tuple[float, float]
    up: tuple[float, float]

    def x(self, values: Array | float) -> Array:
        return np.asarray(_MARGIN + _WIDTH * (values - self.across[0]) / (self.across[1] - self.across[0]))

    def y(self, values: Array | float) -> Array:
        return np.asarray(self.top + _HEIGHT * ((self.up[1] - values) / (self.up[1] - self.up[0]))).clip(
            self.top, self.top + _HEIGHT
        )

    def write(self, x: float, y: float, text: str, colour: str = _INK, anchor: float = 0) -> float:
        mask = _lettering(text)
        self.sheet.paste(colour, (round(x - anchor * mask.width), round(y)), mask)
        return x + mask.width

    def label(self, title: str, legend: Mapping[str, str]) -> None:
        x: float = _MARGIN
        for text, colour in ((title, _INK), *legend.items()):
            x = self.write(x, self.top - 19, text, colour) + 18
        ImageDraw.Draw(self.sheet).rectangle(
            (_MARGIN - 1, self.top - 1, _MARGIN + _WIDTH, self.top + _HEIGHT), None, _FAINT
        )
        for tick in _ticks(*self.across):
            self.write(float(self.x(tick)), self.top + _HEIGHT + 2, f"{tick:g}", anchor=0.5)
        for tick in _ticks(*self.up):
            self.write(_MARGIN - 5, float(self.y(tick)) - 8, f"{tick:.4g}", anchor=1)

    def plot(self, xs: Array, ys: Array, colour: str, joined: bool = True) -> None:
        points, pen = np.column_stack([self.x(xs), self.y(ys)])[np.isfinite(ys)], ImageDraw.Draw(self.sheet)
        if joined:
            pen.line(points.ravel().tolist(), colour, 2)
        else:
            pen.point((points[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]).ravel().tolist(), colour)

    def mark(self, x: float, colour: str) -> None:
        if min(self.across) <= x <= max(self.across):
            ImageDraw.Draw(self.sheet).line((float(self.x(x)), self.top, float(self.x(x)), self.top + _HEIGHT), colour)


def _span(values: Array) -> tuple[float, float]:
    """From the first cell's outer edge to the last one's."""
    half = 0.5 if values[-1] >= values[0] else -0.5
    return float(values[0] - half), float(values[-1] + half)


def _draw_slice(sheet: Image.Image, top: int, run: Inspection, cut: Slice, step: str, is_pixel: bool) -> None:
    is_column = cut.xs[0] == cut.xs[-1] and len(cut.xs) > 1
    places, costs = cut.ys if is_column else cut.xs, cut.costs[step]
    axes = _Axes(sheet, top, _span(np.sort(places)), _span(run.disparities))
    above_least = costs - costs.min(1, keepdims=True)
    levels = np.sqrt(above_least / (above_least.max(1, keepdims=True) + np.float32(1e-20))) * np.float32(200)
    shades = Image.fromarray(levels.astype(np.uint8)[:: 1 if places[0] <= places[-1] else -1].T[::-1])
    sheet.paste(shades.resize((_WIDTH, _HEIGHT), Image.Resampling.BOX), (_MARGIN, top))
    legend = {}
    if step == next(iter(cut.costs)):
        for (way, path), colour in zip(cut.paths.items(), _PATHS, strict=False):
            axes.plot(places, path, colour)
            legend[f"path from the {_ORIGINS[way]}"] = colour
    for name, values, colour in (("truth", cut.truth, _TRUTH), ("chosen", cut.chosen, _CHOSEN)):
        if values is not None:
            axes.plot(places, values, colour, joined=False)
            legend[f"{name} by {run.last}" if name == "chosen" else name] = colour
    if is_pixel:
        axes.mark(places[cut.at], _INK)
    line = f"column {cut.xs[0]}" if is_column else f"row {cut.ys[0]}" if cut.ys[0] == cut.ys[-1] else "diagonal"
    axes.label(f"{step}, {line}: disparity against {'y' if is_column else 'x'}; dark is cheap", legend)


def _draw_curves(sheet: Image.Image, top: int, run: Inspection, cut: Slice) -> None:
    axes, legend = _Axes(sheet, top, _span(np.sort(run.disparities)), (-0.05, 1.05)), {}
    for name, values, colour in (("truth", cut.truth, _TRUTH), ("chosen", cut.chosen, _CHOSEN)):
        if values is not None and np.isfinite(values[cut.at]):
            axes.mark(float(values[cut.at]), colour)
            legend[f"{name} {values[cut.at]:.2f}"] = colour
    for (step, costs), colour in zip(cut.costs.items(), itertools.cycle(_CURVES)):
        curve = costs[cut.at]
        axes.plot(run.disparities, (curve - curve.min()) / (np.ptp(curve) or 1), colour)
        legend[f"{step}: {curve.min():.4g} to {curve.max():.4g}"] = colour
    axes.label(f"pixel {cut.xs[cut.at]},{cut.ys[cut.at]}: cost against disparity, each over its own range", legend)


def _sheet(panels: int, extra: int = 0) -> tuple[Image.Image, list[int]]:
    pitch = _HEADING + _HEIGHT + _FOOT
    sheet = Image.new("RGB", (_MARGIN + _WIDTH + 20, panels * pitch + extra + 4), _PAPER)
    return sheet, [extra + _HEADING + index * pitch for index in range(panels)]


def _locator(run: Inspection, cuts: Iterable[Slice]) -> Image.Image:
    """The left image, with the slices' lines."""
    image = Image.fromarray(as_bytes(run.map("rectify", "left")))
    image.thumbnail((_WIDTH, 2 * _HEIGHT))
    image, scale = image.convert("RGB"), image.width / run.shape[1]
    for cut in cuts:
        ends = np.array([cut.xs[0], cut.ys[0], cut.xs[-1], cut.ys[-1]]) * scale
        ImageDraw.Draw(image).line(ends.tolist(), _CHOSEN)
    return image


def draw_slices(run: Inspection, cuts: list[Slice], is_pixel: bool, with_image: bool) -> Image.Image:
    if not (panels := [(cut, step) for cut in cuts for step in cut.costs]):
        raise StereolineError("this run has no volume in the cache; match again with --stages all")
    locator = _locator(run, cuts) if with_image else None
    sheet, tops = _sheet(len(panels) + is_pixel, locator.height + 8 if locator else 0)
    if locator:
        sheet.paste(locator, (_MARGIN, 8))
    if is_pixel:
        _draw_curves(sheet, tops.pop(0), run, cuts[0])
    for top, (cut, step) in zip(tops, panels, strict=True):
        _draw_slice(sheet, top, run, cut, step, is_pixel)
    return sheet


def draw_energies(energies: Array, bounds: Array) -> Image.Image:
    (sheet, (top,)), iterations = _sheet(1), np.arange(1, len(energies) + 1)
    excess = [100 * (values - bounds[-1]) / (abs(bounds[-1]) or 1) for values in (energies, bounds)]
    low, high = float(np.min(excess)), float(np.max(excess))
    axes = _Axes(sheet, top, _span(iterations), (low - (high - low or 1) / 20, high + (high - low or 1) / 20))
    for values, colour in zip(excess, _PATHS, strict=True):
        axes.plot(iterations, values, colour)
        axes.plot(iterations, values, _INK, joined=False)
    legend = {f"energy, at last {energies[-1]:,.1f}": _PATHS[0], f"lower bound, at last {bounds[-1]:,.1f}": _PATHS[1]}
    axes.label("percent above the last bound, against the iteration", legend)
    return sheet
