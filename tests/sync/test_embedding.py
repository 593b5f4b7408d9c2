import numpy as np

from liptrace.features.mfcc import mel_spectrogram
from liptrace.sync.embedding import embed_sound, read_lips
from liptrace.sync.signals import LIP_WIDTH


def test_chunks_leave_no_seams(talk, monkeypatch):
    sound = mel_spectrogram(np.tile(talk.sound, 3))
    times = np.arange(700) / 25
    lips = np.random.default_rng(0).normal(size=(700, LIP_WIDTH)).astype(np.float16)
    lips[200:230] = np.nan

    def embed():
        series = *vars(embed_sound(sound)).values(), *vars(read_lips(times, lips)).values()
        return [one.values for one in series]

    whole = embed()
    monkeypatch.setattr("liptrace.sync.signals.CHUNK_HOPS", 300)
    for chunked, expected in zip(embed(), whole, strict=True):
        np.testing.assert_allclose(chunked, expected, atol=1e-4)
    assert not any(values[402:458].any() for values in whole[-2:])
