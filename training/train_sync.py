"""Trains the sync towers on WORK/sync and WORK/sound-sets, and writes WORK/sync-SEED.pt.

Lips must pick their own lag in the sound. That takes video, which is scarce, so hours of speech
teach the rest: the sound tower names its phones, and gives the same embedding in a crowd as in
quiet. The lip towers in turn learn to name the phones that it hears.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from liptrace.core.arrays import Array
from liptrace.features.mfcc import HOP_SAMPLES
from liptrace.sync.signals import HOP_RATE_HZ
from training.acoustics import (
    PIECE_HOPS,
    UNLABELLED,
    Bank,
    Heard,
    Labels,
    SpeechBank,
    Surroundings,
    ramp,
    room_echoes,
)
from training.cue_sets import SoundSet
from training.fitting import DEVICE, fit, parse_arguments
from training.lip_batches import MARGIN_HOPS, LipBank, Pieces
from training.release import load_weights
from training.sync_clips import TalkingClip, load_clips
from training.towers import LipOutputs, SoundOutputs, Towers

STEPS = 2750
SHORT_HOPS = 15
# The hops of a piece of lips that have sound.
HEARD = slice(MARGIN_HOPS, -MARGIN_HOPS)
OFFSET_UNCERTAINTY_MS = 12
# Sets of single words or of one voice count for less than their length.
SET_WEIGHTS = {
    "librispeech": 2.0,
    "commands": 0.5,
    "wake_words": 0.5,
    "singing": 0.2,
    "synthetic": 0.3,
}
VOICELESS_SETS = ("music", "notes", "noises", "rooms")
# The clips' own sound is the only spontaneous speech, so it is among the other voices too.
CLIP_VOICE_WEIGHT = 1.5


@dataclass(frozen=True)
class Recipe:
    """Pieces in a batch, and the weights of the losses beside the match's."""

    videos: int = 48
    voices: int = 72
    listeners: int = 16
    voiceless: int = 10
    heard_phones: float = 2.0
    seen_phones: float = 2.0
    steadiness: float = 4.0
    detectors: float = 1.5
    lip_variety: float = 1.8


def recordings_of(sound_set: SoundSet) -> list[tuple[Array, Array]]:
    """Each recording's samples, and its phone in each row that allows only one."""
    allowed = sound_set.allowed
    phones = np.where(allowed & (allowed - 1), UNLABELLED, np.log2(allowed.clip(1))).astype(np.int8)
    return [
        (sound_set.samples[start * HOP_SAMPLES : stop * HOP_SAMPLES], phones[start:stop])
        for start, stop in pairwise(sound_set.bounds)
    ]


def load_surroundings(work: Path, clips: Sequence[TalkingClip]) -> tuple[SpeechBank, Surroundings]:
    sets = {p.stem: recordings_of(SoundSet.load(p)) for p in sorted(work.glob("sound-sets/*.npz"))}
    spoken = [(c.samples, None, CLIP_VOICE_WEIGHT) for c in clips if c.group != "grid-s1"]
    for name in sorted(sets.keys() - {*VOICELESS_SETS}):
        spoken += [(*recording, SET_WEIGHTS.get(name, 1.0)) for recording in sets[name]]
    voices = SpeechBank(*zip(*spoken, strict=True))
    music = Bank([samples for samples, _ in sets["music"] + sets["notes"]])
    noises = Bank([samples for samples, _ in sets["noises"]])
    rooms = room_echoes([samples for samples, _ in sets["rooms"]])
    return voices, Surroundings(voices, music, noises, rooms)


class Videos:
    """Talking clips' lips and sound, to be drawn together."""

    def __init__(self, clips: Sequence[TalkingClip], lip_variety: float) -> None:
        self.lips = LipBank(clips, lip_variety)
        self._sound = SpeechBank([clip.samples for clip in clips], [None] * len(clips))

    def draw(self, count: int) -> tuple[Pieces, Tensor, Labels]:
        """Pieces for `lips.talkers`, with their waves and labels."""
        pieces = self.lips.draw(count)
        place = self.lips.sound_place(pieces, self._sound.starts)
        return pieces, self._sound.read(place), self.labels(pieces)

    def labels(self, pieces: Pieces) -> Labels:
        return self._sound.labels(self.lips.sound_place(pieces, self._sound.starts))


