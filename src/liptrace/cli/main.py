"""The `liptrace` command."""

import atexit
import gc
import inspect
import io
import logging
import os
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import liptrace
from liptrace.cli.options import Command
from liptrace.cli.running import Exit, complain, discard
from liptrace.cli.sources import with_sources_opened
from liptrace.cli.stopping import stopping_on_signals
from liptrace.core.errors import LiptraceError, UsageError

# Each lists its `COMMANDS`, and the help shows them in this order.
MODULES = ("lips", "features", "sync", "score", "monitor", "labelling", "study", "corpus", "cues")


def _app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        help="Where the lips are in a talking video, how they move, and whether the sound is in"
        " sync.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Rich would triple the time that --help takes.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_before_any_command)
    for command in _commands(arguments[0] if arguments else ""):
        # Left to itself, the list of commands would cut each summary short.
        summary = (command.__doc__ or "").partition("\n")[0]
        app.command(cls=Command, short_help=summary)(_with_verbose(command))
    return app


def _commands(name: str) -> list[Callable[..., None]]:
    """The command of that name, or else all. Setting up the others would slow every start."""
    found = []
    for module in [name] * (name in MODULES) + list(MODULES):
        for command in import_module(f"liptrace.cli.{module}").COMMANDS:
            if command.__name__ == name:
                return [command]
            found.append(command)
    return list(dict.fromkeys(found))


def _with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    """The command with one more option, which they all share."""

    @wraps(command)
    def run(*, verbose: bool = False, **options: Any) -> None:
        logging.getLogger("liptrace").setLevel(logging.INFO if verbose else logging.WARNING)
        command(**with_sources_opened(options))

    option = Annotated[bool, typer.Option("--verbose", help="Say more about the work.")]
    added = inspect.Parameter(
        "verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=option
    )
    signature = inspect.signature(command)
    vars(run)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), added]
    )
    run.__annotations__ = {**inspect.get_annotations(command), "verbose": option}
    return run


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"liptrace {liptrace.__version__}")
        raise typer.Exit


def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    # The products are small, and BLAS's idle threads would spin against the decoder.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@stopping_on_signals()
def main() -> None:
    # Spares a last sweep over every library's objects, which is a tenth of a short run.
    atexit.register(gc.freeze)
    # Nor need they be swept again and again while they are imported.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller has closed it.
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("liptrace").addHandler(handler := _LogLines())
    try:
        try:
            _app(sys.argv[1:])(prog_name="liptrace")
        finally:
            logging.getLogger("liptrace").removeHandler(handler)
            sys.stdout.flush()
    except LiptraceError as error:
        complain(error)
        sys.exit(Exit.USAGE if isinstance(error, UsageError) else Exit.FAILED)
    except OSError as error:
        # Files report their own errors, which leaves a full or closed standard output.
        complain(f"{error.filename or 'standard output'}: {error.strerror or error}")
        discard(sys.stdout)
        sys.exit(Exit.FAILED)
