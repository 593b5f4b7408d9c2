"""Turns the mouth net's expected error into the chance that the lips are within 3% of the label.

python -m training.calibrate_mouth DATA: uses the dev photos, as they are and spoiled.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.lip_error import lip_error, read_pts
from liptrace.core.frame import Frame
from liptrace.core.weights import WEIGHTS_FOLDER
from liptrace.faces.crops import LIPS, mouth_centre, pose_of
from liptrace.faces.learned import read_mouth
from training import augment

ACCURATE_PERCENT = 3.0
VERSIONS = 12


def main() -> None:
    rng = np.random.default_rng(0)
    log_errors, is_accurate = [], []
    for path in sorted(Path(sys.argv[1]).glob("faces/dev/helen/*.pts")):
        label = read_pts(path)
        photo = cv2.imread(str(path.with_suffix(".jpg")), cv2.IMREAD_GRAYSCALE).astype(np.float32)
        across = pose_of(label).across
        for version in range(VERSIONS):
            grey = photo.copy()
            if version % 3 == 1:
                place = mouth_centre(label) + across * augment.nudge(rng, 0.3)
                augment.cover(rng, grey, photo[::-1], place, abs(across) * rng.uniform(0.1, 0.3))
            elif version % 3 == 2:
                grey = augment.spoil(rng, cv2.GaussianBlur(grey, (0, 0), rng.uniform(1, 6)), 2)
            centre = mouth_centre(label) + across * augment.nudge(rng, 0.02)
            points = label.copy()
            points[LIPS], log_error, seen_logit = read_mouth(Frame.from_grey(grey), centre, across)
            if seen_logit > 0:
                log_errors.append(log_error)
                is_accurate.append(lip_error(points, label) <= ACCURATE_PERCENT)
    model = LogisticRegression(C=100).fit(np.c_[log_errors], is_accurate)
    line = [round(model.coef_.item(), 3), round(model.intercept_.item(), 3)]
    (WEIGHTS_FOLDER / "mouth.json").write_text(json.dumps({"accurate_logit": line}) + "\n")
    print(line)


if __name__ == "__main__":
    main()
