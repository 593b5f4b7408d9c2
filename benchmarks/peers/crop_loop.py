"""The usual preparation loop: MediaPipe, AV-HuBERT's alignment, H.264 and WAV. It has no sync."""

import wave
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from benchmarks.peers.face_mesh import pictures
from benchmarks.timing import Cost, Stopwatch
from testkit.published_crops import corner_of, five_point_fit
from testkit.teacher import mesh_points, open_mesh


def crops(mesh: Any, path: Path, landmarks: list[Any]) -> Iterator[Any]:
    """Streams, and warps only the crop's own pixels, where the original warps a whole canvas."""
    window: deque[tuple[Any, Any]] = deque()

    def oldest_crop(matrix: Any) -> Any:
        rgb, points = window.popleft()
        to_crop = matrix - np.outer(corner_of(matrix, points), (0, 0, 1))
        return cv2.warpAffine(rgb, to_crop, (96, 96))

    for rgb in pictures(path):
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


def time_folder(folder: Path, output: Path, encoder_options: dict[str, str]) -> Cost:
    cv2.setNumThreads(1)
    mesh, stopwatch = open_mesh(still=False, face_count=1), Stopwatch()
    for video in sorted(folder.glob("*.mp4")):
        prepare(mesh, video, output / video.name, encoder_options)
    return stopwatch.read()
