"""The `liptrace` command."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

import liptrace
from liptrace.cli import corpus, cues, features, labelling, lips, study, sync
from liptrace.cli.running import Exit, complain
from liptrace.core.errors import LiptraceError, UsageError

app = typer.Typer(
    help="Where the lips are in a talking video, how they move, and whether the sound is in sync.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich would triple the time that --help takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (lips, features, sync, labelling, study, corpus, cues):
    for command in module.COMMANDS:
        app.command()(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"liptrace {liptrace.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    # The products are small, and BLAS's idle threads would spin against the decoder.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    # Spares a last sweep over every library's objects, which is a tenth of a short run.
    atexit.register(gc.freeze)
    # Leaving by an exception lets every half-written file be removed.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="liptrace")
    except LiptraceError as error:
        complain(error)
        sys.exit(Exit.USAGE if isinstance(error, UsageError) else Exit.FAILED)
