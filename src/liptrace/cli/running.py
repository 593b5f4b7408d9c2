"""Runs a job on each input: progress, printing, errors and the exit status."""

import json
import logging
import os
import sys
import warnings
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, Self, TextIO

import typer

from liptrace.core.calls import Progress
from liptrace.core.errors import DamageWarning, LiptraceError, UsageError
from liptrace.core.text import claim_name, printable

logger = logging.getLogger(__name__)


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    OUT_OF_TOLERANCE = 3
    UNDETERMINED = 4


@dataclass(frozen=True)
class Printout:
    """What one input gave, for programs and for people."""

    data: dict[str, Any]
    lines: Sequence[str]
    exit: Exit = Exit.DONE


def complain(message: object) -> None:
    try:
        print(f"liptrace: {printable(str(message))}", file=sys.stderr, flush=True)
    except OSError:
        # The work goes on, and the exit status still tells.
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Drops all that a failed stream holds or is given, so that it cannot fail again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def run_each(
    paths: Sequence[str],
    job: Callable[[str, Progress | None], Printout],
    as_json: bool,
    *last_steps: Callable[[], None],
    quiet: bool = False,
) -> None:
    """A failed input costs only itself. The exit status is the gravest of all.

    `last_steps` write what was gathered from all inputs. `quiet` hides the progress bar.
    """
    exits = []
    for path in paths:
        printout = _run_one(path, job, quiet)
        exits.append(printout.exit)
        _show(path, printout, as_json)
    _finish(exits, last_steps)


def run_together(
    paths: Sequence[str],
    work: Callable[[Progress | None], Generator[Printout, None, None]],
    as_json: bool,
    *last_steps: Callable[[], None],
) -> None:
    """Like `run_each`, for work that takes all the inputs at once and yields results in order."""
    exits = []
    name = Path(paths[0]).name if len(paths) == 1 else f"{len(paths)} files"
    with _ProgressBar(name) as bar, closing(work(bar.on_progress)) as printouts:
        for path, printout in zip(paths, printouts, strict=True):
            exits.append(printout.exit)
            with bar.hidden():
                if printout.exit is Exit.FAILED:
                    complain(printout.data["reason"])
                _show(path, printout, as_json)
    _finish(exits, last_steps)


def _show(path: str, printout: Printout, as_json: bool) -> None:
    if as_json:
        print(json.dumps(printout.data, allow_nan=False), flush=True)
    elif printout.lines:
        first, *rest = map(printable, printout.lines)
        print(f"{printable(path)}: {first}", *(f"  {line}" for line in rest), sep="\n", flush=True)


def _finish(exits: list[Exit], last_steps: Sequence[Callable[[], None]]) -> None:
    for step in last_steps:
        step()
    raise typer.Exit(min(filter(None, exits), default=Exit.DONE))


def _run_one(path: str, job: Callable[[str, Progress | None], Printout], quiet: bool) -> Printout:
    try:
        with (
            _ProgressBar(Path(path).name, quiet) as bar,
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", DamageWarning)
            printout = job(path, bar.on_progress)
    except UsageError:
        raise
    except LiptraceError as error:
        complain(error)
        data = {"path": path, "status": "error", "reason": str(error), "offset_ms": None}
        return Printout(data, [], Exit.FAILED)
    for warning in caught:
        if warning.category is DamageWarning:
            complain(warning.message)
            printout.data.setdefault("notes", []).append(str(warning.message))
        else:
            logger.warning("%s: %s: %s", path, warning.category.__name__, warning.message)
    return printout


class _ProgressBar:
    """Shown only on a terminal; elsewhere `on_progress` is None."""

    def __init__(self, name: str, quiet: bool = False) -> None:
        self._bar = None
        self.on_progress: Progress | None = None
        if quiet or not sys.stderr.isatty():
            return
        from rich import progress
        from rich.console import Console

        self._bar = bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
        )
        task = bar.add_task(printable(name), total=None)
        self.on_progress = lambda done, total: bar.update(task, completed=done, total=total)

    def __enter__(self) -> Self:
        if self._bar is not None:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """While the bar shows, it would take standard output for itself."""
        self.__exit__()
        yield
        self.__enter__()


def outputs_for(
    paths: Sequence[str], output: str, suffixes: Collection[str], wanted: str | None, default: str
) -> dict[str, Path]:
    """One file for one input; or, in a folder, a file for each, with no two the same."""
    from liptrace.core.files import Inputs, check_suffix, names_folder

    target = Path(output)
    if not names_folder(output):
        if len(paths) > 1 or wanted:
            raise UsageError(f"{output}: several inputs, or --format, need a folder as the output")
        return {paths[0]: target}
    suffix = check_suffix(f"output.{(wanted or default).lstrip('.')}", suffixes)
    outputs: dict[str, Path] = {}
    taken: set[str] = set()
    for path in paths:
        outputs[path] = target / f"{claim_name(Path(path).stem, taken)}{suffix}"
    # One input's result must not take the place of another input.
    inputs = Inputs(paths)
    for file in outputs.values():
        inputs.protect(file)
    return outputs
