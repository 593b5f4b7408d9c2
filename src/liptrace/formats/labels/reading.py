"""Reads label files of any format, and finds the picture that each face is in."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import eq
from pathlib import Path

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import AnyPath, InputError
from liptrace.core.geometry import transform
from liptrace.core.text import folded
from liptrace.formats.folders import PHOTO_SUFFIXES, files_under
from liptrace.formats.labels.coco import read_coco
from liptrace.formats.labels.label import Label
from liptrace.formats.labels.point_lists import read_pts, read_tem
from liptrace.formats.labels.xml_labels import read_xml
from liptrace.media.probe import probe

READERS = {".pts": read_pts, ".tem": read_tem, ".xml": read_xml, ".json": read_coco}
FORMAT_NAMES = "iBUG .pts, WebMorph .tem, dlib XML, CVAT XML or COCO keypoints"
# Beside the labels' folder, only these are searched: any other may be another set's pictures.
PICTURE_FOLDERS = ("images", "image", "img", "imgs", "photos", "pictures", "frames", "jpegimages")
MOST_FACES = 2000


@dataclass(frozen=True, eq=False)
class LabelledFace:
    """(points, 2) in the displayed `picture`, as the label file `source` gives them."""

    picture: Path
    points: Floats
    source: Path

    def error(self, cause: str) -> InputError:
        return InputError(self.source, f"the face in {self.picture.name} {cause}")


def read_labels(paths: Sequence[AnyPath], images: AnyPath | None = None) -> list[LabelledFace]:
    """Every face in these label files and folders. `images` is where else the pictures may be."""
    if images is not None and not Path(images).is_dir():
        raise InputError(images, "is not a folder")
    labels: list[tuple[Path, Label]] = []
    for path in map(Path, paths):
        before = len(labels)
        for file in files_under(path, READERS) if path.is_dir() else [path]:
            if not file.exists():
                raise InputError(file, "does not exist")
            if read := READERS.get(file.suffix.lower()):
                labels += [(file, label) for label in read(file)]
            if len(labels) > MOST_FACES:
                raise InputError(path, f"holds more than the limit of {MOST_FACES} faces")
        if len(labels) == before:
            raise InputError(path, f"holds no points in {FORMAT_NAMES}")
    finder = _PictureFinder(None if images is None else Path(images))
    return _each_once([_checked(file, label, finder.find(file, label)) for file, label in labels])


def _checked(source: Path, label: Label, picture: Path) -> LabelledFace:
    face, info = LabelledFace(picture, label.points, source), probe(picture)
    if not info.is_photo:
        raise InputError(picture, "is not a photo")
    if unplaced := np.flatnonzero(~np.isfinite(label.points).all(axis=1)).tolist():
        raise face.error(f"lacks point {unplaced[0]}; place hidden points too, or remove the face")
    video = info.require_video()
    size = video.size
    if label.size not in (None, size, video.stored_size):
        sizes = "on {}x{} pixels, but the picture shows {}x{}".format(*label.size or (), *size)
        raise face.error(f"was labelled {sizes}")
    # After a quarter turn, a declared size shows which of the two the tool saw.
    is_told = label.size is not None and size != video.stored_size
    if label.size != size if is_told else label.is_stored:
        face = replace(face, points=transform(np.linalg.inv(video.to_stored()), label.points))
    off_centre = np.abs(face.points / size - 0.5).max(axis=1, initial=0)
    if not len(off_centre) or np.median(off_centre) > 0.5 or off_centre.max() > 3:
        raise face.error("lies outside its {}x{} pixels".format(*size))
    return face


def _each_once(faces: Sequence[LabelledFace]) -> list[LabelledFace]:
    """A face that is there twice would be cross-validated against itself."""
    kept: dict[Path, list[LabelledFace]] = {}
    for face in faces:
        others = kept.setdefault(face.picture.resolve(), [])
        for other in (other for other in others if other.points.shape == face.points.shape):
            apart_px = np.abs(other.points - face.points)
            if apart_px.max() <= 0.51:  # dlib's rounding
                break
            if apart_px.mean() < 0.1 * np.ptp(face.points, axis=0).max():
                raise face.error(f"has other points in {other.source}; name just one of the two")
        else:
            others.append(face)
    return [face for faces_of_one in kept.values() for face in faces_of_one]


class _PictureFinder:
    def __init__(self, images: Path | None) -> None:
        self._images = images
        self._indexes: dict[tuple[Path, bool], dict[str, list[Path]]] = {}

    def find(self, source: Path, label: Label) -> Path:
        is_named = source.suffix.lower() in (".xml", ".json")
        spelt = Path(label.picture.strip().replace("\\", "/") if is_named else label.picture)
        for folder in filter(None, (self._images, source.parent) if is_named else ()):
            if os.path.isfile(folder / spelt):  # noqa: PTH113  (Path's raises on a long name)
                return folder / spelt
        # Of pictures with one name, the one whose folders are called as the label's are.
        wanted = _folder_names(spelt.parent if is_named else source.absolute().parent)
        for place in self._places(source.parent):
            found = self._index(*place).get(folded(spelt.name), [])
            shared = [sum(takewhile(bool, map(eq, wanted, _folder_names(f.parent)))) for f in found]
            best = [f for f, count in zip(found, shared, strict=True) if count == max(shared)]
            if len(best) > 1:
                raise InputError(source, f"its picture could be {best[0]} or {best[1]}")
            if best:
                return best[0]
        advice = "--images names the folder that holds it"
        raise InputError(source, f"its picture {label.picture!r} is missing; {advice}")

    def _places(self, folder: Path) -> Iterator[tuple[Path, bool]]:
        """Folders, nearest first, and whether to look in their subfolders."""
        if self._images:
            yield self._images, True
        above = folder.resolve().parent
        for near in (folder, above):
            yield near, False
            names = next(os.walk(near), ("", [], []))[1]
            yield from ((near / n, True) for n in sorted(names) if n.lower() in PICTURE_FOLDERS)

    def _index(self, folder: Path, deep: bool) -> dict[str, list[Path]]:
        if (folder, deep) not in self._indexes:
            index = self._indexes[folder, deep] = {}
            # These are only places to try: one that cannot be read holds no picture.
            with suppress(InputError):
                for path in files_under(folder, PHOTO_SUFFIXES, deep=deep):
                    for name in (path.name, path.stem):
                        index.setdefault(folded(name), []).append(path)
        return self._indexes[folder, deep]


def _folder_names(folder: Path) -> list[str]:
    """The folder's names, innermost first."""
    return [folded(name) for name in reversed(folder.parts)]
