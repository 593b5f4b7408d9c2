"""Scans a video with its sound and matches the two: the start of every job that involves both."""

import math
import os
from dataclasses import dataclass, replace

from liptrace.core.arrays import Floats
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.track import Track
from liptrace.features.mfcc import MelSpectrogram
from liptrace.features.settings import FeatureSettings
from liptrace.jobs.choose_model import DEFAULT_CHOICE, ModelChoice
from liptrace.jobs.scan import Progress, Scan, hear, scan
from liptrace.media.probe import probe
from liptrace.sync.matching import Match, match_lips, match_sounds, why_unmatchable
from liptrace.sync.result import SyncResult

MOST_MAX_OFFSET_S = 600


@dataclass(frozen=True, eq=False)
class Recording:
    """A scanned video. `separate` is the sound of another file, which stands in for its own."""

    path: str
    scan: Scan
    separate: MelSpectrogram | None = None
    choice: ModelChoice = DEFAULT_CHOICE

    @property
    def sound(self) -> MelSpectrogram | None:
        return self.separate or self.scan.spectrogram

    def match(self, max_offset_s: float) -> Match:
        camera, span_s = self.scan.spectrogram, self.scan.span_s
        by_sound = None
        if self.separate and camera and not why_unmatchable(span_s, camera):
            by_sound = match_sounds(camera, self.separate, span_s, anywhere=True)
        known = by_sound.curve if by_sound else None
        anywhere = self.separate is not None
        match = match_lips(
            self._lips, self.sound, span_s, max_offset_s, anywhere=anywhere, known=known
        )
        sync = self.labelled(by_sound if by_sound and known else match.sync)
        return Match(sync, replace(match.speakers, path=self.path, notes=sync.notes))

    def measure_again(self, before: SyncResult | None) -> SyncResult:
        """For sound that should now be aligned, measured as it was `before`, if it was."""
        camera, span_s = self.scan.spectrogram, self.scan.span_s
        if before and before.method == "sound" and camera and self.separate:
            return self.labelled(match_sounds(camera, self.separate, span_s, anywhere=False))
        match = match_lips(self._lips, self.sound, span_s, DEFAULT_MAX_OFFSET_S)
        # That the two belong together is settled; only where the peak lies is in question.
        return self.labelled(match.guess if before and match.guess else match.sync)

    @property
    def _lips(self) -> list[tuple[Track, Floats]]:
        return [(f.track, f.described) for f in self.scan.faces if f.described is not None]

    def labelled(self, result: SyncResult) -> SyncResult:
        """The result with what it was measured on."""
        notes, reason, used = (
            [*self.scan.notes, *result.notes],
            result.reason,
            self.scan.audio_track,
        )
        tracks = self.scan.info.audio_tracks
        if len(tracks) > 1 and used is not None:
            notes.append(f"audio {tracks[used].describe()} was used")
            if reason:
                others = ", ".join(track.describe() for track in tracks if track.number != used)
                reason += f"; --audio-track chooses another sound: {others}"
        return replace(
            result,
            reason=reason,
            path=self.path,
            audio_track=used,
            frame_rate_hz=1 / self.scan.period_s if self.scan.period_s else None,
            notes=tuple(notes),
        )


def check_max_offset(max_offset_s: float) -> None:
    if not 0 < max_offset_s <= MOST_MAX_OFFSET_S:
        limits = f"above 0 and at most {MOST_MAX_OFFSET_S} seconds"
        raise UsageError(f"the largest offset must be {limits}, not {max_offset_s:g}")


def listen(
    path: AnyPath,
    *,
    choice: ModelChoice = DEFAULT_CHOICE,
    audio: AnyPath | None = None,
    audio_track: int | None = None,
    features: FeatureSettings | None = None,
    smoothing: bool = True,
    until_s: float = math.inf,
    on_progress: Progress | None = None,
) -> Recording:
    choice.require_lips()
    info = probe(path)
    model = choice.face_model(info)
    separate = None
    if audio is not None and (separate := hear(probe(audio))) is None:
        raise InputError(audio, "has no sound")
    scanned = scan(
        info,
        model=model,
        with_sound=True,
        audio_track=audio_track,
        features=features,
        smoothing=smoothing,
        until_s=until_s,
        on_progress=on_progress,
    )
    return Recording(os.fspath(path), scanned, separate, choice)
