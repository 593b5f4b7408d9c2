"""A sync result in words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from liptrace.core.offsets import OffsetCurve
from liptrace.core.text import count, listed
from liptrace.sync.spans import FaceOffset, Span

if TYPE_CHECKING:
    from liptrace.sync.result import SyncResult

MOST_LISTED = 8
# Mismatched spans this close together are named as one.
LONGEST_JOINED_GAP_S = 1.0
UNMATCHED = "listen to the part that does not match, since repair cannot fix it"


def offset_in_words(offset_ms: float) -> str:
    return f"{_amount(abs(offset_ms))} {'early' if offset_ms > 0 else 'late'}"


def _state(offset_ms: float, half_interval_ms: float) -> str:
    return "in sync" if abs(offset_ms) <= half_interval_ms else offset_in_words(offset_ms)


def _amount(ms: float) -> str:
    return f"{ms:.0f} ms" if ms < 10_000 else f"{ms / 1000:.3f} s"


def clock_time(time_s: float) -> str:
    """Such as 1:12, or 1:02:03."""
    minutes, seconds = divmod(round(time_s), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        if minutes >= 60
        else f"{minutes}:{seconds:02}"
    )


def verdict_on(result: "SyncResult") -> str:
    curve = result.curve
    parts = verdict_parts(result, curve) if curve else [f"undetermined: {result.reason}"]
    return "; ".join(filter(None, [*parts, mismatch_in_words(result)]))


def mismatch_in_words(result: "SyncResult") -> str | None:
    stretches = [f"{clock_time(a)} to {clock_time(b)}" for a, b in _joined(result.mismatched)]
    verb = "does" if len(stretches) == 1 else "do"
    return f"{listed(stretches, MOST_LISTED)} {verb} not match the lips" if stretches else None


def verdict_parts(result: "SyncResult", curve: OffsetCurve) -> list[str]:
    """What is said of the offset, the chief part first."""
    checked = _checked(result.verified_share)
    if checked.startswith("all") and result.mismatched:
        checked += " that is heard"
    if result.is_separate:
        parts = _recorder(result, curve)
        parts += [f"the lips confirm it in {checked}"] * bool(result.verified_share)
    elif result.kind == "constant" and result.verified_share == 0:
        parts = [_constant(result, curve), "no stretch of the speech is matched clearly"]
    elif result.kind == "constant":
        parts = [_constant(result, curve) + (checked and f" in {checked}")]
    else:
        parts = [_by_person(result) or _by_time(curve, result.half_interval_ms)]
        parts += [f"{checked} was checked"] * bool(checked)
    if result.copy_delay_ms:
        parts.append(f"a copy of the sound follows {result.copy_delay_ms:.0f} ms later")
    if result.is_fallback_track:
        parts.append(f"this is audio track {result.audio_track}, not the default one")
    if result.method == "sound":
        parts.append("aligned to the camera's sound only, since no lips could be read")
    return parts


def advice_on(result: "SyncResult") -> str | None:
    if (offset_ms := result.offset_ms) is None or not result.needs_shift:
        return UNMATCHED if result.mismatched and result.curve else None
    frames = round(abs(offset_ms) / 1000 * (result.frame_rate_hz or 0))
    amount = count(frames, "frame") if frames else _amount(abs(offset_ms))
    if result.kind != "constant" and conflicting_overlap_s(result.spans):
        fix = "voices that overlap need different shifts, so fix them before mixing"
    elif result.kind != "constant":
        fix = "no single shift fixes this, but `liptrace repair` or `sync --timeline` can"
    elif result.is_separate:
        fix = f"place its start {amount} {'after' if offset_ms > 0 else 'before'} the picture's"
    else:
        fix = f"move the audio {amount} {'later' if offset_ms > 0 else 'earlier'}"
    if result.is_separate:
        return fix
    if result.mismatched:
        return f"{fix}; {UNMATCHED}"
    return f"{fix}; viewers would {'' if result.is_noticeable else 'not '}notice"


def conflicting_overlap_s(spans: Sequence[Span]) -> float | None:
    """The first time from which two people at different offsets are heard for about a second."""
    running: list[Span] = []
    for span in (span for span in spans if span.is_matched):
        running = [one for one in running if one.end_s > span.start_s + 0.5]
        for one in running:
            # They may overlap as they are heard, or as they would be once corrected.
            apart_s = ((span.offset_ms or 0) - (one.offset_ms or 0)) / 1000
            overlap_s = min(one.end_s, span.end_s) - span.start_s + max(apart_s, 0)
            if abs(apart_s) >= 0.05 and overlap_s >= 0.9:
                return max(span.start_s, 1e-3)
        running.append(span)
    return None


def _checked(share: float | None) -> str:
    if share is None:
        return ""
    return "all of the speech" if share >= 0.995 else f"{min(share, 0.99):.0%} of the speech"


def _constant(result: "SyncResult", curve: OffsetCurve) -> str:
    offset_ms, half_ms = curve.longest.offset_ms, result.half_interval_ms
    low_ms, high_ms = offset_ms - half_ms, offset_ms + half_ms
    if not result.needs_shift:
        return f"audio is in sync ({offset_in_words(low_ms)} to {offset_in_words(high_ms)})"
    near_ms, far_ms = sorted((abs(low_ms), abs(high_ms)))
    interval = f"±{half_ms:.0f} ms" if far_ms >= 10_000 else f"{near_ms:.0f} to {far_ms:.0f}"
    return f"audio is {offset_in_words(offset_ms)} ({interval})"


def _recorder(result: "SyncResult", curve: OffsetCurve) -> list[str]:
    """When a separate recording started, and how it parts from the picture after that."""
    drift, segments = curve.drift_ms_per_s, curve.segments
    start_ms, half_ms = float(curve.offset_ms_at(np.array(0.0))), result.half_interval_ms
    gap = f"{abs(start_ms) / 1000:.3f} s {'later' if start_ms > 0 else 'earlier'} than"
    when = gap if abs(start_ms) > half_ms else "with"
    parts = [f"the recorder started {when} the camera (±{half_ms:.0f} ms)"]
    if drift:
        parts.append(f"it {'loses' if drift > 0 else 'gains'} {abs(drift):.3g} ms a second")
    jumps = []
    for before, after in pairwise(segments):
        step_ms = after.offset_ms - before.offset_ms - drift * (after.middle_s - before.middle_s)
        way = "earlier" if step_ms > 0 else "later"
        jumps.append(f"{_amount(abs(step_ms))} {way} at {clock_time(after.start_s)}")
    return parts + [f"its sound jumps {listed(jumps, MOST_LISTED)}"] * bool(jumps)


def _by_time(curve: OffsetCurve, half_ms: float) -> str:
    drift, segments = curve.drift_ms_per_s, curve.segments
    drifting = f"drifts {'earlier' if drift > 0 else 'later'} by {abs(drift):.3g} ms a second"
    if len(segments) == 1:
        ends_s = np.array([segments[0].start_s, segments[0].end_s])
        first, last = map(offset_in_words, curve.offset_ms_at(ends_s))
        return f"audio {drifting}: {first} at the start, {last} at the end"
    parts = [
        f"{_state(s.offset_ms, half_ms)} from {clock_time(s.start_s)} to {clock_time(s.end_s)}"
        for s in segments
    ]
    return f"audio {drifting + ' and ' if drift else ''}jumps: {listed(parts, MOST_LISTED)}"


def _by_person(result: "SyncResult") -> str | None:
    """Where people on screen together each keep one offset, it is theirs rather than the time's."""
    offsets: dict[int, set[float | None]] = {}
    for span in result.spans:
        if span.is_matched and span.face is not None:
            offsets.setdefault(result.faces[span.face].person, set()).add(span.offset_ms)
    speakers = {f.person: f for f in reversed(result.faces) if f.offset_ms is not None}
    places = {person: _place(face, result.faces) for person, face in sorted(speakers.items())}
    is_by_person = all(len(own) == 1 for own in offsets.values()) and None not in places.values()
    if None not in places.values() and len(set(places.values())) < len(places):
        places = {person: "at x={}, y={}".format(*face.box) for person, face in speakers.items()}
    if not is_by_person and (len(result.segments) > 1 or result.drift_ms_per_s):
        return None
    parts = [
        f"{f'the person {places[person]}' if places[person] else f'face {face.id}'} is "
        + _state(face.offset_ms or 0, face.half_interval_ms)
        for person, face in sorted(speakers.items(), key=lambda item: item[1].box)
    ]
    return listed(parts, MOST_LISTED, "; ")


