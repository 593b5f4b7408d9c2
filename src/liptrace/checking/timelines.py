"""Writes a layout through OpenTimelineIO: as its own format, Final Cut 7 XML, or an EDL."""

import math
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from liptrace.checking.layout import Layout, Marker, Placed, lay_out, standard_rate
from liptrace.checking.pieces import SHORTEST_S, Piece, in_whole_frames
from liptrace.checking.result import FileCheck
from liptrace.core.errors import OutputError
from liptrace.core.text import printable
from liptrace.media.info import MediaInfo
from liptrace.media.timecode import Timecode

VIDEO, AUDIO = otio.schema.TrackKind.Video, otio.schema.TrackKind.Audio


def write_timeline(files: Sequence[FileCheck], path: Path, *, turns: bool) -> list[str]:
    """Write the format that the suffix names, and give what the editor should know."""
    cameras = [file.info for file in files if file.info]
    if not cameras:
        raise OutputError(path, "was not written: no video could be read")
    layout, suffix = lay_out(files, turns=turns), path.suffix.lower()
    notes = layout.notes
    if suffix == ".edl":
        if len({(standard_rate(info), _is_drop_frame(info)) for info in cameras}) > 1:
            raise OutputError(path, "an EDL has one kind of timecode, and these videos differ")
        text = _edl(layout)
        if any(len(info.audio_tracks) > 1 for info in cameras):
            notes.append("an EDL cannot name a file's audio tracks, so it holds only the first")
    else:
        timeline = _timeline(layout, is_exact=suffix == ".otio")
        adapter = "otio_json" if suffix == ".otio" else "fcp_xml"
        text = otio.adapters.write_to_string(timeline, adapter)
    path.write_text(text, encoding="utf-8")
    if suffix != ".otio":
        half_ms = 500 / float(layout.rate)
        notes.append(f"this format holds whole frames, so sync is within {half_ms:.0f} ms")
        if any(piece.speed != 1 for placed in layout.placed for piece in placed.pieces):
            notes.append("it cannot hold drift, which is taken out by slips of one frame")
    return notes


def _timeline(layout: Layout, *, is_exact: bool) -> Any:
    first, rate_hz = layout.placed[0].info, float(layout.rate)
    start = _start_of(layout)
    width, height = first.require_video().size
    video = {"format": {"samplecharacteristics": {"width": width, "height": height}}}
    timeline = otio.schema.Timeline(
        printable(first.path.stem),
        global_start_time=RationalTime(start.first_frame, rate_hz),
        metadata={"fcp_xml": {"media": {"video": video}, **_counting(start.is_drop_frame)}},
    )
    timeline.tracks.extend(_tracks(layout, layout.placed, rate_hz, is_exact=is_exact))
    timeline.tracks.markers.extend(_marker(one, layout, rate_hz) for one in layout.markers)
    return timeline


def _start_of(layout: Layout) -> Timecode:
    """The sequence keeps the first camera's timecode, if it counts at the same rate."""
    own = layout.placed[0].info.timecode
    return own if own and own.frame_rate == layout.rate else Timecode(layout.rate)


def _tracks(
    layout: Layout, sources: Sequence[Placed], rate_hz: float, *, is_exact: bool, lead_in: int = 0
) -> list[Any]:
    """Each source goes on the first track of its kind that is free. `rate_hz` labels the frames."""
    tracks: dict[str, list[Any]] = {VIDEO: [], AUDIO: []}
    ends: dict[str, float] = {}
    numbers = count(1)
    cut = [(placed, cuts) for placed in sources if (cuts := _cuts(placed, layout, is_exact))]
    for placed, cuts in cut:
        kind = VIDEO if placed.audio_track is None else AUDIO
        track = next((t for t in tracks[kind] if ends[t.name] <= cuts[0].start + SHORTEST_S), None)
        if track is None:
            tracks[kind].append(track := otio.schema.Track(kind=kind))
            track.name = f"{kind[0]}{len(tracks[kind])}"
            ends[track.name] = -lead_in
        for piece in cuts:
            if (gap := piece.start - ends[track.name]) > SHORTEST_S:
                track.append(otio.schema.Gap(duration=RationalTime(gap, rate_hz)))
            track.append(_clip(placed, piece, layout, rate_hz, next(numbers)))
            ends[track.name] = piece.end
    return [*tracks[VIDEO], *tracks[AUDIO]]


