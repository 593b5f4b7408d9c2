import os
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from liptrace.core.errors import InputError
from liptrace.media import source
from liptrace.media.probe import probe
from liptrace.media.stills import read_rgb
from testkit.recordings import Audio, write_clip
from tests.media.cases import SAME_ANSWER
from tests.media.signals import GREY, MARKER, SIZE, decode, marker_position


def refusal(path):
    with pytest.raises(InputError) as caught:
        probe(path)
    assert "\n" not in str(caught.value)
    return caught.value.cause


def test_describes_the_streams(clip, tmp_path):
    info = probe(SAME_ANSWER["first track a commentary"](clip, tmp_path))
    assert (info.video.size, info.video.rate_hz, info.video.codec) == (SIZE, 25, "h264")
    assert info.duration_s == pytest.approx(2.4, abs=0.05)
    assert (info.default_audio_track, info.is_photo) == (1, False)
    assert [track.describe() for track in info.audio_tracks] == [
        'track 0 ("Commentary", aac, mono, 48 kHz)',
        "track 1 (eng, aac, mono, 48 kHz)",
    ]


def test_cover_art_is_not_video(clip, tmp_path):
    path = write_clip(tmp_path / "song.mp4", clip, video=False, cover_art=True)
    assert probe(path).video is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"Dear diary,\n" * 500, "is not a video"),
        (bytes(5000), "is not a video"),
        (b"1\n00:00:01,000 --> 00:00:02,000\nHello\n\n", "neither picture nor sound"),
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "damaged picture"),
    ],
)
def test_refuses_what_is_not_media(content, cause, tmp_path):
    (tmp_path / "a.mp4").write_bytes(content)
    assert cause in refusal(tmp_path / "a.mp4")


def test_refuses_what_is_not_a_file(tmp_path):
    assert refusal(tmp_path / "absent.mp4") == "does not exist"
    assert "folder" in refusal(tmp_path)
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        assert "pipe" in refusal(tmp_path / "pipe")


def test_an_mp4_cut_before_its_index_is_called_truncated(clip, tmp_path):
    path = write_clip(tmp_path / "a.mp4", clip)
    path.write_bytes(path.read_bytes()[:2000])
    assert "truncated" in refusal(path)


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile part.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2.4,\npart.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlists_open_nothing_even_if_not_recognised(text, clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip("part.ts", clip)
    (tmp_path / "list.m3u8").write_text(text)
    assert "playlist" in refusal("list.m3u8")
    monkeypatch.setattr(source, "read_head", lambda file: b"")
    assert "is not a video" in refusal("list.m3u8")


def test_limits_are_named(clip, tmp_path):
    short = clip.keeping(slice(2))
    wide = write_clip(tmp_path / "wide.mp4", short, stored_size=(10_240, 16), audio=None)
    assert "10000 pixels a side" in refusal(wide)
    fast = replace(clip, times=clip.times / 40)
    assert "limit of 500" in refusal(write_clip(tmp_path / "fast.mp4", fast, audio=None))
    long = replace(short, times=np.array([0, 50 * 3600.0]))
    assert "48 hours" in refusal(write_clip(tmp_path / "long.mkv", long, frame_rate=1, audio=None))


def test_a_bogus_nominal_rate_is_measured_instead(clip, tmp_path):
    path = write_clip(tmp_path / "a.webm", clip, frame_rate=Fraction(1000), audio=None)
    assert probe(path).video.rate_hz == pytest.approx(25, rel=0.02)


def test_a_missing_track_names_the_others(clip, tmp_path):
    path = write_clip(tmp_path / "a.mp4", clip, audio=Audio(metadata={"language": "deu"}))
    with pytest.raises(InputError, match=r"no audio track 3; it has track 0 \(deu"):
        decode(path, track=3)


def assert_shows_the_clip(path):
    info, (frame,) = probe(path), decode(path).frames
    assert (info.is_photo, info.video.size, frame.size, frame.time_s) == (True, SIZE, SIZE, 0)
    for grey in (frame.resized(SIZE), read_rgb(info, 0).mean(2)):
        assert marker_position(grey) == pytest.approx(MARKER, abs=0.3)
        assert grey[40, 20] == pytest.approx(GREY, abs=10)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_photos_follow_their_exif_orientation(kind, orientation, turns, clip, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(clip.frames[0], turns)).save(tmp_path / "a.mp4", kind, exif=exif)
    assert_shows_the_clip(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("P", ".png"), ("RGBA", ".png"), ("LA", ".png"), ("CMYK", ".jpg"), ("RGB", ".bmp")],
)
def test_photo_modes(mode, suffix, clip, tmp_path):
    image = Image.fromarray(clip.frames[0]).convert(mode, palette=Image.Palette.ADAPTIVE)
    image.save(tmp_path / f"a{suffix}")
    assert_shows_the_clip(tmp_path / f"a{suffix}")


def test_a_16_bit_photo_is_scaled_not_clipped(clip, tmp_path):
    Image.fromarray(clip.frames[0, :, :, 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert_shows_the_clip(tmp_path / "a.png")


def test_a_decompression_bomb_is_a_limit(clip, tmp_path, monkeypatch):
    Image.fromarray(clip.frames[0]).save(tmp_path / "a.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert "limit" in refusal(tmp_path / "a.png")
