"""The rows of a corpus's table, and the verdict on each. Verdicts need nothing but the rows."""

from collections import Counter
from typing import Any, TypeAlias

from liptrace.corpus.settings import LONGEST_GAP_S, Filters

# An absent or None value is unknown. Besides the columns, a clip may have a `fault`, which rules it
# out, and a `flaw`, which rules it out unless filtering is off. An input's row lists as
# `gaps` the stretches that no clip covers.
Row: TypeAlias = dict[str, Any]

COLUMNS: dict[str, type] = {
    **dict.fromkeys(("level", "input", "clip", "status", "reason", "detail", "split"), str),
    **dict.fromkeys(("start_s", "duration_s", "kept_s"), float),
    **dict.fromkeys(("frames", "samples"), int),
    **dict.fromkeys(("offset_ms", "offset_low_ms", "offset_high_ms", "shift_ms"), float),
    **dict.fromkeys(("confidence", "face_px", "yaw_deg", "pitch_deg", "roll_deg"), float),
    **dict.fromkeys(("sharpness", "speech_share", "speaker_share", "overlap_share"), float),
    **dict.fromkeys(("gap_s", "padded_s"), float),
    "shot_changes": int,
    **dict.fromkeys(("video", "text"), str),
    "person": int,
    **dict.fromkeys(("score", "mismatched_s", "others_s"), float),
}
MOST_PADDED_S = 0.5
MOST_OTHERS_S = 0.5
NO_FACE = "no face"
MISMATCHED = "sound mismatched"
OUT_OF_RANGE = "offset too large"
KEPT = "kept"


def why_rejected(clip: Row, filters: Filters | None) -> str | None:
    """The first reason that applies, causes before their effects."""
    if clip.get("fault") or filters is None:
        return clip.get("fault")

    def is_below(column: str, least: float) -> bool:
        return clip.get(column) is not None and clip[column] < least

    def is_beyond(column: str, most: float) -> bool:
        return abs(clip.get(column) or 0) > most

    tests = {
        "face lost": is_beyond("gap_s", LONGEST_GAP_S),
        "shot change": is_beyond("shot_changes", 0),
        "too short": is_below("duration_s", filters.min_duration_s),
        "sound missing": is_beyond("padded_s", MOST_PADDED_S),
        "little speech": is_below("speech_share", filters.min_speech_share),
        "small face": is_below("face_px", filters.min_face_px),
        "head turned": is_beyond("yaw_deg", filters.max_yaw_deg),
        "head tilted": is_beyond("pitch_deg", filters.max_pitch_deg),
        "blurred": is_below("sharpness", filters.min_sharpness),
        MISMATCHED: is_beyond("mismatched_s", 0),
        "sync unclear": (clip.get("confidence") or 0) < filters.min_confidence,
        "not the speaker": is_below("speaker_share", filters.min_speaker_share)
        or (filters.min_speaker_share > 0 and is_beyond("others_s", MOST_OTHERS_S)),
        "others speak": is_beyond("overlap_share", filters.max_overlap_share),
        "low score": max(clip.get("score") or 0, 0) < filters.min_score,
    }
    return clip.get("flaw") or next((reason for reason, fails in tests.items() if fails), None)


def judged(rows: list[Row], filters: Filters | None) -> list[Row]:
    """An input's row and then its clips', with their verdicts. One with no clips keeps its own."""
    whole, *clips = rows
    if not clips:
        return rows
    reasons = [why_rejected(clip, filters) for clip in clips]
    clips = [clip | _verdict(reason) for clip, reason in zip(clips, reasons, strict=True)]
    kept_s = round(sum(clip["duration_s"] for clip in clips if not clip["reason"]), 3)
    reason = Counter(reasons).most_common(1)[0][0] if all(reasons) else None
    return [whole | _verdict(reason) | {"kept_s": kept_s}, *clips]


def _verdict(reason: str | None) -> Row:
    return {"status": "rejected" if reason else KEPT, "reason": reason}


def failed(reason: str, detail: str) -> list[Row]:
    """The rows of an input that could not be processed."""
    return [{"status": "error", "reason": reason, "detail": detail}]


def duplicate(original: str) -> list[Row]:
    """The rows of an input that is a copy of another."""
    return [
        _verdict("duplicate")
        | {"detail": f"is identical to {original}", "original": original, "kept_s": 0.0}
    ]


def kept_clips(rows: list[Row]) -> set[str]:
    return {clip["clip"] for clip in rows[1:] if clip["status"] == KEPT}
