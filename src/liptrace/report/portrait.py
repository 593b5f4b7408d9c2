"""A picture of a face with the fitted lip contour."""

import cv2
import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.geometry import crop_matrix, transform
from liptrace.core.track import Track
from liptrace.features.contour import CONTOUR_ROLES, fit_contour
from liptrace.features.measures import INNER_ROLES, lip_measures_px
from liptrace.media.info import MediaInfo
from liptrace.media.stills import read_rgb
from liptrace.report.drawing import GREEN, YELLOW, draw_lines

SIZE_PX = (480, 480)
MARGIN = 1.35


def portrait(info: MediaInfo, track: Track) -> tuple[Array, float]:
    """The face in a frame where the mouth is open and well seen, and that frame's time."""
    opening = np.nan_to_num(lip_measures_px(track)[:, 0])
    row = int(np.argmax(track.confidence * (1 + np.minimum(opening, np.percentile(opening, 90)))))
    x0, y0, x1, y1 = track.boxes[row].tolist()
    matrix = crop_matrix(complex(x0 + x1, y0 + y1) / 2, MARGIN * max(x1 - x0, y1 - y0), SIZE_PX)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    time_s = float(track.times[row])
    rgb = cv2.warpAffine(read_rgb(info, time_s), matrix[:2], SIZE_PX, flags=flags)
    points, scheme = transform(np.linalg.inv(matrix), track.landmarks[row]), track.scheme
    draw_lines(rgb, [points[scheme.role(r)] for r in INNER_ROLES if scheme.has(r)], YELLOW, 1)
    if scheme.has(*CONTOUR_ROLES):
        draw_lines(rgb, list(fit_contour(points[None], scheme).outline()), GREEN, 2)
    return rgb, time_s
