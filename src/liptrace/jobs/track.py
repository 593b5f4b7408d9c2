"""Landmarks of every face."""

import os

from liptrace.core.archive import write_archive
from liptrace.core.errors import AnyPath
from liptrace.core.files import check_output, check_suffix
from liptrace.core.track import Track, tracks_to_archive
from liptrace.faces.boxes import Box
from liptrace.formats.openface import write_openface_csv
from liptrace.jobs.choose_model import Model, ModelChoice
from liptrace.jobs.overlay import write_painted
from liptrace.jobs.scan import Progress, Scan, scan
from liptrace.media.overlay import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from liptrace.media.probe import probe
from liptrace.report.drawing import landmark_painter

TRACK_SUFFIXES = VIDEO_SUFFIXES | PICTURE_SUFFIXES | {".npz", ".csv"}


def track_faces(
    path: AnyPath,
    *,
    output: AnyPath | None = None,
    model: "Model | None" = None,
    box: Box | None = None,
    smoothing: bool = True,
    on_progress: Progress | None = None,
) -> list[Track]:
    """Every face's track, longest first. A photo is a one-frame video.

    `output` also gets them, by its suffix: `.npz`, OpenFace `.csv`, or the video or photo with the
    landmarks drawn on. `model` is a `ShapeModel` or its file. `box` is x0, y0, x1, y1 around the
    points to be placed, in the detector's stead; with no `model`, those are the lips alone.
    """
    return track_with(ModelChoice.of(model, box), path, output, smoothing, on_progress)


def track_with(
    choice: ModelChoice,
    path: AnyPath,
    output: AnyPath | None,
    smoothing: bool,
    on_progress: Progress | None,
) -> list[Track]:
    """For many files, with a model that is loaded once."""
    info = probe(path)
    if output is not None:
        check_suffix(output, TRACK_SUFFIXES if info.is_photo else TRACK_SUFFIXES - PICTURE_SUFFIXES)
        check_output(output, inputs=[path, choice.path])
    scanned = scan(
        info, model=choice.face_model(info), smoothing=smoothing, on_progress=on_progress
    )
    if output is not None:
        write_tracks(output, scanned, choice, on_progress)
    scanned.warn_of_damage()
    return scanned.tracks


def write_tracks(
    output: AnyPath, scanned: Scan, choice: ModelChoice, on_progress: Progress | None = None
) -> None:
    tracks, info = scanned.tracks, scanned.info
    suffix = check_suffix(output, TRACK_SUFFIXES)
    if suffix == ".npz":
        settings = {
            "source": os.fspath(info.path),
            **choice.settings,
            "size": info.require_video().size,
            "smoothing": scanned.is_smoothed,
            "notes": scanned.notes,
        }
        write_archive(output, tracks_to_archive(tracks, settings))
    elif suffix == ".csv":
        count = choice.scheme.point_count
        write_openface_csv(output, tracks, scanned.frame_times, count, is_photo=info.is_photo)
    else:
        write_painted(info, output, landmark_painter(tracks), on_progress)
