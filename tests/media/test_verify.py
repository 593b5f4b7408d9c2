"""What a source has is in the copy, or is named in the result."""

import shutil
import struct
import subprocess

import av
import numpy as np
import pytest

from liptrace.media.probe import probe
from testkit.recordings import Audio, write_clip
from tests.media.mp4_surgery import add_box, box, change_box
from tests.media.test_retime import dump, retimed

SAMPLE_TABLE = "trak/mdia/minf/stbl/stsd"
# Profile 8.4, as an iPhone writes it.
DOLBY_VISION = box("dvvC", bytes([1, 0, 8 << 1, 4 << 3 | 5, 4 << 4]) + bytes(19))
PROJECTION = box("proj", box("prhd", bytes(16)) + box("equi", bytes(20)))
SPHERICAL = box("st3d", bytes(4) + b"\1") + box("sv3d", box("svhd", bytes(5)) + PROJECTION)
SPHERICAL_V1 = box("uuid", bytes.fromhex("ffcc8263f8554a938814587a02521fdd") + b"<rdf/>")
AMBISONIC = box("SA3D", struct.pack(">BBIBBI4I", 0, 0, 1, 0, 0, 4, 0, 1, 2, 3))
FIRMWARE = box("FIRM", b"HD9.01")


def hevc(clip, path, extra, tag="hvc1"):
    write_clip(
        path, clip.keeping(slice(5)), video_codec="libx265", video_tags={"codec_tag": "hvc1"}
    )
    entry = f"{SAMPLE_TABLE}/hvc1"
    return change_box(path, entry, lambda old: box(tag, old[8:] + extra))


@pytest.mark.parametrize("tag", ["hvc1", "dvh1"])
@pytest.mark.parametrize(("old", "new"), [(".mov", ".mov"), (".mp4", ".mov"), (".mov", ".mp4")])
def test_dolby_vision_360_and_camera_boxes_are_kept(old, new, tag, clip, tmp_path):
    source = hevc(clip, tmp_path / f"in{old}", DOLBY_VISION + SPHERICAL, tag)
    add_box(add_box(source, "trak", SPHERICAL_V1), "udta", FIRMWARE)
    target, result = retimed(source, 100, new)
    content = target.read_bytes()
    for kept in (DOLBY_VISION, PROJECTION, b"st3d", SPHERICAL_V1, FIRMWARE):
        assert content.count(kept) == 1
    with av.open(target) as file:
        assert file.streams.video[0].codec_context.codec_tag == tag
        assert "SPHERICAL" in {kind.name for kind in next(file.decode(video=0)).side_data}
    assert result.left_out == ()


def test_another_container_keeps_them_or_names_them(clip, tmp_path):
    source = hevc(clip, tmp_path / "in.mov", DOLBY_VISION + SPHERICAL)
    matroska, result = retimed(source, 100, ".mkv")
    assert result.left_out == ()
    assert retimed(source, 100, ".ts")[1].left_out[:2] == (
        "the Dolby Vision configuration",
        "the 360° projection of stream 0",
    )
    assert "the Dolby Vision configuration" in retimed(matroska, 100, ".mov")[1].left_out


def test_ambisonic_sound_stays_so(clip, tmp_path):
    audio = Audio(np.outer([1, 0, 0.5, 0], clip.sound))
    source = write_clip(tmp_path / "in.mp4", clip, audio=audio)
    target, result = retimed(add_box(source, f"{SAMPLE_TABLE}/mp4a", AMBISONIC, track=1), 100)
    assert AMBISONIC in target.read_bytes()
    assert dump(target)[0].max(1) == pytest.approx([0.7, 0, 0.35, 0], abs=0.05)
    assert result.left_out == ()


def test_sonys_metadata_track_is_named_and_its_timecode_kept(clip, tmp_path):
    source = write_clip(tmp_path / "in.mp4", clip, video_metadata={"timecode": "00:00:00:00"})
    change_box(source, "trak/tref", lambda _: b"")
    # Sony keeps the timecode in bytes 13 to 17 of the track's first sample.
    sample = box("free", bytes(13) + bytes([1, 2, 3, 0, 4]))
    change_box(source, SAMPLE_TABLE, lambda old: old.replace(b"tmcd", b"rtmd"), track=2)
    position = (source.stat().st_size + 8).to_bytes(4)
    change_box(source, "trak/stco", lambda old: old[:-4] + position, track=2)
    source.write_bytes(source.read_bytes() + sample)
    target, result = retimed(source, 100)
    assert result.left_out == ("stream 2 (data, rtmd)",)
    assert str(probe(target).timecode) == str(probe(source).timecode) == "01:02:03:04"


def test_a_makers_data_outside_the_index_is_named(clip, tmp_path):
    source = write_clip(tmp_path / "in.mp4", clip)
    source.write_bytes(source.read_bytes() + box("uuid", bytes(20)))
    assert retimed(source, 100)[1].left_out == ("the maker's data in a 'uuid' box",)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program, to write DTS")
@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_dts_keeps_its_layout(suffix, clip, tmp_path):
    sound = np.outer([0, 0, 1, 0, 0.5, 0], clip.sound)
    plain = write_clip(tmp_path / "a.mkv", clip, audio=Audio(sound, "flac", layout="5.1(side)"))
    options = ["-c:v", "copy", "-c:a", "dca", "-strict", "experimental"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", plain, *options, tmp_path / "in.mkv"], check=True
    )
    target, result = retimed(tmp_path / "in.mkv", 100, suffix)
    samples, _, layout = dump(target)
    assert layout == "5.1(side)"
    assert samples.max(1) == pytest.approx([0, 0, 0.7, 0, 0.35, 0], abs=0.05)
    assert result.left_out == ()


def test_what_sound_loses_is_named(clip, tmp_path):
    audio = Audio(np.outer([1] * 6, clip.sound), "ac3", 44_100, "5.1(side)")
    source = write_clip(tmp_path / "in.mkv", clip, video_codec="libvpx", audio=audio)
    assert retimed(source, 100, ".webm")[1].left_out == (
        "the 5.1(side) channel layout of stream 1",
        "the sample rate (44.1 kHz) of stream 1",
    )
    source = write_clip(tmp_path / "b.mkv", clip, audio=Audio(metadata={"title": "Boom"}))
    assert retimed(source, 100, ".ts")[1].left_out == ("the title of stream 1",)
