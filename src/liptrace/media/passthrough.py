"""Everything in a file besides its sound: copied without decoding."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import AttachmentStream, Disposition, Stream

from liptrace.core.errors import InputError
from liptrace.media.boxes import Box, read_movie, sample_entry, tracks_of
from liptrace.media.containers import CONTAINERS
from liptrace.media.edit_lists import CHANGES_SPEED, NORMAL_SPEED, Edit, read_edits
from liptrace.media.info import MediaInfo
from liptrace.media.output import Output, copied_packets
from liptrace.media.packets import Packet, is_cover_art, readable_packets, shift_packet, tick_s
from liptrace.media.restore import restore_boxes
from liptrace.media.survey import Extent

# Tags about how the source itself was written, which are not true of a copy.
BOOKKEEPING_TAGS = frozenset(
    "compatible_brands duration encoder itunsmpb major_brand minor_version software".split()  # noqa: SIM905
)
# MP4 holds either these and a cover, or tags of any name and no cover.
ITUNES_TAGS = frozenset(
    """album album_artist artist comment compilation composer copyright creation_time date
    description disc episode_id episode_sort gapless_playback genre grouping hd_video keywords
    location location-eng lyrics media_type network season_number show synopsis timecode title
    track""".split()  # noqa: SIM905
)
QUICKTIME_TAGS = frozenset(("comment", "creation_time", "timecode", "title"))
# The muxer compares these ticks with other streams', and adds blank subtitles if theirs are finer.
MOV_TEXT_TICK_S = Fraction(1, 192_000)


def own_tags(container: InputContainer) -> dict[str, str]:
    """The file's tags that a copy should have too."""
    tags = container.metadata.items()
    return {name: text for name, text in tags if text and name.lower() not in BOOKKEEPING_TAGS}


def muxer_options(container: InputContainer, target: Path) -> dict[str, str]:
    """Options that let an MP4 or MOV target hold the source's tags."""
    if CONTAINERS[target.suffix.lower()].family != "mov":
        return {}
    usual = QUICKTIME_TAGS if target.suffix.lower() == ".mov" else ITUNES_TAGS
    has_others = any(name.lower() not in usual for name in own_tags(container))
    return {"movflags": "use_metadata_tags"} if has_others else {}


