"""The work on one file. It runs in a worker process, and its pictures are tracked only once."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from liptrace.checking.result import FileCheck, SoundCheck
from liptrace.checking.settings import CheckSettings
from liptrace.core.calls import Progress
from liptrace.core.errors import DamageWarning, InputError
from liptrace.core.files import OutputFile
from liptrace.jobs.sync import measure_sync
from liptrace.media.info import MediaInfo
from liptrace.media.probe import probe
from liptrace.pipeline.recording import Recording, check_max_offset, read_spectrogram, scan_file
from liptrace.report.timeline import longest
from liptrace.sync.matching import Match, undetermined
from liptrace.sync.result import SyncResult
from liptrace.sync.speakers import KIND, Speakers, speaker_writers

logger = logging.getLogger(__name__)

MOST_THUMBNAILS = 6
# With these, a track may hold the right speech, further off than the lips were searched.
FAR_OFF_REASONS = ("dubbed", "too_little_evidence", "out_of_range")


def check_file(path: str, *, settings: CheckSettings, on_progress: Progress) -> FileCheck:
    """Measure each sound that the settings ask for."""
    check_max_offset(settings.max_offset_s)
    with _noting_damage() as damage:
        check = (_check_simply if settings.is_simple else _check)(path, settings, on_progress)
    return replace(check, damage=tuple(damage))


def find_turns(
    task: tuple[str, Path | None], *, settings: CheckSettings, force: bool, on_progress: Progress
) -> tuple[FileCheck, Speakers]:
    """Find who speaks in a file, and write that to the task's output if it has one."""
    check_max_offset(settings.max_offset_s)
    path, output = task
    file = output and OutputFile(output, KIND, inputs=[path, *settings.audio], force=force)
    recording = scan_file(path, audio_track=settings.audio_track, on_progress=on_progress)
    with _noting_damage() as damage:
        sound, match = next(_matches(recording, settings, on_progress))
    speakers = replace(match.speakers, notes=(*match.speakers.notes, *damage))
    if file:
        file.write(speaker_writers(on_progress), speakers)
    info, span_s = recording.info, recording.scan.span_s
    return FileCheck(path, (sound,), None, info, span_s, turns=_turns(speakers)), speakers


@contextmanager
def _noting_damage() -> Iterator[list[str]]:
    """Gathers what further tracks and recorders warn of, so that the reports can say it."""
    damage: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DamageWarning)
        yield damage
    for warning in caught:
        if warning.category is DamageWarning:
            damage.append(str(warning.message))
        else:
            logger.warning("%s: %s", warning.category.__name__, warning.message)


def _check(path: str, settings: CheckSettings, on_progress: Progress) -> FileCheck:
    recording = scan_file(path, audio_track=settings.audio_track, on_progress=on_progress)
    is_every = settings.all_tracks and len(recording.info.audio_tracks) > 1
    found = list((_every_track if is_every else _matches)(recording, settings, on_progress))
    sounds = [sound for sound, _ in found]
    if settings.audio and not settings.limits and any(sound.sync.curve for sound in sounds):
        # On a shoot, some recordings are of other takes.
        sounds = [replace(sound, is_aside=not sound.sync.curve) for sound in sounds]
    turns = max((_turns(match.speakers) for _, match in found), key=len)
    if settings.with_thumbnails:
        sounds = [_with_thumbnails(sound, recording, on_progress) for sound in sounds]
    unchecked = _unchecked(recording.info, sounds)
    span_s = recording.scan.span_s
    return FileCheck(path, tuple(sounds), None, recording.info, span_s, unchecked, turns)


def _check_simply(path: str, settings: CheckSettings, on_progress: Progress) -> FileCheck:
    audio = next(iter(settings.audio), None)
    sync = measure_sync(
        path,
        method=settings.method,
        audio=audio,
        audio_track=settings.audio_track,
        max_offset_s=settings.max_offset_s,
        quick=settings.quick,
        on_progress=on_progress,
    )
    info, recorder = probe(path), None if audio is None else probe(audio)
    sound = SoundCheck(sync, audio or _track_name(info, sync), settings.limits, recorder)
    span_s = 0.0, info.duration_s or 0.0
    return FileCheck(path, (sound,), None, info, span_s, _unchecked(info, [sound]))


