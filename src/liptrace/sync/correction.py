"""Whether a measured offset may be acted on, and whether acting on it worked."""

from liptrace.sync.model import LAG_MS, RESOLUTION_LAGS
from liptrace.sync.result import SyncResult
from liptrace.sync.verdict import clock_time, conflicting_overlap_s

# What a corrected copy may still read: as a whole, and for any one face or stretch.
MOST_LEFT_MS = 30.0
MOST_LEFT_ANYWHERE_MS = RESOLUTION_LAGS * LAG_MS
MOST_LOST_SHARE = 0.25


def why_not_correctable(result: SyncResult, *, is_separate: bool) -> str | None:
    if result.curve is None:
        return result.reason
    if (time_s := conflicting_overlap_s(result.spans)) is not None:
        return (
            f"voices that overlap at {clock_time(time_s)} need different shifts: {result.verdict()}"
        )
    if not (result.needs_shift or is_separate):
        return f"no shift can fix it ({result.verdict()})"
    if not result.is_confirmed:
        remedy = f"; --offset {result.offset_ms:.0f} applies it" * (result.kind == "constant")
        return f"{result.verdict()}, but that is only {result.least_confidence:.0%} sure{remedy}"
    return None


def is_corrected(before: SyncResult, after: SyncResult) -> bool:
    """Whether every face now reads in sync, and those that matched before still do."""
    if after.offset_ms is None or abs(after.offset_ms) > MOST_LEFT_MS:
        return False
    lost_share = (before.verified_share or 0) - (after.verified_share or 0)
    return (
        max(map(abs, after.offsets_ms)) <= MOST_LEFT_ANYWHERE_MS and lost_share <= MOST_LOST_SHARE
    )
