"""The two pictures of the docs: Motorcycle beside OpenCV, and error against time, from performance.md's tables."""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from skimage.data import stereo_motorcycle

import stereoline
from stereoline.data.preview import preview, usual_span
from stereoline.data.scenes import MIDDLEBURY_2014
from stereoline.evaluation.scoring import RULES, combine, score

from peers import opencv_disparity

DOCS = Path(__file__).parent.parent / "docs"
KITTI_FRAME, OURS = "1242 x 375 x 128", ("fast", "balanced", "accurate")


def draw_motorcycle():
    left, right, truth = stereo_motorcycle()
    truth = np.where(np.isfinite(truth), truth, np.nan)
    grey = [cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in (left, right)]
    maps = {
        "OpenCV at its best (HH4)": opencv_disparity("HH4", *grey, 64),
        "Stereoline's default": stereoline.match(left, right, disparity_range=(0, 63)).disparity,
    }
    figure, rule = Figure((12, 3), layout="constrained"), RULES[MIDDLEBURY_2014]._replace(fills_gaps=True)
    panels = {"Left view": left}
    for name, disparity in maps.items():
        bad = combine([("", score(disparity, truth, rule))], rule)["bad-2"]
        panels[f"{name}: {bad:.1f} % off by over 2 px"] = preview(disparity, usual_span(truth))
    for axes, (title, pixels) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.imshow(pixels)
        axes.set_title(title, size=11)
        axes.set_axis_off()
    figure.savefig(DOCS / "motorcycle.jpg", dpi=130, pil_kwargs={"quality": 88})


def draw_error_against_time():
    lines = (DOCS / "performance.md").read_text().replace("`", "").splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")]
    errors, times = {row[0]: row[6] for row in rows if len(row) == 8}, {}
    for _, name, ours, mode, theirs, *_ in (row for row in rows if row[0] == KITTI_FRAME):
        times = {name: ours, f"OpenCV {mode}": theirs} | times
    figure = Figure((8, 4.8), layout="constrained")
    axes = figure.subplots()
    points = {name: (float(times[name]), float(errors[name])) for name in errors if name in times and "," not in name}
    axes.plot(*zip(*map(points.get, OURS), strict=True), color="C0", alpha=0.4)
    for name, point in points.items():
        colour, marker = ("C0", "o") if name in OURS else ("C3", "s") if name.startswith("OpenCV") else ("C7", "^")
        axes.plot(*point, marker, color=colour, markersize=8)
        side = "right" if name in ("mc-cnn", "sgm-net", "OpenCV HH4") else "left"  # of labels that would meet
        axes.annotate(name, point, (8 if side == "left" else -8, 3), textcoords="offset points", ha=side, color=colour)
    axes.set(xscale="log", xlim=(5, 5000), xlabel="Milliseconds for a KITTI frame", ylabel="Errors, over OpenCV HH4's")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    figure.savefig(DOCS / "error-against-time.png", dpi=110)


if __name__ == "__main__":
    draw_motorcycle()
    draw_error_against_time()
