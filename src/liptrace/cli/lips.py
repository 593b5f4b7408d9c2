"""The commands about the lips themselves: analyze, demo, track and features."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import liptrace
from liptrace.cli import options
from liptrace.cli.running import Outcome, outputs_for, run_each
from liptrace.cli.wording import count, speaker_headline
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S

if TYPE_CHECKING:
    from liptrace.jobs.scan import Progress


def analyze(
    video: options.Video,
    output: options.Folder,
    face: options.Face = None,
    audio: options.Audio = None,
    audio_track: options.AudioTrack = None,
    max_offset_s: options.MaxOffset = DEFAULT_MAX_OFFSET_S,
    as_json: options.Json = False,
) -> None:
    """Track the lips, extract features, measure sync and write a report."""

    def job(path: str, on_progress: "Progress | None") -> Outcome:
        found = liptrace.analyze(
            path,
            output,
            face=face,
            audio=audio,
            audio_track=audio_track,
            max_offset_s=max_offset_s,
            on_progress=on_progress,
        )
        lines = [
            found.sync.verdict(),
            *filter(None, [found.sync.advice()]),
            speaker_headline(found.speakers),
            *found.summary["missing"],
            f"report: {Path(output) / 'report.html'}",
        ]
        return Outcome(found.summary, lines)

    run_each([video], job, as_json)


def demo(output: options.Folder = "liptrace-demo", as_json: options.Json = False) -> None:
    """Analyze the synthetic clip that comes with liptrace."""
    from liptrace.jobs.analyze import DEMO_CLIP, DEMO_OFFSET_MS
    from liptrace.sync.result import offset_in_words

    if not as_json:
        made = f"its sound put {offset_in_words(DEMO_OFFSET_MS)} on purpose"
        print(f"The demo clip is synthetic: a portrait moved to a synthetic voice, {made}.")
    analyze(str(DEMO_CLIP), output, as_json=as_json)


def track(
    media: Annotated[list[str], Argument(metavar="MEDIA...", show_default=False)],
    output: Annotated[
        str,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .npz, an OpenFace .csv, a video or picture to draw on; or a folder.",
        ),
    ],
    output_format: options.OutputFormat = None,
    smoothing: options.Smoothing = True,
    as_json: options.Json = False,
) -> None:
    """Find the landmarks of every face in videos or photos."""
    from liptrace.jobs.track import TRACK_SUFFIXES

    outputs = outputs_for(media, output, TRACK_SUFFIXES, output_format, ".npz")

    def job(path: str, on_progress: "Progress | None") -> Outcome:
        tracks = liptrace.track_faces(
            path, output=outputs[path], smoothing=smoothing, on_progress=on_progress
        )
        faces = [
            {"id": t.id, "frames": len(t), "start_s": t.times[0], "end_s": t.times[-1]}
            for t in tracks
        ]
        found = count(len(tracks), "face track") if tracks else "no face"
        return _written(path, outputs[path], found, has_face=bool(tracks), faces=faces)

    run_each(media, job, as_json)


def features(
    video: options.Video,
    output: Annotated[str, Option("-o", "--output", metavar="OUT", help="A .npz or a .csv.")],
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
        bool, Option("--align", help="Move the sound by the measured offset.")
    ] = False,
    smoothing: options.Smoothing = True,
    face: options.Face = None,
    audio: options.Audio = None,
    audio_track: options.AudioTrack = None,
    as_json: options.Json = False,
) -> None:
    """Extract lip features and MFCCs on one clock."""
    import numpy as np

    from liptrace.features.settings import GROUPS

    def job(path: str, on_progress: "Progress | None") -> Outcome:
        found = liptrace.extract_features(
            path,
            output=output,
            groups=[*only.replace(",", " ").split(), "face"] if only else GROUPS,
            rate="native" if rate == "native" else 100,
            eye_distance_mm=eye_distance_mm,
            smoothing=smoothing,
            face=face,
            align=align,
            audio=audio,
            audio_track=audio_track,
            textgrid=textgrid,
            tier=tier,
            on_progress=on_progress,
        )
        rows, with_face = len(found.times), int(np.isfinite(found["face"]).sum())
        words = f"{count(rows, 'row')}, {with_face or 'none'} with a face"
        return _written(path, Path(output), words, has_face=with_face > 0, rows=rows)

    run_each([video], job, as_json)


def _written(path: str, output: Path, words: str, *, has_face: bool, **more: object) -> Outcome:
    from liptrace.sync.matching import NO_FACE

    status, reason = ("measured", None) if has_face else ("undetermined", NO_FACE)
    data = {"path": path, "status": status, "reason": reason, "output": str(output), **more}
    return Outcome(data, [f"{words}; wrote {output}"])
