import threading
from dataclasses import replace

import av
import numpy as np
import pytest

from liptrace.core.errors import InputError
from liptrace.media import decode as decode_module
from liptrace.media.decode import Decoder
from liptrace.media.prefetch import PrefetchQueue
from liptrace.media.probe import probe
from testkit.recordings import Audio, write_clip
from tests.media.cases import B_FRAMES, joined
from tests.media.signals import FLASH_S, clicks, decode, flash_and_click

INDEX_FIRST = {"movflags": "faststart"}


@pytest.fixture(scope="module")
def busy(clip):
    """Every second takes the same number of bytes, so damage has a known length."""
    random = np.random.default_rng(0)
    frames = random.integers(0, 255, clip.frames.shape, np.uint8)
    return replace(clip, frames=frames, sound=random.normal(0, 0.1, len(clip.sound)))


def restamped(source, target, change):
    """A copy in which `change(kind, index)` seconds are added to each packet's timestamps."""
    with av.open(source) as old, av.open(target, "w") as new:
        copies = [new.add_stream_from_template(stream) for stream in old.streams]
        counts = [0] * len(copies)
        for packet in old.demux():
            if packet.size:
                index = packet.stream.index
                packet.pts += round(change(packet.stream.type, counts[index]) / packet.time_base)
                counts[index] += 1
                packet.stream = copies[index]
                new.mux(packet)
    return target


@pytest.mark.parametrize(("suffix", "start_s"), [(".mp4", 0.25), (".mkv", 0.25), (".mp4", -0.25)])
def test_stream_starts_are_kept_apart(suffix, start_s, clip, tmp_path):
    decoded = decode(write_clip(tmp_path / f"a{suffix}", clip, audio=Audio(start_s=start_s)))
    assert decoded.flash_s == pytest.approx(FLASH_S, abs=0.001)
    assert decoded.click_s == pytest.approx(FLASH_S + start_s, abs=0.001)


def test_frames_keep_their_own_times(clip, tmp_path):
    times = np.cumsum(np.random.default_rng(1).choice([0.017, 0.04, 0.1, 2.0], len(clip.times)))
    uneven = replace(clip, times=times - times[0])
    for name in ("a.mp4", "a.mkv", "a.ts"):
        decoded = decode(write_clip(tmp_path / name, uneven, audio=None, video_options=B_FRAMES))
        assert decoded.times == pytest.approx(uneven.times, abs=0.001)
        assert decoded.damage.describe() is None


@pytest.mark.parametrize("name", ["raw.h264", "slots.avi"])
def test_frames_without_timestamps_are_counted(name, clip, tmp_path):
    decoded = decode(write_clip(tmp_path / name, clip, audio=None, video_options=B_FRAMES))
    assert decoded.times == pytest.approx(clip.times)
    assert decoded.flash_s == pytest.approx(FLASH_S, abs=0.001)


def test_one_wild_timestamp_moves_nothing_else(clip, tmp_path):
    source = write_clip(tmp_path / "a.mov", clip, audio=Audio(codec="pcm_s16le"))
    decoded = decode(restamped(source, tmp_path / "b.mkv", lambda _, index: 30 * (index == 20)))
    assert decoded.times == pytest.approx(clip.times, abs=0.001)
    assert decoded.click_s == pytest.approx(FLASH_S, abs=0.001)


def test_a_leap_of_hours_is_not_filled_with_zeros(clip, tmp_path):
    source = write_clip(tmp_path / "a.wav", clip)
    decoded = decode(restamped(source, tmp_path / "b.mkv", lambda _, index: 3e4 * (index > 5)))
    assert decoded.click_s == pytest.approx(FLASH_S, abs=0.002)


def test_luma_is_a_read_only_view(clip, tmp_path):
    frame = decode(write_clip(tmp_path / "a.mp4", clip, pixel_format="yuv420p10le")).frames[0]
    assert (frame.luma.dtype, frame.levels) == (np.uint16, (64, 940))
    assert not frame.luma.flags.owndata and not frame.luma.flags.writeable


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.m4a", "a.mp4"])
def test_sound_alone(name, clip, tmp_path):
    decoded = decode(write_clip(tmp_path / name, clip), video=False)
    assert (decoded.frames, decoded.damage.describe()) == ([], None)
    assert decoded.click_s == pytest.approx(FLASH_S, abs=1e-4)


def test_rounded_timestamps_leave_a_tone_smooth(clip, tmp_path):
    tone = replace(clip, sound=0.5 * np.sin(np.arange(88_200) * 2 * np.pi / 100), rate_hz=44_100)
    sound = decode(write_clip(tmp_path / "a.mkv", tone, audio=Audio(codec="flac"))).sound
    wanted = 0.5 * np.sin(np.arange(32_000) * 2 * np.pi * 441 / 16_000)
    assert sound[100:-100] == pytest.approx(wanted[100:-100], abs=0.001)


