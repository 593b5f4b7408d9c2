"""Trains and exports the networks that turn the phone network's outputs into the lips' contour.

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
from liptrace.core.weights import network
from liptrace.correlate.conditional import ConditionalModel
from liptrace.cues.inference import MARGIN_HOPS
from liptrace.cues.mouth import contours_of
from liptrace.cues.phones import CLASSES, NO_VOICE
from liptrace.cues.result import FIRST_POINT
from liptrace.faces.learned import LearnedModel
from liptrace.features.contour import fit_contour
from liptrace.features.mfcc import BAND_COUNT, POWER_FLOOR, mel_spectrogram, mfcc
from liptrace.features.resample import interpolate
from liptrace.sync.signals import HOP_RATE_HZ, ROWS_PER_HOP, SHAPE_WIDTH, inner_gap
from training.acoustics import normal, ramp, smooth_curves, uniform
from training.cue_voices import at_rows
from training.fitting import export, fit, parse_arguments
from training.release import keep_checkpoint, staged
from training.sync_clips import TalkingClip, load_clips
from training.train_cues import CHANNELS as HIDDEN_WIDTH
from training.train_cues import Block, SharedDropout

BATCH, HOPS = 32, 100
CHANNELS = 48
DILATIONS = (1, 2, 4)
VOICE_WIDTH = 12
MEMBERS = 4
OTHER_VOICES = 3
CORRELATION_WEIGHT = 3.0
# GRID's first speaker has a sixth of the minutes.
GRID_EVERY = 3
# A clip's own offset is trusted above this.
LEAST_CONTRAST = 0.08
# Neighbouring hops are near copies.
VQ_EVERY_HOPS = 2


class Example(NamedTuple):
    """One clip, at 50 hops a second. `shapes` is NaN where the lips are hidden.

    `heard` is (versions, hops, classes + HIDDEN_WIDTH): the phone network's outputs for the sound
    as it is, and in other voices.
    """

    heard: Floats
    cepstra: Floats
    shapes: Floats


def in_other_voices(log_mel: Tensor) -> Tensor:
    """(OTHER_VOICES, rows, 40): from other vocal tracts and microphones, and with some hiss."""
    count, bands = OTHER_VOICES, ramp(BAND_COUNT).cpu()
    warped = bands + 0.9 * smooth_curves(count, 4, BAND_COUNT).cpu() * (bands / 8).clamp(max=1)
    voices = at_rows(log_mel.T.expand(count, -1, -1), warped).mT
    voices = voices + 0.8 * smooth_curves(count, 6, BAND_COUNT)[:, None].cpu()
    hiss = (smooth_curves(count, 3, BAND_COUNT) - uniform(count, 4, 14))[:, None]
    hiss = (hiss + 0.4 * normal(*voices.shape)).cpu()
    return voices.logaddexp(log_mel.amax(1).quantile(0.8) + hiss)


def example_of(clip: TalkingClip, offset_ms: float) -> Example:
    """With the lips moved by that offset."""
    spectrogram = mel_spectrogram(clip.samples / np.float32(2**15))
    log_mel, margin = torch.tensor(spectrogram.log_mel), MARGIN_HOPS * ROWS_PER_HOP
    versions = torch.cat([log_mel[None], in_other_voices(log_mel)])
    versions = functional.pad(versions, (0, 0, margin, margin), value=np.log(POWER_FLOOR))
    heard = np.array([np.dstack(network("cues")(one[None]))[0] for one in versions.numpy()], "f2")
    heard = heard[:, MARGIN_HOPS:-MARGIN_HOPS]
    times = np.arange(heard.shape[1]) / HOP_RATE_HZ + offset_ms / 1000
    shapes = interpolate(clip.times, clip.lips[0, :, :SHAPE_WIDTH], times, 0.25)
    return Example(heard, mfcc(spectrogram)[::ROWS_PER_HOP], shapes)


def as_one_face(examples: list[Example]) -> tuple[list[Example], Floats]:
    """Each speaker's shapes less their own mean, and at a common size; and the mean of all."""
    speaking = [
        e.shapes[(e.heard[0, :, NO_VOICE] < 0.5) & np.isfinite(e.shapes[:, 0])] for e in examples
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


class VoiceNet(nn.Module):
    """(n, hops, HIDDEN_WIDTH) in; (n, hops, VOICE_WIDTH) out, which is small enough to keep."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.BatchNorm2d(HIDDEN_WIDTH, affine=False),
            SharedDropout(0.3),
            nn.Conv2d(HIDDEN_WIDTH, VOICE_WIDTH, 1, bias=False),
            nn.BatchNorm2d(VOICE_WIDTH, affine=False),
        )

    def forward(self, hidden: Tensor) -> Tensor:
        return along_time(self.body, hidden)


class LipNet(nn.Module):
    """(n, hops, classes + VOICE_WIDTH) in; (n, hops, SHAPE_WIDTH) shapes less their mean out."""

    def __init__(self) -> None:
        super().__init__()
        self.members = nn.ModuleList(
            nn.Sequential(
                SharedDropout(0.1),
                nn.Conv2d(len(CLASSES) + VOICE_WIDTH, CHANNELS, (1, 3), padding=(0, 1)),
                nn.BatchNorm2d(CHANNELS),
                SharedDropout(0.1),
                *(Block(CHANNELS, dilation, 0.2) for dilation in DILATIONS),
                nn.Conv2d(CHANNELS, SHAPE_WIDTH, 1),
            )
            for _ in range(MEMBERS)
        )

    def each(self, values: Tensor) -> Tensor:
        """(MEMBERS, n, hops, SHAPE_WIDTH)."""
        probabilities, voice = values.split([len(CLASSES), VOICE_WIDTH], 2)
        # The root lets the less likely phones, which tell how a sound was said, count too.
        values = torch.cat([6 * probabilities.sqrt(), voice], 2)
        return torch.stack([along_time(member, values) for member in self.members])

    def forward(self, values: Tensor) -> Tensor:
        return self.each(values).mean(0)


def along_time(layers: nn.Module, values: Tensor) -> Tensor:
    return layers(values.transpose(1, 2).unsqueeze(2)).squeeze(2).transpose(1, 2)


def estimates_of(nets: nn.ModuleList, probabilities: Tensor, hidden: Tensor) -> Tensor:
    voice_net, lip_net = nets
    with torch.autocast("cpu", torch.bfloat16):
        return lip_net.each(torch.cat([probabilities, voice_net(hidden)], 2)).float()


def batch_loss(nets: nn.ModuleList, heard: Tensor, shapes: Tensor) -> Tensor:
    """`heard` and `shapes` are those of all the examples, end to end."""
    hops = (torch.randint(len(shapes), (BATCH, 1)) + torch.arange(3 * HOPS // 2)) % len(shapes)
    pieces = torch.cat([heard[torch.randint(len(heard), (BATCH, 1)), hops], shapes[hops]], 2)
    pieces = at_rows(pieces, torch.arange(HOPS) * (0.12 * torch.randn(BATCH, 1)).exp())
    probabilities, hidden, shapes = pieces.split([len(CLASSES), HIDDEN_WIDTH, SHAPE_WIDTH], 2)
    # A script makes the probabilities surer, and noise less sure.
    sharpened = probabilities ** (0.3 * torch.randn(BATCH, 1, 1)).exp()
    estimates = estimates_of(nets, sharpened / sharpened.sum(2, keepdim=True), hidden)
    # What lips do in a pause cannot be heard.
    weights = (1 - 0.7 * probabilities[..., NO_VOICE]) * shapes[..., 0].isfinite()

    def mean(values: Tensor) -> Tensor:
        return (values * weights).sum(-1, keepdim=True) / (weights.sum(1, keepdim=True) + 1e-3)

    errors = estimates - (shapes := shapes.nan_to_num())
    gaps = inner_gap(errors)
    misses = errors.square().mean(3) + functional.huber_loss(
        gaps, 0 * gaps, reduction="none", delta=1.5
    )
    ours, theirs = (inner_gap(one) - mean(inner_gap(one)) for one in (estimates, shapes))
    correlations = mean(ours * theirs) / ((mean(ours**2) + 0.1) * (mean(theirs**2) + 0.1)).sqrt()
    return (misses * weights).mean() - CORRELATION_WEIGHT * correlations.mean()


def opening_report(nets: nn.ModuleList, examples: list[Example]) -> str:
    correlations = []
    for heard, _, shapes in examples:
        outputs = torch.tensor(heard[:1]).float().split([len(CLASSES), HIDDEN_WIDTH], 2)
        estimates, is_seen = estimates_of(nets, *outputs).mean(0)[0], np.isfinite(shapes[:, 0])
        correlations.append(np.corrcoef(inner_gap(estimates[is_seen]), inner_gap(shapes[is_seen])))
    return f"opening r {np.median(correlations, 0)[0, 1]:.3f}" if examples else ""


def fit_vq(examples: list[Example], mean_shape: Floats) -> ConditionalModel:
    cepstra = np.vstack([example.cepstra[::VQ_EVERY_HOPS] for example in examples])
    shapes = np.vstack([example.shapes[::VQ_EVERY_HOPS] for example in examples])
    landmarks = np.pad(contours_of(shapes + mean_shape), ((0, 0), (FIRST_POINT, 0), (0, 0)))
    distances = fit_contour(landmarks, LearnedModel().scheme).distances_px()
    return ConditionalModel().fit(cepstra, distances)


def main() -> None:
    arguments = parse_arguments(__doc__, 300)
    clips = load_clips(arguments.data)
    in_sync = [clip for clip in clips if clip.group.endswith("lrs3")]
    bias_ms = np.median([clip.offset_ms for clip in in_sync])
    others = [c for c in clips if not c.group.endswith("lrs3") and c.contrast > LEAST_CONTRAST]
    others = [c for n, c in enumerate(others) if c.group != "grid-s1" or n % GRID_EVERY == 0]
    taught, held_out = [], []
    for clip in in_sync + others:
        example = example_of(clip, 0 if clip in in_sync else clip.offset_ms - bias_ms)
        (held_out if clip.group.startswith("dev") else taught).append(example)
    examples, mean_shape = as_one_face(taught)
    heard = torch.tensor(np.concatenate([example.heard for example in examples], 1))
    shapes = torch.tensor(np.vstack([example.shapes for example in examples]))
    nets, checkpoint = nn.ModuleList([VoiceNet(), LipNet()]), arguments.work / "cues_lips.pt"
    fit(
        nets,
        lambda: batch_loss(nets, heard, shapes),
        checkpoint,
        arguments.steps,
        seconds=arguments.seconds,
        resume=arguments.resume,
        decay=0.3,
        report=lambda: opening_report(nets, held_out),
    )
    widths = {"cues_voice": HIDDEN_WIDTH, "cues_lips": len(CLASSES) + VOICE_WIDTH}
    for net, (name, width) in zip(nets, widths.items(), strict=True):
        export(net, staged(f"{name}.onnx"), torch.zeros(1, HOPS, width), free_axes=(1,))
    constants = {"mean_shape": mean_shape.astype(float).round(3).tolist()}
    staged("cues.json").write_text(json.dumps(constants) + "\n")
    fit_vq(examples, mean_shape).save(staged("cues.npz"), force=True)
    groups = {clip.group for clip in in_sync + others if not clip.group.startswith("dev")}
    keep_checkpoint("cues_lips", checkpoint, sorted(groups))


if __name__ == "__main__":
    main()
