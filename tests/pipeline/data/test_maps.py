import cv2
import numpy as np
import pytest
import tifffile

from stereoline import StereolineError, read_disparity
from stereoline.data.maps import FORMATS

MAP = np.array([[0.25, 1.5, np.nan], [255.5, 17, 3]], np.float32)


@pytest.mark.parametrize("name", FORMATS)
def test_round_trip(tmp_path, name):
    (tmp_path / f"é.{name}").write_bytes(FORMATS[name].encode(MAP))
    np.testing.assert_array_equal(read_disparity(tmp_path / f"é.{name}"), MAP)


def test_other_programs_read_what_is_written(tmp_path):
    for name in FORMATS:
        (tmp_path / f"map.{name}").write_bytes(FORMATS[name].encode(MAP - 0.25))
    np.testing.assert_array_equal(cv2.imread(str(tmp_path / "map.pfm"), -1), np.nan_to_num(MAP - 0.25, nan=np.inf))
    np.testing.assert_array_equal(cv2.imread(str(tmp_path / "map.png"), -1), [[1, 320, 0], [65344, 4288, 704]])
    with tifffile.TiffFile(tmp_path / "map.tif") as file:
        assert file.pages[0].tags["GDAL_NODATA"].value == "nan"


@pytest.mark.parametrize(("scale", "order"), [(b"-0.003922", "<f4"), (b"1.0", ">f4")])
def test_only_the_sign_of_a_pfm_scale_counts(tmp_path, scale, order):
    (tmp_path / "map.pfm").write_bytes(b"Pf\n3 2\n" + scale + b"\n" + MAP[::-1].astype(order).tobytes())
    np.testing.assert_array_equal(read_disparity(tmp_path / "map.pfm"), MAP)


@pytest.mark.parametrize("value", [-0.1, 256])
def test_kitti_png_refuses_what_it_cannot_hold(value):
    with pytest.raises(StereolineError, match="write pfm, tif or npy"):
        FORMATS["png"].encode(np.full((1, 1), value, np.float32))


@pytest.mark.parametrize("name", FORMATS)
def test_a_truncated_map_is_refused(tmp_path, name):
    (tmp_path / f"map.{name}").write_bytes(FORMATS[name].encode(MAP)[:-20])
    with pytest.raises(StereolineError, match=f"map.{name}"):
        read_disparity(tmp_path / f"map.{name}")
