"""Trains the net that reads the mouth: 20 points, their expected error, and whether it is seen."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from liptrace.core.arrays import Floats
from liptrace.core.geometry import similarity, transform
from liptrace.faces.crops import (
    LIPS,
    MOUTH_CROP_PX,
    mouth_centre,
    mouth_crop_matrix,
    pose_of,
)
from testkit.lip_error import INNER, OUTER, lip_error, read_pts
from training import augment
from training.fitting import fit, parse_arguments, stack
from training.labels import Face, Material, fairface_groups, load_faces
from training.mouth_net import MouthNet

BATCH = 64
# The groups whose lips are read worst are drawn more often.
EXTRA_DRAWS = {"Black": 3, "50+": 1}


def plain_matrix(face: Face) -> Floats:
    return mouth_crop_matrix(mouth_centre(face.points), pose_of(face.points).across)


def openness(face: Face) -> float:
    (_, top), (_, bottom), (left, _), (right, _) = face.points[[62, 66, 48, 54]].tolist()
    return (bottom - top) / (abs(right - left) + 1)


def sample(
    rng: Generator, material: Material, harshness: float
) -> tuple[Floats, Floats, Floats, float]:
    """A crop, its colours, its points, and the share of them that shows."""
    face = material.face(rng, 0.22)
    stretch = 1.0
    if rng.random() < 0.13:  # wide-open mouths are rare, and the hardest
        face = max((material.face(rng, 0.3) for _ in range(20)), key=openness)
        stretch = max(rng.uniform(0.7, 1.35), 1)
    across = pose_of(face.points).across
    centre = mouth_centre(face.points)
    kind = rng.random()
    is_elsewhere = kind < 0.025
    if is_elsewhere:
        centre += across * rng.uniform(0.55, 1) * augment.turn(rng, 360, 0)
    centre += across * augment.nudge(rng, 0.07 if rng.random() < 0.25 else 0.03)
    to_picture = mouth_crop_matrix(centre, across * 0.96 * augment.turn(rng, 5, 0.08))
    middle_y = (MOUTH_CROP_PX[1] - 1) / 2
    to_picture = to_picture @ [[1, 0, 0], [0, 1 / stretch, middle_y * (1 - 1 / stretch)], [0, 0, 1]]
    matrix, points = augment.view(rng, face, to_picture, MOUTH_CROP_PX)
    crop = face.frame.crop(matrix, MOUTH_CROP_PX)
    # Codecs differ in where a colour sample lies.
    shifted = matrix @ similarity(1 + 0j, augment.nudge(rng, 0.2))
    colours = face.frame.colours(shifted, MOUTH_CROP_PX)
    shown = 1.0
    if is_elsewhere:
        shown = 0.0
        if kind < 0.01:
            crop = augment.random_patch(rng, material.background(rng), MOUTH_CROP_PX)
            colours = crop[::2, ::2] * rng.normal(0, 0.15, (2, 1, 1)).astype(np.float32)
    elif kind < 0.17:
        texture = augment.random_patch(rng, material.background(rng), MOUTH_CROP_PX)
        reach, radius = (5, rng.uniform(14, 30)) if kind < 0.075 else (18, rng.uniform(4, 16))
        place = mouth_centre(points) + augment.nudge(rng, reach)
        mask = augment.cover(rng, crop, texture, place, radius)
        skin = colours[:, :4].mean((1, 2), keepdims=True)
        tint = skin + rng.normal(0, rng.choice([3, 15]), (2, 1, 1))
        colours += mask[::2, ::2] * (tint - colours)
        x, y = np.clip(points[LIPS].round().astype(int), 0, np.array(MOUTH_CROP_PX) - 1).T
        shown = 1 - float(mask[y, x].mean())
    grey = augment.spoil(rng, crop, harshness)[None]
    return grey, augment.spoil_colours(rng, colours, harshness), points[LIPS], shown


def lip_loss(predicted: Tensor, points: Tensor) -> Tensor:
    """Per sample. Errors across the contour, and in the opening, count more than those along it."""
    miss, outer = predicted - points, points[:, :12]
    tangents = functional.normalize(outer.roll(-1, 1) - outer.roll(1, 1), dim=2)
    across = (miss[:, :12, 0] * tangents[..., 1] - miss[:, :12, 1] * tangents[..., 0]).abs().mean(1)
    inner = miss[:, 12:, 1].abs().mean(1)
    opening = (miss[:, 13:16, 1] - miss[:, 17:20, 1].flip(1)).abs().mean(1)
    return 0.5 * miss.abs().mean((1, 2)) + 0.5 * across + 0.3 * inner + 0.3 * opening


def main() -> None:
    arguments = parse_arguments(__doc__, 22_000)
    rng = np.random.default_rng(arguments.seed)
    material = Material(arguments.data, arguments.work)
    groups = fairface_groups(arguments.data)
    material.tight += [
        face
        for face in material.tight
        for group in groups[face.picture_index].values()
        for _ in range(EXTRA_DRAWS.get(group, 0))
    ]
    # A second run goes on from the first with smaller steps and cleaner pictures.
    rate, harshness = (0.0025, 0.55) if arguments.resume else (0.012, 1.0)
    _, _, some_points, _ = stack(sample(rng, material, harshness) for _ in range(500))
    net = MouthNet(some_points.median(0).values).to(memory_format=torch.channels_last)
    checkpoint = arguments.work / "mouth.pt"
    if arguments.resume:
        net.load_state_dict(torch.load(checkpoint))

    def batch_loss() -> Tensor:
        grey, colours, points, shown = stack(sample(rng, material, harshness) for _ in range(BATCH))
        predicted, quality, first = net(grey, colours)
        errors = lip_loss(predicted, points)
        first_loss = 0.3 * lip_loss(first, points)
        seen = ((shown - 0.35) / 0.35).clamp(0, 1)
        error_loss = (quality[:, 0] - errors.detach().clamp(0.1, 8).log()).square()
        seen_loss = functional.binary_cross_entropy_with_logits(quality[:, 1], seen)
        return (seen * (errors + 0.15 * error_loss + first_loss)).mean() + 0.5 * seen_loss

    dev_faces = load_faces(arguments.data, arguments.work, "helen-dev")
    labels = [read_pts(p) for p in sorted(arguments.data.glob("faces/dev/helen/*.pts"))]

    def report() -> str:
        errors = []
        for face in dev_faces:
            matrix = plain_matrix(face)
            crops = (
                face.frame.crop(matrix, MOUTH_CROP_PX)[None],
                face.frame.colours(matrix, MOUTH_CROP_PX),
            )
            lips = net(*stack([crops]))[0][0].numpy()
            points = np.vstack([face.points[:48], transform(matrix, lips)])
            label = labels[face.picture_index]
            errors.append(
                [
                    lip_error(points, truth, part)
                    for truth in (label, face.points)
                    for part in (OUTER, INNER)
                ]
            )
        return f"dev outer and inner, to people and the teacher: {np.median(errors, 0).round(3)}"

    fit(net, batch_loss, checkpoint, arguments.steps, rate=rate, report=report)


if __name__ == "__main__":
    main()