@pytest.mark.parametrize("speed", [0.99, 1.01])
def test_timestamps_that_diverge_from_the_samples_are_followed(speed, clip, tmp_path):
    decoded = decode(write_clip(tmp_path / "a.mkv", clip, audio=Audio(stamp_speed=speed)))
    assert decoded.click_s == pytest.approx(FLASH_S * speed, abs=0.002)


def test_a_change_of_rate_keeps_time(clip, tmp_path):
    times_s = np.arange(0.1, 2.3, 0.2)
    ticking = replace(clip, sound=clicks(times_s, 2.4, clip.rate_hz))
    decoded = decode(joined(second_audio=lambda _: Audio(rate_hz=32_000))(ticking, tmp_path))
    loud_s = np.flatnonzero(decoded.sound > 0.5) / 16_000 - decoded.times[0]
    assert np.abs(loud_s[:, None] - times_s).min(0).max() < 0.001


def test_nan_samples_become_zeros(clip, tmp_path):
    sound = clip.sound.copy()
    sound[[100, 200]] = np.nan, np.inf
    decoded = decode(write_clip(tmp_path / "a.wav", clip, audio=Audio(sound, "pcm_f32le")))
    assert np.all(decoded.sound[:1000] == 0)
    assert decoded.click_s == pytest.approx(FLASH_S, abs=1e-4)


def test_a_chosen_track_is_used(clip, tmp_path):
    tracks = [Audio(), Audio(clicks(0.5, 2.4, clip.rate_hz))]
    path = write_clip(tmp_path / "a.mp4", clip, audio=tracks)
    assert decode(path, track=1).click_s == pytest.approx(0.5, abs=0.001)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_truncation_is_measured(suffix, busy, tmp_path):
    options = INDEX_FIRST if suffix == ".mp4" else {}
    path = write_clip(tmp_path / f"a{suffix}", busy, container_options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    decoded = decode(path)
    assert len(decoded.frames) == pytest.approx(30, abs=3)
    assert decoded.damage.picture_s == pytest.approx(1.2, abs=0.15)
    assert decoded.damage.sound_s == pytest.approx(1.2, abs=0.15)
    assert "s of picture and" in decoded.damage.describe()


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi"])
def test_damage_in_the_middle_is_measured_and_time_runs_on(suffix, busy, tmp_path):
    loud = replace(busy, sound=busy.sound / 5 + clicks(2.1, 2.4, busy.rate_hz))
    clusters = {"cluster_time_limit": "200"} if suffix == ".mkv" else {}
    options = {"video_options": {"g": "5"}, "container_options": clusters}
    path = write_clip(tmp_path / f"a{suffix}", loud, audio=Audio(codec="aac"), **options)
    clean, content = decode(path), bytearray(path.read_bytes())
    start, length = len(content) // 3, len(content) // 6
    content[start : start + length] = bytes(length)
    path.write_bytes(content)
    decoded = decode(path)
    assert decoded.times[-1] == pytest.approx(clean.times[-1])
    assert decoded.click_s == pytest.approx(clean.click_s, abs=0.002)
    assert 0.2 < decoded.damage.picture_s < 0.8
    assert 0.2 < decoded.damage.sound_s < 0.8


def test_nothing_decodable_is_an_error(clip, tmp_path):
    path = write_clip(tmp_path / "a.mp4", clip, container_options=INDEX_FIRST)
    content = path.read_bytes()
    start = content.index(b"mdat") + 4
    path.write_bytes(content[:start] + b"\xff" * (len(content) - start))
    with pytest.raises(InputError, match="damaged"):
        decode(path)


def test_the_thread_stops_when_the_consumer_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(decode_module, "QUEUE_BYTES", 1)
    info, before = (
        probe(write_clip(tmp_path / "a.mp4", flash_and_click())),
        threading.active_count(),
    )
    with pytest.raises(KeyError), Decoder(info, audio_track=0) as decoder:
        next(iter(decoder))
        assert threading.active_count() == before + 1
        raise KeyError
    assert threading.active_count() == before


def test_the_producer_stays_within_its_bytes_and_its_error_arrives_last():
    made, seen = [], []

    def produce(queue):
        for number in range(200):
            queue.put(number, 10)
            made.append(number)
        raise OverflowError

    with pytest.raises(OverflowError):
        for number in PrefetchQueue(produce, 50):
            seen.append(number)
            assert len(made) <= len(seen) + 5
    assert seen == list(range(200))
