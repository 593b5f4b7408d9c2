"""Clips that the towers never saw, tracked as they are and as poorer recordings of them."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.track import Track
from liptrace.faces.learned import LearnedModel
from liptrace.pipeline.scanner import Scanner
from testkit.programmes import RATE_HZ, fitted, resampled
from testkit.recordings import read_clip
from testkit.turning import turn_head

FRAME_RATE_HZ = 25
FRAME_SAMPLES = RATE_HZ // FRAME_RATE_HZ
# Poorer recordings: the face's width in pixels, the blur as a share of it, and the head's yaw.
CONDITIONS = {
    "medium": (70, 0.0, 30),
    "small": (38, 0.0, None),
    "blurred": (110, 0.03, None),
    "turned": (110, 0.0, 65),
}
CLEAR_CONDITIONS = ("clean", "medium")


@dataclass(eq=False)
class Source:
    """One speaker's longest shot. Each condition has a track and descriptors of the same frames."""

    name: str
    person: str
    faces: dict[str, tuple[Track, Floats]]
    sound: Floats

    @property
    def frame_count(self) -> int:
        return len(self.faces["clean"][0])


def load_sources(paths: list[Path], cache: Path, *, is_clean_only: bool = False) -> list[Source]:
    """Tracking is the slow part, so it is kept in `cache`, a folder of this script's own."""
    cache.mkdir(parents=True, exist_ok=True)
    sources = []
    for path in paths:
        kept = cache / f"{path.stem}.pickle"
        if not kept.exists():
            kept.write_bytes(pickle.dumps(_read(path, is_clean_only)))
        sources.append(pickle.loads(kept.read_bytes()))
    return [source for source in sources if source]


def _read(path: Path, is_clean_only: bool) -> Source | None:
    clip = read_clip(path).at_frame_rate(FRAME_RATE_HZ)
    if not (clean := _track(clip.frames)):
        return None
    first, count = clean[0].first_frame, len(clean[0])
    clean = replace(clean[0], times=clean[0].times - clean[0].times[0]), clean[1]
    rng, frames, faces = np.random.default_rng(0), clip.frames[first:][:count], {"clean": clean}
    width_px = float(np.median(np.ptp(clean[0].landmarks[:, :48], axis=1).max(axis=1)))
    for name, (side_px, blur, yaw_deg) in {} if is_clean_only else CONDITIONS.items():
        scale = min(side_px / width_px, 1)
        shown = _turned(frames, clean[0], yaw_deg) if yaw_deg else frames
        poor = _track([_degraded(rng, frame, scale, blur * side_px) for frame in shown])
        if poor and len(poor[0]) == count:
            faces[name] = poor
    sound = resampled(clip.sound, RATE_HZ / clip.rate_hz)[round(clip.times[first] * RATE_HZ) :]
    return Source(path.stem, path.stem[:11], faces, fitted(sound, count * FRAME_SAMPLES))


def _turned(frames: Array, track: Track, yaw_deg: float) -> list[Array]:
    own_deg = float(np.median(track.yaw_deg))
    is_seen = np.flatnonzero(np.isfinite(track.landmarks).all(axis=(1, 2)))
    rows = is_seen[np.searchsorted(is_seen, range(len(track))).clip(max=len(is_seen) - 1)]
    degrees = np.copysign(max(yaw_deg - abs(own_deg), 0), own_deg)
    return [
        turn_head(f, track.landmarks[row], degrees).picture
        for f, row in zip(frames, rows, strict=True)
    ]


def _degraded(rng: np.random.Generator, rgb: Array, scale: float, blur_px: float) -> Array:
    small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), blur_px) if blur_px else small
    noisy = (small + 3 * rng.standard_normal(small.shape, np.float32)).clip(0, 255)
    _, coded = cv2.imencode(".jpg", noisy.astype(np.uint8), (cv2.IMWRITE_JPEG_QUALITY, 55))
    return cv2.imdecode(coded, cv2.IMREAD_COLOR)


def _track(frames: Array | list[Array]) -> tuple[Track, Floats] | None:
    scanner = Scanner(LearnedModel(), for_sync=True)
    for index, rgb in enumerate(frames):
        frame = Frame.from_rgb(rgb)
        scanner.push_frame(
            Frame(index / FRAME_RATE_HZ, frame.luma, frame.size, chroma=frame.chroma)
        )
    return next(iter(scanner.finish().lips), None)
