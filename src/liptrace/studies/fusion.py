"""The paper's future work (section 5): CCA against PCA and LDA, to fuse lips with noisy sound.

Words are cut at their alignment's boundaries, and each becomes the mean features of a few equal
parts. Every method feeds the same linear classifier, trained in the noise that it is tested in.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg
from sklearn.covariance import ledoit_wolf

from liptrace.core.arrays import Array, Floats
from liptrace.correlate.bootstrap import BootstrapEstimate
from liptrace.correlate.canonical import Moments, canonical_pairs
from liptrace.studies.held_out_cca import REGULARIZATION
from liptrace.studies.resampling import Resampler, TooLittleData
from liptrace.studies.utterances import Half, Halves, SplitRows, Utterance, WordRows, principal_axes

FUSION_METHODS = ("concatenated", "pca", "lda", "cca")
PART_COUNT = 5
FEWEST_TRAINING_TOKENS = 3
_FEWEST_WORD_ROWS = 3


class Recognition(NamedTuple):
    """Percent of held-out words right, by method. `snr_db` is None without added noise."""

    feature: str
    snr_db: int | None
    sound_alone: BootstrapEstimate
    lips_alone: BootstrapEstimate
    fused: dict[str, BootstrapEstimate]


@dataclass(frozen=True, eq=False)
class Fusion:
    vocabulary_size: int
    token_count: int
    commonest_word: BootstrapEstimate
    results: list[Recognition]


class _SpokenWord(NamedTuple):
    utterance: Utterance
    word: WordRows
    unit: int


def compare_fusions(halves: Halves, seed: int) -> Fusion:
    counts = Counter(token.word.label for token in _tokens(halves.train))
    known = sorted(word for word, count in counts.items() if count >= FEWEST_TRAINING_TOKENS)
    if len(known) < 2:
        raise TooLittleData(
            f"it needs 2 words that the training half has {FEWEST_TRAINING_TOKENS} times each"
        )
    numbers = {word: number for number, word in enumerate(known)}
    train, test = (list(_tokens(half, numbers)) for half in (halves.train, halves.test))
    resampler = Resampler(np.array([token.unit for token in test]), seed)
    taught, true = (np.array([numbers[t.word.label] for t in tokens]) for tokens in (train, test))

    def parts_of(feature: str | None, snr_db: int | None = None) -> SplitRows:
        return SplitRows(*(_parts(tokens, feature, snr_db) for tokens in (train, test)))

    def accuracy(parts: SplitRows) -> BootstrapEstimate:
        return resampler.percent(_recognise(parts, taught) == true)

    sounds = {snr_db: parts_of(None, snr_db) for snr_db in (None, *train[0].utterance.noisy_sound)}
    by_sound = {snr_db: accuracy(sound) for snr_db, sound in sounds.items()}
    results = []
    for feature in halves.widths:
        lips = parts_of(feature)
        by_lips = accuracy(lips)
        for snr_db, sound in sounds.items():
            fused = dict(
                zip(FUSION_METHODS, map(accuracy, _fuse(sound, lips, taught)), strict=True)
            )
            results.append(Recognition(feature, snr_db, by_sound[snr_db], by_lips, fused))
    commonest = resampler.percent(true == np.bincount(taught).argmax())
    return Fusion(len(known), len(test), commonest, results)


def _tokens(half: Half, vocabulary: Collection[str] | None = None) -> Iterator[_SpokenWord]:
    for utterance, unit in zip(half.utterances, half.units, strict=True):
        for word in utterance.words(_FEWEST_WORD_ROWS):
            if vocabulary is None or word.label in vocabulary:
                yield _SpokenWord(utterance, word, unit)


def _parts(tokens: Sequence[_SpokenWord], feature: str | None, snr_db: int | None) -> Floats:
    """The (tokens * parts, d) means of a lip feature, or the sound, in each word's parts."""
    parts = []
    for utterance, (_, rows), _ in tokens:
        sound = utterance.sound if snr_db is None else utterance.noisy_sound[snr_db]
        values = (sound if feature is None else utterance.lips[feature])[rows]
        repeated = values.repeat(PART_COUNT, axis=0).reshape(PART_COUNT, len(values), -1)
        parts.append(repeated.mean(axis=1, dtype=np.float64))
    return np.concatenate(parts)


def _fuse(sound: SplitRows, lips: SplitRows, words: Array) -> Iterator[SplitRows]:
    """The fused rows of each of `FUSION_METHODS`. PCA and LDA keep as many columns as CCA."""
    moments = Moments.of(sound.train, lips.train)
    factors = moments.inverse_deviations()
    train, test = (np.hstack(both) - moments.mean for both in zip(sound, lips, strict=True))
    standardised = train * factors
    pairs = canonical_pairs(moments, regularization=REGULARIZATION)
    width = 2 * len(pairs.correlations)
    word_parts = (PART_COUNT * words[:, None] + np.arange(PART_COUNT)).ravel()
    for weights in (
        np.diag(factors),
        factors[:, None] * principal_axes(standardised, width)[1],
        factors[:, None] * _discriminant_axes(standardised, word_parts, width),
        scipy.linalg.block_diag(pairs.x_weights, pairs.y_weights),
    ):
        yield SplitRows(train @ weights, test @ weights)


def _discriminant_axes(rows: Floats, classes: Array, count: int) -> Floats:
    """(d, count): the directions in which the classes of standardised rows differ most."""
    own_means = _class_means(rows, classes)[classes]
    total = rows.T @ rows + REGULARIZATION * len(rows) * np.eye(rows.shape[1])
    return scipy.linalg.eigh(own_means.T @ own_means, total)[1][:, ::-1][:, :count]


def _recognise(parts: SplitRows, words: Array) -> Array:
    """Gaussians with one shared covariance, shrunk by Ledoit and Wolf's rule: nothing is tuned."""
    train, test = (side.reshape(len(side) // PART_COUNT, -1) for side in parts)
    moments = Moments.of_one_side(train)
    train, test = ((side - moments.mean) * moments.inverse_deviations() for side in (train, test))
    means = _class_means(train, words)
    covariance, _ = ledoit_wolf(train - means[words], assume_centered=True)
    weights = np.linalg.solve(covariance + 1e-6 * np.eye(len(covariance)), means.T)
    offsets = np.log(np.bincount(words)) - (means * weights.T).sum(axis=1) / 2
    return (test @ weights + offsets).argmax(axis=1)


def _class_means(rows: Floats, classes: Array) -> Floats:
    sums = np.column_stack([np.bincount(classes, column) for column in rows.T])
    return sums / np.bincount(classes)[:, None]
