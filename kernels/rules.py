"""Per-pixel rules of refinement, as plain Python that any back end can compile."""

import numpy as np


def subpixel_offset(below: np.float32, best: np.float32, above: np.float32, parabola: bool) -> np.float32:
    """Where a parabola, or else a symmetric V, through the costs around a winner is lowest: from -0.5 to 0.5."""
    steepness = below + above - best - best if parabola else max(below, above) - best
    return (below - above) / (steepness + steepness) if steepness > 0 else np.float32(0)


def confidence_of(best: np.float32, rival: np.float32) -> np.float32:
    """The winner's lead over its best rival, as a share of the rival's cost."""
    return (rival - best) / rival if rival > best else np.float32(0)
