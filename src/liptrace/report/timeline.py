"""The timeline as a page shows it: bars for the spans, and the ones that are wrong."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple, TypeAlias

from liptrace.sync.result import SyncResult
from liptrace.sync.spans import Span
from liptrace.sync.verdict import clock_time, offset_in_words

# How early and how late the sound may be, in milliseconds. None allows only what may be zero.
Sides: TypeAlias = tuple[float, float] | None
# Names a time on the file's clock.
Label: TypeAlias = Callable[[float], str]

MEANINGS = {
    "mismatched": "the lips talk, but the sound is another's or is missing",
    "unverified": "speech, but no face good enough to tell",
    "quiet": "no speech",
    "shown": "on screen",
}
# Unchecked speech over a face casts doubt from these lengths on: if that face is never matched, and
# if it is. Even a good match has brief gaps.
SHORTEST_SHOT_S, SHORTEST_LAPSE_S = 1.0, 3.0
MOST_TICKS = 6
TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200)


class Bar(NamedTuple):
    """`kind` is a span's state, "off" for a matched one that is out of sync, or "shown"."""

    left_percent: float
    width_percent: float
    kind: str
    title: str


def fine_time(time_s: float) -> str:
    """Such as 1:12, or 1:12.4."""
    seconds, tenths = divmod(round(10 * time_s), 10)
    return clock_time(seconds) + f".{tenths}" * bool(tenths)


def error_ms(span: Span, sync: SyncResult, sides_ms: Sides = None) -> float:
    """A span's offset. Unless limits are set, a recorder's is counted from where it is lined up."""
    is_relative = sync.is_separate and sides_ms is None
    return (span.offset_ms or 0) - (sync.offset_ms or 0) * is_relative


def is_off(span: Span, sync: SyncResult, sides_ms: Sides = None) -> bool:
    """Whether any part of a matched span is outside the limits."""
    if span.offset_ms is None or span.face is None:
        return False
    early_ms, late_ms = sides_ms or (sync.faces[span.face].half_interval_ms,) * 2
    drifted_ms = abs(sync.drift_ms_per_s or 0) * span.duration_s / 2
    return not drifted_ms - late_ms <= error_ms(span, sync, sides_ms) <= early_ms - drifted_ms


def meaning(span: Span, sync: SyncResult, sides_ms: Sides = None) -> str:
    if not span.is_matched:
        return MEANINGS[span.state]
    if not (sides_ms or is_off(span, sync)):
        return "in sync"
    offset_ms = error_ms(span, sync, sides_ms)
    if drifted_ms := (sync.drift_ms_per_s or 0) * span.duration_s / 2:
        first, last = (offset_in_words(offset_ms + side * drifted_ms) for side in (-1, 1))
        return f"audio goes from {first} to {last}"
    return f"audio is {offset_in_words(offset_ms)}"


def describe(span: Span, sync: SyncResult, sides_ms: Sides = None, label: Label = fine_time) -> str:
    return f"{label(span.start_s)} to {label(span.end_s)}: {meaning(span, sync, sides_ms)}"


def strip_bars(
    sync: SyncResult,
    span_s: tuple[float, float],
    sides_ms: Sides = None,
    label: Label = fine_time,
    spans: Iterable[Span] | None = None,
) -> list[Bar]:
    """Bars for all the spans, or for some. Where they overlap, the worse is drawn on top."""
    bars = [
        bar(
            span.start_s,
            span.end_s,
            span_s,
            "off" if is_off(span, sync, sides_ms) else span.state,
            describe(span, sync, sides_ms, label),
        )
        for span in (sync.spans if spans is None else spans)
    ]
    return sorted(bars, key=lambda one: (one.kind == "mismatched", one.kind == "off"))


def bar(start_s: float, end_s: float, span_s: tuple[float, float], kind: str, title: str) -> Bar:
    scale = 100 / max(span_s[1] - span_s[0], 1e-3)
    left, width = (start_s - span_s[0]) * scale, (end_s - start_s) * scale
    return Bar(round(left, 3), round(width, 3), kind, title)


def ticks(span_s: tuple[float, float], label: Label = fine_time) -> list[Bar]:
    """Labels at round times. The last leaves room for its text."""
    length_s = 0.9 * (span_s[1] - span_s[0])
    step_s = next((s for s in TICK_STEPS_S if length_s / s < MOST_TICKS), TICK_STEPS_S[-1])
    times_s = (span_s[0] + time_s for time_s in range(0, int(length_s) + 1, step_s))
    return [bar(time_s, time_s, span_s, "tick", label(time_s)) for time_s in times_s]


def bad_spans(sync: SyncResult, sides_ms: Sides = None) -> list[Span]:
    """In order of time. An offset that the whole recording shares is no bad span."""
    varies = sync.kind != "constant"
    return [
        s for s in sync.spans if s.state == "mismatched" or (varies and is_off(s, sync, sides_ms))
    ]


def unverified_shot(sync: SyncResult) -> Span | None:
    """The longest stretch of unverified speech over a face, with its id, unless all are brief."""
    shots = []
    for span, face in product((s for s in sync.spans if s.state == "unverified"), sync.faces):
        start_s, end_s = max(span.start_s, face.shown_s[0]), min(span.end_s, face.shown_s[1])
        if end_s - start_s >= (SHORTEST_SHOT_S if face.offset_ms is None else SHORTEST_LAPSE_S):
            shots.append(Span(start_s, end_s, "unverified", face.id))
    return max(shots, key=lambda span: span.duration_s, default=None)


def longest(spans: Iterable[Span], most: int) -> list[Span]:
    """The longest few, in order of time."""
    return sorted(sorted(spans, key=lambda s: -s.duration_s)[:most], key=lambda s: s.start_s)
