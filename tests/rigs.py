"""A rig that photographs a plane, and its calibration in every format. None of it uses the package."""

import functools
import json
from typing import NamedTuple

import cv2
import numpy as np

SIZE, DISTANCE = (672, 376), 1.0
MATRICES = [np.array([[f, 0, x], [0, f + 1, y], [0, 0, 1]]) for f, x, y in ((400, 340.5, 180), (403, 330, 191.5))]


class Rig(NamedTuple):
    distortions: tuple = ((-0.2, 0.05, 0.001, -0.002, 0), (-0.21, 0.06, -0.001, 0.001, 0))
    turn: tuple = (0.01, 0.02, -0.015)
    shift: tuple = (-0.12, 0.002, 0.001)  # from the first camera's frame to the second's
    is_fisheye: bool = False

    @property
    def pose(self):
        return np.vstack([np.column_stack([cv2.Rodrigues(np.array(self.turn))[0], self.shift]), [0, 0, 0, 1]])

    def rectification(self, flags=cv2.CALIB_ZERO_DISPARITY):
        """R1, R2, P1, P2."""
        lenses = (part for pair in zip(MATRICES, map(np.array, self.distortions), strict=True) for part in pair)
        return cv2.stereoRectify(
            *lenses, SIZE, self.pose[:3, :3].copy(), self.pose[:3, 3:].copy(), flags=flags, alpha=0.6
        )[:4]


PLAIN = Rig()
FISHEYE = Rig(((0.02, -0.01, 0.004, 0), (0.03, -0.02, 0.003, 0)), is_fisheye=True)
STACKED = Rig(shift=(0.002, -0.1, 0.001))
SWAPPED = Rig(shift=(0.12, 0.002, 0.001))
TEXTURE = (
    cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (1400, 1400)).astype(np.float32), (0, 0), 1.2) * 4 - 384
)


def photograph(matrix, distortion, to_plane, is_fisheye=False, texture=TEXTURE, texels=300):
    """`to_plane` leads from the camera's frame to one in which the texture is centred on z = 0."""
    pixels = np.indices(SIZE[::-1])[::-1].reshape(2, -1).T[:, None].astype(float)
    undistort = cv2.fisheye.undistortPoints if is_fisheye else cv2.undistortPoints
    until = cv2.TERM_CRITERIA_COUNT, 12, 0
    rays = cv2.convertPointsToHomogeneous(undistort(pixels, matrix, np.array(distortion, float), criteria=until))
    rays = rays.reshape(-1, 3) @ to_plane[:3, :3].T
    hits = (to_plane[:2, 3] - rays[:, :2] * to_plane[2, 3] / rays[:, 2:]) * texels + np.array(texture.shape[::-1]) / 2
    places = hits.reshape(*SIZE[::-1], 2).astype(np.float32)
    return (
        cv2.remap(texture, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE).clip(0, 255).astype(np.uint8)
    )


def _to_plane(pose):
    behind = np.eye(4)
    behind[2, 3] = -DISTANCE
    return behind @ np.linalg.inv(pose)


@functools.cache
def raw_pair(rig):
    """Of a plane that faces the first camera."""
    cameras = zip(MATRICES, rig.distortions, (np.eye(4), rig.pose), strict=True)
    return [photograph(matrix, bend, _to_plane(pose), rig.is_fisheye) for matrix, bend, pose in cameras]


@functools.cache
def rectified_pair(doffs):
    """By cameras with f = 400 and the principal point (320, 190), 0.12 m apart."""
    matrices = (np.array([[400.0, 0, 320 + side * doffs], [0, 400, 190], [0, 0, 1]]) for side in (0, 1))
    poses = np.eye(4), Rig(turn=(0.0, 0, 0), shift=(-0.12, 0, 0)).pose
    return [photograph(matrix, [0] * 4, _to_plane(pose)) for matrix, pose in zip(matrices, poses, strict=True)]


def listed(values):
    return json.dumps(np.ravel(values).tolist())


def spaced(values):
    return " ".join(f"{value:.9e}" for value in np.ravel(values))


def opencv(suffix=".yml", **matrices):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in matrices.items():
        storage.write(key, value if isinstance(value, str | int) else np.array(value, float))
    return storage.releaseAndGetString()


def opencv_lenses(rig, matrix="M", distortion="D"):
    return {f"{matrix}{i + 1}": MATRICES[i] for i in (0, 1)} | {
        f"{distortion}{i + 1}": rig.distortions[i] for i in (0, 1)
    }


def opencv_pose(rig):
    return {"R": rig.pose[:3, :3], "T": rig.pose[:3, 3:]}


