"""The intervals of a Praat TextGrid."""

import math
import re
from typing import Any, NamedTuple

from liptrace.core.errors import AnyPath, InputError
from liptrace.formats.text_file import read_text

# In the long and the short form alike, a tier's size is on the fourth line after its class.
_DECLARED_SIZE = re.compile(r'"IntervalTier"\s*\n(?:.*\S\s*\n){3}\D*(\d+)')
_DECLARED_TIERS = re.compile(r"<exists>\D*(\d+)")


class Interval(NamedTuple):
    tier: str
    label: str
    start_s: float
    end_s: float


def read_intervals(path: AnyPath, tier: str | None = None) -> list[Interval]:
    """The intervals of one tier, or of every interval tier. Those without a label are included."""
    tiers = _read_tiers(path)
    if not tiers:
        raise InputError(path, "has no interval tier")
    if tier is not None and tier not in (names := [name for name, _ in tiers]):
        listed = ", ".join(map(repr, names))
        raise InputError(path, f"has no interval tier {tier!r}; it has {listed}")
    return [interval for name, found in tiers if tier in (None, name) for interval in found]


def _read_tiers(path: AnyPath) -> list[tuple[str, list[Interval]]]:
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    # Without a last line end, praatio drops the last interval.
    text = read_text(path, "a TextGrid") + "\n"
    try:
        grid = parseTextgridStr(text, includeEmptyIntervals=True)
        tiers = [_tier(saved) for saved in grid["tiers"] if saved["class"] == "IntervalTier"]
    except (PraatioException, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(path, "is not a TextGrid saved as text, or is damaged") from error
    # praatio passes over both of these in silence: it drops minus signs, and stops at any damage.
    if grid["xmin"] < 0:
        raise InputError(path, "starts before 0 s; shift its times to the recording's in Praat")
    if (declared := _DECLARED_TIERS.search(text)) and len(grid["tiers"]) != int(declared[1]):
        raise InputError(path, f"is damaged: it has {len(grid['tiers'])} of {declared[1]} tiers")
    for (name, found), size in zip(tiers, _DECLARED_SIZE.findall(text), strict=False):
        if len(found) != int(size):
            raise InputError(
                path, f"is damaged: tier {name!r} has {len(found)} of {size} intervals"
            )
    return tiers


def _tier(saved: dict[str, Any]) -> tuple[str, list[Interval]]:
    name = saved["name"]
    found = [Interval(name, label, float(a), float(b)) for a, b, label in saved["entries"]]
    if not all(-math.inf < interval.start_s <= interval.end_s < math.inf for interval in found):
        raise ValueError("an interval ends before it starts")
    return name, found
