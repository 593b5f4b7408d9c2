"""Which face speaks when."""

from pathlib import Path

from liptrace.core.calls import Progress
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath
from liptrace.core.files import atomic_output, check_output, check_suffix
from liptrace.formats.speaker_files import write_ava_csv, write_rttm
from liptrace.media.overlay import VIDEO_SUFFIXES
from liptrace.pipeline.recording import check_max_offset, scan_file
from liptrace.report.drawing import speaker_painter
from liptrace.sync.speakers import Speakers

SPEAKER_SUFFIXES = VIDEO_SUFFIXES | {".csv", ".rttm"}


def find_speakers(
    path: AnyPath,
    *,
    output: AnyPath | None = None,
    audio_track: int | None = None,
    max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    on_progress: Progress | None = None,
) -> Speakers:
    """A score and the spans of speech for every face, whether or not the file is in sync.

    `output` also gets them, by its suffix: AVA-ActiveSpeaker `.csv`, `.rttm`, or the video with the
    speaker marked.
    """
    check_max_offset(max_offset_s)
    if output is not None:
        suffix = check_suffix(output, SPEAKER_SUFFIXES)
        check_output(output, inputs=[path])
    recording = scan_file(path, audio_track=audio_track, on_progress=on_progress)
    speakers = recording.match(max_offset_s).speakers
    if output is None:
        return speakers
    info, faces, name = recording.info, speakers.faces, Path(path).stem
    if suffix == ".csv":
        size = info.require_video().size
        write_ava_csv(output, name, size, [(face.track, face.probability) for face in faces])
    elif suffix == ".rttm":
        write_rttm(output, name, [(*span, face.id) for face in faces for span in face.speaking])
    else:
        with atomic_output(output) as scratch:
            recording.write_overlay(scratch, speaker_painter(faces), on_progress)
    return speakers
