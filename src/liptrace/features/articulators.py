"""The lips and the jaw one by one, relative to the head."""

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.scheme import PointScheme
from liptrace.features.contour import along
from liptrace.features.frontal import FrontalView, running_mean
from liptrace.features.measures import INNER_ROLES
from liptrace.features.pose import POSE_ROLES

ARTICULATOR_NAMES = (
    "upper_lip",
    "lower_lip",
    "jaw",
    "aperture",
    "compression",
    "upper_protrusion",
    "lower_protrusion",
)
ARTICULATOR_ROLES = (*POSE_ROLES, *INNER_ROLES)


def articulators(times: Floats, view: FrontalView, scheme: PointScheme) -> Floats:
    """(n, 7) in the view's unit, as in `ARTICULATOR_NAMES`; NaN for what the scheme cannot give."""
    unknown = np.full(len(times), np.nan)

    def middle(values: Floats, role: str) -> Floats:
        return along(values[:, scheme.role(role)], 0.5)[:, 0] if scheme.has(role) else unknown

    def from_nose(values: Floats, *roles: str) -> list[Floats]:
        # The base of the nose follows the upper lip a little, so only its slow movement counts.
        nose = running_mean(times, middle(values, "nose")) if scheme.has(*POSE_ROLES) else unknown
        return [middle(values, role) - nose for role in roles]

    heights, outer = view.points[..., 1], ("outer_upper_lip", "outer_lower_lip")
    upper, lower, inner_upper, inner_lower = (middle(heights, r) for r in (*outer, *INNER_ROLES))
    thickness = lower - upper - np.maximum(inner_lower - inner_upper, 0)
    known = thickness[np.isfinite(thickness)]
    compression = (np.median(known) if len(known) else np.nan) - thickness
    places, protrusions = from_nose(heights, *outer, "chin"), from_nose(view.depths, *outer)
    return np.column_stack([*places, lower - upper, compression, *protrusions])
