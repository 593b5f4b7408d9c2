"""When each face speaks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from liptrace.core.archive import stamp, write_json
from liptrace.core.arrays import Array, Floats, runs_of
from liptrace.core.calls import Progress, entry_point
from liptrace.core.errors import AnyPath
from liptrace.core.files import OutputFile, Writer
from liptrace.core.track import Track
from liptrace.formats.speaker_files import write_ava_csv, write_rttm
from liptrace.media.info import MediaInfo
from liptrace.media.overlay import VIDEO_SUFFIXES
from liptrace.sync.activity import CELL_HOPS, HEARD, Activity
from liptrace.sync.evidence import values_at
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries, bridged

LONGEST_PAUSE_S = 0.4
SHORTEST_SPAN_S = 0.2
KIND = "speakers"


@dataclass(frozen=True, eq=False)
class Speaker:
    """One face, and when it speaks.

    Attributes
    ----------
    track : Track
        The face's landmarks.
    score : float
        Its probable share of the speech that is heard while it is on screen.
    speaking : list of tuple of float
        The start and end of each stretch of its speech, in seconds, as the picture shows them.
    probability : ndarray
        (n,) probability that it is speaking, in each frame of its track.

    Examples
    --------
    >>> (face,) = liptrace.find_speakers(demo_clip).faces
    >>> face.score > 0.9
    True
    """

    track: Track
    score: float
    speaking: list[tuple[float, float]]
    probability: Floats = field(repr=False)

    @classmethod
    def silent(cls, track: Track) -> "Speaker":
        return cls(track, 0.0, [], np.zeros(len(track), np.float32))

    @classmethod
    def of(cls, activity: Activity, speech: HopSeries, trust: float) -> "Speaker":
        """`trust` is the confidence in the offset that the activity was found at."""
        face, cells = activity.cells.face, activity.cells
        hops, track = face.hops, face.track
        is_heard = trust * np.repeat(activity.states[:, HEARD] * cells.may_talk, CELL_HOPS)
        # Speech over hidden lips counts neither for the face's score nor against it.
        voiced = values_at(speech, hops - cells.lags) * np.repeat(cells.seen > 0.5, CELL_HOPS)
        is_voiced = bridged(voiced > 0.5, LONGEST_PAUSE_S * HOP_RATE_HZ)
        probability = is_heard * np.where(is_voiced, 1, voiced)
        times = (hops / HOP_RATE_HZ).clip(track.times[0], track.times[-1])
        spans = [
            (round(float(times[start]), 2), round(float(times[stop - 1]), 2))
            for start, stop in runs_of(probability > 0.5)
            if times[stop - 1] - times[start] >= SHORTEST_SPAN_S
        ]
        score = float(is_heard @ voiced / max(voiced.sum(), 1e-6))
        return cls(track, score, spans, np.interp(track.times, hops / HOP_RATE_HZ, probability))

    @property
    def id(self) -> int:
        """The id of its track."""
        return self.track.id

    @property
    def person(self) -> int:
        """The same number for all tracks of one person in the recording."""
        return self.track.person

    @property
    def box(self) -> list[int]:
        """The median x0, y0, x1, y1 in pixels."""
        return median_box(self.track)

    @property
    def speaking_s(self) -> float:
        """For how many seconds it speaks in all."""
        return sum(end_s - start_s for start_s, end_s in self.speaking)

    def to_json(self) -> dict[str, Any]:
        """Give the face as ``liptrace speakers --json`` lists it."""
        return {
            "id": self.id,
            "person": self.person,
            "box": self.box,
            "start_s": round(float(self.track.times[0]), 3),
            "end_s": round(float(self.track.times[-1]), 3),
            "score": float(f"{self.score:.4g}"),
            "speaking": [list(span) for span in self.speaking],
        }


@dataclass(frozen=True, eq=False)
class Speakers:
    """Who speaks when in one recording.

    Attributes
    ----------
    faces : list of Speaker
        Every face, in the order of the tracks.
    reason, reason_code : str or None
        Why it cannot be told who speaks, in words and for programs.
    unverified_s : float
        The seconds of speech in which no face is good enough to tell, or none is on screen.
    notes : tuple of str
        What else a user should know.

    Examples
    --------
    >>> speakers = liptrace.find_speakers(demo_clip)
    >>> speakers.status, list(speakers.speech_by_person_s)
    ('measured', [0])
    >>> speakers.save("turns.rttm")
    """

    faces: list[Speaker]
    reason: str | None = None
    reason_code: str | None = None
    unverified_s: float = 0.0
    path: str = ""
    notes: tuple[str, ...] = ()
    info: MediaInfo | None = field(default=None, repr=False)

    @property
    def status(self) -> Literal["measured", "undetermined"]:
        """Whether it could be told who speaks. If not, `reason` says why."""
        return "undetermined" if self.reason else "measured"

    @property
    def speech_by_person_s(self) -> dict[int, float]:
        """The seconds for which each person speaks, over all their tracks."""
        totals = dict.fromkeys(sorted(face.person for face in self.faces), 0.0)
        for face in self.faces:
            totals[face.person] += face.speaking_s
        return totals

    def to_json(self) -> dict[str, Any]:
        """Give what ``liptrace speakers --json`` prints."""
        totals = self.speech_by_person_s.items()
        return {
            "path": self.path,
            "status": self.status,
            "reason": self.reason,
            "reason_code": self.reason_code,
            "faces": [face.to_json() for face in self.faces],
            "people": [{"person": one, "speaking_s": round(own_s, 2)} for one, own_s in totals],
            "unverified_s": round(self.unverified_s, 2),
            "notes": list(self.notes),
        }

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write who speaks when, in the format that the suffix names.

        Parameters
        ----------
        path : str or path-like
            An AVA-ActiveSpeaker ``.csv``, an ``.rttm``, a ``.json``, or a video in which to mark
            the speaker.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Raises
        ------
        OutputError
            If the file is the recording itself, is someone else's, or cannot be written.
        """
        OutputFile(path, KIND, inputs=[self.info.path] if self.info else [], force=force).write(
            speaker_writers(), self
        )


