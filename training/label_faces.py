"""Cuts a square around each training face and dev photo, and labels it with MediaPipe.

Run in the teacher's environment: python -m training.label_faces DATA WORK [SET...]
LFW is read from WORK/lfw. Writes WORK/meshes/SET.npz with, for each face: its square as a
compressed picture (`files` end to end, and their `sizes`), `names`, the `people` shown, the
`boxes` that the source picture fills, `points` (the 68, then the four lip rows, with depth) and
the `disagreement` between mirrored and turned views, in eye distances.
"""

import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from liptrace.faces.mean_face import MIRROR_68
from testkit.teacher import MESH_68, MESH_LIP_ROWS, mesh_points, open_mesh
from training.scheme import SETS, SQUARE_PX

INDICES = MESH_68 + MESH_LIP_ROWS
MIRROR = np.concatenate([MIRROR_68, 68 + np.arange(44).reshape(4, 11)[:, ::-1].ravel()])
VIEW_PX = 320
VIEW_EYE_DISTANCE_PX = 100
VIEWS = ((True, 0.0, 1.0), (False, 7.0, 1.12), (True, -7.0, 0.9))  # mirrored, degrees, zoom
SQUARE_EYE_DISTANCES = 3.3
LEAST_EYE_DISTANCE_PX = 25
FRAME_STEP = 10
# The teacher's detector misses a face that fills the picture.
MARGIN_PX = 48

Pixels = NDArray[Any]


class SourcePicture(NamedTuple):
    """`file` is given where the picture is a square already, and `labels` for CFP's profiles."""

    name: str
    person: str
    rgb: Pixels
    file: bytes | None = None
    labels: Pixels | None = None


def decode_photo(data: bytes) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB))


def files_in(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in sorted(archive.namelist())}


def pictures_of(data: Path, work: Path, name: str) -> Iterator[SourcePicture]:
    train = data / "faces/train"
    if name == "fairface":
        for path in sorted(train.glob("fairface/*.zip")):
            yield from (SourcePicture(n, n, decode_photo(f), f) for n, f in files_in(path).items())
    elif name == "london":
        files = {path.name: path.read_bytes() for path in sorted(train.glob("london/*.jpg"))}
        files |= files_in(train / "london-sides.zip")
        yield from (SourcePicture(n, n[:3], decode_photo(f)) for n, f in files.items())
    elif name == "cfp":
        files = files_in(train / "cfp.zip")
        for one in (one for one in files if one.endswith(".jpg")):
            text = files.get(one.replace(".jpg", ".txt"))
            labels = np.loadtxt(text.decode().splitlines()) if text else None
            yield SourcePicture(one, one[:3], decode_photo(files[one]), labels=labels)
    elif name == "helen-dev":
        for path in sorted(data.glob("faces/dev/helen/*.jpg")):
            yield SourcePicture(path.name, path.stem, decode_photo(path.read_bytes()))
    elif name == "lfw":
        for path in sorted(work.glob("lfw/*/*.jpg")):
            yield SourcePicture(path.name, path.parent.name, decode_photo(path.read_bytes()))
    else:
        grid = sorted(data.glob("av/grid/s1/*.mp4"))[::60] + sorted(data.glob("av/grid/others/*"))
        for path in sorted(data.glob("av/train/*/*")) + grid:
            person = "s1" if path.parent.name == "s1" else f"{path.parent.name}/{path.stem}"
            with av.open(str(path)) as container:
                for index, frame in enumerate(container.decode(video=0)):
                    if index % FRAME_STEP == 0:
                        yield SourcePicture(path.name, person, frame.to_ndarray(format="rgb24"))


def size_px(mesh: Pixels) -> float:
    eyes, height = np.linalg.norm(mesh[[36, 27], :2] - mesh[[45, 8], :2], axis=1)
    return float(max(eyes, 0.85 * height))


