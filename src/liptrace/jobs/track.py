"""Landmarks of every face."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from liptrace.core.archive import write_archive
from liptrace.core.arrays import Array
from liptrace.core.calls import Progress, entry_point
from liptrace.core.errors import AnyPath, UsageError
from liptrace.core.files import OutputFile, Writer, check_suffix
from liptrace.core.track import Track, tracks_to_archive
from liptrace.faces.boxes import Box
from liptrace.formats.drawing import landmark_painter, write_painted
from liptrace.formats.openface import write_openface_csv
from liptrace.media.arrays import read_pictures
from liptrace.media.info import MediaInfo
from liptrace.media.overlay import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from liptrace.media.probe import probe
from liptrace.pipeline.choose_model import Model, ModelChoice
from liptrace.pipeline.recording import Recording, scan_file, scan_frames

KIND = "tracks"


class Tracks(list[Track]):
    """A recording's face tracks: a list of `Track`, longest first, that can be saved.

    Examples
    --------
    >>> liptrace.track_faces(demo_clip).save("landmarks.csv")
    """

    def __init__(self, recording: Recording, on_progress: Progress | None = None) -> None:
        super().__init__(recording.scan.tracks)
        self._recording, self._on_progress = recording, on_progress
        self.notes = tuple(note for note in recording.notes if note != recording.damage)

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the tracks in the format that the suffix names.

        Parameters
        ----------
        path : str or path-like
            An ``.npz``, an OpenFace ``.csv``, or a video or picture to draw the landmarks on.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Raises
        ------
        OutputError
            If the file is the recording itself, is someone else's, or cannot be written.
        """
        recording = self._recording
        _output_file(path, recording.info, recording.choice, force).write(TRACK_WRITERS, self)

    def _write_archive(self, path: Path) -> None:
        recording = self._recording
        settings = {
            "source": os.fspath(recording.info.path),
            **recording.choice.settings,
            "size": recording.info.require_video().size,
            "smoothing": recording.scan.is_smoothed,
            "notes": recording.notes,
        }
        write_archive(path, tracks_to_archive(self, settings))

    def _write_csv(self, path: Path) -> None:
        recording = self._recording
        times, count = recording.scan.frame_times, recording.choice.scheme.point_count
        write_openface_csv(path, self, times, count, is_photo=recording.info.is_photo)

    def _write_overlay(self, path: Path) -> None:
        write_painted(self._recording.info, path, landmark_painter(self), self._on_progress)


TRACK_WRITERS: dict[str, Writer[Tracks]] = {
    ".npz": Tracks._write_archive,
    ".csv": Tracks._write_csv,
    **dict.fromkeys(VIDEO_SUFFIXES | PICTURE_SUFFIXES, Tracks._write_overlay),
}


@entry_point
def track_faces(
    path: AnyPath | BinaryIO | Array | Sequence[Array],
    *,
    frame_rate_hz: float | None = None,
    output: AnyPath | None = None,
    model: "Model | None" = None,
    box: Box | None = None,
    smoothing: bool = True,
    force: bool = False,
    on_progress: Progress | None = None,
) -> Tracks:
    """Find and follow every face in a video or a photo.

    Parameters
    ----------
    path : str, path-like, binary file or ndarray
        A video, or a photo, which counts as a video of one frame. An array holds uint8 in RGB
        order: (height, width, 3) is a photo, and (n, height, width, 3) or a list of photos a video.
    frame_rate_hz : float, optional
        The frame rate of a video in an array. The default is 25.
    output : str or path-like, optional
        Where to save the tracks, as `Tracks.save` does.
    model : ShapeModel, str or path-like, optional
        A shape model from ``liptrace train``, in place of the default 68 points.
    box : tuple of float, optional
        x0, y0, x1, y1 in pixels around the points to be placed, in place of the face detector.
        Without a `model` it holds the lips alone.
    smoothing : bool
        Take the jitter out of the landmarks. This adds no lag.
    force : bool
        Replace an `output` that liptrace cannot tell is its own.
    on_progress : callable, optional
        Called with the seconds done and the seconds in all, which may be None.

    Returns
    -------
    Tracks
        A list of `Track`, longest first. It is empty if there is no face.

    Raises
    ------
    InputError
        If the file cannot be read or holds no picture.
    OutputError
        If `output` may not or cannot be written.
    UsageError
        If an array has the wrong shape or type.

    Examples
    --------
    >>> (track,) = liptrace.track_faces(demo_clip)
    >>> track.landmarks.shape[1:]
    (68, 2)
    >>> liptrace.track_faces(np.zeros((10, 90, 160, 3), np.uint8), frame_rate_hz=30)
    []
    """
    choice = ModelChoice.of(model, box)
    if isinstance(path, str | os.PathLike):
        if frame_rate_hz is not None:
            raise UsageError("a frame rate is for an array: a file's frames have their own times")
        return track_with(choice, path, output, smoothing, force, on_progress)
    info, frames = read_pictures(path, frame_rate_hz)
    file = None if output is None else _output_file(output, info, choice, force)
    tracks = Tracks(scan_frames(info, frames, choice, smoothing, on_progress))
    if file:
        file.write(TRACK_WRITERS, tracks)
    return tracks


def track_with(
    choice: ModelChoice,
    path: AnyPath,
    output: AnyPath | None,
    smoothing: bool,
    force: bool,
    on_progress: Progress | None,
) -> Tracks:
    """For many files, with a model that is loaded once."""
    info = probe(path)
    file = None if output is None else _output_file(output, info, choice, force)
    recording = scan_file(
        path,
        info=info,
        choice=choice,
        with_sound=False,
        smoothing=smoothing,
        on_progress=on_progress,
    )
    if file:
        file.write(TRACK_WRITERS, Tracks(recording, on_progress))
    recording.warn_of_damage()
    return Tracks(recording)


def _output_file(path: AnyPath, info: MediaInfo, choice: ModelChoice, force: bool) -> OutputFile:
    check_suffix(path, TRACK_WRITERS.keys() - (() if info.is_photo else PICTURE_SUFFIXES))
    return OutputFile(path, KIND, inputs=[info.path, choice.path], force=force)
