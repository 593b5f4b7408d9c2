"""Draws batches of lips: talkers on the clock of their sound, and listeners."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.features.resample import STALL_S, interpolate
from liptrace.sync.signals import (
    FRESH_S,
    HOP_RATE_HZ,
    LIP_WIDTH,
    SHAPE_WIDTH,
    STALE_UNIT_S,
    inner_gap,
)
from training.acoustics import (
    PIECE_HOPS,
    Place,
    choose,
    less_running_mean,
    nearby,
    normal,
    on_device,
    ramp,
    sometimes,
    uniform,
)
from training.sync_clips import TalkingClip

# GRID's first speaker must not drown the rest; LRS3's talks are the most varied.
GROUP_WEIGHTS = {"grid-s1": 0.12, "train-lrs3": 1.5}
CLEAN_SHARE = 0.35
# Lips are cut into windows this far apart, which is further than the embedding's layers reach.
WINDOW_GAP_HOPS = 5
# Lips run on this far past both ends of their sound. If the two ended together, the towers would
# learn to match the ends.
MARGIN_HOPS = 10
LIP_HOPS = PIECE_HOPS + 2 * MARGIN_HOPS
EXPRESSIONS = 5


class Pieces(NamedTuple):
    """(n, 1) each: the clip, the time in it of the first hop, and the speed."""

    clip: Tensor
    start_s: Tensor
    speed: Tensor

    def repeated(self, times: int) -> "Pieces":
        return Pieces(*(part.repeat(times, 1) for part in self))


class LipBank:
    """Every version of every clip, each at a steady frame rate. `strength` scales the changes."""

    def __init__(self, clips: Sequence[TalkingClip], strength: float = 1.0) -> None:
        steady = []
        for clip in clips:
            at = np.linspace(clip.times[0], clip.times[-1], len(clip.times))
            steady.append([interpolate(clip.times, lips, at, STALL_S) for lips in clip.lips])
        frames = on_device(np.concatenate(steady, axis=1))
        self._talking, self._listening = frames[:-1], frames[-1]
        counts = np.array([len(clip.times) for clip in clips])
        spans_s = np.array([clip.times[-1] - clip.times[0] for clip in clips])
        contrasts = np.array([clip.contrast for clip in clips])
        # A clip that hardly matches may be dubbed, and its offset is unsure.
        trust = np.clip(3 * contrasts / np.median(contrasts) - 0.7, 0.02, 1)
        shares = [GROUP_WEIGHTS.get(clip.group, 1) for clip in clips]
        self._weights = on_device(np.cumsum(spans_s**0.8 * trust * shares))
        self._firsts, self._counts = (
            on_device(counts.cumsum() - counts, torch.int64),
            on_device(counts),
        )
        self._spans_s, self._rates_hz = on_device(spans_s), on_device((counts - 1) / spans_s)
        self._sound_starts_s = on_device([c.times[0] - c.offset_ms / 1000 for c in clips])
        # What the tracker makes of a mouth that does not move.
        noise = [lips[-1][np.isfinite(lips[-1][:, 0])] for lips in steady]
        self._noise = on_device(np.vstack([rows - rows.mean(0) for rows in noise if len(rows)]))
        self._strength = strength

    def draw(self, count: int) -> Pieces:
        clip, speed = choose(count, self._weights), (0.13 * normal(count, 1)).exp()
        spare_s = self._spans_s[clip] - PIECE_HOPS / HOP_RATE_HZ * speed
        start_s = spare_s * uniform(count, 0, 1) + uniform(count, -0.6, 0.6)
        return Pieces(clip, start_s, speed)

    def sound_place(self, pieces: Pieces, sound_starts: Tensor) -> Place:
        """Where their sound is, in a bank that has the clips' sounds at `sound_starts`."""
        start_s = pieces.start_s + self._sound_starts_s[pieces.clip]
        return Place(sound_starts[pieces.clip] + (start_s * SAMPLE_RATE_HZ).long(), pieces.speed)

    def talkers(self, pieces: Pieces) -> Tensor:
        """The network's input, (n, LIP_HOPS, LIP_INPUT_WIDTH)."""
        count = len(pieces.clip)
        version = uniform(count, 1, len(self._talking) - 1e-3).long() * ~sometimes(
            count, CLEAN_SHARE
        )
        moves = self._expressions(pieces) * 0.5 * sometimes(count, 0.4)[..., None]
        return self._filmed(pieces, self._talking, version, moves)

    def listeners(self, count: int) -> Tensor:
        """The same for faces that move, and now and then change their expression."""
        pieces = self.draw(count)
        moves = self._expressions(pieces) * 1.4 * sometimes(count, 0.65)[..., None]
        moves = torch.where(sometimes(count, 0.2)[..., None], self._slow_motion(pieces), moves)
        moves = moves + self._tremble(pieces) * sometimes(count, 0.35)[..., None]
        return self._filmed(pieces, self._listening[None], 0, moves)

    def _filmed(
        self, pieces: Pieces, frames: Tensor, version: Tensor | int, moves: Tensor
    ) -> Tensor:
        """At some frame rate, with more of the tracker's noise, and perhaps with frames held."""
        count, rate_hz = len(pieces.clip), self._rates_hz[pieces.clip]
        at = (
            pieces.start_s + (ramp(LIP_HOPS) - MARGIN_HOPS) / HOP_RATE_HZ * pieces.speed
        ) * rate_hz
        slow = rate_hz * pieces.speed / uniform(count, np.log(4.5), np.log(17)).exp()
        period = torch.where(sometimes(count, 0.18), slow.clamp(min=1), 1)
        phase = uniform(count, 0, 1) * period
        tick = ((at - phase) / period).floor() * period + phase
        # Rounding to whole frames may have moved the two ticks past the hop.
        tick += period * (1.0 * ((tick + period).round() <= at) - 1.0 * (tick.round() > at))
        ends = torch.stack([tick.round(), (tick + period).round()])
        share = ((at - ends[0]) / (ends[1] - ends[0]).clamp(min=1)).clamp(0, 1)
        away_s = (at - ends).abs().amin(0) / rate_hz / pieces.speed
        is_held = sometimes(count, 0.25) & (period > 1)
        share = torch.where(is_held, share.round(), share)
        index = (self._firsts[pieces.clip] + ends.long()).clamp(0, frames.shape[1] - 1)
        noise = self._noise[(index + uniform(count, 0, 1e6).long()) % len(self._noise)]
        noisiness = uniform(count, 0, 1.2) * sometimes(count, 0.4)
        noise = noise * noisiness[..., None]
        before, after = frames[version, index] + noise
        values = before.lerp(after, share[..., None])
        # Nor may the lips always begin and end with the clip's sound.
        is_seen = values[..., 0].isfinite() & (ends[0] >= uniform(count, 0, 7))
        is_seen &= ends[1] < self._counts[pieces.clip] - uniform(count, 0, 7)
        values = values.nan_to_num() + moves
        staleness = (away_s - FRESH_S).clamp(min=0) / STALE_UNIT_S * ~is_held
        return self._as_input(values, is_seen, staleness)

    def _expressions(self, pieces: Pieces) -> Tensor:
        """Slow moves toward mouth shapes of the same face, and back: smiles, pouts and gapes."""
        count = len(pieces.clip)
        shape = (count, EXPRESSIONS, 1)
        places = uniform(count * 2 * EXPRESSIONS, 0, 1).view(count, -1) * self._counts[pieces.clip]
        ends = self._talking[0, self._firsts[pieces.clip] + (0.999 * places).long()]
        moves = (ends[:, :EXPRESSIONS] - ends[:, EXPRESSIONS:]).nan_to_num()

        def drawn(low: float, high: float) -> Tensor:
            return uniform(count * EXPRESSIONS, low, high).view(shape)

        since_s = ramp(LIP_HOPS) / HOP_RATE_HZ - drawn(-2, 5)
        rise = (since_s / drawn(0.03, 0.2)).sigmoid()
        fall = ((drawn(0.4, 3) - since_s) / drawn(0.05, 0.3)).sigmoid()
        return (rise * fall * drawn(-0.5, 1).clamp(min=0)).mT @ moves

    def _slow_motion(self, pieces: Pieces) -> Tensor:
        """The face's own speech, far too slow to be speech."""
        count = len(pieces.clip)
        at = uniform(count, 0, 0.7) * self._counts[pieces.clip]
        return self._played(pieces, at + ramp(LIP_HOPS) * uniform(count, 0.015, 0.07))

    def _tremble(self, pieces: Pieces) -> Tensor:
        """A few frames of the face's speech, back and forth, as in chewing or a stalled call."""
        count = len(pieces.clip)
        frames = uniform(count, 0, 2.1).exp().floor()
        moved = ramp(LIP_HOPS) * uniform(count, 0.15, 0.6) + uniform(count, 0, 20)
        at = (uniform(count, 0, 0.9) * self._counts[pieces.clip]).floor()
        at = at + (moved % (2 * frames) - frames).abs()
        # A longer loop at its full size would be a syllable, said over and over.
        return (
            self._played(pieces, at) * (uniform(count, 0.5, 2.5) / frames).clamp(max=1)[..., None]
        )

    def _played(self, pieces: Pieces, at: Tensor) -> Tensor:
        """How the lips move through these fractional frames of their clips."""
        at = torch.where(sometimes(len(at), 0.7), at, at.round())
        index = (self._firsts[pieces.clip] + at.long()).clamp(max=self._talking.shape[1] - 2)
        share = at.frac()
        values = self._talking[0, index].lerp(self._talking[0, index + 1], share[..., None])
        return (values - values[:, :1]).nan_to_num()

    def _as_input(self, values: Tensor, is_seen: Tensor, staleness: Tensor) -> Tensor:
        """As `lip_input` gives it, for another face, and often in short windows."""
        count, strength = len(values), self._strength
        length = torch.where(
            sometimes(count, 0.55), uniform(count, 28, 45), uniform(count, 45, 600)
        )
        at = ramp(LIP_HOPS) + uniform(count, 0, 1) * length
        window = (at / length).floor()
        is_seen = is_seen & (at - window * length >= WINDOW_GAP_HOPS)
        neighbours = (window[:, None] == window[..., None]) & is_seen[:, None]
        gap = inner_gap(values) * (0.25 * normal(count, 1)).exp() + 0.1 * normal(count, 1)
        values = less_running_mean(values, neighbours & nearby(LIP_HOPS, HOP_RATE_HZ))
        values += values.roll(1, 0) * uniform(count, 0, 0.2)[..., None] * strength
        scales = 0.25 * normal(count, 1, 1) + 0.2 * strength * normal(count, 1, LIP_WIDTH)
        values *= scales.exp()
        values = values + values @ (0.025 * strength * normal(count, LIP_WIDTH, LIP_WIDTH))
        values += torch.randn_like(values) * uniform(count, 0, 0.12)[..., None]
        kind, column = uniform(count, 0, 1), ramp(LIP_WIDTH)
        is_shape = column < SHAPE_WIDTH
        # No shape; no look; and a scheme of points with only the outer lips.
        is_missing = (kind < 0.06) & is_shape | (kind > 0.95) & ~is_shape
        lacks_inner_lips = (kind < 0.11) & is_shape & (column >= 16)
        values *= ~(is_missing | lacks_inner_lips)[:, None]
        gap = 2 * (gap / 2).tanh() * (kind >= 0.11)
        extras = torch.stack([gap, staleness, torch.ones_like(gap)], 2)
        return torch.cat([values, extras], 2) * is_seen[..., None]
