"""Point schemes. Later stages ask a scheme for roles, never for indices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from liptrace.core.errors import UsageError

LIP_ROLES = ("outer_upper_lip", "outer_lower_lip", "inner_upper_lip", "inner_lower_lip")


@dataclass(frozen=True)
class PointScheme:
    """Names the points that play each role. Left and right are as seen in the picture.

    Roles: `outer_upper_lip`, `outer_lower_lip`, `inner_upper_lip` and `inner_lower_lip` each run
    from the left corner to the right one, corners included. `cupids_bow` is left peak, dip, right
    peak. `eye_corners` are the two outer ones. `left_eye`, `right_eye`, `nose` and `chin` are
    outlines. Any role may be absent.
    """

    name: str
    point_count: int
    roles: Mapping[str, tuple[int, ...]]

    def has(self, *roles: str) -> bool:
        return all(role in self.roles for role in roles)

    def role(self, role: str) -> list[int]:
        if role not in self.roles:
            raise UsageError(f"the point scheme '{self.name}' has no points for '{role}'")
        return list(self.roles[role])

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "point_count": self.point_count, "roles": dict(self.roles)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "PointScheme":
        roles = {role: tuple(indices) for role, indices in saved["roles"].items()}
        return cls(saved["name"], saved["point_count"], roles)


IBUG_68 = PointScheme(
    "ibug-68",
    68,
    {
        "outer_upper_lip": (48, 49, 50, 51, 52, 53, 54),
        "outer_lower_lip": (48, 59, 58, 57, 56, 55, 54),
        "inner_upper_lip": (60, 61, 62, 63, 64),
        "inner_lower_lip": (60, 67, 66, 65, 64),
        "cupids_bow": (50, 51, 52),
        "eye_corners": (36, 45),
        "left_eye": (36, 37, 38, 39, 40, 41),
        "right_eye": (42, 43, 44, 45, 46, 47),
        "nose": (31, 32, 33, 34, 35),
        "chin": tuple(range(17)),
    },
)

IBUG_LIPS_20 = PointScheme(
    "ibug-lips-20",
    20,
    {role: tuple(i - 48 for i in IBUG_68.roles[role]) for role in (*LIP_ROLES, "cupids_bow")},
)

WEBMORPH_189 = PointScheme(
    "webmorph-189",
    189,
    {
        "outer_upper_lip": (87, 88, 89, 90, 91, 92, 93),
        "outer_lower_lip": (87, 104, 105, 106, 107, 108, 93),
        "inner_upper_lip": (87, 94, 95, 96, 97, 98, 93),
        "inner_lower_lip": (87, 99, 100, 101, 102, 103, 93),
        "cupids_bow": (89, 90, 91),
        "eye_corners": (18, 27),
        "left_eye": (18, 19, 20, 21, 22, 30, 29, 28),
        "right_eye": (23, 24, 25, 26, 27, 33, 32, 31),
        "nose": (63, 64, 180, 55, 181, 69, 68),
        "chin": (109, 185, 110, 186, 111, *range(125, 134), 114, 188, 113, 187, 112),
    },
)
