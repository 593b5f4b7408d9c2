"""Mouth cues in the four files of Rhubarb Lip Sync 1.14."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from liptrace.core.errors import UsageError
from liptrace.core.text import printable

CENTISECONDS_PER_S = 100
BASIC_EQUIVALENTS = {"G": "A", "H": "C", "X": "A"}
DAT_RATES_HZ = (24, 100)
PRESTON_BLAIR_NAMES = {
    "A": "MBP",
    "B": "etc",
    "C": "E",
    "D": "AI",
    "E": "O",
    "F": "U",
    "G": "FV",
    "H": "L",
    "X": "rest",
}


class Cue(NamedTuple):
    """A span of time in which one drawing of the mouth is shown.

    Attributes
    ----------
    start_s, end_s : float
        Seconds on the file's clock, in whole centiseconds.
    shape : str
        One of Rhubarb Lip Sync's shapes: A to H, or X for a mouth at rest.
    """

    start_s: float
    end_s: float
    shape: str


@dataclass(frozen=True)
class CueStyle:
    """The optional shapes that a character has, and how a DAT file counts and names."""

    extended_shapes: str = "GHX"
    dat_rate_hz: float = 24
    dat_preston_blair: bool = False

    def __post_init__(self) -> None:
        if set(self.extended_shapes.upper()) - set(BASIC_EQUIVALENTS):
            raise UsageError(f"the extended shapes are G, H and X, not {self.extended_shapes!r}")
        least, most = DAT_RATES_HZ
        if not least <= self.dat_rate_hz <= most:
            wanted = f"from {least} to {most}"
            raise UsageError(f"a DAT file's frame rate is {wanted}, not {self.dat_rate_hz:g}")

    def drawn(self, shape: str) -> str:
        """The shape itself if the character has it, or else its basic equivalent."""
        is_there = shape in self.extended_shapes.upper()
        return shape if is_there else BASIC_EQUIVALENTS.get(shape, shape)

    def restrict(self, cues: Sequence[Cue]) -> list[Cue]:
        """In the character's shapes, with neighbours that have become alike joined."""
        runs = [(shape, list(run)) for shape, run in groupby(cues, lambda c: self.drawn(c.shape))]
        return [Cue(run[0].start_s, run[-1].end_s, shape) for shape, run in runs]


def cue_text(file_format: str, cues: Sequence[Cue], sound_file: Path, style: CueStyle) -> str:
    """A whole "tsv", "dat", "json" or "xml" file, for one cue or more."""
    if file_format == "json":
        return _json(cues, sound_file.absolute())
    if file_format == "xml":
        return _xml(cues, sound_file.absolute())
    closing = Cue(cues[-1].end_s, cues[-1].end_s, style.drawn("X"))
    # A sound of no length has the closing row alone.
    cues = [cue for cue in cues if cue.end_s > cue.start_s]
    if file_format == "dat":
        return _dat(cues, closing, style)
    return "".join(f"{cue.start_s:.2f}\t{cue.shape}\n" for cue in (*cues, closing))


def _dat(cues: Sequence[Cue], closing: Cue, style: CueStyle) -> str:
    def frame_of(cue: Cue) -> int:
        centiseconds = round(cue.start_s * CENTISECONDS_PER_S)
        return 1 + math.floor(style.dat_rate_hz * centiseconds / CENTISECONDS_PER_S)

    shapes = {frame: next(run).shape for frame, run in groupby(cues, frame_of)}
    shapes[max(frame_of(closing), max(shapes, default=0) + 1)] = closing.shape
    names = PRESTON_BLAIR_NAMES if style.dat_preston_blair else {}
    rows = (f"{frame} {names.get(shape, shape)}\n" for frame, shape in shapes.items())
    return "MohoSwitch1\n" + "".join(rows)


def _json(cues: Sequence[Cue], sound_file: Path) -> str:
    """Laid out as Rhubarb does, for importers that read it line by line."""
    rows = ",\n".join(
        f'    {{ "start": {start_s:.2f}, "end": {end_s:.2f}, "value": "{shape}" }}'
        for start_s, end_s, shape in cues
    )
    return (
        '{\n  "metadata": {\n'
        f'    "soundFile": {json.dumps(str(sound_file))},\n'
        f'    "duration": {cues[-1].end_s:.2f}\n'
        f'  }},\n  "mouthCues": [\n{rows}\n  ]\n}}\n'
    )


def _xml(cues: Sequence[Cue], sound_file: Path) -> str:
    root = ElementTree.Element("rhubarbResult")
    metadata, mouth_cues = (ElementTree.SubElement(root, tag) for tag in ("metadata", "mouthCues"))
    ElementTree.SubElement(metadata, "soundFile").text = printable(str(sound_file))
    ElementTree.SubElement(metadata, "duration").text = f"{cues[-1].end_s:.2f}"
    for start_s, end_s, shape in cues:
        times = {"start": f"{start_s:.2f}", "end": f"{end_s:.2f}"}
        ElementTree.SubElement(mouth_cues, "mouthCue", times).text = shape
    ElementTree.indent(root)
    # As ASCII with character references, it is UTF-8 whatever the terminal's encoding.
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root).decode()}\n'
