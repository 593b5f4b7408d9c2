"""Lips, speakers and sync from frames and sound that the caller pushes as they come."""

import math
import threading
from dataclasses import dataclass, replace

from liptrace.core.arrays import Array
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import UsageError, check_range
from liptrace.core.frame import Frame
from liptrace.core.threads import single_threaded
from liptrace.core.weights import WEIGHTS_FOLDER, network
from liptrace.faces.learned import LearnedModel
from liptrace.jobs.track import Tracks
from liptrace.media import arrays
from liptrace.media.probe import FALLBACK_RATE_HZ
from liptrace.pipeline import stream_faces
from liptrace.pipeline.recording import Recording, check_max_offset
from liptrace.pipeline.scanner import Scan, Scanner
from liptrace.pipeline.stream_faces import SPEAKING_WINDOW_S, LiveFace, SpeakingEstimator
from liptrace.pipeline.stream_sync import WINDOW_S, current_sync
from liptrace.sync.matching import undetermined
from liptrace.sync.result import SyncResult
from liptrace.sync.speakers import Speakers

WINDOWS_S = (3, 600)
FORGETTING_INTERVAL_S = 5.0
# Sound that is further behind the picture than this is missing, and no longer waited for.
MOST_SOUND_DELAY_S = 2.0
# Sound that is pushed ahead of its picture is kept for this long.
MOST_SOUND_LEAD_S = 600.0
# A history holds its pauses as silence, so it must limit them.
LONGEST_PAUSE_S = 3600.0
# Times from the Unix epoch fit, but not those in milliseconds.
LATEST_TIME_S = 1e10


@dataclass(frozen=True, eq=False)
class StreamResult:
    """What a finished `Stream` held. Faces are numbered as in a file, longest track first.

    Attributes
    ----------
    tracks : Tracks
        As from `track_faces`.
    sync : SyncResult
        As from `measure_sync`.
    speakers : Speakers
        As from `find_speakers`.
    """

    tracks: Tracks
    sync: SyncResult
    speakers: Speakers