def speaker_writers(on_progress: Progress | None = None) -> dict[str, Writer[Speakers]]:
    return {
        ".csv": _write_ava,
        ".rttm": _write_rttm,
        ".json": lambda speakers, path: write_json(path, stamp(KIND) | speakers.to_json()),
        **dict.fromkeys(VIDEO_SUFFIXES, partial(_write_video, on_progress=on_progress)),
    }


def _write_ava(speakers: Speakers, path: Path) -> None:
    assert speakers.info
    faces = [(face.track, face.probability) for face in speakers.faces]
    write_ava_csv(path, Path(speakers.path).stem, speakers.info.require_video().size, faces)


def _write_rttm(speakers: Speakers, path: Path) -> None:
    turns = [(*span, face.person) for face in speakers.faces for span in face.speaking]
    write_rttm(path, Path(speakers.path).stem, turns)


def _write_video(speakers: Speakers, path: Path, on_progress: Progress | None) -> None:
    from liptrace.formats.drawing import speaker_painter, write_painted

    assert speakers.info
    painter = speaker_painter([(face.track, face.probability) for face in speakers.faces])
    write_painted(speakers.info, path, painter, on_progress)


def median_box(track: Track) -> list[int]:
    boxes = track.boxes
    return np.median(boxes[np.isfinite(boxes[:, 0])], axis=0).round().astype(int).tolist()


def face_to_show(speakers: Sequence[Speaker], frame_count: int) -> Array:
    """(frames,) ids, -1 for none: who speaks or spoke last; else who speaks most, or is largest."""
    shown = np.full(frame_count, -1)
    for speaker in sorted(speakers, key=lambda s: (s.speaking_s, s.box[2] - s.box[0])):
        shown[speaker.track.first_frame :][: len(speaker.track)] = speaker.id
    turns = sorted(
        (speaker.track.first_frame + int(np.searchsorted(speaker.track.times, start_s)), index)
        for index, speaker in enumerate(speakers)
        for start_s, _ in speaker.speaking
    )
    for first_frame, index in turns:
        track = speakers[index].track
        shown[first_frame : track.first_frame + len(track)] = track.id
    return shown
