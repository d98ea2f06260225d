"""OpenCV's SGBM at its best, and what else the benchmarks share."""

import argparse
import platform
from pathlib import Path

import cv2
import llvmlite.binding
import numba
import numpy as np

from stereoline.data.datasets import find_scenes
from stereoline.data.scenes import VISIBLE
from stereoline.inputs import grey_views, read_pair
from stereoline.kernels.cpu.simd import VECTOR_BYTES
from stereoline.kernels.cpu.workspace import CpuWorkspace

MODES = {"3WAY": cv2.STEREO_SGBM_MODE_SGBM_3WAY, "HH4": cv2.STEREO_SGBM_MODE_HH4, "HH": cv2.STEREO_SGBM_MODE_HH}


def opencv(mode, count):
    """OpenCV takes only multiples of 16, so it gets the next one."""
    return cv2.StereoSGBM_create(
        minDisparity=0,
        numDisparities=-(-count // 16) * 16,
        blockSize=7,
        P1=8 * 49,
        P2=64 * 49,
        disp12MaxDiff=1,
        preFilterCap=31,
        uniquenessRatio=10,
        speckleWindowSize=400,
        speckleRange=2,
        mode=MODES[mode],
    )


def opencv_disparity(mode, left, right, count):
    """Padded on the left, so that OpenCV's blank band does not count against it."""
    padded = (cv2.copyMakeBorder(view, 0, 0, count, 0, cv2.BORDER_REPLICATE) for view in (left, right))
    sixteenths = opencv(mode, count).compute(*padded)[:, count:]
    return np.where(sixteenths < 0, np.nan, sixteenths / np.float32(16))


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="holds kitti2015, kitti2012, middeval3 and eth3d")
    return parser.parse_args().data


def kitti_scene(data):
    return next(scene for scene in find_scenes(data / "kitti2015") if VISIBLE in scene.truth())


def grey_pair(scene):
    return grey_views(CpuWorkspace(), *read_pair(scene.left, scene.right))[:2]


def print_machine():
    cpu = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    print(
        f"{platform.machine()} {cpu}, {VECTOR_BYTES * 8}-bit vectors, {numba.config.NUMBA_NUM_THREADS} threads "
        f"(OpenCV {cv2.__version__}: {cv2.getNumThreads()})\n"
    )


def print_row(*cells):
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_heading(*cells):
    print_row(*cells)
    print("|" + "---|" * len(cells))
