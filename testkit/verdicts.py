"""Sync results that are made up rather than measured, to test what reads them."""

from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.sync.result import SyncResult
from liptrace.sync.spans import FaceOffset, Span


def made_up(*stretches, drift=0.0, half_ms=20.0, **fields):
    """Each stretch is (start_s, end_s, offset_ms); an offset of None does not match the lips."""
    spans = tuple(
        Span(start_s, end_s, "mismatched" if ms is None else "matched", 0, ms)
        for start_s, end_s, ms in stretches
    )
    segments = []
    for start_s, end_s, ms in stretches:
        if segments and ms in (None, segments[-1].offset_ms):
            segments[-1] = Segment(segments[-1].start_s, end_s, segments[-1].offset_ms)
        elif ms is not None:
            segments.append(Segment(start_s, end_s, ms))
    curve = OffsetCurve(tuple(segments), drift) if segments else None
    shown_s = spans[0].start_s, spans[-1].end_s
    face = FaceOffset(0, 0, [0, 0, 9, 9], shown_s, curve and curve.longest.offset_ms, half_ms)
    share = sum(span.duration_s for span in spans if span.is_matched) / (shown_s[1] - shown_s[0])
    usual = {"audio_track": 0, "frame_rate_hz": 25.0, "verified_share": share}
    if not curve:
        usual |= {"reason": "the speech is dubbed", "reason_code": "dubbed"}
    sure = {"half_interval_ms": half_ms, "confidence": 0.99, "least_confidence": 0.99}
    return SyncResult(curve=curve, spans=spans, faces=(face,), **(sure | usual | fields))
