import os

import pytest

from stereoline import StereolineError
from stereoline.data.pairs import find_pairs


@pytest.fixture
def found(tmp_path):
    def found(files, start="", **options):
        for file in files.split():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).touch()
        items, strays = find_pairs(tmp_path / start, **options)

        def short(*paths):
            return [os.path.relpath(path, tmp_path) for path in paths if path]

        rows = [[item.name, *short(*item[1:3], *item.calibration), *map(str, item.cameras or ())] for item in items]
        return [" ".join(row) for row in rows], short(*strays)

    return found


@pytest.mark.parametrize(
    ("files", "pair"),
    [
        ("t/image_0/7_10.png t/image_1/7_10.png t/disp_noc/7_10.png t/calib/7.txt", "t/7_10 {0} {1} {3} 0 1"),
        (
            "image_2/7_10.png image_3/7_10.png calib_cam_to_cam/7.txt image_0/7_10.png image_1/7_10.png",
            "7_10 {0} {1} {2} 2 3",
        ),
        ("colored_0/7.png colored_1/7.png image_0/7.png image_1/7.png", "7 {0} {1}"),
        (
            "d/s/image_02/data/7.png d/s/image_03/data/7.png d/calib_cam_to_cam.txt "
            "d/s/image_00/data/7.png d/s/image_01/data/7.png",
            "d/s/7 {0} {1} {2} 2 3",
        ),
        ("Pipes/im0.png Pipes/im1.png Pipes/calib.txt Pipes/im1E.png Pipes/mask0nocc.png", "Pipes {0} {1} {2}"),
        ("venus/im2.ppm venus/im6.ppm venus/im0.ppm venus/im1.ppm", "venus {0} {1}"),
        (
            "frames/A/left/6.png frames/A/right/6.png motion_boundaries/A/left/6.pgm motion_boundaries/A/right/6.pgm",
            "frames/A/6 {0} {1}",
        ),
        ("final_left/cave/1.png final_right/cave/1.png disparities/cave/1.png", "final_left/cave/1 {0} {1}"),
        (
            "mav0/cam0/data/14.png mav0/cam1/data/14.png mav0/cam0/sensor.yaml mav0/cam1/sensor.yaml",
            "mav0/14 {0} {1} {2} {3}",
        ),
        ("Left/7.PNG Right/7.jpg .hidden/left/1.png Left/._7.PNG", "7 {0} {1}"),
        ("left01.jpg right01.jpg leftover.jpg", "left01 {0} {1}"),
        ("left/left_7.png right/right_7.png", "left_7 {0} {1}"),
        ("turn_left/a.b/left.png turn_left/a.b/right.png", "turn_left/a.b {0} {1}"),
        ("leftImg8bit/a_leftImg8bit.png rightImg8bit/a_rightImg8bit.png", "leftImg8bit/a_leftImg8bit {0} {1}"),
    ],
)
def test_layouts(found, files, pair):
    assert found(files) == ([pair.format(*files.split())], [])


def test_pairs_go_by_name_and_strays_are_named(found):
    pairs, strays = found("left/1.png left/2.png right/2.png right/3.png out/left/9.png")
    assert (pairs, strays) == (["2 left/2.png right/2.png"], ["left/1.png", "out/left/9.png", "right/3.png"])


def test_earlier_outputs_are_not_looked_into(found, tmp_path):
    for folder, line in (("out", '{"format": 1, "version": "0.1.0", "dataset": "/"}'), ("own", "{}")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "manifest.jsonl").write_text(line)
    assert found("own/left1.png own/right1.png out/preview/left1.png") == (
        ["own/left1 own/left1.png own/right1.png"],
        [],
    )


@pytest.mark.parametrize(
    "names", ["im0 im1 im2", "view1 view5", "turn_left turn_right", "high_disparity/1 occlusion_test/1"]
)
def test_folders_of_the_sides_overrule_other_words(found, names):
    files = " ".join(f"{side}/{name}.png" for side in ("left", "right") for name in names.split())
    assert found(files) == ([f"{name} left/{name}.png right/{name}.png" for name in names.split()], [])


def test_a_right_view_serves_one_left_one(found):
    pairs, strays = found(
        "turn_left/left7.png turn_right/left7.png turn_right/right7.png cam0/left1.png cam1/left1.png"
    )
    assert len(pairs) == 1 and strays == ["cam0/left1.png", "cam1/left1.png", "turn_left/left7.png"]


@pytest.mark.parametrize(
    ("files", "message"),
    [("left/1.png", "1.png' has no partner"), ("left1.png left1.jpg right1.png", "both make the pair")],
)
def test_bad_folders(found, files, message):
    with pytest.raises(StereolineError, match=message):
        found(files)


@pytest.mark.parametrize(
    "text",
    [
        "a/1.png,b/1.png\na/x/2.png,b/2.png",
        "\ufeffRight;note;Left\r\n\r\nb/1.png;;a/1.png\r\n;;\r\nb\\2.png;hm, well;a\\x\\2.png\r\n",
        '# my pairs, for a start\nleft\tright\n"a/1.png"\t ./b/1.png \na/x/2.png\tb/2.png\na/1.png\tb/1.png\n',
    ],
)
def test_lists_as_people_save_them(found, tmp_path, text):
    (tmp_path / "pairs.CSV").write_bytes(text.encode())
    assert found("", "pairs.CSV") == (["a/1 a/1.png b/1.png", "a/x/2 a/x/2.png b/2.png"], [])


def test_a_list_gives_calibrations_and_names_that_stay_in_the_output(found, tmp_path):
    (tmp_path / "pairs.csv").write_text("left,right,calibration,name\na.png,b.png,l.yaml|r.yaml,day/one")
    assert found("", "pairs.csv")[0] == ["day/one a.png b.png l.yaml r.yaml"]
    for row, message in (("a.png", "line 2 .* lacks"), ("a,b,,../up", "no plain relative"), ("a,b,,/root", "no plain")):
        (tmp_path / "pairs.csv").write_text(f"a,b\n{row}")
        with pytest.raises(StereolineError, match=message):
            found("", "pairs.csv")
