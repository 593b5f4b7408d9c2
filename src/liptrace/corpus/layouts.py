"""Where each preset keeps a clip's files, and what its small files hold."""

import json
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from liptrace.core.arrays import Array
from liptrace.corpus.clip_names import flat_name
from liptrace.corpus.settings import LIP_READING_PRESETS, Preset
from liptrace.corpus.spoken_text import without_punctuation


class ClipFiles(NamedTuple):
    """Paths below the output folder."""

    video: str
    audio: str
    landmarks: str
    text: str
    pickle: str
    meta: str


@dataclass(frozen=True)
class CorpusLayout:
    """`dataset` and `segments`, such as "seg16s", are parts of auto-avsr's names.

    `root` is the output folder's absolute path, for a preset whose clips' files must hold it.
    """

    preset: Preset
    dataset: str = ""
    segments: str = ""
    root: str = ""

    def files(self, clip: str) -> ClipFiles:
        folders = ["video", "audio", "landmark", "text", "landmark", "meta"]
        if self.preset == "auto-avsr":
            kinds = ("video", "video", "landmarks", "text", "landmarks", "meta")
            folders = [f"{self.dataset}/{self.dataset}_{kind}_{self.segments}" for kind in kinds]
        elif self.preset == "talking-face":
            # LatentSync caches sound by the file's name alone; MuseTalk splits its list at spaces.
            clip = flat_name(clip)
        named = zip(folders, (".mp4", ".wav", ".npz", ".txt", ".pkl", ".json"), strict=True)
        return ClipFiles(*(f"{folder}/{clip}{suffix}" for folder, suffix in named))

    def label(self, text: str) -> str:
        """The text as the preset's models are trained on it."""
        if self.preset not in LIP_READING_PRESETS:
            return text
        words = without_punctuation(text)
        return words.upper() if self.preset == "auto-avsr" else words.lower()

    def write_musetalk_meta(self, path: Path, clip: str, points: Array, side_px: int) -> None:
        """MuseTalk's description of a clip. `points` are (frames, 68, 2), in the crop's pixels."""
        points = points.round().clip(0, side_px - 1).astype(int)
        boxes, files = np.hstack([points.min(axis=1), points.max(axis=1)]), self.files(clip)
        # A detector's box takes in the forehead, as far up as the crop goes.
        boxes[:, 1] = 0
        meta = {
            "mp4_path": f"{self.root}/{files.video}",
            "wav_path": f"{self.root}/{files.audio}",
            "video_size": [side_px, side_px],
            "face_size": (boxes[0, 2:] - boxes[0, :2])[::-1].tolist(),
            "frames": len(points),
            "face_list": boxes.tolist(),
            "landmark_list": points.tolist(),
            "isvalid": True,
        }
        path.write_text(json.dumps(meta, separators=(",", ":")), encoding="ascii")

    def write_landmark_pickle(self, path: Path, frames: Iterable[Array]) -> None:
        """A list with (68, 2) points for each source frame, or None where any is missing."""
        is_whole = self.preset == "av-hubert"
        listed = [
            _PortableArray(points.round().astype("int32") if is_whole else points)
            if np.isfinite(points).all()
            else None
            for points in frames
        ]
        path.write_bytes(pickle.dumps(listed, protocol=4))


@dataclass(frozen=True)
class _PortableArray:
    """Loads as an array in NumPy 1 too, which those projects pin and NumPy 2's pickles do not."""

    values: Array

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self.values.tolist(), self.values.dtype.name)
