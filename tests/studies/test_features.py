import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from liptrace.batch.pool import Pool
from liptrace.core.clock import Sound
from liptrace.features.mfcc import mel_spectrogram, mfcc
from liptrace.studies import extraction
from liptrace.studies.cache import StudyCache, default_cache_folder
from liptrace.studies.inputs import CorpusFile
from liptrace.studies.noise import approximate_mfcc_in_noise, mfcc_in_noise
from testkit.synthetic_study import features_of


@pytest.mark.parametrize("snr_db", [10, 0, -10])
def test_noise_is_set_against_the_speech_and_not_the_pauses(snr_db):
    voice = lfilter([0.01], [1, -0.9], np.random.default_rng(0).normal(size=32_000))
    samples = np.concatenate([voice, voice / 1000, voice / 1000]).astype(np.float32)
    clean = features_of({"mfcc": mfcc(mel_spectrogram(samples))})
    pieces = [Sound(start, samples[start : start + 9600]) for start in range(0, 96_000, 9600)]
    noisy = mfcc_in_noise(clean, pieces, [snr_db])[snr_db]
    ratio = np.exp(clean["mfcc"][:195, 0]).mean() / np.exp(noisy[205:, 0]).mean()
    assert 10 * np.log10(ratio) == pytest.approx(snr_db, abs=0.3)
    approximate = approximate_mfcc_in_noise(clean, [snr_db])[snr_db]
    np.testing.assert_allclose(approximate[:195].mean(0), noisy[:195].mean(0), atol=0.5)


def test_the_cache_goes_by_content_and_settings(tmp_path, monkeypatch):
    extracted = []

    def extract(path, groups, on_progress=None):
        extracted.append(path.stem)
        return features_of({"mfcc": np.full((2, 1), float(path.read_text()))})

    def fetch(name, content, groups=("mfcc",)):
        (path := tmp_path / f"{name}.mp4").write_text(content)
        files, cache = [CorpusFile(path, name, "ann", None)], StudyCache(tmp_path / "cache")
        (features,) = extraction.read_features(files, groups, cache, Pool())
        assert features["mfcc"][0, 0] == float(content)

    extract.__name__ = "extract_with_noise"
    monkeypatch.setattr(extraction, "extract_with_noise", extract)
    fetch("first", "1")
    fetch("renamed", "1")
    fetch("first", "2")
    fetch("resettled", "1", ["lips"])
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:100])
    fetch("damaged", "1")
    fetch("mended", "1")
    assert extracted == ["first", "first", "resettled", "damaged"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have their own places")
def test_the_cache_is_in_the_usual_place(monkeypatch, tmp_path):
    assert default_cache_folder() == tmp_path / "user-cache/liptrace/features"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert default_cache_folder() == Path.home() / ".cache/liptrace/features"
