"""A scanned file, and the match of its lips and sound."""

import logging
import math
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from liptrace.core.calls import Progress
from liptrace.core.clock import Sound
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.frame import Frame
from liptrace.core.threads import single_threaded
from liptrace.faces.model import Fit
from liptrace.features.mfcc import MelAnalyser, MelSpectrogram
from liptrace.features.settings import FeatureSettings
from liptrace.media.decode import Decoder
from liptrace.media.info import MediaInfo
from liptrace.media.probe import probe
from liptrace.pipeline.choose_model import DEFAULT_CHOICE, ModelChoice
from liptrace.pipeline.scanner import Scan, Scanner, unless_empty
from liptrace.pipeline.sound import stream_sound, warn_of_damage

if TYPE_CHECKING:
    from liptrace.sync.matching import Match
    from liptrace.sync.result import SyncResult

logger = logging.getLogger(__name__)

MOST_MAX_OFFSET_S = 600
# The reasons for no answer that another audio track may not share.
SOUND_REASONS = ("no_sound", "no_speech", "dubbed", "too_little_evidence", "not_located")


@dataclass(frozen=True, eq=False)
class Recording:
    """A scanned video. `separate` is the sound of another file, which stands in for its own.

    `damage` says what could not be read. It `is_partial` if the scan was stopped before the end.
    `key_times` are those of the frames at which decoding can start.
    """

    path: str
    info: MediaInfo
    scan: Scan
    choice: ModelChoice = DEFAULT_CHOICE
    audio_track: int | None = None
    separate: MelSpectrogram | None = None
    damage: str | None = None
    is_partial: bool = False
    is_track_chosen: bool = False
    track_note: str = ""
    own_notes: tuple[str, ...] = ()
    key_times: tuple[float, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        turns = {track.rotation_deg for track in self.scan.tracks} - {0}
        turned = [
            f"the picture was turned {turn}° clockwise to find a face" for turn in sorted(turns)
        ]
        return (*filter(None, [self.damage]), *self.info.notes, *turned, *self.own_notes)

    def warn_of_damage(self) -> None:
        """For results that are plain arrays, and have no place for a note."""
        warn_of_damage(self.info, self.damage)

    @property
    def sound(self) -> MelSpectrogram | None:
        return self.separate or self.scan.spectrogram

    def match(self, max_offset_s: float) -> "Match":
        # Tracking alone starts sooner without these.
        from liptrace.sync.matching import Match, match_lips
        from liptrace.sync.separate import match_separate

        scan = self.scan
        if self.separate:
            match = match_separate(
                scan.lips, scan.spectrogram, self.separate, scan.span_s, max_offset_s
            )
        else:
            match = match_lips(scan.lips, scan.spectrogram, scan.span_s, max_offset_s)
        sync = self.labelled(match.sync)
        notes = (*sync.notes, *match.speakers.notes)
        speakers = replace(match.speakers, path=self.path, notes=notes, info=self.info)
        return Match(sync, speakers, match.guess and self.labelled(match.guess))

    def with_track(self, audio_track: int, on_progress: Progress | None = None) -> "Recording":
        """The same picture with another of the file's audio tracks."""
        scan = replace(self.scan, spectrogram=read_spectrogram(self.info, audio_track, on_progress))
        return replace(self, scan=scan, audio_track=audio_track, is_track_chosen=True)

    def answer(
        self, max_offset_s: float, on_progress: Progress | None = None
    ) -> tuple["Recording", "Match"]:
        """The match. If the default audio track holds no answer, the others are tried."""
        match = self.match(max_offset_s)
        code = match.sync.reason_code or ""
        if self.is_track_chosen or self.is_partial or code not in SOUND_REASONS:
            return self, match
        why = f"the default track, which players choose, gave no answer ({code.replace('_', ' ')})"
        for track in self.info.audio_tracks:
            if track.number != self.audio_track and track.codec:
                with suppress(InputError):
                    other = replace(self.with_track(track.number, on_progress), track_note=why)
                    if (found := other.match(max_offset_s)).sync.curve:
                        return other, found
        return self, match

    def labelled(self, result: "SyncResult") -> "SyncResult":
        """The result with what it was measured on."""
        notes, tracks = [*self.notes, *result.notes], self.info.audio_tracks
        if len(tracks) > 1 and self.audio_track is not None:
            used = f"audio {tracks[self.audio_track].describe()} was used"
            notes.append(", since ".join(filter(None, [used, self.track_note])))
        return replace(
            result,
            path=self.path,
            audio_track=self.audio_track,
            is_fallback_track=bool(self.track_note),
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
    on_faces: Callable[[Frame, list[Fit]], None] | None = None,
    on_progress: Progress | None = None,
) -> Recording:
    """Decodes a file once, into the scanner. `with_sound` adds all that sync needs.

    `info` spares probing the file again. `on_faces` is shown each frame with its faces.
    """
    if with_sound:
        choice.require_lips()
    info = info or probe(path)
    model = choice.face_model(info, every_frame=bool(features and features.needs_chin))
    scanner = Scanner(model, for_sync=with_sound, features=features, smoothing=smoothing)
    separate = None
    # The separate sound is no part of the video's length, so it reports only that work goes on.
    waiting = (lambda _done_s, _all_s: on_progress(0.0, info.duration_s)) if on_progress else None
    if audio is not None and (separate := read_spectrogram(probe(audio), None, waiting)) is None:
        raise InputError(audio, "has no sound")
    is_chosen = audio_track is not None
    if with_sound and not is_chosen:
        audio_track = info.default_audio_track
    is_partial, key_times = False, []
    decoder = Decoder(info, audio_track=audio_track, shares_cores=features is not None)
    with single_threaded(), decoder:
        for item in decoder:
            if isinstance(item, Sound):
                scanner.push_sound(item)
                continue
            if is_partial := item.time_s > until_s and scanner.frame_count > 0:
                break
            fits = scanner.push_frame(item)
            if on_faces:
                on_faces(item, fits)
            if item.is_key:
                key_times.append(item.time_s)
            if on_progress:
                on_progress(item.time_s, info.duration_s)
    if not scanner.frame_count:
        raise InputError(info.path, "is damaged: none of its pictures can be decoded")
    damage = None if is_partial else decoder.damage.describe()
    scan = scanner.finish()
    counts = len(scan.frame_times), len(scan.cuts), len(scan.faces)
    logger.info("%s: %d frames, %d cuts, %d face tracks", path, *counts)
    return Recording(
        os.fspath(path),
        info,
        scan,
        choice,
        audio_track,
        separate,
        damage,
        is_partial,
        is_chosen,
        key_times=tuple(key_times),
    )


def scan_frames(
    info: MediaInfo,
    frames: Iterable[Frame],
    choice: ModelChoice,
    smoothing: bool,
    on_progress: Progress | None,
) -> Recording:
    """Tracks the faces in frames that come from no file."""
    scanner = Scanner(choice.face_model(info), smoothing=smoothing)
    with single_threaded():
        for frame in frames:
            scanner.push_frame(frame)
            if on_progress:
                on_progress(frame.time_s, info.duration_s)
    return Recording(os.fspath(info.path), info, scanner.finish(), choice)


def read_spectrogram(
    info: MediaInfo,
    audio_track: int | None = None,
    on_progress: Progress | None = None,
) -> MelSpectrogram | None:
    """The spectrogram of a file's sound alone. It warns of damage."""
    analyser = MelAnalyser()
    for sound in stream_sound(info, audio_track, on_progress):
        analyser.push(sound)
    return unless_empty(analyser.finish())