class Passthrough:
    """Adds a source's other streams to an output. `left_out` names those that cannot go there."""

    def __init__(self, output: Output, info: MediaInfo, extents: list[Extent]) -> None:
        self._output, self._info, self._extents = output, info, extents
        self._timeline = output.read(info)
        self._copies: dict[int, Stream] = {}
        self._is_same_family = self._timeline.format == output.kind.family
        self.streams = self._timeline.streams
        self.left_out = [f"stream {i} (another programme's)" for i in sorted(info.other_programmes)]
        self._movie = read_movie(info.path) if self._timeline.format == "mov" else Box("moov")
        self._track_ids = [stream.id for stream in self._timeline.container.streams]
        self._edits: dict[int, list[Edit]] = {}
        output.supplies.append(copied_packets(self._timeline, self._copies))
        output.container.metadata.update(own_tags(self._timeline.container))
        chapters = self._timeline.container.chapters()
        for chapter in chapters:
            origin = round(self._timeline.origin_s / (chapter["time_base"] or 1))
            chapter["start"] = max(chapter["start"] - origin, 0)
            chapter["end"] = max(chapter["end"] - origin, 0)
        output.container.set_chapters(chapters)
        self._has_chapters = bool(chapters)

    def add(self, stream: Stream) -> None:
        """Copy a stream, or note that it is left out."""
        if isinstance(stream, AttachmentStream):
            self._attach(stream, stream.data)
        elif is_cover_art(stream):
            self._add_cover(stream)
        elif stream.type == "data":
            self._add_data(stream)
        elif not stream.codec_context:
            self.left_out.append(f"stream {stream.index} ({stream.type}, in an unknown codec)")
        elif isinstance(stream, av.VideoStream):
            self._add_video(stream)
        else:
            copy = self._copies[stream.index] = self._output.add_copy_of(stream)
            if stream.name == "mov_text":
                copy.time_base = MOV_TEXT_TICK_S

    def _add_video(self, stream: av.VideoStream) -> None:
        output, codec = self._output, stream.codec_context
        if not self._is_same_family and output.kind.family == "avi":
            raise output.cannot_hold("the times of the source's frames")
        if not self._is_same_family and self._timeline.format == "avi" and codec.has_b_frames:
            raise output.cannot_hold("B-frames from an AVI file, which have no times", ".avi")
        copy = output.add_copy_of(stream)
        assert isinstance(copy, av.VideoStream)
        self._supply_video(stream, copy)
        for name in [name for name in output.container.metadata if name.lower() == "timecode"]:
            # As a tag of the whole file, it would give the cover art a timecode track too.
            if output.kind.muxer == "mp4":
                copy.metadata.setdefault("timecode", output.container.metadata.pop(name))
        # Only a timecode track's value becomes a tag that the muxer sees; Sony's does not.
        tags = {name.lower() for name in (*copy.metadata, *output.container.metadata)}
        is_main = self._info.video and self._info.video.stream_index == stream.index
        if self._info.timecode and is_main and "timecode" not in tags:
            copy.metadata["timecode"] = str(self._info.timecode)
        if rate := stream.average_rate or stream.guessed_rate:
            copy.codec_context.framerate = rate
        if stream.sample_aspect_ratio:
            copy.codec_context.sample_aspect_ratio = stream.sample_aspect_ratio
        # Only the four-letter tag tells the variants of these apart.
        if self._is_same_family and (output.kind.family == "avi" or codec.name == "prores"):
            copy.codec_context.codec_tag = codec.codec_tag

    def _supply_video(self, stream: Stream, copy: Stream) -> None:
        edits = [edit for edit in read_edits(self._movie).get(stream.id, []) if not edit.is_pause]
        if any(edit.speed != NORMAL_SPEED for edit in edits):
            raise InputError(self._info.path, CHANGES_SPEED)
        is_cut = stream.index in self._timeline.cut_tracks
        is_trimmed = is_cut or self._extents[stream.index].is_trimmed
        if edits and is_trimmed and self._is_same_family:
            self._supply_as_stored(stream, copy, edits)
        elif is_cut:
            raise self._output.cannot_hold("the cuts in the source's edit list", ".mp4")
        else:
            self._copies[stream.index] = copy

    def _supply_as_stored(self, stream: Stream, copy: Stream, edits: list[Edit]) -> None:
        """Copy hidden frames too, since shown ones are decoded from them, and hide them again."""
        stored = self._output.read_as_stored(self._info)
        packets = readable_packets(stored, [stored.streams[stream.index]])
        if (first := next(packets, None)) is None:
            return
        # The copy's stored times start at its first packet, and its movie at the clock's 0.
        first_s, origin_s = (
            Fraction((first.dts or 0) * tick_s(stream)),
            Fraction(self._timeline.origin_s),
        )
        self._edits[stream.id] = [
            Edit(edit.start_s - origin_s, edit.end_s - origin_s, edit.media_s - first_s)
            for edit in edits
        ]

        def supply() -> Iterator[Packet]:
            # This only stores each frame near its sound.
            ticks = round((edits[0].shift_s - origin_s) / tick_s(stream))
            for packet in chain([first], packets):
                shift_packet(packet, ticks)
                packet.stream = copy
                yield packet

        self._output.supplies.append(supply())

    def _add_data(self, stream: Stream) -> None:
        kind = sample_entry(tracks_of(self._movie).get(stream.id)).kind
        # The muxer builds the timecode track from its tag, and the chapter track from the chapters.
        if kind == "tmcd" or (kind in ("text", "tx3g") and self._has_chapters):
            return
        is_telemetry = "GoPro MET" in stream.metadata.get("handler_name", "")
        if self._is_same_family and stream.name and (is_telemetry or stream.name != "bin_data"):
            self._copies[stream.index] = self._output.add_copy_of(stream)
        else:
            name = kind if kind.isascii() and kind.isalnum() else stream.name
            self.left_out.append(f"stream {stream.index} (data{f', {name}' if name else ''})")

    def _add_cover(self, stream: Stream) -> None:
        source = self._output.read(self._info).container
        packet = next(readable_packets(source, [source.streams[stream.index]]), None)
        if packet is None:
            return
        if Disposition.timed_thumbnails in stream.disposition and stream.frames > 1:
            self.left_out.append(f"stream {stream.index} (chapter pictures), except its first")
        if self._output.kind.muxer != "mp4":
            self._attach(stream, bytes(packet))
            return
        packet.stream = self._output.add_copy_of(stream)
        packet.pts = packet.dts = 0
        self._output.supplies.append([packet])

    def _attach(self, stream: Stream, data: bytes) -> None:
        if self._output.kind.muxer != "matroska":
            raise self._output.cannot_hold("the source's cover art or attachments")
        picture_type = "png" if stream.name == "png" else "jpeg"
        name = stream.metadata.get("filename", f"cover.{picture_type}")
        media_type = stream.metadata.get("mimetype", f"image/{picture_type}")
        attachment = self._output.container.add_attachment(name, media_type, data)
        attachment.metadata.update(stream.metadata)

    def restore_boxes(self, sources: Sequence[int | None]) -> None:
        """Finish the written file. `sources` are as for `verify_copy`."""
        if self._is_same_family and self._timeline.format == "mov":
            track_ids = [None if index is None else self._track_ids[index] for index in sources]
            restore_boxes(self._movie, self._output.target, track_ids, self._edits)
