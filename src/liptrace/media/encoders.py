"""Chooses how to write a track again: as near to its source as the container allows."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import av
import numpy as np
from av.container import OutputContainer

from liptrace.media.containers import ContainerKind
from liptrace.media.samples import as_audio_frame

ENCODER_NAMES = {"opus": "libopus", "mp3": "libmp3lame"}
USUAL_RATE_HZ = 48_000
# A second lossy generation needs more bits than the first to sound the same.
BIT_RATE_HEADROOM = 1.5
CHANNEL_BITS_PER_S = (96_000, 256_000)
# MP2 takes only certain rates, and picks its highest for 0.
MOST_BITS_PER_S = {"mp3": 320_000, "ac3": 640_000, "mp2": 0}


@dataclass(frozen=True)
class SoundFormat:
    """`depth` is such as "s16", "s24" or "f32", or None for a lossy codec."""

    codec: str
    rate_hz: int
    layout: av.AudioLayout
    depth: str | None
    bits_per_s: float


@dataclass(frozen=True)
class Encoding:
    """`audible_delay_s` is the encoder's start-up, where decoders will not skip it."""

    codec: str
    encoder: str
    rate_hz: int
    settings: dict[str, object]
    audible_delay_s: float


def depth_of(codec: av.AudioCodecContext) -> str | None:
    """A lossless codec's sample type, such as "s24"; None for a lossy one."""
    if named := _named_depth(codec.name):
        return named
    is_float = codec.format.name.startswith(("flt", "dbl"))
    # Codecs that can be either decode their lossy kind to floats.
    if not codec.name.startswith("pcm_") and (
        not codec.codec.lossless or (codec.codec.lossy and is_float)
    ):
        return None
    return "f32" if is_float else "s24" if codec.format.bits > 16 else "s16"


def _named_depth(codec: str) -> str | None:
    match = re.match(r"pcm_([sf](16|24|32|64))", codec)
    return match[1] if match else None


def _holds(codec: str, depth: str | None) -> bool:
    if named := _named_depth(codec):
        return named == depth
    if codec in ("flac", "alac", "pcm_bluray"):
        return depth in ("s16", "s24")
    return depth is None


def choose_encoding(source: SoundFormat, kind: ContainerKind) -> Encoding | None:
    """Keep the rate if at all possible, then the channels' names, then the codec."""
    codecs = sorted(kind.sound_codecs, key=lambda codec: codec != source.codec)
    fitting = [codec for codec in codecs if _holds(codec, source.depth)]
    rates_hz = [source.rate_hz] if source.depth else [source.rate_hz, USUAL_RATE_HZ]
    layouts = [source.layout.name, f"{source.layout.nb_channels}c"]
    for rate_hz, needs_layout, codec, layout in product(rates_hz, (True, False), fitting, layouts):
        with suppress(av.FFmpegError, ValueError):
            encoding, decoded_layout = _try_encoding(source, kind, codec, rate_hz, layout)
            if not needs_layout or decoded_layout in (None, source.layout.name):
                return encoding
    return None


def _try_encoding(
    source: SoundFormat, kind: ContainerKind, codec: str, rate_hz: int, layout: str
) -> tuple[Encoding, str | None]:
    """Only a trial tells if an encoder takes these settings, its delay, and the layout it keeps."""
    name, channels = ENCODER_NAMES.get(codec, codec), source.layout.nb_channels
    encoder = av.CodecContext.create(name, "w")
    assert isinstance(encoder, av.AudioCodecContext)
    formats = sorted(
        encoder.codec.audio_formats or (), key=lambda sample_format: sample_format.bits
    )
    settings: dict[str, object] = {
        "layout": layout,
        "format": formats[0 if source.depth == "s16" else -1].name,
        "thread_count": 1,
    }
    if source.depth is None:
        least, most = (channels * bits_per_s for bits_per_s in CHANNEL_BITS_PER_S)
        wanted = max(round(source.bits_per_s * BIT_RATE_HEADROOM), least)
        settings["bit_rate"] = min(wanted, most, MOST_BITS_PER_S.get(codec, most))
    encoder.sample_rate = rate_hz
    for setting, value in settings.items():
        setattr(encoder, setting, value)
    trial = as_audio_frame(np.zeros((channels, rate_hz // 20)), layout, rate_hz, first_sample=0)
    packets = encoder.encode(trial) + encoder.encode(None)
    delay_s = 0.0 if kind.hides_delay(codec) else -(packets[0].pts or 0) / rate_hz
    encoding = Encoding(codec, name, rate_hz, settings, delay_s)
    if source.depth or channels <= 2 or "channels" in source.layout.name:
        return encoding, None
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.extradata = encoder.extradata
    sounds = [sound for packet in packets for sound in decoder.decode(packet)]
    return encoding, sounds[0].layout.name if sounds else ""


def add_encoder(
    container: OutputContainer, kind: ContainerKind, encoding: Encoding
) -> tuple[av.AudioStream, av.AudioStream]:
    """The stream that encodes, and the container's stream for its packets: usually the same."""
    # Matroska would record a delay that only some decoders skip, so it never sees that encoder.
    is_apart = kind.family == "matroska" and encoding.audible_delay_s
    home = av.open(io.BytesIO(), "w", kind.muxer) if is_apart else container
    encoder = home.add_stream(encoding.encoder, encoding.rate_hz, None, None, **encoding.settings)
    assert isinstance(encoder, av.AudioStream)
    if not is_apart:
        return encoder, encoder
    encoder.codec_context.open()
    stream = container.add_stream_from_template(encoder, None, **encoding.settings)
    stream.codec_context.extradata = encoder.codec_context.extradata
    return encoder, stream
