"""The peers of `benchmarks.shape_model`. Runs in an environment with dlib, pyrtools and av.

python shape_model_peer.py TASK INPUT.npz OUTPUT.npz
"""

import json
import sys
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

Arrays = Mapping[str, Any]


def train(given: Arrays) -> Arrays:
    """Trains on the first `len(points)` pictures, and predicts the others."""
    import dlib

    options = dlib.shape_predictor_training_options()
    options.num_threads = 0
    for name, value in json.loads(given["settings"].item()).items():
        setattr(options, name, value)
    boxes = [dlib.rectangle(*box) for box in given["boxes"].round().astype(int).tolist()]
    pictures = [given[f"picture_{index}"] for index in range(len(boxes))]
    labels = [
        [dlib.full_object_detection(box, [dlib.point(*point) for point in points])]
        for box, points in zip(boxes, given["points"].round().astype(int).tolist(), strict=False)
    ]
    started_s = time.process_time()
    predictor = dlib.train_shape_predictor(pictures[: len(labels)], labels, options)
    cpu_s = time.process_time() - started_s
    predictor.save(given["predictor"].item())
    tested = list(zip(pictures, boxes, strict=True))[len(labels) :]
    points = [[(p.x, p.y) for p in predictor(*case).parts()] for case in tested]
    return {"points": np.array(points), "cpu_s": cpu_s}


def track(given: Arrays) -> Arrays:
    import av
    import dlib

    detector = dlib.get_frontal_face_detector()
    predictor = dlib.shape_predictor(given["predictor"].item())
    started_s = time.process_time()
    with av.open(given["video"].item()) as container:
        for frame in container.decode(video=0):
            grey = np.ascontiguousarray(frame.to_ndarray(format="gray"))
            for box in detector(grey):
                predictor(grey, box)
    return {"cpu_s": time.process_time() - started_s}


def pyramid(given: Arrays) -> Arrays:
    from pyrtools.pyramids import SteerablePyramidFreq

    bands = SteerablePyramidFreq(given["picture"], height=3, order=3).pyr_coeffs
    return {f"scale_{scale}": [bands[scale, angle] for angle in range(4)] for scale in range(3)}


if __name__ == "__main__":
    task, source, target = sys.argv[1:]
    with np.load(source) as arrays:
        np.savez(target, **{"train": train, "track": track, "pyramid": pyramid}[task](arrays))
