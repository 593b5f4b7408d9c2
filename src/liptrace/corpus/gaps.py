"""Accounts for the stretches of a recording that no clip covers."""

from collections.abc import Iterator, Sequence

import numpy as np

from liptrace.core.arrays import runs_of
from liptrace.corpus.rows import MISMATCHED, NO_FACE, OUT_OF_RANGE, Row
from liptrace.corpus.survey import Survey

# A stretch with less speech than this is a pause, and the rest only the edges of its neighbours.
LEAST_SPEECH_SHARE = 0.2


def gap_rows(survey: Survey, clips: Sequence[Row], *, is_transcribed: bool) -> list[Row]:
    """The start, length and reason of each stretch, in order of time."""
    is_left, has_lips = np.ones(len(survey.times), bool), np.zeros(len(survey.times), bool)
    for clip in clips:
        end_s = clip["start_s"] + clip["duration_s"]
        is_left[survey.frame_at(clip["start_s"]) : survey.frame_at(end_s)] = False
    for face in survey.faces:
        has_lips[face.seen] = True

    def stretches() -> Iterator[tuple[int, int, str]]:
        yield from ((*run, NO_FACE) for run in runs_of(is_left & ~survey.has_face))
        yield from (
            (*run, "mouth hidden") for run in runs_of(is_left & survey.has_face & ~has_lips)
        )
        if survey.sync.is_out_of_range:
            # Every other reason would come from setting the lips against the wrong sound.
            yield from ((*run, OUT_OF_RANGE) for run in runs_of(is_left & has_lips))
            return
        for first, stop in runs_of(is_left & has_lips & survey.is_mismatched):
            is_crosstalk = survey.is_overlap[first:stop].mean() > 0.5
            yield first, stop, "others speak" if is_crosstalk else MISMATCHED
        for first, stop in runs_of(is_left & has_lips & ~survey.is_mismatched):
            reason = "no text" if is_transcribed else "not the speaker"
            is_speech = (survey.voice[first:stop] > 0.5).mean() >= LEAST_SPEECH_SHARE
            yield first, stop, reason if is_speech else "no speech"

    edges_s = np.append(survey.times, survey.span_s[1]).round(3).tolist()
    return [
        {
            "start_s": edges_s[first],
            "duration_s": round(edges_s[stop] - edges_s[first], 3),
            "reason": reason,
        }
        for first, stop, reason in sorted(stretches())
    ]
