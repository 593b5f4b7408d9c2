"""dlib's shape predictor, and pyrtools' steerable pyramid."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers.face_mesh import decoded
from benchmarks.timing import Cost, Stopwatch

Pictures = Sequence[np.ndarray]


def _train(
    pictures: Pictures, box: Sequence[int], shapes: np.ndarray, settings: Mapping[str, float]
) -> Any:
    import dlib

    options = dlib.shape_predictor_training_options()
    options.num_threads = 0
    for name, value in settings.items():
        setattr(options, name, value)
    labels = [
        [dlib.full_object_detection(dlib.rectangle(*box), [dlib.point(*xy) for xy in points])]
        for points in shapes.round().astype(int).tolist()
    ]
    return dlib.train_shape_predictor(list(pictures), labels, options)


def fits(tested: Pictures, pictures: Pictures, box: Sequence[int], *more: Any) -> np.ndarray:
    """The points in the tested pictures, after training. Every face lies in the same box."""
    import dlib

    predictor = _train(pictures, box, *more)
    found = (predictor(picture, dlib.rectangle(*box)).parts() for picture in tested)
    return np.array([[(point.x, point.y) for point in points] for points in found])


def time_training(saved: Path, *training: Any) -> Cost:
    import dlib  # noqa: F401  Loading it is not timed.

    stopwatch = Stopwatch()
    predictor = _train(*training)
    cost = stopwatch.read()
    predictor.save(str(saved))
    return cost


def time_tracking(saved: Path, video: Path) -> Cost:
    import dlib

    detector, predictor = dlib.get_frontal_face_detector(), dlib.shape_predictor(str(saved))
    stopwatch = Stopwatch()
    for frame in decoded(video):
        grey = np.ascontiguousarray(frame.to_ndarray(format="gray"))
        for box in detector(grey):
            predictor(grey, box)
    return stopwatch.read()


def pyramid(picture: np.ndarray) -> list[list[np.ndarray]]:
    from pyrtools.pyramids import SteerablePyramidFreq

    bands = SteerablePyramidFreq(picture, height=3, order=3).pyr_coeffs
    return [[bands[scale, angle] for angle in range(4)] for scale in range(3)]
