"""Stereoline: a stereo pair in; a dense disparity map, with a confidence and a status per pixel, out."""

from stereoline.cameras.chessboards import calibrate
from stereoline.cameras.formats import read_calibration
from stereoline.cameras.rigs import Calibration
from stereoline.data.maps import read_disparity
from stereoline.data.metric import write_cloud
from stereoline.errors import StereolineError
from stereoline.inspection.run import inspect
from stereoline.kernels.types import Status
from stereoline.labelling import solve_crf
from stereoline.matcher import Matcher, match
from stereoline.result import Result
from stereoline.stages.method import register
from stereoline.stages.own_cost import OwnCost
from stereoline.training.session import train

__version__ = "0.1.0"
__all__ = [
    "Calibration",
    "Matcher",
    "OwnCost",
    "Result",
    "Status",
    "StereolineError",
    "calibrate",
    "inspect",
    "match",
    "read_calibration",
    "read_disparity",
    "register",
    "solve_crf",
    "train",
    "write_cloud",
]
