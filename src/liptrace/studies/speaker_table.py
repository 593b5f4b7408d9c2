"""A CSV that says who speaks in each recording."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from liptrace.core.errors import AnyPath, InputError
from liptrace.core.text import folded
from liptrace.formats.headings import DELIMITERS, FILE_HEADINGS, columns_headed
from liptrace.formats.text_file import read_text

_SPEAKER_HEADINGS = ("speaker", "speakerid", "talker", "subject", "participant", "person")


def read_speakers(
    path: AnyPath, recordings: Sequence[str], suffixes: Collection[str]
) -> dict[str, str]:
    """The speaker of each of `recordings`, absolute paths, that the table has.

    A row names a file by any ending of its path, with or without one of `suffixes`. The longest
    match counts. Speakers whose names differ only in case are one person.
    """
    listed: dict[tuple[str, ...], str] = {}
    spellings: dict[str, str] = {}
    for number, file, speaker in _rows(path):
        speaker = spellings.setdefault(folded(speaker), speaker)
        if listed.setdefault(_key(file, suffixes), speaker) != speaker:
            raise InputError(path, f"line {number} gives {file} a second speaker")
    speakers = {}
    for recording in recordings:
        key = _key(recording, suffixes)
        endings = (key[start:] for start in range(len(key)))
        if ending := next((each for each in endings if each in listed), None):
            speakers[recording] = listed[ending]
    if not speakers:
        raise InputError(path, "names none of the recordings")
    return speakers


def _rows(path: AnyPath) -> Iterator[tuple[int, str, str]]:
    """The line number, file and speaker of each row below the headings that has both."""
    text = read_text(path, "a CSV")
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            if columns := next(filter(None, map(_columns, reader)), None):
                for cells in reader:
                    file, speaker = ("".join(cells[at : at + 1]).strip() for at in columns)
                    if "\n" in file + speaker:
                        raise csv.Error("a name spans lines; is a quotation mark not closed?")
                    if file and speaker:
                        yield reader.line_num, file, " ".join(speaker.split())
                return
        except csv.Error as error:
            raise InputError(path, f"line {reader.line_num} cannot be read: {error}") from error
    raise InputError(path, "needs a line of headings with the columns 'file' and 'speaker'")


def _columns(cells: list[str]) -> tuple[int, int] | None:
    files, speakers = columns_headed(cells, FILE_HEADINGS), columns_headed(cells, _SPEAKER_HEADINGS)
    return (files[0], speakers[0]) if files and speakers else None


def _key(file: str, suffixes: Collection[str]) -> tuple[str, ...]:
    path = PurePosixPath(folded(file).replace("\\", "/"))
    return (path.with_suffix("") if path.suffix in suffixes else path).parts
