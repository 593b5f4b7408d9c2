"""Tracks as labels that a labelling tool can open, with a picture for each frame of a video."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.files import Inputs, OutputFile, names_folder
from liptrace.core.geometry import transform
from liptrace.core.text import claim_name, folded
from liptrace.core.track import Track, faces_by_frame
from liptrace.formats.labels.coco import coco_text
from liptrace.formats.labels.label import Label
from liptrace.formats.labels.point_lists import pts_name, pts_text
from liptrace.formats.labels.xml_labels import cvat_text, dlib_text
from liptrace.media.info import MediaInfo
from liptrace.media.overlay import JPEG_QUALITY
from liptrace.media.probe import probe
from liptrace.media.stills import read_rgb, rgb_frames

# The formats that hold all pictures in one file: its name in a folder, and its writer.
COLLECTIONS = {
    "dlib": ("labels.xml", dlib_text),
    "coco": ("labels.json", coco_text),
    "cvat": ("annotations.xml", cvat_text),
}
# Seeking one frame takes about as long as reading this many in turn.
SEEK_COST_FRAMES = 60
_BY_SUFFIX = {"pts": "pts", "xml": "dlib", "json": "coco"}
_MADE_FROM = re.compile(r"(.+)_\d{6,}\.(jpg|pts)", re.DOTALL)


def label_format(output: AnyPath, wanted: str | None) -> str | None:
    """The label format that is asked for by name, or else by the output's suffix; if any."""
    name = (wanted or Path(output).suffix).lower().lstrip(".")
    return name if name in COLLECTIONS else _BY_SUFFIX.get(name)


