import av
import numpy as np
import pytest
from av.stream import Disposition

from liptrace.core.errors import InputError, OutputError, UsageError
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.media.probe import probe
from liptrace.media.retime import write_retimed
from testkit.recordings import Audio, write_clip
from tests.media.cases import B_FRAMES, SAME_ANSWER
from tests.media.signals import FLASH_S, click_time_s, clicks, decode

SUBTITLES = [(0.5, 1.0, "Hello"), (1.5, 2.0, "Grüße")]
CHAPTERS = [(0, 1, "One"), (1, 2.4, "Two")]


def retimed(source, offset_ms, suffix=None, **options):
    target = source.with_name(f"out{suffix or source.suffix}")
    curve = offset_ms if isinstance(offset_ms, OffsetCurve) else OffsetCurve.constant(offset_ms)
    return target, write_retimed(probe(source), target, curve, **options)


def dump(path, track=0):
    """(channels, n) samples with no regard for timestamps, their rate, and their layout."""
    with av.open(path) as container:
        planar = av.AudioResampler("dblp")
        parts = [part for sound in container.decode(audio=track) for part in planar.resample(sound)]
        return np.hstack([p.to_ndarray() for p in parts]), parts[0].rate, parts[0].layout.name


def dumped_click_s(path, track=0):
    samples, rate_hz, _ = dump(path, track)
    return click_time_s(samples[0], rate_hz)


def payloads(path, kind):
    with av.open(path) as container:
        packets = [packet for packet in container.demux(**{kind: 0}) if packet.size]
        return [(float(p.pts * p.time_base), bytes(p)) for p in packets]


@pytest.mark.parametrize("offset_ms", [307, -213])
@pytest.mark.parametrize(
    "kind",
    [
        *("mp4 aac", "mp4 ac3", "mp4 libmp3lame", "mp4 libopus", "mov aac", "mov pcm_s24be"),
        *("mkv aac", "mkv ac3", "mkv libmp3lame", "mkv flac", "webm libopus", "mpg mp2"),
        *("avi libmp3lame", "avi ac3", "avi pcm_s16le", "ts aac", "ts ac3", "ts libopus"),
    ],
)
def test_a_click_lands_right_with_timestamps_and_without(kind, offset_ms, clip, tmp_path):
    suffix, codec = kind.split()
    source = write_clip(tmp_path / f"in.{suffix}", clip, audio=Audio(codec=codec))
    target, result = retimed(source, offset_ms)
    before, after = decode(source), decode(target)
    assert after.times == pytest.approx(before.times, abs=1e-4)
    assert after.click_s - before.click_s == pytest.approx(offset_ms / 1000, abs=0.001)
    moved_s = dumped_click_s(target) - dumped_click_s(source)
    assert moved_s == pytest.approx(offset_ms / 1000, abs=0.001)
    (track,) = result.moved
    assert track.codec == probe(source).audio_tracks[0].codec == probe(target).audio_tracks[0].codec
    assert track.is_copied == (offset_ms < 0 and kind in ("mp4 aac", "mp4 ac3", "mov aac"))


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".ts", ".wav"])
def test_into_another_container(suffix, clip, tmp_path):
    source = write_clip(tmp_path / "in.mkv", clip, video_options=B_FRAMES)
    target, _ = retimed(source, 150, suffix)
    decoded = decode(target)
    assert decoded.click_s == pytest.approx(FLASH_S + 0.15, abs=0.001)
    assert dumped_click_s(target) == pytest.approx(FLASH_S + 0.15, abs=0.001)
    assert decoded.times == pytest.approx([] if suffix == ".wav" else clip.times, abs=0.001)


@pytest.mark.parametrize(
    "name", ["sound starts later mp4", "hole in the sound", "picture starts later", "ts wraps"]
)
def test_late_starts_and_holes_become_samples(name, clip, tmp_path):
    source = SAME_ANSWER[name](clip, tmp_path)
    target, _ = retimed(source, -100)
    wanted_s = decode(source).click_s - 0.1
    assert decode(target).click_s == pytest.approx(wanted_s, abs=0.001)
    assert dumped_click_s(target) == pytest.approx(wanted_s, abs=0.001)


def test_streams_that_change_places_in_the_copy(clip, tmp_path):
    late = clip.keeping(clip.times > 0.7)
    source = write_clip(tmp_path / "in.mpg", late, frame_rate=25, audio=Audio())
    assert decode(retimed(source, -100)[0]).times == pytest.approx(decode(source).times, abs=1e-4)


