"""The one pass that every job starts from. It takes frames and sound, and knows no files."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import Sound, usual_period_s
from liptrace.core.frame import Frame
from liptrace.core.scheme import PointScheme
from liptrace.core.track import Track
from liptrace.faces.model import FaceModel, Fit
from liptrace.faces.smoothing import smooth
from liptrace.faces.tracker import Tracker
from liptrace.features.appearance import LipAppearance
from liptrace.features.mfcc import MelAnalyser, MelSpectrogram
from liptrace.features.settings import FeatureSettings
from liptrace.sync.signals import DescriptorExtractor

# Of 8 kB each. Past this many, every face's crops are measured as they come.
MOST_WAITING_CROPS = 8000


@dataclass(frozen=True, eq=False)
class ScannedFace:
    """`descriptors` are what sync needs of each frame, and `appearance` what the features do."""

    track: Track
    descriptors: Floats | None
    appearance: LipAppearance | None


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

    def tracks_only(self) -> "Scan":
        """The scan without what sync and the features needed of each face, to free that memory."""
        return replace(self, faces=[ScannedFace(track, None, None) for track in self.tracks])

    def between(self, start_s: float, end_s: float) -> "Scan":
        """The frames from one time to another, both included, with all the sound. For sync only."""
        first = int(np.searchsorted(self.frame_times, start_s))
        stop = int(np.searchsorted(self.frame_times, end_s, "right"))
        faces = []
        for track, descriptors in self.lips:
            rows = slice(max(first - track.first_frame, 0), max(stop - track.first_frame, 0))
            if len(track.times[rows]):
                part = replace(track.take(rows), first_frame=max(track.first_frame - first, 0))
                faces.append(ScannedFace(part, descriptors[rows], None))
        return Scan(self.frame_times[first:stop], [], faces, self.spectrogram, self.is_smoothed)


class _FaceConsumers:
    """Reads from one face's frames only what the job asked for."""

    def __init__(
        self, live_id: int, scheme: PointScheme, for_sync: bool, features: FeatureSettings | None
    ) -> None:
        self.live_id = live_id
        self._describer = DescriptorExtractor(scheme) if for_sync else None
        self.appearance = None
        if features and features.needs_appearance:
            self.appearance = LipAppearance(scheme, features)

    def push(self, frame: Frame, fit: Fit) -> None:
        if self._describer:
            self._describer.push(frame, fit)
        if self.appearance:
            self.appearance.push(frame, fit.points, fit.pose.across)

    def keep_last(self, frame_count: int) -> None:
        assert self._describer
        self._describer.keep_last(frame_count)

    def finish(self, track: Track) -> ScannedFace:
        descriptors = self._describer.finish()[-len(track) :] if self._describer else None
        return ScannedFace(track, descriptors, self.appearance)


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
        ids = count()
        self._tracker = Tracker(
            model, lambda: _FaceConsumers(next(ids), model.scheme, for_sync, features)
        )
        self._measured: list[LipAppearance] = []
        self._spare_crops = MOST_WAITING_CROPS
        self._analyser = MelAnalyser()
        self._smoothing = smoothing

    @property
    def frame_count(self) -> int:
        return len(self._tracker.frame_times)

    def push_frame(self, frame: Frame) -> list[Fit]:
        """Gives the faces in the frame."""
        self._tracker.push(frame)
        self._measure_appearance()
        return self._tracker.fits

    def _measure_appearance(self) -> None:
        """A lone face's is sure to be wanted. Those of several wait, while there is room."""
        live = [each.appearance for each in self._tracker.readers if each.appearance]
        if len(live) > 1 and self._spare_crops > 0:
            self._spare_crops -= len(live)
            return
        for appearance in {*self._measured, *live}:
            appearance.measure_waiting(has_ended=appearance not in live)
        self._measured = live

    def push_sound(self, sound: Sound) -> None:
        self._analyser.push(sound)

    def restart_sound(self) -> None:
        """Forgets the sound so far, so that the next need not start where it ended."""
        self._analyser = MelAnalyser()

    @property
    def live_ids(self) -> list[int]:
        """Of the faces that `push_frame` last gave. They count the faces as they appear."""
        return [consumers.live_id for consumers in self._tracker.readers]

    def recent(self, since_s: float, margin_s: float, *, only_live: bool = False) -> Scan:
        """The frames from a time on, unsmoothed and with live ids. The scan goes on afterwards.

        The sound reaches `margin_s` further each way. `only_live` leaves out faces that have gone.
        """
        found = sorted(self._tracker.finish(since_s), key=lambda pair: pair[1].live_id)
        people = {track.person: consumers.live_id for track, consumers in reversed(found)}
        faces = [
            consumers.finish(replace(track, id=consumers.live_id, person=people[track.person]))
            for track, consumers in found
            if not only_live or consumers in self._tracker.readers
        ]
        times = self._tracker.frame_times
        recent_times = np.array(times[bisect_left(times, since_s) :])
        sound = self._analyser.between(since_s - margin_s, times[-1] + margin_s)
        return Scan(recent_times, [], faces, unless_empty(sound), is_smoothed=False)

    def forget_before(self, frames_s: float, sound_s: float) -> None:
        """Keeps the memory of a scan for sync bounded."""
        for consumers, frame_count in self._tracker.forget_before(frames_s):
            consumers.keep_last(frame_count)
        if math.isfinite(sound_s):
            self._analyser.forget_before(sound_s)

    def finish(self) -> Scan:
        faces = [
            consumers.finish(smooth(track) if self._smoothing else track)
            for track, consumers in self._tracker.finish()
        ]
        times, spectrogram = np.array(self._tracker.frame_times), self._analyser.finish()
        return Scan(times, self._tracker.cuts, faces, unless_empty(spectrogram), self._smoothing)


def unless_empty(spectrogram: MelSpectrogram) -> MelSpectrogram | None:
    return spectrogram if len(spectrogram.times) > 1 else None
