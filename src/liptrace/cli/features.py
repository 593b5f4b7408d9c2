"""The commands that measure the lips: features and gestures."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import liptrace
from liptrace.cli import options
from liptrace.cli.running import Exit, Printout, run_each
from liptrace.core.calls import Progress
from liptrace.core.errors import UsageError
from liptrace.core.text import count

if TYPE_CHECKING:
    from liptrace.gestures.table import Table

# An offset under this is within what the measurement can tell.
LEAST_REPORTED_OFFSET_MS = 30

EyeDistance = Annotated[
    float | None,
    Option(
        "--eye-distance",
        metavar="MM",
        help="Between the outer eye corners; gives lengths in millimetres.",
    ),
]
TextGridPath = Annotated[
    str | None,
    Option(
        "--textgrid",
        metavar="PATH",
        help="A Praat TextGrid, or a folder of them. Videos in folders find those of their names.",
    ),
]
NoTextGrid = Annotated[bool, Option("--no-textgrid", help="Use no TextGrids that are found.")]
TierName = Annotated[str | None, Option("--tier", metavar="NAME", help="Only this tier.")]
Align = Annotated[
    bool | None,
    Option(
        "--align/--no-align",
        help="Move the sound and its TextGrid by the measured offset. The default with a TextGrid.",
        show_default=False,
    ),
]
Person = Annotated[
    int | None, Option("--person", metavar="N", min=0, help="Follow this person, across cuts.")
]
SpeakerTable = Annotated[
    str | None,
    Option(
        "--speakers", metavar="CSV", help="Columns 'file' and 'speaker'. Else each folder is one."
    ),
]
ZScore = Annotated[bool, Option("--zscore", help="Add z-scores within each speaker.")]


def features(
    videos: options.Videos,
    output: Annotated[
        str,
        Option(
            "-o", "--output", metavar="OUT", help="A .csv or .parquet; for one video, also .npz."
        ),
    ],
    only: Annotated[
        str | None,
        Option(
            metavar="GROUPS",
            help="Only these, with commas: mfcc,shape,intensity,flow,lips,pose; and, which are not"
            " given otherwise, articulators,modes,parts.",
        ),
    ] = None,
    rate: Annotated[
        Literal["100", "native"], Option(help="Rows a second, or one a frame.")
    ] = "100",
    eye_distance_mm: EyeDistance = None,
    textgrid: TextGridPath = None,
    no_textgrid: NoTextGrid = False,
    tier: TierName = None,
    align: Align = None,
    speakers: SpeakerTable = None,
    zscore: ZScore = False,
    workers: options.Workers = None,
    smoothing: options.Smoothing = True,
    model: options.Model = None,
    box: options.Box = None,
    face: options.Face = None,
    person: Person = None,
    audio: options.Audio = None,
    audio_track: options.AudioTrack = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Extract lip features and MFCCs on one clock, from a video or from folders of them.

    With TextGrids, the table has one row for each interval or point.
    """
    import numpy as np

    from liptrace.features.settings import GROUPS
    from liptrace.gestures.sources import is_one_video

    grids = _textgrids(textgrid, no_textgrid)
    shared: dict[str, Any] = {
        "output": output,
        "groups": [*only.replace(",", " ").split(), "face"] if only else GROUPS,
        "rate": "native" if rate == "native" else 100,
        "eye_distance_mm": eye_distance_mm,
        "tier": tier,
        "align": align,
        "smoothing": smoothing,
        "model": model,
        "box": options.parse_box(box),
        "face": face,
        "person": person,
        "audio": audio,
        "audio_track": audio_track,
        "force": force,
    }

    def many(path: str, on_progress: Progress | None) -> Printout:
        from liptrace.gestures.feature_table import tabulate_features

        more: dict[str, Any] = {"speakers": speakers, "zscore": zscore, "workers": workers}
        table = tabulate_features(videos, textgrid=grids, on_progress=on_progress, **more, **shared)
        return _table_printout(path, table, count(len(table), "row"), [output], align)

    def one(path: str, on_progress: Progress | None) -> Printout:
        found = liptrace.extract_features(
            path, textgrid=textgrid, on_progress=on_progress, **shared
        )
        rows, with_face = len(found.times), int(np.isfinite(found["face"]).sum())
        words = f"{count(rows, 'row')}, {with_face or 'none'} with a face"
        if textgrid:
            words = f"a face in {with_face / max(rows, 1):.0%} of it"
        offset_ms = found.settings["measured_offset_ms"]
        is_aligned = found.settings["sound_offset"] is not None
        more = {"rows": rows, "measured_offset_ms": offset_ms, "aligned": is_aligned}
        reason = found.settings["reason"]
        status = "undetermined" if reason else "measured"
        data = {"path": path, "status": status, "reason": reason, "output": str(Path(output))}
        lines = [reason] if reason else _offset_lines([offset_ms], is_aligned)
        return Printout(data | more, [f"{words}; wrote {output}", *lines])

    is_table = speakers or zscore or (textgrid and Path(textgrid).is_dir())
    run_each(videos[:1], one if is_one_video(videos) and not is_table else many, as_json)


