"""MediaPipe's time for each frame of a video held in arrays. Runs in the peer's environment."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from benchmarks.peer import decoded
from testkit.teacher import open_mesh

FRAMES = 300


def arrays_of(path: str) -> list[Any]:
    return [frame.to_ndarray(format="rgb24") for frame in islice(decoded(path), FRAMES)]


def seconds_each(push: Callable[[int], object], indices: Sequence[int]) -> list[list[float]]:
    """Wall and processor seconds of each call."""
    rows = []
    for index in indices:
        wall_s, processor_s = time.perf_counter(), time.process_time()
        push(index)
        rows.append([time.perf_counter() - wall_s, time.process_time() - processor_s])
    return rows


if __name__ == "__main__":
    frames, mesh = arrays_of(sys.argv[1]), open_mesh(still=False, face_count=1)
    mesh.process(frames[0])
    print(json.dumps(seconds_each(lambda index: mesh.process(frames[index]), range(len(frames)))))
