"""Pictures of a tracked face: thumbnails, and a portrait with the fitted lip contour."""

import math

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


def clearest_row(track: Track) -> int:
    """A frame in which the mouth is open and well seen."""
    opening = np.nan_to_num(lip_measures_px(track)[:, 0])
    return int(np.argmax(track.confidence * (1 + np.minimum(opening, np.percentile(opening, 90)))))


def face_picture(info: MediaInfo, track: Track, row: int, side_px: int) -> tuple[Array, Floats]:
    """The upright face in one of its frames, and its points in that picture."""
    x0, y0, x1, y1 = track.boxes[row].tolist()
    across = MARGIN * max(x1 - x0, y1 - y0) * (-1j) ** (track.rotation_deg // 90)
    matrix = crop_matrix(complex(x0 + x1, y0 + y1) / 2, across, (side_px, side_px))
    # Sampled finely first, since a large face would alias.
    fine = max(math.ceil(abs(across) / side_px), 1)
    size, flags = (fine * side_px,) * 2, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    to_picture = matrix @ stretch(size, (side_px, side_px))
    rgb = cv2.warpAffine(read_rgb(info, float(track.times[row])), to_picture[:2], size, flags=flags)
    rgb = cv2.resize(rgb, (side_px, side_px), interpolation=cv2.INTER_AREA)
    return rgb, transform(np.linalg.inv(matrix), track.landmarks[row])


def thumbnail_uri(info: MediaInfo, track: Track, time_s: float) -> str:
    row = min(int(np.searchsorted(track.times, time_s)), len(track) - 1)
    return picture_uri(face_picture(info, track, row, THUMBNAIL_PX)[0], "jpeg")


def portrait(info: MediaInfo, track: Track) -> tuple[Array, float]:
    """The face with its lip contour, and that frame's time."""
    row, scheme = clearest_row(track), track.scheme
    rgb, points = face_picture(info, track, row, PORTRAIT_PX)
    draw_lines(rgb, [points[scheme.role(r)] for r in INNER_ROLES if scheme.has(r)], YELLOW, 1)
    if scheme.has(*CONTOUR_ROLES):
        draw_lines(rgb, list(fit_contour(points[None], scheme).outline()), GREEN, 2)
    return rgb, float(track.times[row])
