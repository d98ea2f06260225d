import shutil
import threading
import urllib.error
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest

from stereoline import inspect
from stereoline.cli import main
from stereoline.inspection.viewer import Viewer

from scenes import box_scene

MARKUP = "<img src=x onerror=alert(1)>&amp;{{ 7 }}"


@pytest.fixture
def runs(command):
    np.save("truth.npy", box_scene()[2])
    shutil.copy("left.png", f"{MARKUP}.png")
    assert main([f"{MARKUP}.png", "right.png", "-o", f"{MARKUP}/", "--stages", "all"]) == 0
    assert command("left.png right.png -o other.pfm --stages cost,penalty,crf")[0] == 0


@pytest.fixture
def page():
    """Any request but for the page under test, any dialog and any console error fails the test."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the path")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, faults = browser.new_page(viewport={"width": 1600, "height": 900}), []
        page.on(
            "request", lambda asked: asked.url.startswith(("file:", "http://127.0.0.1:")) or faults.append(asked.url)
        )
        page.on("dialog", faults.append)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        yield page
        browser.close()
    assert not faults


@pytest.fixture
def viewer(runs):
    with Viewer({MARKUP: inspect(MARKUP, "truth.npy"), "other.pfm": inspect("other.pfm")}) as viewer:
        threading.Thread(target=viewer.serve_forever, args=(0.01,)).start()
        yield viewer
        viewer.shutdown()


def test_the_report_stands_alone_and_names_stay_text(runs, page):
    assert main(["inspect", MARKUP, "other.pfm", "--truth", "truth.npy", "-o", "alone/report.html"]) == 0
    page.goto(Path("alone/report.html").absolute().as_uri())
    assert page.locator("h1").all_inner_texts() == [MARKUP, "other.pfm"] and page.title().count(MARKUP) == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.src.startsWith('data:'))")
    text = page.inner_text("main")
    for words in (f"{MARKUP}.png", "differ by over 1", "p2=70", " ms", "bad-2", "energy and bound", "occluded"):
        assert words in text


def test_a_click_shows_that_pixel(viewer, page):
    page.goto(viewer.address)
    for run, name in enumerate((MARKUP, "other.pfm")):
        picture = page.locator(f".map[data-run='{run}']").last
        box = picture.bounding_box()
        with page.expect_response(f"**/{run}/100/40") as answer:
            picture.click(position={"x": box["width"] * 100.5 / 160, "y": box["height"] * 40.5 / 96})
        assert answer.value.body() == viewer.slices(run, 100, 40) != viewer.slices(run, 100, 41)
        assert page.inner_text("#hint") == f"{name}, pixel 100,40"
    assert page.locator("#slices").evaluate("image => image.decode().then(() => image.naturalWidth)") > 1000


def test_the_viewer_serves_only_its_own_address(viewer):
    assert viewer.socket.getsockname()[0] == "127.0.0.1"
    root, opener = viewer.address.rsplit("/", 2)[0], urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for address in (root, f"{root}/{'0' * 32}/", f"{viewer.address}0/160/0", f"{viewer.address}2/0/0"):
        with pytest.raises(urllib.error.HTTPError, match="404") as caught:
            opener.open(address)
        caught.value.close()


def test_pictures_of_a_pixel_and_a_row(runs, command):
    assert command("inspect other.pfm --pixel 80,40")[0] == command("inspect other.pfm --row 3 -o row.png")[0] == 0
    pixel, row = map(cv2.imread, ("other.pfm.pixel-80-40.png", "row.png"))
    assert len(pixel) > len(row) and (row == (10, 214, 255)).all(2).sum() > 500  # the chosen path


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect", "no record of a run"),
        ("inspect plain", "kept no stages"),
        ("inspect run.json", "damaged"),
        ("inspect other.pfm --pixel 160,0", "outside the image"),
        ("inspect other.pfm --pixel 3", "as in 320,240"),
        ("inspect other.pfm --row 1 --serve", "give one"),
        ("inspect other.pfm --truth small.npy", "truth is 3 x 2 and the run's maps 160 x 96"),
        ("inspect other.pfm --row 1 -o left.png", "one of the inputs"),
        ("inspect other.pfm --row 1 -o plain/preview.png --port 1", "add --serve"),
        ("inspect other.pfm --row -1", "no row -1"),
        ("inspect other.pfm -o report.pdf", "ends in .html"),
        ("inspect other.pfm --serve --port 70000", "cannot serve"),
    ],
)
def test_bad_input(runs, command, refused, line, message):
    command("left.png right.png -o plain/")
    np.save("small.npy", np.ones((2, 3)))
    Path("run.json").write_text('{"format": 1}')
    refused(line, message)
