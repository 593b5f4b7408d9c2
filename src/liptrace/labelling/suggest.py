"""Picks the frames that are most worth labelling next, and writes them with the current fit."""

import logging
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from liptrace.batch.pool import Pool
from liptrace.core.arrays import Floats
from liptrace.core.calls import Progress
from liptrace.core.errors import AnyPath, FileError
from liptrace.core.geometry import as_complex
from liptrace.core.track import Track
from liptrace.faces.shape.layers import aligned, as_reals, normalised
from liptrace.faces.shape.layout import PartLayout
from liptrace.faces.shape.views import spread_out
from liptrace.labelling.export import LabelOutput
from liptrace.pipeline.choose_model import ModelChoice
from liptrace.pipeline.recording import scan_file

logger = logging.getLogger(__name__)

# A fit with no confidence counts as this many times as far from those already chosen.
BAD_FIT_FACTOR = 4.0
# The main part's shape counts this much beside the whole face's, and another file this much.
MAIN_PART_WEIGHT, FILE_WEIGHT = 2.0, 0.5


class Suggestion(NamedTuple):
    """A frame that is worth labelling, counted from 0."""

    frame: int
    time_s: float
    confidence: float


def suggest_frames(
    paths: Sequence[str],
    output: AnyPath,
    choice: ModelChoice,
    count: int,
    pool: Pool,
    *,
    label_kind: str = "pts",
    force: bool = False,
    on_progress: Progress | None = None,
) -> Generator[list[Suggestion] | FileError | None, None, None]:
    """Yields each file's frames once they are written, its error, or None if it has no face.

    Labels that share one file are written after the last.
    """
    labels = LabelOutput(f"{output}/", label_kind, paths, force=force, copies_photos=True)
    failures: dict[str, FileError] = {}
    for path in paths:
        try:
            labels.check(path)
        except FileError as error:
            failures[path] = error
    usable, tracks = [path for path in paths if path not in failures], {}
    job, settings = f"{__name__}:{track_all.__name__}", {"choice": choice}
    with closing(pool.run(job, usable, settings, on_progress=on_progress)) as results:
        for path, (_, result) in zip(usable, results, strict=True):
            if failure := result.failure(path):
                failures[path] = failure
                continue
            tracks[path], damage = result.get()
            if damage:
                logger.warning("%s: %s", path, damage)
    chosen = choose_frames(tracks, choice.layout, count)
    for path in paths:
        frames = chosen.get(path, [])
        try:
            if frames:
                labels.add(path, tracks[path], {each.frame for each in frames})
        except FileError as error:
            failures[path] = error
        yield failures.get(path) or (frames if tracks[path] else None)
    labels.finish()


def track_all(
    path: str, choice: ModelChoice, on_progress: Progress
) -> tuple[list[Track], str | None]:
    """The part that runs in a worker: the tracks with their bad fits, and the file's damage."""
    choice = replace(choice, keeps_bad_fits=True)
    found = scan_file(
        path, choice=choice, with_sound=False, smoothing=False, on_progress=on_progress
    )
    return found.scan.tracks, found.damage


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
