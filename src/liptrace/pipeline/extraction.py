"""From a recording to the features of its speaker, and to the clock of its TextGrid."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.offsets import OffsetCurve
from liptrace.features.assemble import FaceSpan, assemble_features, length_unit
from liptrace.features.modes import PartModes
from liptrace.features.result import Features
from liptrace.features.settings import FeatureSettings
from liptrace.features.sound_clock import SoundClock
from liptrace.formats.textgrid import TextGrid
from liptrace.pipeline.choose_model import ModelChoice
from liptrace.pipeline.recording import Recording, scan_file
from liptrace.sync.matching import Match, why_no_lips
from liptrace.sync.speakers import Speaker, face_to_show

logger = logging.getLogger(__name__)

# A TextGrid that outlasts its sound by more than this may be another recording's.
_MOST_OVERHANG_S = 0.5


class Extracted(NamedTuple):
    """`warnings` say why the values may lie at the wrong times."""

    features: Features
    clock: SoundClock
    recording: Recording
    warnings: list[str]

    def warn(self) -> None:
        self.recording.warn_of_damage()
        for warning in self.warnings:
            logger.warning("%s: %s", self.recording.path, warning)


@dataclass(frozen=True)
class Extractor:
    """The options of `extract_features`, checked once for any number of recordings."""

    settings: FeatureSettings
    choice: ModelChoice
    smoothing: bool = True
    face: int | None = None
    person: int | None = None
    align: bool | None = None
    audio: AnyPath | None = None
    audio_track: int | None = None

    def __post_init__(self) -> None:
        length_unit(self.choice.scheme, self.settings)
        if self.face is not None and self.person is not None:
            raise UsageError("choose a face or a person, not both")

    def extract(
        self, path: AnyPath, grid: TextGrid | None = None, on_progress: Progress | None = None
    ) -> Extracted:
        """With a TextGrid, the sound is aligned where it can be, unless `align` is False."""
        recording = scan_file(
            path,
            choice=self.choice,
            audio=self.audio,
            audio_track=self.audio_track,
            features=self.settings,
            smoothing=self.smoothing,
            on_progress=on_progress,
        )
        (recording, match), warnings = recording.answer(DEFAULT_MAX_OFFSET_S), []
        align = bool(self.align)
        if grid and self.align is None and not (align := match.sync.curve is not None):
            warnings.append(f"the TextGrid's times are used as they are: {match.sync.reason}")
        features = features_of(recording, match, self.settings, self.face, align, self.person)
        offset = match.sync.curve if align or recording.separate else None
        if offset and (spans := match.sync.mismatched):
            start_s, end_s = spans[0].start_s, spans[-1].end_s
            warnings.append(f"lips and sound do not match between {start_s:.1f} and {end_s:.1f} s")
        clock = SoundClock(0.0, offset)
        if grid and (sound := recording.sound):
            clock = SoundClock.for_textgrid(grid.end_s, (sound.start_s, sound.end_s), offset)
            if (excess_s := grid.end_s + clock.origin_s - sound.end_s) > _MOST_OVERHANG_S:
                warnings.append(f"the TextGrid is {excess_s:.1f} s longer than the sound")
        return Extracted(features, clock, recording, warnings)


def features_of(
    recording: Recording,
    match: Match,
    settings: FeatureSettings,
    face: int | None,
    align: bool,
    person: int | None = None,
) -> Features:
    """The features of a face, of a person, or else of whoever speaks."""
    speakers = _chosen(recording, match.speakers.faces, face, person)
    curve, moves_sound = match.sync.curve, align or recording.separate is not None
    if moves_sound and curve is None:
        raise InputError(recording.path, f"the sound cannot be aligned: {match.sync.reason}")
    shown = face_to_show(speakers, len(recording.scan.frame_times))
    features = features_shown(recording, shown, settings, curve if moves_sound else None)
    no_lips = why_no_lips([each.track for each in speakers])
    features.settings.update(
        measured_offset_ms=match.sync.offset_ms, reason=no_lips and no_lips.reason
    )
    return features


def features_shown(
    recording: Recording, shown: Array, settings: FeatureSettings, offset: OffsetCurve | None = None
) -> Features:
    """`shown` is (frames,): the id of the face that fills each frame, or -1."""
    scanned = recording.scan
    times = scanned.frame_times
    spans = []
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(shown)) + 1), len(shown)]):
        if shown[start] >= 0:
            face = scanned.faces[shown[start]]
            end_s = times[min(stop, len(times) - 1)]
            spans.append(FaceSpan(face.track, face.appearance, times[start], end_s))
    choice, sound = recording.choice, recording.sound
    modes = PartModes.of(choice.layout, choice.shape_model) if settings.needs_modes else None
    features = assemble_features(
        times,
        sound,
        spans,
        settings,
        sound_offset=offset,
        modes=modes,
        scheme=choice.scheme,
    )
    features.settings.update(
        choice.settings,
        source=os.fspath(recording.path),
        audio_track=recording.audio_track,
        smoothing=scanned.is_smoothed,
        sound_span_s=sound and [float(sound.start_s), float(sound.end_s)],
        notes=list(recording.notes),
    )
    return features


def _chosen(
    recording: Recording, speakers: Sequence[Speaker], face: int | None, person: int | None
) -> Sequence[Speaker]:
    if face is None and person is None:
        return speakers
    noun, plural, wanted = ("person", "people", person) if face is None else ("face", "faces", face)
    numbers = [each.track.person if face is None else each.track.id for each in speakers]
    if wanted not in numbers:
        found = f"its {plural} are 0 to {max(numbers)}" if numbers else "no face was found"
        raise InputError(recording.path, f"has no {noun} {wanted}: {found}")
    return [each for each, number in zip(speakers, numbers, strict=True) if number == wanted]
