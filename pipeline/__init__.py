"""Stereoline: a rectified pair in; a dense disparity map, with a confidence and a status per pixel, out."""

from stereoline.data.maps import read_disparity
from stereoline.errors import StereolineError
from stereoline.kernels.types import Status
from stereoline.labelling import solve_crf
from stereoline.matcher import Matcher, Result, match
from stereoline.training.session import train

__version__ = "0.1.0"
__all__ = ["Matcher", "Result", "Status", "StereolineError", "match", "read_disparity", "solve_crf", "train"]
