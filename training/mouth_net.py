"""The net that reads the mouth: a first answer from the whole crop, then a look at each point."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.faces.crops import LIPS, MOUTH_CROP_EYE_DISTANCES, MOUTH_CROP_PX
from liptrace.faces.mean_face import MEAN_FACE
from training.fitting import crop_reader, zeroed_linear

COUNT = 20
WIDTHS = (16, 32, 64, 160)
OUTPUT_SCALE_PX = 4.0
# Where the finest features are read around each point, in crop pixels.
PROBES_PX = ((0.0, -2.5), (0.0, 0.0), (0.0, 2.5))
LOCAL_WIDTH, NOTE_WIDTH = 64, 12


@cache
def _to_grid(stride: int, device: torch.device) -> Tensor:
    return 2 / (torch.tensor(MOUTH_CROP_PX, device=device) - stride)


def features_at(maps: Tensor, points: Tensor, stride: int) -> Tensor:
    """(n, a, b, channels) of (n, channels, rows, columns) maps, at (n, a, b, 2) crop pixels."""
    grid = points * _to_grid(stride, points.device) - 1
    return functional.grid_sample(maps, grid, align_corners=True).permute(0, 2, 3, 1)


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
        self.register_buffer("probes", torch.tensor(PROBES_PX))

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
        at = first.detach()[:, :, None]
        probed = features_at(fine, at + self.probes, 2)
        local = torch.cat([probed.flatten(2), features_at(middle, at, 4).flatten(2)], 2)
        local = torch.relu(self.local(local) + self.roles)
        correction = self.correction(torch.cat([self.note(local).flatten(1), hidden], 1))
        quality = torch.cat([values[:, -2:], self.shown(local).flatten(1)], 1)
        return first + correction.reshape(-1, COUNT, 2), quality, first
