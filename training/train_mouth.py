"""Trains the net that reads the mouth: 20 points, their expected error, and whether it is seen."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.lip_error import INNER, OUTER, lip_error, read_pts
from liptrace.core.arrays import Floats
from liptrace.core.geometry import transform
from liptrace.faces.crops import LIPS, MOUTH_CROP_PX, mouth_centre, mouth_crop_matrix, pose_of
from training import augment
from training.fitting import crop_reader, export, fit, parse_arguments, stack
from training.labels import Face, Material, load_faces

BATCH = 64
OUTPUT_SCALE_PX = 4.0


class MouthNet(nn.Module):
    def __init__(self, mean_lips: Tensor) -> None:
        super().__init__()
        self.body = crop_reader(MOUTH_CROP_PX, (16, 32, 64, 160), 42)
        self.register_buffer("mean_lips", mean_lips)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 20, 2) crop pixels; (n, 2) log of the expected error, and logit of being seen."""
        values = self.body(crops)
        return values[:, :40].reshape(-1, 20, 2) * OUTPUT_SCALE_PX + self.mean_lips, values[:, 40:]


def plain_matrix(face: Face) -> Floats:
    return mouth_crop_matrix(mouth_centre(face.points), pose_of(face.points).across)


def openness(face: Face) -> float:
    (_, top), (_, bottom), (left, _), (right, _) = face.points[[62, 66, 48, 54]].tolist()
    return (bottom - top) / (abs(right - left) + 1)


def sample(rng: Generator, material: Material, harshness: float) -> tuple[Floats, Floats, float]:
    """A crop, its lips, and the share of them that shows."""
    face = material.face(rng, 0.22)
    if rng.random() < 0.12:  # wide-open mouths are rare, and the hardest
        face = max((material.face(rng, 0.3) for _ in range(20)), key=openness)
    across = pose_of(face.points).across
    centre = mouth_centre(face.points)
    kind = rng.random()
    is_elsewhere = kind < 0.025
    if is_elsewhere:
        centre += across * rng.uniform(0.55, 1) * augment.turn(rng, 360, 0)
    centre += across * augment.nudge(rng, 0.07 if rng.random() < 0.25 else 0.03)
    to_picture = mouth_crop_matrix(centre, across * augment.turn(rng, 5, 0.07))
    matrix, points = augment.view(rng, face, to_picture, MOUTH_CROP_PX)
    crop = face.frame.crop(matrix, MOUTH_CROP_PX)
    shown = 1.0
    if is_elsewhere:
        shown = 0.0
        if kind < 0.01:
            crop = augment.random_patch(rng, material.background(rng), MOUTH_CROP_PX)
    elif kind < 0.17:
        texture = augment.random_patch(rng, material.background(rng), MOUTH_CROP_PX)
        reach, radius = (5, rng.uniform(14, 30)) if kind < 0.075 else (18, rng.uniform(4, 16))
        place = mouth_centre(points) + augment.nudge(rng, reach)
        mask = augment.cover(rng, crop, texture, place, radius)
        x, y = np.clip(points[LIPS].round().astype(int), 0, np.array(MOUTH_CROP_PX) - 1).T
        shown = 1 - float(mask[y, x].mean())
    return augment.spoil(rng, crop, harshness)[None], points[LIPS], shown


def lip_loss(predicted: Tensor, lips: Tensor) -> Tensor:
    """Per sample. Errors across the contour, and in the opening, count more than those along it."""
    miss = predicted - lips
    outer = lips[:, :12]
    tangents = functional.normalize(outer.roll(-1, 1) - outer.roll(1, 1), dim=2)
    across = (miss[:, :12, 0] * tangents[..., 1] - miss[:, :12, 1] * tangents[..., 0]).abs().mean(1)
    inner = miss[:, 12:, 1].abs().mean(1)
    opening = (miss[:, 13:16, 1] - miss[:, 17:20, 1].flip(1)).abs().mean(1)
    return 0.5 * miss.abs().mean((1, 2)) + 0.5 * across + 0.3 * inner + 0.3 * opening


def main() -> None:
    arguments = parse_arguments(__doc__, 22_000)
    rng = np.random.default_rng(arguments.seed)
    material = Material(arguments.data, arguments.work)
    # A second run goes on from the first with smaller steps and cleaner pictures.
    rate, harshness = (0.005, 0.55) if arguments.resume else (0.012, 1.0)
    _, some_lips, _ = stack(sample(rng, material, harshness) for _ in range(500))
    net = MouthNet(some_lips.median(0).values).to(memory_format=torch.channels_last)
    checkpoint = arguments.work / "mouth.pt"
    if arguments.resume:
        net.load_state_dict(torch.load(checkpoint))

    def batch_loss() -> Tensor:
        crops, lips, shown = stack(sample(rng, material, harshness) for _ in range(BATCH))
        predicted, quality = net(crops)
        errors = lip_loss(predicted, lips)
        seen = ((shown - 0.35) / 0.35).clamp(0, 1)
        error_loss = (quality[:, 0] - errors.detach().clamp(0.1, 8).log()).square()
        seen_loss = functional.binary_cross_entropy_with_logits(quality[:, 1], seen)
        return (seen * (errors + 0.15 * error_loss)).mean() + 0.5 * seen_loss

    dev_faces = load_faces(arguments.data, arguments.work, "helen-dev")
    labels = [read_pts(p) for p in sorted(arguments.data.glob("faces/dev/helen/*.pts"))]

    def report() -> str:
        errors = []
        for face in dev_faces:
            matrix = plain_matrix(face)
            lips, _ = net(torch.from_numpy(face.frame.crop(matrix, MOUTH_CROP_PX))[None, None])
            points = np.vstack([face.points[:48], transform(matrix, lips[0].numpy())])
            label = labels[face.picture_index]
            errors.append([lip_error(points, label, part) for part in (OUTER, INNER)])
        return f"dev lip error, outer and inner: {np.median(errors, 0).round(3)}"

    fit(net, batch_loss, checkpoint, arguments.steps, rate=rate, report=report)
    export(net, "mouth", torch.zeros(1, 1, *MOUTH_CROP_PX[::-1]), (0,))


if __name__ == "__main__":
    main()
