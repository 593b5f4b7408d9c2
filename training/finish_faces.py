"""Exports the four face networks in 8 bits, and calibrates the lips on the dev photos.

python -m training.finish_faces DATA WORK [NAME...] writes to the staged weights (see `release`).
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from liptrace.core.arrays import Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_xy
from liptrace.faces.crops import LIPS, mouth_centre, pose_of
from liptrace.faces.mouth import read_mouth
from liptrace.media.photo import read_photo
from testkit.lip_error import lip_error, read_pts
from training import augment, train_detector, train_face, train_mouth, train_person
from training.fitting import DEVICE, export
from training.material import Material
from training.mouth_net import MouthNet
from training.outer_lips import refit_outer_lips
from training.quantise import quantise
from training.release import keep_checkpoint, load_weights, staged

NAMES = ("detector", "face", "mouth", "person")
DATA = ["FairFace", "London Set", "CFP", "the training clips", "ImageNet samples", "LFW"]
SAMPLES = 300
ACCURATE_PERCENT = 3.0
VERSIONS = 9

Photos = list[tuple[Frame, Floats]]


class ShippedMouth(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, grey: Tensor, colours: Tensor) -> tuple[Tensor, Tensor]:
        return self.net(grey, colours)[:2]


def trained(name: str, work: Path) -> tuple[nn.Module, list[Tensor]]:
    """The network, and typical inputs."""
    material = Material(work, fine=name == "mouth")
    net, inputs = {
        "detector": (
            train_detector.DetectorNet,
            lambda: train_detector.draw(material, SAMPLES)[:1],
        ),
        "face": (train_face.FaceNet, lambda: train_face.draw_faces(material, SAMPLES)[:1]),
        "mouth": (MouthNet, lambda: train_mouth.draw(material, SAMPLES)[:2]),
        "person": (train_person.PersonNet, lambda: train_person.draw(material, SAMPLES)[:2]),
    }[name]
    net, weights = net(), load_weights(work / f"{name}.pt")
    weights.pop("centres", None)
    net.load_state_dict(weights)
    return net, [values.cpu().contiguous() for values in inputs()]


def labelled_photos(data: Path) -> Photos:
    paths = sorted(data.glob("faces/dev/helen/*.pts"))
    return [(Frame.from_rgb(read_photo(p.with_suffix(".jpg"), "RGB")), read_pts(p)) for p in paths]


def spoilt(frame: Frame, label: Floats, version: int, rng: np.random.Generator) -> Frame:
    """The photo as it is, partly covered, or blurred and noisy."""
    if version % 3 == 0:
        return frame
    size_px, (height, width) = abs(pose_of(label).across), frame.luma.shape
    grey = (
        frame.luma if version % 3 == 1 else cv2.GaussianBlur(frame.luma, (0, 0), rng.uniform(1, 6))
    )
    grey = torch.tensor(
        grey[None, None, : height // 8 * 8, : width // 8 * 8], device=DEVICE
    ).float()
    if version % 3 == 1:
        place = grey.new_tensor(label[48:60].mean(0) + size_px * rng.normal(0, 0.3, (1, 2)))
        mask = augment.obstacles(grey, place, size_px * augment.uniform(1, 0.1, 0.3))
        grey = augment.cover(grey, grey.flip(2), mask, size_px)
    else:
        grey = augment.spoil(grey, 2)
    return replace(frame, luma=grey[0, 0].cpu().contiguous().numpy(), chroma=())


def accurate_logit(photos: Photos) -> list[float]:
    """From the log of the expected error to the log odds of lips within 3% of the label."""
    rng, log_errors, is_accurate = np.random.default_rng(0), [], []
    for frame, label in photos:
        across = pose_of(label).across
        for version in range(VERSIONS):
            centre = mouth_centre(label) + across * complex(*rng.normal(0, 0.02, 2))
            mouth = read_mouth(spoilt(frame, label, version, rng), centre, across)
            if mouth.is_seen:
                points = np.vstack([label[: LIPS.start], as_xy(mouth.points)])
                log_errors.append(mouth.log_error)
                is_accurate.append(lip_error(points, label) <= ACCURATE_PERCENT)
    model = LogisticRegression(C=100).fit(np.c_[log_errors], is_accurate)
    return [round(model.coef_.item(), 3), round(model.intercept_.item(), 3)]


def export_network(name: str, photos: Photos, work: Path) -> nn.Module:
    torch.manual_seed(0)
    net, inputs = trained(name, work)
    if isinstance(net, MouthNet):
        refit_outer_lips(net, photos, inputs)
    shipped, examples = ShippedMouth(net) if name == "mouth" else net, [one[:1] for one in inputs]
    export(shipped, staged(f"{name}.onnx"), *examples, free_axes=(2, 3) * (name == "detector"))
    quantise(name, zip(*(values.numpy() for values in inputs), strict=True), clips=name == "mouth")
    return net


def finish(name: str, photos: Photos, work: Path) -> None:
    net = export_network(name, photos, work)
    if name == "mouth":
        constants = json.dumps({"accurate_logit": accurate_logit(photos)})
        staged("mouth.json").write_text(constants + "\n")
    run, finished = (
        torch.load(work / f"{name}.pt", map_location="cpu"),
        work / f"{name}-finished.pt",
    )
    torch.save(run | {"net": net.state_dict()}, finished)
    keep_checkpoint(name, finished, DATA[:-1] if name == "mouth" else DATA)


def main() -> None:
    data, work = map(Path, sys.argv[1:3])
    photos = labelled_photos(data)
    for name in sys.argv[3:] or NAMES:
        finish(name, photos, work)


if __name__ == "__main__":
    main()
