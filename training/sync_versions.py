"""Renders a talking clip again as harder video: small, bearded, turned, or a listener's."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import crop_matrix, similarity, transform
from liptrace.core.track import Track
from liptrace.faces.crops import pose_of
from testkit.recordings import Clip, write_clip

SIDE_PX, EYE_DISTANCE_PX = 168, 56
SIZE = (SIDE_PX, SIDE_PX)
JAW, NOSE_TIP, UNDER_NOSE, CHIN, OUTER_LIPS = slice(2, 15), 30, 33, 8, slice(48, 60)


@dataclass(frozen=True)
class Version:
    """The ranges that one rendering is drawn from. A listener is one frame, with a moving head."""

    eye_distance_px: tuple[float, float]
    yaw_deg: tuple[float, float] = (0, 0)
    beard_share: float = 0.0
    is_listener: bool = False


VERSIONS = {
    "small": Version((18, 32)),
    "bearded": Version((32, 56), (0, 20), beard_share=0.85),
    "half-turned": Version((28, 56), (30, 55), beard_share=0.1),
    "turned": Version((32, 56), (50, 78), beard_share=0.1),
    "mixed": Version((22, 44), (0, 50), beard_share=0.25),
    "listener": Version((16, 48), (0, 55), beard_share=0.2, is_listener=True),
}


def upright_faces(clip: Clip, track: Track) -> tuple[Clip, Floats]:
    """The track's frames with the head held in the middle, and (frames, 68, 2) points in them."""
    is_seen = np.isfinite(track.landmarks).all(axis=(1, 2))
    points = track.landmarks[is_seen][np.maximum(is_seen.cumsum() - 1, 0)]
    poses = gaussian_filter1d(np.array([pose_of(one) for one in points]), 5, axis=0)
    clip = clip.keeping(slice(track.first_frame, track.first_frame + len(track)))
    frames, placed = [], []
    for frame, one, (centre, across) in zip(clip.frames, points, poses, strict=True):
        matrix = np.linalg.inv(crop_matrix(centre, across * SIDE_PX / EYE_DISTANCE_PX, SIZE))
        frames.append(cv2.warpAffine(frame, matrix[:2], SIZE, borderMode=cv2.BORDER_REPLICATE))
        placed.append(transform(matrix, one))
    return replace(clip, frames=np.array(frames)), np.array(placed)


def turning_maps(points: Floats, yaw_deg: float) -> tuple[Array, Array]:
    """Maps for `cv2.remap` that turn an upright face to the right, as if painted on a head."""
    rows, columns = np.mgrid[:SIDE_PX, :SIDE_PX].astype(np.float32)
    mouth = points[OUTER_LIPS].mean(axis=0)
    x = (columns - SIDE_PX / 2) / EYE_DISTANCE_PX

    def bump(centre: Floats, width: float, above: float, below: float) -> Floats:
        down = (rows - centre[1]) / EYE_DISTANCE_PX
        across = (columns - centre[0]) / EYE_DISTANCE_PX / width
        return np.exp(-0.5 * (across**2 + (down / np.where(down < 0, above, below)) ** 2))

    half_width = np.interp(rows, (points[NOSE_TIP, 1], points[CHIN, 1]), (0.85, 0.6))
    depth = 0.85 * np.sqrt((1 - (x / half_width) ** 2).clip(0)) + 2 * np.minimum(x + half_width, 0)
    depth += 0.26 * bump(points[NOSE_TIP], 0.09, 0.25, 0.07) + 0.12 * bump(mouth, 0.2, 0.2, 0.14)
    depth -= np.interp(rows - points[CHIN, 1], (0, 9), (0, 0.5)) * (depth > 0)
    yaw = np.radians(yaw_deg)
    turned = x * np.cos(yaw) + (depth - 0.55) * np.sin(yaw)
    # What turns back is hidden behind the nearer side.
    shown = np.maximum.accumulate(turned, axis=1)
    sources = np.array([np.interp(x[0], row, columns[0]) for row in shown], np.float32)
    return cv2.convertMaps(sources, rows, cv2.CV_16SC2)


