"""The outer lip contour as four cubics and the two lines of Cupid's bow (section 2.2).

Each cubic runs from a peak of the bow, or the lower lip's middle, to a corner. It passes through
both and starts level, which leaves one coefficient to fit to the points between.
"""

from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import as_complex, as_xy
from liptrace.core.scheme import PointScheme
from liptrace.features.pose import span

CONTOUR_ROLES = ("outer_upper_lip", "outer_lower_lip")
DISTANCE_NAMES = (
    "width",
    "bow_width",
    "height_left",
    "height_left_peak",
    "height_centre",
    "height_right_peak",
    "height_right",
    "height_lower",
)
# With no point between its ends, a cubic becomes a parabola.
_BULGE_DAMPING = 1e-5


@dataclass(frozen=True, eq=False)
class Cubic:
    """(n, 1) complex `start` and `corner` in the mouth's frame, and the (n, 1) free coefficient."""

    start: Array
    corner: Array
    bulge: Floats

    @classmethod
    def through(cls, start: Array, corner: Array, between: Array) -> "Cubic":
        """The least-squares fit to (n, k) complex points."""
        parabola = cls(start, corner, np.zeros(start.shape))
        shares = parabola.share_at(between.real)
        shape = shares**2 * (1 - shares)
        misses = (between - parabola.at(shares)).imag
        norms = (shape**2).sum(axis=1, keepdims=True) + _BULGE_DAMPING
        bulge = (shape * misses).sum(axis=1, keepdims=True) / norms
        # From -1 to 2 times its drop, a cubic never turns back. Allow a little more, but not the
        # spike that a mouth seen from the side would give it.
        chord = corner - start
        slack = 1.5 * np.abs(chord.imag) + 0.5 * np.abs(chord.real)
        return cls(start, corner, np.clip(bulge, chord.imag / 2 - slack, chord.imag / 2 + slack))

    def at(self, shares: Floats | float) -> Array:
        """Complex points at shares of the way across from the start to the corner."""
        chord = self.corner - self.start
        rise = shares**2 * (chord.imag + self.bulge * (1 - shares))
        return self.start + shares * chord.real + 1j * rise

    def share_at(self, x: Floats) -> Floats:
        reach = (self.corner - self.start).real
        return np.clip((x - self.start.real) / np.where(reach == 0, np.inf, reach), 0, 1)


@dataclass(frozen=True, eq=False)
class LipContour:
    """The contours of n frames, each in its mouth's frame (see `mouth_frame`)."""

    origin: Array
    direction: Array
    dip: Array
    upper_left: Cubic
    upper_right: Cubic
    lower_left: Cubic
    lower_right: Cubic

    def outline(self, points_per_cubic: int = 12) -> Floats:
        """(n, 4 * points_per_cubic + 1, 2): a closed line in the picture, from the left corner."""
        outward = np.linspace(0, 1, points_per_cubic)
        pieces = [
            self.upper_left.at(outward[::-1]),
            self.dip,
            self.upper_right.at(outward),
            self.lower_right.at(outward[::-1]),
            self.lower_left.at(outward),
        ]
        return as_xy(self.origin + self.direction * np.hstack(pieces))

    def distances_px(self) -> Floats:
        """(n, 8), in the order of `DISTANCE_NAMES`."""
        left, right = self.upper_left, self.upper_right
        bottom = self.lower_left.start
        tops = np.hstack([left.at(0.5), left.start, self.dip, right.start, right.at(0.5)])
        on_left, on_right = (
            cubic.at(cubic.share_at(tops.real)) for cubic in (self.lower_left, self.lower_right)
        )
        heights = (np.where(tops.real < bottom.real, on_left, on_right) - tops).imag
        widths = [(right.corner - left.corner).real, (right.start - left.start).real]
        return np.hstack([*widths, heights, bottom.imag])


def fit_contour(landmarks: Floats, scheme: PointScheme) -> LipContour:
    """From (n, points, 2) pixels. Frames with NaN lips give NaN."""
    upper_indices, lower_indices = (scheme.role(role) for role in CONTOUR_ROLES)
    origin, direction = mouth_frame(landmarks, scheme)

    def local(indices: list[int]) -> Array:
        return (as_complex(landmarks[:, indices]) - origin) * direction.conj()

    upper, lower = local(upper_indices), local(lower_indices)
    if scheme.has("cupids_bow"):
        bow = local(scheme.role("cupids_bow"))
    else:
        bow = np.hstack([along(upper, share) for share in (1 / 3, 1 / 2, 2 / 3)])
    left, right, bottom = upper[:, :1], upper[:, -1:], along(lower, 0.5)
    # Points beyond a cubic's ends have no say in its fit, so each can be given the whole lip.
    return LipContour(
        origin,
        direction,
        bow[:, 1:2],
        Cubic.through(bow[:, :1], left, upper),
        Cubic.through(bow[:, 2:], right, upper),
        Cubic.through(bottom, left, lower),
        Cubic.through(bottom, right, lower),
    )


def mouth_frame(landmarks: Floats, scheme: PointScheme) -> tuple[Array, Array]:
    """Two (n, 1) complex: the left corner, and the unit step from it toward the right corner."""
    lip = scheme.role("outer_upper_lip")
    direction = np.exp(1j * np.angle(span(landmarks, lip)))
    return as_complex(landmarks[:, lip[:1]]), direction[:, None]


def along(outline: Array, share: float) -> Array:
    """(n, 1): the point at a share of the way through an (n, k) outline, counting its points."""
    index, rest = divmod(share * (outline.shape[1] - 1), 1)
    return outline[:, int(index) : int(index) + 2] @ np.array([[1 - rest], [rest]])
