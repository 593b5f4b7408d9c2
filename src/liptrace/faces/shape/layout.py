"""Which of a scheme's points make up each part, and the schemes that are built in."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from liptrace.core.scheme import IBUG_68, IBUG_LIPS_20, LIP_ROLES, WEBMORPH_189, PointScheme


@dataclass(frozen=True)
class Part:
    """`lines` are the outlines drawn through its points; `even` spaces each line's points evenly.

    The two `references` give the part its scale, angle and position.
    """

    name: str
    lines: tuple[tuple[int, ...], ...]
    references: tuple[int, int]
    even: bool = False

    @cached_property
    def points(self) -> list[int]:
        """Each point once, the references first."""
        return list(dict.fromkeys(sum(self.lines, self.references)))


@dataclass(frozen=True)
class PartLayout:
    """A scheme's parts. `mirror` allows training on mirror images, if the labels are symmetric."""

    scheme: PointScheme
    parts: tuple[Part, ...]
    mirror: bool = True

    @cached_property
    def points(self) -> list[int]:
        """The points that belong to some part."""
        return sorted({index for part in self.parts for index in part.points})

    @cached_property
    def main_part(self) -> Part:
        """The part that matters most: the mouth, or else the first."""
        lips = set(self.scheme.roles.get("outer_upper_lip", ()))
        return max(self.parts, key=lambda p: (len(lips & set(p.points)), p.name == "mouth"))

    def to_json(self) -> dict[str, Any]:
        parts = [asdict(part) for part in self.parts]
        return {"scheme": self.scheme.to_json(), "parts": parts, "mirror": self.mirror}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "PartLayout":
        parts = tuple(
            Part(p["name"], tuple(map(tuple, p["lines"])), tuple(p["references"]), p["even"])
            for p in saved["parts"]
        )
        return cls(PointScheme.from_json(saved["scheme"]), parts, saved["mirror"])


def _built_in(scheme: PointScheme) -> PartLayout:
    def part(name: str, *lines: tuple[int, ...], even: bool = False) -> Part:
        return Part(name, lines, (lines[0][0], lines[0][-1]), even)

    def eye(name: str) -> Part:
        outline = scheme.roles[name]
        far_corner = len(outline) // 2
        return part(name, outline[: far_corner + 1], (*outline[far_corner:], outline[0]))

    mouth = part("mouth", *(scheme.roles[role] for role in LIP_ROLES))
    if not scheme.has("eye_corners"):
        return PartLayout(scheme, (mouth,))
    # The chin is the middle nine points of the jaw. Nothing on it marks where each one belongs.
    nose, chin = part("nose", scheme.roles["nose"]), scheme.roles["chin"][4:-4]
    eyes = eye("left_eye"), eye("right_eye")
    return PartLayout(scheme, (*eyes, nose, mouth, part("chin", chin, even=True)))


BUILT_IN = {scheme.name: _built_in(scheme) for scheme in (IBUG_68, WEBMORPH_189, IBUG_LIPS_20)}
