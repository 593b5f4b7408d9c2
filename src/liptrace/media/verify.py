"""Compares a finished copy with its source, since muxers drop what they cannot hold in silence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from av.stream import Disposition, Stream

from liptrace.core.errors import InputError
from liptrace.media.boxes import read_movie, sample_entry, top_level_kinds, tracks_of
from liptrace.media.info import MediaInfo
from liptrace.media.output import Output
from liptrace.media.packets import is_cover_art, is_timed
from liptrace.media.passthrough import own_tags
from liptrace.media.probe import first_picture, probe, read_tag
from liptrace.media.source import format_of, open_file, open_input
from liptrace.media.survey import Extent, survey

ASPECT_TOLERANCE = 0.005
# Matroska rounds both a frame's time and the file's start to milliseconds.
FRAME_TIME_TOLERANCE_S = 0.0011
PICTURE_SIDE_DATA = {
    SideDataType.SPHERICAL: "the 360° projection",
    SideDataType.STEREO3D: "the 3D layout",
    SideDataType.MASTERING_DISPLAY_METADATA: "the HDR mastering display",
    SideDataType.CONTENT_LIGHT_LEVEL: "the HDR light levels",
    SideDataType.AMBIENT_VIEWING_ENVIRONMENT: "the HDR viewing environment",
    SideDataType.ICC_PROFILE: "the colour profile",
}
UNSPECIFIED_COLOUR = 2
DOLBY_VISION = "the Dolby Vision configuration"
FEATURE_BOXES = dict.fromkeys(("dvcC", "dvvC", "dvwC"), DOLBY_VISION) | {
    "SA3D": "the ambisonic layout",
    "lhvC": "the second eye's configuration",
}
# As Matroska's header and a transport stream's programme table announce it.
DOLBY_VISION_MARK = re.compile(rb"\x41\xe7\x84dv[cvw]C|\x05\x04DOVI")
HEADER_BYTES = 1 << 20
STRUCTURAL_BOXES = frozenset(
    ("ftyp", "moov", "mdat", "free", "skip", "wide", "moof", "mfra", "sidx", "ssix", "styp", "prft")
)


def verify_copy(
    output: Output, info: MediaInfo, extents: Sequence[Extent], sources: Sequence[int | None]
) -> list[str]:
    """Raise `OutputError` if the copy shows something else; return the lesser things it lacks.

    `sources` are the source's stream indices for the copy's picture and sound streams, in order.
    """
    try:
        copy_info = probe(output.target)
    except InputError as error:
        raise output.cannot_hold("the source's video in a readable form") from error
    with open_input(info.path) as source, open_input(output.target) as copy:
        if lost := _inventory(source, info) - _inventory(copy, copy_info):
            raise output.cannot_hold(f"the source's {', '.join(lost)}")
        _check_geometry(output, info, copy_info)
        lacking = sorted(_file_features(info.path, source) - _file_features(output.target, copy))
        copy_extents = survey(copy_info)
        for index, new in _pairs(source, sources, copy):
            if new.type == "video" and not _same_frames(extents[index], copy_extents[new.index]):
                raise output.cannot_hold("the same frames at the same times", info.path.suffix)
            # Each stream is read from the start, for its first picture.
            lost_features = _features(info.path, index) - _features(output.target, new.index)
            lacking += [f"{feature} of stream {index}" for feature in sorted(lost_features)]
    return lacking


def _pairs(
    source: InputContainer, sources: Sequence[int | None], copy: InputContainer
) -> Iterator[tuple[int, Stream]]:
    """Each of the copy's picture and sound streams, with its index in the source."""
    # MPEG-PS lists its streams as they first appear, but their ids are in the order written.
    written = sorted(filter(is_timed, copy.streams), key=lambda stream: stream.id)
    by_type = {
        "video": (stream for stream in written if stream.type == "video"),
        "audio": (stream for stream in written if stream.type == "audio"),
    }
    for index in sources:
        new = next(by_type["audio" if index is None else source.streams[index].type])
        if index is not None:
            yield index, new


def _same_frames(source: Extent, copy: Extent) -> bool:
    """The packets are copied in order, so equal times for those shown mean equal frames."""
    old_s, new_s = np.array(source.frame_times_s), np.array(copy.frame_times_s)
    return len(old_s) == len(new_s) and not np.any(np.abs(old_s - new_s) > FRAME_TIME_TOLERANCE_S)


def _check_geometry(output: Output, info: MediaInfo, copy_info: MediaInfo) -> None:
    before, after = info.video, copy_info.video
    if before and after and before.orientation != after.orientation:
        raise output.cannot_hold("the source's rotation", ".mp4")
    # PyAV cannot write an aspect that only Matroska's header held. A rounding one may go.
    if before and after and not np.allclose(before.size, after.size, rtol=ASPECT_TOLERANCE):
        raise output.cannot_hold("the source's pixel aspect", ".mp4")


def _inventory(container: InputContainer, info: MediaInfo) -> Counter[str]:
    """What a copy must not be without."""
    items = [f"tag '{name.lower()}'" for name in own_tags(container) if name.lower() != "timecode"]
    items += ["chapters"] * len(container.chapters())
    for stream in container.streams:
        if stream.index in info.other_programmes:
            continue
        if is_cover_art(stream):
            items.append("cover art")
        elif stream.type == "attachment" or (stream.type != "data" and stream.codec_context):
            items.append(stream.type)
    return Counter(items + ["timecode"] * bool(info.timecode))


def _file_features(path: Path, container: InputContainer) -> set[str]:
    """What only the container's own headers tell."""
    if format_of(container) != "mov":
        with open_file(path) as file:
            return {DOLBY_VISION} if DOLBY_VISION_MARK.search(file.read(HEADER_BYTES)) else set()
    entries = map(sample_entry, tracks_of(read_movie(path)).values())
    kinds = {box.kind for entry in entries for box in entry.children}
    return {FEATURE_BOXES[kind] for kind in kinds & FEATURE_BOXES.keys()} | {
        f"the maker's data in a '{kind}' box"
        if kind.isascii() and kind.isalnum()
        else "the data appended to the file"
        for kind in set(top_level_kinds(path)) - STRUCTURAL_BOXES
    }


def _features(path: Path, index: int) -> set[str]:
    """What a copy of a stream may be without, if the result says so."""
    with open_input(path) as container:
        stream = container.streams[index]
        features = set(_labels(stream))
        if isinstance(stream, av.AudioStream):
            features.update(_sound_features(stream))
        elif isinstance(stream, av.VideoStream) and (picture := first_picture(container, stream)):
            side_data = picture.side_data
            features.update(t for k, t in PICTURE_SIDE_DATA.items() if side_data.get(k) is not None)
            codec = stream.codec_context
            if {codec.color_primaries, codec.color_trc} != {UNSPECIFIED_COLOUR}:
                features.add("the colour tags")
        return features


def _labels(stream: Stream) -> Iterator[str]:
    if read_tag(stream, "title", "name"):
        yield "the title"
    if read_tag(stream, "language") not in (None, "und"):
        yield "the language"
    for flag in stream.disposition & ~Disposition.default:
        yield f"the '{flag.name}' flag"


def _sound_features(stream: av.AudioStream) -> Iterator[str]:
    codec = stream.codec_context
    yield f"the sample rate ({codec.sample_rate / 1000:g} kHz)"
    if codec.channels > 2 and "channels" not in codec.layout.name:
        yield f"the {codec.layout.name} channel layout"
    if objects := re.search("Dolby Atmos|DTS:X", codec.profile or ""):
        yield f"the {objects[0]} objects"
