"""The sync networks' inputs: descriptors of the lips, and bands of the sound, on a 20 ms grid."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats, Rows, runs_of
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, crop_matrix
from liptrace.core.scheme import PointScheme
from liptrace.faces.model import Fit
from liptrace.features.dct import cosine_basis
from liptrace.features.resample import interpolate, longest_gap_s

HOP_RATE_HZ = 50
# Long recordings are worked through in chunks, to keep temporary arrays small.
CHUNK_HOPS = 2000
# The running peak, the running mean and either network together reach this far.
CONTEXT_HOPS = 224
ROWS_PER_HOP = FEATURE_RATE_HZ // HOP_RATE_HZ
RUNNING_MEAN_S = 3.0
# Whatever is this far below the loudest nearby sound counts as silence. Natural log of power.
HEARD_RANGE = 11.5

PATCH_PX = (48, 48)
PATCH_EYE_DISTANCES = 1.0
PATCH_FREQUENCIES = (12, 4)  # down, and across; only the mirror-symmetric ones are kept
# The middle of the patch, where teeth and tongue show, is described again in finer detail.
INNER_PX = (32, 20)
INNER_FREQUENCIES = (10, 4)
# Points from a corner to the middle of each lip line.
HALF_LINES = {
    "outer_upper_lip": 4,
    "outer_lower_lip": 4,
    "inner_upper_lip": 3,
    "inner_lower_lip": 3,
}
JAW_ROLES = ("nose", "chin")
SHAPE_WIDTH = 2 * sum(HALF_LINES.values()) + len(JAW_ROLES)
LIP_WIDTH = SHAPE_WIDTH + math.prod(PATCH_FREQUENCIES) + math.prod(INNER_FREQUENCIES)
# The network also gets the gap between the lips with no mean taken out, how far the nearest frame
# is, and whether the lips are seen.
LIP_INPUT_WIDTH = LIP_WIDTH + 3
# A frame this near is as good as one at the hop itself. Further ones count in the unit.
FRESH_S, STALE_UNIT_S = 0.025, 0.02
# The heights of the middles of the inner lips, among the shape's columns.
UPPER_LIP, LOWER_LIP = 21, 27
LIP_HEIGHTS = slice(1, SHAPE_WIDTH - len(JAW_ROLES), 2)
STILL_RANGE = 0.3
# A frame is a repeat if the first values of its look change by less than this share of those of a
# frame nearby. That is believed only where most of all the change comes in jerks.
REPEAT_COLUMNS, REPEAT_SHARE, NEAR_FRAMES = 24, 0.25, 15
JERKY_FRAMES, LEAST_JERKY_SHARE = 75, 0.6
# The codec's noise alone changes a repeat by less.
LEAST_FRESH_CHANGE = 0.1
LONGEST_HOLD_S = 0.55


@dataclass(frozen=True, eq=False)
class HopSeries:
    """(n, d) values, the first at `first / HOP_RATE_HZ` seconds. Zero is no information."""

    first: int
    values: Floats

    @property
    def stop(self) -> int:
        return self.first + len(self.values)

    def between(self, start: int, stop: int) -> Floats:
        """(stop - start, d), with zeros beyond the ends."""
        if self.first <= start and stop <= self.stop:
            return self.values[start - self.first : stop - self.first]
        padded = np.zeros((stop - start, *self.values.shape[1:]), self.values.dtype)
        low, high = max(start, self.first), min(stop, self.stop)
        if low < high:
            padded[low - start : high - start] = self.values[low - self.first : high - self.first]
        return padded


class DescriptorExtractor:
    """Keeps, for each frame of one face, the lips' shape and the coarse look of the mouth."""

    def __init__(self, scheme: PointScheme) -> None:
        self._indices, self._mixing = _shape_mixing(scheme)
        self._outer_count = len(_outer_lips(scheme))
        self._rows = Rows((LIP_WIDTH,), np.float16)

    def push(self, frame: Frame, fit: Fit) -> None:
        points = as_complex(fit.points[self._indices])
        centre = complex(points[: self._outer_count].mean())
        if math.isnan(centre.real):
            self._rows.append(np.full(LIP_WIDTH, np.nan))
            return
        upright = (points - centre) / fit.pose.across
        matrix = crop_matrix(centre, fit.pose.across * PATCH_EYE_DISTANCES, PATCH_PX)
        patch = frame.crop(matrix, PATCH_PX)
        contrast = cv2.meanStdDev(patch)[1].item() + 2
        look = patch.ravel() @ _patch_basis() / contrast
        self._rows.append(np.concatenate([self._mixing @ upright.view(float), look]))

    def keep_last(self, count: int) -> None:
        self._rows.keep_last(count)

    def finish(self) -> Floats:
        """(frames, LIP_WIDTH), NaN where the mouth is hidden."""
        return self._rows.array()


