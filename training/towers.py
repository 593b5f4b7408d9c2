"""The two networks whose outputs, multiplied hop by hop, score a match of lips and sound.

Inside, values are (n, channels, hops, 1): ONNX Runtime is quickest at two-dimensional convolutions.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from liptrace.cues.phones import PHONES
from liptrace.features.mfcc import BAND_COUNT
from liptrace.sync.signals import LIP_INPUT_WIDTH

EMBEDDING = 32
DETECTOR_CHANNELS = 32
MATCH_SHARE = 0.3


class Stack(nn.Module):
    """Residual convolutions over time. Hops that the mask hides act like those beyond the ends."""

    def __init__(self, channels: int, dilations: tuple[int, ...], dropout: float = 0.0) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels) for _ in range(len(dilations) + 1))
        self.convolutions = nn.ModuleList(
            nn.Conv2d(channels, channels, (3, 1), 1, (dilation, 0), (dilation, 1))
            for dilation in dilations
        )
        self.dropout = nn.Dropout2d(dropout)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        for norm, convolution in zip(self.norms, self.convolutions, strict=False):
            active = self.dropout(norm(x).relu())
            x = x + convolution(active if mask is None else active * mask)
        return self.norms[-1](x).relu()


class Detector(nn.Module):
    """A narrow branch that looks further, for what takes a second to tell: talking, or overlap."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, DETECTOR_CHANNELS, 1)
        self.stack = Stack(DETECTOR_CHANNELS, (3, 9, 18))
        self.logit = nn.Conv2d(DETECTOR_CHANNELS, 1, 1)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.logit(self.stack(self.narrow(x), mask))[:, 0, :, 0].float()


def by_hop(x: Tensor) -> Tensor:
    return x[..., 0].transpose(1, 2)


def shortened(embedding: Tensor) -> Tensor:
    """Shorter than 1, so that no hop can outweigh the others."""
    return embedding * (1 + (embedding * embedding).sum(-1, keepdim=True)).rsqrt()


class LipOutputs(NamedTuple):
    """Logits, but for the embedding. The phones serve only in training."""

    embedding: Tensor
    talking: Tensor
    phones: Tensor


class LipTower(nn.Module):
    """(n, hops, LIP_INPUT_WIDTH) in. Each hop is read alone first, and then their course."""

    def __init__(self, channels: int = 96) -> None:
        super().__init__()
        self.each_hop = nn.Sequential(
            nn.Conv2d(LIP_INPUT_WIDTH, 192, 1),
            nn.BatchNorm2d(192),
            nn.ReLU(),
            nn.Dropout2d(0.1),
            nn.Conv2d(192, 48, 1),
        )
        self.front = nn.Conv2d(48, channels, (5, 1), 1, (2, 0))
        self.stack = Stack(channels, (2, 1, 4), dropout=0.2)
        self.head = nn.Conv2d(channels, EMBEDDING + len(PHONES), 1)
        self.talking = Detector(channels)

    def forward(self, values: Tensor) -> LipOutputs:
        x = values.transpose(1, 2)[..., None]
        is_seen = x[:, -1:]
        x = self.stack(self.front(self.each_hop(x) * is_seen), is_seen)
        embedding, phones = by_hop(self.head(x)).split([EMBEDDING, len(PHONES)], 2)
        return LipOutputs(shortened(embedding), self.talking(x, is_seen), phones)


class SoundOutputs(NamedTuple):
    """The embedding ends with a bias, which is added to the product. The rest are logits."""

    embedding: Tensor
    speech: Tensor
    overlap: Tensor
    phones: Tensor


class SoundTower(nn.Module):
    """(n, 2 hops, 40) in.

    Video is scarce, and a trunk that the match trained freely would learn the clips by heart. So
    only MATCH_SHARE of that gradient reaches it.
    """

    def __init__(self, channels: int = 128, maps: int = 32) -> None:
        super().__init__()
        self.bands = nn.Sequential(
            nn.Conv2d(1, maps, 5, 2, 2), nn.ReLU(), nn.Conv2d(maps, maps, 3, (1, 2), 1), nn.ReLU()
        )
        self.front = nn.Conv2d(maps * BAND_COUNT // 4, channels, 1)
        self.stack = Stack(channels, (1, 2, 4, 8, 1, 12, 3, 1))
        self.match = nn.Conv2d(channels, EMBEDDING + 1, (5, 1), 1, (2, 0))
        self.head = nn.Conv2d(channels, 1 + len(PHONES), 1)
        self.overlap = Detector(channels)

    def forward(self, values: Tensor, is_video: Tensor | None = None) -> SoundOutputs:
        bands = self.bands(values[:, None]).permute(0, 2, 3, 1).flatten(2)
        damped = x = self.stack(self.front(bands.transpose(1, 2)[..., None]))
        if is_video is not None:
            share = 1 - is_video.view(-1, 1, 1, 1) * (1 - MATCH_SHARE)
            damped = x.detach().lerp(x, share.to(x.dtype))
        match, head = by_hop(self.match(damped)).float(), by_hop(self.head(x)).float()
        embedding = torch.cat([shortened(match[..., :-1]), match[..., -1:] / 10], 2)
        return SoundOutputs(embedding, head[..., 0], self.overlap(x), head[..., 1:])


class Towers(nn.Module):
    """One sound tower, and several for the lips, whose mean depends less on the few clips."""

    def __init__(self, members: int = 2) -> None:
        super().__init__()
        self.lips = nn.ModuleList(LipTower() for _ in range(members))
        self.sound = SoundTower()


class ShippedLips(nn.Module):
    """(1, hops, EMBEDDING + 1): the members' mean embedding, and the logit of talking."""

    def __init__(self, towers: Towers) -> None:
        super().__init__()
        self.members = towers.lips

    def forward(self, values: Tensor) -> Tensor:
        outputs = [member(values) for member in self.members]
        rows = [torch.cat([one.embedding, one.talking[..., None]], 2) for one in outputs]
        return sum(rows[1:], rows[0]) / len(rows)


class ShippedSound(nn.Module):
    """(1, hops, EMBEDDING + 3): the embedding, its bias, and the logits of speech and overlap."""

    def __init__(self, towers: Towers) -> None:
        super().__init__()
        self.tower = towers.sound

    def forward(self, values: Tensor) -> Tensor:
        heard = self.tower(values)
        others = torch.stack([heard.speech, heard.overlap], 2)
        return torch.cat([heard.embedding, others], 2)
