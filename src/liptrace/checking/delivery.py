"""A whole delivery's results, and the files that they are saved as."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from importlib.util import find_spec

from liptrace.batch import DEFAULT_TIMEOUT_S
from liptrace.batch.pool import Pool
from liptrace.checking.batch import Batch
from liptrace.checking.limits import Limits, Tolerance
from liptrace.checking.reports import REPORT_WRITERS, summary_of
from liptrace.checking.result import FileCheck
from liptrace.checking.settings import CheckSettings
from liptrace.core.calls import Progress, entry_point
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, UsageError
from liptrace.core.files import OutputFile, check_suffix
from liptrace.core.open_files import open_file_behind

# By suffix: the module that OpenTimelineIO needs to write it.
TIMELINE_MODULES = {
    ".otio": "opentimelineio",
    ".xml": "otio_fcp_adapter",
    ".edl": "otio_cmx3600_adapter",
}


@dataclass(frozen=True, eq=False)
class Delivery:
    """What `check_sync` found.

    Attributes
    ----------
    files : tuple of FileCheck
        One for each video, in the order given.

    Examples
    --------
    >>> delivery = liptrace.check_sync(demo_clip, tolerance="ebu-r37")
    >>> delivery.summary()
    '1 file: 0 passed, 1 failed (EBU R37, 40 ms early to 60 ms late)'
    >>> delivery.save("report.html")
    """

    files: tuple[FileCheck, ...]
    limits: Limits | None = None
    inputs: Sequence[str] = ()

    @property
    def passed(self) -> bool | None:
        """True if every file passed, False if any failed, and None otherwise."""
        answers = Counter(file.passed for file in self.files)
        return False if answers[False] else None if answers[None] else True

    def summary(self) -> str:
        """Count the files by outcome, in one line."""
        return summary_of(self.files, self.limits)

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write one report on all the files.

        Parameters
        ----------
        path : str or path-like
            An ``.html`` page, a ``.csv`` table, or a JUnit ``.xml`` file.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Raises
        ------
        OutputError
            If the file is an input, is someone else's, or cannot be written.
        """
        file = report_output(path, self.inputs, force)
        with file.writing() as scratch:
            REPORT_WRITERS[file.suffix](self.files, self.limits, scratch)

    @entry_point
    def save_timeline(
        self, path: AnyPath, *, turns: bool = False, force: bool = False
    ) -> list[str]:
        """Write a timeline for an editing program, with the sound placed so that it is in sync.

        It needs the extra ``liptrace[timeline]``.

        Parameters
        ----------
        path : str or path-like
            An OpenTimelineIO ``.otio`` file, a Final Cut 7 ``.xml`` file, or an ``.edl``.
        turns : bool
            Mark each person's turns to speak, in place of the bad spans.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Returns
        -------
        list of str
            What the editor should know, such as what the format cannot hold.

        Raises
        ------
        OutputError
            If the file is an input, is someone else's, or cannot be written.
        """
        files = [file for file in self.files if not file.error]
        audio = {sound.name for file in files for sound in file.sounds if sound.recorder}
        output = timeline_output(path, self.inputs, force, len(files), len(audio))
        from liptrace.checking.timelines import write_timeline

        with output.writing() as scratch:
            return write_timeline(self.files, scratch, turns=turns)


def report_output(path: AnyPath, inputs: Sequence[str], force: bool) -> OutputFile:
    """Refuses at once a report that could not be written."""
    check_suffix(path, REPORT_WRITERS)
    return OutputFile(path, "delivery", inputs=inputs, force=force)


def timeline_output(
    path: AnyPath, inputs: Sequence[str], force: bool, videos: int, recorders: int
) -> OutputFile:
    """Refuses at once a timeline that could not be written."""
    suffix = check_suffix(path, TIMELINE_MODULES)
    if not find_spec(TIMELINE_MODULES[suffix]):
        raise UsageError("a timeline needs: pip install 'liptrace[timeline]'")
    if any(map(open_file_behind, inputs)):
        raise UsageError("a timeline points to its media, so they must be files with names")
    if suffix == ".edl" and videos * recorders > 1:
        raise UsageError(
            f"{path}: an EDL holds one picture and one sound at a time; "
            "line up several cameras or recorders in an .xml or .otio file"
        )
    return OutputFile(path, "timeline", inputs=inputs, force=force)


@entry_point
def check_sync(
    paths: AnyPath | Sequence[AnyPath],
    *,
    tolerance: Tolerance | None = None,
    audio: AnyPath | Sequence[AnyPath] = (),
    audio_track: int | None = None,
    all_tracks: bool = False,
    max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    workers: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    on_progress: Progress | None = None,
) -> Delivery:
    """Measure the sync of many videos in parallel, and judge each against a tolerance.

    A file that cannot be read, or that crashes or hangs its worker, does not stop the others.

    Parameters
    ----------
    paths : str, path-like, or a sequence of them
        Videos, folders of videos, or lists of videos.
    tolerance : float, tuple of float, or str, optional
        Milliseconds either way; an early and a late limit; or ``"ebu-r37"``, ``"atsc-is191"``,
        ``"itu-bt1359"`` or ``"itu-bt1359-detectable"``.
    audio : str, path-like, or a sequence of them, optional
        Separate recordings. Each is lined up with each video.
    audio_track : int, optional
        The audio track to use, counted from 0.
    all_tracks : bool
        Check every audio track.
    max_offset_s : float
        How far to search in each direction, in seconds.
    workers : int, optional
        The number of local processes; one a core by default.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    executor : concurrent.futures.Executor, optional
        An executor to run on, which is left running.
    timeout_s : float
        Give up a file after this many seconds without progress.
    on_progress : callable, optional
        Called with the files done and the files in all.

    Returns
    -------
    Delivery
        Each file's result. It can be saved as a report or as a timeline.

    Raises
    ------
    UsageError
        If the settings cannot be honoured.

    Examples
    --------
    >>> delivery = liptrace.check_sync([demo_clip], tolerance=(45, 300))
    >>> delivery.passed, [file.outcome for file in delivery.files]
    (True, ['PASS'])
    """
    if not (videos := _names(paths)):
        raise UsageError("name one or more videos, folders or lists")
    limits = None if tolerance is None else Limits.of(tolerance)
    settings = CheckSettings(
        limits, _names(audio or ()), audio_track, all_tracks, max_offset_s, with_thumbnails=True
    )
    batch = Batch(videos, settings, Pool(workers, scheduler, executor, timeout_s))
    return Delivery(tuple(batch.check(on_progress)), limits, batch.inputs)


def _names(paths: AnyPath | Sequence[AnyPath]) -> tuple[str, ...]:
    many = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not all(isinstance(path, str | os.PathLike) for path in many):
        raise UsageError("files are given by their names, as str or Path")
    return tuple(dict.fromkeys(os.fspath(path) for path in many))
