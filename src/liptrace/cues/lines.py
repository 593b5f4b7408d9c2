"""Many lines of dialogue at once: their recordings, their scripts and their outputs."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from liptrace.core.errors import InputError, UsageError
from liptrace.core.files import Inputs, names_folder
from liptrace.core.text import claim_name
from liptrace.cues.files import FORMATS, CueFile, choose_format
from liptrace.formats.folders import SOUND_SUFFIXES, VIDEO_SUFFIXES, files_under


class Line(NamedTuple):
    script: str | None
    output: str | None


def find_recordings(paths: Sequence[str]) -> dict[str, Path]:
    """Each recording, with its place in a folder of outputs.

    A folder gives its sound files or, if it has none, its videos.
    """
    found: dict[str, Path] = {}
    for path in paths:
        if not Path(path).is_dir():
            found.setdefault(path, Path(Path(path).name))
        elif inside := files_under(Path(path), SOUND_SUFFIXES) or files_under(
            Path(path), VIDEO_SUFFIXES
        ):
            found |= {str(file): file.relative_to(path) for file in inside}
        else:
            raise InputError(path, "holds no sound files or videos")
    return found


def script_beside(recording: str) -> str | None:
    """NAME.txt, if there is one and it is not an earlier run's cues."""
    path = Path(recording)
    scripts = (path.parent / f"{path.stem}{suffix}" for suffix in (".txt", ".TXT"))
    return next((str(s) for s in scripts if os.path.isfile(s) and not _holds_cues(s)), None)  # noqa: PTH113


def _holds_cues(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(re.fullmatch(rb"0\.00\t[A-HX]\r?\n", file.readline(20)))
    return False


def plan_lines(
    paths: Sequence[str],
    output: str | None,
    export_format: str | None,
    *,
    script: str | None,
    finds_scripts: bool,
    model: str | None,
    force: bool,
) -> dict[str, Line]:
    """The line of each recording. An output that may not be written is refused before any work."""
    recordings = find_recordings(paths)
    is_many = list(recordings) != [paths[0]]
    if is_many and script is not None:
        raise UsageError("-d is for one recording; with several, put NAME.txt beside each")
    scripts = {
        path: script or (script_beside(path) if finds_scripts else None) for path in recordings
    }
    outputs = dict.fromkeys(recordings, output)
    is_folder = output is not None and (os.path.isdir(output) or output.endswith(("/", "\\")))  # noqa: PTH112
    if output is not None and (is_many or is_folder):
        if not names_folder(output):
            raise UsageError(f"{output}: several recordings need a folder as the output")
        suffix, taken = FORMATS[choose_format(export_format)].suffixes[0], set[str]()
        for path, place in recordings.items():
            name = claim_name(str(place.parent / place.stem), taken)
            outputs[path] = str(Path(output, name + suffix))
    # One line's output must not take the place of another line's input.
    inputs = Inputs([*recordings, *scripts.values(), model])
    for target in filter(None, outputs.values()):
        CueFile(target, export_format, inputs, force, has_script=True)
    return {path: Line(scripts[path], outputs[path]) for path in recordings}
