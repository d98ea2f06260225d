"""How often each preset misses a pole 3 px wide, before walls from blank to strongly textured."""

import cv2
import numpy as np

import stereoline

from peers import print_heading, print_row

SHAPE, POLE, SCENES, FIRST_SEED = (160, 640), 3, 25, 1000
WALLS = {"Blank": 0, "Faint": 2, "Plain": 6, "Strong": 25}  # the deviation of the texture, in grey levels


def poles(seed, contrast):
    """Dark and bright ones, 3 to 19 px nearer than the wall. The truth is NaN on the wall."""
    rng, width = np.random.default_rng(seed), SHAPE[1]

    def texture(level, deviation):
        noise = cv2.GaussianBlur(rng.standard_normal((SHAPE[0], width + 12)), (0, 0), rng.uniform(0.8, 2))
        return level + deviation * noise / noise.std()

    wall, far, truth = texture(150, contrast), rng.integers(4, 12), np.full(SHAPE, np.nan)
    left, right = wall[:, :width].copy(), wall[:, far : far + width].copy()
    for x in range(80, width - 30, 57):
        near, pole = far + rng.integers(3, 20), texture(rng.choice([60, 230]), 10)[:, :POLE]
        left[:, x : x + POLE], right[:, x - near : x - near + POLE], truth[:, x : x + POLE] = pole, pole, near
    views = (cv2.GaussianBlur(view, (0, 0), 0.6) + rng.normal(0, 1.5, SHAPE) for view in (left, right))
    return *(view.clip(0, 255).astype(np.uint8) for view in views), truth


def missed(matcher, scenes):
    errors = (abs(matcher(left, right).disparity - truth)[np.isfinite(truth)] for left, right, truth in scenes)
    return 100 * float(np.mean([error > 1 for error in errors]))


def main():
    walls = [[poles(FIRST_SEED + seed, contrast) for seed in range(SCENES)] for contrast in WALLS.values()]
    print_heading("Preset", *WALLS, "Mean")
    for preset in ("census", "fast", "balanced"):
        rates = [missed(stereoline.Matcher(preset, disparity_range=(0, 63)), scenes) for scenes in walls]
        print_row(f"`{preset}`", *(f"{rate:.1f}" for rate in (*rates, np.mean(rates))))


if __name__ == "__main__":
    main()