def average_views(mesh: Any, rgb: Pixels, first: Pixels) -> tuple[Pixels, float]:
    size, centre = size_px(first), first[:68, :2].mean(0)
    views = [first]
    for mirrored, degrees, zoom in VIEWS:
        scale = zoom * VIEW_EYE_DISTANCE_PX / size
        to_view = cv2.getRotationMatrix2D(centre, degrees, scale)
        to_view[:, 2] += VIEW_PX / 2 - centre
        if mirrored:
            to_view[0] = -to_view[0] + (0, 0, VIEW_PX)
        found = mesh_points(mesh, cv2.warpAffine(rgb, to_view, (VIEW_PX, VIEW_PX)), INDICES, 3)
        if len(found):
            xy = cv2.transform(found[..., :2].copy(), cv2.invertAffineTransform(to_view))[0]
            points = np.column_stack([xy, found[0, :, 2] / scale])
            views.append(points[MIRROR] if mirrored else points)
    mean = np.mean(views, axis=0)
    spread = np.linalg.norm((np.array(views) - mean)[:, 48:68, :2], axis=2).mean() / size
    return mean, float(spread) if len(views) > 2 else np.inf


def cut_square(
    rgb: Pixels, points: Pixels, centre: Pixels, size: float, quality: int
) -> tuple[bytes, Pixels, Pixels]:
    """The compressed square, the points within it, and the box that the picture fills."""
    scale = SQUARE_PX / SQUARE_EYE_DISTANCES / size
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    scaled = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=method)
    shift = np.round(SQUARE_PX / 2 - centre * scale)
    matrix = np.column_stack([np.eye(2), shift])
    square = cv2.warpAffine(scaled, matrix, (SQUARE_PX,) * 2, borderMode=cv2.BORDER_REPLICATE)
    _, file = cv2.imencode(".jpg", square[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))
    moved = (points + 0.5) * scale - 0.5 + (*shift, 0)
    return file.tobytes(), moved, np.concatenate([shift, shift + scaled.shape[1::-1]])


def label_set(data: Path, work: Path, name: str) -> None:
    one_face = open_mesh(still=True, face_count=1)
    all_faces = open_mesh(still=True, face_count=2) if name == "clips" else one_face
    rows = []
    for picture in pictures_of(data, work, name):
        rgb, spread = picture.rgb, 0.0
        if (labels := picture.labels) is not None:
            points = np.full((len(INDICES), 3), np.nan)
            points[: len(labels), :2] = labels
            centre, size = labels.mean(0), 0.8 * float(np.linalg.norm(labels[18] - labels[8]))
        else:
            margin = MARGIN_PX if picture.file else 0
            padded = cv2.copyMakeBorder(rgb, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
            found = mesh_points(all_faces, padded, INDICES, 3) - (margin, margin, 0)
            if len(found) != 1 or size_px(found[0]) < LEAST_EYE_DISTANCE_PX:
                continue
            # LFW teaches who people are, and not their lips: one view is enough.
            points, spread = (
                (found[0], 0) if name == "lfw" else average_views(one_face, rgb, *found)
            )
            centre, size = points[:68, :2].mean(0), size_px(points)
            if name == "lfw" and np.abs(centre / rgb.shape[1::-1] - 0.5).max() > 0.15:
                continue  # a bystander
        if picture.file:
            square = picture.file, points, np.array([0, 0, SQUARE_PX, SQUARE_PX])
        else:
            square = cut_square(rgb, points, centre, size, 90)
        rows.append((picture.name, picture.person, *square, spread))
    names, people, files, meshes, boxes, disagreement = zip(*rows, strict=True)
    np.savez(
        work / f"meshes/{name}.npz",
        files=np.frombuffer(b"".join(files), np.uint8),
        sizes=[len(file) for file in files],
        names=names,
        people=people,
        boxes=boxes,
        points=np.array(meshes, np.float32),
        disagreement=disagreement,
    )
    print(f"{name}: {len(rows)} faces", flush=True)


def main() -> None:
    data, work = map(Path, sys.argv[1:3])
    (work / "meshes").mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    for name in sys.argv[3:] or (*SETS, "helen-dev"):
        label_set(data, work, name)


if __name__ == "__main__":
    main()
