"""Which face speaks when."""

from liptrace.core.calls import Progress, entry_point
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath
from liptrace.core.files import OutputFile, check_suffix
from liptrace.pipeline.recording import check_max_offset, scan_file
from liptrace.sync.speakers import KIND, Speakers, speaker_writers


@entry_point
def find_speakers(
    path: AnyPath,
    *,
    output: AnyPath | None = None,
    audio: AnyPath | None = None,
    audio_track: int | None = None,
    max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    force: bool = False,
    on_progress: Progress | None = None,
) -> Speakers:
    """Tell which face speaks when, whether or not the video is in sync.

    Parameters
    ----------
    path : str or path-like
        A video with a visible speaker.
    output : str or path-like, optional
        Where to save the result, as `Speakers.save` does.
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
    Speakers
        Every face with its spans of speech, in seconds, as the picture shows them.

    Raises
    ------
    InputError
        If a file cannot be read, or the video holds no picture.
    OutputError
        If the output may not or cannot be written.

    Examples
    --------
    >>> [bool(face.speaking) for face in liptrace.find_speakers(demo_clip).faces]
    [True]
    """
    check_max_offset(max_offset_s)
    writers, file = speaker_writers(on_progress), None
    if output is not None:
        check_suffix(output, writers)
        file = OutputFile(output, KIND, inputs=[path, audio], force=force)
    recording = scan_file(path, audio=audio, audio_track=audio_track, on_progress=on_progress)
    speakers = recording.answer(max_offset_s)[1].speakers
    if file:
        file.write(writers, speakers)
    return speakers