class Stream:
    """Follow lips, speakers and sync in frames and sound that you push as they come.

    Frames and sound share one clock, which may start anywhere from 0 on. They may be pushed from
    different threads, and their arrays may be reused as soon as a call returns.

    Parameters
    ----------
    history : bool
        Keep everything for `finish`. Without it, memory stays flat however long the stream lasts.
    window_s : float
        How much of the past `sync` looks at, from 3 to 600 seconds. Small faces need more.
    max_offset_s : float
        How far to search in each direction, in seconds.

    Examples
    --------
    >>> stream = liptrace.Stream()
    >>> faces = stream.push_frame(np.zeros((360, 640, 3), np.uint8), 0.0)
    >>> stream.push_sound(np.zeros(1920, np.int16), 48_000, 0.0)
    >>> stream.sync().status
    'undetermined'
    """

    def __init__(
        self,
        *,
        history: bool = False,
        window_s: float = WINDOW_S,
        max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    ) -> None:
        check_range("the window, in seconds,", window_s, *WINDOWS_S)
        check_max_offset(max_offset_s)
        self._has_history, self._window_s, self._max_offset_s = history, window_s, max_offset_s
        self._scanner, self._feed = Scanner(LearnedModel(), for_sync=True), arrays.SoundFeed()
        self._estimator = SpeakingEstimator()
        self._speaking: dict[int, float] = {}
        self._size = (0, 0)
        self._frame_s = self._sound_s = self._sound_end_s = -math.inf
        self._estimated_s = -math.inf
        self._forgotten_s = {"frame": -math.inf, "sound": -math.inf}
        self._result: StreamResult | None = None
        self._lock = threading.Lock()
        # Loading a network at its first use would hold up a frame.
        for file in WEIGHTS_FOLDER.glob("*.onnx"):
            if not file.stem.startswith("cues"):
                network(file.stem)

    def push_frame(self, rgb: Array, time_s: float) -> list[LiveFace]:
        """Take the next frame, and give the faces in it.

        Parameters
        ----------
        rgb : ndarray
            (height, width, 3) of uint8. The size may change from frame to frame.
        time_s : float
            When it is shown, which must be later than the frame before.

        Returns
        -------
        list of LiveFace
            In the order of their ids.

        Raises
        ------
        UsageError
            If the shape or the type is wrong, or time does not advance. The stream is unchanged.
        """
        pixels, time_s = arrays.checked_rgb(rgb), _checked_time(time_s)
        with single_threaded():
            return self.push_decoded(arrays.video_frame(pixels, time_s))

    def push_sound(self, samples: Array, rate_hz: float, time_s: float) -> None:
        """Take the next piece of sound, of any length.

        Parameters
        ----------
        samples : ndarray
            (n,) or (n, channels), of floats with full scale at 1, or of int16, int32 or uint8.
        rate_hz : float
            Samples a second. It may change from piece to piece.
        time_s : float
            When the first sample is heard. Jitter is evened out, and a gap becomes silence.

        Raises
        ------
        UsageError
            If the shape or the type is wrong, or time does not advance. The stream is unchanged.
        """
        (block, rate_hz), time_s = arrays.checked_samples(samples, rate_hz), _checked_time(time_s)
        if not block.size:
            return
        with self._lock:
            self._check_order("sound", time_s, self._sound_s, self._sound_end_s)
            if not self._has_history and time_s - self._sound_end_s > self._kept_s:
                self._feed = arrays.SoundFeed()
                self._scanner.restart_sound()
            self._sound_s, self._sound_end_s = time_s, time_s + block.shape[1] / rate_hz
            for sound in self._feed.push(block, rate_hz, time_s):
                self._scanner.push_sound(sound)
            self._forget("sound", time_s)

    def sync(self) -> SyncResult:
        """Judge the last `window_s` seconds, or those since the offset last stepped.

        Returns
        -------
        SyncResult
            Its times are the stream's, and its faces have the ids that `push_frame` gave them.
        """
        with single_threaded():
            with self._lock:
                if self._frame_s == -math.inf:
                    return undetermined("too_short", "too short: no frame has come yet")
                scan = self._recent(self._window_s, self._max_offset_s)
                # Frames whose sound is still to come would look like lips that talk unheard.
                if self._frame_s - self._sound_end_s <= MOST_SOUND_DELAY_S:
                    scan = scan.between(-math.inf, max(self._sound_end_s, scan.frame_times[0]))
            return current_sync(scan, self._max_offset_s)

    def finish(self) -> StreamResult:
        """End the stream, and give the results that a file of it would.

        Returns
        -------
        StreamResult
            Without `history`, it covers only the last `window_s` seconds, and its notes say so.

        Raises
        ------
        UsageError
            If no frame was pushed.
        """
        with self._lock:
            if self._frame_s == -math.inf:
                raise UsageError("the stream has no frames: push_frame comes before finish")
            self._result = self._result or self._whole()
            return self._result

    def push_decoded(self, frame: Frame) -> list[LiveFace]:
        """Do as `push_frame` does, with a frame from liptrace's own decoder."""
        with self._lock:
            self._check_order("frame", frame.time_s, self._frame_s, self._frame_s)
            fits = self._scanner.push_frame(frame)
            self._frame_s, self._size, ids = frame.time_s, frame.size, self._scanner.live_ids
            # It waits a little for a frame that places a face anew, so that the others stay quick.
            patience = 1.5 if all(fit.is_matched for fit in fits) else 1
            due_s = self._estimated_s + patience * stream_faces.SPEAKING_INTERVAL_S
            if fits and frame.time_s >= due_s:
                scan = self._recent(SPEAKING_WINDOW_S, 0, only_live=True)
                if frame.time_s - self._sound_end_s > MOST_SOUND_DELAY_S:
                    scan = replace(scan, spectrogram=None)
                self._estimated_s = frame.time_s
                self._speaking = self._estimator.probabilities(scan)
            self._forget("frame", frame.time_s)
            return [
                LiveFace(
                    id, fit.points.copy(), fit.confidence, self._speaking.get(id, 0.0), fit.yaw_deg
                )
                for id, fit in sorted(zip(ids, fits, strict=True), key=lambda pair: pair[0])
            ]

    def _recent(self, window_s: float, margin_s: float, *, only_live: bool = False) -> Scan:
        return self._scanner.recent(self._frame_s - window_s, margin_s, only_live=only_live)

    @property
    def _kept_s(self) -> float:
        return self._window_s + self._max_offset_s

    def _check_order(self, what: str, time_s: float, last_s: float, end_s: float) -> None:
        if self._result:
            raise UsageError("the stream is finished; start a new one")
        if time_s <= last_s:
            times = f"this {what} is at {time_s:.4f} s, and the one before at {last_s:.4f} s"
            raise UsageError(f"time must run forwards, not backwards or stand still: {times}")
        if self._has_history and LONGEST_PAUSE_S < time_s - end_s < math.inf:
            limit = f"at most {LONGEST_PAUSE_S:g} s, not {time_s - end_s:.0f}"
            raise UsageError(f"with history, a pause may last {limit}; times are in seconds")

    def _forget(self, what: str, time_s: float) -> None:
        if self._has_history or time_s - self._forgotten_s[what] < FORGETTING_INTERVAL_S:
            return
        self._forgotten_s[what] = time_s
        sound_s = max(self._frame_s - self._kept_s, self._sound_s - MOST_SOUND_LEAD_S)
        self._scanner.forget_before(self._frame_s - self._window_s, sound_s)

    def _whole(self) -> StreamResult:
        for sound in self._feed.finish():
            self._scanner.push_sound(sound)
        if not self._has_history:
            self._scanner.forget_before(self._frame_s - self._window_s, -math.inf)
        scan = self._scanner.finish()
        info = arrays.array_info(self._size, 1 / (scan.period_s or 1 / FALLBACK_RATE_HZ))
        notes = () if self._has_history else (f"only the last {self._window_s:g} s were kept",)
        recording = Recording(arrays.ARRAY_NAME, info, scan, own_notes=notes)
        match = recording.match(self._max_offset_s)
        return StreamResult(Tracks(recording), match.sync, match.speakers)


def _checked_time(time_s: float) -> float:
    time_s = arrays.checked_number("the time in seconds", time_s)
    # A decoder may stamp its first samples a little before 0.
    check_range("the time in seconds", time_s, -1, LATEST_TIME_S)
    return time_s
