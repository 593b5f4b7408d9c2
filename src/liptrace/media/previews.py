"""Small clips for a page, made in memory and as quickly as may be."""

from collections.abc import Sequence
from contextlib import ExitStack
from fractions import Fraction
from io import BytesIO

import av
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import SAMPLE_RATE_HZ

# The quality of x264's "veryfast" in a quarter of the time, for half as many bytes again.
PICTURE_OPTIONS = {"preset": "ultrafast", "crf": "21", "x264-params": "deblock=0,0:cabac=1"}
SOUND_OPTIONS = {"aac_coder": "fast", "b": "64k"}


def preview_clips(frames: Sequence[Array], rate_hz: float, sounds: Sequence[Floats]) -> list[bytes]:
    """An MP4 of the same RGB frames for each mono sound. The frames are encoded only once."""
    files = [BytesIO() for _ in sounds]
    with ExitStack() as stack:
        outputs = [stack.enter_context(av.open(file, "w", "mp4")) for file in files]
        encoder = outputs[0].add_stream(
            "libx264",
            Fraction(rate_hz).limit_denominator(1001),
            PICTURE_OPTIONS,
            width=frames[0].shape[1],
            height=frames[0].shape[0],
            thread_count=1,
            color_range=ColorRange.MPEG,
            colorspace=Colorspace.ITU601,
        )
        assert isinstance(encoder, av.VideoStream)
        reformatter, packets = VideoReformatter(), []
        for rgb in frames:
            picture = av.VideoFrame.from_numpy_buffer(rgb, "rgb24")
            packets += encoder.encode(reformatter.reformat(picture, format="yuv420p", threads=1))
        packets += encoder.encode(None)
        for output, samples in zip(outputs, sounds, strict=True):
            # A copy needs the parameters that writing the first file has settled.
            is_first = output is outputs[0]
            pictures = (
                encoder if is_first else output.add_stream_from_template(encoder, opaque=True)
            )
            track = output.add_stream("aac", SAMPLE_RATE_HZ, SOUND_OPTIONS, layout="mono")
            sound = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            sound.sample_rate, sound.pts = SAMPLE_RATE_HZ, 0
            for packet in packets:
                packet.stream = pictures
            output.mux([*packets, *track.encode(sound), *track.encode(None)])
    return [file.getvalue() for file in files]
