import numpy as np
import pytest

from liptrace.features.mfcc import mel_spectrogram
from liptrace.jobs.analyze import DEMO_CLIP, DEMO_OFFSET_MS
from liptrace.pipeline.recording import scan_file
from liptrace.sync.embedding import embed_sound, read_lips
from liptrace.sync.signals import HOP_RATE_HZ, LIP_WIDTH, hops_within, lip_input, without_repeats


@pytest.fixture(scope="module")
def demo():
    scan = scan_file(DEMO_CLIP).scan
    ((track, descriptors),) = scan.lips
    return track.times, descriptors, scan.spectrogram


@pytest.mark.parametrize("every", [1, 5])
def test_the_score_peaks_at_the_known_offset(demo, every):
    times, descriptors, spectrogram = demo
    lips = read_lips(times[::every], descriptors[::every]).embedding
    sound, lags = embed_sound(spectrogram).embedding, range(-40, 41)
    sums = [np.vdot(lips.values, sound.between(lips.first - k, lips.stop - k)) for k in lags]
    assert lags[np.argmax(sums)] * 1000 / HOP_RATE_HZ == pytest.approx(DEMO_OFFSET_MS, abs=60)
    assert np.median(sums) < 0


def test_only_lips_at_the_speed_of_speech_talk(demo):
    times, descriptors, _ = demo
    noise = np.random.default_rng(0).normal(0, 0.1, descriptors.shape)
    frozen, slow = descriptors[40] + noise, descriptors[40 + np.arange(len(times)) // 12]
    talking = [read_lips(times, lips).talking.values.mean() for lips in (descriptors, frozen, slow)]
    assert talking[0] > 0.5
    assert max(talking[1:]) < 0.15


def test_two_voices_overlap_and_one_in_noise_does_not(talk):
    voice = talk.sound
    # The same words, later and higher.
    other = np.interp(
        np.arange(len(voice)) * 1.2 + 40_000, np.arange(len(voice)), voice, period=len(voice)
    )
    noise = np.random.default_rng(0).normal(0, voice.std() / 2, len(voice))
    two, one, noisy = (
        embed_sound(mel_spectrogram(np.float32(voice + more))).overlap.values.mean()
        for more in (other, 0, noise)
    )
    assert two > 0.5
    assert max(one, noisy) < 0.1


def test_the_input_says_how_far_the_nearest_frame_is():
    for rate_hz, expected in (
        (25, [0] * 11),
        (5, [0, 0, 0.75, 1.75, 2.75, 3.75, 2.75, 1.75, 0.75, 0, 0]),
    ):
        times = np.arange(rate_hz) / rate_hz
        values = lip_input(times, np.zeros((rate_hz, LIP_WIDTH)), hops_within(times))
        np.testing.assert_allclose(values[:11, -2], expected, atol=1e-5)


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


def test_only_held_pictures_count_as_repeats(demo):
    times, descriptors, _ = demo
    assert len(without_repeats(times, descriptors)[0]) == len(times)
    kept_s, _ = without_repeats(times, descriptors[np.arange(len(times)) // 4 * 4])
    assert np.median(np.diff(kept_s)) == pytest.approx(0.16)
    assert np.median((kept_s - times[0]) % 0.16) == pytest.approx(0.06)


@pytest.mark.parametrize(("noise_share", "loudness"), [(0, 0), (1, 1)])
def test_lost_sound_is_quiet_and_a_noise_that_drowns_speech_is_loud(talk, noise_share, loudness):
    noise = noise_share * talk.sound.std() * np.random.default_rng(0).normal(size=5 * 16_000)
    sound = embed_sound(mel_spectrogram(np.concatenate([talk.sound, noise], dtype=np.float32)))
    assert sound.speech.values[-100:].max() < 0.5
    assert sound.loudness.values[-100:-5] == pytest.approx(loudness)
