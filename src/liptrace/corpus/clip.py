"""One clip: which frames it shows, where they are cropped, its sound, and its row in the table."""

from dataclasses import dataclass, replace

import numpy as np

from liptrace.core.archive import Archive
from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.core.frame import stretch
from liptrace.core.offsets import OffsetCurve
from liptrace.core.track import Track, tracks_to_archive
from liptrace.corpus.alignment import UnalignableError, crop_matrices, face_widths_px, filled
from liptrace.corpus.cutting import Cut, face_of
from liptrace.corpus.rows import NO_FACE, OUT_OF_RANGE, Row
from liptrace.corpus.settings import ClipSettings, as_plain
from liptrace.corpus.survey import SpeakerTrack, Survey
from liptrace.features.pose import POSE_NAMES, head_pose_deg
from liptrace.sync.quality import LEAST_SPEECH_S

UNMOVED = OffsetCurve.constant(0)


@dataclass(frozen=True, eq=False)
class Clip:
    """`frames` is (n,) source frames and `matrices` (n, 3, 3) from each crop to its picture.

    Both are empty where the row has a fault. `track` has the landmarks that were used, with the
    clip's own times on the recording's clock; `source` has those of every frame that it spans.
    """

    row: Row
    frames: Array
    matrices: Floats
    track: Track
    source: Track
    curve: OffsetCurve = UNMOVED

    @property
    def is_seen(self) -> Array:
        """(n,): whether each crop's landmarks were measured, rather than filled in."""
        landmarks = self.source.landmarks[self.frames - self.source.first_frame]
        return np.isfinite(landmarks).all(axis=(1, 2))

    @property
    def points_in_crops(self) -> Floats:
        """(n, points, 2): the landmarks in each crop's own pixels."""
        to_crops = np.linalg.inv(self.matrices)[:, :2]
        return self.track.landmarks @ to_crops[..., :2].transpose(0, 2, 1) + to_crops[:, None, :, 2]

    def landmark_archive(self, settings: ClipSettings) -> Archive:
        tracks = tracks_to_archive([self.track], as_plain(settings))
        cropping = {"source_frames": self.frames, "crop_to_source": self.matrices}
        return Archive(tracks.kind, tracks.meta, {**tracks.arrays, **cropping})


def resampled(times: Floats, period_s: float, rate_hz: float) -> tuple[Floats, Array]:
    """Even times from the first frame's on, and for each the index of the nearest frame."""
    count = int((times[-1] + period_s / 2 - times[0]) * rate_hz - 1e-6) + 1
    even = times[0] + np.arange(count) / rate_hz
    return even, np.searchsorted((times[1:] + times[:-1]) / 2, even)


def make_clip(survey: Survey, cut: Cut, size: tuple[int, int], settings: ClipSettings) -> Clip:
    """`size` is the picture's. The row lacks only what must be seen in the crops."""
    face, shot_changes = face_of(survey, cut)
    source = face.track
    row = _rounded(start_s=cut.start_s, duration_s=cut.end_s - cut.start_s) | {"text": cut.text}

    def faulty(fault: str) -> Clip:
        return Clip(row | {"fault": fault}, np.zeros(0, int), np.zeros((0, 3, 3)), source, source)

    if not len(source):
        is_inside = cut.start_s < survey.span_s[1] and cut.end_s > survey.span_s[0]
        return faulty("too short" if is_inside else "outside the recording")
    times, nearest = resampled(source.times, survey.period_s, settings.rate_hz)
    duration_s = len(times) / settings.rate_hz
    curve, sound_row = _sound(survey, face, float(times[0]), duration_s, settings)
    row |= sound_row | _rounded(start_s=times[0], duration_s=duration_s)
    row |= {"frames": len(times), "samples": round(duration_s * SAMPLE_RATE_HZ)}
    row |= {"shot_changes": shot_changes}
    if survey.damage and (cut.start_s, cut.end_s) == survey.span_s and cut.text:
        row |= {"flaw": "damaged", "detail": survey.damage}
    if len(face.seen):
        row |= _face_row(survey, face, cut) | {"person": source.person}
        landmarks = filled(source.times, source.landmarks)[nearest]
        try:
            matrices = crop_matrices(landmarks, settings, source.scheme)
        except UnalignableError as error:
            return faulty(str(error))
    elif settings.preset == "av-hubert":
        row |= {"flaw": NO_FACE, "detail": "no face was found, so a crop is the whole picture"}
        landmarks = source.landmarks[nearest]
        matrices = np.tile(stretch((settings.side_px, settings.side_px), size), (len(times), 1, 1))
    else:
        return faulty("mouth hidden" if survey.has_face[face.first : face.stop].any() else NO_FACE)
    rows = {name: getattr(source, name)[nearest] for name in ("confidence", "visible", "yaw_deg")}
    track = replace(source, id=0, times=times, landmarks=landmarks, **rows)
    return Clip(row, face.first + nearest, matrices, track, source, curve)


