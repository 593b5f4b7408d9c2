"""The commands about lips and sound together: sync, speakers and repair."""

import os
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import liptrace
from liptrace.batch import DEFAULT_TIMEOUT_S
from liptrace.cli import options
from liptrace.cli.messages import MOST_LISTED, repair_lines, speaker_lines
from liptrace.cli.running import Exit, Printout, complain, outputs_for, run_each, run_together
from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import UsageError
from liptrace.core.text import printable

if TYPE_CHECKING:
    from liptrace.checking.result import FileCheck

Sources = Annotated[
    list[str],
    Argument(metavar="VIDEO...", help="Videos, folders or lists of them.", show_default=False),
]
Timeline = Annotated[
    str | None,
    Option(
        "--timeline",
        metavar="FILE",
        help="Write a timeline for an editing program: .otio, Final Cut 7 .xml, or .edl.",
    ),
]


def sync(
    videos: Sources,
    tolerance: Annotated[
        str | None,
        Option(
            "--tolerance",
            metavar="LIMIT",
            help="Milliseconds, EARLY/LATE, ebu-r37, atsc-is191, itu-bt1359 or"
            " itu-bt1359-detectable. Exit with 3 if any stretch is further off or mismatched, and"
            " with 4 if a file cannot be verified.",
        ),
    ] = None,
    reports: Annotated[
        list[str] | None,
        Option(
            "--report", metavar="FILE", help="A report: .html, .csv or JUnit .xml; may be repeated."
        ),
    ] = None,
    timeline: Timeline = None,
    audio: Annotated[
        list[str] | None,
        Option("--audio", metavar="FILE", help="A separate recording to line up; may be repeated."),
    ] = None,
    audio_track: options.AudioTrack = None,
    all_tracks: Annotated[bool, Option("--all-tracks", help="Check every audio track.")] = False,
    max_offset_s: options.MaxOffset = DEFAULT_MAX_OFFSET_S,
    method: Annotated[
        Literal["learned", "cca"], Option(help="cca is the paper's, and needs long recordings.")
    ] = "learned",
    quick: Annotated[
        bool, Option("--quick", help="Read only until a constant offset is clear.")
    ] = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    timeout_s: options.Timeout = DEFAULT_TIMEOUT_S,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Measure the sound's offset, drift and steps, and pass or fail each file."""
    from liptrace.batch.pool import Pool
    from liptrace.checking.batch import Batch
    from liptrace.checking.delivery import Delivery, report_output, timeline_output
    from liptrace.checking.limits import Limits
    from liptrace.checking.reports import lines_on
    from liptrace.checking.settings import CheckSettings

    limits = None if tolerance is None else Limits.of(tolerance)
    recorders, reports = tuple(dict.fromkeys(audio or ())), list(dict.fromkeys(reports or ()))
    is_page = any(report.lower().endswith(".html") for report in reports)
    settings = CheckSettings(
        limits, recorders, audio_track, all_tracks, max_offset_s, method, quick, is_page
    )
    if quick and (reports or timeline):
        raise UsageError("a report or a timeline covers the whole file, so it cannot be --quick")
    if timeline and os.path.realpath(timeline) in map(os.path.realpath, reports):
        raise UsageError(f"{timeline} cannot be both the report and the timeline")
    batch = Batch(videos, settings, Pool(workers, scheduler, None, timeout_s))
    for report in reports:
        report_output(report, batch.inputs, force)
    if timeline is not None:
        timeline_output(timeline, batch.inputs, force, len(batch.paths), len(recorders))
    files: list[FileCheck] = []

    def work(on_progress: Progress | None) -> Generator[Printout, None, None]:
        with closing(batch.check(on_progress)) as checks:
            for file in checks:
                files.append(file)
                with_spans = bool(limits or (file.info and file.info.timecode))
                lines = lines_on(file, with_spans=with_spans, most_spans=MOST_LISTED)
                yield Printout(file.to_json(), [] if file.error else lines, _exit_for(file))

    def finish() -> None:
        delivery = Delivery(tuple(files), limits, batch.inputs)
        for report in reports:
            delivery.save(report, force=force)
            _say_written(report, [], as_json)
        if timeline is not None:
            _say_written(timeline, delivery.save_timeline(timeline, force=force), as_json)
        if limits and not as_json:
            print(delivery.summary())
        elif limits and len(files) > 1:
            complain(delivery.summary())

    run_together(batch.paths, work, as_json, finish)


def _exit_for(file: "FileCheck") -> Exit:
    if file.error or not file.worst.limits:
        return Exit.FAILED if file.error else Exit.DONE
    return {True: Exit.DONE, False: Exit.OUT_OF_TOLERANCE, None: Exit.UNDETERMINED}[file.passed]


def _say_written(path: str, notes: list[str], as_json: bool) -> None:
    if not as_json:
        print(f"wrote {printable(path)}", *(f"  {printable(note)}" for note in notes), sep="\n")
    for note in notes * as_json:
        complain(f"{path}: {note}")


def speakers(
    videos: Sources,
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="An AVA-ActiveSpeaker .csv, an .rttm, a .json, a video to mark; or a folder.",
        ),
    ] = None,
    output_format: options.OutputFormat = None,
    timeline: Timeline = None,
    audio: options.Audio = None,
    audio_track: options.AudioTrack = None,
    max_offset_s: options.MaxOffset = DEFAULT_MAX_OFFSET_S,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    timeout_s: options.Timeout = DEFAULT_TIMEOUT_S,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Tell which face speaks when."""
    from liptrace.batch.pool import Pool
    from liptrace.checking.batch import Batch
    from liptrace.checking.delivery import Delivery, timeline_output
    from liptrace.checking.settings import CheckSettings
    from liptrace.core.files import Inputs, check_suffix
    from liptrace.sync.speakers import speaker_writers

    if output_format and output is None:
        raise UsageError("--format needs a folder to write in (-o)")
    recorders = () if audio is None else (audio,)
    settings = CheckSettings(None, recorders, audio_track, max_offset_s=max_offset_s)
    batch = Batch(videos, settings, Pool(workers, scheduler, None, timeout_s))
    writers, inputs = speaker_writers(), Inputs(batch.inputs)
    outputs = outputs_for(batch.paths, output, writers, output_format, ".rttm") if output else {}
    for target in outputs.values():
        check_suffix(target, writers)
        inputs.protect(target)
    if timeline is not None:
        timeline_output(timeline, batch.inputs, force, len(batch.paths), len(recorders))
    files: list[FileCheck] = []

    def work(on_progress: Progress | None) -> Generator[Printout, None, None]:
        with closing(batch.find_turns(outputs, force, on_progress)) as results:
            for file, found in results:
                files.append(file)
                if found is None:
                    yield Printout(file.to_json(), [], Exit.FAILED)
                else:
                    written = [f"wrote {outputs[file.path]}"] if outputs else []
                    yield Printout(found.to_json(), speaker_lines(found) + written)

    def finish() -> None:
        if timeline is not None:
            delivery = Delivery(tuple(files), None, batch.inputs)
            _say_written(
                timeline, delivery.save_timeline(timeline, turns=True, force=force), as_json
            )

    run_together(batch.paths, work, as_json, finish)


def repair(
    video: options.Video,
    output: Annotated[
        str, Option("-o", "--output", metavar="OUT", help="The copy; a .wav gets the sound alone.")
    ],
    offset_ms: Annotated[
        float | None,
        Option(
            "--offset",
            metavar="MS",
            help="Apply this offset instead of measuring. Positive: the audio is early.",
        ),
    ] = None,
    audio: options.Audio = None,
    audio_tracks: Annotated[
        list[int] | None,
        Option("--audio-track", metavar="N", min=0, help="Move only this track; may be repeated."),
    ] = None,
    max_offset_s: options.MaxOffset = DEFAULT_MAX_OFFSET_S,
    force: Annotated[bool, Option("--force", help="Replace the output if it exists.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write a synchronised copy, and measure it again."""

    def job(path: str, on_progress: Progress | None) -> Printout:
        try:
            done = liptrace.repair_sync(
                path,
                output,
                offset_ms=offset_ms,
                audio=audio,
                audio_tracks=audio_tracks,
                max_offset_s=max_offset_s,
                force=force,
                on_progress=on_progress,
            )
        except liptrace.RepairDeclined as declined:
            complain(declined)
            data = declined.result.to_json() | {"reason": declined.cause}
            return Printout(data | {"repaired": False, "output": None}, [], Exit.FAILED)
        return Printout(done.to_json(), repair_lines(done))

    run_each([video], job, as_json)


COMMANDS = (sync, speakers, repair)
