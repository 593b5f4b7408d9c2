"""Tracks the talking clips and harder versions of them, and keeps what the sync networks train on.

python -m training.sync_clips DATA WORK writes WORK/sync/SET--CLIP.npz. The rendered versions stay
in WORK/sync-versions, so that a run with a new tracker only tracks them again.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.features.mfcc import mel_spectrogram
from liptrace.sync.embedding import embed_sound, read_lips
from liptrace.sync.signals import HOP_RATE_HZ, LIP_WIDTH, HopSeries
from training.held_out import is_held_out

GRID_EVERY = 6
REACH_HOPS = 25
FULL_SCALE = 32767


@dataclass(frozen=True, eq=False)
class TalkingClip:
    """One clip's lips and sound.

    `lips` is (versions, frames, LIP_WIDTH): the clip as it is, then `sync_versions.VERSIONS`, of
    which the last is a listener. `samples` are 16-bit, at 16 kHz from 0 s. The installed networks
    measured `offset_ms`, and `contrast`: how far the score per hop there is above the usual one.
    """

    group: str
    name: str
    times: Floats
    lips: Floats
    samples: Array
    offset_ms: float
    contrast: float

    @property
    def sound(self) -> Floats:
        return self.samples / np.float32(FULL_SCALE)

    @property
    def log_mel(self) -> Floats:
        return mel_spectrogram(self.sound).log_mel

    @property
    def is_held_out(self) -> bool:
        return is_held_out(self.group, self.name)


def lag_curve(lips: HopSeries, sound: HopSeries) -> Floats:
    """The mean score per hop, at lags from -REACH_HOPS to REACH_HOPS."""
    lags = range(-REACH_HOPS, REACH_HOPS + 1)
    sums = [np.vdot(lips.values, sound.between(lips.first - lag, lips.stop - lag)) for lag in lags]
    return np.array(sums) / max(lips.values[:, -1].sum(), 1)


def measure_offset(times: Floats, descriptors: Floats, samples: Array) -> tuple[float, float]:
    """The offset in ms, to a fraction of a hop, and its contrast."""
    sound = embed_sound(mel_spectrogram(samples / np.float32(FULL_SCALE)))
    curve = lag_curve(read_lips(times, descriptors).embedding, sound.embedding)
    best = int(curve[1:-1].argmax()) + 1
    before, peak, after = curve[best - 1 : best + 2]
    fraction = np.clip((before - after) / (2 * min(before - 2 * peak + after, -1e-9)), -1, 1)
    return float(best + fraction - REACH_HOPS) * 1000 / HOP_RATE_HZ, float(peak - np.median(curve))


def prepare(path: Path, work: Path) -> None:
    # Imported here, so that training itself needs no video library.
    from liptrace.pipeline.recording import scan_file
    from testkit.programmes import resampled
    from testkit.recordings import read_clip
    from training.sync_versions import VERSIONS, render, upright_faces

    cv2.setNumThreads(1)
    for folder in ("sync", "sync-versions"):
        (work / folder).mkdir(parents=True, exist_ok=True)
    name = f"{path.parts[-3]}-{path.parts[-2]}--{path.stem}"
    scan, clip = scan_file(path).scan, read_clip(path)
    if not scan.faces or len(clip.sound) < clip.rate_hz / FEATURE_RATE_HZ:
        return
    videos = [work / "sync-versions" / f"{name}--{version}.mkv" for version in VERSIONS]
    if not all(video.exists() for video in videos):
        rng = np.random.default_rng(list(name.encode()))
        upright = upright_faces(clip, scan.tracks[0])
        for version, video in zip(VERSIONS.values(), videos, strict=True):
            render(rng, version, *upright, video)
    lips = np.full((1 + len(videos), len(scan.frame_times), LIP_WIDTH), np.nan, np.float16)
    for rows, video in zip(lips, [None, *videos], strict=True):
        # A version begins with the track that it was made from, and a scan's clock with its file.
        first = np.abs(clip.times - first_time_s(video)).argmin() if video else 0
        for track, descriptors in reversed((scan_file(video).scan if video else scan).lips):
            rows[first + track.first_frame :][: len(track)] = descriptors
    sound = resampled(clip.sound, 16_000 / clip.rate_hz)
    samples = (sound / max(np.abs(sound).max(), 1e-9) * FULL_SCALE).astype(np.int16)
    offset_ms, contrast = measure_offset(scan.frame_times, lips[0], samples)
    np.savez(
        work / "sync" / f"{name}.npz",
        times=scan.frame_times,
        lips=lips,
        samples=samples,
        offset_ms=offset_ms,
        contrast=contrast,
    )


def first_time_s(video: Path) -> float:
    import av

    with av.open(video) as container:
        return container.start_time / av.time_base


def load_clips(work: Path) -> list[TalkingClip]:
    return [
        TalkingClip(*path.stem.split("--", 1), **{k: v[()] for k, v in np.load(path).items()})
        for path in sorted(work.glob("sync/*.npz"))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    paths = [
        *sorted(arguments.data.glob("av/dev/*/*")),
        *sorted(arguments.data.glob("av/train/*/*")),
        *sorted(arguments.data.glob("av/grid/others/*")),
        *sorted(arguments.data.glob("av/grid/s1/*.mp4"))[::GRID_EVERY],
    ]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        list(pool.map(partial(prepare, work=arguments.work), paths))


if __name__ == "__main__":
    main()
