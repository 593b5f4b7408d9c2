"""The answer to "is it in sync?", as numbers and in words."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.offsets import OffsetCurve, Segment

# ITU-R BT.1359: where viewers begin to notice.
NOTICED_EARLY_MS = 45
NOTICED_LATE_MS = 125
MOST_LISTED_SEGMENTS = 8
CONFIRMED_CONFIDENCE = 0.95


def offset_in_words(offset_ms: float) -> str:
    return f"{_amount(abs(offset_ms))} {'early' if offset_ms > 0 else 'late'}"


def _amount(ms: float) -> str:
    return f"{ms:.0f} ms" if ms < 10_000 else f"{ms / 1000:.3f} s"


@dataclass(frozen=True, eq=False)
class SyncResult:
    """Positive offsets mean that the audio is early. `offset_ms` is the longest segment's.

    `interval_ms` is its 95% interval, and `confidence` the probability that it is right within
    60 ms. `parts_agree` says whether both halves of the evidence support it. `scores` is (k, 2),
    offset in ms and match score, for the longest segment. `local_offsets` is (k, 2), time in
    seconds and the offset in ms around it.
    """

    reason: str | None = None
    curve: OffsetCurve | None = None
    half_interval_ms: float = 0.0
    confidence: float = 0.0
    parts_agree: bool = False
    scores: Floats = field(default_factory=lambda: np.zeros((0, 2)), repr=False)
    local_offsets: Floats = field(default_factory=lambda: np.zeros((0, 2)), repr=False)
    method: str = "learned"
    path: str = ""
    audio_track: int | None = None
    frame_rate_hz: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Literal["measured", "undetermined"]:
        return "measured" if self.curve else "undetermined"

    @property
    def segments(self) -> tuple[Segment, ...]:
        return self.curve.segments if self.curve else ()

    @property
    def offset_ms(self) -> float | None:
        longest = max(self.segments, key=lambda s: s.end_s - s.start_s, default=None)
        return longest.offset_ms if longest else None

    @property
    def interval_ms(self) -> tuple[float, float] | None:
        if (offset_ms := self.offset_ms) is None:
            return None
        half_ms = self.half_interval_ms
        return round(offset_ms - half_ms, 1), round(offset_ms + half_ms, 1)

    @property
    def drift_ms_per_s(self) -> float | None:
        return self.curve.drift_ms_per_s if self.curve else None

    @property
    def kind(self) -> Literal["constant", "drift", "steps"] | None:
        if not self.curve:
            return None
        return "steps" if len(self.segments) > 1 else "drift" if self.drift_ms_per_s else "constant"

    @property
    def is_in_sync(self) -> bool:
        """Whether the offset is measured, constant, and cannot be told from zero."""
        return self.kind == "constant" and abs(self.offset_ms or 0) <= self.half_interval_ms

    @property
    def is_confirmed(self) -> bool:
        """Whether the offset is sure enough to act on."""
        return self.confidence >= CONFIRMED_CONFIDENCE and self.parts_agree

    def is_within(self, tolerance_ms: float) -> bool:
        """Whether the offset is measured, and nowhere larger than this."""
        return bool(self.curve and max(map(abs, self.curve.extremes_ms())) <= tolerance_ms)

    @property
    def is_noticeable(self) -> bool | None:
        if not self.curve:
            return None
        lowest_ms, highest_ms = self.curve.extremes_ms()
        return highest_ms > NOTICED_EARLY_MS or lowest_ms < -NOTICED_LATE_MS

    def verdict(self) -> str:
        """Such as: audio is 118 ms late (106 to 131)."""
        if self.curve is None or (offset_ms := self.offset_ms) is None:
            return f"undetermined: {self.reason}"
        drift = self.curve.drift_ms_per_s
        drifting = f"drifts {'earlier' if drift > 0 else 'later'} by {abs(drift):.3g} ms a second"
        if self.kind == "steps":
            parts = [
                f"{offset_in_words(s.offset_ms)} from {s.start_s:.1f} to {s.end_s:.1f} s"
                for s in self.segments[:MOST_LISTED_SEGMENTS]
            ]
            if unlisted := len(self.segments) - len(parts):
                parts.append(f"and {unlisted} more")
            return f"audio {drifting + ' and ' if drift else ''}jumps: {'; '.join(parts)}"
        if self.kind == "drift":
            ends_s = np.array([self.segments[0].start_s, self.segments[0].end_s])
            first, last = map(offset_in_words, self.curve.offset_ms_at(ends_s))
            return f"audio {drifting}: {first} at the start, {last} at the end"
        low_ms, high_ms = offset_ms - self.half_interval_ms, offset_ms + self.half_interval_ms
        if self.is_in_sync:
            return f"audio is in sync ({offset_in_words(low_ms)} to {offset_in_words(high_ms)})"
        near_ms, far_ms = sorted((abs(low_ms), abs(high_ms)))
        if far_ms >= 10_000:
            return f"audio is {offset_in_words(offset_ms)} (±{self.half_interval_ms:.0f} ms)"
        return f"audio is {offset_in_words(offset_ms)} ({near_ms:.0f} to {far_ms:.0f})"

    def advice(self) -> str | None:
        """What an editor should do, and whether viewers would notice."""
        if (offset_ms := self.offset_ms) is None or self.is_in_sync:
            return None
        noticed = f"viewers would {'' if self.is_noticeable else 'not '}notice"
        if self.kind != "constant":
            return f"no single shift fixes this, but `liptrace repair` can; {noticed}"
        frames = round(abs(offset_ms) / 1000 * (self.frame_rate_hz or 0))
        amount = _amount(abs(offset_ms))
        if frames:
            amount = f"{frames} frame{'s' * (frames > 1)}"
        return f"move the audio {amount} {'later' if offset_ms > 0 else 'earlier'}; {noticed}"

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "status": self.status,
            "reason": self.reason,
            "offset_ms": self.offset_ms,
            "interval_ms": self.interval_ms and list(self.interval_ms),
            "confidence": round(self.confidence, 4),
            "kind": self.kind,
            "drift_ms_per_s": self.drift_ms_per_s,
            "segments": [asdict(segment) for segment in self.segments],
            "verdict": self.verdict(),
            "advice": self.advice(),
            "noticeable": self.is_noticeable,
            "method": self.method,
            "audio_track": self.audio_track,
            "notes": list(self.notes),
        }
