"""Tracks as labels that a labelling tool can open, with a picture for each frame of a video."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.errors import AnyPath, InputError, OutputError, UsageError
from liptrace.core.files import atomic_output, check_output
from liptrace.core.text import claim_name
from liptrace.core.track import Track, faces_by_frame
from liptrace.formats.labels.coco import coco_text
from liptrace.formats.labels.label import Label
from liptrace.formats.labels.point_lists import pts_name, pts_text
from liptrace.formats.labels.xml_labels import cvat_text, dlib_text
from liptrace.media.info import MediaInfo
from liptrace.media.overlay import JPEG_QUALITY
from liptrace.media.probe import probe
from liptrace.media.stills import rgb_frames

# The formats that hold all pictures in one file: its name in a folder, and its writer.
COLLECTIONS = {
    "dlib": ("labels.xml", dlib_text),
    "coco": ("labels.json", coco_text),
    "cvat": ("annotations.xml", cvat_text),
}
_BY_SUFFIX = {"pts": "pts", "xml": "dlib", "json": "coco"}


def label_format(output: AnyPath, wanted: str | None) -> str | None:
    """The label format that is asked for by name, or else by the output's suffix; if any."""
    name = (wanted or Path(output).suffix).lower().lstrip(".")
    return name if name in COLLECTIONS else _BY_SUFFIX.get(name)


class LabelOutput:
    """Label files may hold corrections, so none is replaced unless `replace` allows it.

    `output` is a folder, or the one file to write. With `copies_photos`, photos are written beside
    the labels, upright, as frames always are; otherwise the labels point to where they are.
    """

    def __init__(
        self,
        output: AnyPath,
        kind: str,
        inputs: Sequence[str],
        *,
        replace: bool = False,
        copies_photos: bool = False,
    ) -> None:
        self._kind, self._replace, self._copies_photos = kind, replace, copies_photos
        self._inputs = {Path(path).resolve() for path in inputs}
        self._labels: list[Label] = []
        self._stems: set[str] = set()
        target = Path(output)
        name = COLLECTIONS[kind][0] if kind in COLLECTIONS else ""
        is_file = bool(target.suffix) and not target.is_dir() and not str(output).endswith("/")
        if is_file and target.suffix.lower() != (suffix := Path(name).suffix or ".pts"):
            raise UsageError(f"{output}: {kind} labels need a folder, or a name ending in {suffix}")
        if is_file and not name and not (len(inputs) == 1 and probe(inputs[0]).is_photo):
            raise UsageError(f"{output}: a .pts file holds one photo; name a folder, with --format")
        self._folder = target.parent if is_file else target
        self._file = target if is_file else target / name if name else None
        self._check(self._file or self._folder / ".pts")

    def add(
        self, path: str, tracks: Sequence[Track], only_frames: Collection[int] | None = None
    ) -> Path | None:
        """Gives the file or folder that these labels go to, or None where there are none."""
        info, faces = probe(path), _whole_faces(tracks, only_frames)
        if not faces:
            return None
        if self._kind in COLLECTIONS and not os.fspath(info.path).isprintable():
            raise InputError(path, f"has a name that {self._kind} labels cannot hold")
        if info.is_photo and not self._copies_photos:
            pictures = {0: info.path}
        else:
            stem = claim_name(info.path.stem, self._stems)
            names = {n: stem if info.is_photo else f"{stem}_{n:06d}" for n in faces}
            pictures = {frame: self._folder / f"{name}.jpg" for frame, name in names.items()}
        texts = self._pts_texts(pictures, faces) if self._kind == "pts" else {}
        new_pictures = {n: picture for n, picture in pictures.items() if picture is not info.path}
        for target in (*texts, *new_pictures.values()):
            self._check(target)
        for frame, rgb in _frames(info, new_pictures):
            _write_picture(new_pictures[frame], rgb)
        for target, text in texts.items():
            _write_text(target, text)
        if self._kind in COLLECTIONS:
            size = info.require_video().size
            for frame, picture in pictures.items():
                name = self._relative(picture)
                self._labels += [Label(name, points, size) for points in faces[frame]]
        return next(iter(texts)) if len(texts) == 1 else self._file or self._folder

    def finish(self) -> None:
        if self._file and self._labels:
            _write_text(self._file, COLLECTIONS[self._kind][1](self._labels))

    def _pts_texts(
        self, pictures: dict[int, Path], faces: dict[int, list[Floats]]
    ) -> dict[Path, str]:
        texts = {}
        for frame, picture in pictures.items():
            stem = (self._file or picture).stem
            # A .pts file finds its picture by name alone, so it cannot be given another.
            if picture.resolve() in self._inputs and claim_name(stem, self._stems) != stem:
                advice = "track its folder apart, or use a format that names its pictures"
                raise InputError(picture, f"has the name of another input; {advice}")
            for number, points in enumerate(faces[frame]):
                texts[self._folder / pts_name(stem, number)] = pts_text(points)
        return texts

    def _relative(self, picture: Path) -> str:
        return Path(
            os.path.relpath(picture.parent.resolve() / picture.name, self._folder.resolve())
        ).as_posix()

    def _check(self, target: Path) -> None:
        if target.resolve() in self._inputs:
            raise OutputError(target, "is an input, and inputs are never overwritten")
        check_output(target, replace=self._replace)


def _whole_faces(tracks: Sequence[Track], only: Collection[int] | None) -> dict[int, list[Floats]]:
    """The faces with all their points, in each frame that has any."""
    faces: dict[int, list[Floats]] = {}
    for frame, shown in sorted(faces_by_frame(tracks).items()):
        for track in shown if only is None or frame in only else ():
            if np.isfinite(points := track.landmarks[frame - track.first_frame]).all():
                faces.setdefault(frame, []).append(points)
    return faces


def _frames(info: MediaInfo, wanted: Collection[int]) -> Iterator[tuple[int, Array]]:
    numbered = zip(range(max(wanted, default=-1) + 1), rgb_frames(info), strict=False)
    return ((frame, rgb) for frame, (_, rgb) in numbered if frame in wanted)


def _write_picture(path: Path, rgb: Array) -> None:
    from PIL import Image

    with atomic_output(path) as scratch:
        Image.fromarray(rgb).save(scratch, quality=JPEG_QUALITY)


def _write_text(path: Path, text: str) -> None:
    with atomic_output(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
