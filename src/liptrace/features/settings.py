"""Which features to compute, and how."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.errors import UsageError

GROUPS = ("mfcc", "shape", "intensity", "flow", "lips", "pose", "confidence", "face")
# These are computed only when asked for.
EXTRA_GROUPS = ("articulators", "modes", "parts")
ALL_GROUPS = (*GROUPS, *EXTRA_GROUPS)
# Flow is kept on a grid of 24 by 20, and the highest of its frequencies are only noise.
MOST_COEFFICIENTS = 400


@dataclass(frozen=True)
class FeatureSettings:
    """`rate` is 100 rows a second, or "native" for one row per frame.

    `flow_count` is per axis. `eye_distance_mm`, between the outer eye corners, turns lengths from
    eye distances into millimetres.
    """

    groups: Sequence[str] = GROUPS
    rate: Literal[100, "native"] = 100
    intensity_count: int = 50
    flow_count: int = 25
    eye_distance_mm: float | None = None

    def __post_init__(self) -> None:
        asked = [self.groups] if isinstance(self.groups, str) else list(self.groups)
        unknown = [group for group in asked if group not in ALL_GROUPS]
        if unknown or not asked:
            problem = (
                f"there is no feature group {unknown[0]!r}" if unknown else "no features asked"
            )
            raise UsageError(f"{problem}; choose from {', '.join(ALL_GROUPS)}")
        object.__setattr__(self, "groups", tuple(group for group in ALL_GROUPS if group in asked))
        if self.rate not in (FEATURE_RATE_HZ, "native"):
            raise UsageError(f"the rate must be {FEATURE_RATE_HZ} or 'native', not {self.rate!r}")
        for name in ("intensity_count", "flow_count"):
            count = getattr(self, name)
            if not isinstance(count, int) or not 1 <= count <= MOST_COEFFICIENTS:
                raise UsageError(
                    f"{name} must be a whole number from 1 to {MOST_COEFFICIENTS}, not {count!r}"
                )
        if self.eye_distance_mm is not None and not 0 < self.eye_distance_mm < math.inf:
            raise UsageError(f"the eye distance must be above 0 mm, not {self.eye_distance_mm}")

    @property
    def needs_appearance(self) -> bool:
        """Whether any feature asked for reads the picture, and not only the landmarks."""
        return "intensity" in self.groups or "flow" in self.groups

    @property
    def needs_modes(self) -> bool:
        return "modes" in self.groups or "parts" in self.groups

    @property
    def needs_chin(self) -> bool:
        """Whether the chin must be measured in every frame, and not carried along with the lips."""
        return any(group in EXTRA_GROUPS for group in self.groups)
