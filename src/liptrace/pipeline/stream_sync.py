"""The verdict on a stream's recent past, and the alarm that is raised from such verdicts."""

import math
from dataclasses import replace

from liptrace.pipeline.scanner import Scan
from liptrace.sync.matching import match_lips
from liptrace.sync.model import CONFIRMED_CONFIDENCE
from liptrace.sync.result import SyncResult

WINDOW_S = 12.0
# The verdicts in a row that raise the alarm for an offset that is not sure enough to act on, and
# for one whose interval reaches into the tolerance. Any other raises it at once.
UNCONFIRMED_VERDICTS, BORDERLINE_VERDICTS = 3, 12
# Lips must talk unheard for this long to raise it.
LEAST_MISMATCH_S = 6.0


def current_sync(scan: Scan, max_offset_s: float) -> SyncResult:
    """The verdict on a scan, or on its part since the last step, which is what holds now."""

    def verdict(part: Scan) -> SyncResult:
        return match_lips(part.lips, part.spectrogram, part.span_s, max_offset_s).sync

    result = verdict(scan)
    if len(result.segments) > 1:
        step_s = min(result.segments[-1].start_s, scan.frame_times[-1])
        if (since := verdict(scan.between(step_s, math.inf))).curve:
            return replace(since, notes=(f"the offset changed at {step_s:.1f} s",))
    return result


class Alarm:
    """Takes a verdict a second, and tells whether sync is within a tolerance.

    One noisy reading changes nothing, and while nothing can be measured the last state holds.
    """

    def __init__(self, early_ms: float, late_ms: float) -> None:
        self._limits_ms = -late_ms, early_ms
        self._outside_count = 0
        self.passed: bool | None = None

    def update(self, result: SyncResult) -> str | None:
        """Gives "out_of_tolerance" or "back_in_tolerance" when that has just happened."""
        before = self.passed
        if (passed := self._judge(result)) is not None:
            self.passed = passed
        if self.passed is False and before is not False:
            return "out_of_tolerance"
        return "back_in_tolerance" if self.passed and before is False else None

    def _judge(self, result: SyncResult) -> bool | None:
        if unheard_s(result) >= LEAST_MISMATCH_S:
            return False
        before, self._outside_count = self._outside_count, 0
        if result.offset_ms is None or len(result.segments) > 1:
            return None  # With two segments, the offset has stepped and the new one is unclear.
        lowest_ms, highest_ms = self._limits_ms
        excess_ms = max(result.offset_ms - highest_ms, lowest_ms - result.offset_ms)
        if excess_ms <= 0:
            return None if unheard_s(result) and self.passed is False else True
        self._outside_count = before + 1
        needed = 1 if result.confidence >= CONFIRMED_CONFIDENCE else UNCONFIRMED_VERDICTS
        if excess_ms <= result.half_interval_ms:
            needed = BORDERLINE_VERDICTS
        return False if self._outside_count >= needed else None


def unheard_s(result: SyncResult) -> float:
    """For how long lips have talked unheard since anyone was last heard."""
    heard_s = max((span.end_s for span in result.spans if span.is_matched), default=-math.inf)
    return sum(span.duration_s for span in result.mismatched if span.end_s > heard_s)
