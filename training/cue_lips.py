"""Trains and exports the network that turns phone probabilities into the lips' contour.

python -m training.cue_lips CLIPS WORK, after `finish_cues`. CLIPS is the work folder of
`training.sync_clips`. This also stages the typical mouth, and the paper's model of the same clips.
"""

import json
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from liptrace.core.arrays import Floats
from liptrace.correlate.conditional import ConditionalModel
from liptrace.cues.inference import phone_probabilities
from liptrace.cues.mouth import contours_of
from liptrace.cues.phones import CLASSES, NO_VOICE
from liptrace.cues.result import FIRST_POINT
from liptrace.faces.learned import LearnedModel
from liptrace.features.contour import fit_contour
from liptrace.features.mfcc import mel_spectrogram, mfcc
from liptrace.features.resample import interpolate
from liptrace.sync.signals import HOP_RATE_HZ, ROWS_PER_HOP, SHAPE_WIDTH, inner_gap
from training.cue_voices import at_rows
from training.fitting import export, fit, parse_arguments
from training.release import keep_checkpoint, staged
from training.sync_clips import TalkingClip, load_clips
from training.train_cues import Block

BATCH, HOPS = 32, 100
CHANNELS = 48
DILATIONS = (1, 2, 4, 8, 1)
# A clip's own offset is trusted above this.
LEAST_CONTRAST = 0.08
# Neighbouring hops are near copies.
VQ_EVERY_HOPS = 2


class Example(NamedTuple):
    """One clip, at 50 hops a second. `shapes` is NaN where the lips are hidden."""

    probabilities: Floats
    cepstra: Floats
    shapes: Floats


def example_of(clip: TalkingClip) -> Example:
    """With the lips moved by the clip's own offset, unless it is known to be in sync."""
    spectrogram = mel_spectrogram(clip.samples / np.float32(2**15))
    probabilities = phone_probabilities(spectrogram).astype(np.float32)
    offset_s = 0 if clip.group.endswith("lrs3") else clip.offset_ms / 1000
    times = np.arange(len(probabilities)) / HOP_RATE_HZ + offset_s
    shapes = interpolate(clip.times, clip.lips[0, :, :SHAPE_WIDTH], times, 0.25)
    return Example(probabilities, mfcc(spectrogram)[::ROWS_PER_HOP], shapes)


def as_one_face(examples: list[Example]) -> tuple[list[Example], Floats]:
    """Each speaker's shapes less their own mean, and at a common size; and the mean of all."""
    speaking = [
        e.shapes[(e.probabilities[:, NO_VOICE] < 0.5) & np.isfinite(e.shapes[:, 0])]
        for e in examples
    ]
    rows = [
        (example, shapes.mean(0), inner_gap(shapes).std())
        for example, shapes in zip(examples, speaking, strict=True)
        if len(shapes) > HOP_RATE_HZ / 2
    ]
    usual = np.median([spread for *_, spread in rows])
    alike = [
        e._replace(shapes=np.float32((e.shapes - mean) * np.clip(usual / spread, 0.4, 2)))
        for e, mean, spread in rows
    ]
    return alike, np.mean([mean for _, mean, _ in rows], 0)


class LipNet(nn.Module):
    """(n, hops, classes) probabilities in; (n, hops, SHAPE_WIDTH) shapes less their mean out."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(len(CLASSES), CHANNELS, (3, 1), padding=(1, 0)),
            nn.BatchNorm2d(CHANNELS),
            nn.Dropout(0.1),
            *(Block(CHANNELS, dilation, 0.2) for dilation in DILATIONS),
            nn.Conv2d(CHANNELS, SHAPE_WIDTH, 1),
        )

    def forward(self, probabilities: Tensor) -> Tensor:
        # The root lets the less likely phones, which tell how a sound was said, count too.
        values = probabilities.sqrt().transpose(1, 2)[..., None]
        return self.body(values)[..., 0].transpose(1, 2)


def batch_loss(net: LipNet, joined: Tensor) -> Tensor:
    """`joined` is (hops, classes + SHAPE_WIDTH): all the examples, end to end."""
    starts = torch.randint(len(joined), (BATCH, 1))
    pieces = joined[(starts + torch.arange(2 * HOPS)) % len(joined)]
    pieces = at_rows(pieces, torch.arange(HOPS) * (0.12 * torch.randn(BATCH, 1)).exp())
    probabilities, shapes = pieces.split([len(CLASSES), SHAPE_WIDTH], 2)
    # A script makes the probabilities surer, and noise less sure.
    sharpened = probabilities ** (0.3 * torch.randn(BATCH, 1, 1)).exp()
    estimates = net(sharpened / sharpened.sum(2, keepdim=True))
    errors = estimates - torch.where(shapes.isnan(), estimates.detach(), shapes)
    # What lips do in a pause cannot be heard.
    weights = 1 - 0.7 * probabilities[..., NO_VOICE]
    misses = functional.huber_loss(inner_gap(errors), 0 * weights, reduction="none", delta=1.5)
    return ((errors.square().mean(2) + misses) * weights).mean()


def opening_report(net: LipNet, examples: list[Example]) -> str:
    correlations = []
    for probabilities, _, shapes in examples:
        estimates, is_seen = net(torch.tensor(probabilities)[None])[0], np.isfinite(shapes[:, 0])
        correlations.append(np.corrcoef(inner_gap(estimates[is_seen]), inner_gap(shapes[is_seen])))
    return f"opening r {np.median(correlations, 0)[0, 1]:.3f}" if examples else ""


def fit_vq(examples: list[Example], mean_shape: Floats) -> ConditionalModel:
    cepstra = np.vstack([example.cepstra[::VQ_EVERY_HOPS] for example in examples])
    shapes = np.vstack([example.shapes[::VQ_EVERY_HOPS] for example in examples])
    landmarks = np.pad(contours_of(shapes + mean_shape), ((0, 0), (FIRST_POINT, 0), (0, 0)))
    distances = fit_contour(landmarks, LearnedModel().scheme).distances_px()
    return ConditionalModel().fit(cepstra, distances)


def main() -> None:
    arguments = parse_arguments(__doc__, 350)
    clips = load_clips(arguments.data)
    clips = [c for c in clips if c.group.endswith("lrs3") or c.contrast > LEAST_CONTRAST]
    taught = [clip for clip in clips if not clip.group.startswith("dev")]
    examples, mean_shape = as_one_face([*map(example_of, taught)])
    held_out = [example_of(clip) for clip in clips if clip.group.startswith("dev")]
    joined = torch.tensor(np.vstack([np.hstack([e.probabilities, e.shapes]) for e in examples]))
    net, checkpoint = LipNet(), arguments.work / "cues_lips.pt"
    fit(
        net,
        lambda: batch_loss(net, joined),
        checkpoint,
        arguments.steps,
        seconds=arguments.seconds,
        resume=arguments.resume,
        decay=0.3,
        report=lambda: opening_report(net, held_out),
    )
    export(net, staged("cues_lips.onnx"), torch.zeros(1, HOPS, len(CLASSES)), free_axes=(1,))
    constants = {"mean_shape": mean_shape.astype(float).round(3).tolist()}
    staged("cues.json").write_text(json.dumps(constants) + "\n")
    fit_vq(examples, mean_shape).save(staged("cues.npz"), force=True)
    keep_checkpoint("cues_lips", checkpoint, sorted({clip.group for clip in taught}))


if __name__ == "__main__":
    main()
