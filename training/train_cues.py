"""Trains the phone network on the open sound that `training.cue_labels` has labelled.

python -m training.train_cues SETS WORK, where SETS is the folder of labelled sets.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.cues.phones import CLASSES, SHAPE_CLASSES, membership
from liptrace.features.mfcc import BAND_COUNT
from training.acoustics import on_device, ramp, uniform
from training.cue_voices import Sampler, load_sets
from training.fitting import DEVICE, conv, fit, parse_arguments
from training.release import load_weights

BATCH = 128 if DEVICE.type == "cuda" else 24
CHANNELS = 192
DILATIONS = (1, 1, 2, 1, 4, 1, 2, 8, 1, 16, 2, 1)
# After four blocks, the network still knows how a phone was said.
HIDDEN_DEPTH = 10
VOICE_PIECES = 44_000
DROPOUT = 0.1
LABEL_SMOOTHING = 0.02
GROUPING_WEIGHTS = (0.5, 0.3, 0.8)
PEAK_ROWS = 301
# Whatever is this far below the loudest nearby band counts as silence. Natural log of power.
DYNAMIC_RANGE = 15.0


class SharedDropout(nn.Dropout):
    """With one mask for the whole batch, since random numbers are slow on a CPU."""

    def forward(self, values: Tensor) -> Tensor:
        return values * super().forward(torch.ones_like(values[:1])) if self.training else values


class Block(nn.Module):
    """For (n, channels, 1, hops). Convolutions are fastest with time on the last axis."""

    def __init__(self, channels: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(channels, channels, (1, 3), 1, (0, dilation), (1, dilation), bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            SharedDropout(dropout),
            nn.Conv2d(channels, channels, 1, bias=False),
            nn.BatchNorm2d(channels),
        )
        nn.init.constant_(self.body[-1].weight, 0.3)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.body(values)


class PhoneNet(nn.Module):
    """(n, rows, 40) log mel in; (n, rows / 2, classes) probabilities and a hidden layer out."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv(2, 32, (2, 1), 5),
            conv(32, 48, 2),
            conv(48, 48),
            nn.Conv2d(48, CHANNELS, (BAND_COUNT // 4, 1), bias=False),
            nn.BatchNorm2d(CHANNELS),
            SharedDropout(DROPOUT),
            *(Block(CHANNELS, dilation, DROPOUT) for dilation in DILATIONS),
            nn.ReLU(),
            SharedDropout(DROPOUT),
            nn.Conv2d(CHANNELS, len(CLASSES), 1),
        )
        self.register_buffer("_mean", torch.full((1, 1, 21, 1), 1 / 21), persistent=False)

    def levelled(self, log_mel: Tensor) -> Tensor:
        """(n, 2, rows, 40): the level above the floor, and its mean over 1.5 s.

        The mean shows the microphone's colour. It is not taken out, which would erase a held note.
        """
        loudest = log_mel.amax(2)[:, None]
        peak = functional.max_pool1d(loudest, PEAK_ROWS, 1, PEAK_ROWS // 2).transpose(1, 2)
        level = functional.softplus(log_mel - peak + DYNAMIC_RANGE)[:, None] / 4
        mean = functional.conv2d(level, self._mean, padding=(70, 0), dilation=(7, 1))
        return torch.cat([level, mean], 1)

    def layers(self, levelled: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the layer that the lip network reads."""
        values = levelled.transpose(-1, -2).contiguous(memory_format=torch.channels_last)
        hidden = self.body[:HIDDEN_DEPTH](values)
        last, head = self.body[HIDDEN_DEPTH:-1](hidden).squeeze(2).transpose(1, 2), self.body[-1]
        # As a matrix product, the last layer is spared by `quantise`.
        logits = functional.linear(last, head.weight.flatten(1), head.bias)
        return logits, hidden.squeeze(2).transpose(1, 2)

    def forward(self, log_mel: Tensor) -> tuple[Tensor, Tensor]:
        logits, hidden = self.layers(self.levelled(log_mel))
        return logits.softmax(2), hidden


def masked(levelled: Tensor) -> Tensor:
    """With a few bands and rows hidden (SpecAugment, Park et al. 2019)."""
    count, _, rows, _ = levelled.shape
    level, mean = levelled.unbind(1)
    for _ in range(2):
        bands = (ramp(BAND_COUNT) - uniform(count, 0, BAND_COUNT)).abs() < uniform(count, -2, 3.5)
        moment = (ramp(rows) - uniform(count, 0, rows)).abs() < uniform(count, -2, 4)
        level = torch.where(bands[:, None] | moment[..., None], mean, level)
    return torch.stack([level, mean], 1)


@cache
def _groupings() -> list[Tensor]:
    """(classes, classes) each: 1 for the same phone, shape, or use of the lips."""
    shapes = membership(*SHAPE_CLASSES.values())
    lips = membership(*(SHAPE_CLASSES[shape] for shape in "AFG"))
    lips = np.column_stack([lips, 1 - lips.sum(1)])
    return [on_device(groups @ groups.T) for groups in (np.eye(len(CLASSES)), shapes, lips)]


def loss_of(net: PhoneNet, log_mel: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy of the set of classes that each label allows, in each grouping."""
    levelled = masked(net.levelled(log_mel))
    with torch.autocast(DEVICE.type, torch.bfloat16):
        logits, _ = net.layers(levelled)
    logs = logits.float().log_softmax(2)
    probabilities = logs.exp()
    allowed = ((labels[..., None] >> ramp(len(CLASSES)).long()) & 1).float()
    likelihood = sum(
        weight * ((probabilities * (allowed @ same > 0)).sum(2) + 1e-12).log().mean()
        for weight, same in zip(GROUPING_WEIGHTS, _groupings(), strict=True)
    )
    return -likelihood - LABEL_SMOOTHING * logs.mean()


def main() -> None:
    arguments = parse_arguments(__doc__, 8000, can_fine_tune=True)
    sampler = Sampler(load_sets(arguments.data), VOICE_PIECES)
    net = PhoneNet().to(DEVICE, memory_format=torch.channels_last)
    if arguments.init:
        net.load_state_dict(load_weights(arguments.init))
    fit(
        net,
        lambda: loss_of(net, *sampler.sample(BATCH)),
        arguments.work / "cues.pt",
        arguments.steps,
        seconds=arguments.seconds,
        resume=arguments.resume,
        rate=0.012 * math.sqrt(BATCH / 128),
        decay=0.1,
        report_every=200,
        is_static=True,
        step_dtype=torch.bfloat16,
    )


if __name__ == "__main__":
    main()
