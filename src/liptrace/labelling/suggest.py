"""Picks the frames that are most worth labelling next, and writes them with the current fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import AnyPath, FileError
from liptrace.core.geometry import as_complex
from liptrace.core.track import Track
from liptrace.faces.shape.layers import aligned, as_reals, normalised
from liptrace.faces.shape.layout import PartLayout
from liptrace.faces.shape.views import spread_out
from liptrace.labelling.export import LabelOutput
from liptrace.pipeline.choose_model import ModelChoice
from liptrace.pipeline.recording import Recording, scan_file

# A fit with no confidence counts as this many times as far from those already chosen.
BAD_FIT_FACTOR = 4.0
# The main part's shape counts this much beside the whole face's, and another file this much.
MAIN_PART_WEIGHT, FILE_WEIGHT = 2.0, 0.5


class Suggestion(NamedTuple):
    """A frame that is worth labelling, counted from 0."""

    frame: int
    time_s: float
    confidence: float


class Suggester:
    """Call `scan` on each file, `choose`, `write` on each file, and `finish`."""

    def __init__(
        self,
        paths: Sequence[str],
        output: AnyPath,
        choice: ModelChoice,
        *,
        label_kind: str = "pts",
        force: bool = False,
    ) -> None:
        self._labels = LabelOutput(f"{output}/", label_kind, paths, force=force, copies_photos=True)
        self._choice = choice
        self._scans: dict[str, Recording] = {}
        self._failures: dict[str, FileError] = {}
        self._chosen: dict[str, list[Suggestion]] = {}

    def scan(self, path: str) -> None:
        try:
            self._labels.check(path)
            choice = replace(self._choice, keeps_bad_fits=True)
            self._scans[path] = scan_file(path, choice=choice, with_sound=False, smoothing=False)
        except FileError as error:
            self._failures[path] = error

    def choose(self, count: int) -> None:
        tracks = {path: scanned.scan.tracks for path, scanned in self._scans.items()}
        self._chosen = choose_frames(tracks, self._choice.layout, count)

    def write(self, path: str) -> list[Suggestion] | None:
        """The file's chosen frames, or None if it has no face. Raises what its scan did."""
        if path in self._failures:
            raise self._failures[path]
        scanned, chosen = self._scans[path], self._chosen.get(path, [])
        scanned.warn_of_damage()
        self._labels.add(path, scanned.scan.tracks, {one.frame for one in chosen})
        return chosen if scanned.scan.tracks else None

    def finish(self) -> None:
        self._labels.finish()


def choose_frames(
    tracks: dict[str, list[Track]], layout: PartLayout, count: int
) -> dict[str, list[Suggestion]]:
    """A typical frame, and then each time the one least like those before it, or worst fitted."""
    faces = [
        (file, path, track, row)
        for file, (path, found) in enumerate(tracks.items())
        for track in found
        for row in np.flatnonzero(np.isfinite(track.landmarks).all(axis=(1, 2))).tolist()
    ]
    if not faces:
        return {}
    shapes = as_complex(np.array([track.landmarks[row] for *_, track, row in faces]))
    # Random corners in many dimensions are all about equally far apart.
    places = np.random.default_rng(0).choice([-1.0, 1.0], (len(tracks), 16)) / 4
    rows = np.hstack(
        [
            _standardised(as_reals(aligned(layout, shapes, shapes[0])[:, layout.points])),
            _standardised(as_reals(normalised(shapes[:, layout.main_part.points])))
            * MAIN_PART_WEIGHT,
            places[[file for file, *_ in faces]] * FILE_WEIGHT,
        ]
    )
    uncertainty = np.array([1 - track.confidence[row] for *_, track, row in faces])
    chosen: dict[tuple[str, int], Suggestion] = {}
    for index in spread_out(rows, 1 + (BAD_FIT_FACTOR - 1) * uncertainty):
        _, path, track, row = faces[index]
        frame, time_s = track.first_frame + row, float(track.times[row])
        confidence = round(float(track.confidence[row]), 3)
        chosen.setdefault((path, frame), Suggestion(frame, time_s, confidence))
        if len(chosen) == count:
            break
    by_file: dict[str, list[Suggestion]] = {}
    for (path, _), suggestion in sorted(chosen.items()):
        by_file.setdefault(path, []).append(suggestion)
    return by_file


def _standardised(rows: Floats) -> Floats:
    """Centred, and with a typical row at distance one."""
    centred = rows - np.median(rows, axis=0)
    return centred / (np.median(np.linalg.norm(centred, axis=1)) + 1e-3)
