"""Writes a synchronised copy, and measures it before it gets its name."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from liptrace.core.calls import Progress, entry_point
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, FileError, OutputError, UsageError
from liptrace.core.files import OutputFile, check_suffix
from liptrace.core.offsets import OffsetCurve
from liptrace.media.probe import probe
from liptrace.media.retime import RETIMED_SUFFIXES, Retimed, write_retimed
from liptrace.pipeline.recording import Recording, check_max_offset, read_spectrogram, scan_file
from liptrace.sync.correction import is_corrected, why_not_correctable
from liptrace.sync.result import SyncResult
from liptrace.sync.separate import match_sounds


class RepairDeclined(FileError):
    """The offset is too unsure to act on, or no shift can fix it. Nothing was written.

    `result` is the `SyncResult` that was measured.
    """

    def __init__(self, path: AnyPath, cause: str, result: SyncResult | None = None) -> None:
        super().__init__(path, cause)
        self.result = result or SyncResult(cause, path=os.fspath(path))


@dataclass(frozen=True)
class Repair:
    """What `repair_sync` did.

    Attributes
    ----------
    path : str
        The recording.
    output : str or None
        The copy, or None where the recording was in sync and nothing was written.
    before, after : SyncResult or None
        The sync of the recording, unless the offset was given; and that of the copy.
    applied : OffsetCurve or None
        The offset that was taken out, like a `SyncResult`'s ``curve``.
    written : Retimed or None
        Its ``tracks`` say how each audio track was written, and ``left_out`` what the copy lacks.

    Examples
    --------
    >>> liptrace.repair_sync(demo_clip, "fixed.mp4").to_json()["moved_tracks"]
    [0]
    """

    path: str
    output: str | None
    before: SyncResult | None
    after: SyncResult | None = None
    applied: OffsetCurve | None = None
    written: Retimed | None = None

    def to_json(self) -> dict[str, Any]:
        """Give what ``liptrace repair --json`` prints."""
        known = self.before or SyncResult(None, self.applied, method="given", path=self.path)
        moved = self.written.moved if self.written else ()
        return known.to_json() | {
            "repaired": self.output is not None,
            "output": self.output,
            "moved_tracks": [track.number for track in moved],
            "tracks": [track.describe() for track in self.written.tracks] if self.written else [],
            "left_out": list(self.written.left_out) if self.written else [],
            "after": self.after.to_json() if self.after else None,
        }


@entry_point
def repair_sync(
    path: AnyPath,
    output: AnyPath,
    *,
    offset_ms: float | None = None,
    audio: AnyPath | None = None,
    audio_tracks: Sequence[int] | None = None,
    max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    force: bool = False,
    on_progress: Progress | None = None,
) -> Repair:
    """Write a copy whose sound is in sync, with the picture untouched, and measure it again.

    Where people have different offsets, each one's turns are moved by their own.

    Parameters
    ----------
    path : str or path-like
        A video with a visible speaker.
    output : str or path-like
        The copy. A ``.wav`` gets the corrected sound alone.
    offset_ms : float, optional
        Apply this offset instead of measuring. It is positive when the audio is early.
    audio : str or path-like, optional
        A separately recorded sound, which is searched over its whole length.
    audio_tracks : sequence of int, optional
        Move only these tracks, and measure the first of them.
    max_offset_s : float
        How far to search in each direction, in seconds. Drift and steps are followed beyond it.
    force : bool
        Replace `output` if it exists.
    on_progress : callable, optional
        Called with the seconds done and the seconds in all, which may be None.

    Returns
    -------
    Repair
        Its ``output`` is None if the video was in sync already.

    Raises
    ------
    RepairDeclined
        If the offset is unsure, or no shift can fix the sound.
    InputError
        If a file cannot be read, or the video holds no picture.
    OutputError
        If the output may not be written, or would not be right. Nothing is left behind.

    Examples
    --------
    >>> liptrace.repair_sync(demo_clip, "fixed.mp4").after.is_in_sync
    True
    """
    check_max_offset(max_offset_s)
    if offset_ms is not None and not math.isfinite(offset_ms):
        raise UsageError(f"the offset must be a number of milliseconds, not {offset_ms}")
    if audio is not None and audio_tracks:
        raise UsageError("a separate recording moves alone: the camera's tracks cannot be chosen")
    check_suffix(output, RETIMED_SUFFIXES)
    file, info = OutputFile(output, None, inputs=[path, audio], force=force), probe(path)
    for number in audio_tracks or ():
        info.require_audio(number)
    first_track = audio_tracks[0] if audio_tracks else None
    recording = scan_file(
        path, info=info, audio=audio, audio_track=first_track, on_progress=on_progress
    )
    before, curve = None, OffsetCurve.constant(offset_ms or 0.0)
    if offset_ms is None:
        recording, match = recording.answer(max_offset_s)
        if (before := match.sync).is_in_sync and audio is None:
            return Repair(os.fspath(path), None, before)
        if (
            obstacle := why_not_correctable(before, is_separate=audio is not None)
        ) or not before.curve:
            raise RepairDeclined(path, f"not repaired: {obstacle}", before)
        curve = before.curve
    if file.suffix == ".wav" and audio is None and recording.is_track_chosen and not audio_tracks:
        audio_tracks = [recording.audio_track or 0]
    report = (lambda done_s: on_progress(done_s, info.duration_s)) if on_progress else None
    with file.writing() as scratch:
        external = None if audio is None else probe(audio)
        written = write_retimed(
            info, scratch, curve, tracks=audio_tracks, external=external, on_progress=report
        )
        after = replace(_measure_copy(recording, scratch, before), path=os.fspath(output))
        if before and not is_corrected(before, after):
            raise OutputError(output, f"was not written: measured again, {after.verdict()}")
    return Repair(os.fspath(path), os.fspath(output), before, after, curve, written)


def _measure_copy(source: Recording, copy: Path, before: SyncResult | None) -> SyncResult:
    """The writer has checked that the copy shows the same frames, so only its sound is read."""
    info, scan = probe(copy), source.scan
    # A separate sound, or the only one of a .wav, is the copy's first track.
    track = source.audio_track if info.video and not source.separate else 0
    sound = read_spectrogram(info, track)
    if before and before.method == "sound" and sound:
        found = match_sounds(scan.spectrogram, sound, scan.span_s, anywhere=False)
        return source.labelled(found or SyncResult("it no longer matches the camera's sound"))
    moved = replace(source, scan=replace(scan, spectrogram=sound), separate=None)
    match = moved.match(DEFAULT_MAX_OFFSET_S)
    # That the two belong together is settled; only where the peak lies is in question.
    return match.guess if before and match.guess else match.sync
