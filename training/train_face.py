"""Trains the net that places a face's 68 points and says whether it is a face at all.

Train the detector first: its false alarms on the backgrounds are this net's hard examples.
"""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from liptrace.core.arrays import Floats
from liptrace.core.frame import Frame
from liptrace.faces.crops import FACE_CROP_PX, Pose, face_crop_matrix, mouth_centre, pose_of
from liptrace.faces.detector import detect
from training import augment
from training.fitting import crop_reader, export, fit, parse_arguments, stack
from training.labels import Material
from training.quantise import quantise

BATCH = 64
OUTPUT_SCALE_PX = 5.0
POINT_WEIGHTS = torch.tensor([0.5] * 17 + [0.7] * 10 + [1.2] * 9 + [1.6] * 12 + [1.0] * 20)
NO_POINTS = np.zeros((68, 2))


class FaceNet(nn.Module):
    def __init__(self, mean_points: Tensor) -> None:
        super().__init__()
        self.body = crop_reader(FACE_CROP_PX, (16, 24, 48, 160), 137)
        self.register_buffer("mean_points", mean_points)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 68, 2) crop pixels, and (n,) logits of being a face."""
        values = self.body(crops)
        points = values[:, :136].reshape(-1, 68, 2) * OUTPUT_SCALE_PX + self.mean_points
        return points, values[:, 136] * 2


def false_alarms(rng: Generator, material: Material) -> list[tuple[Frame, Pose]]:
    """Where the detector fires in backgrounds, and in turned and inverted parts of them."""
    side = (256, 256)
    parts = [augment.random_patch(rng, scene, side) for scene in 12 * material.backgrounds]
    frames = [
        Frame.from_grey((p if i % 4 else 255 - p).astype(np.uint8)) for i, p in enumerate(parts)
    ]
    return [(frame, pose) for frame in material.backgrounds + frames for pose in detect(frame)]


def jittered(rng: Generator, pose: Pose, is_rough: bool) -> Pose:
    """As far off as a detection is, or as the frame before."""
    shift, degrees, zoom = (0.15, 13, 0.15) if is_rough else (0.05, 4, 0.05)
    centre = pose.centre + pose.across * augment.nudge(rng, shift)
    return Pose(centre, pose.across * augment.turn(rng, degrees, zoom))


def non_face(rng: Generator, material: Material, alarms: list[tuple[Frame, Pose]]) -> Floats:
    kind = rng.random()
    if kind < 0.2:
        return augment.random_patch(rng, material.background(rng), FACE_CROP_PX)
    if kind < 0.75:
        frame, pose = alarms[rng.integers(len(alarms))]
    else:  # beside a face, or a small part of one
        face = material.face(rng, 0.6)
        frame, (centre, across) = face.frame, pose_of(face.points)
        if kind < 0.87:
            pose = Pose(centre + across * rng.uniform(1, 2) * augment.turn(rng, 360, 0), across)
        else:
            pose = Pose(complex(*face.points[rng.integers(68)]), across * rng.uniform(0.15, 0.42))
    crop = frame.crop(face_crop_matrix(jittered(rng, pose, rng.random() < 0.6)), FACE_CROP_PX)
    return crop[:, ::-1] if rng.random() < 0.5 else crop


def face_sample(rng: Generator, material: Material) -> tuple[Floats, Floats]:
    face = material.face(rng, 0.22)
    pose = jittered(rng, pose_of(face.points), rng.random() < 0.4)
    matrix, points = augment.view(rng, face, face_crop_matrix(pose), FACE_CROP_PX)
    crop = face.frame.crop(matrix, FACE_CROP_PX)
    if rng.random() < 0.6:
        behind = augment.random_patch(rng, material.background(rng), FACE_CROP_PX)
        crop = behind + augment.inside_mask(face.frame, matrix, FACE_CROP_PX) * (crop - behind)
    if rng.random() < 0.25:
        texture = augment.random_patch(rng, material.background(rng), FACE_CROP_PX)
        place = mouth_centre(points) + augment.nudge(rng, rng.choice([3, 16]))
        augment.cover(rng, crop, texture, place, rng.uniform(4, 14))
    return crop, points


def main() -> None:
    arguments = parse_arguments(__doc__, 13_000)
    rng = np.random.default_rng(arguments.seed)
    material = Material(arguments.data, arguments.work)
    alarms = false_alarms(rng, material)
    print(f"{len(alarms)} false alarms to learn from", flush=True)

    def sample() -> tuple[Floats, Floats, bool]:
        is_face = rng.random() < 0.78
        crop, points = (
            face_sample(rng, material) if is_face else (non_face(rng, material, alarms), NO_POINTS)
        )
        return augment.spoil(rng, crop, 0.8)[None], points, is_face

    _, some_points = stack(face_sample(rng, material) for _ in range(500))
    net = FaceNet(some_points.mean(0)).to(memory_format=torch.channels_last)
    checkpoint = arguments.work / "face.pt"
    if arguments.resume:
        net.load_state_dict(torch.load(checkpoint))

    def batch_loss() -> Tensor:
        crops, points, is_face = stack(sample() for _ in range(BATCH))
        predicted, logits = net(crops)
        errors = ((predicted - points).norm(dim=2) * POINT_WEIGHTS).mean(1)
        return (errors * is_face).mean() + 2 * functional.binary_cross_entropy_with_logits(
            logits, is_face
        )

    fit(net, batch_loss, checkpoint, arguments.steps)
    export(net, "face", torch.zeros(1, 1, *FACE_CROP_PX[::-1]))
    quantise("face", (sample()[:1] for _ in range(500)))


if __name__ == "__main__":
    main()
