"""The least confident fits of many files, on one page."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import AnyPath
from liptrace.core.files import OutputFile, check_suffix
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex
from liptrace.core.track import Track
from liptrace.media.probe import probe
from liptrace.media.stills import read_rgb
from liptrace.pipeline.choose_model import ModelChoice

MOST_TILES = 60
# A track gives its worst frame of each such stretch, since neighbouring frames are near copies.
STRETCH_S = 1.0


class _Shown(NamedTuple):
    confidence: float
    path: str
    time_s: float
    points: Floats


class ContactSheet:
    def __init__(
        self,
        output: AnyPath,
        choice: ModelChoice,
        inputs: Iterable[AnyPath | None],
        *,
        force: bool = False,
    ) -> None:
        check_suffix(output, (".html",))
        self._file = OutputFile(output, "contact_sheet", inputs=inputs, force=force)
        self._choice = choice
        self._worst: list[_Shown] = []
        self._without_face: list[str] = []

    def add(self, path: str, tracks: Sequence[Track]) -> None:
        if not tracks:
            self._without_face.append(path)
        for track in tracks:
            rows = np.flatnonzero(np.isfinite(track.landmarks).any(axis=(1, 2)))
            rows = rows[np.argsort(track.confidence[rows], kind="stable")]
            for row in rows[np.unique(track.times[rows] // STRETCH_S, return_index=True)[1]]:
                confidence, time_s = float(track.confidence[row]), float(track.times[row])
                self._worst.append(_Shown(confidence, path, time_s, track.landmarks[row].copy()))
        self._worst = sorted(self._worst, key=lambda shown: shown.confidence)[:MOST_TILES]

    def finish(self) -> None:
        from liptrace.labelling.sheets import Tile, draw_fit, render_sheet

        tiles = []
        for confidence, path, time_s, points in self._worst:
            info = probe(path)
            frame = Frame.from_grey(cv2.cvtColor(read_rgb(info, time_s), cv2.COLOR_RGB2GRAY))
            when = "" if info.is_photo else f" at {time_s:.2f} s"
            picture = draw_fit(frame, self._choice.layout, as_complex(points))
            tiles.append(Tile(picture, f"{path}{when}", f"confidence {confidence:.2f}"))
        self._file.write_text(render_sheet(tiles, without_face=self._without_face))
