"""The presets' geometry, frame by frame as the two projects describe it, and with no liptrace."""

import cv2
import numpy as np

MEAN_FACE = {
    28: (128.49, 106.92),
    33: (128.87, 137.30),
    36: (92.52, 94.37),
    39: (112.77, 94.94),
    42: (145.53, 94.53),
    45: (166.68, 93.57),
    48: (107.17, 157.20),
    54: (152.19, 156.99),
}
CORNERS = np.array([[0, 95, 0, 95], [0, 0, 95, 95], [1, 1, 1, 1]])


def auto_avsr(landmarks):
    """For each frame, the 2x3 map from picture to canvas, and the crop's top left corner there."""
    for index, own in enumerate(landmarks):
        margin = min(6, index, len(landmarks) - 1 - index)
        shape = landmarks[index - margin : index + margin + 1].mean(axis=0)
        shape += own.mean(axis=0) - shape.mean(axis=0)
        reference = np.array(list(MEAN_FACE.values()))
        matrix, _ = cv2.estimateAffinePartial2D(shape[list(MEAN_FACE)], reference, method=cv2.LMEDS)
        yield matrix, corner_of(matrix, shape)


def av_hubert(landmarks):
    for index, own in enumerate(landmarks):
        if index == 0 or index + 12 <= len(landmarks):
            matrix = five_point_fit(landmarks[index : index + 12].mean(axis=0))
        yield matrix, corner_of(matrix, own)


def five_point_fit(shape):
    indices = (33, 36, 39, 42, 45)
    equations = [row for x, y in shape[list(indices)] for row in ([x, -y, 1, 0], [y, x, 0, 1])]
    a, b, x, y = np.linalg.lstsq(equations, np.ravel([MEAN_FACE[i] for i in indices]), rcond=None)[
        0
    ]
    return np.array([[a, -b, x], [b, a, y]])


def corner_of(matrix, shape):
    return np.round(np.clip(matrix @ [*shape[48:68].mean(axis=0), 1], 48, 208) - 48)


GEOMETRY = {"auto-avsr": auto_avsr, "av-hubert": av_hubert}


def largest_miss_px(preset, landmarks, crop_to_source):
    """How far any crop's corner is from where the preset puts it, in the crop's pixels."""
    expected = GEOMETRY[preset](landmarks.astype(float))
    return max(
        np.abs(matrix @ ours @ CORNERS - corner[:, None] - CORNERS[:2]).max()
        for (matrix, corner), ours in zip(expected, crop_to_source, strict=True)
    )


def crop(picture, matrix, corner):
    x, y = corner.astype(int)
    return cv2.warpAffine(picture, matrix, (256, 256))[y : y + 96, x : x + 96]
