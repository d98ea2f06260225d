"""A disparity map as a colour picture."""

import numpy as np

from stereoline.kernels.types import Bytes, Floats


def preview(disparity: Floats) -> Bytes:
    """RGB, from blue (far) to red (near); black where there is no disparity."""
    import cv2

    known = ~np.isnan(disparity)
    low, high = np.percentile(disparity[known], [0.5, 99.5]) if known.any() else (0, 1)
    levels = (np.nan_to_num(disparity) - np.float32(low)) * np.float32(235 / max(high - low, 1)) + 10
    colours = cv2.applyColorMap(levels.clip(10, 245).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
    return np.asarray(colours * known[..., None], np.uint8)
