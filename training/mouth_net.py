"""The net that reads the mouth: a first answer from the whole crop, then a look at each point."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.faces.crops import MOUTH_CROP_PX
from training.fitting import crop_reader, zeroed_linear

COUNT = 20
WIDTHS = (16, 32, 64, 160)
OUTPUT_SCALE_PX = 4.0
# Where the finest features are read around each point, in crop pixels.
PROBES_PX = ((0.0, -2.5), (0.0, 0.0), (0.0, 2.5))
LOCAL_WIDTH, NOTE_WIDTH = 64, 12


def features_at(maps: Tensor, points: Tensor, stride: int) -> Tensor:
    """(n, a, b, channels) of (n, channels, rows, columns) maps, at (n, a, b, 2) crop pixels."""
    last_px = torch.tensor(MOUTH_CROP_PX) - stride
    grid = points * (2 / last_px) - 1
    return functional.grid_sample(maps, grid, align_corners=True).permute(0, 2, 3, 1)


class MouthNet(nn.Module):
    def __init__(self, mean_points: Tensor) -> None:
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
        self.register_buffer("mean_points", mean_points)

    def forward(self, grey: Tensor, colours: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(n, 20, 2) crop pixels; (n, 2) log expected error and logit of being seen; first try."""
        normalise, (convolve, balance, _) = self.body[:2]
        colours = functional.instance_norm(colours, eps=3.0)
        fine = torch.relu(balance(convolve(normalise(grey))) + self.colour(colours))
        middle = self.body[2:4](fine)
        hidden = self.body[4:-1](middle)
        values = self.body[-1](hidden)
        first = values[:, :-2].reshape(-1, COUNT, 2) * OUTPUT_SCALE_PX + self.mean_points
        at = first.detach()[:, :, None]
        probed = features_at(fine, at + torch.tensor(PROBES_PX), 2)
        local = torch.cat([probed.flatten(2), features_at(middle, at, 4).flatten(2)], 2)
        notes = self.note(torch.relu(self.local(local) + self.roles))
        correction = self.correction(torch.cat([notes.flatten(1), hidden], 1))
        return first + correction.reshape(-1, COUNT, 2), values[:, -2:], first
