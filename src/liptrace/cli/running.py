"""Runs a job on each input: progress, printing, errors and the exit status."""

import json
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from liptrace.core.errors import DamageWarning, LiptraceError, UsageError
from liptrace.core.text import claim_name, printable

if TYPE_CHECKING:
    from liptrace.jobs.scan import Progress


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    OUT_OF_TOLERANCE = 3
    UNDETERMINED = 4


@dataclass(frozen=True)
class Outcome:
    """What one input gave, for programs and for people."""

    data: dict[str, Any]
    lines: Sequence[str]
    exit: Exit = Exit.DONE


def complain(message: object) -> None:
    print(f"liptrace: {printable(str(message))}", file=sys.stderr)


def run_each(
    paths: Sequence[str],
    job: Callable[[str, "Progress | None"], Outcome],
    as_json: bool,
    *last_steps: Callable[[], None],
) -> None:
    """A failed input costs only itself. The exit status is the gravest of all.

    `last_steps` write what was gathered from all inputs.
    """
    exits = []
    for path in paths:
        outcome = _run_one(path, job)
        exits.append(outcome.exit)
        if as_json:
            print(json.dumps(outcome.data, allow_nan=False), flush=True)
        elif outcome.lines:
            first, *rest = map(printable, outcome.lines)
            print(
                f"{printable(path)}: {first}", *(f"  {line}" for line in rest), sep="\n", flush=True
            )
    for step in last_steps:
        step()
    raise typer.Exit(min(filter(None, exits), default=Exit.DONE))


def _run_one(path: str, job: Callable[[str, "Progress | None"], Outcome]) -> Outcome:
    try:
        with _progress_bar(path) as on_progress, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DamageWarning)
            outcome = job(path, on_progress)
    except UsageError:
        raise
    except LiptraceError as error:
        complain(error)
        data = {"path": path, "status": "error", "reason": str(error), "offset_ms": None}
        return Outcome(data, [], Exit.FAILED)
    for warning in caught:
        if warning.category is DamageWarning:
            complain(warning.message)
            outcome.data.setdefault("notes", []).append(str(warning.message))
    return outcome


@contextmanager
def _progress_bar(path: str) -> Iterator["Progress | None"]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(printable(Path(path).name), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def outputs_for(
    paths: Sequence[str], output: str, suffixes: Collection[str], wanted: str | None, default: str
) -> dict[str, Path]:
    """One file for one input; or, in a folder, a file for each, with no two the same."""
    from liptrace.core.files import check_output, check_suffix

    target = Path(output)
    if target.suffix and not target.is_dir() and not output.endswith(("/", "\\")):
        if len(paths) > 1 or wanted:
            raise UsageError(f"{output}: several inputs, or --format, need a folder as the output")
        return {paths[0]: target}
    suffix = check_suffix(f"output.{(wanted or default).lstrip('.')}", suffixes)
    outputs: dict[str, Path] = {}
    taken: set[str] = set()
    for path in paths:
        outputs[path] = target / f"{claim_name(Path(path).stem, taken)}{suffix}"
    # One input's result must not take the place of another input.
    sources = {Path(path).resolve(): path for path in paths}
    for file in outputs.values():
        check_output(file, inputs=[sources.get(file.resolve())])
    return outputs
