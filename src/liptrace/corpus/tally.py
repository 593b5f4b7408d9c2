"""What a corpus's summary needs of its rows, gathered as they pass."""

import heapq
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from liptrace.core.text import printable
from liptrace.corpus.rows import KEPT, Row

MEASURES = {
    "duration_s": "Length, s",
    "offset_ms": "Audio early by, ms",
    "confidence": "Confidence in the offset",
    "score": "Lip-sync score",
    "face_px": "Face width, pixels",
    "yaw_deg": "Yaw, degrees",
    "pitch_deg": "Pitch, degrees",
    "sharpness": "Sharpness",
    "speech_share": "Share of speech",
    "speaker_share": "This face's share of it",
}
MOST_SAMPLES = 16
MOST_LISTED_INPUTS = 50


class Tally:
    """`values` are by measure and status. Samples are a draw that is the same in every run."""

    def __init__(self) -> None:
        self.inputs: Counter[str] = Counter()
        self.input_reasons: Counter[str] = Counter()
        self.clips: Counter[str] = Counter()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.dropped_s: defaultdict[str, float] = defaultdict(float)
        self.input_s = 0.0
        self.shifted_count = 0
        self.values: defaultdict[tuple[str, str], array[float]] = defaultdict(lambda: array("f"))
        self.unused_inputs: list[Row] = []
        self.errors: list[Row] = []
        self._draws: defaultdict[str, list[tuple[int, str, str, Row]]] = defaultdict(list)

    def add(self, name: str, whole: Row, clips: list[Row], gaps: list[Row]) -> None:
        """Counts one input."""
        self._add_input(whole)
        for clip in clips:
            self._add_clip(name, clip)
        # Two faces' clips can overlap. Each second counts once: as kept, or by its first reason.
        parts = sorted([*clips, *gaps] or [whole], key=lambda row: row["status"] != KEPT)
        start_s, covered_s, spans_s = whole.get("start_s", 0), 0.0, []
        end_s = start_s + whole.get("duration_s", 0)
        for reason in dict.fromkeys(row["reason"] for row in parts):
            rows = [row for row in parts if row["reason"] == reason]
            spans_s += [(row.get("start_s", 0), row.get("duration_s", 0)) for row in rows]
            before_s, covered_s = covered_s, _covered_s(spans_s, start_s, end_s)
            if reason and covered_s > before_s:
                self.dropped_s[reason] += covered_s - before_s

    def _add_input(self, row: Row) -> None:
        self.inputs[row["status"]] += 1
        self.input_s += row.get("duration_s", 0)
        if row["status"] != KEPT:
            self.input_reasons[row["reason"]] += 1
            listed = self.errors if row["status"] == "error" else self.unused_inputs
            if len(listed) < MOST_LISTED_INPUTS:
                listed.append(row)

    def _add_clip(self, name: str, row: Row) -> None:
        verdict = row["reason"] or KEPT
        self.clips[verdict] += 1
        self.seconds[verdict] += row["duration_s"]
        self.shifted_count += verdict == KEPT and bool(row["shift_ms"])
        for measure in MEASURES:
            if (value := row.get(measure)) is not None:
                self.values[measure, row["status"]].append(value)
        if not row.get("fault"):
            draws = self._draws[verdict]
            push = heapq.heappush if len(draws) < MOST_SAMPLES else heapq.heappushpop
            push(draws, (zlib.crc32(row["clip"].encode()), row["clip"], name, row))

    def samples(self, verdict: str) -> list[tuple[str, Row]]:
        """The input's name and the row of each."""
        return [draw[2:] for draw in sorted(self._draws[verdict], key=lambda draw: draw[1])]

    def to_json(self, more_errors: Mapping[str, str]) -> dict[str, Any]:
        """`more_errors` are of inputs that keep their earlier clips."""
        errors = {row["input"]: f"{row['reason']}: {row['detail']}" for row in self.errors}
        for name in sorted(more_errors)[:MOST_LISTED_INPUTS]:
            errors[printable(name)] = f"{printable(more_errors[name])}; its earlier clips stay"
        dropped = sorted(self.dropped_s.items(), key=lambda pair: -pair[1])
        rejected = Counter({key: count for key, count in self.clips.items() if key != KEPT})
        return {
            "inputs": {status: self.inputs[status] for status in (KEPT, "rejected", "error")},
            "clips": {KEPT: self.clips[KEPT], "rejected": rejected.total()},
            "input_s": round(self.input_s, 3),
            "kept_s": round(self.seconds[KEPT], 3),
            "shifted_clips": self.shifted_count,
            "input_reasons": dict(self.input_reasons.most_common()),
            "clip_reasons": dict(rejected.most_common()),
            "dropped_s": {reason: round(seconds, 3) for reason, seconds in dropped},
            "errors": errors,
        }


def _covered_s(spans_s: list[tuple[float, float]], start_s: float, end_s: float) -> float:
    """How much of a stretch lies within any of the spans, each a start and a length."""
    covered_s = 0.0
    for low_s, length_s in sorted(spans_s):
        high_s = min(low_s + length_s, end_s)
        covered_s += max(high_s - max(low_s, start_s), 0)
        start_s = max(start_s, high_s)
    return covered_s
