"""The command for animators. It spells its options as Rhubarb Lip Sync does."""

import sys
import warnings
from typing import Annotated, Literal

from typer import Argument, Option

from liptrace.cli import options
from liptrace.cli.running import Printout, complain, run_each
from liptrace.core.calls import Progress
from liptrace.core.errors import UsageError
from liptrace.core.text import count

FOR_PLUG_INS = "liptrace-rhubarb takes all of Rhubarb's options"


def cues(
    audio: Annotated[list[str], Argument(metavar="AUDIO...", show_default=False)],
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="PATH", help="The file or the folder to write."),
    ] = None,
    export_format: Annotated[
        str | None,
        Option(
            "-f",
            "--exportFormat",
            "--format",
            metavar="FORMAT",
            help="Cues: tsv, xml, json, dat. Curves: csv, arkit, oculus. Words and phones: "
            "textgrid. By default it is the output's suffix, or tsv.",
        ),
    ] = None,
    script: Annotated[
        str | None,
        Option(
            "-d",
            "--dialogFile",
            "--script",
            metavar="FILE",
            help="What is said, in English. By default it is NAME.txt beside the recording.",
        ),
    ] = None,
    no_script: Annotated[
        bool, Option("--no-script", help="Do not look for NAME.txt beside a recording.")
    ] = False,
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
    threads: Annotated[str | None, Option("--threads", hidden=True)] = None,
    console_level: Annotated[str | None, Option("--consoleLevel", hidden=True)] = None,
    log_level: Annotated[str | None, Option("--logLevel", hidden=True)] = None,
    log_file: Annotated[str | None, Option("--logFile", hidden=True)] = None,
    machine_readable: Annotated[bool, Option("--machineReadable", hidden=True)] = False,
) -> None:
    """Estimate mouth cues and lip shapes from speech or song, for files or folders."""
    from liptrace.cues.files import printer
    from liptrace.cues.job import estimate_lips
    from liptrace.cues.lines import plan_lines

    if machine_readable:
        raise UsageError(f"--machineReadable is not supported here; {FOR_PLUG_INS}")
    if as_json and export_format and output is None:
        raise UsageError("with --json, a format needs a file to write (-o)")
    lines = plan_lines(
        audio,
        output,
        export_format,
        script=script,
        finds_scripts=not no_script,
        model=model,
        force=force,
    )
    if len(lines) > 1 and output is None and not as_json:
        raise UsageError("several recordings need a folder to write in (-o), or --json")
    if len(lines) > 1 and preview is not None:
        raise UsageError("--preview is for one recording; with several, use -f preview")
    for flag, value, reason in (
        ("--recognizer", recognizer, "one model serves every language"),
        ("--threads", threads, "the model runs on one thread"),
        ("--consoleLevel", console_level, FOR_PLUG_INS),
        ("--logLevel", log_level, FOR_PLUG_INS),
        ("--logFile", log_file, FOR_PLUG_INS),
    ):
        if value is not None and not quiet:
            complain(f"{flag} is ignored: {reason}")
    to_print: list[str] = []

    def job(path: str, on_progress: Progress | None) -> Printout:
        line = lines[path]
        with warnings.catch_warnings(action="ignore" if quiet and not as_json else None):
            lips = estimate_lips(
                path,
                script=line.script,
                output=line.output,
                export_format=export_format,
                preview=preview,
                rate_hz=rate_hz,
                method=method,
                model=model,
                extended_shapes=extended_shapes,
                dat_rate_hz=dat_rate_hz,
                dat_preston_blair=dat_preston_blair,
                audio_track=audio_track,
                force=force,
                on_progress=on_progress,
            )
        for note in () if quiet else lips.notes:
            complain(f"{path}: {note}")
        if as_json:
            return Printout(lips.to_json() | {"path": path, "output": line.output}, [])
        if line.output is None:
            to_print.extend(printer(export_format)(lips))
        if quiet or line.output is None:
            return Printout({}, [])
        written = [f"wrote {target}" for target in (line.output, preview) if target]
        used = f", with the script {line.script}" if line.script else ""
        return Printout(
            {}, [f"{count(len(lips.cues), 'cue')} in {lips.duration_s:.2f} s{used}", *written]
        )

    # Only at the end, because the progress bar takes over standard output while it shows.
    run_each(list(lines), job, as_json, lambda: sys.stdout.writelines(to_print), quiet=quiet)


COMMANDS = (cues,)
