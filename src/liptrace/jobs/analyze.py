"""The main job: tracks, features, correlation and sync from one decode."""

import json
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from liptrace.core.archive import stamp
from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath
from liptrace.core.files import atomic_output, check_output
from liptrace.core.track import Track
from liptrace.faces.boxes import Box
from liptrace.features.result import Features
from liptrace.features.settings import FeatureSettings
from liptrace.jobs.features import features_of, write_features
from liptrace.jobs.track import TRACK_WRITERS, Tracks
from liptrace.pipeline.choose_model import Model, ModelChoice
from liptrace.pipeline.recording import check_max_offset, scan_file
from liptrace.report.findings import Findings, find_correlations, what_is_missing
from liptrace.sync.result import SyncResult
from liptrace.sync.speakers import Speakers

FILE_NAMES = ("summary.json", "tracks.npz", "features.npz", "report.html")
DEMO_CLIP = Path(__file__).parent.parent / "demo.mp4"
# The clip is synthetic, and its sound was placed here on purpose.
DEMO_OFFSET_MS = -200


@dataclass(frozen=True, eq=False)
class Analysis:
    """`summary` is what `summary.json` holds."""

    tracks: list[Track]
    features: Features
    sync: SyncResult
    speakers: Speakers
    summary: dict[str, Any]


def analyze(
    path: AnyPath,
    output: AnyPath | None = None,
    *,
    model: "Model | None" = None,
    box: Box | None = None,
    face: int | None = None,
    audio: AnyPath | None = None,
    audio_track: int | None = None,
    max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    on_progress: Progress | None = None,
) -> Analysis:
    """With an `output` folder, also writes the summary, tracks, features and report there.

    `model` and `box` are as in `track_faces`.
    """
    check_max_offset(max_offset_s)
    choice = ModelChoice.of(model, box)
    targets = [] if output is None else [Path(output) / name for name in FILE_NAMES]
    for target in targets:
        check_output(target, inputs=[path, audio, choice.path])
    settings = FeatureSettings()
    recording = scan_file(
        path,
        choice=choice,
        audio=audio,
        audio_track=audio_track,
        features=settings,
        on_progress=on_progress,
    )
    match = recording.match(max_offset_s)
    if audio is not None and match.sync.curve is None:
        # Sound that could not be placed must not stand beside the lips as if it had been.
        recording = replace(recording, separate=None)
    features = features_of(recording, match, settings, face, align=False)
    scanned, sync = recording.scan, match.sync
    findings = Findings(
        recording.info,
        scanned.span_s,
        sync,
        match.speakers,
        features,
        recording.sound,
        find_correlations(features, sync.curve),
        what_is_missing(features, sync, scanned.span_s),
    )
    summary = (
        stamp("summary")
        | findings.to_json()
        | {
            "frames": len(scanned.frame_times),
            "settings": {
                **choice.settings,
                "face": face,
                "audio": audio and str(audio),
                "audio_track": recording.audio_track,
                "max_offset_s": max_offset_s,
            },
        }
    )
    if targets:
        from liptrace.report.page import render_page

        page = render_page(findings)
        # None of the four gets its name until all are written.
        with ExitStack() as stack:
            summary_path, tracks_path, features_path, page_path = (
                stack.enter_context(atomic_output(target)) for target in targets
            )
            summary_path.write_text(json.dumps(summary, indent=1) + "\n", encoding="utf-8")
            TRACK_WRITERS[".npz"](Tracks(recording), tracks_path)
            write_features(features_path, features)
            page_path.write_text(page, encoding="utf-8")
    return Analysis(scanned.tracks, features, sync, match.speakers, summary)
