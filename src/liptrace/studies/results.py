"""Runs every part of the study that the data can carry, and says why the others are left out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.threads import single_threaded
from liptrace.correlate.canonical import cross_correlation
from liptrace.studies.cache import StudyCache
from liptrace.studies.class_tables import CLASS_COUNTS, class_scores
from liptrace.studies.fusion import Fusion, compare_fusions
from liptrace.studies.held_out_cca import ShiftCurve, canonical_scores, shift_curve
from liptrace.studies.resampling import Resampler, TooLittleData
from liptrace.studies.scores import Pick, Score, pick_features
from liptrace.studies.utterances import Half, Halves, Split, Utterance, split_in_half
from liptrace.studies.word_matrices import WordMatrices, word_matrices


@dataclass(eq=False)
class Results:
    """The study's figures by feature. `missing` says why each part that is left out is so."""

    halves: Halves
    matrices: dict[str, Floats]
    scores: list[Score] = field(default_factory=list)
    shift_curves: dict[str, ShiftCurve] = field(default_factory=dict)
    words: dict[str, WordMatrices] = field(default_factory=dict)
    fusion: Fusion | None = None
    missing: dict[str, str] = field(default_factory=dict)

    @property
    def picks(self) -> list[Pick]:
        return pick_features(self.scores)

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        try:
            yield
        except TooLittleData as shortage:
            self.missing[name] = str(shortage)


@single_threaded()
def run_study(
    utterances: Sequence[Utterance],
    *,
    split: Split = "utterance",
    class_counts: Sequence[int] = CLASS_COUNTS,
    seed: int = 0,
    cache: StudyCache | None = None,
) -> Results:
    halves, cache = split_in_half(utterances, split, seed), cache or StudyCache(None)
    whole = Half(utterances, np.arange(len(utterances)))
    matrices = {name: cross_correlation(whole.sound, whole.lips(name)) for name in halves.widths}
    found = Results(halves, matrices)
    with found.part("every held-out figure"):
        resampler = Resampler(np.repeat(halves.test.units, halves.test.lengths), seed)
        with found.part("CCA"):
            found.scores += canonical_scores(halves, resampler)
            found.shift_curves = {name: shift_curve(halves, name) for name in halves.widths}
        for classes in class_counts:
            with found.part(f"tables 1 and 2 at {classes} classes"):
                found.scores += class_scores(halves, resampler, classes, seed, cache)
        with found.part("everything about words"):
            if not any(utterance.alignment for utterance in utterances):
                raise TooLittleData("no recording has words in an .align or .TextGrid of its name")
            with found.part("the comparison of words' matrices"):
                found.words = {name: word_matrices(halves, name, seed) for name in halves.widths}
            with found.part("word recognition"):
                found.fusion = compare_fusions(halves, seed)
    return found
