"""Matches faces with a sound: rules out what holds no answer, then weighs the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.threads import single_threaded
from liptrace.core.track import Track
from liptrace.features.mfcc import SILENT_LOG_ENERGY, MelSpectrogram
from liptrace.sync.activity import FaceSignals
from liptrace.sync.anchors import locate
from liptrace.sync.coverage import covering
from liptrace.sync.doubling import Copy, likeliest_copy
from liptrace.sync.embedding import SoundEmbedding, embed_sound, read_lips
from liptrace.sync.evidence import Evidence
from liptrace.sync.levels import Level, find_levels
from liptrace.sync.model import LAG_MS, LEAST_CONFIDENCE, SyncModel, fitted_model
from liptrace.sync.result import ReasonCode, SyncResult
from liptrace.sync.search import BAND_LAGS, PAST_RANGE_LAGS, Account, best_account
from liptrace.sync.signals import (
    HOP_RATE_HZ,
    HopSeries,
    hops_within,
    lip_speed,
    lips_move,
    without_repeats,
)
from liptrace.sync.spans import FaceOffset
from liptrace.sync.speakers import Speaker, Speakers, median_box
from liptrace.sync.timeline import SyncTimeline
from liptrace.sync.verdict import offset_in_words

SHORTEST_S = 0.9
LEAST_SPEECH_S = 0.4
# A copy of the sound that is less probable than this is not tried.
LEAST_COPY_PROBABILITY = 0.1
NO_FACE = "no face was found (for a close-up of lips, see --box and `liptrace train`)"
MOUTH_HIDDEN = "mouth hidden: there is a face, but its lips are covered"
NO_PEAK = (
    "too little evidence: lips and sound match clearly at no offset within ±{:g} s; the speech may "
    "be too short or dubbed, the face too small, or the offset larger (--max-offset)"
)
DUBBED = (
    "the lips talk, but match the sound at no offset within ±{:g} s: the speech is dubbed or a "
    "voice-over, or the offset is larger (--max-offset)"
)
# With these, it is known that nobody on screen is heard.
NOBODY_SPEAKS: tuple[ReasonCode, ...] = ("no_speech", "no_movement", "dubbed")


@dataclass(frozen=True, eq=False)
class Match:
    """`guess` is the search's best account, even where `sync` does not vouch for it."""

    sync: SyncResult
    speakers: Speakers
    guess: SyncResult | None = None

    @classmethod
    def of(cls, sync: SyncResult, faces: list[Speaker], guess: SyncResult | None = None) -> "Match":
        # An offset beyond the range is not reported, but it does tell who speaks.
        spans = guess.spans if guess and sync.reason_code == "out_of_range" else sync.spans
        unverified_s = sum(span.duration_s for span in spans if span.state == "unverified")
        notes = (str(sync.reason),) * (sync.reason_code == "dubbed")
        speakers = Speakers(faces, unverified_s=unverified_s, notes=notes)
        if sync.reason_code not in NOBODY_SPEAKS and not any(face.speaking for face in faces):
            reason = sync.reason or "no face is seen clearly enough to tell"
            code = sync.reason_code or "too_little_evidence"
            speakers = replace(speakers, reason=reason, reason_code=code)
        return cls(sync, speakers, guess)


@dataclass(frozen=True, eq=False)
class Signals:
    """All that the decision looks at. `faces` are those of the `tracks` whose lips move."""

    tracks: list[Track]
    faces: list[FaceSignals]
    sound: SoundEmbedding
    copy: Copy
    span_s: tuple[float, float]

    @classmethod
    def read(
        cls,
        lips: Sequence[tuple[Track, Floats]],
        sound: MelSpectrogram,
        span_s: tuple[float, float],
    ) -> "Signals":
        faces = []
        for track, every_frame in lips:
            times, descriptors = without_repeats(track.times, every_frame)
            if lips_move(descriptors) and (hops := hops_within(times)):
                read = read_lips(times, descriptors)
                speed = HopSeries(hops.start, lip_speed(times, descriptors, hops)[:, None])
                faces.append(FaceSignals(track, read.embedding, read.talking, speed, times))
        return cls([t for t, _ in lips], faces, embed_sound(sound), likeliest_copy(sound), span_s)

    def evidence(self, model: SyncModel, sound: HopSeries | None = None) -> Evidence:
        lips, persons = zip(*((f.embedding, f.track.person) for f in self.faces), strict=True)
        return Evidence(lips, sound or self.sound.embedding, model, persons)


def undetermined(code: ReasonCode, reason: str) -> SyncResult:
    return SyncResult(reason, reason_code=code)


