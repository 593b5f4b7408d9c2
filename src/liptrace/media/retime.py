"""Writes a copy of a recording with its sound moved, and all else as it was."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from av.stream import Disposition

from liptrace.core.errors import InputError, OutputError, UsageError
from liptrace.core.offsets import OffsetCurve
from liptrace.media.containers import CONTAINERS
from liptrace.media.info import MediaInfo
from liptrace.media.output import Output, WriteProgress, open_output
from liptrace.media.packets import is_timed
from liptrace.media.passthrough import Passthrough, muxer_options
from liptrace.media.soundtrack import Soundtrack, WrittenTrack
from liptrace.media.source import open_input
from liptrace.media.survey import Extent, survey
from liptrace.media.verify import verify_copy

RETIMED_SUFFIXES = frozenset(CONTAINERS)
MOST_OFFSET_H = 48


@dataclass(frozen=True)
class Retimed:
    """`tracks` are the output's, in its order. `left_out` names what the copy lacks."""

    tracks: tuple[WrittenTrack, ...]
    left_out: tuple[str, ...] = ()

    @property
    def moved(self) -> tuple[WrittenTrack, ...]:
        return tuple(track for track in self.tracks if track.is_moved)


def write_retimed(
    info: MediaInfo,
    target: Path,
    curve: OffsetCurve,
    *,
    tracks: Sequence[int] | None = None,
    external: MediaInfo | None = None,
    on_progress: WriteProgress | None = None,
) -> Retimed:
    """The new sound at clock time t is the old at `curve.sound_times_s(t)`; none plays twice.

    All audio tracks move, or those in `tracks`. With `external`, its default track moves instead,
    and comes first. A `.wav` target gets one moved track alone.

    Raises `OutputError` unless the copy shows the source's frames, and no others, at the same
    times on the clock and with the same geometry.
    """
    if info.is_photo:
        raise InputError(info.path, "is a photo, which has no sound to move")
    if not all(abs(segment.offset_ms) <= MOST_OFFSET_H * 3.6e6 for segment in curve.segments):
        raise UsageError(f"an offset must be a number, within {MOST_OFFSET_H} hours")
    is_wav = target.suffix.lower() == ".wav"
    moving = [] if external else _moving_tracks(info, tracks, only_default=is_wav)
    if is_wav and len(moving) > 1:
        raise OutputError(target, "a .wav file holds one track; choose one")
    extents = survey(info)
    with open_input(info.path) as source:
        options = muxer_options(source, target)
    with open_output(target, options) as output:
        tracks_added = _Tracks(output, info, extents, curve, moving, external)
        if is_wav:
            tracks_added.add_moving()
        else:
            passthrough = Passthrough(output, info, extents)
            tracks_added.add_among(passthrough)
        output.write(on_progress)
    if is_wav:
        return Retimed(tuple(tracks_added.written))
    passthrough.restore_boxes(tracks_added.sources)
    lacking = verify_copy(output, info, extents, tracks_added.sources)
    return Retimed(tuple(tracks_added.written), (*passthrough.left_out, *lacking))


def _moving_tracks(info: MediaInfo, chosen: Sequence[int] | None, only_default: bool) -> list[int]:
    if chosen:
        return sorted({info.require_audio(number).number for number in chosen})
    default = info.require_audio(None).number
    return [default] if only_default else [t.number for t in info.audio_tracks if t.codec]


class _Tracks:
    """Adds the audio tracks to an output, and remembers how each was written."""

    def __init__(
        self,
        output: Output,
        info: MediaInfo,
        extents: list[Extent],
        curve: OffsetCurve,
        moving: list[int],
        external: MediaInfo | None,
    ) -> None:
        self._output, self._info, self._extents = output, info, extents
        self._curve, self._moving, self._external = curve, moving, external
        self.written: list[WrittenTrack] = []
        # The source's index for each picture and sound stream; None for a separate recording.
        self.sources: list[int | None] = []

    def add_moving(self) -> None:
        self._add_external()
        for number in self._moving:
            self._add_own(number)

    def add_among(self, passthrough: Passthrough) -> None:
        """Keeps the source's order of streams."""
        sounds = [stream for stream in passthrough.streams if stream.type == "audio"]
        for stream in passthrough.streams:
            if stream in sounds[:1]:
                self._add_external()
            if stream in sounds and stream.codec_context:
                self._add_own(sounds.index(stream))
            else:
                passthrough.add(stream)
                if is_timed(stream) and stream.codec_context:
                    self.sources.append(stream.index)
        if not sounds:
            self._add_external()

    def _add_external(self) -> None:
        if external := self._external:
            number = external.require_audio(None).number
            track = Soundtrack(self._output, external, number, survey(external))
            end_s = self._extents[self._info.require_video().stream_index].end_s
            self.written.append(track.fit(self._curve, end_s))
            self.sources.append(None)
            track.stream.disposition = Disposition.default

    def _add_own(self, number: int) -> None:
        track = Soundtrack(self._output, self._info, number, self._extents)
        self.written.append(track.move(self._curve) if number in self._moving else track.keep())
        self.sources.append(track.source_index)
        if self._external:
            track.stream.disposition &= ~Disposition.default
