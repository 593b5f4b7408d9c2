"""Landmarks of every face."""

import os

from liptrace.core.archive import write_archive
from liptrace.core.errors import AnyPath
from liptrace.core.files import check_output, check_suffix
from liptrace.core.scheme import IBUG_68
from liptrace.core.track import Track, tracks_to_archive
from liptrace.formats.openface import write_openface_csv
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
    smoothing: bool = True,
    on_progress: Progress | None = None,
) -> list[Track]:
    """Every face's track, longest first. A photo is a one-frame video.

    `output` also gets them, by its suffix: `.npz`, OpenFace `.csv`, or the video or photo with the
    landmarks drawn on.
    """
    info = probe(path)
    if output is not None:
        check_suffix(output, TRACK_SUFFIXES if info.is_photo else TRACK_SUFFIXES - PICTURE_SUFFIXES)
        check_output(output, inputs=[path])
    scanned = scan(info, smoothing=smoothing, on_progress=on_progress)
    if output is not None:
        write_tracks(output, scanned, on_progress)
    scanned.warn_of_damage()
    return scanned.tracks


def write_tracks(output: AnyPath, scanned: Scan, on_progress: Progress | None = None) -> None:
    tracks, info = scanned.tracks, scanned.info
    suffix = check_suffix(output, TRACK_SUFFIXES)
    if suffix == ".npz":
        settings = {
            "source": os.fspath(info.path),
            "size": info.require_video().size,
            "smoothing": scanned.is_smoothed,
            "notes": scanned.notes,
        }
        write_archive(output, tracks_to_archive(tracks, settings))
    elif suffix == ".csv":
        count = (tracks[0].scheme if tracks else IBUG_68).point_count
        write_openface_csv(output, tracks, scanned.frame_times, count, is_photo=info.is_photo)
    else:
        write_painted(info, output, landmark_painter(tracks), on_progress)
