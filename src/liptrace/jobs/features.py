"""Lip features and MFCCs on one clock."""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from liptrace.core.archive import write_archive
from liptrace.core.arrays import Array
from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.files import check_output, check_suffix
from liptrace.core.offsets import OffsetCurve
from liptrace.faces.boxes import Box
from liptrace.features.assemble import FaceSpan, assemble_features, length_unit
from liptrace.features.files import write_feature_csv
from liptrace.features.result import Features
from liptrace.features.settings import GROUPS, FeatureSettings
from liptrace.pipeline.choose_model import Model, ModelChoice
from liptrace.pipeline.recording import Recording, scan_file
from liptrace.sync.matching import Match
from liptrace.sync.speakers import face_to_show


def extract_features(
    path: AnyPath,
    *,
    output: AnyPath | None = None,
    model: "Model | None" = None,
    box: Box | None = None,
    groups: Sequence[str] = GROUPS,
    rate: Literal[100, "native"] = 100,
    eye_distance_mm: float | None = None,
    intensity_count: int = 50,
    flow_count: int = 25,
    smoothing: bool = True,
    face: int | None = None,
    align: bool = False,
    audio: AnyPath | None = None,
    audio_track: int | None = None,
    textgrid: AnyPath | None = None,
    tier: str | None = None,
    on_progress: Progress | None = None,
) -> Features:
    """Features of the speaking face, or of the track `face`. What is missing is NaN.

    The sound stays where it is unless `align` asks to remove the measured offset. A separate
    `audio` file is always aligned. `output` is `.npz` or `.csv`; with a `textgrid`, the CSV has one
    row for each interval of its `tier`, or of all its tiers. `model` and `box` are as in
    `track_faces`.
    """
    settings = FeatureSettings(groups, rate, intensity_count, flow_count, eye_distance_mm)
    choice = ModelChoice.of(model, box)
    length_unit(choice.scheme, settings)
    if textgrid is None and tier is not None:
        raise UsageError("a tier needs a TextGrid")
    if textgrid is not None and output is None:
        raise UsageError("values per interval need a .csv output")
    if output is not None:
        check_suffix(output, (".csv",) if textgrid else (".npz", ".csv"))
        check_output(output, inputs=[path, audio, textgrid, choice.path])
    if textgrid is not None:
        from liptrace.features.intervals import write_interval_csv
        from liptrace.formats.textgrid import read_intervals

        intervals = read_intervals(textgrid, tier)
    recording = scan_file(
        path,
        choice=choice,
        audio=audio,
        audio_track=audio_track,
        features=settings,
        smoothing=smoothing,
        on_progress=on_progress,
    )
    features = features_of(recording, recording.match(DEFAULT_MAX_OFFSET_S), settings, face, align)
    if output is not None and textgrid is not None:
        write_interval_csv(output, features, intervals)
    elif output is not None:
        write_features(output, features)
    recording.warn_of_damage()
    return features


def write_features(output: AnyPath, features: Features) -> None:
    if check_suffix(output, (".npz", ".csv")) == ".npz":
        write_archive(output, features.to_archive())
    else:
        write_feature_csv(output, features)


def features_of(
    recording: Recording, match: Match, settings: FeatureSettings, face: int | None, align: bool
) -> Features:
    speakers = match.speakers.faces
    if face is not None:
        if not 0 <= face < len(speakers):
            found = f"its faces are 0 to {len(speakers) - 1}" if speakers else "no face was found"
            raise InputError(recording.path, f"has no face {face}: {found}")
        speakers = [speakers[face]]
    moves_sound = align or recording.separate is not None
    if moves_sound and match.sync.curve is None:
        raise InputError(recording.path, f"the sound cannot be aligned: {match.sync.reason}")
    shown = face_to_show(speakers, len(recording.scan.frame_times))
    return features_shown(recording, shown, settings, match.sync.curve if moves_sound else None)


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
    features = assemble_features(times, recording.sound, spans, settings, sound_offset=offset)
    features.settings.update(
        recording.choice.settings,
        source=os.fspath(recording.path),
        audio_track=recording.audio_track,
        smoothing=scanned.is_smoothed,
        notes=list(recording.notes),
    )
    return features
