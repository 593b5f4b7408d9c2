"""A CSV that says who speaks in each recording."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from liptrace.core.errors import AnyPath, InputError
from liptrace.core.text import folded
from liptrace.formats.csv_file import FILE_HEADINGS, column_headed, read_csv

_SPEAKER_HEADINGS = ("speaker", "speakerid", "talker", "subject", "participant", "person")


def speakers_of(
    files: Sequence[Path], root: Path, table: AnyPath | None, suffixes: Collection[str]
) -> dict[Path, str]:
    """Each file's speaker: from the table, which may lack some, or else its folder below `root`."""
    if table is None:
        folders = (file.parent.relative_to(root) for file in files)
        names = (folder.as_posix() if folder.parts else root.name for folder in folders)
        return dict(zip(files, names, strict=True))
    by_name = {file.absolute().as_posix(): file for file in files}
    return {by_name[n]: who for n, who in read_speakers(table, list(by_name), suffixes).items()}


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
    rows = iter(read_csv(path, "a CSV", _speaker_column))
    for headings in rows:
        speakers = _speaker_column(headings.cells)
        files = column_headed(headings.cells, FILE_HEADINGS)
        if speakers is not None and files is not None:
            named = ((row.line, row.cell(files), row.cell(speakers)) for row in rows)
            return ((n, file, " ".join(who.split())) for n, file, who in named if file and who)
    raise InputError(path, "needs a line of headings with the columns 'file' and 'speaker'")


def _speaker_column(cells: list[str]) -> int | None:
    has_files = column_headed(cells, FILE_HEADINGS) is not None
    return column_headed(cells, _SPEAKER_HEADINGS) if has_files else None


def _key(file: str, suffixes: Collection[str]) -> tuple[str, ...]:
    path = PurePosixPath(folded(file).replace("\\", "/"))
    return (path.with_suffix("") if path.suffix in suffixes else path).parts
