"""Trains the net that hears phone groups and lip shapes. It never sees GRID.

python -m training.train_cues DATA WORK, after sync_clips, train_sync, cue_speech and cue_teacher.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.cues.phones import PHONE_SHAPES
from liptrace.features.mfcc import BAND_COUNT, mel_spectrogram
from liptrace.features.resample import interpolate
from liptrace.sync.signals import SHAPE_WIDTH, inner_gap, sound_input
from training.fitting import fit, parse_arguments, stack
from training.sounds import Surroundings, other_voice, resample
from training.sync_clips import load_clips
from training.towers import CHANNELS, Block, sound_tower

BATCH = 16
STEPS = 150
GROUPS = len(PHONE_SHAPES)
DILATIONS = (1, 2, 4, 1, 8, 2, 1)
SYNTHETIC_SHARE = 0.25
NOT_SPEECH_SHARE = 0.07
CLEAR_ENOUGH = 0.5
LIPS_LEAD_ROWS = 3


class Example(NamedTuple):
    """All at 100 rows a second. `shapes` is NaN where the lips are unknown."""

    log_mel: Floats
    groups: Floats
    shapes: Floats
    name: str = ""


def filmed_examples(work: Path, split: str) -> list[Example]:
    """The labelled clips of `train` or `dev`, with the lips moved by each clip's own offset."""
    offsets = json.loads((work / "offsets.json").read_text())
    examples = []
    for clip in load_clips(work):
        labels = work / "cue-labels" / f"{clip.group}--{clip.name}.npy"
        if not clip.group.startswith(split) or not labels.exists():
            continue
        rows = np.arange(len(clip.log_mel))
        offset_ms, clarity = offsets.get(clip.name, (0, clip.group.endswith("lrs3")))
        times = rows / FEATURE_RATE_HZ + offset_ms / 1000
        shapes = interpolate(clip.times, clip.lips[0, :, :SHAPE_WIDTH], times, 0.25)
        if clarity < CLEAR_ENOUGH:
            shapes[:] = np.nan
        groups = resample(np.load(labels), rows / 2, np.arange(GROUPS))
        examples.append(Example(clip.log_mel, groups, shapes, labels.stem))
    return examples


def as_one_face(examples: list[Example]) -> tuple[list[Example], Floats]:
    """Each speaker's shapes less their own mean, and at a common size; and the mean of all."""
    means, spreads = np.full((len(examples), SHAPE_WIDTH), np.nan), np.full(len(examples), np.nan)
    for index, (_, groups, shapes, _) in enumerate(examples):
        speaking = shapes[(groups[:, 0] < 0.5) & np.isfinite(shapes[:, 0])]
        if len(speaking) > 50:
            means[index], spreads[index] = speaking.mean(0), inner_gap(speaking).std()
    gains = ((np.nanmedian(spreads) / spreads) ** 0.8).clip(0.4, 2)
    rows = zip(examples, means, gains, strict=True)
    alike = [e._replace(shapes=np.float32((e.shapes - mean) * gain)) for e, mean, gain in rows]
    return alike, np.nanmean(means, 0)


def with_closures_checked(example: Example) -> Example:
    """The teacher's p, b and m count for more where the film shows shut lips, less elsewhere."""
    seen = np.roll(inner_gap(example.shapes), LIPS_LEAD_ROWS)
    evidence = np.nan_to_num(np.exp(-1.2 * (seen + 1)).clip(0.1, 3), nan=1)
    is_closure = np.array([shape == "A" for shape in PHONE_SHAPES.values()])
    groups = example.groups**1.3 * np.where(is_closure, evidence[:, None], 1)
    return example._replace(groups=groups / groups.sum(1, keepdims=True))


def synthetic_examples(work: Path) -> list[Example]:
    examples = []
    for piece in map(np.load, sorted(work.glob("cue-speech/*.npz"))):
        groups = np.eye(GROUPS, dtype=np.float32)[piece["groups"]]
        unknown = np.full((len(groups), SHAPE_WIDTH), np.nan, np.float32)
        examples.append(Example(mel_spectrogram(piece["sound"]).log_mel, groups, unknown))
    return examples


