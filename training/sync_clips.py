"""Tracks the talking clips, clean and degraded, and keeps what the sync model trains on.

python -m training.sync_clips DATA WORK writes WORK/sync/SET--CLIP.npz.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import Sound
from liptrace.core.frame import Frame, stretch
from liptrace.faces.learned import LearnedModel
from liptrace.faces.model import Fit
from liptrace.faces.tracker import Tracker
from liptrace.features.mfcc import MelAnalyser
from liptrace.media.decode import Decoder
from liptrace.media.probe import probe
from liptrace.sync.signals import LIP_WIDTH, DescriptorExtractor

GRID_EVERY = 4


@dataclass(frozen=True, eq=False)
class Clip:
    """`lips` is (versions, frames, LIP_WIDTH), the clean version first; `log_mel` starts at 0 s."""

    group: str
    name: str
    times: Floats
    lips: Floats
    log_mel: Floats


class CleanAndDegraded:
    """Describes a face as it is, and again as a small, noisy, badly compressed one."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._model = LearnedModel()
        self._eye_distance_px = rng.uniform(22, 52)
        self._quality = int(rng.integers(35, 75))
        self._gamma = float(np.exp(rng.normal(0, 0.3)))
        self._is_grey = rng.random() < 0.25
        self._fit: Fit | None = None
        self.describers = [DescriptorExtractor(self._model.scheme) for _ in range(2)]

    def push(self, frame: Frame, fit: Fit) -> None:
        self.describers[0].push(frame, fit)
        scale = min(self._eye_distance_px / abs(fit.pose.across), 0.8)
        size = (round(frame.size[0] * scale), round(frame.size[1] * scale))
        pixels = 255 * cv2.pow(frame.resized(size).clip(0, 255) / 255, self._gamma)
        pixels += 2 * self._rng.standard_normal(pixels.shape, np.float32)
        grey = pixels.clip(0, 255).astype(np.uint8)
        _, coded = cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, self._quality))
        luma = cv2.imdecode(coded, cv2.IMREAD_GRAYSCALE)
        planes = () if self._is_grey else frame.colours(stretch(size, frame.size), size)
        chroma = tuple(cv2.blur(plane, (3, 3)).round() for plane in planes)
        degraded = Frame(frame.time_s, luma, frame.size, stretch(frame.size, size), chroma=chroma)
        self._fit = self._model.follow(degraded, self._fit or Fit(fit.points, 0, fit.pose))
        self.describers[1].push(degraded, self._fit or fit)


def prepare(path: Path, folder: Path) -> None:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(list(path.name.encode()))
    tracker, sound = Tracker(LearnedModel(), lambda: CleanAndDegraded(rng)), MelAnalyser()
    info = probe(path)
    with Decoder(info, audio_track=info.default_audio_track) as decoder:
        for item in decoder:
            if isinstance(item, Sound):
                sound.push(item)
            else:
                tracker.push(item)
    spectrogram, faces = sound.finish(), tracker.finish()
    if not faces or not len(spectrogram.times):
        return
    lips = np.full((2, len(tracker.frame_times), LIP_WIDTH), np.nan, np.float16)
    for track, reader in reversed(faces):  # the longest track has the last word
        rows = slice(track.first_frame, track.first_frame + len(track))
        lips[:, rows] = [describer.finish() for describer in reader.describers]
    lead = round(spectrogram.times[0] * 100)
    np.savez(
        folder / f"{path.parts[-3]}-{path.parts[-2]}--{path.stem}.npz",
        times=tracker.frame_times,
        lips=lips,
        log_mel=np.pad(spectrogram.log_mel[max(-lead, 0) :], ((max(lead, 0), 0), (0, 0)), "edge"),
    )


def load_clips(work: Path) -> list[Clip]:
    paths = sorted(work.glob("sync/*.npz"))
    return [Clip(*path.stem.split("--", 1), **np.load(path)) for path in paths]


def main() -> None:
    data, work = map(Path, sys.argv[1:])
    (work / "sync").mkdir(parents=True, exist_ok=True)
    paths = [
        *data.glob("av/dev/*/*"),
        *data.glob("av/train/*/*"),
        *data.glob("av/grid/others/*"),
        *sorted(data.glob("av/grid/s1/*.mp4"))[::GRID_EVERY],
    ]
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(prepare, paths, [work / "sync"] * len(paths)))


if __name__ == "__main__":
    main()
