"""The commands that measure the lips."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import liptrace
from liptrace.cli import options
from liptrace.cli.messages import count
from liptrace.cli.running import Printout, run_each, written_printout
from liptrace.core.calls import Progress


def features(
    video: options.Video,
    output: Annotated[
        str, Option("-o", "--output", metavar="OUT", help="A .npz, .csv or .parquet.")
    ],
    only: Annotated[
        str | None,
        Option(
            metavar="GROUPS", help="Only these, with commas: mfcc,shape,intensity,flow,lips,pose."
        ),
    ] = None,
    rate: Annotated[
        Literal["100", "native"], Option(help="Rows a second, or one a frame.")
    ] = "100",
    eye_distance_mm: Annotated[
        float | None,
        Option(
            "--eye-distance",
            metavar="MM",
            help="Between the outer eye corners; gives lengths in millimetres.",
        ),
    ] = None,
    textgrid: Annotated[
        str | None,
        Option(metavar="FILE", help="Write one row per interval of this Praat TextGrid."),
    ] = None,
    tier: Annotated[str | None, Option(metavar="NAME", help="Only this tier of it.")] = None,
    align: Annotated[
        bool | None, Option("--align/--no-align", help="Move the sound by the measured offset.")
    ] = None,
    smoothing: options.Smoothing = True,
    model: options.Model = None,
    box: options.Box = None,
    face: options.Face = None,
    person: Annotated[int | None, Option(metavar="N", min=0, help="Follow this person.")] = None,
    audio: options.Audio = None,
    audio_track: options.AudioTrack = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Extract lip features and MFCCs on one clock."""
    import numpy as np

    from liptrace.features.settings import GROUPS

    def job(path: str, on_progress: Progress | None) -> Printout:
        found = liptrace.extract_features(
            path,
            output=output,
            groups=[*only.replace(",", " ").split(), "face"] if only else GROUPS,
            rate="native" if rate == "native" else 100,
            eye_distance_mm=eye_distance_mm,
            smoothing=smoothing,
            model=model,
            box=options.parse_box(box),
            face=face,
            person=person,
            force=force,
            align=align,
            audio=audio,
            audio_track=audio_track,
            textgrid=textgrid,
            tier=tier,
            on_progress=on_progress,
        )
        rows, with_face = len(found.times), int(np.isfinite(found["face"]).sum())
        words = f"{count(rows, 'row')}, {with_face or 'none'} with a face"
        return written_printout(path, Path(output), words, has_face=with_face > 0, rows=rows)

    run_each([video], job, as_json)


COMMANDS = (features,)