class Sampler:
    def __init__(self, rng: Generator, filmed: list[Example], synthetic: list[Example]) -> None:
        self.rng, self.examples = rng, filmed + synthetic
        self.surroundings = Surroundings(rng, [example.log_mel for example in filmed])
        lengths = np.array([len(example.log_mel) for example in filmed]) ** 0.7
        self._chances = np.append(
            lengths / lengths.sum() * (1 - SYNTHETIC_SHARE),
            np.full(len(synthetic), SYNTHETIC_SHARE / len(synthetic)),
        )

    def sample(self) -> tuple[Floats, Floats, Floats]:
        rng = self.rng
        log_mel, groups, shapes, _ = self.examples[rng.choice(len(self.examples), p=self._chances)]
        span = np.arange(2 * STEPS) * np.exp(rng.normal(0, 0.15))
        rows = span + rng.uniform(*sorted((-30, len(log_mel) - span[-1] + 30)))
        is_heard = (rows >= 0) & (rows < len(log_mel))
        power = other_voice(rng, log_mel, rows) * is_heard[:, None]
        if rng.random() < NOT_SPEECH_SHARE:
            power, is_heard = self.surroundings.not_speech(len(rows)), is_heard & False
        sound = sound_input(self.surroundings.spoil(power)) * np.exp(rng.normal(0, 0.15))
        sound[:, rng.integers(BAND_COUNT) :][:, : rng.integers(7)] = 0
        nearest, is_heard = rows[::2].round().astype(int).clip(0, len(log_mel) - 1), is_heard[::2]
        return (
            sound,
            np.where(is_heard[:, None], groups[nearest], np.eye(GROUPS)[0]),
            np.where(is_heard[:, None], shapes[nearest], np.nan),
        )


class CueNet(nn.Module):
    """(n, time, bands) in. At half the rate: the groups' logits, and the shape less its mean."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            sound_tower().body[0],
            *map(Block, DILATIONS),
            nn.BatchNorm2d(CHANNELS),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, GROUPS + SHAPE_WIDTH, 1),
        )

    def forward(self, bands: Tensor) -> tuple[Tensor, Tensor]:
        values = self.body(bands[:, None])[..., 0].transpose(1, 2)
        return values[..., :GROUPS], values[..., GROUPS:]


def loss_of(net: CueNet, sound: Tensor, groups: Tensor, shapes: Tensor) -> Tensor:
    logits, estimates = net(sound)
    errors = estimates - torch.where(shapes.isnan(), estimates.detach(), shapes)
    # What lips do in a pause cannot be heard.
    weights = 1 - 0.7 * groups[..., 0]
    misses = functional.huber_loss(inner_gap(errors), 0 * weights, reduction="none", delta=1.5)
    squares = errors.square().mean(2) + misses
    return functional.cross_entropy(logits.mT, groups.mT) + (squares * weights).mean()


def held_out_report(net: CueNet, examples: list[Example]) -> str:
    correlations, agreements = [], []
    for log_mel, groups, shapes, _ in examples:
        logits, estimates = (x[0].numpy() for x in net(torch.tensor(sound_input(log_mel))[None]))
        agreements.append(np.mean(logits.argmax(1) == groups[::2].argmax(1)))
        if (is_seen := np.isfinite(shapes[::2, 0])).any():
            pair = inner_gap(estimates)[is_seen], inner_gap(shapes[::2])[is_seen]
            correlations.append(np.corrcoef(*pair)[0, 1])
    return f"opening r {np.median(correlations):.3f}, as the teacher {np.mean(agreements):.3f}"


def main() -> None:
    arguments = parse_arguments(__doc__, 3000)
    filmed, _ = as_one_face(filmed_examples(arguments.work, "train"))
    held_out = filmed_examples(arguments.work, "dev")
    rng = np.random.default_rng(arguments.seed)
    sampler = Sampler(
        rng, [*map(with_closures_checked, filmed)], synthetic_examples(arguments.work)
    )
    net = CueNet().to(memory_format=torch.channels_last)
    checkpoint = arguments.work / "cues.pt"
    if arguments.resume:
        net.load_state_dict(torch.load(checkpoint))

    def batch_loss() -> Tensor:
        return loss_of(net, *stack(sampler.sample() for _ in range(BATCH)))

    fit(
        net,
        batch_loss,
        checkpoint,
        arguments.steps,
        decay=0.1,
        report=lambda: held_out_report(net, held_out),
    )


if __name__ == "__main__":
    main()
