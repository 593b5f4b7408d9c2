"""Turns the teacher's and people's labels into the 68 points, and gathers faceless pictures.

python -m training.labels DATA WORK reads WORK/meshes, and writes WORK/sets. The trainers need
nothing else.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, as_xy
from liptrace.faces.crops import LIPS, pose_of, yaw_deg_of
from liptrace.faces.learned import LearnedModel
from liptrace.faces.mean_face import MIRROR_68
from liptrace.faces.model import Fit
from testkit.face_sets import FaceSet, fairface_groups
from testkit.lip_error import read_pts
from testkit.turning import with_depth
from training.label_faces import cut_square, decode_photo, files_in
from training.profiles import ProfileFitter
from training.scheme import BACKGROUND_PX, SETS

MOST_DISAGREEMENT = 0.022
HELD_OUT_EVERY = 20
# The groups whose lips are read worst are drawn more often.
EXTRA_DRAWS = {"Black": 3, "50+": 1}
# The teacher is trusted less and less between these turns of the head.
TRUSTED_YAW_DEG = (45, 70)
# Where iBUG's points lie along and between the mesh's rows of eleven, chosen on the dev photos.
OUTER_STOPS = (0, 2.6, 4.1, 5, 5.9, 7.4, 10)
INNER_STOPS = (0, 3.8, 5, 6.2, 10)
INNER_GAP_SHARE = 0.92
JAW_START = 0.75
SELF_LABELLED_TRUST = [0.1] * 17 + [0.4] * 51


def along(line: Floats, stops: Array | tuple[float, ...], places: Array | None = None) -> Floats:
    places = np.arange(len(line)) if places is None else places
    return np.column_stack([np.interp(stops, places, axis) for axis in line.T])


def to_ibug(mesh: Floats) -> Floats:
    """(68, 3) points from the teacher's (112, 3)."""
    points = mesh[:68].copy()
    outer_upper, outer_lower, inner_upper, inner_lower = mesh[68:].reshape(4, 11, 3)
    points[48:55] = along(outer_upper, OUTER_STOPS)
    points[55:60] = along(outer_lower, OUTER_STOPS)[-2:0:-1]
    excess = (inner_lower - inner_upper) * (1 - INNER_GAP_SHARE) / 2
    points[60:65] = along(inner_upper + excess, INNER_STOPS)
    points[65:68] = along(inner_lower - excess, INNER_STOPS)[-2:0:-1]
    for side in (slice(0, 9), slice(16, 7, -1)):
        steps = np.linalg.norm(np.diff(mesh[side, :2], axis=0), axis=1)
        lengths = np.concatenate([[0], steps.cumsum()])
        even = np.linspace(JAW_START * lengths[1], lengths[-1], 9)
        points[side] = along(mesh[side], even, lengths)
    return points


def teacher_bias(data: Path, dev: dict[str, Array]) -> Array:
    """(68,): where people put the lips on the dev photos, from the teacher's, in eye distances.

    It is the same for a mirrored face, and for the two inner lips, so that shut lips stay shut.
    """
    misses = []
    for name, mesh, box in zip(dev["names"], dev["points"], dev["boxes"], strict=True):
        path, points = data / "faces/dev/helen" / name, to_ibug(mesh)
        scale = (box[2] - box[0]) / decode_photo(path.read_bytes()).shape[1]
        human = (read_pts(path.with_suffix(".pts")) + 0.5) * scale - 0.5 + box[:2]
        misses.append(as_complex(human - points[:, :2]) / pose_of(points).across)
    bias = as_complex(np.median(as_xy(np.array(misses)), axis=0))
    bias[: LIPS.start] = 0
    bias[61:64] = bias[67:64:-1] = 0.5j * (bias[61:64] + bias[67:64:-1]).imag
    return (bias - bias[MIRROR_68].conj()) / 2


def labelled_set(saved: dict[str, Array], bias: Array, fitter: ProfileFitter | None) -> FaceSet:
    """The faces that people labelled, and those on which the teacher agrees with itself."""
    is_kept = saved["disagreement"] < MOST_DISAGREEMENT
    points, weights = [], []
    for mesh in saved["points"][is_kept]:
        if fitter and np.isnan(mesh).any():
            face, trust = fitter.complete(mesh[:30, :2])
        else:
            face = to_ibug(mesh)
            eye_line, across = complex(*(face[45] - face[36])[:2]), pose_of(face).across
            face[:, :2] += as_xy(bias.real * eye_line + 1j * bias.imag * across)
            trust = np.full(68, np.interp(abs(yaw_deg_of(face)), TRUSTED_YAW_DEG, (1, 0.15)))
        points.append(face)
        weights.append(trust)
    return FaceSet(
        saved["files"][is_kept.repeat(saved["sizes"])],
        saved["sizes"][is_kept].cumsum(),
        *(saved[key][is_kept] for key in ("names", "people", "boxes")),
        np.array(points, np.float32),
        np.array(weights, np.float16),
        saved["disagreement"][is_kept],
        np.ones(is_kept.sum()),
        np.zeros(is_kept.sum(), bool),
    )


