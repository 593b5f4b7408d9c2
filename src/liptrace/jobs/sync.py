"""Offset, drift and steps."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, UsageError
from liptrace.features.settings import FeatureSettings
from liptrace.jobs.features import features_shown
from liptrace.pipeline.recording import Recording, check_max_offset, scan_file
from liptrace.pipeline.scanner import Scan
from liptrace.sync.by_cca import LIP_GROUPS, offset_by_cca
from liptrace.sync.matching import NO_FACE, why_unmatchable
from liptrace.sync.result import SyncResult

CCA_FEATURES = FeatureSettings(("mfcc", *LIP_GROUPS))
MOST_CCA_FACES = 4
FIRST_LOOK_S = 20.0
LOOK_GROWTH = 6


def measure_sync(
    path: AnyPath,
    *,
    method: Literal["learned", "cca"] = "learned",
    audio: AnyPath | None = None,
    audio_track: int | None = None,
    max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    quick: bool = False,
    on_progress: Progress | None = None,
) -> SyncResult:
    """How far the sound is from the lips. A positive offset means that the audio is early.

    `audio` is a separately recorded track, sought over its whole length. `quick` stops reading
    once a constant offset is clear, and so cannot see drift or steps after that.
    """
    check_max_offset(max_offset_s)
    if method not in ("learned", "cca"):
        raise UsageError(f"the method must be learned or cca, not {method!r}")
    by_cca = method == "cca"
    if quick and by_cca:
        raise UsageError("the method cca needs the whole recording, so it cannot be quick")
    until_s = FIRST_LOOK_S + max_offset_s if quick else math.inf
    while True:
        recording = scan_file(
            path,
            audio=audio,
            audio_track=audio_track,
            features=CCA_FEATURES if by_cca else None,
            smoothing=by_cca,
            until_s=until_s,
            on_progress=on_progress,
        )
        result = _by_cca(recording, max_offset_s) if by_cca else recording.match(max_offset_s).sync
        if not recording.is_partial:
            return result
        if result.kind == "constant" and result.is_confirmed:
            read = f"only the first {recording.scan.span_s[1]:.0f} s were read"
            return replace(result, notes=(*result.notes, f"{read}; the offset may differ later"))
        # Drift or a step is no constant offset, and only the whole recording tells its course.
        until_s = math.inf if result.kind in ("drift", "steps") else LOOK_GROWTH * until_s


def _by_cca(recording: Recording, max_offset_s: float) -> SyncResult:
    reason = why_unmatchable(recording.scan.span_s, recording.sound)
    if reason or not recording.scan.faces:
        result = SyncResult(reason or NO_FACE)
    else:
        faces = (features_shown(recording, seat, CCA_FEATURES) for seat in _seats(recording.scan))
        result = offset_by_cca(faces, max_offset_s)
    return recording.labelled(replace(result, method="cca"))


def _seats(scanned: Scan) -> Iterator[Array]:
    """Face ids by frame, with tracks joined across cuts: left to right, one seat for each."""
    seats = np.full((MOST_CCA_FACES, len(scanned.frame_times)), -1)
    for track in sorted(scanned.tracks, key=lambda track: np.nanmean(track.boxes[:, 0])):
        during = seats[:, track.first_frame : track.first_frame + len(track)]
        if len(free := np.flatnonzero((during < 0).all(axis=1))):
            during[free[0]] = track.id
    return (seat for seat in seats if seat.max() >= 0)
