"""The `study` command."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from liptrace.cli import options
from liptrace.cli.running import Printout, run_each
from liptrace.core.calls import Progress

MOST_LISTED_FILES = 10


def study(
    folder: Annotated[str, Argument(metavar="FOLDER", show_default=False)],
    output: options.Folder,
    split: Annotated[
        Literal["utterance", "speaker"],
        Option(help="Hold out half of each speaker's utterances, or half of the speakers."),
    ] = "utterance",
    speakers: Annotated[
        str | None,
        Option(metavar="CSV", help="Columns 'file' and 'speaker'. Else each folder is a speaker."),
    ] = None,
    tier: Annotated[
        str | None, Option(metavar="NAME", help="The TextGrids' tier that holds the words.")
    ] = None,
    also: Annotated[
        str, Option(metavar="GROUPS", help="Rank these too: modes,parts.", show_default=False)
    ] = "",
    align: Annotated[
        bool, Option("--align/--no-align", help="Move sound that is over 60 ms out of sync.")
    ] = True,
    seed: Annotated[int, Option(metavar="N", help="Draws the split and the resamples.")] = 0,
    workers: options.Workers = None,
    cache: Annotated[
        str | None, Option(metavar="DIR", help="Keep the cache here, not in the usual place.")
    ] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Keep nothing for a later run.")] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find which lip feature goes best with the sound, over videos or saved features."""
    from liptrace.studies.job import study as run_study

    def job(path: str, on_progress: Progress | None) -> Printout:
        summary = run_study(
            path,
            output,
            split=split,
            speakers=speakers,
            tier=tier,
            also=also.replace(",", " ").split(),
            align=align,
            seed=seed,
            workers=workers,
            force=force,
            cache=False if no_cache else cache or True,
            on_progress=on_progress,
        ).summary
        problems = [f"skipped {name}: {why}" for name, why in summary["skipped"].items()]
        problems += summary["remarks"]
        if (more := len(problems) - MOST_LISTED_FILES) > 0:
            problems[MOST_LISTED_FILES:] = [f"and {more} more in {Path(output) / 'problems.csv'}"]
        lines = [
            summary["corpus"],
            *summary["conclusions"],
            *(f"too little data for {part}: {why}" for part, why in summary["missing"].items()),
            *summary["notes"],
            *problems,
            f"report: {Path(output) / 'report.html'}",
        ]
        return Printout(summary, lines)

    run_each([folder], job, as_json)


COMMANDS = (study,)
