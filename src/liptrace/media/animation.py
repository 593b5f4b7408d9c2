"""Writes drawn frames as a video, over a recording's sound."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
from av.video.reformatter import Colorspace, VideoReformatter

from liptrace.core.arrays import Array
from liptrace.core.threads import thread_budget
from liptrace.media.info import MediaInfo
from liptrace.media.output import open_output
from liptrace.media.overlay import H264
from liptrace.media.packets import Packet
from liptrace.media.soundtrack import Soundtrack
from liptrace.media.survey import survey


def write_animation(
    target: Path,
    frames: Iterable[Array],
    size: tuple[int, int],
    rate_hz: int,
    info: MediaInfo,
    audio_track: int,
) -> None:
    """RGB `frames` of (width, height) `size`, the first at 0 on the recording's clock."""
    encoder, options = H264
    with open_output(target) as output:
        stream = output.container.add_stream(
            encoder, rate_hz, dict(options), thread_count=thread_budget()
        )
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.colorspace = Colorspace.ITU601
        output.supplies.append(_packets(stream, frames))
        Soundtrack(output, info, audio_track, survey(info)).keep(may_lose_quality=True)
        output.write(None)


def _packets(stream: av.VideoStream, frames: Iterable[Array]) -> Iterator[Packet]:
    reformatter = VideoReformatter()
    for rgb in frames:
        picture = av.VideoFrame.from_numpy_buffer(rgb, "rgb24")
        yield from stream.encode(reformatter.reformat(picture, format="yuv420p", threads=1))
    yield from stream.encode(None)
