"""PocketSphinx's phone recogniser on a 16 kHz WAV. Runs in the peers' environment.

Prints the processor seconds that decoding took, with the model already loaded.
"""

import sys
import time
import wave

from pocketsphinx import Decoder, get_model_path

UTTERANCE_S = 10


def main(path: str) -> None:
    # The beams and weight that PocketSphinx's guide to phone recognition gives.
    decoder = Decoder(
        allphone=get_model_path("en-us/en-us-phone.lm.bin"),
        lm=None,
        lw=2.0,
        beam=1e-20,
        pbeam=1e-20,
        loglevel="FATAL",
    )
    start_s = time.process_time()
    with wave.open(path) as sound:
        while samples := sound.readframes(UTTERANCE_S * sound.getframerate()):
            decoder.start_utt()
            decoder.process_raw(samples, full_utt=True)
            decoder.end_utt()
    print(time.process_time() - start_s)


if __name__ == "__main__":
    main(sys.argv[1])
