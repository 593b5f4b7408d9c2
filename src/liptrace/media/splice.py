"""Moves streaming sound along an offset curve: arrays in, arrays out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from typing import TypeAlias

import av
import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import UsageError
from liptrace.core.offsets import OffsetCurve
from liptrace.media.placement import silence
from liptrace.media.samples import as_audio_frame, as_floats

# Pairs of a first sample's index and (channels, n) samples, each starting where the last ended.
Blocks: TypeAlias = Iterable[tuple[int, Floats]]

FADE_S = 0.005
ENDLESS = 2**62
MOST_DRIFT_MS_PER_S = 500
# FFmpeg's resampler takes a ratio of whole numbers, up to about a million.
LARGEST_DENOMINATOR = 500_000
RESAMPLER_OPTIONS = {"filter_size": "64"}


@dataclass(frozen=True)
class SampleSpan:
    """Output samples `start` to `stop` are the source's from `start + lead` on."""

    start: int
    stop: int
    lead: int
    follows_step: bool


def speed_of(curve: OffsetCurve) -> Fraction:
    """Seconds of old sound in each second of new."""
    if not abs(curve.drift_ms_per_s) <= MOST_DRIFT_MS_PER_S:
        raise UsageError(f"a drift beyond {MOST_DRIFT_MS_PER_S} ms a second cannot be corrected")
    return Fraction(1 - curve.drift_ms_per_s / 1000).limit_denominator(LARGEST_DENOMINATOR)


def plan_spans(curve: OffsetCurve, rate_hz: int, start: int, stop: int) -> list[SampleSpan]:
    """Spans over the source once it runs at the curve's speed.

    Where a step would play sound a second time, there is a gap between the spans instead.
    """
    speed = float(speed_of(curve))
    edges = [start, *(round(segment.start_s * rate_hz) for segment in curve.segments[1:]), stop]
    spans: list[SampleSpan] = []
    for segment, first, last in zip(curve.segments, edges, edges[1:], strict=False):
        middle_s = (segment.start_s + segment.end_s) / 2
        lead = round(((middle_s - segment.offset_ms / 1000) / speed - middle_s) * rate_hz)
        first, last = max(first, start), min(last, stop)
        if spans:
            first = max(first, spans[-1].stop + spans[-1].lead - lead)
        if spans and (spans[-1].stop, spans[-1].lead) == (first, lead):
            spans[-1] = replace(spans[-1], stop=last)
        elif first < last:
            spans.append(SampleSpan(first, last, lead, follows_step=bool(spans)))
    return spans


def _at_speed(blocks: Blocks, speed: Fraction) -> Blocks:
    scale = LARGEST_DENOMINATOR // speed.denominator
    resampler = av.AudioResampler(
        rate=speed.denominator * scale, options=RESAMPLER_OPTIONS, threads=1
    )
    position = None
    for first_sample, block in chain(blocks, [(0, None)]):
        position = round(first_sample / speed) if position is None else position
        old = None
        if block is not None:
            old = as_audio_frame(block, f"{len(block)} channels", speed.numerator * scale)
        for new in resampler.resample(old):
            yield position, as_floats(new)
            position += new.samples


class _BlockReader:
    """Reads blocks forward only."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = iter(blocks)
        self._current = next(self._blocks, None)

    def between(self, start: int, stop: int) -> Blocks:
        while self._current:
            first, block = self._current
            part = block[:, max(start - first, 0) : max(stop - first, 0)]
            if part.size:
                yield max(start, first), part
            if first + block.shape[1] > stop:
                return
            self._current = next(self._blocks, None)


def _faded(block: Floats, first: int, span: SampleSpan, fades_out: bool, fade: int) -> Floats:
    rise = span.start if span.follows_step else -ENDLESS
    fall = span.stop if fades_out else ENDLESS
    if first - rise >= fade and fall - first - block.shape[1] >= fade:
        return block
    centres = first + np.arange(block.shape[1]) + 0.5
    ramp = np.minimum(centres - rise, fall - centres).clip(0, fade) / fade
    return block * np.sin(np.pi / 2 * ramp) ** 2


def splice(
    blocks: Blocks,
    curve: OffsetCurve,
    *,
    rate_hz: int,
    channels: int,
    start: int,
    pad_to: int,
    cut_at: int = ENDLESS,
) -> Iterator[Floats]:
    """The new sound from sample `start` on. Without drift, samples keep their exact values."""
    speed = speed_of(curve)
    source = _BlockReader(blocks if speed == 1 else _at_speed(blocks, speed))
    spans = plan_spans(curve, rate_hz, start, cut_at)
    position = start
    for span in spans:
        for source_first, block in source.between(span.start + span.lead, span.stop + span.lead):
            first = source_first - span.lead
            yield from silence(channels, first - position, rate_hz)
            yield _faded(block, first, span, span is not spans[-1], round(FADE_S * rate_hz))
            position = first + block.shape[1]
    yield from silence(channels, pad_to - position, rate_hz)
