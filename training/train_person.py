"""Trains the embedding that tells whether two faces of one recording are the same person's.

Each face must lie nearer its own person's centre than any other's, by a margin (Wang et al. 2018).
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.faces.crops import HEAD_CENTRE, HEAD_CROP_EYE_DISTANCES, HEAD_CROP_PX
from training import augment
from training.augment import each, happens, normal, uniform
from training.face_training import parse_arguments, train
from training.fitting import Residual, conv
from training.material import Material

WIDTH = 128
MARGIN, SHARPNESS = 0.25, 30
UNIT_PX = HEAD_CROP_PX[0] / HEAD_CROP_EYE_DISTANCES
SHARES = {"lfw": 0.35, "lfw-turned": 0.17, "fairface": 0.15, "turned": 0.14, "clips": 0.05}
SHARES |= {"cfp": 0.04, "cfp-side": 0.05, "london": 0.03, "london-side": 0.02}


class PersonNet(nn.Module):
    def __init__(self, people: int = 0) -> None:
        super().__init__()
        self.grey = nn.Sequential(nn.InstanceNorm2d(1, eps=4.0), conv(1, 24, 2, 5))
        self.colour = nn.Conv2d(2, 24, 3, 1, 1, bias=False)
        self.body = nn.Sequential(
            conv(24, 48, 2),
            Residual(48),
            conv(48, 96, 2),
            Residual(96),
            conv(96, 128, 2),
            Residual(128),
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear(128 * HEAD_CROP_PX[0] * HEAD_CROP_PX[1] // 256, WIDTH, bias=False),
            nn.BatchNorm1d(WIDTH, affine=False),
        )
        if people:
            self.centres = nn.Parameter(0.05 * torch.randn(people, WIDTH))

    def forward(self, grey: Tensor, colours: Tensor) -> Tensor:
        """(n, WIDTH) of unit length."""
        colours = (colours - colours.mean((2, 3), keepdim=True)) / 10
        return functional.normalize(self.body(self.grey(grey) + self.colour(colours)))


def draw(material: Material, count: int) -> tuple[Tensor, Tensor, Tensor]:
    pictures = material.people.bincount()[material.people]
    # One picture teaches little about what changes, and a few people have hundreds.
    emphasis = (pictures / 4).clamp(max=1) * (12 / pictures).clamp(max=1) ** 0.7
    faces = torch.multinomial(material.probabilities(SHARES, emphasis), count, replacement=True)
    to_units = augment.crop_to_units(HEAD_CROP_PX, HEAD_CROP_EYE_DISTANCES)
    to_units[1, 2] += HEAD_CENTRE.imag
    view = augment.jitter(count, 0.035, 4, 0.04) @ augment.bend(count) @ to_units
    matrices = material.frames[faces] @ view
    crops = material.crops(faces, matrices, HEAD_CROP_PX)
    points, _ = material.labels(faces, matrices)
    # Two people often share a room, so what is behind a head must tell nothing.
    middle = points[:, :17].mean(1) - normal(2 * count, 1).view(-1, 2)
    middle[:, 1] -= 0.5 * UNIT_PX
    radius = UNIT_PX * uniform(count, 1.05, 1.7)
    crops[:, -1:] *= augment.blob(
        crops, middle, torch.stack([radius, 1.35 * radius], 1), 0 * radius
    )
    behind = augment.patches(material, count, HEAD_CROP_PX, grey=False)
    crops = augment.over(crops, behind, 0.6)
    place = points[:, 51] + normal(2 * count, 14).view(-1, 2)
    hidden = augment.obstacles(crops, place, uniform(count, 3, 11)) * each(happens(count, 0.2))
    crops = augment.cover(crops, behind.flip(0), hidden, UNIT_PX)
    colours = augment.spoil_colours(crops[:, 1:], 0.7, hue_deg=7)
    return augment.spoil(crops[:, :1]), colours, material.people[faces]


def main() -> None:
    arguments = parse_arguments(__doc__, 20_000, 384)
    material = Material(arguments.work)
    net = PersonNet(int(material.people.max()) + 1)

    def loss(grey: Tensor, colours: Tensor, people: Tensor) -> Tensor:
        cosines = net(grey, colours) @ functional.normalize(net.centres).T
        margins = torch.zeros_like(cosines).scatter_(1, people[:, None], MARGIN)
        return functional.cross_entropy(SHARPNESS * (cosines - margins), people)

    train("person", net, partial(draw, material), loss, arguments)


if __name__ == "__main__":
    main()
