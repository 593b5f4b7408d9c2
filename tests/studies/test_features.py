import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from liptrace.core.clock import Sound
from liptrace.features.mfcc import mel_spectrogram, mfcc
from liptrace.studies.feature_cache import FeatureCache, default_cache_folder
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


def test_the_cache_goes_by_content_and_settings(tmp_path):
    extracted = []

    def fetch(name, content, **settings):
        def extract(path):
            extracted.append(path.name)
            return features_of({"mfcc": np.full((2, 1), float(path.read_text()))})

        (tmp_path / name).write_text(content)
        features = FeatureCache(tmp_path / "cache", settings).fetch(tmp_path / name, extract)
        assert features["mfcc"][0, 0] == float(content)

    fetch("first", "1")
    fetch("renamed", "1")
    fetch("first", "2")
    fetch("resettled", "1", rate=50)
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:100])
    fetch("damaged", "1")
    fetch("mended", "1")
    assert extracted == ["first", "first", "resettled", "damaged"]


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (file := tmp_path / "file").write_text("")
    cache, features = FeatureCache(file, {}), features_of({"mfcc": np.zeros((2, 1))})
    assert cache.fetch(file, lambda _: features) is features
    assert "cannot be written" in str(cache.failure)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have their own places")
def test_the_cache_is_in_the_usual_place(monkeypatch, tmp_path):
    assert default_cache_folder() == tmp_path / "user-cache/liptrace/features"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert default_cache_folder() == Path.home() / ".cache/liptrace/features"
