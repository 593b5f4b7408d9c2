"""The command for animators. It spells its options as Rhubarb Lip Sync does."""

import sys
import warnings
from typing import Annotated, Literal

from typer import Argument, Option

from liptrace.cli import options
from liptrace.cli.running import Printout, complain, run_each
from liptrace.core.calls import Progress
from liptrace.core.errors import DamageWarning, UsageError

NO_LOG = "liptrace keeps no log"


def cues(
    audio: Annotated[str, Argument(metavar="AUDIO", show_default=False)],
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write here, not to the screen.")
    ] = None,
    export_format: Annotated[
        str | None,
        Option(
            "-f",
            "--exportFormat",
            "--format",
            metavar="FORMAT",
            help="Cues: tsv, xml, json, dat. Curves: csv, arkit. Else the output's suffix, or tsv.",
        ),
    ] = None,
    preview: Annotated[
        str | None, Option(metavar="FILE.mp4", help="Also draw a mouth that moves to the sound.")
    ] = None,
    rate_hz: Annotated[
        float, Option("--rate", metavar="FPS", help="The frame rate of the curves.")
    ] = 100,
    method: Annotated[
        Literal["learned", "vq"], Option(help="vq is the paper's, and is best with --model.")
    ] = "learned",
    model: Annotated[
        str | None, Option(metavar="FILE", help="For vq: a ConditionalModel of your own speaker.")
    ] = None,
    extended_shapes: Annotated[
        str, Option("--extendedShapes", metavar="SHAPES", help="The optional shapes to use.")
    ] = "GHX",
    dat_rate_hz: Annotated[
        float, Option("--datFrameRate", metavar="FPS", help="The frame rate of a dat file.")
    ] = 24,
    dat_preston_blair: Annotated[
        bool, Option("--datUsePrestonBlair", help="Use Preston Blair's names in a dat file.")
    ] = False,
    audio_track: options.AudioTrack = None,
    force: options.Force = False,
    quiet: Annotated[bool, Option("-q", "--quiet", help="No progress and no notes.")] = False,
    as_json: options.Json = False,
    recognizer: Annotated[str | None, Option("-r", "--recognizer", hidden=True)] = None,
    dialog_file: Annotated[str | None, Option("-d", "--dialogFile", hidden=True)] = None,
    threads: Annotated[str | None, Option("--threads", hidden=True)] = None,
    console_level: Annotated[str | None, Option("--consoleLevel", hidden=True)] = None,
    log_level: Annotated[str | None, Option("--logLevel", hidden=True)] = None,
    log_file: Annotated[str | None, Option("--logFile", hidden=True)] = None,
    machine_readable: Annotated[bool, Option("--machineReadable", hidden=True)] = False,
) -> None:
    """Estimate lip shapes and mouth cues from sound alone."""
    from liptrace.cues.job import choose_format, estimate_lips, export_text
    from liptrace.cues.rhubarb import CueStyle

    if machine_readable:
        raise UsageError("--machineReadable is not supported; --json prints the result as JSON")
    if as_json and export_format and output is None:
        raise UsageError("with --json, a format needs a file to write (-o)")
    for flag, value, reason in (
        ("--recognizer", recognizer, "one model serves every language"),
        ("--dialogFile", dialog_file, "the model uses no transcript"),
        ("--threads", threads, "the model runs on one thread"),
        ("--consoleLevel", console_level, NO_LOG),
        ("--logLevel", log_level, NO_LOG),
        ("--logFile", log_file, NO_LOG),
    ):
        if value is not None and not quiet:
            complain(f"{flag} is ignored: {reason}")
    to_print: list[str] = []

    def job(path: str, on_progress: Progress | None) -> Printout:
        lips = estimate_lips(
            path,
            output=output,
            export_format=export_format,
            preview=preview,
            rate_hz=rate_hz,
            method=method,
            model=model,
            extended_shapes=extended_shapes,
            dat_rate_hz=dat_rate_hz,
            dat_preston_blair=dat_preston_blair,
            audio_track=audio_track,
            script=dialog_file,
            force=force,
            on_progress=on_progress,
        )
        if output is None and not as_json:
            style = CueStyle(extended_shapes, dat_rate_hz, dat_preston_blair)
            to_print.extend(export_text(lips, choose_format(export_format, None), style))
        written = [f"wrote {target}" for target in (output, preview) if target]
        lines = [f"{len(lips.cues)} cues in {lips.duration_s:.2f} s", *written] if output else []
        return Printout(lips.to_json() | {"path": path}, lines)

    try:
        if quiet and not as_json:
            with warnings.catch_warnings(action="ignore", category=DamageWarning):
                job(audio, None)
        else:
            run_each([audio], job, as_json)
    finally:
        # Only now, because the progress bar takes over standard output while it shows.
        sys.stdout.writelines(to_print)


COMMANDS = (cues,)
