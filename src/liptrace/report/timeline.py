"""The timeline as a page shows it: bars for the spans, and the ones that are wrong."""

from collections.abc import Iterable
from typing import NamedTuple

from liptrace.sync.result import SyncResult
from liptrace.sync.spans import Span
from liptrace.sync.verdict import clock_time, offset_in_words

MEANINGS = {
    "mismatched": "the lips talk, but the sound is another's or is missing",
    "unverified": "speech, but no face good enough to tell",
    "quiet": "no speech",
    "shown": "on screen",
}


class Bar(NamedTuple):
    """`kind` is a span's state, "off" for a matched one that is out of sync, or "shown"."""

    left_percent: float
    width_percent: float
    kind: str
    title: str


def is_off(span: Span, sync: SyncResult) -> bool:
    """Whether a matched span's offset can be told from zero."""
    if span.offset_ms is None or span.face is None:
        return False
    drifted_ms = abs(sync.drift_ms_per_s or 0) * span.duration_s / 2
    return abs(span.offset_ms) + drifted_ms > sync.faces[span.face].half_interval_ms


def describe(span: Span, sync: SyncResult) -> str:
    meaning = MEANINGS.get(span.state, "in sync")
    if is_off(span, sync):
        meaning = f"audio is {offset_in_words(span.offset_ms or 0)}"
    return f"{clock_time(span.start_s)} to {clock_time(span.end_s)}: {meaning}"


def bars(spans: Iterable[Span], sync: SyncResult, span_s: tuple[float, float]) -> list[Bar]:
    return [
        bar(s.start_s, s.end_s, span_s, "off" if is_off(s, sync) else s.state, describe(s, sync))
        for s in spans
    ]


def bar(start_s: float, end_s: float, span_s: tuple[float, float], kind: str, title: str) -> Bar:
    scale = 100 / max(span_s[1] - span_s[0], 1e-3)
    left, width = (start_s - span_s[0]) * scale, (end_s - start_s) * scale
    return Bar(round(left, 3), round(width, 3), kind, title)


def bad_spans(sync: SyncResult, most: int) -> list[Span]:
    """The longest, in order of time. An offset that the whole recording shares is no bad span."""
    differ = sync.kind == "steps"
    bad = [s for s in sync.spans if s.state == "mismatched" or (differ and is_off(s, sync))]
    return sorted(sorted(bad, key=lambda span: -span.duration_s)[:most], key=lambda s: s.start_s)
