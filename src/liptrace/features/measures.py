"""What a phonetician measures: the lips' opening, width and area."""

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.geometry import as_complex
from liptrace.core.track import Track
from liptrace.features.contour import along, mouth_frame
from liptrace.features.pose import span

MEASURE_NAMES = ("opening", "width", "area")
# The power of length in each measure's unit.
MEASURE_POWERS = (1, 1, 2)
INNER_ROLES = ("inner_upper_lip", "inner_lower_lip")


def lip_measures_px(track: Track) -> Floats:
    """(n, 3): inner opening, corner-to-corner width, and inner area; NaN without inner lips."""
    measures = np.full((len(track), 3), np.nan)
    measures[:, 1] = np.abs(span(track.landmarks, track.scheme.role("outer_upper_lip")))
    if track.scheme.has(*INNER_ROLES):
        origin, direction = mouth_frame(track.landmarks, track.scheme)
        upper, lower = (
            (as_complex(track.points(role)) - origin) * direction.conj() for role in INNER_ROLES
        )
        measures[:, 0] = (along(lower, 0.5) - along(upper, 0.5)).imag[:, 0]
        measures[:, 2] = np.trapezoid(lower.imag, lower.real) - np.trapezoid(upper.imag, upper.real)
    # The points of closed lips may cross.
    return np.maximum(measures, 0)


def velocities(times: Floats, values: Floats, longest_gap_s: float) -> tuple[Floats, Floats]:
    """(n - 1,) times midway between the frames, and the (n - 1, d) change per second there."""
    intervals = np.diff(times)
    usable = np.where((intervals > 0) & (intervals <= longest_gap_s), intervals, np.nan)
    return times[:-1] + intervals / 2, np.diff(values, axis=0) / usable[:, None]
