"""Trains one pair of sync towers, named by its seed, while finding each clip's own offset."""

import json
import zlib
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from liptrace.core.arrays import Floats
from liptrace.cues.phones import PHONE_SHAPES
from liptrace.features.resample import interpolate
from liptrace.sync.signals import (
    HOP_RATE_HZ,
    LIP_WIDTH,
    LOWER_LIP,
    SHAPE_WIDTH,
    UPPER_LIP,
    inner_gap,
    lip_input,
    lip_signal,
    sound_input,
)
from training.fitting import fit, parse_arguments, stack
from training.sounds import Surroundings, other_voice
from training.sync_clips import Clip, load_clips
from training.towers import EMBEDDING, Pair

BATCH = 16
STEPS = 150
PIECE_STEPS = 15
WINDOW_STEPS = 30
# Of each batch, this many clips have their lips cut into windows that know nothing of each other.
WINDOWED = 10
GROUPS = len(PHONE_SHAPES)
REACH = 40
LAGS = torch.arange(-REACH, REACH + 1)
PHONE_WEIGHT = 3.0
CROWDED_SHARE = 0.35
ANCHOR_GROUP = "train-lrs3"


def is_held_out(clip: Clip) -> bool:
    """The dev clips, and an eighth of the vlogs, are kept for calibration."""
    is_spared = clip.group == "train-chalearn" and zlib.crc32(clip.name[:11].encode()) % 8 == 0
    return is_spared or clip.group.startswith("dev")


def speech_activity(log_mel: Floats) -> Floats:
    """(m, 1) 0 or 1 by loudness, which serves for clean recordings of one speaker."""
    loudness = np.log(np.exp(log_mel[:, 2:32]).sum(1, keepdims=True))
    quiet, loud = np.percentile(loudness, (3, 97))
    is_loud = (loudness > max(loud - 5.5, (2 * quiet + loud) / 3)).astype(np.float32)
    return cv2.morphologyEx(is_loud, cv2.MORPH_CLOSE, np.ones((15, 1)))


def lag_scores(lips: Tensor, sound: Tensor) -> Tensor:
    """(n, steps, lags): lips at step t with sound at t - lag."""
    products = functional.pad(lips @ sound.transpose(1, 2), (REACH, REACH))
    columns = torch.arange(lips.shape[1])[:, None] + REACH - LAGS
    return products.gather(2, columns.expand(len(lips), -1, -1))


def clip_scores(pair: Pair, clip: Clip) -> Tensor:
    """(steps, lags) over a whole clean clip."""
    sound = pair.sound(torch.from_numpy(sound_input(clip.log_mel))[None])[..., :EMBEDDING]
    values, _ = lip_signal(clip.times, clip.lips[0], range(sound.shape[1]))
    lips = pair.lips(torch.from_numpy(values)[None])[..., :EMBEDDING]
    return lag_scores(lips, sound)[0] * pair.log_gain.exp()


def peak_ms(curve: Floats) -> float:
    best = int(curve[1:-1].argmax()) + 1
    before, peak, after = curve[best - 1 : best + 2]
    fraction = np.clip((before - after) / (2 * min(before - 2 * peak + after, -1e-9)), -1, 1)
    return float(best + fraction - REACH) * 1000 / HOP_RATE_HZ


