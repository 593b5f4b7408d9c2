"""Scores one video."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.calls import Progress, entry_point
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath
from liptrace.core.offsets import OffsetCurve
from liptrace.core.threads import single_threaded
from liptrace.core.track import Track
from liptrace.media.probe import probe
from liptrace.pipeline.recording import Recording, check_max_offset, scan_file
from liptrace.scoring.reference import compare_lips
from liptrace.scoring.result import FaceScore, SyncScore
from liptrace.scoring.summary import summarise
from liptrace.sync.activity import CELL_S
from liptrace.sync.matching import undetermined, why_no_lips, why_unmatchable
from liptrace.sync.quality import LEAST_SPEECH_S, CellScores, Reading, score_cells, tracks_by_person
from liptrace.sync.result import SyncResult
from liptrace.sync.spans import Span
from liptrace.sync.speakers import median_box

# A note says so when less than this share of the speech, or of the reference, was used.
LEAST_USUAL_SHARE = 0.8
LEAST_SILENT_TALK_S = 1.0


class _Person(NamedTuple):
    face: FaceScore
    tracks: list[Track]
    scored: CellScores
    only_listens: bool

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return self.only_listens, self.face.score is None, -self.scored.mean


@entry_point
def score_sync(
    path: AnyPath,
    *,
    reference: AnyPath | None = None,
    audio_track: int | None = None,
    max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    on_progress: Progress | None = None,
) -> SyncScore:
    """Score how well a video's lips fit its speech, at the offset where they fit best.

    Parameters
    ----------
    path : str or path-like
        A generated, dubbed or real video.
    reference : str or path-like, optional
        The real video that it imitates, for the lip landmark distance.
    audio_track : int, optional
        The audio track to use in place of the default one, counted from 0.
    max_offset_s : float
        How far to search for the offset in each direction, in seconds.
    on_progress : callable, optional
        Called with the seconds done and the seconds in all, which may be None.

    Returns
    -------
    SyncScore
        ``score`` is 0 for another person's sound and 1 for typical real speech. It is None, with a
        ``reason``, if there is no face or no speech.

    Raises
    ------
    InputError
        If a file cannot be read, or holds no picture.

    Examples
    --------
    >>> result = liptrace.score_sync(demo_clip, reference=demo_clip)
    >>> result.interval[0] > 0, round(result.offset_ms, -2), result.distance.lmd_px
    (True, -200.0, 0.0)
    """
    check_max_offset(max_offset_s)
    info, real_info = probe(path), None if reference is None else probe(reference)
    own_s, real_s = info.duration_s, real_info.duration_s if real_info else 0.0

    def after(before_s: float) -> Progress | None:
        total_s = None if own_s is None or real_s is None else own_s + real_s
        return on_progress and (lambda done_s, _: on_progress(before_s + done_s, total_s))

    video = scan_file(path, info=info, audio_track=audio_track, on_progress=after(0))
    result, tracks = score_recording(video, max_offset_s)
    if reference is None:
        return result
    real = scan_file(reference, info=real_info, with_sound=False, on_progress=after(own_s or 0))
    return with_distance(result, tracks, video, real)


def with_distance(
    result: SyncScore, tracks: Sequence[Track], video: Recording, real: Recording
) -> SyncScore:
    """Adds the comparison with a reference to what `score_recording` gave."""
    distance, count = compare_lips(tracks, video, real), len(real.scan.frame_times)
    notes = [*result.notes, *(f"in the reference, {note}" for note in real.notes)]
    if (compared := distance.compared_frames if distance else 0) < LEAST_USUAL_SHARE * count:
        notes.append(f"both videos show lips in {compared} of the reference's {count} frames")
    return replace(result, reference=real.path, distance=distance, notes=tuple(notes))


@single_threaded()
def score_recording(video: Recording, max_offset_s: float) -> tuple[SyncScore, list[Track]]:
    """The score, and the tracks in the order of how much each counts for it."""
    scan = video.scan
    if obstacle := why_no_lips(scan.tracks) or why_unmatchable(scan.span_s, scan.spectrogram):
        return _with_reason(SyncScore(path=video.path, notes=video.notes), obstacle), scan.tracks
    assert scan.spectrogram
    reading = Reading.of(scan.lips, scan.spectrogram, scan.span_s, max_offset_s)
    sync = reading.match.sync
    ranked = sorted(_people(reading, scan.tracks), key=lambda person: person.rank)
    # Each moment goes to the best face that may be the one heard.
    counted = [person for person in ranked if not person.only_listens] or ranked
    everyone = CellScores.joined([person.scored for person in counted])
    firsts = np.unique(everyone.cells, return_index=True)[1]
    owners = np.concatenate([np.full(len(p.scored.cells), p.face.person) for p in counted])[firsts]
    faces = sorted((person.face for person in ranked), key=lambda face: face.person)
    result = SyncScore(
        path=video.path,
        offset_ms=sync.offset_ms,
        faces=tuple(faces),
        **summarise(everyone[firsts], scan.tracks, owners),
    )
    notes = [*video.labelled(SyncResult()).notes, *_notes(result, reading)]
    if result.score is None:
        seen = f"lips are seen during less than {LEAST_SPEECH_S:g} s of speech"
        brief = undetermined("too_short", f"too short: {seen}")
        result = _with_reason(result, sync if sync.reason_code == "no_speech" else brief)
    return replace(result, notes=tuple(notes)), [t for person in ranked for t in person.tracks]


def _with_reason(result: SyncScore, obstacle: SyncResult) -> SyncScore:
    # The rest of sync's sentence names options that scoring does not have.
    reason = "no face was found" if obstacle.reason_code == "no_face" else obstacle.reason
    return replace(result, reason=reason, reason_code=obstacle.reason_code)


def _people(reading: Reading, tracks: Iterable[Track]) -> Iterator[_Person]:
    """Each person is scored outside the others' turns, or throughout if that leaves nothing."""
    sync = reading.match.sync
    talking = [span for span in sync.spans if span.face is not None]
    anyones_cells = _cells_of(talking)
    for person, own in tracks_by_person(tracks).items():
        lips = {track.id: reading.embeddings[track.id] for track in own}
        turns = [span for span in talking if span.face in lips]
        matched = sorted((s for s in turns if s.is_matched), key=lambda span: span.duration_s)
        offset_ms = matched[-1].offset_ms if matched else None
        expected = OffsetCurve.constant((offset_ms if matched else sync.offset_ms) or 0)
        listening = np.setdiff1d(anyones_cells, _cells_of(turns))
        scored = score_cells(
            lips.values(),
            reading.sound,
            expected,
            is_measured=bool(matched),
            skipped_cells=listening,
        )
        if only_listens := not turns and scored.speech_s.sum() < LEAST_SPEECH_S:
            scored = score_cells(lips.values(), reading.sound, expected)
        unheard = _cells_of(span for span in turns if not span.is_matched)
        scored = _with_silent_talk(scored, unheard)
        fields = summarise(scored, own, np.full(len(scored.cells), person))
        box = median_box(own[0])
        face = FaceScore(id=own[0].id, person=person, box=box, offset_ms=offset_ms, **fields)
        yield _Person(face, own, scored, only_listens)


