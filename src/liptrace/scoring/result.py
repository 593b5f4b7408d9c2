"""One video's lip-sync score."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from liptrace.core.archive import stamp, write_json
from liptrace.core.arrays import Floats
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath
from liptrace.core.files import OutputFile, Writer
from liptrace.core.track import Track
from liptrace.core.weights import weights_digest
from liptrace.formats.table import write_csv
from liptrace.sync.verdict import offset_in_words

KIND = "score"
ON_TIME_MS = 10


@cache
def weights_version() -> str:
    return weights_digest()[:8]


@dataclass(frozen=True, eq=False)
class Moment:
    """A second or so in which the lips fit the speech poorly.

    Attributes
    ----------
    start_s, end_s : float
        Seconds on the picture's time.
    score : float
        The score of that stretch alone, which is much noisier than a whole clip's.
    track : Track
        The face in a few of its frames.
    """

    start_s: float
    end_s: float
    score: float
    track: Track = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return {"start_s": self.start_s, "end_s": self.end_s, "score": self.score}


@dataclass(frozen=True, eq=False, kw_only=True)
class Scored:
    """What a video's score and a face's have in common."""

    score: float | None = None
    interval: tuple[float, float] | None = None
    offset_ms: float | None = None
    speech_s: float = 0.0
    times: Floats = field(default_factory=lambda: np.zeros(0), repr=False)
    over_time: Floats = field(default_factory=lambda: np.zeros(0), repr=False)
    worst: tuple[Moment, ...] = field(default=(), repr=False)

    def verdict(self) -> str:
        """Say what was found, such as: score 0.94 (0.78 to 1.10); audio is 80 ms late."""
        if self.interval is None:
            return "no score"
        low, high = self.interval
        when = "the offset cannot be told"
        if self.offset_ms is not None:
            is_off = abs(self.offset_ms) > ON_TIME_MS
            when = f"audio is {offset_in_words(self.offset_ms) if is_off else 'on time'}"
        return f"score {self.score:z.2f} ({low:z.2f} to {high:z.2f}); {when}"

    def to_json(self) -> dict[str, Any]:
        return {
            "score": self.score,
            "interval": self.interval and list(self.interval),
            "offset_ms": self.offset_ms,
            "speech_s": self.speech_s,
            "worst": [moment.to_json() for moment in self.worst],
            "over_time": list(map(list, self.rows())),
        }

    def rows(self) -> Iterator[tuple[float, float]]:
        return zip(self.times.tolist(), self.over_time.tolist(), strict=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class FaceScore(Scored):
    """One person's score, over all the shots in which they appear.

    Attributes
    ----------
    score, interval, offset_ms, speech_s, times, over_time, worst
        As in `SyncScore`.
    id, person : int
        Those of the person's longest `Track`.
    box : list of int
        That track's median x0, y0, x1, y1 in pixels.
    """

    id: int
    person: int
    box: list[int]

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "person": self.person, "box": self.box, **super().to_json()}


@dataclass(frozen=True)
class LipDistance:
    """How far a video's lips are from a reference's, after the faces are aligned.

    Attributes
    ----------
    lmd_px : float
        The landmark distance: the mean over frames and over the 20 lip points, with each mouth
        centred, in the reference's pixels.
    lmd_percent : float
        The same in percent of the distance between the outer eye corners.
    opening_correlation : float or None
        Pearson's correlation of the inner lips' opening, or None if either never changes.
    compared_frames : int
        How many of the reference's frames were compared.
    """

    lmd_px: float
    lmd_percent: float
    opening_correlation: float | None
    compared_frames: int


@dataclass(frozen=True, eq=False, kw_only=True)
class SyncScore(Scored):
    """How well a video's lips fit its speech, whatever their offset.

    Attributes
    ----------
    score : float or None
        0 for another person's sound or a frozen mouth, and 1 for typical real speech. It is not
        bounded. With several faces, it follows whoever is heard.
    interval : tuple of float or None
        The 95% interval of `score`.
    offset_ms : float or None
        Positive when the audio is early, and None if it cannot be told. It does not lower `score`.
    speech_s : float
        The seconds of speech that were scored.
    times, over_time : ndarray
        (n,) seconds, 0.2 apart during the speech, and the score of the second around each.
    worst : tuple of Moment
        Up to three, the worst first, each with ``start_s``, ``end_s`` and ``score``.
    faces : tuple of FaceScore
        One for each person, with ``id``, ``person``, ``box`` and the attributes above.
    distance : LipDistance or None
        The comparison with a reference, if one was given and both show lips. It has ``lmd_px``,
        ``lmd_percent``, ``opening_correlation`` and ``compared_frames``.
    reason, reason_code : str or None
        Why there is no score, in words and for programs.
    weights : str
        The version of the networks. Scores compare only within one.
    notes : tuple of str
        What else a user should know.

    Examples
    --------
    >>> result = liptrace.score_sync(demo_clip)
    >>> result.status, len(result.faces), result.worst[0].score < result.score
    ('measured', 1, True)
    """

    path: str
    faces: tuple[FaceScore, ...] = field(default=(), repr=False)
    reference: str | None = None
    distance: LipDistance | None = None
    reason: str | None = None
    reason_code: str | None = None
    weights: str = field(default_factory=weights_version)
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Literal["measured", "undetermined", "error"]:
        """It is an error only in a `MethodComparison`, for a file that could not be read."""
        if self.reason_code == "error":
            return "error"
        return "undetermined" if self.score is None else "measured"

    def verdict(self) -> str:
        """Say what was found, or why there is no score."""
        return f"no score: {self.reason}" if self.reason else super().verdict()

    def to_json(self) -> dict[str, Any]:
        """Give what ``liptrace score --json`` prints."""
        distance = dict.fromkeys(LipDistance.__annotations__)
        return {
            "path": self.path,
            "status": self.status,
            "reason": self.reason,
            "reason_code": self.reason_code,
            **super().to_json(),
            "faces": [face.to_json() for face in self.faces],
            "reference": self.reference,
            **(asdict(self.distance) if self.distance else distance),
            "weights": self.weights,
            "notes": list(self.notes),
        }

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the result.

        Parameters
        ----------
        path : str or path-like
            A ``.json``, which `load` opens as a dictionary, or a ``.csv`` of each person's score
            over time.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Raises
        ------
        OutputError
            If the file is someone else's, or cannot be written.
        """
        OutputFile(path, KIND, inputs=[self.path, self.reference], force=force).write(WRITERS, self)


def _write_over_time(result: SyncScore, path: Path) -> None:
    rows = ((face.person, *row, result.weights) for face in result.faces for row in face.rows())
    write_csv(path, ("person", "time_s", "score", "weights"), rows)


WRITERS: dict[str, Writer[SyncScore]] = {
    ".json": lambda result, path: write_json(path, stamp(KIND) | result.to_json()),
    ".csv": _write_over_time,
}
