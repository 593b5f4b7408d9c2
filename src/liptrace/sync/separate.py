"""A separate recording: the camera's sound finds its place, and the lips have the last word."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.core.threads import single_threaded
from liptrace.core.track import Track
from liptrace.features.mfcc import POWER_FLOOR, MelSpectrogram
from liptrace.features.resample import interpolate
from liptrace.sync.anchors import locate
from liptrace.sync.embedding import embed_onsets
from liptrace.sync.evidence import Evidence
from liptrace.sync.levels import Level, find_levels, stretch_hops
from liptrace.sync.matching import Match, match_lips, why_unmatchable
from liptrace.sync.model import LAG_MS, LEAST_CONFIDENCE, fitted_model
from liptrace.sync.result import SyncResult
from liptrace.sync.search import best_account
from liptrace.sync.signals import HOP_RATE_HZ
from liptrace.sync.verdict import clock_time, offset_in_words

LOCATED_WITHIN_LAGS = 5 * HOP_RATE_HZ
# The lips cannot tell an offset this small from none, so the sharper match of the sounds stands.
AGREEING_MS = 25
LEAST_UNCOVERED_S = 1.0


def match_separate(
    lips: Sequence[tuple[Track, Floats]],
    camera: MelSpectrogram | None,
    separate: MelSpectrogram,
    span_s: tuple[float, float],
    max_offset_s: float,
) -> Match:
    """Offsets are between the two files' clocks."""
    placed = match_sounds(camera, separate, span_s, anywhere=True)
    if placed is None or placed.curve is None:
        match = match_lips(lips, separate, span_s, max_offset_s, anywhere=True)
        return replace(match, sync=_as_separate(match.sync, separate, span_s))
    moved = _on_the_picture(separate, placed.curve, span_s, max_offset_s)
    match = match_lips(lips, moved, span_s, max_offset_s)
    return Match(_as_separate(_confirmed(placed, match.sync), separate, span_s), match.speakers)


def _as_separate(
    result: SyncResult, separate: MelSpectrogram, span_s: tuple[float, float]
) -> SyncResult:
    """With a note if the recorder started late or stopped early."""
    notes = result.notes
    if result.curve:
        offsets_s = result.curve.offset_ms_at(np.array(span_s)) / 1000
        start_s, end_s = (separate.times[[0, -1]] + offsets_s).clip(*span_s).tolist()
        if np.ptp(span_s) - (end_s - start_s) > LEAST_UNCOVERED_S:
            covered = f"{clock_time(start_s)} to {clock_time(end_s)}"
            notes += (f"the separate recording covers only {covered} of the picture",)
    return replace(result, notes=notes, is_separate=True)


def _confirmed(placed: SyncResult, by_lips: SyncResult) -> SyncResult:
    """The place that the camera's sound gave, corrected by what the lips read there."""
    if by_lips.reason_code == "out_of_range":
        return by_lips
    if by_lips.curve is None:
        note = f"the lips could not confirm it ({by_lips.reason})"
        return replace(placed, spans=by_lips.spans, faces=by_lips.faces, notes=(note,))
    assert placed.curve
    own_ms = by_lips.curve.longest.offset_ms
    if by_lips.kind == "constant" and abs(own_ms) <= AGREEING_MS:
        return _added(by_lips, placed.curve, -own_ms)
    note = f"the camera's own sound is {offset_in_words(own_ms)}, so the lips were followed"
    return replace(_added(by_lips, placed.curve, 0.0), notes=(note,))


@single_threaded()
def match_sounds(
    camera: MelSpectrogram | None,
    separate: MelSpectrogram,
    span_s: tuple[float, float],
    *,
    anywhere: bool,
) -> SyncResult | None:
    """The offset of a separate recording against the camera's own sound, if that is clear."""
    if camera is None or why_unmatchable(span_s, camera):
        return None
    # The camera's sound stands where a face would; its scores are log odds as they are.
    model = replace(fitted_model(), gain=1.0, bias=0.0, zero_spread_ms=0.0)
    sound = embed_onsets(separate, as_reference=False)
    evidence = Evidence([embed_onsets(camera, as_reference=True)], sound, model)
    account = best_account(evidence, locate(evidence) if anywhere else 0, LOCATED_WITHIN_LAGS)
    levels = find_levels(account, anywhere=anywhere)
    if levels[0].confidence < LEAST_CONFIDENCE:
        return None
    clear = [level for level in levels if level.confidence >= LEAST_CONFIDENCE]
    starts: list[tuple[float, Level]] = []
    for start, level in sorted(
        ((stretch_hops(account, s).start, one) for one in clear for s in one.stretches),
        key=lambda pair: pair[0],
    ):
        start_s = start / HOP_RATE_HZ if starts else span_s[0]
        if start_s < span_s[1] and (not starts or level is not starts[-1][1]):
            starts.append((start_s, level))
    segments = []
    for ends_s, (_, level) in zip(
        pairwise([*(s for s, _ in starts), span_s[1]]), starts, strict=True
    ):
        lag = account.lowest + level.column + account.slope * np.mean(ends_s) * HOP_RATE_HZ
        segments.append(Segment(*ends_s, round(float(lag) * LAG_MS, 1)))
    curve = OffsetCurve(tuple(segments), round(1000 * account.slope, 5))
    half_ms = max(levels[0].half_interval_ms(model), LAG_MS / 2)
    return SyncResult(
        None, curve, half_ms, levels[0].confidence, clear[-1].confidence, method="sound"
    )


def _on_the_picture(
    sound: MelSpectrogram, curve: OffsetCurve, span_s: tuple[float, float], margin_s: float
) -> MelSpectrogram:
    ends = np.add(span_s, (-margin_s - 1, margin_s + 1)) * FEATURE_RATE_HZ
    times = np.arange(*ends.astype(int)) / FEATURE_RATE_HZ
    rows = np.column_stack([sound.log_energy, sound.log_mel])
    moved = interpolate(sound.times, rows, curve.sound_times_s(times), np.inf)
    moved = np.nan_to_num(moved, nan=np.log(POWER_FLOOR)).astype(np.float32)
    return MelSpectrogram(times, moved[:, 1:], moved[:, 0])


def _added(result: SyncResult, curve: OffsetCurve, extra_ms: float) -> SyncResult:
    """The result, measured on sound that `curve` had moved, on that sound's own clock."""
    assert result.curve
    first = result.curve

    def total_ms(offset_ms: float | None, time_s: float) -> float | None:
        if offset_ms is None:
            return None
        return round(offset_ms + extra_ms + float(curve.offset_ms_at(np.array(time_s))), 1)

    edges_s = sorted({round(s.start_s, 3) for s in (*first.segments, *curve.segments[1:])})
    segments = []
    for start_s, end_s in pairwise([*edges_s, first.segments[-1].end_s]):
        middle_s = (start_s + end_s) / 2
        own_ms = float(first.offset_ms_at(np.array(middle_s)))
        segments.append(Segment(start_s, end_s, total_ms(own_ms, middle_s) or 0.0))
    total = OffsetCurve(tuple(segments), first.drift_ms_per_s + curve.drift_ms_per_s)
    return replace(
        result,
        curve=total,
        spans=tuple(
            replace(s, offset_ms=total_ms(s.offset_ms, s.start_s + s.duration_s / 2))
            for s in result.spans
        ),
        faces=tuple(
            replace(f, offset_ms=total_ms(f.offset_ms, sum(f.shown_s) / 2)) for f in result.faces
        ),
        scores=result.scores + np.array([total.longest.offset_ms - first.longest.offset_ms, 0]),
    )
