"""The commands about the lips themselves: analyze, demo, track and features."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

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
    model: options.Model = None,
    box: options.Box = None,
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
            model=model,
            box=options.parse_box(box),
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
    media: options.Media,
    output: Annotated[
        str,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .npz, an OpenFace .csv, a video or picture to draw on; labels as .pts, dlib"
            " .xml or COCO .json; or a folder.",
        ),
    ],
    output_format: Annotated[
        str | None,
        Option(
            "--format",
            metavar="FORMAT",
            help="The files' suffix in a folder; or labels: pts, dlib, coco or cvat.",
        ),
    ] = None,
    model: options.Model = None,
    box: options.Box = None,
    sheet: options.Sheet = None,
    smoothing: options.Smoothing = True,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find the landmarks of every face in videos, photos, or folders of them."""
    from liptrace.formats.folders import media_files
    from liptrace.jobs.choose_model import ModelChoice
    from liptrace.jobs.contact_sheet import ContactSheet
    from liptrace.jobs.labels import LabelOutput, label_format
    from liptrace.jobs.track import TRACK_SUFFIXES, track_with

    choice, paths = ModelChoice.of(model, options.parse_box(box)), media_files(media)
    inputs = [*paths, model]
    worst = ContactSheet(sheet, choice, inputs) if sheet else None
    labels, outputs = None, {}
    if kind := label_format(output, output_format):
        labels = LabelOutput(output, kind, paths, replace=force)
    else:
        outputs = outputs_for(paths, output, TRACK_SUFFIXES, output_format, ".npz")

    def job(path: str, on_progress: "Progress | None") -> Outcome:
        tracks = track_with(choice, path, outputs.get(path), smoothing, on_progress)
        written = labels.add(path, tracks) if labels else outputs[path]
        if worst:
            worst.add(path, tracks)
        faces = [
            {"id": t.id, "frames": len(t), "start_s": t.times[0], "end_s": t.times[-1]}
            for t in tracks
        ]
        found = count(len(tracks), "face track") if tracks else "no face"
        return _written(path, written, found, has_face=bool(tracks), faces=faces)

    run_each(paths, job, as_json, *(one.finish for one in (labels, worst) if one))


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
    model: options.Model = None,
    box: options.Box = None,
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
            model=model,
            box=options.parse_box(box),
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


def _written(
    path: str, output: Path | None, words: str, *, has_face: bool, **more: object
) -> Outcome:
    from liptrace.sync.matching import NO_FACE

    status, reason = ("measured", None) if has_face else ("undetermined", NO_FACE)
    written = None if output is None else str(output)
    data = {"path": path, "status": status, "reason": reason, "output": written, **more}
    return Outcome(data, [f"{words}; wrote {output or 'nothing'}", *filter(None, [reason])])
