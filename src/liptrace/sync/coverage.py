"""Fills the time between the faces' spans with unverified and quiet ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from liptrace.core.arrays import Array, runs_of
from liptrace.core.offsets import OffsetCurve
from liptrace.sync.evidence import values_at
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries, bridged
from liptrace.sync.spans import LONGEST_PAUSE_S, Span

# A gap between spans that is no longer than this goes to its neighbour.
SHORTEST_GAP_S = 0.5


def covering(
    spans: Sequence[Span],
    speech: HopSeries | None,
    curve: OffsetCurve | None,
    span_s: tuple[float, float],
    drowned_s: Iterable[tuple[float, float]] = (),
) -> tuple[tuple[Span, ...], float | None]:
    """The faces' spans with the rest of the picture filled in, and the share of speech matched.

    Between each pair of times in `drowned_s`, lips talk in a noise, and that counts as speech.
    """
    times = np.arange(span_s[0], max(span_s[1], span_s[0] + 1e-3), 1 / HOP_RATE_HZ)
    heard_s = curve.sound_times_s(times) if curve else times
    is_speech = (
        values_at(speech, heard_s * HOP_RATE_HZ) > 0.5 if speech else np.zeros(len(times), bool)
    )
    for ends_s in drowned_s:
        is_speech[slice(*np.searchsorted(times, ends_s))] = True
    filled: list[Span] = []
    reached_s, latest = span_s[0], None
    for span in [
        *sorted(spans, key=lambda span: span.start_s),
        Span(span_s[1], span_s[1], "quiet"),
    ]:
        if span.start_s - reached_s > SHORTEST_GAP_S or not spans:
            gap = slice(*np.searchsorted(times, [reached_s, span.start_s]))
            filled += _gap_spans(is_speech[gap], reached_s, span.start_s)
        elif latest is None:
            span = replace(span, start_s=reached_s)
        elif span.start_s > reached_s:
            filled[latest] = replace(filled[latest], end_s=span.start_s)
        if span.face is not None:
            if span.end_s >= reached_s:
                reached_s, latest = span.end_s, len(filled)
            filled.append(span)
    is_matched = np.zeros(len(times), bool)
    for span in filled:
        is_matched[slice(*np.searchsorted(times, [span.start_s, span.end_s]))] |= span.is_matched
    rounded = (replace(s, start_s=round(s.start_s, 3), end_s=round(s.end_s, 3)) for s in filled)
    return tuple(rounded), float(is_matched[is_speech].mean()) if is_speech.any() else None


def _gap_spans(is_speech: Array, start_s: float, end_s: float) -> list[Span]:
    shortest = SHORTEST_GAP_S * HOP_RATE_HZ
    # The padding lets a short silence at either end join the speech beside it.
    is_talk = bridged(is_speech, LONGEST_PAUSE_S * HOP_RATE_HZ)
    for start, stop in runs_of(is_talk):
        is_talk[start:stop] = is_speech[start:stop].sum() > shortest / 2
    if is_talk.any():
        is_talk = bridged(np.pad(is_talk, 1, constant_values=True), shortest)[1:-1]
    changes = (np.flatnonzero(np.diff(is_talk)) + 1).tolist()
    edges_s = [start_s, *(start_s + change / HOP_RATE_HZ for change in changes), end_s]
    return [
        Span(*ends_s, "unverified" if is_talk[first:][:1].any() else "quiet")
        for first, ends_s in zip([0, *changes], pairwise(edges_s), strict=True)
    ]
