"""Lip shapes and mouth cues from sound alone."""

import math
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.calls import Progress
from liptrace.core.clock import FEATURE_RATE_HZ, SAMPLE_RATE_HZ, Sound
from liptrace.core.errors import AnyPath, DamageWarning, InputError, UsageError
from liptrace.core.files import OutputFile, check_suffix
from liptrace.core.weights import WEIGHTS_FOLDER
from liptrace.cues.arkit import arkit_lines
from liptrace.cues.curves import lip_curves
from liptrace.cues.hearing import Heard, check_lip_model, hear_by_net, hear_by_vq
from liptrace.cues.preview import PREVIEW_RATE_HZ, PREVIEW_SIZE, preview_frames
from liptrace.cues.result import LipEstimate
from liptrace.cues.rhubarb import CENTISECONDS_PER_S, CueStyle, cue_text
from liptrace.cues.timing import choose_cues
from liptrace.features.files import write_feature_csv
from liptrace.features.mfcc import MelAnalyser, MelSpectrogram
from liptrace.media.animation import ANIMATION_SUFFIXES, write_animation
from liptrace.media.decode import Decoder
from liptrace.media.info import MediaInfo
from liptrace.media.probe import probe

if TYPE_CHECKING:
    from liptrace.correlate.conditional import ConditionalModel

EXPORT_FORMATS = ("tsv", "xml", "json", "dat", "csv", "arkit")
RATES_HZ = (1, 1000)
SHIPPED_VQ_MODEL = WEIGHTS_FOLDER / "cues.npz"


def estimate_lips(
    path: AnyPath,
    *,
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
    script: AnyPath | None = None,
    force: bool = False,
    on_progress: Progress | None = None,
) -> LipEstimate:
    """Curves at `rate_hz`, and cues in Rhubarb's shapes, from any file that has sound.

    `output` gets the cues as "tsv", "xml", "json" or "dat", or the curves as "csv" or "arkit": by
    `export_format`, or else by its suffix, or else as "tsv". `preview` is a video to draw.
    `model`, for the method "vq", is fitted on `features["mfcc"]` and `features["shape"]`.
    """
    style = CueStyle(extended_shapes, dat_rate_hz, dat_preston_blair)
    file_format = choose_format(export_format, output)
    if not RATES_HZ[0] <= rate_hz <= RATES_HZ[1]:
        raise UsageError(f"the rate is from {RATES_HZ[0]} to {RATES_HZ[1]} a second, not {rate_hz}")
    inputs = [path, script, model if isinstance(model, str | Path) else None]
    _check_targets(output, preview)
    kind = "cues" if file_format == "xml" and Path(output or "").suffix == ".xml" else None
    file = None if output is None else OutputFile(output, kind, inputs=inputs, force=force)
    video = None if preview is None else OutputFile(preview, "mouths", inputs=inputs, force=force)
    hear = _choose_method(method, model)
    info = probe(path)
    track = info.require_audio(audio_track).number
    spectrogram, duration_s = _listen_from_zero(info, track, on_progress)
    heard = hear(spectrogram)
    cues = style.restrict(choose_cues(heard.chances, duration_s))
    times = _frame_times(duration_s, rate_hz)
    lips = LipEstimate(Path(path), rate_hz, times, lip_curves(heard, times), cues)
    if video:
        times = _frame_times(duration_s, PREVIEW_RATE_HZ)
        frames = preview_frames(times, lip_curves(heard, times), cues)
        with video.writing() as scratch:
            write_animation(scratch, frames, PREVIEW_SIZE, PREVIEW_RATE_HZ, info, track)
    if file and file_format == "csv":
        with file.writing() as scratch:
            write_feature_csv(scratch, lips.to_features())
    elif file:
        file.write_text("".join(export_text(lips, file_format, style)))
    return lips


def choose_format(export_format: str | None, output: AnyPath | None) -> str:
    if export_format is None:
        suffix = Path(output or "").suffix.lower().lstrip(".")
        return suffix if suffix in EXPORT_FORMATS else "tsv"
    if export_format.lower() not in EXPORT_FORMATS:
        raise UsageError(f"the formats are {', '.join(EXPORT_FORMATS)}; not {export_format!r}")
    if export_format.lower() == "csv" and output is None:
        raise UsageError("the csv format needs a file to write (-o)")
    return export_format.lower()


def export_text(lips: LipEstimate, file_format: str, style: CueStyle) -> Iterable[str]:
    """The pieces of a file in any format but "csv"."""
    if file_format == "arkit":
        return arkit_lines(lips.times, lips.blend_shapes(), lips.path, lips.rate_hz)
    return [cue_text(file_format, lips.cues, lips.path, style)]


def _check_targets(output: AnyPath | None, preview: AnyPath | None) -> None:
    if preview is not None:
        check_suffix(preview, ANIMATION_SUFFIXES)
    targets = [target for target in (output, preview) if target is not None]
    if len({Path(target).resolve() for target in targets}) < len(targets):
        raise UsageError(f"{output}: the output and the preview need a name each")


def _choose_method(
    method: str, model: "AnyPath | ConditionalModel | None"
) -> Callable[[MelSpectrogram], Heard]:
    if method not in ("learned", "vq"):
        raise UsageError(f"the method is 'learned' or 'vq', not {method!r}")
    if method == "learned":
        if model is not None:
            raise UsageError("a model of your own needs the method 'vq'")
        return hear_by_net
    from liptrace.correlate.conditional import ConditionalModel

    if not isinstance(model, ConditionalModel):
        model = ConditionalModel.load(SHIPPED_VQ_MODEL if model is None else model)
    check_lip_model(model)
    return partial(hear_by_vq, model=model)


def _listen_from_zero(
    info: MediaInfo, audio_track: int, on_progress: Progress | None
) -> tuple[MelSpectrogram, float]:
    """With silence until the sound starts. Its end is cut to whole centiseconds, as Rhubarb's."""
    analyser, stop = MelAnalyser(), 0
    with Decoder(info, video=False, audio_track=audio_track) as decoder:
        for sound in decoder:
            assert isinstance(sound, Sound)
            while stop < sound.first_sample:
                silence = np.zeros(min(sound.first_sample - stop, SAMPLE_RATE_HZ), np.float32)
                analyser.push(Sound(stop, silence))
                stop += len(silence)
            samples = sound.samples[stop - sound.first_sample :]
            analyser.push(Sound(stop, samples))
            stop += len(samples)
            if on_progress:
                on_progress(stop / SAMPLE_RATE_HZ, info.duration_s)
    if not stop:
        raise InputError(info.path, "has no sound")
    if damage := decoder.damage.describe():
        warnings.warn(f"{info.path}: {damage}", DamageWarning, stacklevel=3)
    return analyser.finish(), stop * CENTISECONDS_PER_S // SAMPLE_RATE_HZ / CENTISECONDS_PER_S


def _frame_times(duration_s: float, rate_hz: float) -> Floats:
    return np.arange(max(math.ceil(round(duration_s * rate_hz, 6)), 1)) / rate_hz
