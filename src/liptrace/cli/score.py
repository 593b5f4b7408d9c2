"""The `score` command."""

from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from liptrace.batch import DEFAULT_TIMEOUT_S
from liptrace.cli import options
from liptrace.cli.running import Exit, Printout, run_together
from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.text import count, printable

if TYPE_CHECKING:
    from liptrace.scoring.result import SyncScore

MOST_LISTED_FACES = 8


def score(
    videos: Annotated[list[str], Argument(metavar="VIDEO|FOLDER...", show_default=False)],
    reference: Annotated[
        str | None,
        Option(
            "--reference",
            metavar="VIDEO|FOLDER",
            help="The real video, or a folder of them by name, for the lip landmark distance.",
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .csv, .md, .tex, .html or .json, or a folder for them all; may be repeated.",
        ),
    ] = None,
    audio_track: options.AudioTrack = None,
    max_offset_s: options.MaxOffset = DEFAULT_MAX_OFFSET_S,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    timeout_s: options.Timeout = DEFAULT_TIMEOUT_S,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Score how well lips fit speech, or compare methods, given a folder for each.

    0 is another person's sound, and 1 is typical real speech. This is not SyncNet's LSE-C.
    """
    from liptrace.batch.pool import Pool
    from liptrace.scoring.comparison import comparison_of, output_files, score_entries, write_all
    from liptrace.scoring.inputs import find_entries
    from liptrace.scoring.tables import caption, text_lines

    pool, entries = Pool(workers, scheduler, None, timeout_s), find_entries(videos, reference)
    files = output_files(outputs or [], entries, force=force)
    has_folders = any(entry.name != entry.path for entry in entries)
    done: list[SyncScore] = []

    def work(on_progress: Progress | None) -> Generator[Printout, None, None]:
        results = score_entries(entries, pool, audio_track, max_offset_s, on_progress)
        with closing(results):
            for entry, result in zip(entries, results, strict=True):
                done.append(result)
                data = result.to_json() | {"method": entry.method}
                if result.status == "error":
                    yield Printout(data, [], Exit.FAILED)
                else:
                    yield Printout(
                        data, _in_words(result) if result.reason or not has_folders else []
                    )

    def finish() -> None:
        comparison = comparison_of(entries, done)
        if has_folders and not as_json:
            print(*text_lines(comparison), "", *caption(comparison), sep="\n")
            if noted := sum(bool(result.notes) for result in done):
                print(f"Notes on {count(noted, 'video')} are in --json, the page and clips.csv.")
        write_all(comparison, files)
        if files and not as_json:
            print(printable(f"wrote {', '.join(str(file.path) for file in files)}"))

    run_together([entry.path for entry in entries], work, as_json, finish)


def _in_words(result: "SyncScore") -> list[str]:
    lines = [result.verdict()]
    if result.worst:
        moments = (f"{m.start_s:.1f}-{m.end_s:.1f} s ({m.score:z.2f})" for m in result.worst)
        lines.append(f"worst moments: {', '.join(moments)}")
    if len(faces := result.faces) > 1:
        lines += [f"person {f.person} at {f.box}: {f.verdict()}" for f in faces[:MOST_LISTED_FACES]]
        lines += [f"and {len(rest)} more in --json"] if (rest := faces[MOST_LISTED_FACES:]) else []
    if distance := result.distance:
        words = f"{distance.lmd_px:.2f} px ({distance.lmd_percent:.1f}% of the eye distance)"
        if distance.opening_correlation is not None:
            words += f"; the lip openings correlate at {distance.opening_correlation:z.2f}"
        lines.append(f"lip landmark distance {words}")
    return [*lines, *result.notes]


COMMANDS = (score,)
