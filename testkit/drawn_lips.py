"""Drawn lips whose points are known exactly, and no detector takes for a face."""

import cv2
import numpy as np
from PIL import Image

from liptrace.formats.labels.point_lists import pts_text

SIZE = (160, 120)
SCHEME = """
name = "drawn-lips"
points = 14

[roles]
outer_upper_lip = [0, 1, 2, 3, 4]
outer_lower_lip = [0, 5, 6, 7, 4]
inner_upper_lip = [0, 8, 9, 10, 4]
inner_lower_lip = [0, 11, 12, 13, 4]

[parts.mouth]
lines = ["outer_upper_lip", "outer_lower_lip", "inner_upper_lip", "inner_lower_lip"]
"""


def lips(opening_px, centre=80 + 60j, half_width=40.0, seed=0):
    """A grey picture and its (14, 2) points. `half_width` may be complex, to tilt the lips."""
    heights = np.array([-12, 15, 0, 0]) + np.array([-0.3, 0.7, -0.3, 0.7]) * opening_px

    def lines(x):
        return centre + half_width * (x + 1j * heights[:, None] * (1 - x**2) / 40)

    random = np.random.default_rng(seed)
    grey = np.full(SIZE[::-1], random.integers(150, 210), np.uint8)
    dense = lines(np.linspace(-1, 1, 41))
    for upper, lower, shade in ((*dense[:2], 100), (*dense[2:], 20)):
        outline = np.append(upper, lower[::-1])[:, None].view(float)
        cv2.fillPoly(grey, [np.rint(outline * 16).astype(np.int32)], shade, cv2.LINE_AA, 4)
    grey = (grey + random.normal(0, 2, grey.shape)).clip(0, 255).astype(np.uint8)
    sparse = lines(np.linspace(-1, 1, 5))
    return grey, np.append(sparse[0], sparse[1:, 1:-1])[:, None].view(float)


def random_lips(seed):
    random = np.random.default_rng(seed)
    centre = complex(*random.normal((80, 56), 2))
    return lips(random.uniform(0, 24), centre, complex(*random.normal((40, 0), 2)), seed)


def write_labelled(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        grey, points = random_lips(number)
        Image.fromarray(grey).save(folder / f"lips{number}.png")
        (folder / f"lips{number}.pts").write_text(pts_text(points))
    (folder / "scheme.toml").write_text(SCHEME)
    return folder
