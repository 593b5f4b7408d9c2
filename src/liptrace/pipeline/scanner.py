"""The one pass that every job starts from. It takes frames and sound, and knows no files."""

from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import Sound, usual_period_s
from liptrace.core.frame import Frame
from liptrace.core.scheme import PointScheme
from liptrace.core.track import Track
from liptrace.faces.model import FaceModel, Fit
from liptrace.faces.smoothing import smooth
from liptrace.faces.tracker import Tracker
from liptrace.features.appearance import Appearance, LipAppearance
from liptrace.features.mfcc import MelAnalyser, MelSpectrogram
from liptrace.features.settings import FeatureSettings
from liptrace.sync.signals import DescriptorExtractor


@dataclass(frozen=True, eq=False)
class ScannedFace:
    """`descriptors` are what sync needs of each frame, and `appearance` what the features do."""

    track: Track
    descriptors: Floats | None
    appearance: Appearance | None


@dataclass(frozen=True, eq=False)
class Scan:
    """`faces` are in the order of their ids. `cuts` are the frames that begin a new shot."""

    frame_times: Floats
    cuts: list[int]
    faces: list[ScannedFace]
    spectrogram: MelSpectrogram | None
    is_smoothed: bool

    @property
    def tracks(self) -> list[Track]:
        return [face.track for face in self.faces]

    @property
    def lips(self) -> list[tuple[Track, Floats]]:
        """Each track with its descriptors, as sync takes them."""
        return [(f.track, f.descriptors) for f in self.faces if f.descriptors is not None]

    @property
    def period_s(self) -> float:
        return usual_period_s(self.frame_times)

    @property
    def span_s(self) -> tuple[float, float]:
        """From the first frame to the end of the last."""
        return float(self.frame_times[0]), float(self.frame_times[-1]) + self.period_s


class _FaceConsumers:
    """Reads from one face's frames only what the job asked for."""

    def __init__(
        self, scheme: PointScheme, for_sync: bool, features: FeatureSettings | None
    ) -> None:
        self._describer = DescriptorExtractor(scheme) if for_sync else None
        self._appearance = None
        if features and features.needs_appearance:
            self._appearance = LipAppearance(scheme, features)

    def push(self, frame: Frame, fit: Fit) -> None:
        if self._describer:
            self._describer.push(frame, fit)
        if self._appearance:
            self._appearance.push(frame, fit.points)

    def finish(self, track: Track) -> ScannedFace:
        descriptors = self._describer.finish() if self._describer else None
        appearance = self._appearance.finish() if self._appearance else None
        return ScannedFace(track, descriptors, appearance)


class Scanner:
    """Tracks every face and analyses the sound, as they come. It keeps no frames or samples.

    `for_sync` adds each face's lip descriptors, and `features` its appearance.
    """

    def __init__(
        self,
        model: FaceModel,
        *,
        for_sync: bool = False,
        features: FeatureSettings | None = None,
        smoothing: bool = True,
    ) -> None:
        self._tracker = Tracker(model, lambda: _FaceConsumers(model.scheme, for_sync, features))
        self._analyser = MelAnalyser()
        self._smoothing = smoothing

    @property
    def frame_count(self) -> int:
        return len(self._tracker.frame_times)

    def push_frame(self, frame: Frame) -> list[Fit]:
        """Gives the faces in the frame."""
        self._tracker.push(frame)
        return self._tracker.fits

    def push_sound(self, sound: Sound) -> None:
        self._analyser.push(sound)

    def finish(self) -> Scan:
        faces = [
            consumers.finish(smooth(track) if self._smoothing else track)
            for track, consumers in self._tracker.finish()
        ]
        times, spectrogram = np.array(self._tracker.frame_times), self._analyser.finish()
        return Scan(times, self._tracker.cuts, faces, unless_empty(spectrogram), self._smoothing)


def unless_empty(spectrogram: MelSpectrogram) -> MelSpectrogram | None:
    return spectrogram if len(spectrogram.times) > 1 else None
