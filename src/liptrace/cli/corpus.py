"""The `corpus` command."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from liptrace.batch import DEFAULT_TIMEOUT_S
from liptrace.cli import options
from liptrace.cli.running import Exit, Printout, complain, run_each
from liptrace.core.calls import Progress
from liptrace.core.text import count
from liptrace.corpus.settings import ClipSettings, Crop, Filters, Preset, TableFormat

if TYPE_CHECKING:
    from liptrace.corpus.job import Corpus

MOST_LISTED_ERRORS = 10
COUNTS = ("processed", "tracked", "removed", "withdrawn", "altered", "replaced")


def _option(flag: str, metavar: str, meaning: str) -> Any:
    return Option(flag, metavar=metavar, help=meaning)


def corpus(
    source: Annotated[str, Argument(metavar="FOLDER|LIST", show_default=False)],
    output: options.Folder,
    preset: Annotated[Preset, Option(help="Whose geometry, layout and manifests.")] = "plain",
    crop: Annotated[
        Crop | None, Option(help="What the crops show: the mouth, unless the preset differs.")
    ] = None,
    size_px: Annotated[
        int | None,
        _option(
            "--size",
            "PIXELS",
            "The crops' side: 96 for mouths, 224 for faces, 256 for talking-face.",
        ),
    ] = None,
    rate_hz: Annotated[
        float, _option("--rate", "HZ", "The clips' frames a second.")
    ] = ClipSettings.rate_hz,
    sync: Annotated[bool, Option(help="Shift sound that is measurably out of sync.")] = True,
    max_offset_s: options.MaxOffset = ClipSettings.max_offset_s,
    cut: Annotated[bool, Option(help="Cut at shot changes, pauses and subtitles.")] = True,
    pause_s: Annotated[
        float, _option("--pause", "SECONDS", "Cut at pauses this long.")
    ] = ClipSettings.pause_s,
    longest_s: Annotated[
        float, _option("--max-duration", "SECONDS", "Cut longer clips where they are quietest.")
    ] = ClipSettings.longest_s,
    tier: Annotated[
        str | None, _option("--tier", "NAME", "The TextGrids' tier that holds the words.")
    ] = None,
    model: options.Model = None,
    is_filtered: Annotated[
        bool, Option("--filter/--no-filter", help="Reject clips by the thresholds below.")
    ] = True,
    min_duration_s: Annotated[
        float, _option("--min-duration", "SECONDS", "The shortest clip.")
    ] = Filters.min_duration_s,
    min_confidence: Annotated[
        float, _option("--min-confidence", "P", "In the offset; 0 keeps clips with none measured.")
    ] = Filters.min_confidence,
    min_face_px: Annotated[
        float, _option("--min-face", "PIXELS", "The narrowest face, in the source.")
    ] = Filters.min_face_px,
    max_yaw_deg: Annotated[
        float, _option("--max-yaw", "DEGREES", "The most that a head is turned.")
    ] = Filters.max_yaw_deg,
    max_pitch_deg: Annotated[
        float, _option("--max-pitch", "DEGREES", "The most that it is raised or lowered.")
    ] = Filters.max_pitch_deg,
    min_sharpness: Annotated[
        float, _option("--min-sharpness", "RATIO", "Of the crop's fine detail to its contrast.")
    ] = Filters.min_sharpness,
    min_speech_share: Annotated[
        float, _option("--min-speech", "SHARE", "Of the clip in which speech is heard.")
    ] = Filters.min_speech_share,
    min_speaker_share: Annotated[
        float, _option("--min-speaker", "SHARE", "Of that speech which is the face's own.")
    ] = Filters.min_speaker_share,
    max_overlap_share: Annotated[
        float, _option("--max-overlap", "SHARE", "Of that speech in which two people talk.")
    ] = Filters.max_overlap_share,
    min_score: Annotated[
        float, _option("--min-score", "SCORE", "Of the lip sync, where typical real speech has 1.")
    ] = Filters.min_score,
    splits: Annotated[
        str | None, _option("--splits", "LIST", "Files or folders, each with train, valid or test.")
    ] = None,
    sentencepiece: Annotated[
        str | None, _option("--sentencepiece", "MODEL", "For a preset's token ids or dictionary.")
    ] = None,
    units: Annotated[
        str | None, _option("--units", "FILE", "auto-avsr's ids, if not in MODEL_units.txt.")
    ] = None,
    dataset: Annotated[
        str | None, _option("--dataset", "NAME", "auto-avsr's name for it, if not the folder's.")
    ] = None,
    pickle_landmarks: Annotated[
        bool, Option("--pickle-landmarks", help="Also write the presets' landmark pickles.")
    ] = False,
    table: Annotated[TableFormat, Option(help="The table's format.")] = "csv",
    prune: Annotated[
        bool, Option("--prune", help="Delete the finished clips that this run would not make.")
    ] = False,
    force: options.Force = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    timeout_s: options.Timeout = DEFAULT_TIMEOUT_S,
    as_json: options.Json = False,
) -> None:
    """Cut a whole data set into clips of one speaking face. Run it again to resume."""
    from liptrace.corpus.job import process_corpus

    filters = Filters(
        min_duration_s,
        min_confidence,
        min_face_px,
        max_yaw_deg,
        max_pitch_deg,
        min_sharpness,
        min_speech_share,
        min_speaker_share,
        max_overlap_share,
        min_score,
    )

    def job(path: str, on_progress: Progress | None) -> Printout:
        done = process_corpus(
            path,
            output,
            preset=preset,
            crop=crop,
            size_px=size_px,
            rate_hz=rate_hz,
            sync=sync,
            max_offset_s=max_offset_s,
            cut=cut,
            pause_s=pause_s,
            longest_s=longest_s,
            tier=tier,
            pickle_landmarks=pickle_landmarks,
            filters=filters if is_filtered else None,
            splits=splits,
            sentencepiece=sentencepiece,
            units=units,
            dataset=dataset,
            table=table,
            model=model,
            prune=prune,
            force=force,
            workers=workers,
            scheduler=scheduler,
            timeout_s=timeout_s,
            on_progress=on_progress,
        )
        errors = done.summary["errors"]
        for name in list(errors)[:MOST_LISTED_ERRORS]:
            complain(f"{name}: {errors[name]}")
        counts = {key: getattr(done, key) for key in COUNTS}
        data = {"path": path, "status": "measured", "reason": None, **done.summary, **counts}
        return Printout(data, _in_words(done), Exit.FAILED if errors else Exit.DONE)

    run_each([source], job, as_json)


def _in_words(done: "Corpus") -> list[str]:
    from liptrace.corpus.ledger import ALTERED_FOLDER, REPLACED_FOLDER
    from liptrace.corpus.page import length_in_words

    summary = done.summary
    inputs, kept_count = summary["inputs"], summary["clips"]["kept"]
    lengths = f"{length_in_words(summary['kept_s'])} of {length_in_words(summary['input_s'])}"
    lines = [
        f"{count(kept_count, 'clip')} kept, {lengths}",
        f"inputs: {inputs['kept']} gave clips, {inputs['rejected']} gave none, "
        f"{inputs['error']} failed; {done.processed} processed in this run, {done.tracked} tracked",
    ]
    for label, key in (
        ("inputs with no clip", "input_reasons"),
        ("rejected clips", "clip_reasons"),
    ):
        if reasons := summary[key]:
            lines.append(f"{label}: {', '.join(f'{why} {n}' for why, n in reasons.items())}")
    if dropped := [(why, s) for why, s in summary["dropped_s"].items() if s >= 0.05]:
        lines.append(f"dropped: {', '.join(f'{why} {length_in_words(s)}' for why, s in dropped)}")
    altered, replaced = done.folder / ALTERED_FOLDER, done.folder / REPLACED_FOLDER
    counts = {
        "kept clips whose sound was shifted": summary["shifted_clips"],
        "inputs that are gone, and whose clips were deleted": done.removed,
        "clips withdrawn by the changed filters": done.withdrawn,
        f"files that liptrace did not write as they were, now in {altered}": done.altered,
        f"earlier files that were made anew, kept in {replaced} until --prune": done.replaced,
    }
    lines += [f"{label}: {number}" for label, number in counts.items() if number]
    return [*lines, *summary["notes"], f"table: {done.table}", f"summary: {done.page}"]


COMMANDS = (corpus,)
