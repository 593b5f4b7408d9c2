"""Trains the face detector on faces pasted over backgrounds, and on frames of the clips."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from liptrace.core.arrays import Floats
from liptrace.core.frame import Frame, stretch
from liptrace.core.geometry import crop_matrix, transform
from liptrace.faces.crops import Pose, mouth_centre, pose_of
from liptrace.faces.detector import MIDDLE_EYE_DISTANCE_PX, STRIDE_PX
from training import augment
from training.fitting import Residual, conv, export, fit, parse_arguments, stack
from training.labels import Material
from training.quantise import quantise

BATCH = 32
SIDE_PX = 96
SIZE = (SIDE_PX, SIDE_PX)
CELLS = (np.arange(0, SIDE_PX, STRIDE_PX) + 1j * np.arange(0, SIDE_PX, STRIDE_PX)[:, None]).ravel()


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        head = nn.Conv2d(32, 5, 1)
        nn.init.zeros_(head.weight)
        head.bias.data = torch.tensor([-4.0, 0, 0, 0, 0])
        self.body = nn.Sequential(
            conv(1, 8, 2, 5), conv(8, 16, 2), conv(16, 16), conv(16, 32, 2), Residual(32), head
        )

    def forward(self, pictures: Tensor) -> Tensor:
        """Per cell: face logit, x and y in cells, log size and angle."""
        return self.body(pictures / 64 - 2)


def random_across(rng: Generator) -> complex:
    """The eye line of a face in the patch; some are too large, and count as background."""
    size = np.exp(rng.uniform(*np.log((9.5, 24) if rng.random() < 0.92 else (36, 70))))
    degrees = rng.normal(0, 10) if rng.random() < 0.65 else rng.uniform(-48, 48)
    return complex(size * np.exp(1j * np.radians(degrees)))


def halved_crop(frame: Frame, to_picture: Floats) -> Floats:
    """Shrinks by halves first, as the pyramid does; that is also much faster for a tiny face."""
    while np.hypot(*to_picture[:2, 0]) > 1.5 and min(frame.size) > 8:
        half = cv2.resize(frame.luma, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        frame, to_picture = Frame.from_grey(half), stretch((2, 2), (1, 1)) @ to_picture
    return frame.crop(to_picture, SIZE)


def place_face(
    rng: Generator, material: Material, in_scene_share: float, wanted: Pose
) -> tuple[Floats, Floats, list[Floats]]:
    """A patch that shows a face at a pose, where it lies in its picture, and all its faces."""
    face = material.face(rng, in_scene_share)
    pose = pose_of(face.points)
    factor = pose.across / wanted.across
    middle = pose.centre + factor * (complex(SIDE_PX - 1, SIDE_PX - 1) / 2 - wanted.centre)
    matrix, points = augment.view(rng, face, crop_matrix(middle, factor * SIDE_PX, SIZE), SIZE)
    others = [transform(np.linalg.inv(matrix), other) for other in face.others]
    inside = augment.inside_mask(face.frame, matrix, SIZE)
    return halved_crop(face.frame, matrix), inside, [points, *others]


def compose(rng: Generator, material: Material) -> tuple[Floats, list[Pose]]:
    patch = augment.random_patch(rng, material.background(rng), SIZE)
    poses: list[Pose] = []
    is_scene = rng.random() < 0.2
    for _ in range(1 if is_scene else rng.choice([0, 2, 3, 4])):
        wanted = Pose(complex(*rng.uniform(4, SIDE_PX - 4, 2)), random_across(rng))
        size = abs(wanted.across)
        if any(abs(wanted.centre - p.centre) < 1.1 * (size + abs(p.across)) for p in poses):
            continue
        pixels, mask, faces = place_face(rng, material, 1.0 if is_scene else 0.15, wanted)
        if not is_scene:
            radii = size * rng.uniform(0.85, 1.6) * np.array([1, 1.2])
            degrees = np.degrees(np.angle(wanted.across))
            mask *= augment.ellipse_mask(SIZE, wanted.centre, radii, degrees, rng.uniform(0.4, 2))
            faces = faces[:1]
            if rng.random() < 0.2:  # the same seam around no face
                pixels, faces = augment.random_patch(rng, material.background(rng), SIZE), []
        patch += mask * (pixels * rng.uniform(0.5, 1.15) - patch)
        if faces and rng.random() < 0.12:
            place = mouth_centre(faces[0]) + augment.nudge(rng, 0.4 * size)
            augment.cover(rng, patch, patch[::-1].copy(), place, size * rng.uniform(0.15, 0.4))
        poses += [pose_of(points) for points in faces]
    return patch, poses


def sample(rng: Generator, material: Material) -> tuple[Floats, Floats, Floats]:
    """A patch; per cell its class (1 face, 0 background, -1 too close to call) and the pose."""
    patch, poses = compose(rng, material)
    classes = np.zeros(len(CELLS))
    targets = np.zeros((4, len(CELLS)))
    for centre, across in poses:
        size = abs(across)
        if size > 34:
            continue
        shift = centre - CELLS
        classes[(np.abs(shift) < 6 + 0.35 * size) & (classes == 0)] = -1
        if 9 < size < 25:
            near = np.abs(shift) < 6
            classes[near] = 1
            targets[:2, near] = shift[near].real / STRIDE_PX, shift[near].imag / STRIDE_PX
            targets[2:, near] = [[np.log(size / MIDDLE_EYE_DISTANCE_PX)], [np.angle(across)]]
    return augment.spoil(rng, patch, 0.4)[None], classes, targets


def main() -> None:
    arguments = parse_arguments(__doc__, 7000)
    rng = np.random.default_rng(arguments.seed)
    material = Material(arguments.data, arguments.work)
    net = Detector().to(memory_format=torch.channels_last)
    checkpoint = arguments.work / "detector.pt"
    if arguments.resume:
        net.load_state_dict(torch.load(checkpoint))

    def batch_loss() -> Tensor:
        patches, classes, targets = stack(sample(rng, material) for _ in range(BATCH))
        values = net(patches).flatten(2)
        is_face = classes == 1
        missed = functional.softplus(-values[:, 0][is_face]).sum()
        invented = functional.softplus(values[:, 0][classes == 0]).sum()
        misplaced = (values[:, 1:] - targets).abs().sum(1)[is_face].sum()
        return (missed + invented + misplaced) / is_face.sum().clamp(min=1)

    fit(net, batch_loss, checkpoint, arguments.steps)
    export(net, "detector", torch.zeros(1, 1, *SIZE), free_axes=(2, 3))
    quantise("detector", (sample(rng, material)[:1] for _ in range(200)))


if __name__ == "__main__":
    main()