class Sampler:
    def __init__(self, rng: Generator, clips: list[Clip], work: Path) -> None:
        self.rng, self.clips, self.offsets_path = rng, clips, work / "offsets.json"
        labels = [work / "cue-labels" / f"{clip.group}--{clip.name}.npy" for clip in clips]
        self.phones = [np.load(p) if p.exists() else np.zeros((1, GROUPS)) for p in labels]
        self.surroundings = Surroundings(rng, [clip.log_mel for clip in clips])
        self.activity = [speech_activity(clip.log_mel) for clip in clips]
        # Per clip: its offset in ms, and how clearly its lips match its sound, from 0 to 1.
        self.known = json.loads(self.offsets_path.read_text()) if self.offsets_path.exists() else {}
        self._weigh()

    def _weigh(self) -> None:
        shares = {"grid-s1": 0.15, "train-lrs3": 1.5}
        weights = np.array(
            [
                (clip.times[-1] + 1) ** 0.75
                * shares.get(clip.group, 1)
                * self.known.get(clip.name, (0, 1))[1]
                for clip in self.clips
            ]
        )
        self._chances = weights / weights.sum()

    def measure_offsets(self, pair: Pair) -> None:
        curves = [clip_scores(pair, clip).mean(0).numpy() for clip in self.clips]
        offsets = np.array([peak_ms(curve) for curve in curves])
        heights = np.array([curve.max() - np.median(curve) for curve in curves])
        groups = np.array([clip.group for clip in self.clips])
        offsets -= np.median(offsets[groups == ANCHOR_GROUP])
        clarity = np.clip(3 * heights / np.median(heights) - 1, 0.02, 1)
        rows = zip(self.clips, offsets.tolist(), clarity.tolist(), strict=True)
        self.known = {clip.name: (offset, clear) for clip, offset, clear in rows}
        self.offsets_path.write_text(json.dumps(self.known))
        self._weigh()

    def sample(self, window_steps: int) -> tuple[Floats, ...]:
        """Lips, sound, the steps that hold both, speech, phone groups, and each lag's log prior."""
        rng = self.rng
        index = rng.choice(len(self.clips), p=self._chances)
        clip = self.clips[index]
        offset_ms, doubt_ms = 0.0, 15 if clip.group.startswith(("grid", ANCHOR_GROUP)) else 90
        if clip.name in self.known:
            offset_ms, doubt_ms = self.known[clip.name][0], 12
        span = np.arange(2 * STEPS) / (2 * HOP_RATE_HZ) * np.exp(rng.normal(0, 0.13))
        times = span + rng.uniform(*sorted((-0.3, clip.times[-1] - span[-1] + 0.3)))
        rows = (times - offset_ms / 1000) * 100
        is_heard = (rows >= 0) & (rows < len(clip.log_mel))
        power = other_voice(rng, clip.log_mel, rows) * is_heard[:, None]
        speech = self.activity[index][rows.astype(int).clip(0, len(clip.log_mel) - 1), 0] * is_heard
        lips = self._lips(clip, times[::2])
        counts = np.isfinite(lips[:, 0]) & is_heard[::2]
        if rng.random() < CROWDED_SHARE:
            power = self.surroundings.in_a_crowd(power, rng.uniform(-3, 7))
        if rng.random() < 0.05:
            power, speech, counts = self.surroundings.not_speech(len(rows)), 0 * speech, 0 * counts
        phones = self.phones[index].take((rows[::2] / 2).round().astype(int), 0, mode="clip")
        sound = sound_input(self.surroundings.spoil(power)) * np.exp(rng.normal(0, 0.15))
        sound[:, rng.integers(40) :][:, : rng.integers(7)] = 0
        prior = torch.log_softmax(-0.5 * (LAGS * 1000 / HOP_RATE_HZ / doubt_ms) ** 2, 0).numpy()
        windows = [
            lip_input(window) for window in self._vary(lips).reshape(-1, window_steps, LIP_WIDTH)
        ]
        return np.vstack(windows), sound, counts, speech[::2], phones * counts[:, None], prior

    def _lips(self, clip: Clip, times: Floats) -> Floats:
        rng = self.rng
        described = clip.lips[int(rng.random() < 0.35)]
        kept = np.arange(len(described))
        if rng.random() < 0.12:  # a low frame rate
            kept = np.unique(np.arange(rng.random(), len(kept), rng.uniform(1.4, 2.1)).astype(int))
        return interpolate(clip.times[kept], described[kept], times, 0.25)

    def _vary(self, lips: Floats) -> Floats:
        """Another face: each value scaled, and mixed a little with the others."""
        rng = self.rng
        gap = inner_gap(lips) * np.exp(rng.normal(0, 0.25)) + rng.normal(0, 0.1)
        lips = lips * np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.2, LIP_WIDTH))
        lips += lips @ rng.normal(0, 0.025, (LIP_WIDTH, LIP_WIDTH))
        lips[:, LOWER_LIP] = lips[:, UPPER_LIP] + gap
        lips += rng.normal(0, rng.uniform(0, 0.15), lips.shape)
        kind = rng.random()
        if kind < 0.08:
            lips[:, :SHAPE_WIDTH] *= 0
        elif kind < 0.16:
            lips[:, SHAPE_WIDTH:] *= 0
        elif kind < 0.22:  # a scheme with only outer lips
            lips[:, 16:SHAPE_WIDTH] *= 0
        return lips


