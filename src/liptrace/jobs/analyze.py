"""The main job: tracks, features, correlation and sync from one decode."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from liptrace.core.archive import stamp, write_json
from liptrace.core.calls import Progress, entry_point
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath
from liptrace.core.files import OutputFile, writing_together
from liptrace.core.threads import single_threaded
from liptrace.faces.boxes import Box
from liptrace.features.result import FEATURE_WRITERS, Features
from liptrace.features.settings import FeatureSettings
from liptrace.jobs.track import TRACK_WRITERS, Tracks
from liptrace.pipeline.choose_model import Model, ModelChoice
from liptrace.pipeline.extraction import features_of
from liptrace.pipeline.recording import check_max_offset, scan_file
from liptrace.report.comparisons import Comparison, comparisons
from liptrace.report.findings import Findings, SyncFindings
from liptrace.report.kept_mouths import KeptMouths
from liptrace.report.page import render_page
from liptrace.sync.result import SyncResult
from liptrace.sync.speakers import Speakers

DEMO_CLIP = Path(__file__).parent.parent / "demo.mp4"
# The clip is synthetic, and its sound was placed here on purpose.
DEMO_OFFSET_MS = -200
# Of each file, by its name.
_KINDS = {
    "summary.json": "summary",
    "tracks.npz": "tracks",
    "features.npz": "features",
    "report.html": "analysis",
}


@dataclass(frozen=True, eq=False)
class Analysis:
    """All that `analyze` found in one recording.

    Attributes
    ----------
    tracks : Tracks
        Every face's landmarks.
    features : Features
        The speaking face's features, with the sound's MFCCs.
    sync : SyncResult
        The offset and the timeline.
    speakers : Speakers
        Who speaks when.
    summary : dict
        What ``summary.json`` holds.

    Examples
    --------
    >>> liptrace.analyze(demo_clip).save("results")
    """

    tracks: Tracks
    features: Features
    sync: SyncResult
    speakers: Speakers
    summary: dict[str, Any]
    _findings: Findings = field(repr=False)

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the summary, the tracks, the features and the report.

        Parameters
        ----------
        path : str or path-like
            A folder, which is made if need be.
        force : bool
            Replace files that liptrace cannot tell are its own.

        Raises
        ------
        OutputError
            If one of the four may not or cannot be written. Then none is.
        """
        settings = self.summary["settings"]
        inputs = [self.sync.path, settings["audio"], settings["model"]]
        self._write(_output_files(path, inputs, force), partial(comparisons, self._findings))

    def _write(self, files: list[OutputFile], compared: Callable[[], list[Comparison]]) -> None:
        with writing_together(files) as (summary, tracks, features, page):
            write_json(summary, self.summary)
            TRACK_WRITERS[".npz"](self.tracks, tracks)
            FEATURE_WRITERS[".npz"](self.features, features)
            page.write_text(render_page(self._findings, compared), encoding="utf-8")


def _output_files(folder: AnyPath, inputs: list[AnyPath | None], force: bool) -> list[OutputFile]:
    return [
        OutputFile(Path(folder) / name, kind, inputs=inputs, force=force)
        for name, kind in _KINDS.items()
    ]


@entry_point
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
    force: bool = False,
    on_progress: Progress | None = None,
) -> Analysis:
    """Track the lips, extract features, measure sync and find the speakers, in one pass.

    Parameters
    ----------
    path : str or path-like
        A video with a visible speaker.
    output : str or path-like, optional
        A folder to write in, as `Analysis.save` does.
    model : ShapeModel, str or path-like, optional
        A trained shape model, as in `track_faces`.
    box : tuple of float, optional
        Where to start tracking, as in `track_faces`.
    face : int, optional
        The track to take the features from, in place of whoever speaks.
    audio : str or path-like, optional
        A separately recorded sound, which is searched over its whole length.
    audio_track : int, optional
        The audio track to use, counted from 0. Without it the default track is used, and the
        others are tried if that holds no answer.
    max_offset_s : float
        How far to search in each direction, in seconds. Drift and steps are followed beyond it.
    force : bool
        Replace an output that liptrace cannot tell is its own.
    on_progress : callable, optional
        Called with the seconds done and the seconds in all, which may be None.

    Returns
    -------
    Analysis
        The tracks, features, sync, speakers and summary.

    Raises
    ------
    InputError
        If a file cannot be read, or the video holds no picture.
    OutputError
        If the output may not or cannot be written.

    Examples
    --------
    >>> found = liptrace.analyze(demo_clip)
    >>> len(found.tracks), found.sync.status
    (1, 'measured')
    """
    check_max_offset(max_offset_s)
    choice, settings = ModelChoice.of(model, box), FeatureSettings()
    files = None if output is None else _output_files(output, [path, audio, choice.path], force)
    choice.require_lips()
    mouths = KeptMouths(choice.scheme)
    recording, match = scan_file(
        path,
        choice=choice,
        audio=audio,
        audio_track=audio_track,
        features=settings,
        on_faces=mouths.push if files else None,
        on_progress=on_progress,
    ).answer(max_offset_s)
    if match.sync.curve is None:
        # Sound that could not be placed must not stand beside the lips as if it had been.
        recording = replace(recording, separate=None)
    found = SyncFindings(recording.info, recording.key_times, match.sync, match.speakers, audio)
    with single_threaded(), ThreadPoolExecutor(1) as pool:
        # Making the report's clips takes longer than all else that is left.
        compared = pool.submit(comparisons, found, mouths) if files else None
        features = features_of(recording, match, settings, face, align=False)
        recording = replace(recording, scan=recording.scan.tracks_only())
        findings = Findings.of(found, recording, features)
        used = {"face": face, "audio": audio and str(audio), "audio_track": recording.audio_track}
        summary = stamp("summary") | findings.to_json()
        summary["settings"] = choice.settings | used | {"max_offset_s": max_offset_s}
        analysis = Analysis(
            Tracks(recording), features, match.sync, match.speakers, summary, findings
        )
        if files and compared:
            analysis._write(files, compared.result)
    return analysis
