"""The commands about lips and sound together: sync, speakers and repair."""

from typing import Annotated, Literal

from typer import Option

import liptrace
from liptrace.cli import options
from liptrace.cli.messages import repair_lines, speaker_lines, sync_lines
from liptrace.cli.running import Exit, Printout, complain, outputs_for, run_each
from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import UsageError


def sync(
    videos: options.Videos,
    method: Annotated[
        Literal["learned", "cca"], Option(help="cca is the paper's, and needs long recordings.")
    ] = "learned",
    audio: options.Audio = None,
    audio_track: options.AudioTrack = None,
    max_offset_s: options.MaxOffset = DEFAULT_MAX_OFFSET_S,
    tolerance_ms: Annotated[
        float | None,
        Option(
            "--tolerance",
            metavar="MS",
            help="Exit with 3 if any stretch is further off or mismatched, and with 4 if nothing"
            " can be verified.",
        ),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Read only until a constant offset is clear.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Measure the sound's offset, drift and steps."""
    if tolerance_ms is not None and not tolerance_ms >= 0:
        raise UsageError(f"the tolerance must be 0 ms or more, not {tolerance_ms:g}")
    if tolerance_ms is not None and quick:
        raise UsageError("--tolerance judges the whole file, so it cannot be --quick")

    def job(path: str, on_progress: Progress | None) -> Printout:
        result = liptrace.measure_sync(
            path,
            method=method,
            audio=audio,
            audio_track=audio_track,
            max_offset_s=max_offset_s,
            quick=quick,
            on_progress=on_progress,
        )
        if tolerance_ms is None:
            return Printout(result.to_json(), sync_lines(result))
        passed = result.passes(tolerance_ms)
        status = {True: Exit.DONE, False: Exit.OUT_OF_TOLERANCE, None: Exit.UNDETERMINED}[passed]
        return Printout(result.to_json() | {"passed": passed}, sync_lines(result), status)

    run_each(videos, job, as_json)


def speakers(
    videos: options.Videos,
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
    audio: options.Audio = None,
    audio_track: options.AudioTrack = None,
    max_offset_s: options.MaxOffset = DEFAULT_MAX_OFFSET_S,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Tell which face speaks when."""
    from liptrace.sync.speakers import speaker_writers

    if output_format and output is None:
        raise UsageError("--format needs a folder to write in (-o)")
    outputs = (
        outputs_for(videos, output, speaker_writers(), output_format, ".rttm") if output else {}
    )

    def job(path: str, on_progress: Progress | None) -> Printout:
        found = liptrace.find_speakers(
            path,
            output=outputs.get(path),
            audio=audio,
            force=force,
            audio_track=audio_track,
            max_offset_s=max_offset_s,
            on_progress=on_progress,
        )
        written = [f"wrote {outputs[path]}"] if outputs else []
        return Printout(found.to_json(), speaker_lines(found) + written)

    run_each(videos, job, as_json)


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
            data = liptrace.SyncResult(declined.cause, path=path).to_json()
            return Printout(data | {"repaired": False, "output": None}, [], Exit.FAILED)
        return Printout(done.to_json(), repair_lines(done))

    run_each([video], job, as_json)


COMMANDS = (sync, speakers, repair)
