import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.clock import Sound
from liptrace.core.offsets import OffsetCurve
from liptrace.features.mfcc import MelAnalyser, mel_spectrogram
from liptrace.media.arrays import SoundFeed
from liptrace.pipeline.stream_sync import Alarm
from liptrace.sync.result import SyncResult
from liptrace.sync.spans import Span

UNKNOWN = SyncResult("no speech")
DUBBED = SyncResult("dubbed", spans=(Span(0, 8, "mismatched", 0),))


def measured(offset_ms, confidence=0.99):
    return SyncResult(None, OffsetCurve.constant(offset_ms), 30, confidence)


@pytest.mark.parametrize(
    ("results", "events"),
    [
        ([measured(0), measured(200), UNKNOWN, measured(90), measured(10)], {1: "out", 4: "back"}),
        ([measured(0), measured(200, 0.85), UNKNOWN], {}),
        ([measured(100), measured(70)] * 20, {}),
        ([measured(100)] * 20, {11: "out"}),
        ([measured(200, 0.85)] * 4, {2: "out"}),
        ([measured(-140), measured(-190)], {1: "out"}),
        ([measured(0), DUBBED, UNKNOWN, measured(0)], {1: "out", 3: "back"}),
    ],
)
def test_the_alarm(results, events):
    alarm = Alarm(80, 150)
    found = [alarm.update(result) for result in results]
    assert {at: event.split("_")[0] for at, event in enumerate(found) if event} == events


@given(st.lists(st.integers(500, 20_000), min_size=1, max_size=6), st.floats(0, 2))
def test_the_recent_sound_is_that_of_the_whole(lengths, kept_s):
    samples = np.random.default_rng(0).normal(size=sum(lengths)).astype(np.float32)
    analyser, whole, stop = MelAnalyser(), mel_spectrogram(samples, 70), 70
    for piece in np.split(samples, np.cumsum(lengths)[:-1]):
        analyser.push(Sound(stop, piece))
        stop += len(piece)
        analyser.forget_before(since_s := stop / 16_000 - kept_s - 0.05)
        recent = analyser.between(since_s, 99)
        rows = np.searchsorted(whole.times, recent.times)
        np.testing.assert_array_equal(recent.log_mel, whole.log_mel[rows])
        assert recent.times[0] < max(since_s, 0.01) + 0.01
        assert recent.times[-1] > stop / 16_000 - 0.025


def test_pushed_sound_lands_at_its_time_across_gaps_rates_and_drift():
    feed, pieces, clicks_s = SoundFeed(), [], []
    for rate_hz, start_s, speed in ((8000, 1, 1), (44_100, 3.5, 1), (48_000, 5.5, 1.005)):
        for index in range(100):
            block, time_s = np.zeros((1, rate_hz // 50), np.float32), start_s + speed * index / 50
            if index % 30 == 5:
                block[0, 0] = 1
                clicks_s.append(time_s)
            pieces += feed.push(block, rate_hz, time_s)
    ends = np.cumsum([len(piece.samples) for piece in pieces]) + 16_000
    assert [piece.first_sample for piece in pieces] == [16_000, *ends[:-1]]
    sound = np.concatenate([piece.samples for piece in pieces])
    for click_s in clicks_s:
        near = sound[round((click_s - 1.05) * 16_000) :][:1600]
        assert abs(near.argmax() - 800) <= 2.5 * 16
