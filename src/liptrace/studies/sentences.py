"""The study's results as sentences, for the page and the terminal alike."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.text import count
from liptrace.studies.fusion import Fusion
from liptrace.studies.results import Results
from liptrace.studies.scores import Criterion
from liptrace.studies.utterances import Dataset, Split

CRITERIA: dict[Criterion, str] = {
    "rho_norm": "canonical correlations",
    "log_rho": "log ρ",
    "correct": "correct lip classes",
    "distortion": "audio distortion",
}
_NO_GAIN = "no feature clearly beats its controls"
# Lips lead their sound by nature, so only a larger shift than this points at the recordings.
_SUSPECT_SHIFT_MS = 120
_CLEAR_PEAK_RATIO = 1.5


def describe_corpus(corpus: Dataset) -> str:
    minutes = sum(len(each.hops) for each in corpus.utterances) / FEATURE_RATE_HZ / 60
    speakers = count(len({each.speaker for each in corpus.utterances}), "speaker")
    return f"{count(len(corpus.utterances), 'utterance')} of {speakers}, {minutes:.1f} minutes"


def conclusions(results: Results) -> list[str]:
    """The findings as sentences. They name only features that beat their controls."""
    lines = []
    picks = results.picks
    for criterion, name in CRITERIA.items():
        counts_by_verdict = defaultdict(list)
        for pick in picks:
            if pick.criterion == criterion:
                counts_by_verdict[str(pick.by_gain or _NO_GAIN)].append(pick.classes)
        verdicts = [
            verdict if None in counts else f"{verdict} ({', '.join(map(str, counts))} classes)"
            for verdict, counts in counts_by_verdict.items()
        ]
        if verdicts:
            lines.append(f"by {name}: {'; '.join(verdicts)}")
    if results.words:
        alike = [name for name, found in results.words.items() if found.difference.is_above_zero]
        verdict = f"yes, for {', '.join(alike)}" if alike else "not clearly, for any feature"
        lines.append(f"repeats of a word have more similar matrices than other words: {verdict}")
    if results.fusion:
        lines.append(_fusion_at_0_db(results.fusion))
    return lines


def cautions(results: Results, split: Split) -> Iterator[str]:
    if split != results.halves.resampled:
        yield (
            "Too few speakers are held out to resample them: the intervals hold for these people,"
            " not for new ones."
        )
    overfitted = dict.fromkeys(
        str(score.classes)
        for score in results.scores
        if score.criterion == "log_rho"
        and (score.value - score.controls["shuffled"]).is_above_zero
        and not (score.value - score.controls["unconditional"]).is_above_zero
    )
    if overfitted:
        yield (
            f"At {', '.join(overfitted)} classes, a feature's log ρ beats shuffled pairs but not"
            " the unconditional mixture. The training half is too small, or too unlike the other,"
            " for so many classes: the ranking partly shows which feature overfits least."
        )
    curves = results.shift_curves
    if best := max(curves, key=lambda name: np.nanmax(curves[name].paired), default=None):
        paired, shuffled = curve = curves[best]
        is_clear = np.nanmax(paired) > _CLEAR_PEAK_RATIO * np.nanmax(shuffled)
        if is_clear and abs(curve.peak_ms) > _SUSPECT_SHIFT_MS:
            yield (
                f"‖ρ‖² for {best} peaks at a shift of {curve.peak_ms} ms. If the recordings are out"
                " of sync (liptrace sync tells), this study understates every feature."
            )


def _fusion_at_0_db(fusion: Fusion) -> str:
    """Gives the fusions' range, since picking the best on the test half would flatter it."""
    rows = [each for each in fusion.results if each.snr_db == 0]
    alone, fused = rows[0].sound_alone, [one for row in rows for one in row.fused.values()]
    percents = [each.value for each in fused]
    better = sum((each - alone).is_above_zero for each in fused)
    return (
        f"words right at 0 dB: {alone.value:.1f}% by sound alone, {min(percents):.1f} to"
        f" {max(percents):.1f}% with lips; {better} of {len(fused)} fusions are clearly better"
    )
