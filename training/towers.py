"""The two nets whose outputs, multiplied step by step, score a match of lips and sound."""

import torch
from torch import Tensor, nn

from liptrace.cues.phones import PHONE_SHAPES
from liptrace.features.mfcc import BAND_COUNT
from liptrace.sync.signals import LIP_INPUT_WIDTH

CHANNELS = 96
EMBEDDING = 24
DROPOUT = 0.2


class Block(nn.Module):
    def __init__(self, dilation: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.BatchNorm2d(CHANNELS),
            nn.ReLU(),
            nn.Dropout2d(dropout),
            nn.Conv2d(CHANNELS, CHANNELS, (3, 1), 1, (dilation, 0), (dilation, 1)),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Tower(nn.Module):
    """(n, time, values) in; (n, steps, EMBEDDING + extras) out, the embedding shorter than 1."""

    def __init__(self, front: nn.Module, dilations: tuple[int, ...], extras: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            front,
            *(Block(dilation, DROPOUT) for dilation in dilations),
            nn.BatchNorm2d(CHANNELS),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, EMBEDDING + extras, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        values = self.body(x[:, None])[..., 0].transpose(1, 2)
        embedding = values[..., :EMBEDDING]
        embedding = embedding * (1 + (embedding * embedding).sum(2, keepdim=True)).rsqrt()
        return torch.cat([embedding, values[..., EMBEDDING:]], 2)


class ValuesToChannels(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(2).transpose(1, 2)[..., None]


def lip_tower() -> Tower:
    """Its extra outputs are the phone groups' logits, which serve only in training."""
    front = nn.Sequential(
        ValuesToChannels(), nn.Conv2d(LIP_INPUT_WIDTH, CHANNELS, (5, 1), 1, (2, 0))
    )
    return Tower(front, (2, 1, 4), len(PHONE_SHAPES))


def sound_tower() -> Tower:
    """Its extra outputs are the logit of speech, and then the phone groups'."""
    front = nn.Sequential(
        nn.Conv2d(1, 16, 5, 2, 2),
        nn.ReLU(),
        nn.Conv2d(16, 24, 3, (1, 2), 1),
        nn.ReLU(),
        ValuesToChannels(),
        nn.Conv2d(24 * BAND_COUNT // 4, CHANNELS, 1),
    )
    return Tower(front, (1, 2, 4, 1), 1 + len(PHONE_SHAPES))


class Pair(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lips, self.sound = lip_tower(), sound_tower()
        self.log_gain = nn.Parameter(torch.tensor(-0.5))


class Ensemble(nn.Module):
    """Towers side by side: the product of two ensembles' embeddings is the members' mean score."""

    def __init__(self, towers: list[Tower], gains: list[float]) -> None:
        super().__init__()
        self.towers, self.gains = nn.ModuleList(towers), gains

    def forward(self, x: Tensor) -> Tensor:
        outputs = [tower(x) for tower in self.towers]
        parts = [out[..., :EMBEDDING] * gain for out, gain in zip(outputs, self.gains, strict=True)]
        extras = sum(out[..., EMBEDDING : -len(PHONE_SHAPES)] for out in outputs) / len(outputs)
        return torch.cat([*parts, extras], 2)
