"""A corpus's one pass over a recording, and the survey that is made from it."""

from collections.abc import Callable

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ, SAMPLE_RATE_HZ, Sound
from liptrace.core.errors import InputError
from liptrace.core.offsets import OffsetCurve
from liptrace.core.track import Track
from liptrace.corpus.alignment import likely_crop
from liptrace.corpus.doubts import without_doubts
from liptrace.corpus.picture_cache import PictureCache
from liptrace.corpus.settings import ClipSettings
from liptrace.corpus.survey import MeasuredSync, SpeakerTrack, Survey, rejoined
from liptrace.features.mfcc import MelSpectrogram
from liptrace.media.clips import WholeSound
from liptrace.media.footage import Footage
from liptrace.media.info import MediaInfo
from liptrace.pipeline.choose_model import ModelChoice
from liptrace.pipeline.scanner import Scan, Scanner
from liptrace.sync.activity import CELL_S
from liptrace.sync.embedding import embed_sound
from liptrace.sync.matching import match_lips, why_unmatchable
from liptrace.sync.quality import Reading, score_cells, tracks_by_person
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries

LOUDNESS_WINDOW_S = 0.15


def survey_recording(
    info: MediaInfo,
    choice: ModelChoice,
    settings: ClipSettings,
    cache: PictureCache,
    on_time: Callable[[float], None],
) -> tuple[Survey, WholeSound]:
    """Decodes the recording, and leaves in `cache` what its crops are likely to need."""
    scanner, sound = Scanner(choice.face_model(info), for_sync=True), WholeSound()
    footage = Footage(info, audio_track=info.default_audio_track)
    for item in footage.in_colour():
        if isinstance(item, Sound):
            scanner.push_sound(item)
            sound.push(item)
            on_time(item.first_sample / SAMPLE_RATE_HZ)
            continue
        frame, picture = item
        crops = [likely_crop(fit, choice.scheme, settings) for fit in scanner.push_frame(frame)]
        cache.add(frame.time_s, picture, dict(zip(scanner.live_ids, crops, strict=True)))
        on_time(frame.time_s)
    cache.finish()
    if not scanner.frame_count:
        raise InputError(info.path, "is damaged: none of its pictures can be decoded")
    return survey_of(scanner.finish(), settings, sound.span_s, footage.damage.describe()), sound


def survey_of(
    scan: Scan, settings: ClipSettings, sound_span_s: tuple[float, float], damage: str | None
) -> Survey:
    """Matches a scan's faces with its sound."""
    times, shots = scan.frame_times, np.array(scan.cuts, int)
    period_s = scan.period_s or 1 / settings.rate_hz
    reading = None
    if scan.spectrogram and not why_unmatchable(scan.span_s, scan.spectrogram):
        reading = Reading.of(scan.lips, scan.spectrogram, scan.span_s, settings.max_offset_s)
        match = reading.match
    else:
        match = match_lips(scan.lips, scan.spectrogram, scan.span_s, settings.max_offset_s)
    scores = _scores_by_frame(scan.tracks, reading)
    faces = [SpeakerTrack(s.track, s.probability, scores[s.id]) for s in match.speakers.faces]
    faces, is_mismatched = without_doubts(faces, times, match.sync.mismatched)
    has_face = np.zeros(len(times), bool)
    for face in faces:
        has_face[face.first : face.stop] = True
    heard_s = match.sync.curve.sound_times_s(times) if match.sync.curve else times
    return Survey(
        times,
        period_s,
        rejoined([face for face in faces if len(face.seen)], times, period_s, shots),
        has_face,
        shots,
        *_sound_by_frame(scan.spectrogram, reading, heard_s),
        is_mismatched,
        MeasuredSync.of(match.sync),
        sound_span_s,
        damage,
    )


def _scores_by_frame(tracks: list[Track], reading: Reading | None) -> dict[int, Floats]:
    """By the tracks' ids, with the measured offset taken out, drift and steps included."""
    scores: dict[int, Floats] = {t.id: np.full(len(t), np.nan, np.float32) for t in tracks}
    if reading is None:
        return scores
    curve = reading.match.sync.curve
    expected = curve or OffsetCurve.constant(0)
    for own in tracks_by_person(tracks).values():
        lips = (reading.embeddings[track.id] for track in own)
        scored = score_cells(lips, reading.sound, expected, is_measured=bool(curve))
        scored = scored[scored.speech_s >= CELL_S / 2]
        by_cell = dict(zip(scored.cells.tolist(), scored.scores.tolist(), strict=True))
        for track in own:
            scores[track.id][:] = [by_cell.get(cell, np.nan) for cell in track.times // CELL_S]
    return scores


def _sound_by_frame(
    spectrogram: MelSpectrogram | None, reading: Reading | None, heard_s: Floats
) -> tuple[Floats, Floats, Floats]:
    """The probabilities of speech and of two voices, and the loudness, at these times."""
    if spectrogram is None:
        return np.zeros(len(heard_s)), np.zeros(len(heard_s)), np.zeros(len(heard_s))

    def at_frames(series: HopSeries) -> Floats:
        hops_s = np.arange(series.first, series.stop) / HOP_RATE_HZ
        return np.interp(heard_s, hops_s, series.values[:, 0], left=0, right=0)

    heard = reading.sound if reading else embed_sound(spectrogram)
    window = round(LOUDNESS_WINDOW_S * FEATURE_RATE_HZ) | 1
    energy = np.pad(np.exp(spectrogram.log_energy), window // 2, mode="edge")
    loudness = np.interp(heard_s, spectrogram.times, np.convolve(energy, np.ones(window), "valid"))
    return at_frames(heard.speech), at_frames(heard.overlap), loudness