def _place(face: FaceOffset, faces: Sequence[FaceOffset]) -> str | None:
    """Where a face is among those on screen with it; None if it is alone."""
    start_s, end_s = face.shown_s
    boxes = np.array([f.box for f in faces if f.shown_s[0] <= end_s and f.shown_s[1] >= start_s])
    centres, own = boxes[:, :2] + boxes[:, 2:], np.add(face.box[:2], face.box[2:])
    extent = np.ptp(centres, axis=0)
    thirds = (3 * (own - centres.min(axis=0)) / (extent + 1)).astype(int)
    is_spread = extent / 2 > np.subtract(face.box[2:], face.box[:2])
    if not is_spread.any():
        return None
    across = ("left", "", "right")[thirds[0]] * int(is_spread[0])
    if down := ("top", "", "bottom")[thirds[1]] * int(is_spread[1]):
        return f"at the {down} {across}".strip()
    return f"on the {across}" if across else "in the middle"


def _joined(spans: Sequence[Span]) -> list[tuple[float, float]]:
    joined: list[tuple[float, float]] = []
    for span in spans:
        if joined and span.start_s - joined[-1][1] <= LONGEST_JOINED_GAP_S:
            joined[-1] = joined[-1][0], max(joined[-1][1], span.end_s)
        else:
            joined.append((span.start_s, span.end_s))
    return joined
