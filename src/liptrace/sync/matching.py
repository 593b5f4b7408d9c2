"""Matches faces with a sound: rules out what holds no answer, then weighs the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.offsets import OffsetCurve
from liptrace.core.threads import single_threaded
from liptrace.core.track import Track
from liptrace.core.weights import calibration
from liptrace.features.mfcc import SILENT_LOG_ENERGY, MelSpectrogram
from liptrace.sync.anchors import locate
from liptrace.sync.embedding import embed_lips, embed_onsets, embed_sound
from liptrace.sync.evidence import Evidence
from liptrace.sync.offset import LEAST_CONFIDENCE, Estimate, estimate_offset
from liptrace.sync.result import SyncResult
from liptrace.sync.signals import HOP_RATE_HZ, hops_within, lips_move
from liptrace.sync.speakers import Speaker, Speakers, judge_faces

SHORTEST_S = 0.9
LEAST_SPEECH_S = 0.4
# With this much speech and this little confidence, the voice is nobody's on screen.
NOBODY_SPEECH_S = 1.5
NOBODY_CONFIDENCE = 0.3
LOCATED_WITHIN_S = 5.0
# Within much speech that does not match, this much may match by chance.
LONGEST_CHANCE_MATCH_S = 5.0
NO_FACE = "no face was found (for a close-up of lips, see --box and `liptrace train`)"
AGAINST_CAMERA_SOUND = "measured against the camera's sound, which may itself be out of sync"


def why_unmatchable(span_s: tuple[float, float], sound: MelSpectrogram | None) -> str | None:
    if span_s[1] - span_s[0] < SHORTEST_S:
        return "too short: at least a second of picture is needed"
    if sound is None:
        return "no sound"
    if sound.log_energy.max() < SILENT_LOG_ENERGY:
        return "no speech: the sound is silent"
    return None


@dataclass(frozen=True, eq=False)
class Match:
    """`guess` is the best peak, if there was a search, even where `sync` does not vouch for it."""

    sync: SyncResult
    speakers: Speakers
    guess: SyncResult | None = None


@single_threaded()
def match_lips(
    faces: Sequence[tuple[Track, Floats]],
    sound: MelSpectrogram | None,
    span_s: tuple[float, float],
    max_offset_s: float,
    *,
    anywhere: bool = False,
    known: OffsetCurve | None = None,
) -> Match:
    """`faces` are tracks with their descriptors lips.

    `anywhere` searches the whole sound. With a `known` offset, only the speakers are sought.
    """
    speakers = [Speaker.silent(track) for track, _ in faces]

    def no_answer(reason: str, *, nobody_speaks: bool = False) -> Match:
        return Match(SyncResult(reason), Speakers(speakers, None if nobody_speaks else reason))

    if (reason := why_unmatchable(span_s, sound)) or sound is None:
        return no_answer(reason or "")
    if not faces:
        return no_answer(NO_FACE)
    heard = embed_sound(sound)
    speech_s = float((heard.speech.values > 0.5).sum()) / HOP_RATE_HZ
    if speech_s < LEAST_SPEECH_S:
        return no_answer("no speech was heard, only music, noise or quiet", nobody_speaks=True)
    moving = [(t, lips) for t, lips in faces if lips_move(lips) and hops_within(t.times)]
    lips = [embed_lips(track.times, descriptors) for track, descriptors in moving]
    if not lips:
        return no_answer(
            "no lips move: the picture is frozen, or nobody speaks", nobody_speaks=True
        )
    if sum(steps.values[:, -1].sum() for steps in lips) < SHORTEST_S * HOP_RATE_HZ:
        return no_answer("too short: moving lips are seen for under a second")
    evidence = Evidence(lips, heard.embedding)
    if known:
        estimate = Estimate(given := SyncResult(None, known, confidence=1.0), given)
    else:
        estimate = _estimate(
            evidence, span_s, max_offset_s, anywhere, calibration("sync")["zero_ms"]
        )
    curve, confidence = estimate.guess.curve, estimate.guess.confidence
    is_clear = confidence >= LEAST_CONFIDENCE
    # An unclear match still ranks the faces, but names no speaker.
    trust = confidence if is_clear else confidence / 2
    assert curve  # a search always has a best guess
    judged = {one.id: one for one in judge_faces(moving, evidence, heard.speech, curve, trust)}
    speakers = [judged.get(speaker.id, speaker) for speaker in speakers]
    is_nobody = confidence < NOBODY_CONFIDENCE and speech_s >= NOBODY_SPEECH_S
    reason = None if is_clear or is_nobody else estimate.result.reason
    sync, spoken_s = estimate.result, sum(speaker.speaking_s for speaker in speakers)
    if sync.curve and not anywhere and spoken_s < speech_s / 2 - LEAST_SPEECH_S:
        seen = f"a face is seen to speak for only {spoken_s:.0f} s of {speech_s:.0f} s of speech"
        notes = (f"{seen}; elsewhere the offset is assumed",)
        agree = sync.parts_agree and spoken_s >= LONGEST_CHANCE_MATCH_S
        sync = replace(sync, notes=notes, parts_agree=agree)
    return Match(sync, Speakers(speakers, reason), estimate.guess)


@single_threaded()
def match_sounds(
    camera: MelSpectrogram, separate: MelSpectrogram, span_s: tuple[float, float], *, anywhere: bool
) -> SyncResult:
    """The offset of a separate recording against the camera's own sound."""
    evidence = Evidence(
        [embed_onsets(camera, as_reference=True)], embed_onsets(separate, as_reference=False)
    )
    result = _estimate(evidence, span_s, LOCATED_WITHIN_S, anywhere, 0.0).result
    return replace(result, method="sound", notes=(*result.notes, AGAINST_CAMERA_SOUND))


def _estimate(
    evidence: Evidence,
    span_s: tuple[float, float],
    max_offset_s: float,
    anywhere: bool,
    zero_ms: float,
) -> Estimate:
    if not anywhere:
        return estimate_offset(evidence, span_s, max_offset_s, zero_ms=zero_ms)
    reach_s = max(max_offset_s, LOCATED_WITHIN_S)
    estimate = estimate_offset(evidence, span_s, reach_s, centre=locate(evidence), zero_ms=zero_ms)
    # The more places are searched, the higher the best false peak.
    places = max(len(evidence.sound.values) / (2 * reach_s * HOP_RATE_HZ), 1)
    if (
        estimate.result.curve
        and (1 - estimate.result.confidence) * np.sqrt(places) < 1 - LEAST_CONFIDENCE
    ):
        return estimate
    reason = "no part of the separate sound clearly matches the video"
    return Estimate(SyncResult(reason), replace(estimate.guess, confidence=0.0))
