"""The answer to "is it in sync?"."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from liptrace.core.archive import stamp, write_json
from liptrace.core.arrays import Floats
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath
from liptrace.core.files import OutputFile, Writer
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.sync.model import CONFIRMED_CONFIDENCE
from liptrace.sync.spans import FaceOffset, Span, interval_around
from liptrace.sync.verdict import advice_on, verdict_on

# ITU-R BT.1359: where viewers begin to notice.
NOTICED_EARLY_MS = 45
NOTICED_LATE_MS = 125

ReasonCode: TypeAlias = Literal[
    "too_short",
    "no_sound",
    "no_speech",
    "no_face",
    "mouth_hidden",
    "no_movement",
    "dubbed",
    "too_little_evidence",
    "out_of_range",
    "doubled_sound",
    "not_located",
    "stalled",
]


@dataclass(frozen=True, eq=False)
class SyncResult:
    """The offset and the timeline of one recording. A positive offset means early audio.

    Attributes
    ----------
    reason, reason_code : str or None
        Why the offset is undetermined, in words and for programs.
    curve : OffsetCurve or None
        The offset over time, following whoever is heard. Its ``offset_ms_at(times_s)`` gives the
        offset at an array of times.
    half_interval_ms : float
        Half of the 95% interval of `offset_ms`.
    confidence : float
        The probability that `offset_ms` is right within 60 ms.
    least_confidence : float
        The same for the least certain of all the offsets in `curve`.
    spans : tuple of Span
        The timeline, which covers the picture.
    faces : tuple of FaceOffset
        Each face's own offset, in the order of the tracks.
    verified_share : float or None
        The share of the speech that lies in matched spans, or None if there is no speech.
    copy_delay_ms : float or None
        If the sound is doubled, how much later the copy comes. Offsets are the first arrival's.
    scores : ndarray
        (k, 2) offset in milliseconds and match score, around `offset_ms`.
    method : str
        ``"learned"``, ``"cca"``, or ``"sound"`` for a separate recording that could be aligned to
        the camera's sound only.
    is_separate : bool
        Whether the sound is a separate recording. Its offset is between the two files' clocks, and
        is negative if the recorder started before the camera.
    path : str
        The file that was measured.
    audio_track : int or None
        The track that was used.
    is_fallback_track : bool
        Whether it was used because the default track held no answer.
    notes : tuple of str
        What else a user should know, such as damage that was worked around.

    Examples
    --------
    >>> result = liptrace.measure_sync(demo_clip)
    >>> result.kind, result.passes(80), result.mismatched
    ('constant', False, [])
    """

    reason: str | None = None
    curve: OffsetCurve | None = None
    half_interval_ms: float = 0.0
    confidence: float = 0.0
    least_confidence: float = 0.0
    reason_code: ReasonCode | None = None
    spans: tuple[Span, ...] = field(default=(), repr=False)
    faces: tuple[FaceOffset, ...] = field(default=(), repr=False)
    verified_share: float | None = None
    copy_delay_ms: float | None = None
    scores: Floats = field(default_factory=lambda: np.zeros((0, 2)), repr=False)
    method: str = "learned"
    path: str = ""
    audio_track: int | None = None
    frame_rate_hz: float | None = None
    notes: tuple[str, ...] = ()
    is_separate: bool = False
    is_fallback_track: bool = False

    @property
    def status(self) -> Literal["measured", "undetermined"]:
        """Whether an offset was measured. If not, `reason` says why."""
        return "measured" if self.curve else "undetermined"

    @property
    def segments(self) -> tuple[Segment, ...]:
        """The stretches between the steps of the offset."""
        return self.curve.segments if self.curve else ()

    @property
    def offset_ms(self) -> float | None:
        """The longest segment's offset, or None if it cannot be told."""
        return self.curve.longest.offset_ms if self.curve else None

    @property
    def interval_ms(self) -> tuple[float, float] | None:
        """The 95% interval of `offset_ms`."""
        return interval_around(self.offset_ms, self.half_interval_ms)

    @property
    def drift_ms_per_s(self) -> float | None:
        """How fast the offset grows, or None if it cannot be told."""
        return self.curve.drift_ms_per_s if self.curve else None

    @property
    def kind(self) -> Literal["constant", "drift", "steps"] | None:
        """Whether all that is matched has one offset, or it changes steadily, or it jumps."""
        if not self.curve:
            return None
        if len(self.segments) > 1 or (len(self.offsets_ms) > 1 and not self.drift_ms_per_s):
            return "steps"
        return "drift" if self.drift_ms_per_s else "constant"

    @property
    def mismatched(self) -> list[Span]:
        """The spans in which someone is seen to talk and is not heard."""
        return [span for span in self.spans if span.state == "mismatched"]

    @property
    def needs_shift(self) -> bool:
        """Whether an offset is measured that can be told from zero."""
        is_off = abs(self.offset_ms or 0) > self.half_interval_ms
        return self.curve is not None and (is_off or self.kind != "constant")

    @property
    def is_in_sync(self) -> bool:
        """Whether the offset is measured and cannot be told from zero, and nothing mismatches."""
        return self.curve is not None and not self.needs_shift and not self.mismatched

    @property
    def is_confirmed(self) -> bool:
        """Whether every offset is sure enough to act on."""
        return self.least_confidence >= CONFIRMED_CONFIDENCE

    @property
    def is_noticeable(self) -> bool | None:
        """Whether viewers would notice, by ITU-R BT.1359; None for a separate recording."""
        passed = self.passes(NOTICED_EARLY_MS, NOTICED_LATE_MS)
        return None if passed is None or self.is_separate else not passed

    def passes(self, early_ms: float, late_ms: float | None = None) -> bool | None:
        """Judge the recording against a tolerance.

        Parameters
        ----------
        early_ms : float
            How early the audio may be.
        late_ms : float, optional
            How late it may be, if that differs.

        Returns
        -------
        bool or None
            False if any span is mismatched or out of tolerance. None if nothing could be verified.
        """
        if self.mismatched:
            return False
        if not self.curve:
            return None
        offsets_ms, late_ms = self.offsets_ms, early_ms if late_ms is None else late_ms
        if max(offsets_ms) > early_ms or -min(offsets_ms) > late_ms:
            return False
        # A faint match can give an offset, and yet vouch for no stretch of the speech.
        return None if self.verified_share == 0 else True

    def is_within(self, tolerance_ms: float) -> bool:
        """Tell whether the recording `passes` this tolerance; False if it is undetermined."""
        return bool(self.passes(tolerance_ms))

    def verdict(self) -> str:
        """Say what was found, such as: audio is 118 ms late (106 to 131) in 94% of the speech."""
        return verdict_on(self)

    def advice(self) -> str | None:
        """Say what an editor should do, and whether viewers would notice."""
        return advice_on(self)

    def to_json(self) -> dict[str, Any]:
        """Give the result as ``liptrace sync --json`` prints it without a tolerance."""
        share = self.verified_share
        return {
            "path": self.path,
            "status": self.status,
            "reason": self.reason,
            "reason_code": self.reason_code,
            "passed": None,
            "offset_ms": self.offset_ms,
            "interval_ms": self.interval_ms and list(self.interval_ms),
            "confidence": round(self.confidence, 4),
            "kind": self.kind,
            "drift_ms_per_s": self.drift_ms_per_s,
            "segments": [asdict(segment) for segment in self.segments],
            "verified_share": share and round(share, 3),
            "faces": [face.to_json() for face in self.faces],
            "spans": [asdict(span) for span in self.spans],
            "copy_delay_ms": self.copy_delay_ms,
            "verdict": self.verdict(),
            "advice": self.advice(),
            "noticeable": self.is_noticeable,
            "method": self.method,
            "audio_track": self.audio_track,
            "notes": list(self.notes),
        }

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the result, which `load` opens as a dictionary.

        Parameters
        ----------
        path : str or path-like
            A ``.json`` file.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Raises
        ------
        OutputError
            If the file is someone else's, or cannot be written.
        """
        OutputFile(path, "sync", inputs=[self.path or None], force=force).write(SYNC_WRITERS, self)

    @property
    def offsets_ms(self) -> set[float]:
        """Every distinct offset: those of the matched spans, and the extremes of a drift."""
        others = (span.offset_ms for span in self.spans if span.offset_ms is not None)
        return {*(self.curve.extremes_ms() if self.curve else ()), *others}


SYNC_WRITERS: dict[str, Writer[SyncResult]] = {
    ".json": lambda result, path: write_json(path, stamp("sync") | result.to_json())
}
