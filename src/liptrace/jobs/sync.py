"""Offset, drift and steps."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.calls import Progress, entry_point
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, UsageError
from liptrace.features.settings import FeatureSettings
from liptrace.pipeline.recording import Recording, check_max_offset, scan_file
from liptrace.pipeline.scanner import Scan
from liptrace.sync.matching import why_no_lips, why_unmatchable
from liptrace.sync.result import SyncResult

CCA_FEATURES = FeatureSettings(("mfcc", "shape", "intensity"))
MOST_CCA_FACES = 4
FIRST_LOOK_S = 20.0
LOOK_GROWTH = 6


@entry_point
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
    """Measure how far a video's sound is from its lips, for every face and every second.

    Parameters
    ----------
    path : str or path-like
        A video with a visible speaker.
    method : {"learned", "cca"}
        ``"cca"`` is the method of Sargin et al. It needs a long recording, and finds only one
        constant offset.
    audio : str or path-like, optional
        A separately recorded sound, which is searched over its whole length.
    audio_track : int, optional
        The audio track to use, counted from 0. Without it the default track is used, and the
        others are tried if that holds no answer.
    max_offset_s : float
        How far to search in each direction, in seconds. Drift and steps are followed beyond it.
    quick : bool
        Stop reading once a constant offset is clear. Nothing after that is checked.
    on_progress : callable, optional
        Called with the seconds done and the seconds in all, which may be None.

    Returns
    -------
    SyncResult
        ``offset_ms`` is positive when the audio is early, and None if it cannot be told.

    Raises
    ------
    InputError
        If a file cannot be read, or the video holds no picture.

    Examples
    --------
    >>> result = liptrace.measure_sync(demo_clip)
    >>> result.status, round(result.offset_ms, -2)
    ('measured', -200.0)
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
        result = (
            _by_cca(recording, max_offset_s) if by_cca else recording.answer(max_offset_s)[1].sync
        )
        if not recording.is_partial:
            return result
        if result.kind == "constant" and result.is_confirmed:
            read = f"only the first {recording.scan.span_s[1]:.0f} s were read"
            return replace(result, notes=(*result.notes, f"{read}; the offset may differ later"))
        # Drift or a step is no constant offset, and only the whole recording tells its course.
        until_s = math.inf if result.kind in ("drift", "steps") else LOOK_GROWTH * until_s


def _by_cca(recording: Recording, max_offset_s: float) -> SyncResult:
    from liptrace.pipeline.extraction import features_shown
    from liptrace.sync.by_cca import offset_by_cca

    scan = recording.scan
    result = why_unmatchable(scan.span_s, recording.sound) or why_no_lips(scan.tracks)
    if result is None:
        faces = (features_shown(recording, seat, CCA_FEATURES) for seat in _seats(recording.scan))
        result = offset_by_cca(faces, max_offset_s)
    is_separate = recording.separate is not None
    return recording.labelled(replace(result, method="cca", is_separate=is_separate))


def _seats(scanned: Scan) -> Iterator[Array]:
    """Face ids by frame, with tracks joined across cuts: left to right, one seat for each."""
    seats = np.full((MOST_CCA_FACES, len(scanned.frame_times)), -1)
    for track in sorted(scanned.tracks, key=lambda track: np.nanmean(track.boxes[:, 0])):
        during = seats[:, track.first_frame : track.first_frame + len(track)]
        if len(free := np.flatnonzero((during < 0).all(axis=1))):
            during[free[0]] = track.id
    return (seat for seat in seats if seat.max() >= 0)
