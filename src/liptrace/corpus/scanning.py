"""A corpus's pass over one recording. It keeps the pixels around each face, to spare a second."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ, SAMPLE_RATE_HZ, Sound, usual_period_s
from liptrace.core.errors import InputError
from liptrace.core.frame import Frame
from liptrace.core.geometry import crop_matrix
from liptrace.corpus.alignment import MEAN_EYE_DISTANCE_PX, SPANS_PX
from liptrace.corpus.settings import ClipSettings
from liptrace.corpus.survey import Face, Survey, rejoined
from liptrace.faces.crops import mouth_centre
from liptrace.faces.learned import LearnedModel
from liptrace.faces.model import Fit
from liptrace.faces.smoothing import smooth
from liptrace.faces.tracker import Tracker
from liptrace.features.mfcc import MelAnalyser, MelSpectrogram
from liptrace.media.clips import WholeSound
from liptrace.media.colour import ColourPicture
from liptrace.media.footage import Footage
from liptrace.media.info import MediaInfo
from liptrace.sync.embedding import embed_sound
from liptrace.sync.matching import match_lips
from liptrace.sync.result import SyncResult
from liptrace.sync.signals import HOP_RATE_HZ, DescriptorExtractor

MOST_KEPT_BYTES = 256 << 20
# Smoothing moves and scales a crop, so more is kept than one frame's points call for.
SPARE = 1.25
# Small pictures are kept whole, so that frames in which the face was lost are at hand too.
MOST_WHOLE_PICTURE_BYTES = 200_000
LOUDNESS_WINDOW_S = 0.15


@dataclass
class Remnants:
    """What a pass left in memory: the sound, and parts of pictures by their frame's index."""

    sound: WholeSound | None = None
    parts: dict[int, list[ColourPicture]] = field(default_factory=dict)
    size_bytes: int = 0

    def keep(self, index: int, picture: ColourPicture, crops: list[Floats]) -> None:
        """`crops` are matrices of crops one pixel wide."""
        if self.size_bytes < MOST_KEPT_BYTES:
            is_small = picture.size_bytes <= MOST_WHOLE_PICTURE_BYTES
            self.parts[index] = [picture] if is_small else [picture.part(c, 1) for c in crops]
            self.size_bytes += sum(part.size_bytes for part in self.parts[index])

    def holding(self, index: int, matrix: Floats, side_px: int) -> ColourPicture | None:
        return next((p for p in self.parts.get(index, ()) if p.holds(matrix, side_px)), None)


class _Reader(DescriptorExtractor):
    """Also notes each fit in a list that all faces share."""

    def __init__(self, fits: list[Fit]) -> None:
        super().__init__(LearnedModel.scheme)
        self._fits = fits

    def push(self, frame: Frame, fit: Fit) -> None:
        super().push(frame, fit)
        self._fits.append(fit)


def survey_recording(
    info: MediaInfo, settings: ClipSettings, on_time: Callable[[float], None]
) -> tuple[Survey, Remnants]:
    fits: list[Fit] = []
    tracker = Tracker(LearnedModel(), lambda: _Reader(fits))
    analyser, sound = MelAnalyser(), WholeSound()
    footage, remnants = Footage(info, audio_track=info.default_audio_track), Remnants(sound)
    for item in footage.in_colour():
        if isinstance(item, Sound):
            analyser.push(item)
            sound.push(item)
            on_time(item.first_sample / SAMPLE_RATE_HZ)
            continue
        frame, picture = item
        index = len(tracker.frame_times)
        fits.clear()
        tracker.push(frame)
        remnants.keep(index, picture, [_likely_crop(fit, settings) for fit in fits])
        on_time(frame.time_s)
    if not tracker.frame_times:
        raise InputError(info.path, "is damaged: none of its pictures can be decoded")
    times, shots = np.array(tracker.frame_times), np.array(tracker.cuts, int)
    period_s = usual_period_s(times) or 1 / settings.rate_hz
    lips = [(smooth(track), reader.finish()) for track, reader in tracker.finish()]
    spectrogram = heard if len((heard := analyser.finish()).times) > 1 else None
    match = match_lips(lips, spectrogram, (times[0], times[-1] + period_s), settings.max_offset_s)
    faces = [Face(speaker.track, speaker.probability) for speaker in match.speakers.faces]
    survey = Survey(
        times,
        period_s,
        rejoined(faces, times, period_s, shots),
        shots,
        *_voice_and_loudness(spectrogram, match.sync, times),
        match.sync,
        sound.span_s,
        footage.damage.describe(),
    )
    return survey, remnants


def _likely_crop(fit: Fit, settings: ClipSettings) -> Floats:
    centre = mouth_centre(fit.points) if settings.crop == "mouth" else fit.pose.centre
    if np.isnan(centre):
        centre = fit.pose.centre + 0.3j * fit.pose.across
    across = fit.pose.across * SPARE * SPANS_PX[settings.crop] / MEAN_EYE_DISTANCE_PX
    return crop_matrix(centre, across, (1, 1))


def _voice_and_loudness(
    spectrogram: MelSpectrogram | None, sync: SyncResult, times: Floats
) -> tuple[Floats, Floats]:
    if spectrogram is None:
        return np.zeros(len(times)), np.zeros(len(times))
    heard_s = sync.curve.sound_times_s(times) if sync.curve else times
    speech = embed_sound(spectrogram).speech
    steps_s = np.arange(speech.first, speech.stop) / HOP_RATE_HZ
    window = round(LOUDNESS_WINDOW_S * FEATURE_RATE_HZ) | 1
    energy = np.pad(np.exp(spectrogram.log_energy), window // 2, mode="edge")
    loudness = np.convolve(energy, np.ones(window), "valid")
    voice = np.interp(heard_s, steps_s, speech.values[:, 0], left=0, right=0)
    return voice, np.interp(heard_s, spectrogram.times, loudness)
