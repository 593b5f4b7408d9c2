"""Utterances, their split into a training and a held-out half, and the controls' rival inputs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.correlate.canonical import Moments
from liptrace.formats.textgrid import Interval
from liptrace.studies.resampling import FEWEST_UNITS

Split: TypeAlias = Literal["utterance", "speaker"]
# A word counts only if the face and the sound are there for this share of it.
_LEAST_WORD_COVERAGE = 0.8


class WordRows(NamedTuple):
    label: str
    rows: slice


@dataclass(frozen=True, eq=False)
class Utterance:
    """One recording's rows that every feature has. (n,) `hops` is their time in units of 10 ms.

    `sound` and each of `lips` are (n, d). `noisy_sound` is keyed by signal-to-noise ratio in dB.
    `offset_ms` is the offset that was removed from the sound and from the words' times.
    """

    name: str
    speaker: str
    hops: Array
    sound: Floats
    lips: Mapping[str, Floats]
    alignment: Sequence[Interval] = ()
    noisy_sound: Mapping[int, Floats] = field(default_factory=dict)
    offset_ms: float = 0.0

    def words(self, fewest_rows: int) -> Iterator[WordRows]:
        for word in self.alignment:
            first, last = (round(time_s * FEATURE_RATE_HZ) for time_s in (word.start_s, word.end_s))
            start, stop = np.searchsorted(self.hops, [first, last])
            if stop - start >= max(fewest_rows, _LEAST_WORD_COVERAGE * (last - first)):
                yield WordRows(word.label, slice(start, stop))


@dataclass
class Dataset:
    """The usable utterances, each group's headings, and the files' problems by name."""

    utterances: list[Utterance] = field(default_factory=list)
    headings: dict[str, tuple[str, ...]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    remarks: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Half:
    """Utterances end to end. (utterances,) `units` groups those that are resampled together."""

    utterances: Sequence[Utterance]
    units: Array

    @cached_property
    def lengths(self) -> Array:
        return np.array([len(each.hops) for each in self.utterances], np.intp)

    @cached_property
    def sound(self) -> Floats:
        return np.concatenate([each.sound for each in self.utterances])

    def lips(self, feature: str) -> Floats:
        return np.concatenate([each.lips[feature] for each in self.utterances])

    def shuffled_rows(self) -> Array:
        """For each row, the one as far through the same speaker's next utterance.

        That keeps who speaks and the usual timing of a sentence, which alone make lips and sound
        go together. A speaker's only utterance is turned by half its length.
        """
        starts = np.cumsum(self.lengths) - self.lengths
        rows = np.empty(self.lengths.sum(), np.intp)
        for indices in _by_speaker(self.utterances).values():
            for own, other in zip(indices, np.roll(indices, -1), strict=True):
                length = self.lengths[own]
                within = np.arange(length) * self.lengths[other] // length
                within = np.roll(within, length // 2 if own == other else 0)
                rows[starts[own] : starts[own] + length] = starts[other] + within
        return rows

    def spaced(self, rows: Floats, gap_rows: int) -> Floats:
        """(n, d) rows at their own times, with NaN in holes and between utterances."""
        gaps = [np.diff(u.hops, prepend=u.hops[0] - gap_rows - 1) for u in self.utterances]
        places = np.cumsum(np.minimum(np.concatenate(gaps), gap_rows + 1))
        spaced = np.full((places[-1] + 1, rows.shape[1]), np.nan, rows.dtype)
        spaced[places] = rows
        return spaced


class SplitRows(NamedTuple):
    """One feature in the two halves, as (n, d) each."""

    train: Floats
    test: Floats


@dataclass(frozen=True, eq=False)
class Halves:
    train: Half
    test: Half
    resampled: Split

    @property
    def widths(self) -> dict[str, int]:
        return {name: rows.shape[1] for name, rows in self.train.utterances[0].lips.items()}

    @property
    def sound(self) -> SplitRows:
        return SplitRows(self.train.sound, self.test.sound)

    def lips(self, feature: str) -> SplitRows:
        return SplitRows(self.train.lips(feature), self.test.lips(feature))

    def shuffled(self, lips: SplitRows) -> SplitRows:
        return SplitRows(
            lips.train[self.train.shuffled_rows()], lips.test[self.test.shuffled_rows()]
        )

    def narrowed(self, lips: SplitRows) -> SplitRows:
        """Cuts a feature to as many principal components as the narrowest has columns."""
        width = min(self.widths.values())
        if lips.train.shape[1] == width:
            return lips
        mean, axes = principal_axes(lips.train, width)
        return SplitRows((lips.train - mean) @ axes, (lips.test - mean) @ axes)


def principal_axes(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The (d,) mean of (n, d) rows, and their (d, count) directions of most variance."""
    moments = Moments.of_one_side(rows)
    return moments.mean, np.linalg.eigh(moments.scatter).eigenvectors[:, ::-1][:, :count]


def split_in_half(utterances: Sequence[Utterance], split: Split, seed: int) -> Halves:
    """Splits the utterances at random, since names often sort by what is said, as GRID's do."""
    random = np.random.default_rng(seed)
    shuffled = [utterances[index] for index in random.permutation(len(utterances))]
    groups = [[shuffled[i] for i in indices] for indices in _by_speaker(shuffled).values()]
    if split == "speaker":
        train, test = ([each for group in groups[side::2] for each in group] for side in (0, 1))
    else:
        ordered = [each for group in groups for each in group]
        train, test = ordered[::2], ordered[1::2]
    speakers, units = np.unique([each.speaker for each in test], return_inverse=True)
    by_speaker = split == "speaker" and len(speakers) >= FEWEST_UNITS
    return Halves(
        Half(train, np.arange(len(train))),
        Half(test, units if by_speaker else np.arange(len(test))),
        "speaker" if by_speaker else "utterance",
    )


def _by_speaker(utterances: Sequence[Utterance]) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for index, utterance in enumerate(utterances):
        indices[utterance.speaker].append(index)
    return indices
