"""The usual preparation loop: MediaPipe, AV-HuBERT's alignment, H.264 and WAV. It has no sync.

Runs in the peer's environment: FOLDER OUTPUT ENCODER_OPTIONS_AS_JSON
"""

import json
import sys
import wave
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from benchmarks.peer import decoded
from testkit.published_crops import corner_of, five_point_fit
from testkit.teacher import mesh_points, open_mesh


def crops(mesh: Any, path: Path, landmarks: list[Any]) -> Iterator[Any]:
    """Streams, and warps only the crop's own pixels, where the original warps a whole canvas."""
    window: deque[tuple[Any, Any]] = deque()

    def oldest_crop(matrix: Any) -> Any:
        rgb, points = window.popleft()
        to_crop = matrix - np.outer(corner_of(matrix, points), (0, 0, 1))
        return cv2.warpAffine(rgb, to_crop, (96, 96))

    for frame in decoded(str(path)):
        rgb = frame.to_ndarray(format="rgb24")
        landmarks += list(mesh_points(mesh, rgb)[:1]) or landmarks[-1:]
        if landmarks:
            window.append((rgb, landmarks[-1]))
        if len(window) == 12:
            yield oldest_crop(matrix := five_point_fit(np.mean(landmarks[-12:], axis=0)))
    while window:
        yield oldest_crop(matrix)


def prepare(mesh: Any, path: Path, target: Path, options: dict[str, str]) -> None:
    landmarks: list[Any] = []
    with av.open(str(target.with_suffix(".mp4")), "w") as output:
        stream = output.add_stream(
            "libx264", 25, dict(options), width=96, height=96, thread_count=1
        )
        for crop in crops(mesh, path, landmarks):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(crop, "rgb24")))
        output.mux(stream.encode(None))
    np.save(target.with_suffix(".npy"), landmarks)
    resampler = av.AudioResampler("s16", "mono", 16_000)
    with av.open(str(path)) as source, wave.open(str(target.with_suffix(".wav")), "wb") as wav:
        wav.setparams((1, 2, 16_000, 0, "NONE", ""))
        parts = (part for sound in source.decode(audio=0) for part in resampler.resample(sound))
        wav.writeframes(b"".join(part.to_ndarray().tobytes() for part in parts))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    face_mesh = open_mesh(still=False, face_count=1)
    Path(sys.argv[2]).mkdir()
    for video in sorted(Path(sys.argv[1]).glob("*.mp4")):
        prepare(face_mesh, video, Path(sys.argv[2], video.name), json.loads(sys.argv[3]))
