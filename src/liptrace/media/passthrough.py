"""Everything in a file besides its sound: carried over unchanged, and checked afterwards."""

from collections import Counter
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import AttachmentStream, Stream

from liptrace.core.errors import InputError
from liptrace.media.containers import CONTAINERS
from liptrace.media.info import MediaInfo
from liptrace.media.output import Output, copied_packets
from liptrace.media.probe import probe
from liptrace.media.source import open_input
from liptrace.media.timeline import is_cover_art, readable_packets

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
ASPECT_TOLERANCE = 0.005
# QuickTime tells variants of these apart by their four-letter tag alone.
CODECS_NEEDING_THEIR_TAG = ("hevc", "prores")


def _own_tags(container: InputContainer) -> dict[str, str]:
    tags = container.metadata.items()
    return {name: text for name, text in tags if text and name.lower() not in BOOKKEEPING_TAGS}


def muxer_options(container: InputContainer, target: Path) -> dict[str, str]:
    """Options that let an MP4 or MOV target hold the source's tags."""
    if CONTAINERS[target.suffix.lower()].family != "mov":
        return {}
    usual = QUICKTIME_TAGS if target.suffix.lower() == ".mov" else ITUNES_TAGS
    has_others = any(name.lower() not in usual for name in _own_tags(container))
    return {"movflags": "use_metadata_tags"} if has_others else {}


class Passthrough:
    """`left_out` describes the streams that FFmpeg has no way to carry into this output."""

    def __init__(self, output: Output, info: MediaInfo) -> None:
        self._output, self._info = output, info
        self._timeline = output.read(info)
        self._copies: dict[int, Stream] = {}
        self._is_same_family = self._timeline.format == output.kind.family
        self.streams = self._timeline.streams
        self.left_out: list[str] = []
        self._expected = _inventory(self._timeline.container)
        output.supplies.append(copied_packets(self._timeline, self._copies))
        output.container.metadata.update(_own_tags(self._timeline.container))
        chapters = self._timeline.container.chapters()
        for chapter in chapters:
            origin = round(self._timeline.origin_s / (chapter["time_base"] or 1))
            chapter["start"] = max(chapter["start"] - origin, 0)
            chapter["end"] = max(chapter["end"] - origin, 0)
        output.container.set_chapters(chapters)

    def add(self, stream: Stream) -> None:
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
        copy = self._copies[stream.index] = output.add_copy_of(stream)
        assert isinstance(copy, av.VideoStream)
        for name in [name for name in output.container.metadata if name.lower() == "timecode"]:
            # As a tag of the whole file, it would give the cover art a timecode track too.
            if output.kind.muxer == "mp4":
                copy.metadata.setdefault("timecode", output.container.metadata.pop(name))
        if rate := stream.average_rate or stream.guessed_rate:
            copy.codec_context.framerate = rate
        if stream.sample_aspect_ratio:
            copy.codec_context.sample_aspect_ratio = stream.sample_aspect_ratio
        if self._is_same_family and (
            output.kind.family == "avi"
            or (output.kind.family == "mov" and codec.name in CODECS_NEEDING_THEIR_TAG)
        ):
            copy.codec_context.codec_tag = codec.codec_tag

    def _add_data(self, stream: Stream) -> None:
        # The muxer builds the timecode track from its tag, and the chapter track from the chapters.
        is_chapter_track = stream.name == "bin_data" and self._expected["chapters"]
        is_telemetry = "GoPro MET" in stream.metadata.get("handler_name", "")
        if "timecode" in stream.metadata or (is_chapter_track and not is_telemetry):
            return
        if self._is_same_family and stream.name and (is_telemetry or stream.name != "bin_data"):
            self._copies[stream.index] = self._output.add_copy_of(stream)
        else:
            self.left_out.append(f"stream {stream.index} (data)")

    def _add_cover(self, stream: Stream) -> None:
        source = self._output.read(self._info).container
        packet = next(readable_packets(source, [source.streams[stream.index]]), None)
        if packet is None:
            return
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

    def check_survival(self) -> None:
        """Muxers drop what they cannot hold without a word, so the finished file is asked."""
        try:
            before, after = self._info.video, probe(self._output.target).video
        except InputError as error:
            raise self._output.cannot_hold("the source's video in a readable form") from error
        with open_input(self._output.target) as written:
            lost = self._expected - _inventory(written)
        if lost:
            raise self._output.cannot_hold(f"the source's {', '.join(lost)}")
        if before and after and before.orientation != after.orientation:
            raise self._output.cannot_hold("the source's rotation", ".mp4")
        # PyAV cannot write an aspect that only Matroska's header held. A rounding one may go.
        if before and after and not np.allclose(before.size, after.size, rtol=ASPECT_TOLERANCE):
            raise self._output.cannot_hold("the source's pixel aspect", ".mp4")


def _inventory(container: InputContainer) -> Counter[str]:
    items = [f"tag '{name.lower()}'" for name in _own_tags(container) if name.lower() != "timecode"]
    items += ["chapters"] * len(container.chapters())
    for stream in container.streams:
        if is_cover_art(stream):
            items.append("cover art")
        elif stream.type == "attachment" or (stream.type != "data" and stream.codec_context):
            items.append(stream.type)
    all_tags = [container.metadata, *(stream.metadata for stream in container.streams)]
    if any(name.lower() == "timecode" for tags in all_tags for name in tags):
        items.append("timecode")
    return Counter(items)
