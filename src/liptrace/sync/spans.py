"""The parts of a verdict: what holds for each stretch of time, and for each face."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

State: TypeAlias = Literal["matched", "mismatched", "unverified", "quiet"]
# A pause up to this long belongs to the turn around it.
LONGEST_PAUSE_S = 2.0


@dataclass(frozen=True)
class Span:
    """A stretch of the picture's time, and what was found in it.

    Attributes
    ----------
    start_s, end_s : float
        Seconds on the file's clock, as the picture shows them.
        Spans of different faces may overlap.
    state : str
        ``"matched"``: the face is heard, at `offset_ms`. ``"mismatched"``: the face is clearly seen
        to talk, and the sound is another's or is missing. ``"unverified"``: there is speech, but no
        face good enough to tell. ``"quiet"``: there is no speech.
    face : int or None
        The id of the face's track.
    offset_ms : float or None
        The offset at the span's middle. It is positive when the audio is early.

    Examples
    --------
    >>> "matched" in [span.state for span in liptrace.measure_sync(demo_clip).spans]
    True
    """

    start_s: float
    end_s: float
    state: State
    face: int | None = None
    offset_ms: float | None = None

    @property
    def is_matched(self) -> bool:
        """Whether the state is ``"matched"``."""
        return self.state == "matched"

    @property
    def duration_s(self) -> float:
        """The span's length in seconds."""
        return self.end_s - self.start_s


@dataclass(frozen=True)
class FaceOffset:
    """One face's own offset, pooled with the others' where they agree.

    Attributes
    ----------
    id, person : int
        As in its `Track`.
    box : list of int
        The median x0, y0, x1, y1 in pixels.
    shown_s : tuple of float
        When the face appears and leaves.
    offset_ms : float or None
        That of its longest matched span, or None if it is never heard.
    half_interval_ms : float
        Half of the 95% interval.

    Examples
    --------
    >>> (face,) = liptrace.measure_sync(demo_clip).faces
    >>> round(face.offset_ms, -2)
    -200.0
    """

    id: int
    person: int
    box: list[int]
    shown_s: tuple[float, float]
    offset_ms: float | None = None
    half_interval_ms: float = 0.0

    @property
    def interval_ms(self) -> tuple[float, float] | None:
        """The 95% interval of `offset_ms`."""
        return interval_around(self.offset_ms, self.half_interval_ms)

    def to_json(self) -> dict[str, Any]:
        """Give the face as ``liptrace sync --json`` lists it."""
        return {
            "id": self.id,
            "person": self.person,
            "box": self.box,
            "offset_ms": self.offset_ms,
            "interval_ms": self.interval_ms and list(self.interval_ms),
        }


def interval_around(offset_ms: float | None, half_ms: float) -> tuple[float, float] | None:
    return (
        None
        if offset_ms is None
        else (round(offset_ms - half_ms, 1), round(offset_ms + half_ms, 1))
    )