def opencv_files(rig, flags=cv2.CALIB_ZERO_DISPARITY):
    rectification = dict(zip(("R1", "R2", "P1", "P2"), rig.rectification(flags), strict=True))
    return [opencv(**opencv_lenses(rig)), opencv(**opencv_pose(rig), **rectification)]


def _ros_parts(rig, side):
    made = rig.rectification(flags=0)  # so that the two cx differ
    return MATRICES[side], rig.distortions[side], made[side], made[2 + side]


def ros_files(rig):
    keys = "camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"
    return [
        f"image_width: {SIZE[0]}\nimage_height: {SIZE[1]}\ndistortion_model: plumb_bob\n"
        + "".join(f"{key}:\n  data: {listed(part)}\n" for key, part in zip(keys, _ros_parts(rig, side), strict=True))
        for side in (0, 1)
    ]


def ros_ini(rig):
    keys = "camera matrix", "distortion", "rectification", "projection"
    return "".join(
        f"# oST version 5.0\n[image]\n\nwidth\n{SIZE[0]}\n\nheight\n{SIZE[1]}\n\n[rig/{side}]\n\n"
        + "".join(f"{key}\n{spaced(part)}\n\n" for key, part in zip(keys, _ros_parts(rig, side), strict=True))
        for side in (0, 1)
    )


def _pinhole(rig, side, distortion_key):
    return [
        "camera_model: pinhole",
        f"intrinsics: {listed(MATRICES[side][[0, 1, 0, 1], [0, 1, 2, 2]])}",
        f"distortion_model: {'equidistant' if rig.is_fisheye else 'radtan'}",
        f"{distortion_key}: {listed(rig.distortions[side][:4])}",
        f"resolution: {listed(SIZE)}",
    ]


def kalibr(rig):
    first, second = (_pinhole(rig, side, "distortion_coeffs") for side in (0, 1))
    second += ["T_cn_cnm1:", *(f"- {listed(row)}" for row in rig.pose)]
    return "\n  ".join(["cam0:", *first]) + "\n" + "\n  ".join(["cam1:", *second])


def euroc_files(rig):
    body = Rig(turn=(1.0, -0.5, 2), shift=(1, 2, 3)).pose
    return [
        "\n".join([*_pinhole(rig, side, "distortion_coefficients"), f"T_BS:\n  data: {listed(to_body)}"])
        for side, to_body in enumerate((body, body @ np.linalg.inv(rig.pose)))
    ]


def kitti(rig):
    """The colour cameras are twice as far apart as they are."""
    made, lines = rig.rectification(), ["calib_time: 09-Jan-2012 13:57:47"]
    for camera in range(4):
        side = camera % 2
        projection = made[2 + side] * (1, 1, 1, 1 + camera // 2) + [[0, 0, 0, 44 * (camera // 2)], [0] * 4, [0] * 4]
        parts = {"S": SIZE, "K": MATRICES[side], "D": rig.distortions[side], "S_rect": (650, 360)}
        lines += (
            f"{key}_0{camera}: {spaced(part)}"
            for key, part in (parts | {"R_rect": made[side], "P_rect": projection}).items()
        )
    return "\n".join(lines)


def zed(rig):
    sections = {"STEREO": {"Baseline": -1000 * rig.shift[0], "TY": 1000 * rig.shift[1], "TZ": 1000 * rig.shift[2]}}
    sections["STEREO"] |= dict(zip(("RX_VGA", "CV_VGA", "RZ_VGA"), rig.turn, strict=True))
    for side, name in enumerate(("LEFT", "RIGHT")):
        values = *MATRICES[side][[0, 1, 0, 1], [0, 1, 2, 2]], *rig.distortions[side]
        sections[f"{name}_CAM_VGA"] = dict(
            zip(["fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3"], values, strict=True)
        )
    return "".join(
        f"[{name}]\n" + "".join(f"{key}={value} \n" for key, value in keys.items()) for name, keys in sections.items()
    )


MIDDLEBURY = """cam0=[400 0 320; 0 400 190; 0 0 1]
cam1=[400 0 334.5; 0 400 190; 0 0 1]
doffs=14.5
baseline=120
width=672
height=376
"""
KITTI_ODOMETRY = "P0: 400 0 320 0 0 400 190 0 0 0 1 0\nP1: 400 0 320 -48 0 400 190 0 0 0 1 0\n"


def saved(folder, texts):
    paths = [folder / f"calibration {index}" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return paths


def distances(result):
    """Of the result's points, ahead of the raw first camera, as shares of the truth."""
    ahead = (result.points @ np.reshape(result.intrinsics.rotation, (3, 3)))[..., 2]
    return ahead[~np.isnan(ahead)] / DISTANCE