def _face_row(survey: Survey, face: SpeakerTrack, cut: Cut) -> Row:
    landmarks = face.track.landmarks[face.seen - face.first]
    moments_s = [cut.start_s - survey.period_s, *survey.times[face.seen], cut.end_s]
    angles_deg = np.median(head_pose_deg(landmarks, face.track.scheme), axis=0)
    if np.isfinite(yaws_deg := face.track.yaw_deg[face.seen - face.first]).all():
        angles_deg[0] = np.median(yaws_deg)  # The network's own holds up to full profile.
    return _rounded(
        2,
        gap_s=max(np.diff(moments_s).max() - survey.period_s, 0),
        face_px=float(np.median(face_widths_px(landmarks, face.track.scheme))),
        **{f"{name}_deg": angle for name, angle in zip(POSE_NAMES, angles_deg, strict=True)},
    )


def _sound(
    survey: Survey, face: SpeakerTrack, start_s: float, duration_s: float, settings: ClipSettings
) -> tuple[OffsetCurve, Row]:
    """How the clip's sound is moved, and what is known of it."""
    sync, curve = survey.sync, UNMOVED
    is_speech = survey.voice[face.first : face.stop] > 0.5
    row = _rounded(speech_share=is_speech.mean(), shift_ms=0) | {"detail": sync.reason}
    row |= _rounded(
        mismatched_s=survey.is_mismatched[face.first : face.stop].sum() * survey.period_s
    )
    row |= _rounded(others_s=survey.is_anothers_turn(face).sum() * survey.period_s)
    if len(scores := face.scores[np.isfinite(face.scores)]) * survey.period_s >= LEAST_SPEECH_S:
        row |= _rounded(score=scores.mean())
    if is_speech.any():
        row |= _rounded(overlap_share=survey.is_overlap[face.first : face.stop][is_speech].mean())
    if sync.is_out_of_range:
        row |= {"flaw": OUT_OF_RANGE}
    if sync.curve:
        offsets_ms = sync.curve.offset_ms_at(start_s + duration_s * np.array([0, 0.5, 0.999]))
        middle_ms, half_ms = offsets_ms[1], sync.half_interval_ms
        row |= offset_row(middle_ms, half_ms, sync.confidence)
        if is_speech.any():
            row |= _rounded(speaker_share=(face.speaking[is_speech] > 0.5).mean())
        if settings.sync and np.abs(offsets_ms).max() > half_ms:
            curve = sync.curve
            row |= _rounded(1, shift_ms=middle_ms)
    low_s, high_s = survey.sound_span_s
    heard_s = curve.sound_times_s(np.array([start_s, start_s + duration_s - 1e-6]))
    beyond_s = max(low_s - heard_s[0], 0) + max(heard_s[1] - high_s, 0)
    row |= _rounded(padded_s=min(beyond_s, duration_s))
    return curve, row if high_s > low_s else row | {"flaw": "no sound"}


def offset_row(offset_ms: float, half_interval_ms: float, confidence: float) -> Row:
    low_ms, high_ms = offset_ms - half_interval_ms, offset_ms + half_interval_ms
    offsets = _rounded(1, offset_ms=offset_ms, offset_low_ms=low_ms, offset_high_ms=high_ms)
    return offsets | _rounded(4, confidence=confidence)


def _rounded(digits: int = 3, /, **values: float) -> Row:
    return {
        name: round(float(value), digits) + 0.0 if np.isfinite(value) else None
        for name, value in values.items()
    }