def gestures(
    videos: options.Videos,
    output: Annotated[str, Option("-o", "--output", metavar="TABLE", help="A .csv or .parquet.")],
    labels: Annotated[
        str | None,
        Option(metavar="LIST", help="A row for each of these labels of the TextGrid: p,b,m."),
    ] = None,
    textgrid: TextGridPath = None,
    no_textgrid: NoTextGrid = False,
    tier: TierName = None,
    kind: Annotated[
        Literal["opening", "closing"] | None, Option(help="Use only gestures of this kind.")
    ] = None,
    measure: Annotated[
        Literal["aperture", "opening", "width", "upper_lip", "lower_lip", "jaw"],
        Option(help="The curve. Aperture is between the outer lips, opening between the inner."),
    ] = "aperture",
    least_amplitude: Annotated[
        float | None,
        Option(metavar="LENGTH", help="The smallest movement. The default is 0.015 eye distances."),
    ] = None,
    cutoff_hz: Annotated[
        float, Option("--cutoff", metavar="HZ", help="Low-pass the curve here.")
    ] = 10,
    points: Annotated[
        str | None,
        Option(
            metavar="PATH", help="Write the landmarks as a point tier: a .TextGrid, or a folder."
        ),
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Plot time-normalised curves: a .png or .svg.")
    ] = None,
    eye_distance_mm: EyeDistance = None,
    align: Align = None,
    speakers: SpeakerTable = None,
    zscore: ZScore = False,
    workers: options.Workers = None,
    model: options.Model = None,
    box: options.Box = None,
    face: options.Face = None,
    person: Person = None,
    audio: options.Audio = None,
    audio_track: options.AudioTrack = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find the lips' opening and closing movements, in a video or in folders of them."""
    from liptrace.gestures.job import find_gestures

    def job(path: str, on_progress: Progress | None) -> Printout:
        table = find_gestures(
            videos,
            output=output,
            textgrid=_textgrids(textgrid, no_textgrid),
            tier=tier,
            labels=labels,
            kind=kind,
            measure=measure,
            least_amplitude=least_amplitude,
            cutoff_hz=cutoff_hz,
            points=points,
            plot=plot,
            speakers=speakers,
            zscore=zscore,
            workers=workers,
            model=model,
            box=options.parse_box(box),
            eye_distance_mm=eye_distance_mm,
            face=face,
            person=person,
            align=align,
            audio=audio,
            audio_track=audio_track,
            force=force,
            on_progress=on_progress,
        )
        found = sum(each is not None for each in table["kind"])
        words = count(found, "gesture") + f" for {count(len(table), 'label')}" * bool(labels)
        return _table_printout(path, table, words, [output, points, plot], align or bool(audio))

    run_each(videos[:1], job, as_json)


def _textgrids(textgrid: str | None, no_textgrid: bool) -> str | Literal[False] | None:
    if textgrid and no_textgrid:
        raise UsageError("give --textgrid or --no-textgrid, not both")
    return False if no_textgrid else textgrid


def _table_printout(
    path: str, table: "Table", words: str, outputs: list[str | None], align: bool | None
) -> Printout:
    import numpy as np

    used = [each for each in table.recordings if each["status"] != "error"]
    left_out = len(table.recordings) - len(used)
    is_measured = any(each["status"] == "measured" for each in used)
    data = {
        "path": path,
        "status": "measured" if is_measured else "undetermined",
        "reason": None if is_measured else used[0]["reason"],
        "output": outputs[0],
        "rows": len(table),
        "recordings": table.recordings,
    }
    if len(table.recordings) > 1:
        speakers = count(len({each["speaker"] for each in used}), "speaker")
        words += f" from {count(len(used), 'video')} of {speakers}"
        words += f", with {left_out} left out" * bool(left_out)
    is_aligned = bool(align or np.isfinite(table.columns.get("offset_ms", [])).any())
    offsets_ms = [each["measured_offset_ms"] for each in used]
    lines = [f"{words}; wrote {', '.join(filter(None, outputs))}"]
    lines += _offset_lines(offsets_ms, is_aligned) if len(table) else []
    return Printout(data, lines, Exit.FAILED if left_out else Exit.DONE)


def _offset_lines(offsets_ms: list[float | None], is_aligned: bool) -> list[str]:
    """Says how the sound was moved, or that it is out of sync and was not."""
    from statistics import median

    from liptrace.sync.verdict import offset_in_words

    known = [offset_ms for offset_ms in offsets_ms if offset_ms is not None]
    if not known or not (is_aligned or abs(median(known)) >= LEAST_REPORTED_OFFSET_MS):
        return []
    found = f"audio is {offset_in_words(median(known))}"
    if len(offsets_ms) > 1:
        found += f" in the median of {count(len(known), 'video')}"
    return [f"{found}; this was corrected" if is_aligned else f"{found}; --align corrects this"]


COMMANDS = (features, gestures)
