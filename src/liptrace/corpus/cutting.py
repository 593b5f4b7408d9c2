"""Where a recording is cut: never, between timed entries, or at pauses and shot changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from liptrace.core.arrays import Floats, runs_of
from liptrace.corpus.settings import LONGEST_GAP_S, ClipSettings
from liptrace.corpus.subtitles import CONTINUED
from liptrace.corpus.survey import TIME_ROUNDING_S, SpeakerTrack, Survey, is_near, merged
from liptrace.corpus.transcripts import Transcript
from liptrace.formats.textgrid import Interval

# Lips move before the voice starts, and after it ends.
MARGIN_S = 0.2
# An entry shorter than this is a word, and belongs with its neighbours.
SHORTEST_ENTRY_S = 1.0
# Subtitles that overlap by less than this only have careless times.
LEAST_OVERLAP_S = 0.1


@dataclass(frozen=True)
class Cut:
    """A span of the picture's time. Without a `face`, it shows the one most likely to speak."""

    start_s: float
    end_s: float
    text: str | None = None
    face: SpeakerTrack | None = None


def is_whole(transcript: Transcript | None, settings: ClipSettings) -> bool:
    """Whether the recording becomes one clip, under its own name."""
    return not settings.cut or bool(transcript and transcript.text)


def plan_cuts(survey: Survey, transcript: Transcript | None, settings: ClipSettings) -> list[Cut]:
    if is_whole(transcript, settings):
        text = transcript and (transcript.text or _words(transcript.entries))
        return [Cut(*survey.span_s, text or None)]
    if transcript:
        return list(_between_entries(survey, transcript, settings))
    cuts = [cut for face in survey.faces for cut in _at_pauses(survey, face, True, settings)]
    if not cuts:
        # Nobody is known to speak, but the table should say what was there, and why it is not kept.
        for face in _likeliest_speakers(survey, 0, len(survey.times)):
            cuts += _at_pauses(survey, face, False, settings)
    return sorted(cuts, key=lambda cut: cut.start_s)


def face_of(survey: Survey, cut: Cut) -> tuple[SpeakerTrack, int]:
    """The face in each of the cut's frames, and how often the shot changes among them."""
    first, stop = survey.frame_at(cut.start_s), survey.frame_at(cut.end_s)
    faces = [cut.face] if cut.face else _likeliest_speakers(survey, first, stop)
    jumps = {face.first for face in faces} & {face.stop for face in faces}
    changes = jumps.union(survey.cuts[(survey.cuts > first) & (survey.cuts < stop)].tolist())
    return merged(faces, survey.times, first, stop), len(changes)


def _likeliest_speakers(survey: Survey, first: int, stop: int) -> list[SpeakerTrack]:
    """One face at a time: who speaks most, or else is the largest for the longest."""

    def rank(face: SpeakerTrack) -> tuple[float, float]:
        own = slice(max(first - face.first, 0), stop - face.first)
        points = face.track.landmarks[own]
        sizes_px = (points.max(axis=1) - points.min(axis=1)).max(axis=1)
        return round(float(face.speaking[own].sum())), float(np.nansum(sizes_px))

    chosen, is_taken = [], np.zeros(stop - first, bool)
    for face in sorted(survey.faces_during(first, stop), key=rank, reverse=True):
        if not (frames := is_taken[max(face.first - first, 0) : face.stop - first]).any():
            frames[:] = True
            chosen.append(face)
    return chosen


def _stretches(survey: Survey, face: SpeakerTrack) -> list[tuple[int, int]]:
    """The first and stop frames between long gaps in a face, and the recording's own breaks."""
    times = survey.times[face.seen]
    is_broken = np.diff(times) > survey.period_s + LONGEST_GAP_S + TIME_ROUNDING_S
    is_broken |= np.diff(np.searchsorted(survey.breaks_s, times, side="right")) > 0
    parts = np.split(face.seen, np.flatnonzero(is_broken) + 1)
    return [(int(part[0]), int(part[-1]) + 1) for part in parts]


def _own_stretches(survey: Survey, face: SpeakerTrack) -> Iterator[tuple[int, int]]:
    """The parts of a face's stretches that are clear of other faces' turns."""
    # A turn's ends are known only roughly, and a voice with its own offset is further out by that.
    curve, times = survey.sync.curve, face.track.times
    step_ms = np.abs(np.diff(curve.offset_ms_at(times))).max(initial=0) if curve else 0
    is_clear = ~is_near(times, times[survey.is_anothers_turn(face)], MARGIN_S + step_ms / 1000)
    for first, stop in _stretches(survey, face):
        for low, high in runs_of(is_clear[first - face.first : stop - face.first]):
            yield first + low, first + high


def _at_pauses(
    survey: Survey, face: SpeakerTrack, is_known: bool, settings: ClipSettings
) -> Iterator[Cut]:
    """Where the face `is_known` to speak; or else where anyone does, or else all of it."""
    for first, stop in _own_stretches(survey, face):
        times = survey.times[first:stop]
        own = face.speaking[first - face.first : stop - face.first]
        runs = runs_of((own if is_known else survey.voice[first:stop]) > 0.5)
        spans: list[list[float]] = []
        for low, high in runs if runs or is_known else [(0, len(times))]:
            if not spans or times[low] - spans[-1][1] >= settings.pause_s:
                spans.append([times[low], 0])
            spans[-1][1] = times[high - 1] + survey.period_s
        for span_s in _with_margins(np.reshape(spans, (-1, 2)), MARGIN_S):
            start_s, end_s = span_s.clip(times[0], times[-1] + survey.period_s).tolist()
            for part_s in pairwise(_quiet_moments(survey, start_s, end_s, settings.longest_s)):
                yield Cut(*part_s, face=face)


