import cv2
import numpy as np
import pytest
import tifffile

from stereoline import Status, StereolineError, match

from scenes import box_scene

LEFT, RIGHT, TRUTH = box_scene()
HOLE = np.zeros(LEFT.shape, bool)
HOLE[10:20, 20:45] = True


def channels(image, count):
    return np.dstack([image] * 3 + [np.arange(image.size).reshape(image.shape).astype(image.dtype)])[..., :count]


def twelve_bits(image):
    return image.astype(np.uint16) * 16


def with_opencv(path, image):
    path.write_bytes(cv2.imencode(path.suffix, image)[1])


def planar_tiff(path, image):
    tifffile.imwrite(path, np.moveaxis(image, 2, 0), photometric="rgb", planarconfig="separate", compression="lzw")


def palette_tiff(path, image):
    tifffile.imwrite(path, 255 - image, colormap=np.tile(np.arange(256, dtype=np.uint16)[::-1] * 256, (3, 1)))


def disparity(left, right, **masks):
    return match(left, right, disparity_range=(0, 20), **masks).disparity


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: channels(image, 1),
        lambda image: channels(image, 3),
        lambda image: channels(image, 4),
        lambda image: channels(twelve_bits(image), 3),
        lambda image: image / 256,
        lambda image: image.astype(">i4") - 100,
        lambda image: image.tolist(),
        np.asfortranarray,
    ],
)
def test_arrays_of_any_kind_give_one_result(convert):
    for right in (convert(RIGHT), RIGHT):  # an offset changes how the network's input is rounded
        np.testing.assert_allclose(disparity(convert(LEFT), right), disparity(LEFT, RIGHT), atol=1e-3)


@pytest.mark.parametrize(
    ("suffix", "convert", "write"),
    [
        (".png", np.asarray, with_opencv),
        (".PNG", lambda image: channels(image, 4), with_opencv),
        (".png", lambda image: channels(image.astype(np.uint16), 3), with_opencv),
        (".pgm", twelve_bits, with_opencv),
        (".ppm", lambda image: channels(image, 3), with_opencv),
        (".tif", np.float32, with_opencv),
        (".tif", lambda image: channels(image, 4), with_opencv),
        (".tiff", lambda image: channels(twelve_bits(image), 3), planar_tiff),
        (".tif", np.asarray, palette_tiff),
    ],
)
def test_files_of_any_kind_give_one_result(tmp_path, suffix, convert, write):
    left, right = tmp_path / f"gauche é{suffix}", tmp_path / f"右 [1]{suffix}"
    write(left, convert(LEFT))
    write(right, convert(RIGHT))
    np.testing.assert_array_equal(disparity(left, str(right)), disparity(LEFT, RIGHT))


def test_a_colour_file_equals_its_rgb_array(tmp_path):
    colour = np.dstack([LEFT, RIGHT, LEFT[::-1]])
    with_opencv(tmp_path / "left.jpg", colour)
    decoded = cv2.imread(str(tmp_path / "left.jpg"))[..., ::-1]
    np.testing.assert_array_equal(disparity(tmp_path / "left.jpg", RIGHT), disparity(decoded, RIGHT))


def test_every_way_to_say_no_data_gives_one_result(tmp_path):
    result = match(LEFT, RIGHT, disparity_range=(0, 20), left_mask=~HOLE)
    np.testing.assert_array_equal(np.isnan(result.disparity), HOLE)
    np.testing.assert_array_equal(result.status == Status.NO_DATA, HOLE)
    assert not result.confidence[HOLE].any()
    assert np.mean(abs(result.disparity - TRUTH)[~HOLE] < 0.5) > 0.96
    tifffile.imwrite(tmp_path / "geo.tif", np.where(HOLE, -9999.0, LEFT), extratags=[(42113, "s", 0, "-9999", True)])
    for left in (np.where(HOLE, np.nan, LEFT), np.ma.masked_array(LEFT * ~HOLE, HOLE), tmp_path / "geo.tif"):
        np.testing.assert_array_equal(disparity(left, RIGHT), result.disparity)


def test_a_hole_in_the_right_view_is_filled():
    result = match(LEFT, np.where(HOLE, np.nan, RIGHT), disparity_range=(0, 20))
    unseen = np.roll(HOLE, 4, axis=1)
    assert (result.status[unseen] & Status.FILLED).all()
    assert abs(result.disparity[unseen] - 4).max() < 0.5


def test_one_masked_channel_is_still_data():
    left = np.ma.masked_array(channels(LEFT, 3), np.dstack([HOLE, HOLE, HOLE & False]))
    np.testing.assert_array_equal(disparity(left, RIGHT), disparity(LEFT, RIGHT))


def test_black_is_a_value_and_nan_is_none():
    assert np.isfinite(disparity(LEFT * ~HOLE, RIGHT * ~HOLE)).all()
    assert np.isnan(match(LEFT * np.nan, RIGHT).disparity).all()


@pytest.mark.parametrize(
    ("left", "masks", "message"),
    [
        (LEFT[1:], {}, "160 x 95 and the right one 160 x 96"),
        (LEFT[:0], {}, "has the shape"),
        (np.stack([LEFT] * 3), {}, "has the shape"),
        (None, {}, "array of numbers"),
        (np.broadcast_to(np.uint8(0), (10**5, 10**5)), {}, "over the limit"),
        (LEFT, {"right_mask": HOLE[1:]}, "right mask is 160 x 95"),
    ],
)
def test_bad_arrays(left, masks, message):
    with pytest.raises(StereolineError, match=message):
        match(left, RIGHT, **masks)
