"""What `estimate_lips` gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from liptrace.core.arrays import Floats
from liptrace.cues.curves import blend_shapes
from liptrace.cues.mouth import POINT_COUNT
from liptrace.cues.rhubarb import Cue
from liptrace.features.result import Column, Features

FIRST_POINT = 48
LENGTH_UNIT = "eyedist"


@dataclass(frozen=True, eq=False, repr=False)
class LipEstimate:
    """Lips estimated from sound. `times` is (m,) seconds, and `lips[name]` a curve at those times.

    `opening` and `width` are (m,) eye distances of a typical face. `rounding`, `closure`, `bite`
    and `jaw` are (m,) from 0 to 1. `contour` is (m, 20, 2): iBUG's points 48 to 67, in eye
    distances from the lips' centre, y down. `cues` cover the sound with no gaps.
    """

    path: Path
    rate_hz: float
    times: Floats
    curves: Mapping[str, Floats]
    cues: list[Cue]

    def __getitem__(self, name: str) -> Floats:
        if name not in self.curves:
            raise KeyError(f"no curve {name!r}; there are: {', '.join(self.curves)}")
        return self.curves[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.curves)

    def __repr__(self) -> str:
        return f"LipEstimate({self.duration_s:.2f} s; {len(self.cues)} cues; {', '.join(self)})"

    @property
    def duration_s(self) -> float:
        return self.cues[-1].end_s

    def blend_shapes(self) -> dict[str, Floats]:
        """(m,) from 0 to 1, under ARKit's names."""
        return blend_shapes(self.curves)

    def to_features(self) -> Features:
        """The curves as a table whose headings state their units."""
        columns: dict[str, tuple[Column, ...]] = {
            name: (Column(name, LENGTH_UNIT if name in ("opening", "width") else ""),)
            for name in self
        }
        points = range(FIRST_POINT, FIRST_POINT + POINT_COUNT)
        columns["contour"] = tuple(Column(f"{a}_{n}", LENGTH_UNIT) for n in points for a in "xy")
        groups = {name: self[name].reshape(len(self.times), -1) for name in self}
        return Features(self.times, groups, columns)

    def to_json(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "status": "measured",
            "reason": None,
            "duration_s": self.duration_s,
            "cues": [cue._asdict() for cue in self.cues],
        }
