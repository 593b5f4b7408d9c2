"""A file's sound alone. It is apart from the scanner, so that a job without faces starts sooner."""

import warnings
from collections.abc import Iterator

from liptrace.core.calls import Progress
from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.core.errors import DamageWarning
from liptrace.media.decode import Decoder
from liptrace.media.info import MediaInfo


def stream_sound(
    info: MediaInfo, audio_track: int | None = None, on_progress: Progress | None = None
) -> Iterator[Sound]:
    """A file's sound alone, piece by piece. At its end it warns of damage."""
    with Decoder(info, video=False, audio_track=info.require_audio(audio_track).number) as decoder:
        for sound in decoder:
            assert isinstance(sound, Sound)
            yield sound
            if on_progress:
                on_progress(sound.first_sample / SAMPLE_RATE_HZ, info.duration_s)
    warn_of_damage(info, decoder.damage.describe())


def warn_of_damage(info: MediaInfo, damage: str | None) -> None:
    if damage:
        warnings.warn(f"{info.path}: {damage}", DamageWarning, stacklevel=4)
