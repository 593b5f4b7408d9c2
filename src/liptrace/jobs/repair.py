"""Writes a synchronised copy, and measures it before it gets its name."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, FileError, OutputError, UsageError
from liptrace.core.files import atomic_output, check_output, check_suffix
from liptrace.core.offsets import OffsetCurve
from liptrace.media.probe import probe
from liptrace.media.retime import RETIMED_SUFFIXES, Retimed, write_retimed
from liptrace.pipeline.recording import Recording, check_max_offset, read_spectrogram, scan_file
from liptrace.sync.result import SyncResult

MOST_LEFT_MS = 20.0


class RepairDeclined(FileError):
    """The offset is not known well enough to act on. Nothing was written."""


@dataclass(frozen=True)
class Repair:
    """`output` is None where the file was already in sync, and nothing was written.

    `before` is None where the offset was given. `after` is the measure of what was written.
    """

    path: str
    output: str | None
    before: SyncResult | None
    after: SyncResult | None = None
    applied: OffsetCurve | None = None
    written: Retimed | None = None

    def to_json(self) -> dict[str, Any]:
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
    """Moves the sound and copies everything else. A `.wav` output gets the sound alone.

    `offset_ms` applies that figure, in the sign that `measure_sync` reports, instead of measuring.
    `audio_tracks` moves only those, and measures the first. Raises `RepairDeclined` when unsure.
    """
    check_max_offset(max_offset_s)
    if offset_ms is not None and not math.isfinite(offset_ms):
        raise UsageError(f"the offset must be a number of milliseconds, not {offset_ms}")
    if audio is not None and audio_tracks:
        raise UsageError("a separate recording moves alone: the camera's tracks cannot be chosen")
    is_wav = check_suffix(output, RETIMED_SUFFIXES) == ".wav"
    check_output(output, inputs=[path, audio], replace=force)
    info = probe(path)
    info.require_video()
    for number in audio_tracks or ():
        info.require_audio(number)
    measured_track = audio_tracks[0] if audio_tracks else None
    recording = before = None
    if offset_ms is None:
        recording = scan_file(
            path, audio=audio, audio_track=measured_track, on_progress=on_progress
        )
        before = recording.match(max_offset_s).sync
        if before.is_in_sync and audio is None:
            return Repair(os.fspath(path), None, before)
    curve = _trusted_curve(before) if before else OffsetCurve.constant(offset_ms or 0.0)
    with atomic_output(output) as scratch:
        written = write_retimed(
            info,
            scratch,
            curve,
            tracks=audio_tracks,
            external=None if audio is None else probe(audio),
            on_progress=(lambda done_s: on_progress(done_s, info.duration_s))
            if on_progress
            else None,
        )
        if is_wav:
            recording = recording or scan_file(path, on_progress=on_progress)
            check = replace(recording, separate=read_spectrogram(probe(scratch)))
        else:
            check = _listen_to_copy(scratch, recording, measured_track, on_progress)
        after = replace(check.measure_again(before), path=os.fspath(output))
        if before and not after.is_within(MOST_LEFT_MS):
            raise OutputError(output, f"was not written: measured again, {after.verdict()}")
        # The long work leaves time for another program to take the name.
        check_output(output, inputs=[path, audio], replace=force)
    return Repair(os.fspath(path), os.fspath(output), before, after, curve, written)


def _trusted_curve(result: SyncResult) -> OffsetCurve:
    if result.curve is None:
        raise RepairDeclined(result.path, f"not repaired: {result.reason}")
    if not result.is_confirmed:
        doubt = "separate parts of the evidence do not confirm it"
        remedy = (
            f"; --offset {result.offset_ms:.0f} applies it" if result.kind == "constant" else ""
        )
        raise RepairDeclined(result.path, f"not repaired: {result.verdict()}, but {doubt}{remedy}")
    return result.curve


def _listen_to_copy(
    copy: Path, source: Recording | None, track: int | None, on_progress: Progress | None
) -> Recording:
    if source and source.separate and source.audio_track is not None:
        # The separate sound is now the first track, and the camera's own follow it.
        camera_track = source.audio_track + 1
        return scan_file(copy, audio=copy, audio_track=camera_track, on_progress=on_progress)
    return scan_file(copy, audio_track=track, on_progress=on_progress)
