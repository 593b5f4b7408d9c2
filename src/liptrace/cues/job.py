"""Lip shapes and mouth cues from sound alone."""

import math
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from liptrace.core.arrays import Array
from liptrace.core.calls import Progress, entry_point
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.errors import AnyPath, InputError, UsageError, check_range
from liptrace.core.files import Inputs
from liptrace.cues.alignment import align, follow_script, intervals
from liptrace.cues.curves import Articulation
from liptrace.cues.files import PREVIEW, CueFile, choose_format, printer
from liptrace.cues.inference import describe_voice, lip_contours, recognise
from liptrace.cues.result import LipEstimate, Origin
from liptrace.cues.rhubarb import CENTISECONDS_PER_S, CueStyle
from liptrace.cues.script import read_script
from liptrace.cues.timing import choose_cues
from liptrace.cues.vq import class_contours, class_phones, lip_classes, load_lip_model
from liptrace.media.arrays import as_recording
from liptrace.media.probe import probe
from liptrace.pipeline.sound import stream_sound

if TYPE_CHECKING:
    from liptrace.correlate.conditional import ConditionalModel

RATES_HZ = (1, 1000)


@entry_point
def estimate_lips(
    path: AnyPath | BinaryIO | Array,
    sample_rate_hz: float | None = None,
    *,
    script: AnyPath | None = None,
    output: AnyPath | None = None,
    export_format: str | None = None,
    preview: AnyPath | None = None,
    rate_hz: float = FEATURE_RATE_HZ,
    method: Literal["learned", "vq"] = "learned",
    model: "AnyPath | ConditionalModel | None" = None,
    extended_shapes: str = "GHX",
    dat_rate_hz: float = 24,
    dat_preston_blair: bool = False,
    audio_track: int | None = None,
    force: bool = False,
    on_progress: Progress | None = None,
) -> LipEstimate:
    """Estimate mouth cues and lip shapes from speech or song.

    Parameters
    ----------
    path : str, path-like, binary file or ndarray
        Any file that has sound, or (n,) or (n, channels) samples.
    sample_rate_hz : float, optional
        The rate of the samples in an array.
    script : str or path-like, optional
        A text file with what is said, in English. Wherever it does not fit, the sound alone counts.
    output : str or path-like, optional
        Where to save the result, as `LipEstimate.save` does.
    export_format : str, optional
        The format of `output`, if its suffix is not to decide: ``tsv``, ``xml``, ``json``, ``dat``,
        ``csv``, ``arkit``, ``oculus`` or ``textgrid``.
    preview : str or path-like, optional
        A video to write, in which a drawn mouth moves to the sound.
    rate_hz : float
        The frame rate of the curves, from 1 to 1000.
    method : {"learned", "vq"}
        The shipped networks, or the vector quantiser of Sargin et al.
    model : ConditionalModel, str or path-like, optional
        For "vq": a model fitted on one speaker's ``features["mfcc"]`` and ``features["shape"]``.
    extended_shapes : str
        Which of the optional shapes G, H and X the character has.
    dat_rate_hz : float
        The frame rate of a ``dat`` file, from 24 to 100.
    dat_preston_blair : bool
        Give the shapes Preston Blair's names in a ``dat`` file.
    audio_track : int, optional
        The audio track to use, counted from 0.
    force : bool
        Replace an `output` or a `preview` that liptrace cannot tell is its own.
    on_progress : callable, optional
        Called with the seconds read and the seconds in all, which may be None.

    Returns
    -------
    LipEstimate
        The cues, the curves and, with a script, the times of its words and phones.

    Raises
    ------
    InputError
        If the recording, the script or the model cannot be read, or there is no sound.
    OutputError
        If `output` or `preview` may not or cannot be written.
    UsageError
        If a setting is out of range, or a format is unknown.

    Examples
    --------
    >>> lips = liptrace.estimate_lips(demo_clip)
    >>> lips.cues[0].start_s, lips.cues[0].shape
    (0.0, 'X')
    """
    path = as_recording(path, sample_rate_hz)
    style = CueStyle(extended_shapes, dat_rate_hz, dat_preston_blair)
    check_range("the rate", rate_hz, *RATES_HZ)
    if method not in ("learned", "vq"):
        raise UsageError(f"the methods are 'learned' and 'vq', not {method!r}")
    if method != "vq" and model is not None:
        raise UsageError("a model of your own needs the method 'vq'")
    if output is None:
        printer(export_format)
        if choose_format(export_format) == "textgrid" and script is None:
            raise UsageError("a TextGrid needs the script (-d)")
    elif preview is not None and preview in Inputs([output]):
        raise UsageError(f"{output}: the output and the preview need a name each")
    inputs = (path, script, model if isinstance(model, str | PathLike) else None)
    files = [
        CueFile(target, name, inputs, force, has_script=script is not None)
        for target, name in ((preview, PREVIEW), (output, choose_format(export_format, output)))
        if target is not None
    ]
    vq_model = load_lip_model(model) if method == "vq" else None
    words = [] if script is None else read_script(script)
    info = probe(path)
    origin = Origin(info, info.require_audio(audio_track).number, inputs, script is not None)
    describe = partial(lip_classes, vq_model) if vq_model else describe_voice
    sounds = stream_sound(info, origin.audio_track, on_progress)
    if (speech := recognise(sounds, info.duration_s or 0, describe)) is None:
        raise InputError(path, "has no sound")
    # Cut to whole centiseconds, as Rhubarb does.
    centiseconds = math.floor(round(max(speech.end_s, 0) * CENTISECONDS_PER_S, 6))
    duration_s = centiseconds / CENTISECONDS_PER_S
    probabilities = speech.probabilities
    found = align(probabilities, words)
    follow_script(probabilities, found)
    if vq_model:
        probabilities[:] = class_phones(vq_model, speech)
    contours = partial(class_contours, vq_model) if vq_model else lip_contours
    cues = style.restrict(choose_cues(probabilities, duration_s))
    missed = f"{len(words) - len(found)} of the script's {len(words)} words were not found"
    notes = (f"{missed}; the sound alone decides there",) if len(found) < len(words) else ()
    lips = LipEstimate(
        Path(path),
        rate_hz,
        cues,
        *intervals(found, words, duration_s),
        notes,
        style,
        origin,
        Articulation(probabilities, speech.descriptors, contours),
    )
    for file in files:
        file.write(lips)
    return lips
