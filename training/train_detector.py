"""Trains the face detector on faces pasted over backgrounds."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.faces.detector import MID_GREY, MIDDLE_EYE_DISTANCE_PX, STRIDE_PX
from training import augment
from training.augment import each, happens, normal, uniform
from training.face_training import parse_arguments, train
from training.fitting import DEVICE, Residual, conv
from training.material import Material

SIDE_PX = 96
SIZE = (SIDE_PX, SIDE_PX)
FACES_PER_PATCH = 3
PIXEL_UNIT = 64
SHARES = {"fairface": 0.3, "clips": 0.1, "london": 0.03, "cfp": 0.03, "lfw": 0.14}
SHARES |= {"cfp-side": 0.18, "london-side": 0.03, "turned": 0.14, "lfw-turned": 0.05}


class DetectorNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        head = nn.Conv2d(32, 5, 1)
        nn.init.zeros_(head.weight)
        head.bias.data = torch.tensor([-4.0, 0, 0, 0, 0])
        layers = conv(1, 8, 2, 5), conv(8, 16, 2), conv(16, 16), conv(16, 32, 2)
        self.body = nn.Sequential(*layers, Residual(32), conv(32, 32), head)

    def forward(self, pictures: Tensor) -> Tensor:
        """Per cell: face logit, x and y in cells, log size and angle."""
        return self.body((pictures - MID_GREY) / PIXEL_UNIT)


def paste(material: Material, patch: Tensor, pose: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Adds a face at each (x, y, size, degrees), or the same seam around none. Says which."""
    count = len(patch)
    x, y, size, degrees = pose.unbind(1)
    faces = torch.multinomial(material.probabilities(SHARES), count, replacement=True)
    to_units = augment.placing(1 / size, -degrees, 0 * x, 0 * y)
    to_units = to_units @ augment.placing(0 * x + 1, 0 * x, -x, -y)
    matrices = material.frames[faces] @ augment.bend(count) @ to_units
    pixels, mask = material.crops(faces, matrices, SIZE, grey=True).split(1, 1)
    points, _ = material.labels(faces, matrices)
    kind = uniform(count)
    place = points[:, 51] + normal(2 * count, 0.4).view(-1, 2) * size[:, None]
    hidden = augment.obstacles(patch, place, size * uniform(count, 0.15, 0.4)) * each(kind < 0.1)
    hidden += augment.face_masks(patch, points) * each(kind > 0.92)
    pixels = augment.cover(pixels, patch.flip(0), hidden, MIDDLE_EYE_DISTANCE_PX)
    is_face = happens(count, 0.85)
    pixels = torch.where(each(is_face), pixels, augment.patches(material, count, SIZE, grey=True))
    radius = size * uniform(count, 0.95, 2)
    radii = torch.stack([radius, 1.2 * radius], 1)
    mask = mask * augment.blob(patch, pose[:, :2], radii, degrees) * each(wanted)
    return patch.lerp(pixels * each(uniform(count, 0.5, 1.15)), mask), is_face & wanted


def random_poses(count: int) -> tuple[Tensor, Tensor]:
    """(n, 4) poses, and which are upright. The others, and the too large, count as background."""
    small, large = (uniform(count, *map(math.log, ends)).exp() for ends in ((9.5, 24), (36, 70)))
    is_upright = happens(count, 0.92)
    degrees = torch.where(happens(count, 0.6), normal(count, 11), uniform(count, -48, 48))
    degrees = torch.where(is_upright, degrees, uniform(count, 80, 280))
    x, y = (uniform(count, 4, SIDE_PX - 4) for _ in "xy")
    size = torch.where(happens(count, 0.94), small, large)
    return torch.stack([x, y, size, degrees], 1), is_upright


def draw(material: Material, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Patches; per cell its class (1 face, 0 background, -1 too close to call) and the pose."""
    patch = augment.patches(material, count, SIZE, grey=True)
    steps = torch.arange(0.0, SIDE_PX, STRIDE_PX, device=DEVICE)
    cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy")).flatten(1)
    classes = torch.zeros(count, cells.shape[1], device=DEVICE)
    targets = torch.zeros(count, 4, cells.shape[1], device=DEVICE)
    has_faces, earlier, taken = happens(count, 0.8), [], torch.zeros_like(patch)
    for _ in range(FACES_PER_PATCH):
        pose, is_upright = random_poses(count)
        wanted = has_faces
        for other, is_there in earlier:
            apart_px = (pose - other)[:, :2].norm(dim=1)
            wanted = wanted & ~(is_there & (apart_px < 1.4 * pose[:, 2] + other[:, 2]))
        earlier.append((pose, wanted))
        pasted, is_face = paste(material, patch, pose, wanted)
        patch = pasted.lerp(patch, taken)
        core = augment.blob(patch, pose[:, :2], pose[:, [2, 2]], pose[:, 3])
        taken = taken.maximum(core * each(is_face))
        size, shift = pose[:, 2:3], pose[:, :2, None] - cells
        counts, apart_px = (is_face & is_upright)[:, None] & (size < 34), shift.norm(dim=1)
        classes = torch.where(counts & (apart_px < 6 + 0.35 * size) & (classes == 0), -1.0, classes)
        near = counts & (apart_px < 6)
        classes = torch.where(near, 1.0, classes)
        shape = torch.cat([(size / MIDDLE_EYE_DISTANCE_PX).log(), pose[:, 3:].deg2rad()], 1)
        found = torch.cat([shift / STRIDE_PX, shape[..., None].expand_as(shift)], 1)
        targets = torch.where(near[:, None], found, targets)
    return augment.spoil(patch, 0.4), classes, targets


def main() -> None:
    arguments = parse_arguments(__doc__, 30_000, 128)
    net = DetectorNet()

    def loss(patches: Tensor, classes: Tensor, targets: Tensor) -> Tensor:
        values = net(patches).flatten(2)
        is_face, logits = classes == 1, values[:, 0]
        missed = functional.softplus(-logits) + (values[:, 1:] - targets).abs().sum(1)
        invented = functional.softplus(logits) * (classes == 0)
        return (missed * is_face + invented).sum() / is_face.sum().clamp(min=1)

    train("detector", net, partial(draw, Material(arguments.work)), loss, arguments)


if __name__ == "__main__":
    main()
