"""The formats that an estimate is saved in."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.errors import AnyPath, OutputError, UsageError
from liptrace.core.files import Inputs, OutputFile, Writer, check_suffix
from liptrace.cues.rhubarb import cue_text
from liptrace.formats.textgrid import TextGrid, Tier, textgrid_text

if TYPE_CHECKING:
    from liptrace.cues.result import LipEstimate

PREVIEW = "preview"
STEPS_PER_UNIT = 10_000
# Long recordings are written this many frames at a time.
BLOCK_FRAMES = 6000
# Gives a file's text in pieces.
Printer: TypeAlias = "Callable[[LipEstimate], Iterable[str]]"


class Format(NamedTuple):
    """A file of a format with a `kind` is marked as liptrace's own, if it has one of the suffixes.

    A format has either `text`, and can then be printed, or `write`.
    """

    suffixes: tuple[str, ...]
    kind: str | None = None
    text: "Printer | None" = None
    write: "Writer[LipEstimate] | None" = None


def _cues_as(name: str) -> Printer:
    return lambda lips: [cue_text(name, lips.cues, lips.path, lips.style)]


def _blocks(values: Floats) -> list[Floats]:
    return np.split(values, range(BLOCK_FRAMES, len(values), BLOCK_FRAMES))


def _morph_targets(
    lips: "LipEstimate", weights_at: Callable[[Floats], Mapping[str, Floats]]
) -> Iterator[str]:
    """One JSON object, with a curve on each line."""

    def in_steps(values: Floats, dtype: type) -> Array:
        return np.rint(values.astype(float) * STEPS_PER_UNIT).astype(dtype)

    def listed(opening: str, blocks: Iterable[Array]) -> Iterator[str]:
        for index, block in enumerate(blocks):
            numbers = json.dumps((block / STEPS_PER_UNIT).tolist())[1:-1]
            yield f", {numbers}" if index else f"{opening}[{numbers}"
        yield "]"

    # Every weight must be held until the last line is written, so they are held in 16 bits.
    weights = [
        {name: in_steps(values, np.int16) for name, values in weights_at(block).items()}
        for block in _blocks(lips.times)
    ]
    metadata = {"soundFile": str(lips.path.absolute()), "frameRate": lips.rate_hz}
    times = (in_steps(block, np.int64) for block in _blocks(lips.times))
    yield from listed(f'{{\n  "metadata": {json.dumps(metadata)},\n  "times": ', times)
    yield ',\n  "blendShapes": {'
    for index, name in enumerate(weights[0]):
        opening = f'{"," if index else ""}\n    "{name}": '
        yield from listed(opening, (block[name] for block in weights))
    yield "\n  }\n}\n"


def _write_csv(lips: "LipEstimate", path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for index, times in enumerate(_blocks(lips.times)):
            columns = lips.to_features(times).by_heading()
            header = "" if index else ",".join(columns)
            rows = np.column_stack(list(columns.values()))
            np.savetxt(file, rows, "%.8g", ",", header=header, comments="")


def _textgrid(lips: "LipEstimate") -> list[str]:
    end_s, tiers = lips.duration_s, (("words", lips.words), ("phones", lips.phones))
    return [textgrid_text(TextGrid(0, end_s, [Tier.filled(*tier, end_s) for tier in tiers]))]


def _write_preview(lips: "LipEstimate", path: Path) -> None:
    from liptrace.cues.preview import PREVIEW_RATE_HZ, PREVIEW_SIZE, preview_frames
    from liptrace.media.animation import write_animation

    origin = lips.origin
    frames = (
        frame
        for times in _blocks(lips.frame_times(PREVIEW_RATE_HZ))
        for frame in preview_frames(times, lips.curves_at(times), lips.cues)
    )
    write_animation(path, frames, PREVIEW_SIZE, PREVIEW_RATE_HZ, origin.info, origin.audio_track)


# A suffix stands for the first format that has it. Rhubarb's own manual writes TSV to `.txt`.
FORMATS = {
    "tsv": Format((".tsv", ".txt"), text=_cues_as("tsv")),
    "xml": Format((".xml",), "cues", _cues_as("xml")),
    "json": Format((".json",), "cues", _cues_as("json")),
    "dat": Format((".dat",), text=_cues_as("dat")),
    "csv": Format((".csv",), write=_write_csv),
    "arkit": Format((".json",), "blend_shapes", lambda x: _morph_targets(x, x.blend_shapes)),
    "oculus": Format((".json",), "visemes", lambda x: _morph_targets(x, x.visemes)),
    "textgrid": Format((".TextGrid",), text=_textgrid),
    PREVIEW: Format((".mp4", ".mov", ".mkv"), "mouths", write=_write_preview),
}
_BY_SUFFIX = {s.lower(): name for name, one in reversed(FORMATS.items()) for s in one.suffixes}
_BY_SUFFIX |= {".arkit": "arkit", ".oculus": "oculus"}


def choose_format(export_format: str | None, output: AnyPath | None = None) -> str:
    """The name in `FORMATS`: as it is given, or else by the output's suffix, or else "tsv"."""
    if export_format is None:
        has_suffix = output is not None and Path(output).suffix
        return _BY_SUFFIX[check_suffix(output, _BY_SUFFIX)] if output and has_suffix else "tsv"
    if (name := export_format.lower().lstrip(".")) not in FORMATS:
        raise UsageError(f"the formats are {', '.join(FORMATS)}; not {export_format!r}")
    return name


def printer(export_format: str | None) -> Printer:
    """The function that gives a format's text, for standard output."""
    name = choose_format(export_format)
    if (text := FORMATS[name].text) is None:
        raise UsageError(f"the {name} format needs a file to write (-o)")
    return text


class CueFile:
    """An output and its format. Make it before the work starts, since it refuses at once."""

    def __init__(
        self,
        path: AnyPath,
        export_format: str | None,
        inputs: Inputs | Iterable[AnyPath | None],
        force: bool,
        *,
        has_script: bool,
    ) -> None:
        name = choose_format(export_format, path)
        self._format = FORMATS[name]
        if name == PREVIEW:
            check_suffix(path, self._format.suffixes)
        if name == "textgrid" and not has_script:
            raise OutputError(path, "would be empty: a TextGrid needs the script (-d)")
        # A mark is made for the suffix, and would spoil a file of another format.
        has_own_suffix = Path(path).suffix.lower() in self._format.suffixes
        kind = self._format.kind if has_own_suffix else None
        self._file = OutputFile(path, kind, inputs=inputs, force=force)

    def write(self, lips: "LipEstimate") -> None:
        with self._file.writing() as scratch:
            if self._format.text:
                with scratch.open("w", encoding="utf-8") as file:
                    file.writelines(self._format.text(lips))
            elif self._format.write:
                self._format.write(lips, scratch)
