"""The main job: tracks, features, correlation and sync from one decode."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from liptrace.core.archive import stamp, write_json
from liptrace.core.calls import Progress, entry_point
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath
from liptrace.core.files import OutputFile, Writer, writing_together
from liptrace.faces.boxes import Box
from liptrace.features.result import FEATURE_WRITERS, Features
from liptrace.features.settings import FeatureSettings
from liptrace.jobs.track import TRACK_WRITERS, Tracks
from liptrace.pipeline.choose_model import Model, ModelChoice
from liptrace.pipeline.extraction import features_of
from liptrace.pipeline.recording import check_max_offset, scan_file
from liptrace.report.findings import Findings
from liptrace.sync.result import SyncResult
from liptrace.sync.speakers import Speakers

DEMO_CLIP = Path(__file__).parent.parent / "demo.mp4"
# The clip is synthetic, and its sound was placed here on purpose.
DEMO_OFFSET_MS = -200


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
        self._write(
            _output_files(path, [self.sync.path, settings["audio"], settings["model"]], force)
        )

    def _write(self, files: list[OutputFile]) -> None:
        with writing_together(files) as paths:
            for path, (_, write) in zip(paths, _FILES.values(), strict=True):
                write(self, path)


def _write_page(analysis: Analysis, path: Path) -> None:
    from liptrace.report.page import render_page

    path.write_text(render_page(analysis._findings), encoding="utf-8")


# By name: each file's kind and its writer.
_FILES: dict[str, tuple[str, Writer[Analysis]]] = {
    "summary.json": ("summary", lambda found, path: write_json(path, found.summary)),
    "tracks.npz": ("tracks", lambda found, path: TRACK_WRITERS[".npz"](found.tracks, path)),
    "features.npz": ("features", lambda found, path: FEATURE_WRITERS[".npz"](found.features, path)),
    "report.html": ("analysis", _write_page),
}


def _output_files(folder: AnyPath, inputs: list[AnyPath | None], force: bool) -> list[OutputFile]:
    return [
        OutputFile(Path(folder) / name, kind, inputs=inputs, force=force)
        for name, (kind, _) in _FILES.items()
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
    model, box : optional
        As in `track_faces`.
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
    recording, match = scan_file(
        path,
        choice=choice,
        audio=audio,
        audio_track=audio_track,
        features=settings,
        on_progress=on_progress,
    ).answer(max_offset_s)
    if match.sync.curve is None:
        # Sound that could not be placed must not stand beside the lips as if it had been.
        recording = replace(recording, separate=None)
    features = features_of(recording, match, settings, face, align=False)
    findings = Findings.of(recording, match, features, audio)
    used = {"face": face, "audio": audio and str(audio), "audio_track": recording.audio_track}
    summary = stamp("summary") | findings.to_json()
    summary["settings"] = choice.settings | used | {"max_offset_s": max_offset_s}
    analysis = Analysis(Tracks(recording), features, match.sync, match.speakers, summary, findings)
    if files:
        analysis._write(files)
    return analysis
