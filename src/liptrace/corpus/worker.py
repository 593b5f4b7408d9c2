"""Turns one recording into clips, in a scratch folder. Runs in a process of its own."""

import base64
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import cv2

from liptrace.core.archive import read_archive, reading_saved, write_archive
from liptrace.core.calls import Progress
from liptrace.core.clock import Sound
from liptrace.core.errors import InputError
from liptrace.corpus.clip import Clip, make_clip, offset_row
from liptrace.corpus.crops import CropRequest, make_crops
from liptrace.corpus.cutting import is_whole, plan_cuts
from liptrace.corpus.gaps import gap_rows
from liptrace.corpus.picture_cache import PictureCache
from liptrace.corpus.rows import NO_FACE, OUT_OF_RANGE, Row, failed, judged, why_rejected
from liptrace.corpus.scanning import survey_recording
from liptrace.corpus.survey import Survey
from liptrace.corpus.task import Recipe, Task, TaskResult, scratch_folder
from liptrace.corpus.transcripts import Transcript, read_transcript
from liptrace.media.clips import WholeSound, add_sound
from liptrace.media.footage import Footage
from liptrace.media.probe import probe
from liptrace.pipeline.choose_model import ModelChoice

# The part of a recording's work that is done once it is tracked.
TRACKED_SHARE = 0.85


def work(task: Task, *, recipe: Recipe, run_folder: Path, on_progress: Progress) -> TaskResult:
    """Calls `on_progress` all along, which is how the worker is known not to hang."""
    cv2.setNumThreads(1)
    with scratch_folder(run_folder) as scratch, closing(PictureCache(scratch)) as pictures:
        try:
            return _ClipMaker(task, recipe, scratch, pictures, on_progress).run()
        except InputError as error:
            rows = failed("unreadable", error.cause)
            if error.path in task.transcripts:
                rows = failed("bad transcript", f"{Path(error.path).name} {error.cause}")
            # A permission, or a network disk, can recover while the file stays the same.
            cause = error.__cause__
            may_pass = isinstance(cause, OSError) and not isinstance(cause, FileNotFoundError)
            return TaskResult(rows, is_final=not may_pass, scratch=scratch)


@cache
def _model_choice(path: str | None) -> ModelChoice:
    return ModelChoice.of(path, None)


def _transcript(task: Task, tier: str | None) -> Transcript | None:
    found = {path: each for path in task.transcripts if (each := read_transcript(path, tier))}
    if len(found) > 1:
        first, second, *_ = found
        raise InputError(first, f"and {Path(second).name} both fit; keep only one")
    return next(iter(found.values()), None)