def match_loss(pair: Pair, lips: Tensor, sound: Tensor, counts: Tensor, prior: Tensor) -> Tensor:
    """Short pieces of lips must pick their own lag, over other lags and other clips' sound."""
    lips = lips * counts[..., None] * pair.log_gain.exp()
    scores = torch.cat([lag_scores(lips, sound.roll(shift, 0)) for shift in (0, 1, 2)], 2)
    pieces = scores.unflatten(1, (-1, PIECE_STEPS)).sum(2)
    shares = counts.unflatten(1, (-1, PIECE_STEPS)).mean(2)
    loss = torch.zeros(())
    for weight, joined in ((1.0, 1), (0.7, 2)):
        logits = pieces.unfold(1, joined, 1).sum(3) / joined**0.25
        own = (logits.log_softmax(2)[..., : len(LAGS)] + prior[:, None]).logsumexp(2)
        loss = loss - weight * (own * shares.unfold(1, joined, 1).mean(2)).mean()
    return loss


def held_out_report(pair: Pair, clips: list[Clip]) -> str:
    """How often short windows agree with their whole clip, and how far ahead they are."""
    right: dict[int, list[float]] = {30: [], 100: []}
    for clip in clips:
        scores = clip_scores(pair, clip)
        for length, shares in right.items():
            windows = scores.unfold(0, min(length, len(scores)), 10).sum(2)
            misses = windows.argmax(1) - scores.sum(0).argmax()
            shares.append(float((misses.abs() <= 2).float().mean()))
    return " ".join(f"{length / HOP_RATE_HZ} s: {np.mean(s):.3f}" for length, s in right.items())


def main() -> None:
    arguments = parse_arguments(__doc__, 3000)
    clips = load_clips(arguments.work)
    held_out = [clip for clip in clips if is_held_out(clip)]
    rng = np.random.default_rng(arguments.seed)
    sampler = Sampler(rng, [c for c in clips if c not in held_out], arguments.work)
    pair = Pair().to(memory_format=torch.channels_last)
    checkpoint = arguments.work / f"sync-{arguments.seed}.pt"
    if arguments.resume:
        pair.load_state_dict(torch.load(checkpoint))

    def batch_loss() -> Tensor:
        lengths = [WINDOW_STEPS] * WINDOWED + [STEPS] * (BATCH - WINDOWED)
        lips, sound, counts, speech, phones, prior = stack(map(sampler.sample, lengths))
        windows = pair.lips(lips[:WINDOWED].reshape(-1, WINDOW_STEPS, lips.shape[2]))
        seen = torch.cat([windows.reshape(WINDOWED, STEPS, -1), pair.lips(lips[WINDOWED:])])
        heard = pair.sound(sound)
        speech_loss = functional.binary_cross_entropy_with_logits(heard[..., EMBEDDING], speech)
        logits = torch.stack([seen[..., -GROUPS:], heard[..., -GROUPS:]])
        phone_loss = -(logits.log_softmax(3) * phones).sum(3).mean()
        matching = match_loss(pair, seen[..., :EMBEDDING], heard[..., :EMBEDDING], counts, prior)
        return matching + speech_loss + PHONE_WEIGHT * phone_loss

    def report() -> str:
        sampler.measure_offsets(pair)
        return held_out_report(pair, held_out)

    fit(pair, batch_loss, checkpoint, arguments.steps, decay=0.1, report=report)


if __name__ == "__main__":
    main()
