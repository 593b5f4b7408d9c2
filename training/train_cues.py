"""Trains the phone network on the open sound that `training.cue_labels` has labelled.

python -m training.train_cues SETS WORK, where SETS is the folder of labelled sets.
A checkpoint at WORK/start.pt, such as a copy of the shipped one, is fine-tuned instead.
"""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.cues.phones import CLASSES, SHAPE_CLASSES, membership
from liptrace.features.mfcc import BAND_COUNT
from training.acoustics import on_device, ramp, uniform
from training.cue_sets import SoundSet
from training.cue_voices import BACKGROUNDS, SHARES, Sampler
from training.fitting import DEVICE, conv, fit, parse_arguments
from training.release import load_weights

BATCH = 128 if DEVICE.type == "cuda" else 24
CHANNELS = 192
DILATIONS = (1, 1, 2, 1, 4, 1, 2, 8, 1, 16, 2, 1)
DROPOUT = 0.25
LABEL_SMOOTHING = 0.03
PEAK_ROWS = 301
# Whatever is this far below the loudest nearby band counts as silence. Natural log of power.
DYNAMIC_RANGE = 15.0


class Block(nn.Module):
    def __init__(self, channels: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(channels, channels, (3, 1), 1, (dilation, 0), (dilation, 1), bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Conv2d(channels, channels, 1, bias=False),
            nn.BatchNorm2d(channels),
        )
        nn.init.constant_(self.body[-1].weight, 0.3)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.body(values)


class PhoneNet(nn.Module):
    """(n, rows, 40) log mel in; (n, rows / 2, classes) probabilities out."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv(2, 32, (1, 2), 5),
            conv(32, 48, 2),
            conv(48, 48),
            nn.Conv2d(48, CHANNELS, (1, BAND_COUNT // 4), bias=False),
            nn.BatchNorm2d(CHANNELS),
            nn.Dropout(DROPOUT),
            *(Block(CHANNELS, dilation, DROPOUT) for dilation in DILATIONS),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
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

    def logits(self, levelled: Tensor) -> Tensor:
        return self.body(levelled)[..., 0].transpose(1, 2)

    def forward(self, log_mel: Tensor) -> Tensor:
        return self.logits(self.levelled(log_mel)).softmax(2)


class FineTunedNet(PhoneNet):
    """For a short run of small batches: without dropout, and with its normalisation frozen."""

    def train(self, mode: bool = True) -> "FineTunedNet":
        return super().train(False)


def masked(levelled: Tensor) -> Tensor:
    """With a few bands and rows hidden (SpecAugment, Park et al. 2019)."""
    count, _, rows, _ = levelled.shape
    level, mean = levelled.unbind(1)
    for _ in range(2):
        bands = (ramp(BAND_COUNT) - uniform(count, 0, BAND_COUNT)).abs() < uniform(count, -2, 3.5)
        moment = (ramp(rows) - uniform(count, 0, rows)).abs() < uniform(count, -2, 4)
        level = torch.where(bands[:, None] | moment[..., None], mean, level)
    return torch.stack([level, mean], 1).contiguous(memory_format=torch.channels_last)


@cache
def _same_shape() -> Tensor:
    members = membership(*SHAPE_CLASSES.values())
    return on_device(members @ members.T)


def loss_of(net: PhoneNet, log_mel: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy of the set of classes that each label allows, and that of their shapes."""
    levelled = masked(net.levelled(log_mel))
    with torch.autocast(DEVICE.type, torch.bfloat16):
        logits = net.logits(levelled)
    logs = logits.float().log_softmax(2)
    allowed = ((labels[..., None] >> ramp(len(CLASSES)).long()) & 1).float()
    phones, shapes = (
        logs.masked_fill(classes == 0, -1e4).logsumexp(2).mean()
        for classes in (allowed, allowed @ _same_shape())
    )
    return -phones.lerp(shapes, 0.5).lerp(logs.mean(), LABEL_SMOOTHING)


def main() -> None:
    arguments = parse_arguments(__doc__, 8000)
    paths = [arguments.data / f"{name}.npz" for name in (*SHARES, *BACKGROUNDS)]
    sampler = Sampler({path.stem: SoundSet.load(path) for path in paths if path.exists()})
    is_fine_tuning = (start := arguments.work / "start.pt").exists()
    net = (FineTunedNet if is_fine_tuning else PhoneNet)()
    net.to(DEVICE, memory_format=torch.channels_last)
    if is_fine_tuning:
        net.load_state_dict(load_weights(start))
    fit(
        net,
        lambda: loss_of(net, *sampler.sample(BATCH)),
        arguments.work / "cues.pt",
        arguments.steps,
        seconds=arguments.seconds,
        resume=arguments.resume,
        rate=0.002 if is_fine_tuning else 0.012,
        decay=0.1,
        report_every=200,
        is_static=True,
    )


if __name__ == "__main__":
    main()
