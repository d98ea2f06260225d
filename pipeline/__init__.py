"""Stereoline: a stereo pair in; a dense disparity map, with a confidence and a status per pixel, out."""

from stereoline.cameras.chessboards import calibrate
from stereoline.cameras.formats import read_calibration
from stereoline.cameras.rigs import Calibration
from stereoline.data.maps import read_disparity
from stereoline.data.metric import write_cloud
from stereoline.errors import StereolineError
from stereoline.inspection.run import inspect
from stereoline.jobs.dataset import match_dataset
from stereoline.kernels.types import Status
from stereoline.labelling import solve_crf
from stereoline.matcher import Matcher, match
from stereoline.result import Result
from stereoline.stages.method import register
from stereoline.stages.own_cost import OwnCost
from stereoline.training.session import train
from stereoline.version import VERSION

__version__ = VERSION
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
    "match_dataset",
    "read_calibration",
    "read_disparity",
    "register",
    "solve_crf",
    "train",
    "write_cloud",
]
