"""Who speaks when, as AVA-ActiveSpeaker predictions and as RTTM."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.text import printable
from liptrace.core.track import Track
from liptrace.formats.table import write_csv


def write_ava_csv(
    path: Path, name: str, size: tuple[int, int], faces: Iterable[tuple[Track, Floats]]
) -> None:
    """`faces` are tracks with each frame's probability of speaking.

    AVA's evaluator wants every row labelled as speaking: the score carries the decision.
    """
    name = printable(name)

    def rows() -> Iterator[list[object]]:
        for track, probability in faces:
            boxes = ((track.boxes + 0.5) / np.tile(size, 2)).clip(0, 1).round(4).tolist()
            scores = probability.round(4).tolist()
            for time_s, box, score in zip(
                track.times.round(3).tolist(), boxes, scores, strict=True
            ):
                yield [name, time_s, *box, "SPEAKING_AUDIBLE", f"{name}:{track.id}", score]

    write_csv(path, None, rows(), exact=True)


def write_rttm(path: Path, name: str, turns: Iterable[tuple[float, float, int]]) -> None:
    """`turns` are (start_s, end_s, person). Fields are split at spaces, so names hold none."""
    name = printable(re.sub(r"\s", "_", name))
    lines = [
        f"SPEAKER {name} 1 {start_s:.3f} {end_s - start_s:.3f} <NA> <NA> person_{who} <NA> <NA>\n"
        for start_s, end_s, who in sorted(turns)
    ]
    path.write_text("".join(lines), encoding="utf-8")
