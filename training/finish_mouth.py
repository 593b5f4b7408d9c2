"""Calibrates the trained mouth net on the dev photos' human labels, and ships it.

python -m training.finish_mouth DATA WORK
"""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from liptrace.core.arrays import Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, as_xy
from liptrace.core.weights import WEIGHTS_FOLDER, network
from liptrace.faces.crops import (
    LIPS,
    MOUTH_CROP_EYE_DISTANCES,
    MOUTH_CROP_PX,
    mouth_centre,
    pose_of,
)
from liptrace.faces.mouth import MIRRORED_ORDER, read_mouth, read_mouth_carefully
from liptrace.media.photo import read_photo
from testkit.lip_error import lip_error, read_pts
from training import augment
from training.fitting import export, parse_arguments
from training.labels import Material
from training.mouth_net import COUNT, MouthNet
from training.quantise import quantise
from training.train_mouth import sample

ACCURATE_PERCENT = 3.0
VERSIONS = 12

Photos = list[tuple[Frame, Floats]]


class Shipped(nn.Module):
    def __init__(self, net: MouthNet, bias_px: Floats) -> None:
        super().__init__()
        self.net, self.bias_px = net, torch.from_numpy(bias_px).float()

    def forward(self, grey: Tensor, colours: Tensor) -> tuple[Tensor, Tensor]:
        points, quality, _ = self.net(grey, colours)
        return points + self.bias_px, quality


def ship(net: MouthNet, bias_px: Floats) -> None:
    width, height = MOUTH_CROP_PX
    examples = torch.zeros(1, 1, height, width), torch.zeros(1, 2, height // 2, width // 2)
    export(Shipped(net, bias_px), "mouth", *examples)
    network.cache_clear()


def labelled_photos(data: Path) -> Photos:
    paths = sorted(data.glob("faces/dev/helen/*.pts"))
    return [(Frame.from_rgb(read_photo(p.with_suffix(".jpg"), "RGB")), read_pts(p)) for p in paths]


def outline_bias_px(photos: Photos) -> Floats:
    """(COUNT, 2): where people put the outer lips' points, from the net's. 12 free numbers.

    It is the same for a mirrored face. The inner lips get none, so that shut lips stay shut.
    """
    misses = []
    for frame, label in photos:
        across = pose_of(label).across
        mouth = read_mouth_carefully(frame, mouth_centre(label), across)
        misses.append((as_complex(label[48:60]) - mouth.points[:12]) / across)
    bias = np.zeros(COUNT, complex)
    bias[:12] = as_complex(np.median(as_xy(np.array(misses)), axis=0))
    symmetric = (bias - bias[MIRRORED_ORDER].conj()) / 2
    return as_xy(symmetric * MOUTH_CROP_PX[0] / MOUTH_CROP_EYE_DISTANCES)


def accurate_logit(photos: Photos) -> list[float]:
    """From the log of the expected error to the log odds of lips within 3% of the label."""
    rng, log_errors, is_accurate = np.random.default_rng(0), [], []
    for frame, label in photos:
        photo, across = frame.luma.astype(np.float32), pose_of(label).across
        for version in range(VERSIONS):
            grey = photo.copy()
            if version % 3 == 1:
                place = mouth_centre(label) + across * augment.nudge(rng, 0.3)
                augment.cover(rng, grey, photo[::-1], place, abs(across) * rng.uniform(0.1, 0.3))
            elif version % 3 == 2:
                grey = augment.spoil(rng, cv2.GaussianBlur(grey, (0, 0), rng.uniform(1, 6)), 2)
            spoilt = replace(frame, luma=grey, chroma=() if version % 3 else frame.chroma)
            centre = mouth_centre(label) + across * augment.nudge(rng, 0.02)
            mouth, points = read_mouth(spoilt, centre, across), label.copy()
            points[LIPS] = as_xy(mouth.points)
            if mouth.is_seen:
                log_errors.append(mouth.log_error)
                is_accurate.append(lip_error(points, label) <= ACCURATE_PERCENT)
    model = LogisticRegression(C=100).fit(np.c_[log_errors], is_accurate)
    return [round(model.coef_.item(), 3), round(model.intercept_.item(), 3)]


def main() -> None:
    arguments = parse_arguments(__doc__, 0)
    net = MouthNet(torch.zeros(COUNT, 2))
    net.load_state_dict(torch.load(arguments.work / "mouth.pt"))
    photos = labelled_photos(arguments.data)
    ship(net, np.zeros((COUNT, 2)))
    ship(net, outline_bias_px(photos))
    rng, material = np.random.default_rng(arguments.seed), Material(arguments.data, arguments.work)
    quantise("mouth", (sample(rng, material, 0.5)[:2] for _ in range(500)))
    constants = json.dumps({"accurate_logit": accurate_logit(photos)})
    (WEIGHTS_FOLDER / "mouth.json").write_text(constants + "\n")
    print(constants)


if __name__ == "__main__":
    main()
