"""`liptrace-rhubarb`: Rhubarb Lip Sync's command line, for the plug-ins that run that program."""

import argparse
import json
import logging
import os
import sys
import time
import warnings
import wave
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import liptrace
from liptrace.cli.stopping import stopping_on_signals
from liptrace.core.errors import LiptraceError, UsageError
from liptrace.core.text import printable

if TYPE_CHECKING:
    from liptrace.core.files import OutputFile
    from liptrace.cues.rhubarb import Cue

RHUBARB_VERSION = "1.14.0"
LEVELS = ("trace", "debug", "info", "warn", "error", "fatal")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _level(name: str) -> str:
    return name.lower().replace("warning", "warn")


def _optional_shapes(letters: str) -> str:
    """Rhubarb lets the list name the basic shapes too."""
    return "".join(letter for letter in letters.upper() if letter not in "ABCDEF")


def _parser() -> _Parser:
    parser = _Parser(prog="liptrace-rhubarb", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("input", nargs="?", help="Any file that has sound.")
    formats = ("tsv", "xml", "json", "dat")
    add("-f", "--exportFormat", type=str.lower, choices=formats, default="tsv")
    add("-o", "--output", help="Write here, not to the screen. An existing file is replaced.")
    add("-d", "--dialogFile", help="What is said, in English.")
    add("-r", "--recognizer", help="Ignored: one model serves every language.")
    add(
        "--extendedShapes",
        nargs="?",
        const="",
        default="GHX",
        type=_optional_shapes,
        help="The optional shapes to use.",
    )
    add("--datFrameRate", type=float, default=24, help="The frame rate of a dat file.")
    add("--datUsePrestonBlair", action="store_true", help="Use Preston Blair's names in it.")
    add(
        "-q",
        "--quiet",
        action="store_true",
        help="Print no JSON, only what --consoleLevel asks for.",
    )
    add("--machineReadable", action="store_true", help="Make each line of standard error JSON.")
    add("--consoleLevel", type=_level, choices=LEVELS, default="error")
    add("--logFile", help="Write the log here. An existing file is replaced.")
    add("--logLevel", type=_level, choices=LEVELS, default="debug")
    add("--threads", type=int, help="Ignored: the model runs on one thread.")
    add("--version", action="store_true", help="Show the version.")
    return parser


class Reporter(logging.Handler):
    """Sends events to standard error and to the log, in Rhubarb's forms."""

    def __init__(self, settings: argparse.Namespace) -> None:
        super().__init__(logging.WARNING)
        self.settings = settings
        self.log_file: OutputFile | None = None
        self._log: list[str] = []
        self._percent = -1

    def emit(self, record: logging.LogRecord) -> None:
        self.event("log", "warn", record.getMessage())

    def event(self, kind: str, level: str, message: str, **more: object) -> None:
        settings, rank = self.settings, LEVELS.index(level)
        if rank >= LEVELS.index(settings.logLevel):
            now = time.strftime("%Y-%m-%d %H:%M:%S")
            self._log.append(f"[{now}] [{level.title()}] {printable(message)}\n")
        is_asked = rank >= LEVELS.index(settings.consoleLevel)
        if settings.machineReadable and not settings.quiet and (is_asked or kind != "log"):
            log = {"level": level.title(), "message": message}
            print(json.dumps({"type": kind, **more, "log": log}), file=sys.stderr, flush=True)
        elif is_asked:
            print(f"[{level.title()}] {printable(message)}", file=sys.stderr)

    def progress(self, done_s: float, total_s: float | None) -> None:
        """In steps of 5%: some callers read standard error slowly."""
        percent = int(min(max(done_s / total_s, 0), 1) * 20) * 5 if total_s else 0
        if percent > self._percent:
            self._percent = percent
            self.event("progress", "trace", f"Progress: {percent}%", value=percent / 100)

    def write_log(self) -> None:
        if self.log_file:
            self.log_file.write_text("".join(self._log))


def _is_empty_wav(path: Path) -> bool:
    """The header of an unfinished recording counts no samples either, but they follow it."""
    with suppress(OSError, EOFError, RuntimeError, wave.Error), path.open("rb") as file:
        return not wave.Wave_read(file).getnframes() and not file.read(1)
    return False


def _find_cues(settings: argparse.Namespace, reporter: Reporter) -> "Sequence[Cue]":
    from liptrace.cues.job import estimate_lips
    from liptrace.cues.rhubarb import Cue

    path, script = Path(settings.input), settings.dialogFile or None
    # Rhubarb animates a placeholder that has no samples.
    if path.is_file() and _is_empty_wav(path):
        return [Cue(0, 0, "X")]
    with warnings.catch_warnings(record=True) as caught:
        lips = estimate_lips(settings.input, script=script, on_progress=reporter.progress)
    for note in (*(str(warning.message) for warning in caught), *lips.notes):
        reporter.event("log", "warn", note)
    return lips.cues


def _animate(settings: argparse.Namespace, reporter: Reporter) -> None:
    from liptrace.core.files import OutputFile
    from liptrace.cues.rhubarb import CueStyle, cue_text

    inputs = settings.input, settings.dialogFile
    if settings.logFile:
        kept = (*inputs, settings.output)
        reporter.log_file = OutputFile(settings.logFile, None, inputs=kept, force=True)
    output = settings.output and OutputFile(settings.output, None, inputs=inputs, force=True)
    # As in Rhubarb, the frame rate is checked only where it is used.
    is_dat = settings.exportFormat == "dat"
    dat_style = (settings.datFrameRate, settings.datUsePrestonBlair) if is_dat else ()
    style = CueStyle(settings.extendedShapes, *dat_style)
    cues = style.restrict(_find_cues(settings, reporter))
    reporter.progress(1, 1)
    text = cue_text(settings.exportFormat, cues, Path(settings.input), style)
    if output:
        output.write_text(text)
    else:
        # Callers read the result as soon as they are told of success.
        print(text, end="", flush=True)


def run(arguments: Sequence[str]) -> int:
    """Runs the program, and gives its exit status."""
    parser = _parser()
    # Even a command line that cannot be parsed is answered in the form that its caller reads.
    reporter = Reporter(parser.parse_args([a for a in arguments if a == "--machineReadable"][:1]))
    logging.getLogger().addHandler(reporter)
    try:
        settings = reporter.settings = parser.parse_args(arguments)
        if settings.version:
            compatible = f"compatible with Rhubarb Lip Sync version {RHUBARB_VERSION}"
            print(f"\nliptrace-rhubarb (liptrace {liptrace.__version__}), {compatible}\n")
            return 0
        if settings.input is None:
            raise UsageError("no input file was given")
        started = f'Application startup. Input file: "{settings.input}".'
        reporter.event("start", "info", started, file=settings.input)
        _animate(settings, reporter)
        reporter.write_log()
    # A plug-in waits for "success" or "failure", so even an unforeseen error must give one.
    except Exception as error:
        reason = str(error) if isinstance(error, LiptraceError) else repr(error)
        reporter.event("failure", "fatal", reason, reason=reason)
        with suppress(LiptraceError):
            reporter.write_log()
        return 1
    finally:
        logging.getLogger().removeHandler(reporter)
    reporter.event("success", "info", "Application terminating normally.")
    return 0


@stopping_on_signals()
def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