def test_drift_and_steps(clip, tmp_path):
    curve = OffsetCurve((Segment(0, 1, 100), Segment(1, 1.6, 300), Segment(1.6, 2.4, -50)), 40)
    wanted_s = np.array([0.5, 1.5, 2.0])
    sound = clicks(curve.sound_times_s(wanted_s), 2.4, clip.rate_hz)
    target, _ = retimed(write_clip(tmp_path / "in.mp4", clip, audio=Audio(sound)), curve)
    samples, rate_hz, _ = dump(target)
    loud_s = np.flatnonzero(np.abs(samples[0]) > 0.5) / rate_hz
    distances_s = np.abs(loud_s[:, None] - wanted_s)
    assert distances_s.min(0).max() < 1e-4
    assert distances_s.min(1).max() < 0.001


@pytest.mark.parametrize(
    ("source_name", "codec", "sample_format", "layout", "suffix", "new_codec"),
    [
        ("in.mov", "pcm_s24le", None, "5.1", ".mov", "pcm_s24le"),
        ("in.mov", "pcm_s24le", None, "stereo", ".mp4", "pcm_s24le"),
        ("in.mkv", "flac", "s32", "7.1", ".mkv", "flac"),
        ("in.mkv", "flac", "s16", "stereo", ".mov", "pcm_s16le"),
        ("in.mkv", "pcm_s32le", None, "stereo", ".mkv", "pcm_s32le"),
        ("in.mp4", "alac", "s16p", "stereo", ".mp4", "alac"),
        ("in.mkv", "pcm_f32le", None, "4 channels", ".wav", "pcm_f32le"),
    ],
)
def test_lossless_stays_exact(
    source_name, codec, sample_format, layout, suffix, new_codec, clip, tmp_path
):
    noise = np.random.default_rng(0).normal(0, 0.1, (av.AudioLayout(layout).nb_channels, 30_000))
    audio = Audio(noise, codec, 44_100, layout, sample_format)
    source = write_clip(tmp_path / source_name, clip.keeping(slice(10)), audio=audio)
    target, result = retimed(source, 100, suffix)
    (old, *old_format), (new, *new_format) = dump(source), dump(target)
    assert result.tracks[0].codec == new_codec
    assert np.array_equal(new, np.pad(old, [(0, 0), (4410, 0)]))
    assert new_format == old_format or "channels" in old_format[1]


@pytest.mark.parametrize(("codec", "layout"), [("ac3", "5.1(side)"), ("aac", "5.1")])
def test_lossy_channels_stay_apart(codec, layout, clip, tmp_path):
    audio = Audio(np.outer([0, 0, 1, 0, 0.5, 0], clip.sound), codec, layout=layout)
    target, _ = retimed(write_clip(tmp_path / "in.mkv", clip, audio=audio), 100)
    samples, _, new_layout = dump(target)
    assert new_layout == layout
    assert samples.max(1) == pytest.approx([0, 0, 0.7, 0, 0.35, 0], abs=0.05)


