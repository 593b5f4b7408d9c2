"""MediaPipe's face mesh. Where it is timed, its model is loaded and its results are not read."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from benchmarks.timing import Cost, timed
from testkit.teacher import mesh_points, open_mesh


def decoded(path: Path) -> Iterator[av.VideoFrame]:
    with av.open(str(path)) as container:
        container.streams.video[0].thread_type = "AUTO"
        yield from container.decode(video=0)


def pictures(path: Path) -> Iterator[np.ndarray]:
    """A photo, or each frame of a video, in RGB."""
    if path.suffix == ".jpg":
        return iter([cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)])
    return (frame.to_ndarray(format="rgb24") for frame in decoded(path))


def photos(paths: Sequence[Path], face_count: int) -> list[np.ndarray]:
    mesh = open_mesh(still=True, face_count=face_count)
    return [mesh_points(mesh, rgb) for path in paths for rgb in pictures(path)]


def videos(paths: Sequence[Path], is_mirrored: bool = False) -> list[np.ndarray]:
    """For each video, one face's (frames, 68, 2) points, which are NaN where it is not found."""

    def tracked(mesh: Any, frames: Iterable[np.ndarray]) -> np.ndarray:
        found = (mesh_points(mesh, rgb[:, :: -1 if is_mirrored else 1].copy()) for rgb in frames)
        return np.array([faces[0] if len(faces) else np.full((68, 2), np.nan) for faces in found])

    return [tracked(open_mesh(still=False, face_count=1), pictures(path)) for path in paths]


def time_files(paths: Sequence[Path], face_count: int) -> Cost:
    mesh = open_mesh(still=paths[0].suffix == ".jpg", face_count=face_count)
    mesh.process(next(pictures(paths[0])))
    return timed(lambda: sum(1 for path in paths for _ in map(mesh.process, pictures(path))))


def time_frames(path: Path, frame_count: int) -> list[Cost]:
    frames, mesh = list(islice(pictures(path), frame_count)), open_mesh(still=False, face_count=1)
    mesh.process(frames[0])
    return [timed(mesh.process, rgb) for rgb in frames]