def _outer_lips(scheme: PointScheme) -> list[int]:
    return list(dict.fromkeys(scheme.role("outer_upper_lip") + scheme.role("outer_lower_lip")))


def _shape_mixing(scheme: PointScheme) -> tuple[list[int], Floats]:
    """The points needed, outer lips first, and the map from their x and y to the shape's values.

    The values are the same for a mirrored face. Those of a role that the scheme lacks are zero.
    """
    others = [i for role in (*HALF_LINES, *JAW_ROLES) for i in scheme.roles.get(role, ())]
    indices = list(dict.fromkeys(_outer_lips(scheme) + others))

    def point_at(role: str, fraction: float) -> Floats:
        weights = np.zeros(len(indices))
        line = scheme.roles.get(role, ())
        for place, index in enumerate(line):
            weights[indices.index(index)] = max(1 - abs(place - fraction * (len(line) - 1)), 0)
        return weights

    rows = []
    for role, count in HALF_LINES.items():
        for fraction in np.linspace(0, 0.5, count):
            left, right = point_at(role, fraction), point_at(role, 1 - fraction)
            rows += [np.outer(right - left, (0.5, 0)), np.outer(right + left, (0, 0.5))]
    rows += [np.outer(point_at(role, 0.5), (0, 0.5)) for role in JAW_ROLES]
    # Scaled so that speech moves the values by about 1.
    return indices, 40 * np.reshape(rows, (SHAPE_WIDTH, -1))


@cache
def _patch_basis() -> Floats:
    whole, inner = _waves(PATCH_PX, PATCH_FREQUENCIES), _waves(INNER_PX, INNER_FREQUENCIES)
    whole[..., 0] = 0  # brightness says nothing
    inner *= np.outer(*(np.hanning(side + 2)[1:-1] ** 0.5 for side in INNER_PX[::-1]))[..., None]
    across, down = np.subtract(PATCH_PX, INNER_PX) // 2
    inner = np.pad(inner, ((down, down), (across, across), (0, 0)))
    basis = np.concatenate([0.3 * whole, 0.6 * (inner - inner.mean(axis=(0, 1)))], axis=2)
    return basis.reshape(math.prod(PATCH_PX), -1).astype(np.float32)


def _waves(size: tuple[int, int], frequencies: tuple[int, int]) -> Floats:
    """(height, width, waves) of the DCT."""
    down = cosine_basis(size[1])[: frequencies[0]]
    across = cosine_basis(size[0])[: 2 * frequencies[1] : 2]
    return np.einsum("iy,jx->yxij", down, across).reshape(size[1], size[0], -1)


def lips_move(descriptors: Floats) -> bool:
    """Whether the shape ever changes by more than the tracker's noise on a still picture."""
    heights = descriptors[np.isfinite(descriptors[:, 0]), LIP_HEIGHTS].astype(np.float32)
    return len(heights) > 1 and bool(np.ptp(heights, axis=0).max() > STILL_RANGE)


def without_repeats(times: Floats, descriptors: Floats) -> tuple[Floats, Floats]:
    """A poor call that is recorded at a full rate repeats its frames, which reads as no speech.

    Each picture is kept once, at the middle of the time for which it is shown.
    """
    if len(descriptors) < 3:
        return times, descriptors
    looks = descriptors[:, SHAPE_WIDTH : SHAPE_WIDTH + REPEAT_COLUMNS].astype(np.float32)
    changes = np.nan_to_num(np.abs(np.diff(looks, axis=0)).mean(axis=1, keepdims=True))
    # Lips, even generated ones, seldom rest, move for a single frame, and rest again.
    is_jerk = REPEAT_SHARE * changes > cv2.dilate(changes, np.array([[1], [0], [1]], np.uint8))
    in_jerks, in_all = (cv2.blur(one, (1, JERKY_FRAMES)) for one in (changes * is_jerk, changes))
    is_repeat = changes < REPEAT_SHARE * cv2.dilate(changes, np.ones((NEAR_FRAMES, 1), np.uint8))
    is_repeat &= (in_jerks > LEAST_JERKY_SHARE * in_all) & np.isfinite(
        looks[1:, :1] + looks[:-1, :1]
    )
    is_repeat &= ~is_jerk | (changes < LEAST_FRESH_CHANGE)
    # A longer stretch is a frozen picture, and must be read as one.
    for start, stop in runs_of(is_repeat[:, 0]):
        is_repeat[start:stop] = times[stop] - times[start] < LONGEST_HOLD_S
    if not is_repeat.any():
        return times, descriptors
    firsts = np.flatnonzero(np.r_[True, ~is_repeat[:, 0]])
    lasts = np.r_[firsts[1:], len(times)] - 1
    return (times[firsts] + times[lasts]) / 2, descriptors[firsts]