def why_unmatchable(span_s: tuple[float, float], sound: MelSpectrogram | None) -> SyncResult | None:
    if span_s[1] - span_s[0] < SHORTEST_S:
        return undetermined("too_short", "too short: at least a second of picture is needed")
    if sound is None:
        return undetermined("no_sound", "no sound")
    if sound.log_energy.max() < SILENT_LOG_ENERGY:
        return undetermined("no_speech", "no speech: the sound is silent")
    return None


def why_no_lips(tracks: Sequence[Track]) -> SyncResult | None:
    if not tracks:
        return undetermined("no_face", NO_FACE)
    if all(track.is_mouth_hidden for track in tracks):
        return undetermined("mouth_hidden", MOUTH_HIDDEN)
    return None


@single_threaded()
def match_lips(
    lips: Sequence[tuple[Track, Floats]],
    sound: MelSpectrogram | None,
    span_s: tuple[float, float],
    max_offset_s: float,
    *,
    anywhere: bool = False,
) -> Match:
    """`lips` are tracks with their descriptors. `anywhere` searches the whole sound."""
    obstacle = why_unmatchable(span_s, sound)
    if sound is None or (obstacle and obstacle.reason_code == "too_short"):
        assert obstacle
        return _unmatched(obstacle, [track for track, _ in lips], None, span_s)
    match = decide(
        Signals.read(lips, sound, span_s), fitted_model(), max_offset_s, anywhere=anywhere
    )
    if obstacle:
        match = replace(
            match, sync=replace(match.sync, reason=obstacle.reason, reason_code="no_speech")
        )
    return match


def decide(
    signals: Signals, model: SyncModel, max_offset_s: float, *, anywhere: bool = False
) -> Match:
    """The timeline, offsets and speakers that the model makes of the signals."""
    sound, span_s = signals.sound, signals.span_s
    obstacle = why_no_lips(signals.tracks)
    if not obstacle and (sound.speech.values > 0.5).sum() < LEAST_SPEECH_S * HOP_RATE_HZ:
        obstacle = undetermined("no_speech", "no speech was heard, only music, noise or quiet")
    if not signals.faces:
        still = undetermined("no_movement", "no lips move: the picture is frozen, or nobody speaks")
        return _unmatched(obstacle or still, signals.tracks, sound.speech, span_s)
    if sum(face.embedding.values[:, -1].sum() for face in signals.faces) < SHORTEST_S * HOP_RATE_HZ:
        brief = undetermined("too_short", "too short: moving lips are seen for under a second")
        return _unmatched(obstacle or brief, signals.tracks, sound.speech, span_s)
    account, levels = search_offsets(signals, model, max_offset_s, anywhere=anywhere)
    is_doubled = account.evidence.sound is not sound.embedding
    as_searched = replace(sound, embedding=account.evidence.sound)
    timeline = SyncTimeline(
        signals.faces, as_searched, account, levels, span_s, is_separate=anywhere
    )
    guess = _result(signals, timeline, model, is_trusted=True)
    guess = replace(guess, copy_delay_ms=1000 * signals.copy.delay_s if is_doubled else None)
    confidence = 0.0 if obstacle else levels[0].confidence
    sync = guess
    if confidence < LEAST_CONFIDENCE:
        sync = _result(signals, timeline, model, is_trusted=False)
        obstacle = obstacle or _why_unclear(sync, guess, max_offset_s, anywhere)
        sync = replace(
            sync,
            reason=obstacle.reason,
            reason_code=obstacle.reason_code,
            copy_delay_ms=guess.copy_delay_ms if obstacle.reason_code == "doubled_sound" else None,
        )
    elif not anywhere and (beyond := _beyond_the_range(guess, max_offset_s)):
        sync = replace(
            _unmatched(beyond, signals.tracks, sound.speech, span_s).sync, scores=guess.scores
        )
    # An unclear match still ranks the faces, but names no speaker.
    trust = confidence if confidence >= LEAST_CONFIDENCE else confidence / 2
    found = {a.cells.face.track.id: Speaker.of(a, sound.speech, trust) for a in timeline.activities}
    return Match.of(sync, [found.get(t.id) or Speaker.silent(t) for t in signals.tracks], guess)