def with_beard(rng: Generator, frames: Array, points: Floats) -> list[Array]:
    """Hair that moves with the chin, and may hang over the upper lip."""
    strands = cv2.GaussianBlur(rng.normal(size=SIZE), (0, 0), 0.6, sigmaY=rng.uniform(0.6, 2.5))
    colour = rng.choice([25, 45, 80, 170]) * np.array([1, *rng.uniform(0.75, 1, 2).cumprod()])
    hair = (colour * np.exp(0.3 * strands / strands.std())[..., None]).clip(0, 255).astype(np.uint8)
    density, overhang = rng.uniform(0.55, 0.95), rng.uniform(0, 0.9)
    bearded = []
    for frame, one in zip(frames, points, strict=True):
        lips = one[OUTER_LIPS].copy()
        lips[2:5] += overhang * (one[61:64] - lips[2:5])
        outlines = [np.vstack([one[JAW], one[UNDER_NOSE]]), lips]
        mask = np.zeros(SIZE, np.uint8)
        cv2.fillPoly(mask, [np.int32(16 * line) for line in outlines], 255, cv2.LINE_AA, shift=4)
        cover = cv2.blur(mask, (3, 3)) * np.float32(density / 255)
        moved = np.roll(hair, round(one[CHIN, 1]), axis=0)
        bearded.append(cv2.blendLinear(moved, frame, cover, 1 - cover))
    return bearded


def head_motion(rng: Generator, count: int) -> list[Floats]:
    """Matrices about the picture's middle that sway, tilt and nod."""

    def wander(frames: float) -> Floats:
        return gaussian_filter1d(rng.normal(size=count), frames) * np.sqrt(3.5 * frames)

    vigour = rng.uniform(0.1, 1.3)
    nods = vigour * wander(2) * (wander(20) > 0)
    factors = np.exp(vigour * (0.02 * wander(15) + 0.05j * wander(10)))
    shifts = vigour * (3 * wander(8) + 2j * wander(8)) + 2.5j * nods
    return [
        similarity(factor, shift) @ np.diag([1, 1 + 0.02 * nod, 1])
        for factor, shift, nod in zip(factors, shifts, nods, strict=True)
    ]


def render(rng: Generator, version: Version, upright: Clip, points: Floats, target: Path) -> None:
    """Writes silent H.264 with the frames at their own times."""
    count, frames = len(points), upright.frames
    if version.is_listener:
        held = slice(index := rng.integers(count), index + 1)
        frames, points = frames[held], points[held]
    if rng.random() < version.beard_share:
        frames = with_beard(rng, frames, points)
    middle = np.median(points, axis=0)
    if middle[NOSE_TIP, 0] < SIDE_PX / 2:  # Turn it further the way that it already looks.
        frames = [cv2.flip(frame, 1) for frame in frames]
        middle[:, 0] = SIDE_PX - 1 - middle[:, 0]
    maps = turning_maps(middle, rng.uniform(*version.yaw_deg))
    side_px = 2 * round(rng.uniform(*version.eye_distance_px) * SIDE_PX / EYE_DISTANCE_PX / 2)
    to_middle = similarity(1, -SIDE_PX / 2 * (1 + 1j))
    shape = np.diag([rng.choice([-1, 1]), np.exp(rng.normal(0, 0.06)), 1]) @ to_middle
    tones = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.3)) * rng.uniform(0.6, 1)
    ramp = np.linspace(-1, 1, side_px)
    light = np.exp(np.add.outer(ramp * rng.normal(0, 0.3), ramp * rng.normal(0, 0.5)))
    light = np.repeat(light[..., None], 3, axis=2).astype(np.float32)
    grain = rng.normal(0, rng.uniform(0, 4), (31, side_px, side_px, 1)).repeat(3, 3).astype("f4")
    is_grey, rendered = rng.random() < 0.1, []
    for index, motion in enumerate(head_motion(rng, count)):
        frame = cv2.remap(frames[index % len(frames)], *maps, cv2.INTER_LINEAR)
        matrix = np.linalg.inv(to_middle) @ motion @ shape
        frame = cv2.warpAffine(frame, matrix[:2], SIZE, borderMode=cv2.BORDER_REPLICATE)
        frame = cv2.resize(frame, (side_px, side_px), interpolation=cv2.INTER_AREA)
        if is_grey:
            frame = cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        lit = cv2.LUT(frame, tones.astype(np.float32)) * light
        rendered.append(cv2.add(lit, grain[rng.integers(len(grain))], dtype=cv2.CV_8U))
    options = {"preset": "veryfast", "crf": str(rng.integers(17, 29))}
    write_clip(
        target, replace(upright, frames=np.array(rendered)), video_options=options, audio=None
    )
