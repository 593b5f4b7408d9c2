"""Simulated programmes with known faults, cut together from tracked clips without any video."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from liptrace.core.arrays import Floats
from liptrace.core.track import Track
from liptrace.features.mfcc import mel_spectrogram
from liptrace.sync.activity import HEARD, SILENT, UNHEARD, FaceSignals
from liptrace.sync.matching import Signals
from liptrace.sync.model import SyncModel
from testkit.programmes import RATE_HZ, fitted
from training.sync_sources import CLEAR_CONDITIONS, FRAME_RATE_HZ, FRAME_SAMPLES, Source

KINDS = {
    "clip": 0.26,
    "patched": 0.07,
    "wrong": 0.29,
    "edit": 0.1,
    "faulty": 0.11,
    "call": 0.08,
    "crosstalk": 0.03,
    "steps": 0.02,
    "drift": 0.02,
    "doubled": 0.02,
}
SURROUNDINGS = {"quiet": 0.54, "music": 0.14, "babble": 0.14, "room": 0.12, "noise": 0.06}


class Take(NamedTuple):
    """What one track does for a time. `offset_ms` is the true one at its middle, if it is heard."""

    track: int
    start_s: float
    end_s: float
    state: int
    offset_ms: float
    is_clear: bool


@dataclass(eq=False)
class Programme:
    """`has_one_offset` if all that is heard shares a constant offset, but for people's spread."""

    kind: str
    signals: Signals
    takes: list[Take]
    has_one_offset: bool
    copy_delay_s: float | None

    @property
    def has_fault(self) -> bool:
        return self.kind in ("wrong", "faulty", "patched", "doubled") or not self.has_one_offset


@dataclass(eq=False)
class _Face:
    source: Source
    condition: str
    frame_step: int
    first_frame: int
    rows: list[Floats] = field(default_factory=list)

    @property
    def is_clear(self) -> bool:
        return self.condition in CLEAR_CONDITIONS and self.frame_step <= 2