def lip_speed(times: Floats, descriptors: Floats, hops: range) -> Floats:
    """(hops,): how much the lips' heights change per hop, over the half second around each."""
    changes, gap_s = [np.zeros(1, np.float32)], longest_gap_s(times)
    for start in range(0, len(hops), CHUNK_HOPS):
        at = np.array(hops[start : start + CHUNK_HOPS + 1]) / HOP_RATE_HZ
        heights = interpolate(times, descriptors[:, LIP_HEIGHTS], at, gap_s)
        changes.append(np.nan_to_num(np.diff(heights, axis=0) ** 2).mean(axis=1))
    power: Array = cv2.blur(np.concatenate(changes)[:, None], (1, HOP_RATE_HZ // 2))
    return np.sqrt(power[:, 0].clip(0))


def in_chunks(count: int, compute: Callable[[int, int], Floats]) -> Floats:
    """A network's rows for `count` hops, with no seams. `compute(start, stop)` gives a part."""
    result = None
    for start in range(0, count, CHUNK_HOPS):
        low, high = max(start - CONTEXT_HOPS, 0), min(start + CHUNK_HOPS + CONTEXT_HOPS, count)
        rows = compute(low, high)[start - low :][:CHUNK_HOPS]
        if result is None:
            result = np.empty((count, *rows.shape[1:]), np.float32)
        result[start : start + CHUNK_HOPS] = rows
    assert result is not None
    return result


def bridged(mask: Array, longest_gap: float) -> Array:
    """The mask with the short gaps inside it filled."""
    filled = mask.copy()
    for start, stop in runs_of(~mask):
        filled[start:stop] = start > 0 and stop < len(mask) and stop - start <= longest_gap
    return filled


def hops_within(times: Floats) -> range:
    """The hops from the first of some ascending times to the last."""
    return range(math.ceil(times[0] * HOP_RATE_HZ), math.floor(times[-1] * HOP_RATE_HZ) + 1)


def lip_input(times: Floats, descriptors: Floats, hops: range) -> Floats:
    """The network's (hops, LIP_INPUT_WIDTH) input from one track's frames.

    The last column is 1 where the lips are seen. All of a row is 0 where they are not.
    """
    at = np.array(hops) / HOP_RATE_HZ
    values = interpolate(times, descriptors, at, longest_gap_s(times))
    is_seen = np.isfinite(values[:, 0])
    after = np.searchsorted(times, at).clip(max=len(times) - 1)
    away_s = np.minimum(np.abs(times[after] - at), np.abs(at - times[(after - 1).clip(0)]))
    # Below 4 frames a second, the network has seen nothing staler.
    staleness = ((away_s - FRESH_S) / STALE_UNIT_S).clip(0, 5) * is_seen
    gap = 2 * np.nan_to_num(np.tanh(inner_gap(values) / 2))
    columns = [less_running_mean(values, HOP_RATE_HZ), gap, staleness, is_seen]
    return np.column_stack(columns).astype(np.float32)


def inner_gap(descriptors: Floats) -> Floats:
    """The opening between the middles of the inner lips."""
    return descriptors[..., LOWER_LIP] - descriptors[..., UPPER_LIP]


def less_running_mean(values: Floats, rate_hz: float, span_s: float = RUNNING_MEAN_S) -> Floats:
    """Takes out what changes slowly: the person, the light, the microphone. NaN becomes 0."""
    if not len(values):
        return values
    is_known = np.isfinite(values[:, :1])
    known = np.where(is_known, values, np.float32(0))
    window = (1, round(span_s * rate_hz) | 1)
    mean: Array = cv2.blur(known, window, borderType=cv2.BORDER_CONSTANT)
    mean /= cv2.blur(is_known.astype(np.float32), window, borderType=cv2.BORDER_CONSTANT) + 1e-9
    known -= mean
    known *= is_known
    return known


def sound_input(log_mel: Floats) -> Floats:
    """The network's sound input, (m, 40) at 100 a second: the same at any level or tone colour."""
    window = np.ones((round(RUNNING_MEAN_S * 2 * HOP_RATE_HZ) | 1, 1), np.uint8)
    floor = cv2.dilate(log_mel.max(axis=1, keepdims=True), window) - np.float32(HEARD_RANGE)
    return less_running_mean(np.logaddexp(log_mel, floor), 2 * HOP_RATE_HZ) / 2
