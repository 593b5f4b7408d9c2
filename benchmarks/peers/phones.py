"""PocketSphinx's phone recogniser, which Rhubarb Lip Sync is built on."""

import wave
from collections.abc import Sequence
from pathlib import Path

from benchmarks.timing import Cost, Stopwatch

UTTERANCE_S = 10


def time_files(paths: Sequence[Path]) -> Cost:
    """The cost of decoding WAV files of 16 kHz, with the model already loaded."""
    from pocketsphinx import Decoder, get_model_path

    # The beams and weight that PocketSphinx's guide to phone recognition gives.
    decoder = Decoder(
        allphone=get_model_path("en-us/en-us-phone.lm.bin"),
        lm=None,
        lw=2.0,
        beam=1e-20,
        pbeam=1e-20,
        loglevel="FATAL",
    )
    stopwatch = Stopwatch()
    for path in paths:
        with wave.open(str(path)) as sound:
            while samples := sound.readframes(UTTERANCE_S * sound.getframerate()):
                decoder.start_utt()
                decoder.process_raw(samples, full_utt=True)
                decoder.end_utt()
    return stopwatch.read()