def _cuts(placed: Placed, layout: Layout, is_exact: bool) -> list[Piece]:
    """In frames of the sequence."""
    rate_hz = float(layout.rate)
    if not is_exact:
        length = math.floor(placed.duration_s * rate_hz + 0.25)
        is_picture = placed.audio_track is None
        return in_whole_frames(placed.pieces, rate_hz, length, may_repeat=is_picture)
    exact = (piece.scaled(rate_hz) for piece in placed.pieces)
    return [Piece(round(p.start, 4), round(p.end, 4), round(p.source, 4), p.speed) for p in exact]


def _clip(placed: Placed, piece: Piece, layout: Layout, rate_hz: float, number: int) -> Any:
    info = placed.info
    reference = _reference(placed, layout, rate_hz)
    first = reference.available_range.start_time.value_rescaled_to(rate_hz)
    played = (RationalTime(n, rate_hz) for n in (first + piece.source, piece.end - piece.start))
    # The number keeps the XML writer from taking a picture and its sound for one item.
    metadata: dict[str, Any] = {"liptrace": {"clip": number, "audio_track": placed.audio_track}}
    if placed.audio_track is not None and len(info.audio_tracks) > 1:
        channel = 1 + sum(track.channels for track in info.audio_tracks[: placed.audio_track])
        metadata["fcp_xml"] = {"sourcetrack": {"mediatype": "audio", "trackindex": channel}}
    clip = otio.schema.Clip(printable(info.path.name), reference, TimeRange(*played), metadata)
    if piece.speed != 1:
        clip.effects.append(otio.schema.LinearTimeWarp("drift", piece.speed))
    return clip


def _reference(placed: Placed, layout: Layout, rate_hz: float) -> Any:
    info, timecode = placed.info, placed.info.timecode
    own_rate = standard_rate(info) if info.video else layout.rate
    own_hz = rate_hz if own_rate == layout.rate else float(own_rate)
    first = round(timecode.first_frame * own_rate / timecode.frame_rate) if timecode else 0
    length = round(placed.duration_s * own_rate)
    media: dict[str, Any] = {}
    if info.video:
        size = dict(zip(("width", "height"), info.video.size, strict=True))
        media["video"] = {"samplecharacteristics": size}
    if info.audio_tracks:
        media["audio"] = {"channelcount": sum(track.channels for track in info.audio_tracks)}
    reference = otio.schema.ExternalReference(
        info.path.absolute().as_uri(),
        TimeRange(RationalTime(first, own_hz), RationalTime(length, own_hz)),
        metadata={"fcp_xml": {"media": media, **_counting(_is_drop_frame(info))}},
    )
    reference.name = printable(info.path.name)
    return reference


def _is_drop_frame(info: MediaInfo) -> bool:
    return bool(info.timecode and info.timecode.is_drop_frame)


def _counting(is_drop_frame: bool) -> dict[str, Any]:
    return {"timecode": {"displayformat": "DF" if is_drop_frame else "NDF"}}


def _marker(marker: Marker, layout: Layout, rate_hz: float, lead_in: int = 0) -> Any:
    first, stop = (round(time_s * layout.rate) for time_s in (marker.start_s, marker.end_s))
    frames = RationalTime(lead_in + first, rate_hz), RationalTime(max(stop - first, 1), rate_hz)
    return otio.schema.Marker(printable(marker.text), TimeRange(*frames), marker.colour)


def _edl(layout: Layout) -> str:
    """The library writes one track at a time, so picture and sound are written apart and joined."""
    start = _start_of(layout)
    # It labels 29.97 frames a second as drop-frame; labels that drop none are those of 30.
    rate_hz = float(layout.rate if start.is_drop_frame else round(layout.rate))
    tracks = _tracks(layout, layout.placed, rate_hz, is_exact=False, lead_in=start.first_frame)
    picture, sounds = tracks[0], [track for track in tracks if track.kind == AUDIO]
    pictures = list(picture.find_clips())
    starts = [clip.range_in_parent().start_time for clip in pictures]
    for one in layout.markers:
        marker = _marker(one, layout, rate_hz, start.first_frame)
        index = sum(time <= marker.marked_range.start_time for time in starts[1:])
        pictures[index].markers.append(marker)
    events = ""
    for track in (picture, *sounds[:1]):
        for clip in track.find_clips():
            clip.metadata["cmx_3600"] = {"reel": "AX"}
        alone = otio.schema.Timeline(
            tracks=[track, *[otio.schema.Track()] * (track is not picture)]
        )
        events += otio.adapters.write_to_string(alone, "cmx_3600", rate=rate_hz)
    numbers = count(1)
    events = re.sub(r"^\d+", lambda _: f"{next(numbers):03}", events, flags=re.MULTILINE)
    mode = "DROP FRAME" if start.is_drop_frame else "NON-DROP FRAME"
    return f"TITLE: {printable(layout.placed[0].info.path.stem)}\nFCM: {mode}\n\n{events}"
