"""The net that reads the mouth: a first answer from the whole crop, then a look at each point."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.faces.crops import LIPS, MOUTH_CROP_EYE_DISTANCES, MOUTH_CROP_PX
from liptrace.faces.mean_face import MEAN_FACE
from training.fitting import crop_reader, zeroed_linear

COUNT = 20
WIDTHS = (16, 32, 64, 160)
OUTPUT_SCALE_PX = 4.0
# How far below each point the finest features are read, in crop pixels.
PROBES_PX = (-2.5, 0.0, 2.5)
LOCAL_WIDTH, NOTE_WIDTH = 64, 12


class Sampler(nn.Module):
    """Reads two maps near each point, bilinearly. As products, it exports faster than a grid."""

    def __init__(self) -> None:
        super().__init__()
        # The rows and columns to be weighed: their axis, their map's stride and the probe's offset.
        lines = [(0, 2, 0.0), *((1, 2, offset) for offset in PROBES_PX), (0, 4, 0.0), (1, 4, 0.0)]
        scales, shifts = [], []
        for axis, stride, offset in lines:
            places = torch.arange(MOUTH_CROP_PX[axis] // stride)
            scales.append(torch.eye(2)[axis].expand(len(places), 2) / stride)
            shifts.append(offset / stride - places)
        self.register_buffer("scales", torch.cat(scales), persistent=False)
        self.register_buffer("shifts", torch.cat(shifts), persistent=False)

    def forward(self, fine: Tensor, middle: Tensor, points: Tensor) -> Tensor:
        """(n * COUNT, features): the fine map's at each probe, and then the middle map's."""
        (width, height), probes = (side // 2 for side in MOUTH_CROP_PX), len(PROBES_PX)
        distances = functional.linear(points.view(-1, 2), self.scales, self.shifts).abs()
        weights = torch.relu(1 - distances).view(-1, COUNT, len(self.shifts))
        x, y, middle_x, middle_y = weights.split(
            [width, probes * height, width // 2, height // 2], 2
        )
        columns = x @ fine.reshape(-1, WIDTHS[0] * height, width).transpose(1, 2)
        probed = y.reshape(-1, probes, height) @ columns.view(-1, WIDTHS[0], height).transpose(1, 2)
        rows = middle_y @ middle.permute(0, 2, 3, 1).reshape(
            -1, height // 2, WIDTHS[1] * width // 2
        )
        under = middle_x.reshape(-1, 1, width // 2) @ rows.view(-1, width // 2, WIDTHS[1])
        return torch.cat([probed.view(-1, probes * WIDTHS[0]), under.view(-1, WIDTHS[1])], 1)


class MouthNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        fine, middle, _, hidden = WIDTHS
        self.body = crop_reader(MOUTH_CROP_PX, WIDTHS, 2 * COUNT + 2)
        self.colour = nn.Conv2d(2, fine, 3, 1, 1, bias=False)
        self.local = nn.Linear(len(PROBES_PX) * fine + middle, LOCAL_WIDTH)
        self.roles = nn.Parameter(torch.zeros(COUNT, LOCAL_WIDTH))
        self.note = nn.Linear(LOCAL_WIDTH, NOTE_WIDTH)
        self.correction = nn.Sequential(
            nn.Linear(COUNT * NOTE_WIDTH + hidden, hidden),
            nn.ReLU(),
            zeroed_linear(hidden, 2 * COUNT),
        )
        self.shown = zeroed_linear(LOCAL_WIDTH, 1)
        lips = torch.from_numpy(MEAN_FACE[LIPS, :2]).float()
        lips = (lips - lips[:12].mean(0)) * MOUTH_CROP_PX[0] / MOUTH_CROP_EYE_DISTANCES
        self.register_buffer("mean_points", lips + (torch.tensor(MOUTH_CROP_PX) - 1) / 2)
        self.sample = Sampler()

    def forward(self, grey: Tensor, colours: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(n, 20, 2) crop pixels, (n, 22) of quality, and the first try at the pixels.

        Quality is the log of the expected error, then logits that the mouth and each point show.
        """
        normalise, (convolve, balance, _) = self.body[:2]
        colours = functional.instance_norm(colours, eps=3.0)
        fine = torch.relu(balance(convolve(normalise(grey))) + self.colour(colours))
        middle = self.body[2:4](fine)
        hidden = self.body[4:-1](middle)
        values = self.body[-1](hidden)
        first = values[:, :-2].reshape(-1, COUNT, 2) * OUTPUT_SCALE_PX + self.mean_points
        local = self.local(self.sample(fine, middle, first.detach())).view(-1, COUNT, LOCAL_WIDTH)
        local = torch.relu(local + self.roles).view(-1, LOCAL_WIDTH)
        notes = self.note(local).view(-1, COUNT * NOTE_WIDTH)
        correction = self.correction(torch.cat([notes, hidden], 1))
        quality = torch.cat([values[:, -2:], self.shown(local).view(-1, COUNT)], 1)
        return first + correction.reshape(-1, COUNT, 2), quality, first
