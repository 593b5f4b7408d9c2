"""A scanned file, and the match of its lips and sound."""

import math
import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from liptrace.core.calls import Progress
from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, DamageWarning, InputError, UsageError
from liptrace.core.threads import single_threaded
from liptrace.features.mfcc import MelAnalyser, MelSpectrogram
from liptrace.features.settings import FeatureSettings
from liptrace.media.decode import Decoder
from liptrace.media.info import MediaInfo
from liptrace.media.overlay import Draw, write_overlay
from liptrace.media.probe import probe
from liptrace.pipeline.choose_model import DEFAULT_CHOICE, ModelChoice
from liptrace.pipeline.scanner import Scan, Scanner, unless_empty
from liptrace.sync.matching import Match, match_lips, match_sounds, why_unmatchable
from liptrace.sync.result import SyncResult

MOST_MAX_OFFSET_S = 600


@dataclass(frozen=True, eq=False)
class Recording:
    """A scanned video. `separate` is the sound of another file, which stands in for its own.

    `damage` says what could not be read. It `is_partial` if the scan was stopped before the end.
    """

    path: str
    info: MediaInfo
    scan: Scan
    choice: ModelChoice = DEFAULT_CHOICE
    audio_track: int | None = None
    separate: MelSpectrogram | None = None
    damage: str | None = None
    is_partial: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        return (self.damage,) if self.damage else ()

    def warn_of_damage(self) -> None:
        """For results that are plain arrays, and have no place for a note."""
        _warn_of_damage(self.info, self.damage)

    def write_overlay(self, path: Path, paint: Draw, on_progress: Progress | None) -> None:
        """The second pass, for outputs with pictures in them."""
        total_s = self.info.duration_s
        report = (lambda done_s: on_progress(done_s, total_s)) if on_progress else None
        write_overlay(self.info, path, paint, report)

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
            self.scan.lips, self.sound, span_s, max_offset_s, anywhere=anywhere, known=known
        )
        sync = self.labelled(by_sound if by_sound and known else match.sync)
        return Match(sync, replace(match.speakers, path=self.path, notes=sync.notes))

    def measure_again(self, before: SyncResult | None) -> SyncResult:
        """For sound that should now be aligned, measured as it was `before`, if it was."""
        camera, span_s = self.scan.spectrogram, self.scan.span_s
        if before and before.method == "sound" and camera and self.separate:
            return self.labelled(match_sounds(camera, self.separate, span_s, anywhere=False))
        match = match_lips(self.scan.lips, self.sound, span_s, DEFAULT_MAX_OFFSET_S)
        # That the two belong together is settled; only where the peak lies is in question.
        return self.labelled(match.guess if before and match.guess else match.sync)

    def labelled(self, result: SyncResult) -> SyncResult:
        """The result with what it was measured on."""
        notes, reason, used = (
            [*self.notes, *result.notes],
            result.reason,
            self.audio_track,
        )
        tracks = self.info.audio_tracks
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


def scan_file(
    path: AnyPath,
    *,
    info: MediaInfo | None = None,
    choice: ModelChoice = DEFAULT_CHOICE,
    with_sound: bool = True,
    audio: AnyPath | None = None,
    audio_track: int | None = None,
    features: FeatureSettings | None = None,
    smoothing: bool = True,
    until_s: float = math.inf,
    on_progress: Progress | None = None,
) -> Recording:
    """Decodes a file once, into the scanner. `with_sound` adds all that sync needs.

    `info` spares probing the file again.
    """
    if with_sound:
        choice.require_lips()
    info = info or probe(path)
    scanner = Scanner(
        choice.face_model(info), for_sync=with_sound, features=features, smoothing=smoothing
    )
    separate = None
    if audio is not None and (separate := read_spectrogram(probe(audio))) is None:
        raise InputError(audio, "has no sound")
    if with_sound and audio_track is None:
        audio_track = info.default_audio_track
    is_partial = False
    with Decoder(info, audio_track=audio_track) as decoder, single_threaded():
        for item in decoder:
            if isinstance(item, Sound):
                scanner.push_sound(item)
                continue
            if is_partial := item.time_s > until_s and scanner.frame_count > 0:
                break
            scanner.push_frame(item)
            if on_progress:
                on_progress(item.time_s, info.duration_s)
    if not scanner.frame_count:
        raise InputError(info.path, "is damaged: none of its pictures can be decoded")
    damage = None if is_partial else decoder.damage.describe()
    scan = scanner.finish()
    return Recording(os.fspath(path), info, scan, choice, audio_track, separate, damage, is_partial)


def read_spectrogram(
    info: MediaInfo, audio_track: int | None = None, on_progress: Progress | None = None
) -> MelSpectrogram | None:
    """The spectrogram of a file's sound alone. It warns of damage."""
    analyser = MelAnalyser()
    with Decoder(info, video=False, audio_track=info.require_audio(audio_track).number) as decoder:
        for sound in decoder:
            assert isinstance(sound, Sound)
            analyser.push(sound)
            if on_progress:
                on_progress(sound.first_sample / SAMPLE_RATE_HZ, info.duration_s)
    _warn_of_damage(info, decoder.damage.describe())
    return unless_empty(analyser.finish())


def _warn_of_damage(info: MediaInfo, damage: str | None) -> None:
    if damage:
        warnings.warn(f"{info.path}: {damage}", DamageWarning, stacklevel=4)