def search_offsets(
    signals: Signals, model: SyncModel, max_offset_s: float, *, anywhere: bool = False
) -> tuple[Account, list[Level]]:
    """The best account, with the sound as it is or as a doubled one, and its offsets."""
    evidence = signals.evidence(model)
    reach = max(round(max_offset_s * HOP_RATE_HZ) + PAST_RANGE_LAGS, BAND_LAGS)
    centre = locate(evidence) if anywhere else 0
    account = best_account(evidence, centre, reach)
    if (probability := float(signals.copy.probabilities(model).max())) >= LEAST_COPY_PROBABILITY:
        folded = signals.evidence(model, signals.copy.folded(evidence.sound, model))
        doubled = best_account(folded, centre, reach)
        if doubled.score + np.log(probability / max(1 - probability, 1e-3)) > account.score:
            account = doubled
    return account, find_levels(
        account, [face.talking for face in signals.faces], anywhere=anywhere
    )


def _result(
    signals: Signals, timeline: SyncTimeline, model: SyncModel, *, is_trusted: bool
) -> SyncResult:
    """Without trust in the offset, nothing is matched, but lips may still plainly mismatch."""
    span_s, matched = signals.span_s, timeline.matched if is_trusted else []
    curve = timeline.curve()
    # Lips that match well enough to give an offset, but nowhere clearly, are only weak.
    mismatched = timeline.mismatched(matched) if matched or not is_trusted else []
    own = [timeline.span(turn) for turn in (*matched, *mismatched)]
    known = curve if is_trusted else None
    spans, share = covering(own, signals.sound.speech, known, span_s, timeline.drowned_s())
    faces = {track.id: _face(track) for track in signals.tracks}
    for turn, span in sorted(zip(matched, own, strict=False), key=lambda pair: pair[1].duration_s):
        assert turn.level and span.face is not None
        half_ms = turn.level.half_interval_ms(model)
        faces[span.face] = replace(
            faces[span.face], offset_ms=span.offset_ms, half_interval_ms=half_ms
        )
    middle_s, offset_ms = curve.longest.middle_s, curve.longest.offset_ms
    level = min(timeline.levels, key=lambda one: abs(timeline.offset_ms(one, middle_s) - offset_ms))
    offsets_ms = offset_ms + (np.arange(len(level.curve)) - level.column) * LAG_MS
    result = SyncResult(
        spans=spans,
        faces=tuple(faces.values()),
        verified_share=share,
        scores=np.column_stack([offsets_ms, level.curve]),
    )
    if not is_trusted:
        return result
    return replace(
        result,
        curve=curve,
        half_interval_ms=level.half_interval_ms(model),
        confidence=level.confidence,
        least_confidence=min(one.confidence for one in (level, *(t.level for t in matched)) if one),
    )


def _face(track: Track) -> FaceOffset:
    shown_s = float(track.times[0]), float(track.times[-1])
    return FaceOffset(track.id, track.person, median_box(track), shown_s)


def _unmatched(
    obstacle: SyncResult, tracks: list[Track], speech: HopSeries | None, span_s: tuple[float, float]
) -> Match:
    spans, share = covering([], speech, None, span_s)
    sync = replace(obstacle, spans=spans, verified_share=share, faces=tuple(map(_face, tracks)))
    return Match.of(sync, [Speaker.silent(track) for track in tracks])


def _why_unclear(
    sync: SyncResult, guess: SyncResult, max_offset_s: float, anywhere: bool
) -> SyncResult:
    if anywhere:
        return undetermined(
            "not_located", "no part of the separate sound clearly matches the video"
        )
    if guess.copy_delay_ms and guess.offset_ms is not None:
        first, second = (offset_in_words(guess.offset_ms - ms) for ms in (0, guess.copy_delay_ms))
        arrivals = f"it seems to arrive {first} and again {second}, but too unclearly to act on"
        return undetermined("doubled_sound", f"the sound is doubled: {arrivals}")
    unverified_s = sum(span.duration_s for span in sync.spans if span.state == "unverified")
    if sum(span.duration_s for span in sync.mismatched) > unverified_s / 2:
        return undetermined("dubbed", DUBBED.format(max_offset_s))
    return undetermined("too_little_evidence", NO_PEAK.format(max_offset_s))


def _beyond_the_range(guess: SyncResult, max_offset_s: float) -> SyncResult | None:
    """Drift and steps are followed out of the range, but the offset must start within it."""
    assert guess.curve
    starts_s = [guess.segments[0].start_s, *(s.start_s for s in guess.spans if s.is_matched)][:2]
    start_ms = min(guess.curve.offset_ms_at(np.array(starts_s)), key=abs)
    if abs(start_ms) <= 1000 * max_offset_s - LAG_MS / 2:
        return None
    return undetermined(
        "out_of_range",
        f"the best match is at the edge of the ±{max_offset_s:g} s searched or beyond it, with "
        f"the audio about {offset_in_words(start_ms)}: raise --max-offset",
    )