def faces_in(rgb: Array) -> list[Fit]:
    return LearnedModel(is_still=True).find(Frame.from_rgb(rgb), [], thorough=True)


def london_profiles(data: Path, labelled: FaceSet) -> FaceSet:
    """The side views that the teacher missed, labelled by the installed networks."""
    rows = []
    for name, file in files_in(data / "faces/train/london-sides.zip").items():
        fits = [] if name in labelled.names else faces_in(rgb := decode_photo(file))
        if len(fits) == 1 and fits[0].confidence > 0.5:
            points, size = with_depth(fits[0].points), abs(fits[0].pose.across)
            rows.append((name, name[:3], *cut_square(rgb, points, points[:, :2].mean(0), size, 90)))
    names, people, files, points, boxes = zip(*rows, strict=True)
    ones = np.ones(len(rows))
    return FaceSet(
        np.frombuffer(b"".join(files), np.uint8),
        np.cumsum([len(file) for file in files]),
        *map(np.array, (names, people, boxes, points)),
        np.full((len(rows), 68), SELF_LABELLED_TRUST),
        0 * ones,
        ones,
        ones == 0,
    )


def scenes_of(data: Path) -> Iterator[Array]:
    """The backgrounds, and then frames of the wider clips with the heads painted over."""
    scenes = list(map(decode_photo, files_in(data / "faces/train/backgrounds.zip").values()))
    for scene in scenes:
        # A few have a face after all. They keep their places, so the same ones are held out.
        yield scene * all(fit.confidence < 0.5 for fit in faces_in(scene))
    for number, path in enumerate(sorted(data.glob("av/train/*/*"))):
        with av.open(str(path)) as container:
            rgb = next(container.decode(video=0)).to_ndarray(format="rgb24")
        fits = faces_in(rgb)
        if len(fits) == 1 and min(rgb.shape[:2]) > 3.5 * abs(fits[0].pose.across):
            (centre, across), head = fits[0].pose, np.zeros(rgb.shape[:2], np.float32)
            cv2.circle(head, (int(centre.real), int(centre.imag)), int(1.1 * abs(across)), 1, -1)
            head = cv2.blur(head, (9, 9))
            yield cv2.blendLinear(cv2.resize(scenes[number], rgb.shape[1::-1]), rgb, head, 1 - head)


def background_set(data: Path) -> FaceSet:
    """Pictures with no points."""
    size, quality = (BACKGROUND_PX, BACKGROUND_PX), (cv2.IMWRITE_JPEG_QUALITY, 80)
    squares = (cv2.resize(rgb, size, interpolation=cv2.INTER_AREA) for rgb in scenes_of(data))
    files = [cv2.imencode(".jpg", square[..., ::-1], quality)[1].ravel() for square in squares]
    nothing, ends = np.zeros((len(files), 0)), np.cumsum([len(file) for file in files])
    is_held_out = np.arange(len(files)) % HELD_OUT_EVERY == 0
    return FaceSet(np.concatenate(files), ends, *[nothing] * 7, is_held_out)


def main() -> None:
    data, work = map(Path, sys.argv[1:])
    (work / "sets").mkdir(exist_ok=True)
    saved = {name: dict(np.load(work / f"meshes/{name}.npz")) for name in SETS}
    bias = teacher_bias(data, dict(np.load(work / "meshes/helen-dev.npz")))
    fitter = ProfileFitter(np.array([to_ibug(mesh) for mesh in saved["fairface"]["points"][::5]]))
    for name in SETS:
        faces = labelled_set(saved[name], bias, fitter)
        if name == "fairface":
            groups = fairface_groups(data)
            extra = [sum(EXTRA_DRAWS.get(g, 0) for g in groups[n].values()) for n in faces.names]
            is_held_out = np.arange(len(faces)) % HELD_OUT_EVERY == 0
            faces = replace(faces, draws=1 + np.array(extra), is_held_out=is_held_out)
        if name == "london":
            london_profiles(data, faces).write(work / "sets/london-side.npz")
        faces.write(work / f"sets/{name}.npz")
        print(f"{name}: {len(faces)} faces", flush=True)
    background_set(data).write(work / "sets/backgrounds.npz")


if __name__ == "__main__":
    main()