def _with_margins(spans_s: Floats, margin_s: float) -> Floats:
    """(n, 2) spans in order, each widened, but never past halfway to its neighbour."""
    halves_s = (spans_s[1:, 0] - spans_s[:-1, 1]) / 2
    margins_s = np.minimum([margin_s, *halves_s, margin_s], margin_s)
    return spans_s + np.column_stack([-margins_s[:-1], margins_s[1:]])


def _quiet_moments(survey: Survey, start_s: float, end_s: float, longest_s: float) -> list[float]:
    """The span's ends, and between them the quietest moments that leave no part too long."""
    moments_s = [start_s]
    while end_s - moments_s[-1] > longest_s - survey.period_s:
        latest_s = min(moments_s[-1] + longest_s, end_s - longest_s / 4) - survey.period_s
        low, high = np.searchsorted(survey.times, [moments_s[-1] + longest_s / 4, latest_s])
        if low >= high:
            break
        moments_s.append(float(survey.times[low + survey.loudness[low:high].argmin()]))
    return [*moments_s, end_s]


def _between_entries(
    survey: Survey, transcript: Transcript, settings: ClipSettings
) -> Iterator[Cut]:
    entries = _on_pictures_time(survey, _without_overlaps(transcript.entries), settings)
    stretches = {face: _stretches(survey, face) for face in survey.faces}

    def room_s(entry: Interval) -> tuple[float, float] | None:
        """The unbroken sight of the speaker that holds all of an entry."""
        first, stop = survey.frame_at(entry.start_s), survey.frame_at(entry.end_s)
        for face in _likeliest_speakers(survey, first, max(stop, first + 1))[:1]:
            for low, high in stretches[face]:
                if low <= first and stop <= high:
                    return survey.times[low], survey.times[high - 1] + survey.period_s
        return None

    rooms_s = dict(zip(entries, map(room_s, entries), strict=True))
    chains = [[entries[0]]]
    for before, entry in pairwise(entries):
        is_word = min(each.end_s - each.start_s for each in (before, entry)) < SHORTEST_ENTRY_S
        is_word |= entry.tier == CONTINUED
        is_close = entry.start_s - before.end_s < settings.pause_s
        if not (is_word and is_close and rooms_s[before] == rooms_s[entry]):
            chains.append([])
        chains[-1].append(entry)
    margin_s = MARGIN_S if transcript.is_aligned else 0.0
    longest_s = settings.longest_s - 2 * margin_s
    groups = [group for chain in chains for group in _at_widest_gaps(chain, longest_s)]
    spans_s = np.array([(group[0].start_s, group[-1].end_s) for group in groups])
    for group, span_s in zip(groups, _with_margins(spans_s, margin_s), strict=True):
        low_s, high_s = rooms_s[group[0]] or (-np.inf, np.inf)
        # Only the margins give way: an entry that runs past the recording must show as doing so.
        limits_s = min(low_s, group[0].start_s), max(high_s, group[-1].end_s)
        start_s, end_s = span_s.clip(*limits_s).tolist()
        yield Cut(start_s, end_s, _words(group))


def _without_overlaps(entries: Sequence[Interval]) -> list[Interval]:
    joined: list[Interval] = []
    for entry in entries:
        if joined and entry.start_s < joined[-1].end_s - LEAST_OVERLAP_S:
            last = joined.pop()
            end_s = max(last.end_s, entry.end_s)
            entry = Interval(entry.tier, _words([last, entry]), last.start_s, end_s)
        joined.append(entry)
    return joined


def _on_pictures_time(
    survey: Survey, entries: list[Interval], settings: ClipSettings
) -> list[Interval]:
    """Transcripts are timed by ear, so they move with the sound."""
    if not (curve := settings.sync and survey.sync.is_off and survey.sync.curve):
        return entries
    heard_s = np.array([(entry.start_s, entry.end_s) for entry in entries])
    middles_s = heard_s.mean(axis=1, keepdims=True)
    seen_s = heard_s + curve.offset_ms_at(middles_s + curve.offset_ms_at(middles_s) / 1000) / 1000
    moved = zip(entries, seen_s.tolist(), strict=True)
    return [Interval(entry.tier, entry.label, *span_s) for entry, span_s in moved]


def _at_widest_gaps(entries: list[Interval], longest_s: float) -> Iterator[list[Interval]]:
    starts_s, ends_s = np.array([(entry.start_s, entry.end_s) for entry in entries]).T
    first = 0
    while first < len(entries) - 1 and ends_s[-1] - starts_s[first] > longest_s:
        limits_s = starts_s[first] + longest_s / 4, starts_s[first] + longest_s
        low, high = np.searchsorted(ends_s, [limits_s[0], min(limits_s[1], ends_s[-1] - 1)])
        options = np.arange(max(min(low, high - 1), first), max(high, first + 1))[::-1]
        stop = int(options[np.argmax(starts_s[options + 1] - ends_s[options])]) + 1
        yield entries[first:stop]
        first = stop
    yield entries[first:]


def _words(entries: Sequence[Interval]) -> str:
    return " ".join(entry.label for entry in entries)