def lag_scores(lips: Tensor, is_seen: Tensor, sound: Tensor) -> Tensor:
    """(..., short pieces, lags) sums. The lags go round the piece, from 0."""
    products = (lips @ sound[..., :-1].mT + sound[..., None, :, -1]) * is_seen[..., None]
    columns = (ramp(PIECE_HOPS)[:, None] - ramp(PIECE_HOPS)).long() % PIECE_HOPS
    return products.gather(-1, columns.expand_as(products)).unflatten(-2, (-1, SHORT_HOPS)).sum(-2)


def lag_sizes_ms() -> Tensor:
    return torch.minimum(ramp(PIECE_HOPS), PIECE_HOPS - ramp(PIECE_HOPS)) * 1000 / HOP_RATE_HZ


def match_loss(scores: Tensor, is_seen: Tensor) -> Tensor:
    """Pieces of 0.3 and 0.6 s must pick their own lag, and their sums be the log odds of it."""
    prior = (-0.5 * (lag_sizes_ms() / OFFSET_UNCERTAINTY_MS) ** 2).log_softmax(0)
    shares = is_seen.unflatten(-1, (-1, SHORT_HOPS)).mean(-1)
    pairs = (scores[..., 1:, :] + scores[..., :-1, :]) / 2**0.25
    pair_shares = (shares[..., 1:] + shares[..., :-1]) / 2

    def wrong_lag(logits: Tensor) -> Tensor:
        return -(logits.log_softmax(-1) + prior).logsumexp(-1)

    others = weighted_mean(functional.softplus(pairs), (lag_sizes_ms() > 100).float(), -1)
    wrong_odds = functional.softplus(-(pairs + prior).logsumexp(-1)) + others
    long = weighted_mean(0.7 * wrong_lag(pairs) + 0.5 * wrong_odds, pair_shares)
    return weighted_mean(wrong_lag(scores), shares) + long


def weighted_mean(values: Tensor, weights: Tensor, dim: int | None = None) -> Tensor:
    weights = weights.expand_as(values)
    return (values * weights).sum(dim) / weights.sum(dim).clamp(min=1e-3)