def _matches(
    recording: Recording, settings: CheckSettings, on_progress: Progress
) -> Iterator[tuple[SoundCheck, Match]]:
    """The match with each separate recording, or else with the file's own sound."""
    for audio in settings.audio:
        recorder = probe(audio)
        if (separate := read_spectrogram(recorder, None, on_progress)) is None:
            raise InputError(audio, "has no sound")
        recorder = replace(recorder, duration_s=recorder.duration_s or float(separate.times[-1]))
        match = replace(recording, separate=separate).answer(settings.max_offset_s, on_progress)[1]
        yield SoundCheck(match.sync, audio, settings.limits, recorder), match
    if not settings.audio:
        match = recording.answer(settings.max_offset_s, on_progress)[1]
        name = _track_name(recording.info, match.sync)
        yield SoundCheck(match.sync, name, settings.limits), match


def _every_track(
    recording: Recording, settings: CheckSettings, on_progress: Progress
) -> Iterator[tuple[SoundCheck, Match]]:
    """Only one sound is held at a time, beside the first that matches the lips."""
    matches: list[Match] = []
    reference = None
    for track in recording.info.audio_tracks:
        try:
            is_read = track.number == recording.audio_track
            own = recording if is_read else recording.with_track(track.number, on_progress)
            matches.append(own.match(settings.max_offset_s))
            reference = reference or (own if matches[-1].sync.curve else None)
        except InputError as error:
            matches.append(Match.of(undetermined("no_sound", error.cause), []))
    for track, match in zip(recording.info.audio_tracks, matches, strict=True):
        sync = match.sync
        if reference and sync.reason_code in FAR_OFF_REASONS:
            sync = _far_off(reference, track.number, settings, on_progress) or sync
        # Each is named beside its verdict, so no note need say which was used.
        sync = replace(sync, path=recording.path, audio_track=track.number, notes=recording.notes)
        is_aside = reference is not None and sync.reason_code in ("dubbed", "no_speech")
        yield SoundCheck(sync, track.describe(), settings.limits, is_aside=is_aside), match


def _far_off(
    reference: Recording, number: int, settings: CheckSettings, on_progress: Progress
) -> SyncResult | None:
    """A track's offset, however large, if a matching track finds its place and the lips agree."""
    separate = read_spectrogram(reference.info, number, on_progress)
    sync = replace(reference, separate=separate).match(settings.max_offset_s).sync
    return replace(sync, is_separate=False) if sync.curve and sync.method != "sound" else None


def _with_thumbnails(sound: SoundCheck, recording: Recording, on_progress: Progress) -> SoundCheck:
    from liptrace.report.portrait import thumbnail_uri

    thumbnails = {}
    for span in longest(sound.bad_spans, MOST_THUMBNAILS):
        track, middle_s = recording.scan.tracks[span.face or 0], span.start_s + span.duration_s / 2
        thumbnails[span] = thumbnail_uri(recording.info, track, middle_s)
        on_progress(1, 1)
    return replace(sound, thumbnails=thumbnails)


def _track_name(info: MediaInfo, sync: SyncResult) -> str:
    return "" if sync.audio_track is None else info.audio_tracks[sync.audio_track].describe()


def _unchecked(info: MediaInfo, sounds: list[SoundCheck]) -> tuple[int, ...]:
    checked = {sound.sync.audio_track for sound in sounds}
    own = () if sounds[0].recorder else info.audio_tracks
    return tuple(track.number for track in own if track.number not in checked)


def _turns(speakers: Speakers) -> tuple[tuple[float, float, int], ...]:
    return tuple(sorted((*span, face.person) for face in speakers.faces for span in face.speaking))
