"""How early and how late the sound may be."""

import math
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from liptrace.core.errors import UsageError
from liptrace.sync.result import NOTICED_EARLY_MS, NOTICED_LATE_MS

# One figure for both sides, an early and a late one, or text such as "45/125" or "ebu-r37".
Tolerance: TypeAlias = float | tuple[float, float] | str


@dataclass(frozen=True)
class Limits:
    """Both are in milliseconds, and neither is negative."""

    early_ms: float
    late_ms: float
    standard: str | None = None

    @classmethod
    def of(cls, tolerance: Tolerance) -> "Limits":
        parts: Any = tolerance
        if isinstance(tolerance, str):
            for name, limits in STANDARDS.items():
                if _letters(name) == _letters(tolerance):
                    return limits
            parts = [part.strip().removesuffix("ms") for part in tolerance.split("/")]
        try:
            sides_ms = list(map(float, parts if isinstance(parts, list | tuple) else [parts]))
        except (TypeError, ValueError):
            sides_ms = []
        if len(sides_ms) not in (1, 2) or not all(0 <= ms < math.inf for ms in sides_ms):
            raise UsageError(
                "the tolerance must be 0 ms or more, an early and a late limit such as 45/125, "
                f"or one of {', '.join(STANDARDS)}; not {tolerance}"
            )
        return cls(sides_ms[0], sides_ms[-1])

    @property
    def sides_ms(self) -> tuple[float, float]:
        return self.early_ms, self.late_ms

    def __str__(self) -> str:
        sides = f"{self.early_ms:g} ms early to {self.late_ms:g} ms late"
        return f"{self.standard}, {sides}" if self.standard else sides


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower()).replace("itur", "itu")


NOTICED = Limits(NOTICED_EARLY_MS, NOTICED_LATE_MS, "ITU-R BT.1359 (detectable)")
STANDARDS = {
    "ebu-r37": Limits(40, 60, "EBU R37"),
    "atsc-is191": Limits(15, 45, "ATSC IS-191"),
    "itu-bt1359": Limits(90, 185, "ITU-R BT.1359"),
    "itu-bt1359-detectable": NOTICED,
}
