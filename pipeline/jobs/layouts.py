"""Where a pair's outputs go: by product and name, or as a benchmark wants them."""

import posixpath
from collections.abc import Callable
from typing import NamedTuple

from stereoline.data.maps import map_format
from stereoline.data.pairs import Item
from stereoline.errors import StereolineError, unknown
from stereoline.outputs import DEPTH, INTRINSICS, METRIC, listed_products, suffix_of

TIME = "time"


class _Submission(NamedTuple):
    takes: Callable[[str], bool]  # by a pair's name
    disparity: str
    time: str = ""
    time_text: str = ""


def _is_reference_frame(name: str) -> bool:
    return name.endswith("_10")


SUBMISSIONS = {
    "kitti2015": _Submission(_is_reference_frame, "disp_0/{scene}.png"),
    "kitti2012": _Submission(_is_reference_frame, "{scene}.png"),
    "middlebury": _Submission(bool, "{name}/disp0Stereoline.pfm", "{name}/timeStereoline.txt", "{:.3f}\n"),
    "eth3d": _Submission(bool, "low_res_two_view/{scene}.pfm", "low_res_two_view/{scene}.txt", "runtime {:.3f}\n"),
}


class Layout(NamedTuple):
    products: tuple[str, ...]  # none for the usual ones
    format: str
    submission: str | None

    def takes(self, item: Item) -> bool:
        return not self.submission or SUBMISSIONS[self.submission].takes(item.name)

    def files(self, item: Item, has_calibration: bool) -> dict[str, str]:
        """By product, the path in the output folder."""
        if self.submission:
            rule, names = SUBMISSIONS[self.submission], {"name": item.name, "scene": posixpath.basename(item.name)}
            return {
                key: path.format(**names) for key, path in (("disparity", rule.disparity), (TIME, rule.time)) if path
            }
        products = self.products or ("disparity", *(DEPTH,) * has_calibration)
        files = {product: f"{product}/{item.name}.{suffix_of(product, self.format)}" for product in products}
        return files | ({INTRINSICS: f"intrinsics/{item.name}.json"} if has_calibration else {})

    @property
    def is_metric(self) -> bool:
        return any(product in METRIC for product in self.products)


def checked_layout(write: str | None, format_: str | None, submission: str | None) -> Layout:
    if submission is not None and submission not in SUBMISSIONS:
        raise unknown("benchmark", submission, SUBMISSIONS)
    if submission and (write or format_):
        raise StereolineError("a submission has its own files; drop --write and --format")
    map_format(format_ or "pfm")
    return Layout(tuple(listed_products(write)), format_ or "pfm", submission)
