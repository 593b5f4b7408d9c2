"""Everything that the summary and the report say about one recording."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from liptrace.core.arrays import Floats, runs_of
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.errors import AnyPath
from liptrace.core.offsets import OffsetCurve
from liptrace.core.text import listed
from liptrace.core.threads import single_threaded
from liptrace.correlate.canonical import Moments, canonical_pairs
from liptrace.features.mfcc import MelSpectrogram
from liptrace.features.resample import interpolate
from liptrace.features.result import Features
from liptrace.media.info import MediaInfo
from liptrace.pipeline.recording import Recording
from liptrace.sync.result import SyncResult
from liptrace.sync.speakers import Speakers

LIP_FEATURES = ("shape", "intensity", "flow")
REGULARIZATION = 0.01
FEWEST_ROWS = FEATURE_RATE_HZ
MOST_ROWS = 60_000
# Shorter gaps are the frame between two shots, or the last frame's own length.
SHORTEST_GAP_S = 0.2
MOST_LISTED_GAPS = 6


@dataclass(frozen=True, eq=False)
class Correlation:
    """One lip feature against the MFCCs. `matrix` is (13, d), and `canonical` descends.

    `by_chance` is the canonical correlations with the sound half the recording away.
    """

    matrix: Floats
    canonical: Floats
    by_chance: Floats


@dataclass(frozen=True, eq=False)
class SyncFindings:
    """What is known before the features. `audio` is the separate recording, if there is one."""

    info: MediaInfo
    key_times: tuple[float, ...]
    sync: SyncResult
    speakers: Speakers
    audio: AnyPath | None


@dataclass(frozen=True, eq=False)
class Findings(SyncFindings):
    span_s: tuple[float, float]
    features: Features
    sound: MelSpectrogram | None
    correlations: dict[str, Correlation]
    missing: list[str]
    frame_count: int
    is_damaged: bool

    @classmethod
    def of(cls, found: SyncFindings, recording: Recording, features: Features) -> "Findings":
        scan = recording.scan
        return cls(
            **vars(found),
            span_s=scan.span_s,
            features=features,
            sound=recording.sound,
            correlations=find_correlations(features, found.sync.curve),
            missing=what_is_missing(features, found.sync, scan.span_s),
            frame_count=len(scan.frame_times),
            is_damaged=recording.damage is not None,
        )

    def to_json(self) -> dict[str, Any]:
        correlations = {
            name: {
                "canonical": found.canonical.round(4).tolist(),
                "by_chance": found.by_chance.round(4).tolist(),
            }
            for name, found in self.correlations.items()
        }
        return self.sync.to_json() | {
            "duration_s": round(self.span_s[1] - self.span_s[0], 3),
            "size": list(self.info.require_video().size),
            "faces": [
                own.to_json() | face.to_json()
                for own, face in zip(self.sync.faces, self.speakers.faces, strict=True)
            ],
            "correlations": correlations,
            "missing": self.missing,
            "frames": self.frame_count,
        }


@single_threaded()
def find_correlations(features: Features, offset: OffsetCurve | None) -> dict[str, Correlation]:
    """Sections 3.1 and 3.2 on one recording, with the sound at its measured offset."""
    rows = slice(None, None, len(features.times) // MOST_ROWS + 1)
    sound = features["mfcc"][rows]
    if offset and not features.settings["sound_offset"]:
        heard = offset.sound_times_s(features.times[rows])
        sound = interpolate(features.times, features["mfcc"], heard, np.inf)
    found = {}
    for name in LIP_FEATURES:
        lips = features[name][rows]
        is_complete = np.isfinite(sound).all(axis=1) & np.isfinite(lips).all(axis=1)
        if is_complete.sum() < FEWEST_ROWS:
            continue
        x, y = sound[is_complete], lips[is_complete]
        paired, unrelated = Moments.of(x, y), Moments.of(np.roll(x, len(x) // 2, axis=0), y)
        canonical, by_chance = (
            canonical_pairs(moments, regularization=REGULARIZATION).correlations
            for moments in (paired, unrelated)
        )
        if len(canonical):
            matrix = paired.correlation()[: x.shape[1], x.shape[1] :]
            found[name] = Correlation(matrix, canonical, by_chance)
    return found


def what_is_missing(features: Features, sync: SyncResult, span_s: tuple[float, float]) -> list[str]:
    times = features.times
    is_shown = (times >= span_s[0]) & (times < span_s[1])
    has_face = np.isfinite(features["face"][:, 0])
    has_lips = np.isfinite(features["lips"][:, 1])
    missing = list(sync.notes)
    for lack, is_lacking in (
        ("no face", is_shown & ~has_face),
        ("the mouth is hidden", has_face & ~has_lips),
        ("no sound", is_shown & np.isnan(features["mfcc"][:, 0])),
        ("no picture", ~is_shown),
    ):
        gaps = [(times[a], times[b - 1]) for a, b in runs_of(is_lacking)]
        if gaps := [(start, end) for start, end in gaps if end - start >= SHORTEST_GAP_S]:
            named = listed([f"{start:.1f}–{end:.1f} s" for start, end in gaps], MOST_LISTED_GAPS)
            missing.append(f"{lack} for {sum(end - start for start, end in gaps):.1f} s: {named}")
    return missing
