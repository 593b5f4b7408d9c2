"""Turns one recording into clips, in a scratch folder. Runs in a process of its own."""

import base64
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import cv2

from liptrace.core.archive import read_archive, reading_saved, write_archive
from liptrace.core.calls import Progress
from liptrace.core.clock import Sound
from liptrace.core.errors import InputError
from liptrace.corpus.clip import Clip, make_clip, offset_row
from liptrace.corpus.crops import Order, fill_orders
from liptrace.corpus.cutting import is_whole, plan_cuts
from liptrace.corpus.layouts import Layout
from liptrace.corpus.rows import NO_FACE, Row, failed, judged, why_rejected
from liptrace.corpus.scanning import Remnants, survey_recording
from liptrace.corpus.settings import ClipSettings, Filters
from liptrace.corpus.survey import Survey
from liptrace.corpus.task import Answer, Task, scratch_folder
from liptrace.corpus.transcripts import Transcript, read_transcript
from liptrace.media.clips import WholeSound
from liptrace.media.footage import Footage
from liptrace.media.info import MediaInfo
from liptrace.media.probe import probe

# The part of a recording's work that is done once it is tracked.
TRACKED_SHARE = 0.85


def work(
    task: Task,
    *,
    run_folder: Path,
    layout: Layout,
    settings: ClipSettings,
    filters: Filters | None,
    on_progress: Progress,
) -> Answer:
    """Calls `on_progress` all along, which is how the worker is known not to hang."""
    cv2.setNumThreads(1)
    with scratch_folder(run_folder) as scratch:

        def on_share(share: float) -> None:
            on_progress(share, 1)

        try:
            return _Work(task, layout, settings, filters, scratch, on_share).answer()
        except InputError as error:
            rows = failed("unreadable", error.cause)
            if error.path in task.transcripts:
                rows = failed("bad transcript", f"{Path(error.path).name} {error.cause}")
            return Answer(rows, is_final=not isinstance(error.__cause__, OSError), scratch=scratch)


class _Work:
    def __init__(
        self,
        task: Task,
        layout: Layout,
        settings: ClipSettings,
        filters: Filters | None,
        scratch: Path,
        on_share: Callable[[float], None],
    ) -> None:
        self._task, self._scratch, self._on_share = task, scratch, on_share
        self._layout, self._settings, self._filters = layout, settings, filters
        self._transcript: Transcript | None = None
        if task.transcripts:
            first, *rivals = task.transcripts
            if rivals:
                raise InputError(first, f"and {Path(rivals[0]).name} both fit; keep only one")
            self._transcript = read_transcript(first, self._settings.tier)
        self._info: MediaInfo = probe(task.path)
        if self._info.is_photo:
            raise InputError(task.path, "is a photo, not a video")
        self._size = self._info.require_video().size
        self._remnants = Remnants()
        self._files: dict[str, str] = {}

    def answer(self) -> Answer:
        saved = self._saved_survey()
        survey = saved or self._new_survey()
        clips = self._clips(survey)
        orders = [self._order(clip, n) for n, clip in enumerate(clips) if len(clip.frames)]
        fill_orders(orders, self._info, self._remnants, self._settings, self._still_alive)
        thumbnails = {}
        for order in orders:
            row = order.clip.row
            row["sharpness"] = order.sharpness
            thumbnails[row["clip"]] = base64.b64encode(order.thumbnail).decode()
            if order.video and not why_rejected(row, self._filters):
                self._write_beside(order.video, order.clip)
        rows = judged([_input_row(survey), *(clip.row for clip in clips)], self._filters)
        return Answer(rows, self._files, thumbnails, saved is None, scratch=self._scratch)

    def _still_alive(self) -> None:
        self._on_share(TRACKED_SHARE)

    def _saved_survey(self) -> Survey | None:
        with suppress(InputError), reading_saved(self._task.survey):
            archive = read_archive(self._task.survey)
            if archive.meta["key"] == self._task.survey_key:
                return Survey.from_archive(archive)
        return None

    def _new_survey(self) -> Survey:
        def on_time(time_s: float) -> None:
            self._on_share(TRACKED_SHARE * min(time_s / (self._info.duration_s or 1e9), 1))

        survey, self._remnants = survey_recording(self._info, self._settings, on_time)
        draft, target = self._scratch / "survey.npz", Path(self._task.survey)
        write_archive(draft, survey.to_archive(self._task.survey_key))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
        return survey

    def _clips(self, survey: Survey) -> list[Clip]:
        stem, settings, clips = self._task.stem, self._settings, []
        for number, cut in enumerate(plan_cuts(survey, self._transcript, settings)):
            clips.append(clip := make_clip(survey, cut, self._size, settings))
            clip.row["clip"] = (
                stem if is_whole(self._transcript, settings) else f"{stem}_{number:02}"
            )
            self._still_alive()
        return clips

    def _order(self, clip: Clip, number: int) -> Order:
        is_ruled_out = why_rejected(clip.row, self._filters)
        return Order(clip, None if is_ruled_out else self._scratch / f"{number}.mp4")

    def _write_beside(self, video: Path, clip: Clip) -> None:
        layout, settings, row = self._layout, self._settings, clip.row
        names = layout.files(row["clip"])

        def draft_of(name: str) -> Path:
            self._files[name] = str(draft := video.with_suffix(Path(name).suffix))
            return draft

        draft_of(names.video)
        start_s = float(clip.track.times[0])
        self._sound().write(draft_of(names.audio), start_s, row["samples"], clip.curve)
        write_archive(draft_of(names.landmarks), clip.landmark_archive(settings))
        if row["text"]:
            draft_of(names.text).write_text(layout.cased(row["text"]), encoding="utf-8")
        if settings.pickle_landmarks:
            layout.write_landmark_pickle(draft_of(names.pickle), clip.source.landmarks)
        self._still_alive()

    def _sound(self) -> WholeSound:
        if self._remnants.sound is None:
            self._remnants.sound = WholeSound()
            track = self._info.default_audio_track
            for piece in (
                () if track is None else Footage(self._info, video=False, audio_track=track)
            ):
                assert isinstance(piece, Sound)
                self._remnants.sound.push(piece)
                self._still_alive()
        return self._remnants.sound


def _input_row(survey: Survey) -> Row:
    """Its verdict stands only if there are no clips."""
    sync, (start_s, end_s) = survey.sync, survey.span_s
    row: Row = {"status": "rejected", "reason": NO_FACE, "kept_s": 0.0}
    row["duration_s"] = round(end_s - start_s, 3)
    varying = sync.verdict() if sync.kind in ("drift", "steps") else None
    row["detail"] = "; ".join(filter(None, [survey.damage, sync.reason, varying])) or None
    if sync.offset_ms is not None:
        row |= offset_row(sync.offset_ms, sync.half_interval_ms, sync.confidence)
    return row
