"""Turns the teacher's and people's labels into the 68 points, and gathers faceless pictures.

python -m training.labels DATA WORK reads WORK/meshes, and writes WORK/sets. The trainers need
nothing else.
"""

import sys
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, as_xy
from liptrace.faces.crops import pose_of, yaw_deg_of
from liptrace.faces.learned import LearnedModel
from liptrace.faces.mean_face import MIRROR_68
from testkit.face_sets import FaceSet, fairface_groups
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
LONDON_OUTER_LIPS = (87, 88, 89, 90, 91, 92, 93, 108, 107, 106, 105, 104)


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


def teacher_bias(data: Path, london: dict[str, Array]) -> Array:
    """How far London's human labels lie from the teacher's outer lips, in units of the eye line."""
    misses = []
    for name, mesh, box in zip(london["names"], london["points"], london["boxes"], strict=True):
        path = (data / "faces/train/london" / name).with_suffix(".tem")
        if not path.exists():
            continue
        points = as_complex(to_ibug(mesh))
        human = np.loadtxt(path, skiprows=1, max_rows=189)[list(LONDON_OUTER_LIPS)]
        human = (human + 0.5) * (box[2] - box[0]) / 450 - 0.5 + box[:2]
        # The schemes space their points differently, so only corners are matched point to point.
        contour = as_complex(along(np.vstack([human, human[:1]]), np.linspace(0, 12, 600)))
        nearest = contour[np.abs(contour - points[48:60, None]).argmin(1)]
        nearest[[0, 6]] = as_complex(human[[0, 6]])
        misses.append((nearest - points[48:60]) / (points[45] - points[36]))
    bias = np.zeros(68, complex)
    bias[48:60] = np.median(np.real(misses), 0) + 1j * np.median(np.imag(misses), 0)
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


def scenes_of(data: Path) -> Iterator[Array]:
    """The backgrounds, and then frames of the wider clips with the heads painted over."""
    with zipfile.ZipFile(data / "faces/train/backgrounds.zip") as archive:
        files = [np.frombuffer(archive.read(name), np.uint8) for name in sorted(archive.namelist())]
    scenes = [cv2.imdecode(file, cv2.IMREAD_COLOR_RGB) for file in files]
    yield from scenes
    for number, path in enumerate(sorted(data.glob("av/train/*/*"))):
        with av.open(str(path)) as container:
            rgb = next(container.decode(video=0)).to_ndarray(format="rgb24")
        fits = LearnedModel(is_still=True).find(Frame.from_rgb(rgb), [], thorough=True)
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
    bias = teacher_bias(data, saved["london"])
    fitter = ProfileFitter(np.array([to_ibug(mesh) for mesh in saved["fairface"]["points"][::5]]))
    for name in SETS:
        faces = labelled_set(saved[name], bias, fitter)
        if name == "fairface":
            groups = fairface_groups(data)
            extra = [sum(EXTRA_DRAWS.get(g, 0) for g in groups[n].values()) for n in faces.names]
            is_held_out = np.arange(len(faces)) % HELD_OUT_EVERY == 0
            faces = replace(faces, draws=1 + np.array(extra), is_held_out=is_held_out)
        faces.write(work / f"sets/{name}.npz")
        print(f"{name}: {len(faces)} faces", flush=True)
    background_set(data).write(work / "sets/backgrounds.npz")


if __name__ == "__main__":
    main()
