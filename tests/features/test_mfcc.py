import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.clock import Sound
from liptrace.features.mfcc import MelAnalyser, band_centres_hz, mel_spectrogram, mfcc
from testkit.known_features import kaldi_mfcc

SECONDS = np.arange(40_000) / 16_000
NOISE = np.random.default_rng(0).normal(0, 0.02, len(SECONDS))
VOICE = (0.3 * np.sin(2000 * SECONDS**2) + NOISE * (1.2 + np.sin(9 * SECONDS))).astype(np.float32)


def test_agrees_with_kaldi():
    np.testing.assert_allclose(mfcc(mel_spectrogram(VOICE)), kaldi_mfcc(VOICE), atol=1e-3)


@given(st.lists(st.integers(0, len(VOICE)), max_size=8), st.integers(-500, 500))
def test_does_not_depend_on_how_the_sound_is_cut(cuts, first_sample):
    analyser = MelAnalyser()
    for start, piece in zip([0, *sorted(cuts)], np.split(VOICE, sorted(cuts)), strict=True):
        analyser.push(Sound(first_sample + start, piece))
    pieces, whole = analyser.finish(), mel_spectrogram(VOICE, first_sample)
    np.testing.assert_array_equal(pieces.times, whole.times)
    np.testing.assert_array_equal(mfcc(pieces), mfcc(whole))


@given(st.integers(1, 20_000))
def test_every_grid_time_with_sound_has_a_row(length):
    spectrogram = mel_spectrogram(VOICE[:length])
    assert len(spectrogram.log_mel) == len(spectrogram.times) == len(range(0, length, 160))


@pytest.mark.parametrize("first_sample", [0, 37, 1601, -333])
def test_a_click_is_centred_on_its_time(first_sample):
    click = np.zeros(16_000)
    click[8000 - first_sample] = 1
    spectrogram = mel_spectrogram(click, first_sample)
    peak = spectrogram.log_energy.argmax()
    assert spectrogram.times[peak] == 0.5
    assert spectrogram.log_energy[peak - 1] == pytest.approx(spectrogram.log_energy[peak + 1])


def test_a_very_quiet_recording_keeps_its_shape():
    difference = mel_spectrogram(VOICE * 1e-5).log_mel - mel_spectrogram(VOICE).log_mel
    np.testing.assert_allclose(difference, np.log(1e-10), atol=1e-3)


@pytest.mark.parametrize("band", [3, 20, 39])
def test_a_tone_falls_in_its_band(band):
    tone = np.sin(2 * np.pi * band_centres_hz()[band] * SECONDS)
    assert mel_spectrogram(tone).log_mel[50].argmax() == band


def test_no_sound_gives_no_rows_and_silence_is_finite():
    assert mfcc(MelAnalyser().finish()).shape == (0, 13)
    assert np.isfinite(mfcc(mel_spectrogram(np.zeros(800)))).all()
