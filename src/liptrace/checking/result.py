"""What checking found in one file, and in each of its sounds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from liptrace.checking.limits import NOTICED, Limits
from liptrace.core.text import count, listed
from liptrace.media.info import MediaInfo
from liptrace.report.timeline import bad_spans, meaning
from liptrace.sync.result import SyncResult
from liptrace.sync.spans import Span

Outcome: TypeAlias = Literal["FAIL", "ERROR", "UNVERIFIED", "PASS"]
WORST_FIRST: tuple[Outcome, ...] = ("FAIL", "ERROR", "UNVERIFIED", "PASS")
MOST_LISTED_TRACKS = 6


@dataclass(frozen=True, eq=False)
class SoundCheck:
    """One audio track, or one separate recording, against a file's lips.

    Attributes
    ----------
    sync : SyncResult
        Its offset and timeline.
    name : str
        The track's description, or the recording's path.
    is_aside : bool
        Whether it is left out of the file's outcome. That holds for a dubbed or speechless track,
        if another track matches the lips. Without a tolerance, it also holds for a separate
        recording that cannot be lined up, if another can.

    Examples
    --------
    >>> (file,) = liptrace.check_sync(demo_clip, tolerance=80).files
    >>> [(sound.outcome, sound.finding) for sound in file.sounds]
    [('FAIL', 'late')]
    """

    sync: SyncResult
    name: str
    limits: Limits | None = None
    recorder: MediaInfo | None = field(default=None, repr=False)
    is_aside: bool = False
    thumbnails: Mapping[Span, str] = field(default_factory=dict, repr=False)

    @property
    def sides_ms(self) -> tuple[float, float] | None:
        """How early and how late it may be. None for a separate recording with no tolerance."""
        return (self.limits or NOTICED).sides_ms if self.limits or not self.recorder else None

    @property
    def outcome(self) -> Outcome:
        """PASS, FAIL or UNVERIFIED. With no tolerance, a noticeable offset is a failure."""
        passed = None if self.is_aside else self.sync.passes(*self.sides_ms or [float("inf")])
        return "UNVERIFIED" if passed is None else "PASS" if passed else "FAIL"

    @property
    def finding(self) -> str:
        """One of in_sync, early, late, varying, mismatched, dubbed, no_speech and undetermined."""
        sync = self.sync
        if sync.reason_code in ("dubbed", "no_speech"):
            return sync.reason_code
        if sync.mismatched or sync.offset_ms is None:
            return "mismatched" if sync.mismatched else "undetermined"
        if sync.kind != "constant":
            return "varying"
        return "in_sync" if not sync.needs_shift else "early" if sync.offset_ms > 0 else "late"

    @property
    def is_borderline(self) -> bool:
        """Whether an error within the 95% interval could change the outcome."""
        if not self.limits or not self.sync.curve:
            return False
        half_ms, (early_ms, late_ms) = self.sync.half_interval_ms, self.limits.sides_ms
        strict, lenient = (self.sync.passes(early_ms + d, late_ms + d) for d in (-half_ms, half_ms))
        return strict != lenient

    @property
    def bad_spans(self) -> list[Span]:
        """The spans that are mismatched, or have an offset that the rest does not share."""
        return [] if self.is_aside else bad_spans(self.sync, self.sides_ms)

    def verdict(self) -> str:
        """Say what was found."""
        if not self.is_aside:
            return self.sync.verdict()
        if self.recorder:
            return "it could not be lined up with this video"
        kind = "is dubbed or a voice-over" if self.finding == "dubbed" else "holds no speech"
        return f"it {kind}, so the lips cannot tell its sync"

    def remarks(self) -> list[str]:
        """Give the advice, and the notes that belong with the verdict."""
        within = f"a limit lies within the measure's ±{self.sync.half_interval_ms:.0f} ms"
        advice = None if self.is_aside else self.sync.advice()
        return [*filter(None, [advice]), *[f"borderline: {within}"] * self.is_borderline]


@dataclass(frozen=True, eq=False)
class FileCheck:
    """One file of a delivery.

    Attributes
    ----------
    path : str
        The file.
    sounds : tuple of SoundCheck
        Each audio track or separate recording that was checked.
    error : str or None
        Why the file could not be checked at all.
    unchecked_tracks : tuple of int
        Its audio tracks that were not checked.
    turns : tuple of tuple
        The start and end of each stretch of speech, in seconds, and the person who speaks.

    Examples
    --------
    >>> (file,) = liptrace.check_sync(demo_clip, tolerance=300).files
    >>> file.outcome, file.passed, file.sync.kind
    ('PASS', True, 'constant')
    """

    path: str
    sounds: tuple[SoundCheck, ...] = ()
    error: str | None = None
    info: MediaInfo | None = field(default=None, repr=False)
    span_s: tuple[float, float] = (0.0, 0.0)
    unchecked_tracks: tuple[int, ...] = ()
    turns: tuple[tuple[float, float, int], ...] = field(default=(), repr=False)
    damage: tuple[str, ...] = ()

    @property
    def worst(self) -> SoundCheck:
        """The sound that decides the outcome."""
        return min(self.sounds, key=lambda s: (s.is_aside, WORST_FIRST.index(s.outcome)))

    @property
    def sync(self) -> SyncResult | None:
        """The result for the sound that decides the outcome, or None after an error."""
        return None if self.error else self.worst.sync

    @property
    def outcome(self) -> Outcome:
        """PASS, FAIL, UNVERIFIED or ERROR. With no tolerance, a noticeable offset is a failure."""
        return "ERROR" if self.error else self.worst.outcome

    @property
    def passed(self) -> bool | None:
        """None without a tolerance, or if the file could not be verified."""
        return None if self.error else _passed(self.worst)

    @property
    def notes(self) -> list[str]:
        """What else a user should know about the file."""
        notes = [*(note for sound in self.sounds for note in sound.sync.notes), *self.damage]
        default = self.info.default_audio_track if self.info else None
        if self.info and self.unchecked_tracks:
            names = [self.info.audio_tracks[n].describe() for n in self.unchecked_tracks]
            notes.append(f"not checked: {listed(names, MOST_LISTED_TRACKS)}; see --all-tracks")
        if default in (s.sync.audio_track for s in self.sounds if s.is_aside and not s.recorder):
            notes.append(f"players choose track {default}, which does not carry the lips' speech")
        return list(dict.fromkeys(notes))

    def verdict(self) -> str:
        """Say what was found; for several sounds, how many there are of each kind."""
        if self.error or len(self.sounds) == 1:
            return self.error or self.worst.verdict()
        if self.worst.recorder:
            placed = sum(sound.sync.curve is not None for sound in self.sounds)
            return f"{placed} of {len(self.sounds)} separate recordings could be lined up"
        words = {"in_sync": "in sync", "no_speech": "with no speech"}
        kinds = Counter(words.get(sound.finding, sound.finding) for sound in self.sounds)
        counts = ", ".join(f"{number} {kind}" for kind, number in kinds.items())
        return f"{count(len(self.sounds), 'audio track')}: {counts}"

    def timecodes(self, span: Span) -> tuple[str, str]:
        """Give a span's start and end as timecode, counted from the file's own."""
        assert self.info
        return self.info.timecode_at(span.start_s), self.info.timecode_at(span.end_s)

    def describe(self, span: Span, sound: SoundCheck) -> str:
        """Say where a span is, in timecode, and what was found in it."""
        return f"{' to '.join(self.timecodes(span))}: {meaning(span, sound.sync, sound.sides_ms)}"

    def to_json(self) -> dict[str, Any]:
        """Give what ``liptrace sync --json`` prints."""
        if self.error or not self.info:
            failed = {"path": self.path, "status": "error", "reason": self.error}
            return failed | {"offset_ms": None, "passed": None}
        limits = self.worst.limits
        values = self._sound_json(self.worst) | {
            "limits": limits and asdict(limits),
            "start_timecode": self.info.timecode_at(self.span_s[0]),
            "unchecked_tracks": list(self.unchecked_tracks),
            "notes": self.notes,
        }
        if len(self.sounds) > 1:
            values["tracks"] = [self._sound_json(sound) for sound in self.sounds]
        return values

    def _sound_json(self, sound: SoundCheck) -> dict[str, Any]:
        keys = "start_timecode", "end_timecode"
        return sound.sync.to_json() | {
            "passed": _passed(sound),
            "borderline": sound.is_borderline,
            "finding": sound.finding,
            "audio": sound.name if sound.recorder else None,
            "bad_spans": [
                asdict(span) | dict(zip(keys, self.timecodes(span), strict=True))
                for span in sound.bad_spans
            ],
        }


def _passed(sound: SoundCheck) -> bool | None:
    return {"PASS": True, "FAIL": False}.get(sound.outcome) if sound.limits else None
