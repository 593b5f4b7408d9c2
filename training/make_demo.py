"""Makes the demo clip: scikit-image's public-domain portrait, its mouth moved to a synthetic voice.

python -m training.make_demo en_US-ljspeech-medium.onnx
The mouth follows the voice's phonemes by the table below; the sync model has no part in it.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from skimage.data import astronaut

import liptrace
from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.jobs.analyze import DEMO_CLIP, DEMO_OFFSET_MS
from testkit.recordings import Clip, write_clip
from training.voices import Phoneme, Voice

TEXT = (
    "Maybe my lips and my voice are a bit apart. "
    "Watch me form a few more words, and we may find by how much."
)
RATE_HZ = 25
SIDE_PX = 420
PAUSE_S = 0.5
# Phonemes: the gap between the lips in mouth widths, the width, and how firmly they impose them.
SHAPES = {
    "pbm": (-0.03, 0.92, 8.0),
    "fv": (0.04, 0.94, 4.0),
    "wuʊ": (0.07, 0.74, 2.5),
    "oɔ": (0.2, 0.8, 1.5),
    "aɑæʌɒ": (0.36, 0.96, 1.5),
    "eɛ": (0.27, 0.99, 1.0),
    "iɪj": (0.19, 1.0, 1.0),
    "ʃʒɹɚɜ": (0.12, 0.84, 1.0),
    "sz": (0.13, 0.97, 1.0),
    "tdnlkɡŋhðθɾəɐᵻ": (0.17, 0.93, 0.4),
    "^$.,": (0.08, 0.93, 0.3),
}


def mouth_shapes(phonemes: list[Phoneme], times: Floats) -> Floats:
    """(n, 2) gap and width: a blend of the nearby phonemes' shapes."""
    totals, weights = np.zeros((len(times), 2)), np.zeros(len(times))
    for symbol, start_s, end_s in phonemes:
        for symbols, (gap, width, firmness) in SHAPES.items():
            if symbol in symbols:
                # Lips lead their sound, so that they have just parted when a p or b bursts.
                away_s = np.maximum(start_s - 0.035 - times, times - (end_s - 0.065)).clip(0)
                weight = firmness * np.exp(-away_s / 0.02)
                totals += weight[:, None] * (gap, width)
                weights += weight
    return totals / weights[:, None]


def with_mouth(portrait: Array, points: Floats, gap: float, width: float) -> Array:
    y, x = np.indices(portrait.shape[:2]).astype(float)
    centre_x, centre_y = points[48:60].mean(0)
    size = points[54, 0] - points[48, 0]
    near = np.exp(-(((x - centre_x) / size) ** 4) - ((y - centre_y) / (0.6 * size)) ** 2)
    x = centre_x + (x - centre_x) / (1 + (width - 1) * near)
    upper, lower = (
        cv2.blur(np.interp(x, *points[line].T), (15, 1))
        for line in ([60, 61, 62, 63, 64], [60, 67, 66, 65, 64])
    )
    # The gums show above the tracked inner line, and must go behind shut lips too.
    upper, lower = upper - 0.3 * (lower - upper), lower + 0.05 * (lower - upper)
    smile_px = (lower - upper).max()
    profile = (lower - upper) / max(smile_px, 1e-6)
    if is_shut := smile_px < 0.08 * size:
        upper = lower = (upper + lower) / 2
        smile_px, profile = 0, np.clip(1 - ((x - centre_x) / (0.46 * size)) ** 2, 0, 1)
    drop_px = max(gap, 0) * size - smile_px
    lip_drop = drop_px * profile
    jaw_drop = 0.7 * drop_px * np.exp(-(((x - centre_x) / (0.9 * size)) ** 4))
    depth = (y - lower - lip_drop) / size
    to_jaw = np.clip(depth / 0.45, 0, 1)
    drop = (lip_drop + (jaw_drop - lip_drop) * to_jaw) * np.clip(2.6 - 2 * depth, 0, 1)
    source_y = np.where(depth > 0, y - drop, y)
    moved = cv2.remap(portrait, *np.float32([x, source_y]), cv2.INTER_CUBIC)
    teeth = upper + 0.85 * (lower - upper)
    inside = np.clip((y - teeth) / 2, 0, 1) * np.clip(-depth * size / 2, 0, 1)
    seam = np.exp(-(((y - lower - lip_drop) / 1.5) ** 2)) * np.clip(4 * profile, 0, 1)
    inside = np.maximum(inside, seam * np.clip(1 - gap / 0.08, 0, 0.8))
    colour = np.full(moved.shape, (45, 16, 18))
    if is_shut:  # The portrait shows no teeth, so they are painted.
        colour[(y < upper + 0.09 * size * profile) & (gap > 0.08)] = (205, 195, 180)
    return (moved + inside[..., None] * (colour - moved.astype(float))).astype(np.uint8)


class Portrait:
    """A square RGB picture of a face, which can be made to talk."""

    def __init__(self, picture: Array) -> None:
        self.picture, self.points = picture, liptrace.track_faces(picture)[0].landmarks[0]

    def frames(self, shapes: Floats) -> Array:
        """One frame for each gap and width, with the head swaying."""
        side_px, frames = len(self.picture), []
        for index, shape in enumerate(shapes):
            tilt_deg = 1.5 * np.sin(1.3 * index / RATE_HZ)
            sway = cv2.getRotationMatrix2D((side_px / 2, side_px * 0.7), tilt_deg, 1.05)
            moved = with_mouth(self.picture, self.points, *shape)
            frames.append(cv2.warpAffine(moved, sway, (side_px,) * 2))
        return np.array(frames)


def main() -> None:
    sound, phonemes = Voice(Path(sys.argv[1])).say(TEXT, 1.1)
    sound = np.pad(0.7 * sound, round(PAUSE_S * SAMPLE_RATE_HZ))
    times = np.arange(len(sound) * RATE_HZ // SAMPLE_RATE_HZ) / RATE_HZ
    portrait = cv2.resize(
        astronaut()[5:245, 105:345], (SIDE_PX,) * 2, interpolation=cv2.INTER_CUBIC
    )
    frames = Portrait(portrait).frames(mouth_shapes(phonemes, times - PAUSE_S))
    clip = Clip(frames, times, sound, SAMPLE_RATE_HZ).with_offset(DEMO_OFFSET_MS)
    write_clip(DEMO_CLIP, clip, video_options={"preset": "slow", "crf": "24"})


if __name__ == "__main__":
    main()
