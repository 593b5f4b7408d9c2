"""Pictures of a tracked face: thumbnails, and a portrait with the fitted lip contour."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import stretch
from liptrace.core.geometry import crop_matrix, transform
from liptrace.core.track import Track
from liptrace.features.contour import CONTOUR_ROLES, fit_contour
from liptrace.features.measures import INNER_ROLES, lip_measures_px
from liptrace.formats.drawing import GREEN, YELLOW, draw_lines
from liptrace.media.info import MediaInfo
from liptrace.media.stills import read_rgb
from liptrace.report.html import picture_uri

PORTRAIT_PX, THUMBNAIL_PX = 480, 128
MARGIN = 1.35
# Of a track's best confidence: any frame with this much will do for a thumbnail.
CLEAR_SHARE = 0.8
# A second of video that must be decoded first outweighs this share of the best merit.
CHARGE_PER_S = 0.2


class Portraits:
    """Pictures of one recording's faces, as data URIs, from frames that are quick to decode."""

    def __init__(self, info: MediaInfo, key_times: Sequence[float]) -> None:
        self._key_times = key_times
        # Faces that share the screen mostly get the same frame.
        self._rgb_at = lru_cache(2)(partial(read_rgb, info))
        self._portrayed_rows: dict[Track, int] = {}

    def with_contour(self, track: Track) -> tuple[str, float]:
        """The face with its mouth open and its lip contour drawn, and that frame's time."""
        opening, scheme = np.nan_to_num(lip_measures_px(track)[:, 0]), track.scheme
        merits = track.confidence * (1 + np.minimum(opening, np.percentile(opening, 90)))
        row = self._portrayed_rows[track] = best_near_key_frame(
            track.times, merits, self._key_times
        )
        time_s = float(track.times[row])
        rgb, points = _face_picture(self._rgb_at(time_s), track, row, PORTRAIT_PX)
        draw_lines(rgb, [points[scheme.role(r)] for r in INNER_ROLES if scheme.has(r)], YELLOW, 1)
        if scheme.has(*CONTOUR_ROLES):
            draw_lines(rgb, list(fit_contour(points[None], scheme).outline()), GREEN, 2)
        return picture_uri(rgb, "jpeg"), time_s

    def thumbnail(self, track: Track) -> str:
        merits = np.minimum(track.confidence, CLEAR_SHARE * track.confidence.max())
        row = self._portrayed_rows.get(
            track, best_near_key_frame(track.times, merits, self._key_times)
        )
        return _thumbnail_uri(self._rgb_at(float(track.times[row])), track, row)


def best_near_key_frame(times: Floats, merits: Floats, key_times: Sequence[float]) -> int:
    """The index of the greatest merit, less a charge for what must be decoded to get there."""
    keys = np.array([min(0, times[0]), *key_times])
    lead_s = times - keys[np.searchsorted(keys, times, "right") - 1]
    return int(np.argmax(merits / (merits.max() or 1) - CHARGE_PER_S * lead_s))


def thumbnail_uri(info: MediaInfo, track: Track, time_s: float) -> str:
    """A small picture of the face at that time."""
    row = min(int(np.searchsorted(track.times, time_s)), len(track) - 1)
    return _thumbnail_uri(read_rgb(info, float(track.times[row])), track, row)


def _thumbnail_uri(picture: Array, track: Track, row: int) -> str:
    return picture_uri(_face_picture(picture, track, row, THUMBNAIL_PX)[0], "jpeg")


def _face_picture(picture: Array, track: Track, row: int, side_px: int) -> tuple[Array, Floats]:
    """The upright face in one of its frames, and its points in that picture."""
    points = track.landmarks[row]
    (x0, y0), (x1, y1) = np.fmin.reduce(points).tolist(), np.fmax.reduce(points).tolist()
    across = MARGIN * max(x1 - x0, y1 - y0) * (-1j) ** (track.rotation_deg // 90)
    matrix = crop_matrix(complex(x0 + x1, y0 + y1) / 2, across, (side_px, side_px))
    # Sampled finely first, since a large face would alias.
    fine = max(math.ceil(abs(across) / side_px), 1)
    size, flags = (fine * side_px,) * 2, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    to_picture = matrix @ stretch(size, (side_px, side_px))
    rgb = cv2.warpAffine(picture, to_picture[:2], size, flags=flags)
    rgb = cv2.resize(rgb, (side_px, side_px), interpolation=cv2.INTER_AREA)
    return rgb, transform(np.linalg.inv(matrix), points)
