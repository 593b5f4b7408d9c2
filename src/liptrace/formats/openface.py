"""Landmarks in the CSV layout of OpenFace's FeatureExtraction and FaceLandmarkImg."""

from collections.abc import Iterator, Sequence

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import AnyPath
from liptrace.core.track import Track, faces_by_frame
from liptrace.formats.table import write_csv


def write_openface_csv(
    path: AnyPath, tracks: Sequence[Track], frame_times: Floats, point_count: int, *, is_photo: bool
) -> None:
    """A frame with no face keeps a row. Missing points are empty cells, and `success` is then 0."""
    points = [f"{axis}_{index}" for axis in "xy" for index in range(point_count)]
    if is_photo:
        rows = ([track.id, *_confidence_and_points(track, 0)] for track in tracks)
        write_csv(path, ["face", "confidence", *points], rows)
    else:
        header = ["frame", "face_id", "timestamp", "confidence", "success", *points]
        write_csv(path, header, _video_rows(tracks, frame_times, len(points)))


def _confidence_and_points(track: Track, row: int) -> list[float]:
    points = track.landmarks[row].T.ravel().astype(float).round(1)
    return [round(float(track.confidence[row]), 2), *points.tolist()]


def _video_rows(tracks: Sequence[Track], frame_times: Floats, width: int) -> Iterator[list[object]]:
    shown = faces_by_frame(tracks)
    for frame, time_s in enumerate(frame_times.round(3).tolist()):
        if frame not in shown:
            yield [frame + 1, 0, time_s, 0.0, 0, *[None] * width]
        for track in shown.get(frame, ()):
            row = frame - track.first_frame
            confidence, *points = _confidence_and_points(track, row)
            success = int(np.isfinite(track.landmarks[row]).all())
            yield [frame + 1, track.id, time_s, confidence, success, *points]
