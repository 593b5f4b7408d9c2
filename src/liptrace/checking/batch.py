"""The files of a run, and their way through the worker pool."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liptrace.batch.messages import JobResult
from liptrace.batch.pool import Pool
from liptrace.checking.result import FileCheck
from liptrace.checking.settings import CheckSettings
from liptrace.core.calls import Progress
from liptrace.core.errors import InputError, UsageError
from liptrace.core.open_files import open_file_behind
from liptrace.formats.file_list import with_lists_read
from liptrace.formats.folders import VIDEO_SUFFIXES, media_files
from liptrace.media.probe import probe

if TYPE_CHECKING:
    from liptrace.sync.speakers import Speakers


class Batch:
    """Videos, with folders and lists opened. One that cannot be opened costs only itself."""

    def __init__(self, paths: Sequence[str], settings: CheckSettings, pool: Pool) -> None:
        self.settings, self._pool = settings, pool
        self._errors: dict[str, InputError] = {}
        found: list[str] = []
        for path in paths:
            try:
                found += _videos_in(path)
            except InputError as error:
                found.append(path)
                self._errors[path] = error
        self.paths = list(dict.fromkeys(found))
        self.inputs = [*paths, *self.paths, *settings.audio]
        is_in_process = len(self.paths) == 1 and not (pool.scheduler or pool.executor)
        if not is_in_process and (name := next(filter(open_file_behind, self.inputs), None)):
            raise UsageError(f"{name}: workers cannot share an open file; give only one video")

    def check(self, on_progress: Progress | None) -> Generator[FileCheck, None, None]:
        """Each file's result, in order."""
        tasks = {path: path for path in self.paths}
        with closing(self._run("check_file", tasks, {}, on_progress)) as results:
            for path, result in results:
                yield _failed(path, result) or result.get()

    def find_turns(
        self, outputs: Mapping[str, Path], force: bool, on_progress: Progress | None
    ) -> Generator[tuple[FileCheck, "Speakers | None"], None, None]:
        """Who speaks in each file, in order. The workers write the outputs."""
        tasks = {path: (path, outputs.get(path)) for path in self.paths}
        with closing(self._run("find_turns", tasks, {"force": force}, on_progress)) as results:
            for path, result in results:
                yield (failed, None) if (failed := _failed(path, result)) else result.get()

    def _run(
        self, job: str, tasks: dict[str, Any], more: dict[str, Any], on_progress: Progress | None
    ) -> Generator[tuple[str, JobResult], None, None]:
        errors = dict(self._errors)
        try:
            for audio in self.settings.audio:
                probe(audio).require_audio(None)
        except InputError as error:
            errors = dict.fromkeys(self.paths, error)
        run = self._pool.run(
            f"liptrace.checking.worker:{job}",
            [task for path, task in tasks.items() if path not in errors],
            {"settings": self.settings, **more},
            on_progress=on_progress,
        )
        with closing(run):
            for path in self.paths:
                yield path, JobResult(error=errors[path]) if path in errors else next(run)[1]


def _videos_in(path: str) -> list[str]:
    if open_file_behind(path):
        return [path]
    return media_files(with_lists_read([path]), VIDEO_SUFFIXES, "videos")


def _failed(path: str, result: JobResult) -> FileCheck | None:
    return FileCheck(path, error=str(error)) if (error := result.failure(path)) else None
