import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import av
import numpy as np
import pytest

import liptrace
from testkit.programmes import RATE_HZ, fitted, resampled, with_sound, with_steps
from testkit.recordings import Audio, read_clip, write_clip


@pytest.fixture
def late(talk, tmp_path):
    return write_clip(tmp_path / "late.mp4", talk.with_offset(-300))


def video_packets(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(video=0)]


def lead_ms(sound, reference):
    size = 2 * max(len(sound), len(reference))
    scores = np.fft.irfft(np.fft.rfft(reference, size) * np.fft.rfft(sound, size).conj())
    return ((scores.argmax() + size // 2) % size - size // 2) * 1000 / RATE_HZ


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".wav"])
def test_the_sound_moves_and_the_picture_is_copied(run, late, talk, suffix, tmp_path):
    status, out, _ = run("repair", late, "-o", f"fixed{suffix}", "--json")
    told, fixed = json.loads(out), tmp_path / f"fixed{suffix}"
    assert (status, told["repaired"], told["moved_tracks"]) == (0, True, [0])
    assert abs(told["after"]["offset_ms"]) <= 20
    assert abs(lead_ms(read_clip(fixed).sound, talk.sound)) < 70
    assert suffix == ".wav" or video_packets(fixed) == video_packets(late)


def test_a_file_in_sync_is_left_alone(run, late, tmp_path):
    run("repair", late, "-o", "fixed.mp4")
    status, out, _ = run("repair", "fixed.mp4", "-o", "again.mp4")
    assert status == 0
    assert "already in sync" in out
    assert not (tmp_path / "again.mp4").exists()


def test_it_declines_when_unsure_but_takes_a_given_offset(run, talk, tmp_path):
    write_clip(tmp_path / "blank.mp4", replace(talk, frames=0 * talk.frames))
    status, _, err = run("repair", "blank.mp4", "-o", "x.mp4")
    assert status == 1
    assert err.startswith("liptrace: blank.mp4: not repaired: no face")
    assert [path.name for path in tmp_path.iterdir()] == ["blank.mp4"]
    assert run("repair", "blank.mp4", "-o", "x.mp4", "--offset", "-250")[0] == 0
    assert lead_ms(read_clip(tmp_path / "x.mp4").sound, talk.sound) == pytest.approx(250, abs=1)


def test_nothing_is_replaced_without_force_and_never_the_input(run, late, tmp_path):
    (tmp_path / "x.mp4").write_text("mine")
    assert "--force" in run("repair", late, "-o", "x.mp4")[2]
    assert (tmp_path / "x.mp4").read_text() == "mine"
    assert "is an input" in run("repair", late, "-o", late, "--force")[2]
    assert run("repair", late, "-o", "x.mp4", "--force")[0] == 0


def test_a_copy_that_measures_wrong_does_not_get_its_name(late, tmp_path, monkeypatch):
    from liptrace.jobs import repair

    write = repair.write_retimed
    unmoved = repair.OffsetCurve.constant(0)
    monkeypatch.setattr(
        repair, "write_retimed", lambda info, to, _, **k: write(info, to, unmoved, **k)
    )
    with pytest.raises(liptrace.OutputError, match="measured again"):
        liptrace.repair_sync(late, tmp_path / "x.mp4")
    assert list(tmp_path.iterdir()) == [late]


def test_only_the_named_track_moves(talk, tmp_path):
    path = write_clip(tmp_path / "x.mkv", talk, audio=[Audio(), Audio(talk.with_offset(300).sound)])
    done = liptrace.repair_sync(path, tmp_path / "y.mkv", audio_tracks=[1])
    assert [track.number for track in done.written.moved] == [1]
    offsets_ms = [liptrace.measure_sync(file).offset_ms for file in (path, done.output)]
    assert offsets_ms[0] == pytest.approx(offsets_ms[1], abs=5)


@pytest.mark.parametrize("kind", ["drift", "steps"])
def test_drift_and_steps_are_repaired(kind, talk, tmp_path):
    sound = np.tile(talk.sound, 5)
    changed = resampled(sound, 1.04) if kind == "drift" else with_steps(sound, [(15, 300)])
    video = write_clip(tmp_path / "base.mp4", talk)
    path = with_sound(tmp_path / "x.mp4", video, fitted(changed, len(sound)))
    done = liptrace.repair_sync(path, tmp_path / "fixed.mp4")
    assert (done.before.kind, done.after.kind) == (kind, "constant")
    fixed = read_clip(done.output).sound
    for start in (2 * RATE_HZ, 25 * RATE_HZ):
        part = slice(start, start + RATE_HZ)
        assert abs(lead_ms(fixed[part], sound[part])) < 70


@pytest.mark.parametrize("camera", ["sound", "silent", "none"])
def test_a_separate_recording_is_found_and_laid_under_the_picture(camera, talk, tmp_path):
    rng = np.random.default_rng(0)
    room = np.convolve(talk.sound, np.r_[1, 0.02 * rng.normal(size=800)])[: len(talk.sound)]
    own = {
        "sound": Audio(room + rng.normal(0, 0.02, len(room))),
        "silent": Audio(0 * room),
        "none": None,
    }
    video = write_clip(tmp_path / "camera.mp4", talk, audio=own[camera])
    other = np.resize(talk.sound[::-1], round(41.237 * RATE_HZ))
    take = replace(talk, sound=np.concatenate([other, talk.sound, other]))
    recorder = write_clip(tmp_path / "recorder.wav", take)
    done = liptrace.repair_sync(video, tmp_path / "fixed.mp4", audio=recorder)
    within_ms = 40
    assert done.before.offset_ms == pytest.approx(-41_237, abs=within_ms)
    assert abs(lead_ms(read_clip(done.output).sound, talk.sound)) < within_ms
    mfcc = liptrace.extract_features(video, audio=recorder, groups=["mfcc"])
    assert mfcc.times[-1] < talk.times[-1] + 0.2
    assert np.isfinite(mfcc["mfcc"]).all()


def test_a_recorder_that_stops_early_leaves_a_mismatch(talk, tmp_path):
    frames = np.concatenate([talk.frames, talk.frames[::-1]])
    longer = replace(talk, frames=frames, times=np.arange(len(frames)) / 25)
    video = write_clip(tmp_path / "camera.mp4", longer, audio=None)
    sound = np.pad(talk.sound, (20 * RATE_HZ, 0))
    recorder = write_clip(tmp_path / "recorder.wav", replace(talk, sound=sound))
    result = liptrace.measure_sync(video, audio=recorder)
    assert result.offset_ms == pytest.approx(-20_000, abs=60)
    (span,) = result.mismatched
    assert (span.start_s, span.end_s) == pytest.approx((8.6, 17.3), abs=1.5)
    assert "the separate recording covers only 0:00 to 0:09 of the picture" in result.notes


def test_an_interruption_leaves_nothing_behind(talk, tmp_path):
    video = write_clip(tmp_path / "base.mp4", talk)
    path = with_sound(tmp_path / "long.mp4", video, np.tile(talk.sound, 15))
    command = [sys.executable, "-m", "liptrace", "repair", path, "--offset", "99", "-o"]
    with subprocess.Popen([*command, tmp_path / "out" / "x.mp4"]) as process:
        while process.poll() is None and not list(tmp_path.glob("out/*")):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert sorted(tmp_path.iterdir()) == [video, path]
