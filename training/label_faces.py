"""Labels the training pictures with MediaPipe, averaged over mirrored and turned views.

Run in the teacher's environment: python -m training.label_faces DATA WORK
Writes WORK/SET.npz: grey `pictures` and their `chroma` end to end, their `shapes`, and per face
`picture_index`, `points` (the 68, then the four lip rows) and `disagreement` between views, in
eye distances.
"""

import sys
import zipfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from testkit.teacher import MESH_68, MESH_LIP_ROWS, mesh_points, open_mesh
from training.scheme import MIRROR_68

INDICES = MESH_68 + MESH_LIP_ROWS
MIRROR = np.concatenate([MIRROR_68, 68 + np.arange(44).reshape(4, 11)[:, ::-1].ravel()])
VIEW_PX = 320
VIEW_EYE_DISTANCE_PX = 100
VIEWS = ((True, 0.0, 1.0), (False, 7.0, 1.12), (True, -7.0, 0.9))  # mirrored, degrees, zoom
FRAME_STEP = 7

Pixels = NDArray[Any]


def decode_photo(data: bytes) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB))


def planes_of(rgb: Pixels) -> tuple[Pixels, Pixels]:
    """Luma, and (2, rows / 2, columns / 2) of Cb and Cr, as video holds them."""
    luma, red, blue = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    half = (luma.shape[1] // 2, luma.shape[0] // 2)
    return luma, np.stack([cv2.resize(p, half, interpolation=cv2.INTER_AREA) for p in (blue, red)])


def pictures_of(data: Path, name: str) -> Iterator[Pixels]:
    if name == "fairface":
        for path in sorted(data.glob("faces/train/fairface/*.zip")):
            with zipfile.ZipFile(path) as archive:
                yield from (decode_photo(archive.read(n)) for n in sorted(archive.namelist()))
    elif name == "clips":
        grid = sorted(data.glob("av/grid/s1/*.mp4"))[::60] + sorted(data.glob("av/grid/others/*"))
        for path in sorted(data.glob("av/train/*/*")) + grid:
            with av.open(str(path)) as container:
                for index, frame in enumerate(container.decode(video=0)):
                    if index % FRAME_STEP == 0:
                        yield frame.to_ndarray(format="rgb24")
    else:
        folder = {"london": "faces/train/london", "helen-dev": "faces/dev/helen"}[name]
        yield from (decode_photo(p.read_bytes()) for p in sorted((data / folder).glob("*.jpg")))


def average_views(mesh: Any, rgb: Pixels, first: Pixels) -> tuple[Pixels, float]:
    eye_distance = float(np.linalg.norm(first[36] - first[45]))
    size = max(eye_distance, 0.85 * float(np.linalg.norm(first[27] - first[8])))
    centre = first[:68].mean(0)
    views = [first]
    for mirrored, degrees, zoom in VIEWS:
        to_view = cv2.getRotationMatrix2D(centre, degrees, zoom * VIEW_EYE_DISTANCE_PX / size)
        to_view[:, 2] += VIEW_PX / 2 - centre
        if mirrored:
            to_view[0] = -to_view[0] + (0, 0, VIEW_PX)
        found = mesh_points(mesh, cv2.warpAffine(rgb, to_view, (VIEW_PX, VIEW_PX)), INDICES)
        if len(found):
            points = cv2.transform(found, cv2.invertAffineTransform(to_view))[0]
            views.append(points[MIRROR] if mirrored else points)
    mean = np.mean(views, axis=0)
    spread = np.linalg.norm(np.array(views) - mean, axis=2)[:, 48:68].mean() / size
    return mean, float(spread) if len(views) > 2 else np.inf


def label_set(data: Path, work: Path, name: str) -> None:
    cv2.setNumThreads(1)
    one_face = open_mesh(still=True, face_count=1)
    all_faces = open_mesh(still=True, face_count=3) if name == "clips" else one_face
    pictures: list[tuple[Pixels, Pixels]] = []
    faces = []
    for rgb in pictures_of(data, name):
        margin = (
            48 if name == "fairface" else 0
        )  # its detector misses a face that fills the picture
        padded = cv2.copyMakeBorder(rgb, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
        for first in mesh_points(all_faces, padded, INDICES) - margin:
            faces.append((len(pictures), *average_views(one_face, rgb, first)))
        pictures.append(planes_of(rgb))
    picture_index, points, disagreement = zip(*faces, strict=True)
    np.savez(
        work / f"{name}.npz",
        pictures=np.concatenate([luma.ravel() for luma, _ in pictures]),
        chroma=np.concatenate([chroma.ravel() for _, chroma in pictures]),
        shapes=[luma.shape for luma, _ in pictures],
        picture_index=picture_index,
        points=np.array(points, np.float32),
        disagreement=disagreement,
    )
    print(f"{name}: {len(faces)} faces in {len(pictures)} pictures", flush=True)


def main() -> None:
    data, work = map(Path, sys.argv[1:])
    work.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(2) as pool:
        names = ("fairface", "london", "helen-dev", "clips")
        for job in [pool.submit(label_set, data, work, name) for name in names]:
            job.result()


if __name__ == "__main__":
    main()