class LabelOutput:
    """Writes tracks as labels. They may hold corrections, so only `force` replaces any file.

    `output` is a folder, or the one file to write. With `copies_photos`, photos are written beside
    the labels, upright, as frames always are; otherwise the labels point to where they are.
    """

    def __init__(
        self,
        output: AnyPath,
        kind: str,
        inputs: Sequence[str],
        *,
        force: bool = False,
        copies_photos: bool = False,
    ) -> None:
        self._kind, self._force, self._copies_photos = kind, force, copies_photos
        self._inputs = Inputs(inputs)
        self._labels: list[Label] = []
        self._stems: dict[str, str] = {}
        self._taken: set[str] = set()
        target = Path(output)
        name = COLLECTIONS[kind][0] if kind in COLLECTIONS else ""
        is_file = not names_folder(output)
        if is_file and target.suffix.lower() != (suffix := Path(name).suffix or ".pts"):
            raise UsageError(f"{output}: {kind} labels need a folder, or a name ending in {suffix}")
        if is_file and not name and not (len(inputs) == 1 and probe(inputs[0]).is_photo):
            raise UsageError(f"{output}: a .pts file holds one photo; name a folder, with --format")
        self._folder = target.parent if is_file else target
        self._file = target if is_file else target / name if name else None
        self._output(self._file or self._folder / ".pts")
        # The labels and pictures that are there already, by the stem of what they were made from.
        self._existing: dict[str, list[Path]] = {}
        for path in self._folder.glob("*"):
            if made := _MADE_FROM.fullmatch(path.name):
                self._existing.setdefault(folded(made[1]), []).append(path)

    def check(self, path: str) -> None:
        """Refuses, before a file is tracked, if its labels or pictures are there already."""
        info = probe(path)
        if self._kind in COLLECTIONS and not os.fspath(info.path).isprintable():
            raise InputError(path, f"has a name that {self._kind} labels cannot hold")
        stem = self._stem(path, info)
        if info.is_photo:
            names = [f"{stem}.pts"] * (self._kind == "pts") + [f"{stem}.jpg"] * self._copies_photos
            targets = [self._folder / name for name in names]
        else:
            targets = self._existing.get(folded(stem), [])
        for target in targets:
            self._output(target)

    def add(
        self, path: str, tracks: Sequence[Track], only_frames: Collection[int] | None = None
    ) -> Path | None:
        """Gives the file or folder that these labels go to, or None where there are none."""
        info, faces = probe(path), _whole_faces(tracks, only_frames)
        if not faces:
            return None
        self.check(path)
        stem, is_original = self._stem(path, info), self._is_original(info)
        stems = {frame: stem if info.is_photo else f"{stem}_{frame:06d}" for frame in faces}
        pictures = {frame: self._folder / f"{name}.jpg" for frame, name in stems.items()}
        texts = {
            self._folder / pts_name(name, number): pts_text(points)
            for frame, name in stems.items()
            for number, points in enumerate(faces[frame] if self._kind == "pts" else ())
        }
        new_pictures = {} if is_original else pictures
        files = {target: self._output(target) for target in (*texts, *new_pictures.values())}
        for frame, rgb in _frames(info, tracks, new_pictures):
            _write_picture(files[pictures[frame]], rgb)
        for target, text in texts.items():
            files[target].write_text(text)
        for frame in faces if self._kind in COLLECTIONS else ():
            name = self._relative(info.path if is_original else pictures[frame])
            self._labels += [self._label(name, points, info) for points in faces[frame]]
        return next(iter(texts)) if len(texts) == 1 else self._file or self._folder

    def finish(self) -> None:
        if self._file and self._labels:
            self._output(self._file).write_text(COLLECTIONS[self._kind][1](self._labels))

    def _is_original(self, info: MediaInfo) -> bool:
        """Whether the labels point to the input itself, and not to a picture written here."""
        return info.is_photo and not self._copies_photos

    def _stem(self, path: str, info: MediaInfo) -> str:
        if self._kind == "pts" and self._file:
            return self._file.stem
        if path not in self._stems:
            self._stems[path] = claim_name(info.path.stem, self._taken)
        # A .pts file finds its picture by name alone, so it cannot be given another.
        if self._kind == "pts" and self._is_original(info) and self._stems[path] != info.path.stem:
            advice = "track its folder apart, or use a format that names its pictures"
            raise InputError(path, f"has the name of another input; {advice}")
        return self._stems[path]

    def _label(self, picture: str, points: Floats, info: MediaInfo) -> Label:
        video = info.require_video()
        if self._kind == "dlib" and self._is_original(info):
            # dlib ignores a photo's EXIF orientation.
            return Label(picture, transform(video.to_stored(), points), video.stored_size)
        return Label(picture, points, video.size)

    def _relative(self, picture: Path) -> str:
        return Path(
            os.path.relpath(picture.parent.resolve() / picture.name, self._folder.resolve())
        ).as_posix()

    def _output(self, target: Path) -> OutputFile:
        return OutputFile(target, None, inputs=self._inputs, force=self._force)


def _whole_faces(tracks: Sequence[Track], only: Collection[int] | None) -> dict[int, list[Floats]]:
    """The faces with all their points, in each frame that has any."""
    faces: dict[int, list[Floats]] = {}
    for frame, shown in sorted(faces_by_frame(tracks).items()):
        for track in shown if only is None or frame in only else ():
            if np.isfinite(points := track.landmarks[frame - track.first_frame]).all():
                faces.setdefault(frame, []).append(points)
    return faces


def _frames(
    info: MediaInfo, tracks: Sequence[Track], wanted: Collection[int]
) -> Iterator[tuple[int, Array]]:
    """The wanted frames of the tracks' video, each with its number."""
    if (last := max(wanted, default=-1)) > SEEK_COST_FRAMES * len(wanted):
        for frame, (track, *_) in faces_by_frame(tracks).items():
            if frame in wanted:
                yield frame, read_rgb(info, float(track.times[frame - track.first_frame]))
    else:
        numbered = zip(range(last + 1), rgb_frames(info), strict=False)
        yield from ((frame, rgb) for frame, (_, rgb) in numbered if frame in wanted)


def _write_picture(file: OutputFile, rgb: Array) -> None:
    from PIL import Image

    with file.writing() as scratch:
        Image.fromarray(rgb).save(scratch, quality=JPEG_QUALITY)
