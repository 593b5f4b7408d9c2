"""The commands about the lips themselves: analyze, demo and track."""

import io
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import liptrace
from liptrace.cli import options
from liptrace.cli.messages import speaker_headline
from liptrace.cli.running import Printout, outputs_for, run_each
from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.text import count, printable

if TYPE_CHECKING:
    from liptrace.core.track import Track
    from liptrace.sync.result import SyncResult


def analyze(
    video: options.Video,
    output: options.Folder,
    model: options.Model = None,
    box: options.Box = None,
    face: options.Face = None,
    audio: options.Audio = None,
    audio_track: options.AudioTrack = None,
    max_offset_s: options.MaxOffset = DEFAULT_MAX_OFFSET_S,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Track the lips, extract features, measure sync and write a report."""

    def job(path: str, on_progress: Progress | None) -> Printout:
        found = liptrace.analyze(
            path,
            output,
            model=model,
            box=options.parse_box(box),
            face=face,
            audio=audio,
            audio_track=audio_track,
            max_offset_s=max_offset_s,
            force=force,
            on_progress=on_progress,
        )
        lines = [
            found.sync.verdict(),
            *filter(None, [found.sync.advice()]),
            speaker_headline(found.speakers),
            *found.summary["missing"],
            f"report: {Path(output) / 'report.html'}",
        ]
        return Printout(found.summary, lines)

    run_each([video], job, as_json)


def demo(
    output: options.Folder = "liptrace-demo",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Analyze the synthetic clip that comes with liptrace."""
    from liptrace.jobs.analyze import DEMO_CLIP, DEMO_OFFSET_MS
    from liptrace.jobs.samples import copy_samples
    from liptrace.sync.verdict import offset_in_words

    if not as_json:
        made = f"its sound put {offset_in_words(DEMO_OFFSET_MS)} on purpose"
        print(f"The demo clip is synthetic: a portrait moved to a synthetic voice, {made}.")
    copy_samples(samples := Path(output) / "samples", force=force)
    if not as_json:
        print(f"samples for the walkthroughs: {printable(str(samples))}")
    analyze(str(DEMO_CLIP), output, force=force, as_json=as_json)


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
    from liptrace.jobs.track import TRACK_WRITERS, track_with
    from liptrace.labelling.contact_sheet import ContactSheet
    from liptrace.labelling.export import COLLECTIONS, LabelOutput, label_format
    from liptrace.pipeline.choose_model import ModelChoice

    choice, paths = ModelChoice.of(model, options.parse_box(box)), media_files(media)
    inputs = [*paths, model]
    worst = ContactSheet(sheet, choice, inputs, force=force) if sheet else None
    labels, outputs = None, {}
    pending: set[Path] = set()  # label files that are written after the last input
    if kind := label_format(output, output_format):
        labels = LabelOutput(output, kind, paths, force=force)
    else:
        outputs = outputs_for(paths, output, TRACK_WRITERS, output_format, ".npz")

    def job(path: str, on_progress: Progress | None) -> Printout:
        if labels:
            labels.check(path)
        tracks = track_with(choice, path, outputs.get(path), smoothing, force, on_progress)
        written = labels.add(path, tracks) if labels else outputs[path]
        if worst:
            worst.add(path, tracks)
        faces = [
            {
                "id": t.id,
                "person": t.person,
                "rotation_deg": t.rotation_deg,
                "frames": len(t),
                "start_s": t.times[0],
                "end_s": t.times[-1],
            }
            for t in tracks
        ]
        found = count(len(tracks), "face track") if tracks else "no face"
        output_name = None if written is None else str(written)
        data = {"path": path, "status": "measured", "reason": None, "output": output_name}
        lines = [f"{found}; wrote {written or 'nothing'}"]
        if labels and written and kind in COLLECTIONS:
            lines = [found]
            pending.add(written)
        if obstacle := _why_no_lips(tracks):
            data.update(status=obstacle.status, reason=obstacle.reason)
            lines.append(obstacle.reason or "")
        return Printout(data | {"faces": faces}, [*lines, *tracks.notes])

    def finish() -> None:
        for one in (labels, worst):
            if one:
                one.finish()
        for file in [*pending, *filter(None, [sheet])] * (not as_json):
            print(f"wrote {printable(str(file))}")
        print(held.getvalue(), end="", file=shown)

    # JSON names the label file, so it waits until that exists.
    shown, held = sys.stdout, io.StringIO()
    with redirect_stdout(held if as_json and kind in COLLECTIONS else shown):
        run_each(paths, job, as_json, finish)


def _why_no_lips(tracks: "list[Track]") -> "SyncResult | None":
    """The reason as `sync` gives it. Its modules are loaded only if there is one."""
    if any(not track.is_mouth_hidden for track in tracks):
        return None
    from liptrace.sync.matching import why_no_lips

    return why_no_lips(tracks)


COMMANDS = (analyze, demo, track)
