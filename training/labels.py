"""The teacher's labels, turned into the 68 points as people place them."""

import csv
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, as_xy
from liptrace.faces.crops import pose_of
from training.scheme import MIRROR_68

MOST_DISAGREEMENT = 0.022
HELD_OUT_EVERY = 20
# Where iBUG's points lie along and between the mesh's rows of eleven, chosen on the dev photos.
OUTER_STOPS = (0, 2.6, 4.1, 5, 5.9, 7.4, 10)
INNER_STOPS = (0, 3.8, 5, 6.2, 10)
INNER_GAP_SHARE = 0.92
JAW_START = 0.75
# A spreadsheet has turned two of FairFace's ages into dates, and the oldest are few.
AGES = {"03-Sep": "3-9", "Oct-19": "10-19"} | dict.fromkeys(
    ("50-59", "60-69", "more than 70"), "50+"
)
LONDON_OUTER_LIPS = (87, 88, 89, 90, 91, 92, 93, 108, 107, 106, 105, 104)


@dataclass(frozen=True)
class Face:
    frame: Frame
    points: Floats
    others: tuple[Floats, ...]  # the other faces in the same picture
    picture_index: int


def along(line: Array, stops: Array | tuple[float, ...]) -> Array:
    return np.interp(stops, np.arange(len(line)), line)


def to_ibug(mesh: Array) -> Array:
    """68 complex points from the teacher's 112."""
    points = mesh[:68].copy()
    outer_upper, outer_lower, inner_upper, inner_lower = mesh[68:].reshape(4, 11)
    points[48:55] = along(outer_upper, OUTER_STOPS)
    points[55:60] = along(outer_lower, OUTER_STOPS)[-2:0:-1]
    excess = (inner_lower - inner_upper) * (1 - INNER_GAP_SHARE) / 2
    inner_upper, inner_lower = inner_upper + excess, inner_lower - excess
    points[60:65] = along(inner_upper, INNER_STOPS)
    points[65:68] = along(inner_lower, INNER_STOPS)[-2:0:-1]
    for side in (slice(0, 9), slice(16, 7, -1)):
        lengths = np.concatenate([[0], np.abs(np.diff(mesh[side])).cumsum()])
        even = np.linspace(JAW_START * lengths[1], lengths[-1], 9)
        points[side] = np.interp(even, lengths, mesh[side])
    return points


def teacher_bias(data: Path, work: Path) -> Array:
    """How far London's human labels lie from the teacher's outer lips, in units of the eye line."""
    meshes = as_complex(np.load(work / "london.npz")["points"][::2])
    misses = []
    for mesh, path in zip(meshes, sorted(data.glob("faces/train/london/*.tem")), strict=True):
        points = to_ibug(mesh)
        human = as_complex(np.loadtxt(path, skiprows=1, max_rows=189))[list(LONDON_OUTER_LIPS)]
        # The schemes space their points differently, so only corners are matched point to point.
        contour = along(np.append(human, human[0]), np.linspace(0, 12, 600))
        nearest = contour[np.abs(contour - points[48:60, None]).argmin(1)]
        nearest[[0, 6]] = human[[0, 6]]
        misses.append((nearest - points[48:60]) / (points[45] - points[36]))
    bias = np.zeros(68, complex)
    bias[48:60] = np.median(np.real(misses), 0) + 1j * np.median(np.imag(misses), 0)
    return (bias - bias[MIRROR_68].conj()) / 2


def load_faces(data: Path, work: Path, name: str) -> list[Face]:
    """The faces of one labelled set on which the teacher agrees with itself."""
    saved = dict(np.load(work / f"{name}.npz"))
    pixels = np.split(saved["pictures"], saved["shapes"].prod(1).cumsum()[:-1])
    colours = np.split(saved["chroma"], 2 * (saved["shapes"] // 2).prod(1).cumsum()[:-1])
    frames = [
        replace(Frame.from_grey(luma.reshape(shape)), chroma=tuple(chroma.reshape(2, *shape // 2)))
        for luma, chroma, shape in zip(pixels, colours, saved["shapes"], strict=True)
    ]
    points = np.array([to_ibug(mesh) for mesh in as_complex(saved["points"])])
    points += teacher_bias(data, work) * (points[:, 45] - points[:, 36])[:, None]
    xy = as_xy(points)
    pictures = saved["picture_index"]
    return [
        Face(frames[p], xy[i], tuple(xy[j] for j in np.flatnonzero(pictures == p) if j != i), p)
        for i, p in enumerate(pictures)
        if saved["disagreement"][i] < MOST_DISAGREEMENT and abs(pose_of(xy[i]).across) > 25
    ]


def fairface_groups(data: Path) -> list[dict[str, str]]:
    """The set's own age, gender and race of each picture, by its index."""
    folder, names = data / "faces/train/fairface", []
    with (folder / "groups.csv").open(encoding="utf-8") as file:
        rows = {row.pop("file"): row for row in csv.DictReader(file)}
    for path in sorted(folder.glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            names += sorted(archive.namelist())
    return [rows[name] | {"age": AGES.get(rows[name]["age"], rows[name]["age"])} for name in names]


class Material:
    """Everything that the face nets train on. Every twentieth photo and background is held out."""

    def __init__(self, data: Path, work: Path) -> None:
        fairface = load_faces(data, work, "fairface")
        self.tight = [face for i, face in enumerate(fairface) if i % HELD_OUT_EVERY]
        self.in_scene = load_faces(data, work, "clips") + 3 * load_faces(data, work, "london")
        with zipfile.ZipFile(data / "faces/train/backgrounds.zip") as archive:
            files = [np.frombuffer(archive.read(n), np.uint8) for n in sorted(archive.namelist())]
        scenes = [Frame.from_grey(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE)) for file in files]
        self.backgrounds = [scene for i, scene in enumerate(scenes) if i % HELD_OUT_EVERY]

    def face(self, rng: np.random.Generator, in_scene_share: float) -> Face:
        faces = self.in_scene if rng.random() < in_scene_share else self.tight
        return faces[rng.integers(len(faces))]

    def background(self, rng: np.random.Generator) -> Frame:
        return self.backgrounds[rng.integers(len(self.backgrounds))]