def test_only_the_named_tracks_move(clip, tmp_path):
    source = write_clip(tmp_path / "in.mp4", clip, audio=[Audio(), Audio(), Audio()])
    assert [track.number for track in retimed(source, 100)[1].moved] == [0, 1, 2]
    target, result = retimed(source, 100, tracks=[1])
    assert [(t.is_moved, t.is_copied) for t in result.tracks] == [(0, 1), (1, 0), (0, 1)]
    assert payloads(target, "audio") == payloads(source, "audio")
    assert dumped_click_s(target, 1) == pytest.approx(FLASH_S + 0.1, abs=0.001)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_everything_else_survives(suffix, clip, tmp_path):
    colour = {"colorspace": 9, "color_primaries": 9, "color_trc": 18}
    own_tags = {} if suffix == ".mp4" else {"CAMERA": "Left"}
    source = write_clip(
        tmp_path / f"in{suffix}",
        clip,
        container_options={"movflags": "use_metadata_tags"} if suffix == ".mov" else {},
        video_codec="libx265",
        video_tags={**colour, **({"codec_tag": "hvc1"} if suffix != ".mkv" else {})},
        rotation=90,
        audio=[Audio(metadata={"language": "fra", "title": "Voix"}), Audio(disposition="default")],
        subtitles=SUBTITLES,
        chapters=CHAPTERS,
        cover_art=suffix == ".mp4",
        attachments=[("a.ttf", "font/ttf", b"font"), ("cover.jpg", "image/jpeg", b"\xff\xd8 art")]
        if suffix == ".mkv"
        else [],
        metadata={"title": "Talk", **own_tags},
        video_metadata={"timecode": "01:02:03:04"},
    )
    target, result = retimed(source, 100)

    def facts(path):
        with av.open(path) as file:
            video = file.streams.video[0].codec_context
            return {
                "colour": [getattr(video, name) for name in (*colour, "color_range", "codec_tag")],
                "streams": [(s.type, s.disposition, s.language) for s in file.streams],
                "timecodes": [
                    v for s in file.streams for v in s.metadata.values() if v == "01:02:03:04"
                ],
                "chapters": [(c["start"] * c["time_base"], c["metadata"]) for c in file.chapters()],
                "tags": {k: v for k, v in file.metadata.items() if k.lower() != "encoder"},
                "attachments": [(s.name, s.data) for s in file.streams.attachments],
                "covers": [
                    bytes(packet)
                    for packet in file.demux()
                    if Disposition.attached_pic in packet.stream.disposition
                ],
            }

    assert facts(target) == facts(source)
    assert result.left_out == ()
    assert probe(target).video == probe(source).video
    assert probe(target).audio_tracks == probe(source).audio_tracks
    for kind in ("video", "subtitles"):
        assert payloads(target, kind) == payloads(source, kind)


@pytest.mark.parametrize(
    ("options", "suffix", "cause"),
    [
        ({"subtitles": SUBTITLES}, ".mp4", "subtitle"),
        ({"subtitles": SUBTITLES}, ".ts", "subtitle"),
        ({"chapters": CHAPTERS}, ".ts", "chapters"),
        ({"attachments": [("a.ttf", "font/ttf", b"font")]}, ".mp4", "attachments"),
        ({"rotation": 180}, ".ts", "rotation"),
        ({"metadata": {"title": "Talk"}}, ".ts", "tag 'title'"),
        ({"audio": Audio(codec="flac")}, ".ts", "lossless"),
        ({"video_codec": "mpeg4"}, ".ts", "readable"),
        ({}, ".webm", "h264 video"),
        ({}, ".avi", "times"),
    ],
)
def test_what_cannot_be_held_is_refused(options, suffix, cause, clip, tmp_path):
    with pytest.raises(OutputError, match=cause):
        retimed(write_clip(tmp_path / "in.mkv", clip, **options), 100, suffix)


@pytest.mark.parametrize("camera_audio", [Audio(disposition="default"), None])
@pytest.mark.parametrize(("click_s", "length_s"), [(130.0, 135), (0.2, 0.5)])
def test_a_separate_recording_is_fitted_to_the_picture(
    click_s, length_s, camera_audio, clip, tmp_path
):
    slow = type(clip)(clip.frames, clip.times, clicks(click_s, length_s, 8000), 8000)
    recorder = probe(write_clip(tmp_path / "recorder.wav", slow))
    source = write_clip(tmp_path / "in.mp4", clip, audio=camera_audio)
    target, result = retimed(source, 1000 * (1.0 - click_s), external=recorder)
    assert [track.is_external for track in result.moved] == [True]
    assert probe(target).default_audio_track == 0
    assert dump(target)[0].shape == (1, 2.4 * 8000)
    assert decode(target).click_s == pytest.approx(1.0, abs=0.001)
    if camera_audio:
        assert decode(target, track=1).click_s == pytest.approx(FLASH_S, abs=0.001)


def test_bad_requests(clip, tmp_path):
    source = write_clip(tmp_path / "in.mp4", clip, audio=[Audio(), Audio()])
    with pytest.raises(InputError, match="no sound"):
        retimed(write_clip(tmp_path / "mute.mp4", clip, audio=None), 100)
    with pytest.raises(InputError, match="no audio track 2"):
        retimed(source, 100, tracks=[2])
    with pytest.raises(OutputError, match="one track"):
        retimed(source, 100, ".wav", tracks=[0, 1])
    with pytest.raises(UsageError):
        retimed(source, float("nan"))
    with pytest.raises(OutputError, match="cannot be written"):
        write_retimed(probe(source), tmp_path / "absent" / "a.mp4", OffsetCurve.constant(1))
