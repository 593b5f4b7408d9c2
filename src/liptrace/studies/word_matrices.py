"""Cross-correlation matrices of single words, and whether repeats look alike (section 3.1)."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.correlate.bootstrap import BootstrapEstimate
from liptrace.correlate.canonical import cross_correlation
from liptrace.studies.resampling import Resampler, TooLittleData
from liptrace.studies.utterances import Half, Halves

# A tenth of a second holds two or three pictures: the least that can show a movement.
FEWEST_WORD_ROWS = 10


class WordMatrix(NamedTuple):
    """One word as said once. `matrix` is (MFCCs, lip columns), with 0 for a constant column."""

    word: str
    speaker: str
    unit: int
    matrix: Floats


@dataclass(frozen=True, eq=False)
class WordMatrices:
    """How a held-out word's matrix correlates with training ones, of that word and of others.

    `means` holds each repeated word's count and mean matrix, commonest first. `examples` are two
    repeats of a word and one other word, as in the paper's figure 3.
    """

    token_count: int
    same_word: BootstrapEstimate
    other_words: BootstrapEstimate
    means: dict[str, tuple[int, Floats]]
    examples: tuple[WordMatrix, WordMatrix, WordMatrix]

    @property
    def difference(self) -> BootstrapEstimate:
        return self.same_word - self.other_words


def word_matrices(halves: Halves, feature: str, seed: int) -> WordMatrices:
    """Compares held-out words with the speaker's training words, or else with everyone's."""
    train, test = _tokens(halves.train, feature), _tokens(halves.test, feature)
    speakers = {token.speaker for token in train}
    sums: dict[tuple[str | None, str | None], Floats] = defaultdict(lambda: np.zeros(1))
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for token in train:
        pattern = _pattern(token.matrix)
        # None stands for every speaker, or every word.
        for key in ((s, w) for s in (token.speaker, None) for w in (token.word, None)):
            sums[key] = sums[key] + pattern
            counts[key] += 1
    compared, same, other = [], [], []
    for token in test:
        speaker = token.speaker if token.speaker in speakers else None
        own, every = (speaker, token.word), (speaker, None)
        if 0 < counts[own] < counts[every]:
            pattern = _pattern(token.matrix)
            compared.append(token)
            same.append(pattern @ sums[own] / counts[own])
            other.append(pattern @ (sums[every] - sums[own]) / (counts[every] - counts[own]))
    if not compared:
        raise TooLittleData("it needs a word that is said in both halves, and another word")
    resampler = Resampler(np.array([token.unit for token in compared]), seed)
    return WordMatrices(
        len(compared),
        resampler.mean(np.array(same)),
        resampler.mean(np.array(other)),
        _means([*train, *test]),
        _examples(compared[0], train),
    )


def _tokens(half: Half, feature: str) -> list[WordMatrix]:
    tokens = []
    for each, unit in zip(half.utterances, half.units, strict=True):
        for word, rows in each.words(FEWEST_WORD_ROWS):
            matrix = cross_correlation(each.sound[rows], each.lips[feature][rows])
            tokens.append(
                WordMatrix(word, each.speaker, unit, np.where(np.isnan(matrix), 0, matrix))
            )
    return tokens


def _pattern(matrix: Floats) -> Floats:
    """Flattens and standardises a matrix, so that a dot product is a correlation."""
    cells = matrix.ravel() - matrix.mean()
    return cells / (np.linalg.norm(cells) or 1)


def _means(tokens: list[WordMatrix]) -> dict[str, tuple[int, Floats]]:
    matrices = defaultdict(list)
    for token in tokens:
        matrices[token.word].append(token.matrix)
    ordered = sorted(matrices.items(), key=lambda item: (-len(item[1]), item[0]))
    return {word: (len(each), np.mean(each, axis=0)) for word, each in ordered if len(each) > 1}


def _examples(
    token: WordMatrix, train: list[WordMatrix]
) -> tuple[WordMatrix, WordMatrix, WordMatrix]:
    """A word, its repeat and another word: the first in the split, not chosen for their looks."""
    own_first = sorted(train, key=lambda other: other.speaker != token.speaker)
    repeat = next(other for other in own_first if other.word == token.word)
    return token, repeat, next(other for other in own_first if other.word != token.word)
