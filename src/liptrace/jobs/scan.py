"""The one streaming pass that every job starts from."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import Sound, usual_period_s
from liptrace.core.errors import DamageWarning, InputError
from liptrace.core.frame import Frame
from liptrace.core.scheme import PointScheme
from liptrace.core.threads import small_work
from liptrace.core.track import Track
from liptrace.faces.model import FaceModel, Fit
from liptrace.faces.smoothing import smooth
from liptrace.faces.tracker import Tracker
from liptrace.features.appearance import Appearance, LipAppearance
from liptrace.features.mfcc import MelAnalyser, MelSpectrogram
from liptrace.features.settings import FeatureSettings
from liptrace.jobs.choose_model import DEFAULT_CHOICE
from liptrace.media.decode import Decoder
from liptrace.media.info import MediaInfo
from liptrace.sync.signals import LipDescriber

# Called with the seconds done, and the seconds in all where the file tells them.
Progress: TypeAlias = Callable[[float, float | None], None]


@dataclass(frozen=True, eq=False)
class Face:
    track: Track
    described: Floats | None
    appearance: Appearance | None


@dataclass(frozen=True, eq=False)
class Scan:
    """`faces` are in the order of their ids. `damage` says what could not be read.

    It `is_partial` if it was asked to stop before the last frame.
    """

    info: MediaInfo
    frame_times: Floats
    faces: list[Face]
    audio_track: int | None
    spectrogram: MelSpectrogram | None
    damage: str | None
    is_smoothed: bool
    is_partial: bool

    @property
    def tracks(self) -> list[Track]:
        return [face.track for face in self.faces]

    @property
    def period_s(self) -> float:
        return usual_period_s(self.frame_times)

    @property
    def span_s(self) -> tuple[float, float]:
        """From the first frame to the end of the last."""
        return float(self.frame_times[0]), float(self.frame_times[-1]) + self.period_s

    @property
    def notes(self) -> tuple[str, ...]:
        return (self.damage,) if self.damage else ()

    def warn_of_damage(self) -> None:
        """For results that are plain arrays, and have no place for a note."""
        if self.damage:
            warnings.warn(f"{self.info.path}: {self.damage}", DamageWarning, stacklevel=3)


class _Readers:
    """Reads from one face's frames only what the job asked for."""

    def __init__(
        self, scheme: PointScheme, for_sync: bool, settings: FeatureSettings | None
    ) -> None:
        self._describer = LipDescriber(scheme) if for_sync else None
        wants_appearance = settings and settings.needs_appearance
        self._appearance = (
            LipAppearance(scheme, settings) if settings and wants_appearance else None
        )

    def push(self, frame: Frame, fit: Fit) -> None:
        if self._describer:
            self._describer.push(frame, fit)
        if self._appearance:
            self._appearance.push(frame, fit.points)

    def finish(self, track: Track) -> Face:
        described = self._describer.finish() if self._describer else None
        return Face(track, described, self._appearance.finish() if self._appearance else None)


def scan(
    info: MediaInfo,
    *,
    model: FaceModel | None = None,
    with_sound: bool = False,
    audio_track: int | None = None,
    features: FeatureSettings | None = None,
    smoothing: bool = True,
    until_s: float = math.inf,
    on_progress: Progress | None = None,
) -> Scan:
    """Tracks every face. `with_sound` adds the spectrogram, and the lip signals that sync needs."""
    info.require_video()
    face_model = model or DEFAULT_CHOICE.face_model(info)
    if with_sound and audio_track is None:
        audio_track = info.default_audio_track
    tracker = Tracker(face_model, lambda: _Readers(face_model.scheme, with_sound, features))
    analyser, is_partial = MelAnalyser(), False
    with Decoder(info, audio_track=audio_track) as decoder, small_work():
        for item in decoder:
            if isinstance(item, Sound):
                analyser.push(item)
                continue
            if is_partial := item.time_s > until_s and bool(tracker.frame_times):
                break
            tracker.push(item)
            if on_progress:
                on_progress(item.time_s, info.duration_s)
    if not tracker.frame_times:
        raise InputError(info.path, "is damaged: none of its pictures can be decoded")
    faces = [
        readers.finish(smooth(track) if smoothing else track) for track, readers in tracker.finish()
    ]
    spectrogram = _unless_empty(analyser.finish())
    times = np.array(tracker.frame_times)
    damage = None if is_partial else decoder.damage.describe()
    return Scan(info, times, faces, audio_track, spectrogram, damage, smoothing, is_partial)


def hear(info: MediaInfo, audio_track: int | None = None) -> MelSpectrogram | None:
    """The spectrogram of a file's sound alone."""
    analyser = MelAnalyser()
    with Decoder(info, video=False, audio_track=info.require_audio(audio_track).number) as decoder:
        for sound in decoder:
            assert isinstance(sound, Sound)
            analyser.push(sound)
    return _unless_empty(analyser.finish())


def _unless_empty(spectrogram: MelSpectrogram) -> MelSpectrogram | None:
    return spectrogram if len(spectrogram.times) > 1 else None