def _with_silent_talk(scored: CellScores, unheard: Array) -> CellScores:
    """Lips that plainly talk on through a silence score 0 there. Any other pause does not count."""
    silent = np.setdiff1d(unheard, scored.cells)
    runs = np.split(silent, np.flatnonzero(np.diff(silent) > 1) + 1)
    long = (run for run in runs if len(run) * CELL_S >= LEAST_SILENT_TALK_S)
    both = CellScores.joined([scored, *(CellScores(r, 0 * r + CELL_S, 0.0 * r) for r in long)])
    return both[np.argsort(both.cells)]


def _cells_of(spans: Iterable[Span]) -> Array:
    ranges = (np.arange(round(s.start_s / CELL_S), round(s.end_s / CELL_S)) for s in spans)
    return np.unique(np.concatenate([np.zeros(0, int), *ranges]))


def _notes(result: SyncScore, reading: Reading) -> list[str]:
    sync, notes = reading.match.sync, []
    if result.score is None:
        return []
    if sync.reason_code == "out_of_range":
        notes.append(f"{sync.reason}")
    persons = {face.id: face.person for face in sync.faces}
    offsets = {(persons[s.face or 0], s.offset_ms) for s in sync.spans if s.is_matched}
    if sync.drift_ms_per_s or len(offsets) > len(dict(offsets)):
        notes.append("the offset changes, which lowers the score; `liptrace sync` shows how")
    heard_s = reading.speech_s
    if result.speech_s < LEAST_USUAL_SHARE * heard_s:
        notes.append(f"lips are seen in only {result.speech_s:.1f} s of {heard_s:.1f} s of speech")
    return notes