class Studio:
    """Makes one programme. `voices` are of people who are never shown."""

    def __init__(
        self,
        rng: Generator,
        sources: list[Source],
        voices: list[Floats],
        music: list[Floats],
        model: SyncModel,
    ) -> None:
        self.rng, self.sources, self.music, self.model = rng, sources, music, model
        self.strangers = voices
        self.faces: list[_Face] = []
        self.takes: list[Take] = []
        self.voices: list[tuple[float, Floats]] = []
        self.frame = 0
        # The frames whose sound is another's, or is muted.
        self.spoilt, self.is_muted = range(0), False
        self.offset_ms = rng.uniform(-1, 1) * rng.choice([600, 1950], p=[0.8, 0.2])
        self.drift = 0.0
        self.has_one_offset = True
        self.frame_step = rng.choice([1, 2, 3, 5], p=[0.88, 0.07, 0.02, 0.03])
        self.poor_share = rng.choice([0, 0.3, 1], p=[0.65, 0.2, 0.15])
        self.kept = {s.person: min(rng.uniform(0.45, 5), 1) for s in sources}
        self.own_ms = {s.person: rng.normal(0, model.person_spread_ms) for s in sources}

    def make(self, kind: str) -> Programme:
        rng, delay_s = self.rng, None
        seconds = float(np.exp(rng.uniform(np.log(8), np.log(60))))
        if is_short := kind in ("clip", "doubled") or (kind == "wrong" and rng.random() < 0.85):
            self._shot(float(np.exp(rng.uniform(0, np.log(12)))), "dubbed" * (kind == "wrong"))
        elif kind == "patched":
            self._patched_shot()
        elif kind in ("call", "crosstalk"):
            self._call(seconds / (1 + 2 * (kind == "crosstalk")), is_at_once=kind == "crosstalk")
        else:
            self._edit(kind, seconds * (rng.uniform(2, 4) if kind in ("steps", "drift") else 1))
        sound = self._mixed()
        if kind == "doubled":
            delay_s = rng.uniform(0.1, 0.7)
            copy = fitted(np.pad(sound, (round(delay_s * RATE_HZ), 0)), len(sound))
            sound = sound + copy * 10 ** (rng.uniform(-4, 2) / 20)
        lips = [self._lips(index, face) for index, face in enumerate(self.faces)]
        spectrogram = mel_spectrogram(self._in_surroundings(sound, is_short).astype(np.float32))
        signals = Signals.read(lips, spectrogram, (0.0, self.frame / FRAME_RATE_HZ))
        signals.faces[:] = map(self._perhaps_weakened, signals.faces)
        return Programme(kind, signals, self.takes, self.has_one_offset, delay_s)

    def _perhaps_weakened(self, face: FaceSignals) -> FaceSignals:
        """Our few sources cannot show all who are hard to read, so some are made so."""
        kept, values = self.kept[self.faces[face.track.id].source.person], face.embedding.values
        usual = values.mean(axis=0)
        mixed = usual + kept * (values - usual) + (1 - kept**2) ** 0.5 * (values[::-1] - usual)
        mixed = (mixed * values[:, -1:]).astype(np.float32)
        mixed[:, -1] = values[:, -1]
        return replace(face, embedding=replace(face.embedding, values=mixed))

    def _edit(self, kind: str, seconds: float) -> None:
        rng, next_step_s = self.rng, self.rng.uniform(8, 25)
        cast = [self._source() for _ in range(rng.choice([1, 2, 4, 8]))]
        has_steps = kind == "steps" or (kind == "drift" and rng.random() < 0.3)
        if kind == "drift":
            self.drift = rng.choice([-1, 1]) * min(np.exp(rng.uniform(-2, 1)) / seconds, 0.045)
            self.has_one_offset = False
        while (now_s := self.frame / FRAME_RATE_HZ) < seconds:
            if has_steps and next_step_s < now_s < seconds - 6:
                is_stall = rng.random() < 0.15
                step_ms = rng.choice([-1, 1]) * rng.uniform(80, 500)
                self.offset_ms += -rng.uniform(1000, 5000) if is_stall else step_ms
                next_step_s, self.has_one_offset = now_s + rng.uniform(12, 25), False
            fault = rng.choice(["", "b-roll", "cutaway"], p=[0.8, 0.08, 0.12]) if now_s else ""
            source = cast[rng.integers(len(cast))]
            if kind == "wrong":
                fault = "dubbed"
            elif kind == "faulty" and self.frame >= self.spoilt.stop and rng.random() < 0.35:
                fault = rng.choice(["dubbed", "silent", "late", "", ""])
                if not fault:
                    start, count = self.frame + rng.integers(100), rng.integers(25, 200)
                    self.spoilt, self.is_muted = range(start, start + count), rng.random() < 0.35
            if kind == "faulty" and (
                fault in ("dubbed", "silent") or self.frame < self.spoilt.stop
            ):
                # Its own sound must not turn up elsewhere, where it would truly match.
                source = self._source(*cast)
            self._shot(rng.uniform(0.8, 10), fault, source)

    def _patched_shot(self) -> None:
        """One whole clip, a few seconds of whose sound are replaced or lost."""
        rng, source = self.rng, max((self._source() for _ in range(3)), key=lambda s: s.frame_count)
        count = min(rng.integers(25, 125), source.frame_count // 2)
        start = rng.integers(source.frame_count - count)
        self.spoilt, self.is_muted = range(start, start + count), rng.random() < 0.25
        self._shot(source.frame_count / FRAME_RATE_HZ, "", source)

    def _shot(self, seconds: float, fault: str, source: Source | None = None) -> None:
        rng, source = self.rng, source or self._source()
        rows = self._excerpt(source, seconds)
        if fault in ("b-roll", "cutaway"):
            self._voice(source, rows, 0.0)
            if fault == "cutaway":
                self._listen(self._face(self._source(source)), len(rows), may_mouth=False)
            self.frame += len(rows)
            return
        face = self._face(source)
        count = rng.choice([0, 1, 5, 30], p=[0.8, 0.135, 0.06, 0.005])
        listeners = [self._face(self._source(source)) for _ in range(count)]
        for listener in listeners:
            self._listen(
                listener, len(rows), may_mouth=not fault and self.frame >= self.spoilt.stop
            )
        late_ms = rng.choice([-1, 1]) * rng.uniform(150, 600) * (fault == "late")
        self.has_one_offset &= not late_ms
        if fault in ("dubbed", "silent"):
            self.spoilt, self.is_muted = (
                range(self.frame, self.frame + len(rows)),
                fault == "silent",
            )
        cuts = np.subtract([self.spoilt.start, self.spoilt.stop], self.frame).clip(0)
        for part in filter(len, np.split(rows, cuts)):
            is_spoilt = self.frame in self.spoilt
            if is_spoilt and not self.is_muted:
                self._dub(len(part))
            self._talk(face, part, None if is_spoilt else late_ms)
            self.frame += len(part)

    def _call(self, seconds: float, *, is_at_once: bool) -> None:
        rng, cast = self.rng, [self._source()]
        while len(cast) < (2 if is_at_once else rng.integers(2, 5)):
            cast.append(self._source(*cast))
        shifts_ms = np.zeros(len(cast))
        if rng.random() < 0.5:
            shifts_ms[rng.integers(len(cast))] = rng.choice([-1, 1]) * rng.uniform(80, 500)
        faces, spoken, turn = [self._face(source) for source in cast], set(), 0
        while self.frame / FRAME_RATE_HZ < seconds:
            talkers = range(len(cast)) if is_at_once else [turn % len(cast)]
            excerpts = {i: self._excerpt(cast[i], rng.uniform(2, 7)) for i in talkers}
            count = min(map(len, excerpts.values()))
            for index, face in enumerate(faces):
                if index in excerpts:
                    self._talk(face, excerpts[index][:count], shifts_ms[index])
                    spoken.add(shifts_ms[index])
                else:
                    self._listen(face, count, may_mouth=True)
            self.frame, turn = self.frame + count, turn + rng.integers(1, len(cast))
        self.has_one_offset = len(spoken) == 1

    def _source(self, *others: Source) -> Source:
        allowed = [s for s in self.sources if all(s.person != other.person for other in others)]
        weights = np.sqrt([source.frame_count for source in allowed])
        return allowed[self.rng.choice(len(allowed), p=weights / weights.sum())]

    def _excerpt(self, source: Source, seconds: float) -> Floats:
        count = min(round(seconds * FRAME_RATE_HZ), source.frame_count)
        return self.rng.integers(source.frame_count - count + 1) + np.arange(count, dtype=float)

    def _face(self, source: Source) -> _Face:
        is_poor = self.rng.random() < self.poor_share
        condition = self.rng.choice(list(source.faces)) if is_poor else "clean"
        self.faces.append(_Face(source, condition, self.frame_step, self.frame))
        return self.faces[-1]

    def _take(self, face: _Face, rows: Floats, state: int, offset_ms: float = np.nan) -> None:
        face.rows.append(rows)
        ends_s = self.frame / FRAME_RATE_HZ, (self.frame + len(rows)) / FRAME_RATE_HZ
        self.takes.append(Take(self.faces.index(face), *ends_s, state, offset_ms, face.is_clear))

    def _talk(self, face: _Face, rows: Floats, shift_ms: float | None) -> None:
        if shift_ms is None:
            self._take(face, rows, UNHEARD)
        else:
            self._take(face, rows, HEARD, self._voice(face.source, rows, shift_ms))

    def _listen(self, face: _Face, count: int, *, may_mouth: bool) -> None:
        """A listener holds a pause, trembles, moves slowly, reacts now and then, or mouths."""
        rng, length = self.rng, face.source.frame_count
        manner = rng.choice(["still", "trembling", "slow", "reacting", "mouthing"][: 4 + may_mouth])
        if manner == "still":
            motion = np.nan_to_num(
                np.abs(np.diff(face.source.faces["clean"][1], axis=0)).mean(axis=1)
            )
            width = int(rng.integers(2, 9))
            low = int(np.convolve(motion, np.ones(width), "valid").argmin())
            rows = low + np.abs(np.arange(count) * rng.choice([0.5, 1]) % (2 * width) - width)
        elif manner == "trembling":
            rows = rng.integers(length - 2) + np.arange(count) // rng.integers(1, 4) % 2.0
        else:
            speeds = np.full(count, rng.uniform(0.03, 0.2) if manner == "slow" else 1.0)
            if manner == "reacting":
                # A laugh or a word of agreement looks like speech, for under a second.
                period = rng.integers(2 * FRAME_RATE_HZ, 8 * FRAME_RATE_HZ)
                speeds[(rng.integers(period) + np.arange(count)) % period > rng.uniform(5, 22)] = (
                    0.02
                )
            at = rng.integers(length) + rng.choice([-1, 1]) * np.cumsum(speeds)
            rows = np.abs(at % (2 * length - 2) - length + 1)
        self._take(face, rows, UNHEARD if manner == "mouthing" else SILENT)

    def _stranger(self, samples: int) -> Floats:
        pieces = [self.strangers[index] for index in self.rng.permutation(len(self.strangers))]
        return np.resize(np.concatenate(pieces), samples)

    def _dub(self, count: int) -> None:
        start_s = self.frame / FRAME_RATE_HZ - self.offset_ms / 1000
        self.voices.append((start_s, 0.05 * self._stranger(count * FRAME_SAMPLES)))

    def _voice(self, source: Source, rows: Floats, shift_ms: float) -> float:
        """Lays the rows' sound under the present frames, and gives its offset."""
        sound = source.sound[int(rows[0]) * FRAME_SAMPLES : int(rows[-1] + 1) * FRAME_SAMPLES]
        offset_ms = self.offset_ms + shift_ms
        own_ms = self.own_ms[source.person] + self.rng.normal(0, self.model.shot_spread_ms)
        start_s = self.frame / FRAME_RATE_HZ
        gain = np.exp(self.rng.normal(0, 0.2)) * 0.05 / (source.sound.std() + 1e-6)
        self.voices.append((start_s - (offset_ms + own_ms) / 1000, gain * sound))
        return offset_ms + 1000 * self.drift * (start_s + len(rows) / FRAME_RATE_HZ / 2)

    def _mixed(self) -> Floats:
        margin = 60 * RATE_HZ
        sound = np.zeros(self.frame * FRAME_SAMPLES + 2 * margin, np.float32)
        for start_s, voice in self.voices:
            sound[margin + round(start_s * RATE_HZ) :][: len(voice)] += voice
        at = np.arange(self.frame * FRAME_SAMPLES)
        if not self.drift:
            return sound[margin:][: len(at)]
        offset = self.offset_ms / 1000 * RATE_HZ
        return np.interp(
            margin + (at + self.drift * offset) / (1 - self.drift), range(len(sound)), sound
        )

    def _in_surroundings(self, sound: Floats, is_short: bool) -> Floats:
        rng = self.rng
        kind = rng.choice(list(SURROUNDINGS), p=list(SURROUNDINGS.values()))
        level_db = rng.uniform(-15, 0)
        # Only a short clip is in doubt in a loud crowd, so those need more examples.
        if is_short and rng.random() < 0.2:
            kind, level_db = "babble", rng.uniform(-5, 2)
        if kind == "room":
            from scipy.signal import fftconvolve

            tail = rng.normal(0, 0.02, 8000) * np.exp(-np.arange(8000) / rng.uniform(400, 2000))
            tail[0], tail[rng.integers(1500, 8000)] = 1, rng.uniform(0, 0.2)
            return fftconvolve(sound, tail)[: len(sound)]
        if kind == "quiet":
            return sound + rng.normal(0, 10 ** rng.uniform(-7, -3), len(sound))
        pieces = [self.music[rng.integers(len(self.music))]]
        if kind == "noise":
            spectrum = np.fft.rfft(rng.normal(size=2**16))
            tilt = (20 + np.arange(len(spectrum))) ** -rng.uniform(0, 0.7)
            pieces, level_db = [np.fft.irfft(spectrum * tilt)], rng.uniform(-5, 12)
        if kind == "babble":
            pieces = [self._stranger(len(sound)) for _ in range(6)]
        noise = sum(
            np.resize(np.roll(p, rng.integers(len(p))), len(sound)) / (p.std() + 1e-6)
            for p in pieces
        )
        return sound + noise / np.std(noise) * 0.05 * 10 ** (level_db / 20)

    def _lips(self, index: int, face: _Face) -> tuple[Track, Floats]:
        track, descriptors = face.source.faces[face.condition]
        rows = np.concatenate(face.rows)
        times = (face.first_frame + np.arange(len(rows)))[:: face.frame_step] / FRAME_RATE_HZ
        rows = rows[:: face.frame_step]
        low, high = rows.astype(int), np.ceil(rows).astype(int).clip(max=len(track) - 1)
        between = descriptors[low] + (descriptors[high] - descriptors[low]) * (rows - low)[:, None]
        # Faces on screen together are never one person.
        earlier = [
            i
            for i, other in enumerate(self.faces[:index])
            if other.source.person == face.source.person
        ]
        is_known = earlier and self.faces[earlier[-1]].first_frame < face.first_frame
        person = earlier[0] if is_known and self.rng.random() < 0.9 else index
        shown = (track.landmarks[low], track.confidence[low])
        return Track(
            index, times, *shown, person=person, yaw_deg=track.yaw_deg[low]
        ), between.astype(np.float16)