class _ClipMaker:
    def __init__(
        self,
        task: Task,
        recipe: Recipe,
        scratch: Path,
        pictures: PictureCache,
        on_progress: Progress,
    ) -> None:
        self._task, self._recipe, self._scratch = task, recipe, scratch
        self._pictures, self._on_progress = pictures, on_progress
        self._transcript = _transcript(task, recipe.settings.tier)
        self._info = probe(task.path)
        if self._info.is_photo:
            raise InputError(task.path, "is a photo, not a video")
        self._size = self._info.require_video().size
        self._sound: WholeSound | None = None
        self._files: dict[str, str] = {}

    def run(self) -> TaskResult:
        filters, saved = self._recipe.filters, self._saved_survey()
        survey = saved or self._new_survey()
        clips = self._clips(survey)
        requests = [
            CropRequest(
                clip, None if why_rejected(clip.row, filters) else self._scratch / f"{n}.mp4"
            )
            for n, clip in enumerate(clips)
            if len(clip.frames)
        ]
        make_crops(requests, self._info, self._pictures, self._recipe.settings, self._report)
        thumbnails = {}
        for request in requests:
            row = request.clip.row
            row["sharpness"] = request.sharpness
            thumbnails[row["clip"]] = base64.b64encode(request.thumbnail).decode()
            if request.video and not why_rejected(row, filters):
                self._write_beside(request.video, request.clip)
        rows = [clip.row for clip in clips]
        gaps = gap_rows(survey, rows, is_transcribed=bool(self._transcript))
        rows = judged([_input_row(survey, gaps), *rows], filters)
        return TaskResult(rows, self._files, thumbnails, saved is None, scratch=self._scratch)

    def _report(self, share: float = TRACKED_SHARE) -> None:
        self._on_progress(share, 1)

    def _saved_survey(self) -> Survey | None:
        with suppress(InputError), reading_saved(self._task.survey):
            archive = read_archive(self._task.survey)
            if archive.meta["key"] == self._task.survey_key:
                return Survey.from_archive(archive)
        return None

    def _new_survey(self) -> Survey:
        def on_time(time_s: float) -> None:
            self._report(TRACKED_SHARE * min(time_s / (self._info.duration_s or 1e9), 1))

        choice, settings = _model_choice(self._recipe.model), self._recipe.settings
        survey, self._sound = survey_recording(
            self._info, choice, settings, self._pictures, on_time
        )
        draft, target = self._scratch / "survey.npz", Path(self._task.survey)
        write_archive(draft, survey.to_archive(self._task.survey_key))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
        return survey

    def _clips(self, survey: Survey) -> list[Clip]:
        stem, settings, clips = self._task.stem, self._recipe.settings, []
        for number, cut in enumerate(plan_cuts(survey, self._transcript, settings)):
            clips.append(clip := make_clip(survey, cut, self._size, settings))
            clip.row["clip"] = (
                stem if is_whole(self._transcript, settings) else f"{stem}_{number:02}"
            )
            if doubt := self._transcript and self._transcript.doubt_in(cut.text or ""):
                detail = "; ".join(filter(None, [clip.row.get("detail"), doubt]))
                clip.row.update(text=None, flaw=clip.row.get("flaw", "text unclear"), detail=detail)
            self._report()
        return clips

    def _write_beside(self, video: Path, clip: Clip) -> None:
        layout, settings, row = self._recipe.layout, self._recipe.settings, clip.row
        names = layout.files(row["clip"])

        def draft_of(name: str) -> Path:
            self._files[name] = str(draft := video.with_suffix(Path(name).suffix))
            return draft

        draft_of(names.video)
        start_s = float(clip.track.times[0])
        sound = self._sound = self._sound or self._decoded_sound()
        samples = sound.write(draft_of(names.audio), start_s, row["samples"], clip.curve)
        write_archive(draft_of(names.landmarks), clip.landmark_archive(settings))
        if label := layout.label(row["text"] or ""):
            draft_of(names.text).write_text(label, encoding="utf-8")
        if settings.pickle_landmarks:
            layout.write_landmark_pickle(draft_of(names.pickle), clip.source.landmarks)
        if settings.preset == "talking-face":
            add_sound(video.rename(video.with_stem("silent")), samples, video)
            points = clip.points_in_crops
            layout.write_musetalk_meta(draft_of(names.meta), row["clip"], points, settings.side_px)
        self._report()

    def _decoded_sound(self) -> WholeSound:
        sound, track = WholeSound(), self._info.default_audio_track
        if track is not None:
            for piece in Footage(self._info, video=False, audio_track=track):
                assert isinstance(piece, Sound)
                sound.push(piece)
                self._report()
        return sound


def _input_row(survey: Survey, gaps: list[Row]) -> Row:
    """Its verdict stands only if there are no clips."""
    sync, (start_s, end_s) = survey.sync, survey.span_s
    reason = "mouth hidden" if survey.has_face.any() else NO_FACE
    reason = OUT_OF_RANGE if sync.is_out_of_range else reason
    row: Row = {"status": "rejected", "reason": reason, "kept_s": 0.0}
    row |= {"start_s": round(start_s, 3), "duration_s": round(end_s - start_s, 3), "gaps": gaps}
    row["detail"] = "; ".join(filter(None, [survey.damage, sync.remark])) or None
    if sync.offset_ms is not None:
        row |= offset_row(sync.offset_ms, sync.half_interval_ms, sync.confidence)
    return row
