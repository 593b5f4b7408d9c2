"""MediaPipe's side of the benchmarks. Runs in the peer's environment, and prints JSON."""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import av
import cv2

from testkit.teacher import mesh_points, open_mesh


def decoded(path: str) -> Iterator[av.VideoFrame]:
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        yield from container.decode(video=0)


def photos(paths: list[str], face_count: int) -> Any:
    mesh = open_mesh(still=True, face_count=face_count)
    return [mesh_points(mesh, cv2.imread(path, cv2.IMREAD_COLOR_RGB)).tolist() for path in paths]


def videos(paths: list[str], face_count: int, column_step: int = 1) -> Any:
    meshes = (open_mesh(still=False, face_count=face_count) for _ in paths)
    return [
        [
            mesh_points(mesh, frame.to_ndarray(format="rgb24")[:, ::column_step].copy()).tolist()
            for frame in decoded(path)
        ]
        for mesh, path in zip(meshes, paths, strict=True)
    ]


def timed(paths: list[str], face_count: int) -> Any:
    """Wall and processor seconds, the model already loaded. Its results are not even unpacked."""
    mesh = open_mesh(still=False, face_count=face_count)
    mesh.process(next(decoded(paths[0])).to_ndarray(format="rgb24"))
    wall_s, processor_s = time.perf_counter(), time.process_time()
    for path in paths:
        for frame in decoded(path):
            mesh.process(frame.to_ndarray(format="rgb24"))
    return time.perf_counter() - wall_s, time.process_time() - processor_s


def timed_photos(paths: list[str], face_count: int) -> Any:
    mesh = open_mesh(still=True, face_count=face_count)
    mesh.process(cv2.imread(paths[0], cv2.IMREAD_COLOR_RGB))
    wall_s, processor_s = time.perf_counter(), time.process_time()
    for path in paths:
        mesh.process(cv2.imread(path, cv2.IMREAD_COLOR_RGB))
    return time.perf_counter() - wall_s, time.process_time() - processor_s


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (photos, videos, timed, timed_photos)}
    tasks["mirrored"] = partial(videos, column_step=-1)
    print(json.dumps(tasks[sys.argv[1]](sys.argv[3:], int(sys.argv[2]))))
