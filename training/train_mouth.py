"""Trains the net that reads the mouth: 20 points, their expected error, and which are seen."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from liptrace.faces.crops import LIPS, MOUTH_CROP_EYE_DISTANCES, MOUTH_CROP_PX
from training import augment
from training.augment import each, happens, normal, uniform
from training.face_training import parse_arguments, train
from training.material import Material
from training.mouth_net import MouthNet

SHARES = {"fairface": 0.55, "clips": 0.14, "london": 0.03, "cfp": 0.04}
SHARES |= {"cfp-side": 0.08, "london-side": 0.01, "turned": 0.15}
UNIT_PX = MOUTH_CROP_PX[0] / MOUTH_CROP_EYE_DISTANCES
HARSHNESS = 0.7


def views(material: Material, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Faces, the matrices of their crops, and which of those miss the mouth."""
    points, sizes = material.points, material.frames[:, :2, 0].norm(dim=1)
    openings = (points[:, 62] - points[:, 66]).norm(dim=1) / sizes
    # Wide-open mouths are rare, and the hardest.
    emphasis = material.draws * (1 + 3 * ((openings - 0.13) / 0.1).clamp(0, 1.5))
    faces = torch.multinomial(material.probabilities(SHARES, emphasis), count, replacement=True)
    frames = material.frames[faces]
    frames[:, :2, 2] = points[faces, 48:60].mean(1)
    is_elsewhere, way = happens(count, 0.025), uniform(count, 0, 2 * torch.pi)
    reach = uniform(count, 0.55, 1) * is_elsewhere
    aside = augment.placing(0 * way + 0.97, 0 * way, reach * way.cos(), reach * way.sin())
    rough = augment.jitter(count, torch.where(happens(count, 0.25), 0.07, 0.03), 5, 0.08)
    bend = augment.bend(count)
    bend[:, 1, 1] /= 1 + (openings[faces] > 0.17) * uniform(count, -0.35, 0.35).relu()
    to_units = augment.crop_to_units(MOUTH_CROP_PX, MOUTH_CROP_EYE_DISTANCES)
    return faces, frames @ aside @ rough @ bend @ to_units, is_elsewhere


def draw(material: Material, count: int) -> tuple[Tensor, ...]:
    """Crops, their colours, their lip points and weights, and how much of each point shows."""
    faces, matrices, is_elsewhere = views(material, count)
    behind = augment.patches(material, count, MOUTH_CROP_PX, grey=False)
    crops = augment.over(material.crops(faces, matrices, MOUTH_CROP_PX), behind, 0.5)
    crops = torch.where(each(is_elsewhere & happens(count, 0.4)), behind, crops)
    points, weights = material.labels(faces, matrices)
    lips, kind = points[:, LIPS], uniform(count)
    is_large = kind < 0.045
    place = lips.mean(1) + normal(2 * count).view(-1, 2) * torch.where(is_large, 5.0, 18.0)[:, None]
    radius_px = torch.where(is_large, uniform(count, 14, 30), uniform(count, 4, 16))
    hidden = augment.obstacles(crops, place, radius_px) * each(kind < 0.14)
    hidden += augment.face_masks(crops, points) * each(kind > 0.985)
    crops = augment.cover(crops, behind.flip(0), hidden, UNIT_PX)
    grid = 2 * lips[:, :, None] / (lips.new_tensor(MOUTH_CROP_PX) - 1) - 1
    covered = functional.grid_sample(hidden, grid, align_corners=True).flatten(1)
    shown = (1 - covered) * ~is_elsewhere[:, None]
    grey, colours = augment.spoil(crops[:, :1], HARSHNESS), crops[:, 1:]
    return (
        grey,
        augment.spoil_colours(colours, HARSHNESS),
        lips,
        weights[:, LIPS],
        shown.clamp(0, 1),
    )


def lip_loss(predicted: Tensor, points: Tensor, weights: Tensor) -> Tensor:
    """Per sample. Errors across the contour, and in the opening, count more than those along it."""
    miss, outer = predicted - points, points[:, :12]
    gaps = (miss[:, 13:16, 1] - miss[:, 17:20, 1].flip(1)).abs() * weights[:, 13:16]
    miss = miss * weights[..., None]
    tangents = functional.normalize(outer.roll(-1, 1) - outer.roll(1, 1), dim=2)
    across = (miss[:, :12, 0] * tangents[..., 1] - miss[:, :12, 1] * tangents[..., 0]).abs().mean(1)
    inner = miss[:, 12:, 1].abs().mean(1)
    return 0.5 * miss.abs().mean((1, 2)) + 0.5 * across + 0.3 * inner + 0.3 * gaps.mean(1)


def main() -> None:
    arguments = parse_arguments(__doc__, 40_000, 512)
    net = MouthNet()

    def loss(grey: Tensor, colours: Tensor, lips: Tensor, weights: Tensor, shown: Tensor) -> Tensor:
        predicted, quality, first = net(grey, colours)
        errors = lip_loss(predicted, lips, weights)
        seen = ((shown.mean(1) - 0.35) / 0.35).clamp(0, 1)
        expected = (errors.detach() / weights.mean(1)).clamp(0.1, 8).log()
        placing = errors + 0.3 * lip_loss(first, lips, weights)
        placing = placing + 0.15 * (quality[:, 0] - expected).square()
        surprise = functional.binary_cross_entropy_with_logits
        seeing = 0.5 * surprise(quality[:, 1], seen) + 0.15 * surprise(quality[:, 2:], shown)
        return (seen * placing).mean() + seeing

    train("mouth", net, partial(draw, Material(arguments.work, fine=True)), loss, arguments)


if __name__ == "__main__":
    main()