def detection_loss(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    return weighted_mean(functional.softplus(logits) - logits * truth, weights)


def overlap_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """One voice weighs more than two, since overlap is far rarer in recordings than here."""
    return 1.5 * detection_loss(logits, truth, (truth == 0) + 0.4 * (truth == 1))


def talking_loss(logits: Tensor, is_turn: Tensor, is_seen: Tensor) -> Tensor:
    """The pieces of `logits` are those of the talkers, who have turns, and then the listeners'."""
    talkers, listeners = len(is_turn), logits.shape[-2] - len(is_turn)
    is_talking = functional.pad(is_turn.float(), (0, 0, 0, listeners))
    # As much weight for silent faces as for talking ones, so that the logit holds no prior.
    weights = torch.where(ramp(len(is_talking))[:, None] < talkers, 1, 0.7 * talkers / listeners)
    return detection_loss(logits, is_talking, is_seen * weights)


def lip_losses(
    towers: Towers,
    recipe: Recipe,
    bank: LipBank,
    pieces: Pieces,
    sound: Tensor,
    phones: Tensor,
    is_turn: Tensor,
) -> Tensor:
    """`sound` is (ways, n, hops, EMBEDDING + 1), bias last. `phones` are probabilities."""
    members, count = len(towers.lips), len(is_turn)
    # Each member gets a view of its own.
    talkers = bank.talkers(pieces.repeated(members)).unflatten(0, (members, count))
    listeners = bank.listeners(members * recipe.listeners).unflatten(0, (members, -1))
    lips = torch.cat([talkers, listeners], 1)
    outputs = (tower(values) for tower, values in zip(towers.lips, lips, strict=True))
    seen = LipOutputs(*(torch.stack(parts)[:, :, HEARD] for parts in zip(*outputs, strict=True)))
    is_seen, is_talker_seen = lips[:, :, HEARD, -1], talkers[:, :, HEARD, -1]
    scores = lag_scores(seen.embedding[:, :count], is_talker_seen, sound[:, None])
    naming = -(seen.phones[:, :count].log_softmax(3) * phones).sum(3)
    return (
        match_loss(scores, is_talker_seen)
        + recipe.seen_phones * weighted_mean(naming, is_talker_seen)
        + recipe.detectors * talking_loss(seen.talking, is_turn, is_seen)
    )


def sound_losses(recipe: Recipe, out: SoundOutputs, heard: Heard, phones: Tensor) -> Tensor:
    """The batch holds the pieces heard well, the same heard badly, and those with no speech."""
    count = len(phones)
    misses = functional.cross_entropy(
        out.phones[: 2 * count].mT, phones.repeat(2, 1), ignore_index=UNLABELLED, reduction="none"
    )
    naming = weighted_mean(misses, (phones != UNLABELLED).repeat(2, 1).float())
    rows = out.embedding
    drift = (rows[count : 2 * count] - rows[:count].detach()).square().sum(2).mean()
    # Music and noise are no evidence for or against anyone's lips.
    drift = drift + 0.1 * rows[2 * count :].square().sum(2).mean()
    detecting = detection_loss(out.speech, heard.is_speech.float(), torch.ones_like(out.speech))
    detecting = detecting + overlap_loss(out.overlap, heard.overlap)
    return recipe.heard_phones * naming + recipe.steadiness * drift + recipe.detectors * detecting


def batch_loss(
    towers: Towers, recipe: Recipe, videos: Videos, voices: SpeechBank, surroundings: Surroundings
) -> Tensor:
    count, spoken = recipe.videos, recipe.videos + recipe.voices
    pieces, waves, labels = videos.draw(count)
    place = voices.draw(recipe.voices)
    waves = torch.cat([waves, voices.read(place)])
    labels = Labels(*map(torch.cat, zip(labels, voices.labels(place), strict=True)))
    ways = surroundings.lightly(waves, labels), surroundings.badly(waves, labels)
    heard = Heard(
        *map(torch.cat, zip(*ways, surroundings.without_speech(recipe.voiceless), strict=True))
    )
    row = ramp(len(heard.values))
    with torch.autocast("cuda", torch.bfloat16, DEVICE.type == "cuda", cache_enabled=False):
        out = towers.sound(heard.values, 1.0 * ((row % spoken < count) & (row < 2 * spoken)))
    sound = out.embedding[: 2 * spoken].unflatten(0, (2, spoken))[:, :count]
    phones = out.phones[:count].detach().softmax(2)
    seeing = lip_losses(towers, recipe, videos.lips, pieces, sound, phones, labels.is_turn[:count])
    return seeing + sound_losses(recipe, out, heard, labels.phones)


def report(towers: Towers, videos: Videos, surroundings: Surroundings, count: int) -> str:
    """How often 0.6 s of lips pick their lag within 60 ms, in the same pieces at each call."""
    with torch.random.fork_rng([DEVICE] if DEVICE.type == "cuda" else []):
        torch.manual_seed(0)
        pieces, waves, labels = videos.draw(count)
        lips = videos.lips.talkers(pieces)
        ways = {"quiet": surroundings.lightly, "noisy": surroundings.badly}
        heard = {name: towers.sound(way(waves, labels).values) for name, way in ways.items()}
    embedding = torch.stack([tower(lips).embedding for tower in towers.lips]).mean(0)[:, HEARD]
    is_seen, parts = lips[:, HEARD, -1], []
    is_full = is_seen.unfold(1, 2 * SHORT_HOPS, SHORT_HOPS).mean(2) > 0.8
    for name, out in heard.items():
        scores = lag_scores(embedding, is_seen, out.embedding)
        best = (scores[:, 1:] + scores[:, :-1]).argmax(2)
        share = (lag_sizes_ms()[best] <= 60)[is_full].float().mean()
        parts.append(f"{name} {share:.1%} (loss {match_loss(scores, is_seen):.3f})")
    return " ".join(parts)


def train(
    towers: Towers, recipe: Recipe, work: Path, checkpoint: Path, steps: int, **options: object
) -> None:
    """`options` are `fit`'s."""
    clips = load_clips(work)
    taught = [clip for clip in clips if not clip.is_held_out]
    videos = Videos(taught, recipe.lip_variety)
    held_out = Videos([clip for clip in clips if clip.is_held_out], 0)
    voices, surroundings = load_surroundings(work, taught)
    towers.to(DEVICE, memory_format=torch.channels_last)
    fit(
        towers,
        lambda: batch_loss(towers, recipe, videos, voices, surroundings),
        checkpoint,
        steps,
        report=lambda: report(towers, held_out, surroundings, 16 * recipe.videos),
        **{"decay": 0.1, "is_static": True, **options},
    )


def main() -> None:
    arguments = parse_arguments(__doc__, STEPS, can_fine_tune=True)
    towers = Towers()
    if arguments.init:
        towers.load_state_dict(load_weights(arguments.init))
    checkpoint = arguments.work / f"sync-{arguments.seed}.pt"
    options = {"seconds": arguments.seconds, "resume": arguments.resume}
    train(towers, Recipe(), arguments.work, checkpoint, arguments.steps, **options)


if __name__ == "__main__":
    main()
